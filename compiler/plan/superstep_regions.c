// Makes the regions of a superstep. Its reductions become stages of one kernel, with as many of the calls before them
// as pays. Each earlier call is scheduled as it is elsewhere.
#include "plan/supersteps.h"
#include "stencil/schedules.h"

#include <math.h>

enum { MOST_FUSED_CALLS = 3 };
enum { EXACT_SUM = 25, EXTREME = 5 }; // the instructions that a value takes

void lower_reduction(Program *program, SuperstepCall *reduction) {
    const Query *query = reduction->stmt->query;
    program->building = reduction->region;
    CellCode code =
        split_cell(program, reduction->uniforms, query->values, program->model->real, ROUNDING_FUSED, query->span);
    Field *field = NEW(Field, reduction->region->name, query->span, FIELD_TEMPORARY, query->values->type,
                       code.values->type, {1, {code.values->count}}, .domain = query->over,
                       .index = list_length(program->fields) + reduction->region->index, .reduction = query);
    Stencil *stencil =
        NEW(Stencil, "the grid", query->span, .assignments = list_of_one(NEW(Assignment, field, .span = query->span)));
    reduction->field = field;
    Update *update = update_new(field, stencil, true, code);
    int adding = code.values->count * (query->kind == QUERY_SUM && type_is_real(field->storage) ? EXACT_SUM : EXTREME);
    update->operations += adding;
    update->edge_operations += adding;
    reduction->updates = list_of_one(update);
    List *results = list_new();
    for (int k = 0; k < code.values->count; k++)
        list_add(results, ir_symbol(local_new(query_verb(query), query->result->type, 0)));
    reduction->results = ir_array_of(results);
}

static Region *region_of(const Superstep *superstep, const List *calls) {
    const Region *first = ((const SuperstepCall *)list_at(calls, 0))->region;
    List *names = list_new(), *updates = list_new();
    Region *region = NEW(Region, .kind = TASK_ASSIGN, .over = first->over, .span = first->span, .tasks = list_new(),
                         .kernels = list_new(), .stencils = list_new(), .likely_steps = 1, .most_steps = 1,
                         .repeated = true, .updates = updates, .superstep = superstep, .superstep_calls = calls);
    EACH (SuperstepCall, call, calls) {
        list_add(names, call->region->name);
        list_extend(region->tasks, call->region->tasks);
        list_extend(region->stencils, call->region->stencils);
        list_extend(updates, call->updates);
    }
    region->name = text_format("%s%s", text_join(names, "_"),
                               ((const SuperstepCall *)list_last(calls))->field ? "" : "_in_superstep");
    region->uniforms = uniforms_new(region->name);
    return region;
}

// Gives the cost of the cheapest schedule of one step, which the region then has.
static double choose_one_step(const Program *program, Region *region) {
    const Scheduler *named = scheduler_named(program->request.name, region);
    double least = INFINITY;
    EACH (Scheduler, scheduler, named ? list_of_one(named) : default_schedulers(program, region)) {
        Schedule schedule = as_requested(&program->request, scheduler);
        schedule.steps = 1;
        double cost = predict_schedule(program, region, &schedule);
        region->schedule = cost < least ? schedule : region->schedule;
        least = fmin(cost, least);
    }
    return least;
}

// One kernel tells the calls' uniforms apart by their structs.
static bool may_host(const SuperstepCall *call, const List *later) {
    if (!call->region)
        return false;
    EACH (SuperstepCall, other, later)
        if (other->uniforms == call->uniforms || other->region->over != call->region->over)
            return false;
    return call->region->most_steps > 0 && list_length(call->region->kernels) <= 1;
}

// The region that ends the superstep; NULL if no schedule can make it.
static Region *fuse_reductions(const Program *program, const Superstep *superstep) {
    List *fused = superstep->reductions;
    Region *best = region_of(superstep, fused);
    double cost = choose_one_step(program, best);
    for (int k = list_length(superstep->calls) - 1; k >= MAX(list_length(superstep->calls) - MOST_FUSED_CALLS, 0);
         k--) {
        SuperstepCall *call = list_at(superstep->calls, k);
        if (!may_host(call, fused))
            break;
        fused = list_extend(list_of_one(call), fused);
        Region *longer = region_of(superstep, fused);
        if (steps_with_ghosts(longer->updates, 1) < 1)
            break;
        double apart = cost + choose_one_step(program, region_of(superstep, list_of_one(call)));
        double together = choose_one_step(program, longer);
        if (together >= apart)
            break;
        best = longer;
        cost = together;
    }
    return isfinite(cost) ? best : NULL;
}

bool schedule_superstep(const Program *program, Superstep *superstep) {
    Region *last = fuse_reductions(program, superstep);
    superstep->regions = list_new();
    EACH (SuperstepCall, call, last ? superstep->calls : NULL) {
        if (list_find(last->superstep_calls, call) >= 0)
            break;
        if (!call->region)
            continue;
        Region *region = region_of(superstep, list_of_one(call));
        region->schedule = call->region->schedule;
        if (region->schedule.steps > 1 && isinf(choose_one_step(program, region)))
            return false;
        list_add(superstep->regions, region);
    }
    if (last)
        list_add(superstep->regions, last);
    return last;
}

void build_superstep(Program *program, const Superstep *superstep) {
    EACH (Region, region, superstep->regions) {
        program->building = region;
        if (region->schedule.fission == YES)
            build_pieces(program, region);
        else
            region->pass = region->schedule.by->build(program, region, &region->schedule);
        region->index = list_length(program->regions);
        list_add(program->regions, region);
    }
}
