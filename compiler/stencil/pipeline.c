// Plans the windows, exchanges and phases of a streamed or resident kernel.
#include "stencil/pipeline.h"

enum { MOST_CARRIED_WORDS = 40 }; // of rims, in a work-item

static int in_plane(const Pipeline *pipeline, const int along[3], int which) {
    return which == pipeline->axis ? 0 : along[which];
}

// Does a resident kernel fetch the stage's rim once, for all its steps?
static bool is_lasting(const Pipeline *pipeline, const Stage *source) {
    return pipeline->resident && !source->update && !pass_output(pipeline->pass, source->field);
}

static Route route_for(const Schedule *schedule, const Stage *source, const int neighbour[2]) {
    if (!source->update && (schedule->own[DIRECT] == YES || source->window->reloaded))
        return FROM_MEMORY;
    return schedule->exchange == EXCHANGE_SHUFFLE && neighbour[1] == 0 ? FROM_SHUFFLE : FROM_LOCAL;
}

static bool is_same_plane(const Fetch *a, const Fetch *b) {
    return a->source == b->source && a->element == b->element && a->age == b->age;
}

static bool holds(Patch outer, Patch inner) {
    return outer.first[0] <= inner.first[0] && outer.end[0] >= inner.end[0] && outer.first[1] <= inner.first[1] &&
           outer.end[1] >= inner.end[1];
}

static void add_fetch(List *fetches, Fetch wanted) {
    EACH (Fetch, fetch, fetches) {
        if (!is_same_plane(fetch, &wanted) || fetch->interior != wanted.interior ||
            memcmp(fetch->neighbour, wanted.neighbour, sizeof wanted.neighbour) != 0)
            continue;
        for (int k = 0; k < 2; k++) {
            fetch->cells.first[k] = MIN(fetch->cells.first[k], wanted.cells.first[k]);
            fetch->cells.end[k] = MAX(fetch->cells.end[k], wanted.cells.end[k]);
        }
        return;
    }
    list_add(fetches, arena_copy(&wanted, sizeof wanted));
}

static bool is_covered(const List *fetches, const Fetch *wanted) {
    EACH (Fetch, fetch, fetches)
        if (is_same_plane(fetch, wanted) && holds(fetch->cells, wanted->cells))
            return true;
    return false;
}

static int floor_divide(int value, int divisor) {
    return (int)koshi_quotient(value, divisor);
}

static void hold_at_age(Window *window, int element, int age) {
    window->oldest = MAX(window->oldest, age);
    window->ages[element].newest = MIN(window->ages[element].newest, age - window->early);
    window->ages[element].oldest = MAX(window->ages[element].oldest, age);
}

// A load moves the work-item's patch onto the patches of up to four work-items.
static void plan_load(const Pipeline *pipeline, const Schedule *schedule, const Stage *stage, const Expr *load,
                      bool interior, List *fetches) {
    const Stage *source = stage_source(stage, load);
    Window *window = source->window;
    const int *cells = pipeline->cells, offset[2] = {load->offset[0], in_plane(pipeline, load->offset, 1)};
    hold_at_age(window, (int)load->integer, age_of(pipeline, stage, load));
    for (int k = 0; k < 2; k++) {
        window->rim_low[k] = MAX(window->rim_low[k], -offset[k]);
        window->rim_high[k] = MAX(window->rim_high[k], offset[k]);
    }
    for (int y = floor_divide(offset[1], cells[1]); y * cells[1] < offset[1] + cells[1]; y++)
        for (int x = floor_divide(offset[0], cells[0]); x * cells[0] < offset[0] + cells[0]; x++) {
            Fetch fetch = {source, (int)load->integer, age_of(pipeline, stage, load), {x, y}, .interior = interior};
            for (int k = 0; k < 2; k++) {
                fetch.cells.first[k] = MAX(offset[k], fetch.neighbour[k] * cells[k]);
                fetch.cells.end[k] = MIN(offset[k], fetch.neighbour[k] * cells[k]) + cells[k];
            }
            fetch.route = route_for(schedule, source, fetch.neighbour);
            List *list = is_lasting(pipeline, source) ? pipeline->lasting : fetches;
            if ((x || y || window->reloaded) && !is_covered(list, &fetch))
                add_fetch(list, fetch);
        }
}

// The iterations since the stage fetched the same cells in another plane, or 0.
static int since_fetched(const List *fetches, const Fetch *fetch) {
    int since = 0;
    EACH (Fetch, other, fetch->interior ? fetches : NULL)
        if (other->source == fetch->source && other->element == fetch->element && other->interior &&
            other->age < fetch->age && holds(other->cells, fetch->cells))
            since = since ? MIN(since, fetch->age - other->age) : fetch->age - other->age;
    return since;
}

// A stencil with diagonals reads a rim in several planes. It stays in the window, as far as registers allow. Cells
// beyond the ends of a row come first, as they take a whole load for a few values.
static void carry_rims(const List *fetches, int *room) {
    for (int in_rows = 0; in_rows < 2; in_rows++)
        EACH (Fetch, fetch, fetches) {
            int since = since_fetched(fetches, fetch), words = since * fetch_words(fetch);
            if ((fetch->neighbour[0] == 0) == in_rows && words <= *room) {
                fetch->carried = since;
                *room -= words;
            }
        }
}

static void plan_windows(Pipeline *pipeline, const Schedule *schedule) {
    int room = MOST_CARRIED_WORDS;
    const Pass *pass = pipeline->pass;
    EACH (Stage, stage, inputs_and_stages(pass)) {
        Window *window = stage->window =
            NEW(Window, .reloaded = !stage->update && !stage->read_inside && !pipeline->resident);
        window->early = !stage->update && !window->reloaded && schedule->prefetch == YES && pass->steps > 1;
        stage->lag -= window->early;
        window->ages = NEW_ARRAY(Ages, field_elements(stage->field));
        for (int element = 0; element < field_elements(stage->field); element++)
            window->ages[element] = (Ages){INT_MAX, -1};
    }
    EACH (Stage, stage, pass->stages) {
        List *fetches = list_new();
        for (int interior = 1; interior >= 0; interior--) {
            EACH (Expr, load, stage_loads(stage, interior))
                plan_load(pipeline, schedule, stage, load, interior, fetches);
        }
        if (pipeline->is_independent)
            carry_rims(fetches, &room);
        map_put(pipeline->fetches, stage, fetches);
    }
}

// Each earlier step of a resident pass needs a wider rim of the fields that it assigns.
static void widen_needs(Pass *pass, int steps) {
    Reach growth = {0};
    EACH (Stage, input, pass->inputs)
        growth = pass_output(pass, input->field) ? reach_union(growth, input->step_need) : growth;
    EACH (Stage, stage, inputs_and_stages(pass))
        stage->need = grown_by_steps(stage->step_need, growth, steps);
}

static bool plan_margins(Pipeline *pipeline, const Schedule *schedule) {
    const Pass *pass = pipeline->pass;
    Reach margin = pass_margin(pass, false);
    pipeline->lead = INT_MIN;
    EACH (Stage, stage, inputs_and_stages(pass)) {
        bool held = stage->update || !stage->window->reloaded;
        if (held && schedule->own[DIRECT] != YES && !is_lasting(pipeline, stage))
            margin = reach_union(margin, stage->need);
        if (!stage->update && held && pass->steps == 1)
            pipeline->filled =
                MAX(pipeline->filled, stage->need.low[pipeline->axis] + stage->need.high[pipeline->axis]);
        else if (held)
            pipeline->lead = MAX(pipeline->lead, stage->need.low[pipeline->axis] - stage->lag);
        pipeline->trail = MAX(pipeline->trail, stage->update ? stage->lag : 0);
    }
    for (int k = 0; k < 2; k++) {
        // Whole vectors along x, so that every load and store is aligned.
        pipeline->margin_low[k] = round_up(in_plane(pipeline, margin.low, k), k ? 1 : pipeline->cells[0]);
        pipeline->margin_high[k] = round_up(in_plane(pipeline, margin.high, k), k ? 1 : pipeline->cells[0]);
        pipeline->tile[k] =
            pipeline->cells[k] * pipeline->group[k] - pipeline->margin_low[k] - pipeline->margin_high[k];
    }
    return pipeline->tile[0] > 0 && pipeline->tile[1] > 0;
}

static int bank_bytes(const Pipeline *pipeline, const int slots[KOSHI_STRING]) {
    int bytes = 0;
    for (Type type = 0; type < KOSHI_STRING; type++)
        bytes +=
            slots[type]
                ? (slots[type] * pipeline->group[0] * pipeline->group[1] + 2 * pipeline->guard) * type_bytes(type) + 16
                : 0;
    return bytes;
}

// The cells that a work-item publishes for a fetch.
static Patch offered_cells(const Pipeline *pipeline, const Fetch *fetch) {
    Patch patch = fetch->cells;
    for (int k = 0; k < 2; k++) {
        patch.first[k] -= fetch->neighbour[k] * pipeline->cells[k];
        patch.end[k] -= fetch->neighbour[k] * pipeline->cells[k];
    }
    return patch;
}

// Points the fetch at cells that are published for another, if there are any.
static bool share_slots(const Pipeline *pipeline, const List *published, Fetch *fetch) {
    Patch wanted = offered_cells(pipeline, fetch);
    EACH (Fetch, other, published) {
        Patch offered = offered_cells(pipeline, other);
        if (!is_same_plane(fetch, other) || !holds(offered, wanted))
            continue;
        fetch->pitch = other->pitch;
        fetch->slot =
            other->slot + (wanted.first[1] - offered.first[1]) * other->pitch + wanted.first[0] - offered.first[0];
        return true;
    }
    return false;
}

static int larger_first(const void *left, const void *right) {
    return patch_cells((*(Fetch *const *)right)->cells) - patch_cells((*(Fetch *const *)left)->cells);
}

// Adds the stage's exchanges to a phase, if their values exist when it starts and there is room.
static bool join_phase(Pipeline *pipeline, Phase *phase, const Stage *stage, int used[KOSHI_STRING], int room) {
    List *fetches = list_copy(map_get(pipeline->fetches, stage)), *published = list_copy(phase->published);
    g_ptr_array_sort(fetches, larger_first);
    int slots[KOSHI_STRING], widest[KOSHI_STRING];
    memcpy(slots, used, sizeof slots);
    EACH (Fetch, fetch, fetches) {
        if (fetch->route != FROM_LOCAL)
            continue;
        if (fetch->age == 0 && list_find(phase->stages, fetch->source) >= 0)
            return false;
        if (share_slots(pipeline, published, fetch))
            continue;
        list_add(published, fetch);
        fetch->pitch = fetch->cells.end[0] - fetch->cells.first[0];
        fetch->slot = slots[register_type(fetch->source->field)];
        slots[register_type(fetch->source->field)] += patch_cells(fetch->cells);
    }
    for (Type type = 0; type < KOSHI_STRING; type++)
        widest[type] = MAX(slots[type], pipeline->slots[type]);
    if (bank_bytes(pipeline, widest) > room)
        return false;
    memcpy(used, slots, sizeof slots);
    memcpy(pipeline->slots, widest, sizeof widest);
    phase->published = published;
    list_add(phase->stages, stage);
    return true;
}

// Phases alternate between two banks, so one barrier each is enough.
static bool plan_phases(Pipeline *pipeline, int local_bytes) {
    EACH (Stage, stage, pipeline->pass->stages)
        EACH (Fetch, fetch, map_get(pipeline->fetches, stage))
            pipeline->guard =
                MAX(pipeline->guard, abs(fetch->neighbour[0]) + abs(fetch->neighbour[1]) * pipeline->group[0]);
    int used[KOSHI_STRING] = {0};
    EACH (Stage, stage, pipeline->pass->stages) {
        if (list_length(pipeline->phases) &&
            join_phase(pipeline, list_last(pipeline->phases), stage, used, local_bytes / 2))
            continue;
        memset(used, 0, sizeof used);
        list_add(pipeline->phases, NEW(Phase, list_new(), list_new()));
        if (!join_phase(pipeline, list_last(pipeline->phases), stage, used, local_bytes / 2))
            return false;
    }
    pipeline->local_bytes = MIN(list_length(pipeline->phases), 2) * bank_bytes(pipeline, pipeline->slots);
    return true;
}

bool is_independent(const Pass *pass, const Schedule *schedule) {
    Reach margin = pass_margin(pass, schedule->own[DIRECT] == NO);
    return schedule->by->stepping == STEPS_UNROLLED && pass->steps == 1 && !memcmp(&margin, &(Reach){0}, sizeof margin);
}

static bool has_deep_edges(const Pass *pass) {
    for (int side = 0; side < SIDES; side++)
        if (pass->edge[side] > 1)
            return true;
    return false;
}

Pass *pipeline_pass(const Region *region, const Schedule *schedule) {
    bool loops = schedule->by->stepping == STEPS_LOOPED;
    Pass *pass = pass_new(region->over, region->updates, loops ? 1 : schedule->steps);
    if (schedule->steps == 1)
        read_zeros_from_padding(pass, schedule);
    if (schedule->steps == 1 && schedule->inplace != NO)
        trade_buffers(pass);
    if (schedule->inplace != NO && is_independent(pass, schedule))
        plan_overwriting(pass, NULL);
    pass->has_ghost_values =
        !loops && !schedule->mend && (schedule->steps == 1 || has_deep_edges(pass)) && find_wall_terms(pass);
    return pass;
}

// Stages that share nothing along the axis keep abreast, so that a stretch has no turns to spare.
static void set_lags(Pass *pass, int axis, bool abreast) {
    pass_set_lags(pass, axis);
    int lag = 0;
    EACH (Stage, stage, pass->stages)
        lag = MAX(lag, stage->lag);
    EACH (Stage, stage, abreast ? pass->stages : NULL)
        stage->lag = lag;
}

Pipeline *pipeline_new(const Program *program, Pass *pass, const Schedule *schedule) {
    const Domain *grid = pass->grid;
    bool resident = schedule->by->stepping == STEPS_LOOPED;
    Pipeline *pipeline = NEW(Pipeline, .pass = pass, .gpu = &program->target.gpu, .resident = resident,
                             .loops = resident && schedule->steps > 1, .is_independent = is_independent(pass, schedule),
                             .axis = resident ? grid->dims : streamed_axis(grid), .mend = schedule->mend,
                             .fetches = map_new(), .lasting = list_new(), .phases = list_new());
    pipeline->prefetches = grid->dims > 1 && (pass->steps > 1 || schedule->prefetch == YES);
    if (resident)
        widen_needs(pass, schedule->steps);
    for (int k = 0; k < 2; k++) {
        pipeline->cells[k] = MAX(schedule->cells[k], 1);
        pipeline->group[k] = MAX(schedule->group[k], 1);
    }
    set_lags(pass, pipeline->axis, pipeline->is_independent);
    plan_windows(pipeline, schedule);
    if (!plan_margins(pipeline, schedule) || !plan_phases(pipeline, program->target.local_bytes))
        return NULL;
    return pipeline;
}

bool mends_edges(const Pipeline *pipeline, const Stage *stage) {
    const Update *update = stage->update;
    int ratio = pipeline->resident ? 5 : 2; // in a resident kernel, much of a rule leaves the loop
    return update->has_edge_values && !pipeline->pass->has_ghost_values &&
           (pipeline->mend ? pipeline->mend == YES : update->edge_operations > ratio * update->operations);
}
