// Blocking in time on a refined grid: the kernel that takes a level's leaves through several steps on overlapped tiles,
// as though the level had no edge. The runtime's forest/ahead.c mends what that gets wrong.
#include "forest/forest.h"

#include <math.h>

enum { MOST_STEPS = 8 };

static const double worth_it = 0.75; // of the time at one step a pass, as rims are stepped too

static Expr *cell_of_leaf(const Place *place, const Stage *stage, int element, const int offset[3], void *data) {
    Visit *visit = data;
    if (stage->update)
        return cell_in_slot(visit, stage->field, KOSHI_NEXT, element, visit->taker, place->index);
    memcpy(visit->place.index, place->index, sizeof place->index);
    return visit->place.load(&visit->place, field_load(stage->field, element, offset, false));
}

// A work-group has one of the tiles of a leaf.
static TileHome find_leaf(Builder *builder, const Schedule *schedule) {
    Visit *visit = visit_new(builder);
    TileHome home = {.cell = cell_of_leaf, .data = visit};
    int block = visit->refinement->block, tiles = 1;
    Expr *group = kernel_id(HELPER_GROUP_ID, 0);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        int across = (block - 1) / schedule->tile[axis] + 1;
        Expr *tile = ir_binary(OP_MODULO, ir_binary(OP_DIVIDE, group, ir_i32(tiles)), ir_i32(across));
        home.corner[axis] = across > 1 ? ir_times(tile, schedule->tile[axis]) : ir_i32(0);
        builder->extent[axis] = ir_i32(block);
        tiles *= across;
    }
    builder->kernel->tile[0] = tiles * schedule->group[0];
    visit->task = stmt_define(builder->body, "task", ir_binary(OP_DIVIDE, group, ir_i32(tiles)));
    take_node(visit, builder->body, task_row(visit));
    Expr *spare =
        ir_element(kernel_argument(builder, KOSHI_SPARES, NULL, KOSHI_READ, "spares", KOSHI_I32), task_row(visit));
    visit->taker = stmt_define(builder->body, "taker_slot", IR_CALL(HELPER_SLOT_AHEAD, visit->node, spare));
    home.is_right = ir_binary(OP_EQUAL, spare, ir_i32(0));
    return home;
}

static double fit(const Program *program, Pass *pass, Schedule *schedule) {
    int block = program->model->refinement->block;
    *schedule = (Schedule){SCHEDULE_BLOCKS, pass->steps, .group = {program->wanted.group[0]}};
    for (int axis = 0; axis < program->model->grid.dims; axis++)
        schedule->tile[axis] = MIN(program->wanted.tile[axis] ? program->wanted.tile[axis] : block, block);
    double seconds = fit_tiled(program, pass, schedule);
    while (isinf(seconds) && !program->wanted.tile[0] && halve_longest(schedule->tile))
        seconds = fit_tiled(program, pass, schedule);
    return seconds;
}

// What is wrong at a level's edge must stay within half a block. A wrong cell could also report a bad index or divisor
// that is none. Overflows are left to the rim's single steps there, whose values are off only by a few steps' change.
static int most_steps_ahead(const Program *program, const Region *region, const Uniforms *uniforms, int depth) {
    const Refinement *refinement = program->model->refinement;
    EACH (Stencil, stencil, region->stencils)
        EACH (Assignment, assignment, stencil->assignments)
            if (!ir_is(ir_fault(assignment->values), 0))
                return 1;
    int likely = may_subcycle(refinement) && region->repeated ? MOST_STEPS : region->likely_steps;
    return MIN(most_steps(program, likely, uniforms), refinement->block / 2 / MAX(depth, 1));
}

static Schedule choose(const Program *program, const List *updates, int most) {
    Schedule best = {0}, tried;
    if (program->wanted.steps)
        return isinf(fit(program, pass_new(program->model, updates, most), &tried)) ? best : tried;
    double least = worth_it * fit(program, pass_new(program->model, updates, 1), &tried);
    for (int steps = 2; steps <= MIN(most, MOST_STEPS); steps *= 2) {
        double seconds = fit(program, pass_new(program->model, updates, steps), &tried);
        best = seconds < least ? tried : best;
        least = fmin(least, seconds);
    }
    return best;
}

void plan_ahead(Program *program, Region *region, const List *updates, Uniforms *uniforms, int depth) {
    int most = most_steps_ahead(program, region, uniforms, depth);
    Schedule schedule = most > 1 ? choose(program, updates, most) : (Schedule){0};
    if (!schedule.steps)
        return;
    Pass *pass = pass_new(program->model, updates, schedule.steps);
    Builder *builder =
        begin_on_blocks(program, text_format("%s_%d_steps", region->name, pass->steps),
                        text_format("up to %d steps of %s, on the leaves of one level", pass->steps, region->name),
                        uniforms, KOSHI_AHEAD);
    builder->kernel->steps = pass->steps;
    builder->kernel->bytes = pass->bytes / pass->steps;
    builder->kernel->operations = pass->operations;
    TileHome home = find_leaf(builder, &schedule);
    build_tiles_in(builder, pass, &schedule, &home);
    region->pass = kernel_end(builder);
    schedule.group[0] = program->wanted.group[0];
    region->schedule = schedule;
    program->blocks.always_ahead |= program->wanted.steps > 0;
}
