// The parts of a program that have schedules of their own, and the program as the tuner tries it.
#include "forest/forest.h"
#include "particle/transport.h"
#include "ray/sweep.h"
#include "stencil/schedules.h"

typedef struct {
    Schedule wanted, asked;
    const char *key;
} Wishes;

// `size` is anything that an edit of the part would change. Gives the wishes to restore.
static Wishes take_tuned(Program *program, const char *name, int size, ScheduleKind first, ScheduleKind last) {
    Wishes before = {program->wanted, program->asked,
                     text_format("%s.f%d.%d", name, 8 * type_bytes(program->model->real), size)};
    const Schedule *tuned = program->tuned ? map_get(program->tuned, before.key) : NULL;
    if (tuned && (tuned->kind == SCHEDULE_PLAIN || (tuned->kind >= first && tuned->kind <= last)))
        program->wanted = program->asked = *tuned;
    return before;
}

// A part with no schedule has nothing to tune.
static void note_tunable(Program *program, Wishes before, Tunable part) {
    program->wanted = before.wanted;
    program->asked = before.asked;
    EACH (Tunable, earlier, program->tunables)
        part.schedule = text_equal(earlier->key, before.key) ? NULL : part.schedule;
    part.key = before.key;
    if (part.schedule)
        list_add(program->tunables, arena_copy(&part, sizeof part));
}

bool plan_region(Program *program, Region *region) {
    int size = 0;
    EACH (Stencil, stencil, region->stencils)
        EACH (Assignment, assignment, stencil->assignments)
            size += list_length(ir_nodes(assignment->values));
    Wishes before = program->model->refinement
                        ? take_tuned(program, region->name, size, SCHEDULE_BLOCKS, SCHEDULE_BLOCKS)
                        : take_tuned(program, region->name, size, SCHEDULE_TILED, SCHEDULE_CPU);
    bool whole = program->model->refinement || schedule_region(program, region);
    if (program->model->refinement)
        schedule_on_blocks(program, region);
    bool repeats = whole && region->repeated && !region->on_demand;
    note_tunable(program, before,
                 (Tunable){.schedule = repeats ? &region->schedule : NULL,
                           .region = region,
                           .subject = region,
                           .work = KOSHI_CELL_UPDATES});
    return whole;
}

void plan_particles(Program *program, Batches *batches) {
    Wishes before = take_tuned(program, "particles", list_length(program->model->particles->tallies), SCHEDULE_REFILL,
                               SCHEDULE_REFILL);
    plan_transport(program, batches);
    note_tunable(program, before,
                 (Tunable){.schedule = batches->transport ? &batches->transport->schedule : NULL,
                           .subject = batches,
                           .work = KOSHI_HISTORIES});
}

void plan_ray(Program *program, Ray *ray) {
    Wishes before =
        take_tuned(program, ray->name, list_length(ir_nodes(ir_array(2, (Expr *[]){ray->next, ray->deposits}))),
                   SCHEDULE_BUNDLED, SCHEDULE_BUNDLED);
    plan_sweep(program, ray);
    note_tunable(program, before,
                 (Tunable){.schedule = ray->sweep && ray->sweep->tuned ? &ray->sweep->schedule : NULL,
                           .subject = ray,
                           .work = KOSHI_CROSSINGS});
}

static bool computes(const List *block) {
    List *all = stmt_all(block);
    EACH (Stmt, stmt, all)
        if (stmt->kind == STMT_REGION || stmt->kind == STMT_SWEEP || stmt->kind == STMT_BATCHES)
            return true;
    return false;
}

static void insert_call(List *block, int at, Expr *call) {
    g_ptr_array_insert(block, at, NEW(Stmt, STMT_DO, .value = call, .hint = HINT_UNCHECKED));
}

// The turns of the run block's loops are the same under every schedule, which its launches are not.
static void prepare_block(const Program *program, List *block, Expr *run) {
    for (int k = list_length(block) - 1; k >= 0; k--) {
        Stmt *stmt = list_at(block, k);
        OutputKind kind = stmt->kind == STMT_OUTPUT ? ((const Output *)stmt->ref)->kind : OUTPUT_RECORD;
        if (kind == OUTPUT_WRITE || kind == OUTPUT_PLOT || stmt->kind == STMT_SAVE || stmt->kind == STMT_LOAD)
            g_ptr_array_remove_index(block, (guint)k);
        prepare_block(program, stmt->body, run);
        prepare_block(program, stmt->otherwise, run);
        if ((stmt->kind == STMT_ADVANCE || stmt->kind == STMT_FOR || stmt->kind == STMT_WHILE) && computes(stmt->body))
            insert_call(stmt->body, 0, IR_CALL(HELPER_TRIAL_POINT, run));
        for (int part = 0; part < list_length(program->tunables); part++)
            if (((const Tunable *)list_at(program->tunables, part))->subject == stmt->ref)
                insert_call(block, k, IR_CALL(HELPER_TRIAL_REACH, run, ir_i32(part)));
    }
}

void prepare_trial(Program *program) {
    prepare_block(program, program->model->run, ir_member(STATE_RUN));
}
