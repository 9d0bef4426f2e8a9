// Blocking in time on a refined grid: the kernel that takes a level's leaves through several steps on overlapped tiles,
// as though the level had no edge. The runtime's forest/ahead.c mends what that gets wrong.
#include "forest/forest.h"

#include <math.h>

enum { MOST_STEPS = 8 };

static const double worth_it = 0.75; // of the time at one step a pass, as rims are stepped too

static Expr *cell_of_leaf(const Place *place, const Stage *stage, int element, const int offset[3], void *data) {
    Visit *visit = data;
    if (stage->update)
        return cell_in_slot(visit, stage->field, KOSHI_NEXT, element, visit->destination, place->index);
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
    Expr *spare = ir_element(buffer_argument(builder, KOSHI_SPARES, KOSHI_READ, "spares", KOSHI_I32), task_row(visit));
    visit->destination = stmt_define(builder->body, "destination_slot", IR_CALL(HELPER_SLOT_AHEAD, visit->node, spare));
    home.is_right = ir_binary(OP_EQUAL, spare, ir_i32(0));
    return home;
}

static double fit(const Program *program, const Region *region, int steps, Schedule *schedule) {
    int block = program->model->refinement->block;
    Pass *pass = pass_new(region->over, region->updates, steps);
    Schedule wanted = *schedule;
    *schedule = (Schedule){wanted.by, steps, .group = {wanted.group[0]}, .own[ALWAYS_AHEAD] = wanted.steps > 0};
    for (int axis = 0; axis < region->over->dims; axis++)
        schedule->tile[axis] = MIN(wanted.tile[axis] ? wanted.tile[axis] : block, block);
    double seconds = fit_tiles(program, pass, schedule);
    while (isinf(seconds) && !wanted.tile[0] && halve_longest(schedule->tile))
        seconds = fit_tiles(program, pass, schedule);
    schedule->fitted = arena_copy(schedule, sizeof *schedule); // with the group of this kernel alone
    schedule->group[0] = wanted.group[0];
    return seconds;
}

// What is wrong at a level's edge must stay within half a block. A wrong cell could also report a bad index or divisor
// that is none. Overflows are left to the rim's single steps there, whose values are off only by a few steps' change.
static int most_steps_ahead(const Program *program, const Region *region, int asked) {
    const Refinement *refinement = program->model->refinement;
    EACH (Stencil, stencil, region->stencils)
        EACH (Assignment, assignment, stencil->assignments)
            if (!ir_is(ir_fault(assignment->values), 0))
                return 1;
    bool repeats = region->repeated && !((const Stencil *)list_at(region->stencils, 0))->is_of_solver;
    int likely = may_subcycle(refinement) && repeats ? MOST_STEPS : region->likely_steps;
    return MIN(most_steps(program, asked, likely, region->uniforms),
               refinement->block / 2 / MAX(halo_depth(region), 1));
}

bool fit_ahead(const Program *program, const Region *region, Schedule *schedule) {
    Schedule wanted = *schedule, lone = wanted;
    int most = most_steps_ahead(program, region, wanted.steps);
    if (most <= 1 || wanted.steps)
        return most > 1 && !isinf(fit(program, region, most, schedule));
    double least = worth_it * fit(program, region, 1, &lone);
    for (int steps = 2; steps <= MIN(most, MOST_STEPS); steps *= 2) {
        Schedule tried = wanted;
        double seconds = fit(program, region, steps, &tried);
        *schedule = seconds < least ? tried : *schedule;
        least = fmin(least, seconds);
    }
    return schedule->steps;
}

Kernel *build_ahead(Program *program, const Region *region) {
    const Schedule *schedule = region->schedule.fitted;
    Pass *pass = pass_new(region->over, region->updates, schedule->steps);
    Builder *builder =
        begin_on_blocks(program, text_format("%s_%d_steps", region->name, pass->steps),
                        text_format("up to %d steps of %s, on the leaves of one level", pass->steps, region->name),
                        region->uniforms, KOSHI_AHEAD);
    builder->kernel->steps = pass->steps;
    builder->kernel->bytes = pass->bytes / pass->steps;
    builder->kernel->operations = pass->operations;
    TileHome home = find_leaf(builder, schedule);
    build_tiles_in(builder, pass, schedule, &home);
    program->blocks.always_ahead |= schedule->own[ALWAYS_AHEAD];
    return kernel_end(builder);
}
