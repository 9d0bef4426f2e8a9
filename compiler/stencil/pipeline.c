#include "stencil/pipeline.h"

#include <math.h>

enum { WARP = 32, MOST_REGISTERS = 255, REGISTERS_A_UNIT = 65536, LOCAL_BYTES_A_UNIT = 160 << 10 };

static int words_of(const Field *field) {
    return MAX(type_bytes(register_type(field)) / 4, 1);
}

static int in_plane(const Pipeline *pipeline, const int along[3], int which) {
    return which == pipeline->axis ? 0 : along[which];
}

static Route route_for(const Schedule *schedule, const Stage *source, const int neighbour[2]) {
    if (!source->update && (schedule->direct == YES || ((const Window *)source->storage)->reloaded))
        return FROM_MEMORY;
    return schedule->exchange == EXCHANGE_SHUFFLE && neighbour[1] == 0 ? FROM_SHUFFLE : FROM_LOCAL;
}

static void add_fetch(List *fetches, Fetch wanted) {
    EACH (Fetch, fetch, fetches) {
        if (fetch->source != wanted.source || fetch->element != wanted.element || fetch->age != wanted.age ||
            fetch->interior != wanted.interior ||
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
    EACH (Fetch, fetch, fetches) {
        bool covers = fetch->source == wanted->source && fetch->element == wanted->element && fetch->age == wanted->age;
        for (int k = 0; k < 2; k++)
            covers &= fetch->cells.first[k] <= wanted->cells.first[k] && fetch->cells.end[k] >= wanted->cells.end[k];
        if (covers)
            return true;
    }
    return false;
}

static int floor_divide(int value, int divisor) {
    return (int)koshi_quotient(value, divisor);
}

// A load moves the work-item's patch onto those of up to four work-items.
static void plan_load(const Pipeline *pipeline, const Schedule *schedule, const Stage *stage, const Expr *load,
                      bool interior, List *fetches) {
    const Stage *source = stage_source(stage, load);
    Window *window = source->storage;
    const int *cells = pipeline->cells, offset[2] = {load->offset[0], in_plane(pipeline, load->offset, 1)};
    window->oldest = MAX(window->oldest, age_of(pipeline, stage, load));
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
            if ((x || y || window->reloaded) && !is_covered(fetches, &fetch))
                add_fetch(fetches, fetch);
        }
}

static void plan_windows(Pipeline *pipeline, const Schedule *schedule) {
    const Pass *pass = pipeline->pass;
    EACH (Stage, input, pass->inputs) {
        bool reloaded = !input->read_inside || (schedule->reload == YES && !input->field->unsteady);
        input->storage = NEW(Window, .reloaded = reloaded);
        input->lag -= schedule->prefetch == YES && !reloaded;
    }
    EACH (Stage, stage, pass->stages)
        stage->storage = NEW(Window, .reloaded = false);
    EACH (Stage, stage, pass->stages) {
        List *fetches = list_new();
        for (int interior = 1; interior >= 0; interior--) {
            List *loads = stage_loads(stage, interior);
            EACH (Expr, load, loads)
                plan_load(pipeline, schedule, stage, load, interior, fetches);
        }
        map_put(pipeline->fetches, stage, fetches);
    }
}

static bool plan_margins(Pipeline *pipeline, const Schedule *schedule) {
    const Pass *pass = pipeline->pass;
    Reach margin = pass_margin(pass, false);
    pipeline->lead = INT_MIN;
    for (int k = 0; k < 2; k++)
        EACH (Stage, stage, k ? pass->stages : pass->inputs) {
            bool held = k || !((const Window *)stage->storage)->reloaded;
            if (held && schedule->direct != YES)
                margin = reach_union(margin, stage->need);
            if (held)
                pipeline->lead = MAX(pipeline->lead, stage->need.low[pipeline->axis] - stage->lag);
            pipeline->trail = MAX(pipeline->trail, k ? stage->lag : 0);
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

// Adds the stage's exchanges to a phase, if their values exist when it starts and there is room.
static bool join_phase(Pipeline *pipeline, Phase *phase, const Stage *stage, int used[KOSHI_STRING], int room) {
    const List *fetches = map_get(pipeline->fetches, stage);
    int slots[KOSHI_STRING], widest[KOSHI_STRING];
    memcpy(slots, used, sizeof slots);
    EACH (Fetch, fetch, fetches) {
        if (fetch->route != FROM_LOCAL)
            continue;
        if (fetch->age == 0 && list_find(phase->stages, fetch->source) >= 0)
            return false;
        fetch->slot = slots[register_type(fetch->source->field)];
        slots[register_type(fetch->source->field)] += patch_cells(fetch->cells);
    }
    for (Type type = 0; type < KOSHI_STRING; type++)
        widest[type] = MAX(slots[type], pipeline->slots[type]);
    if (bank_bytes(pipeline, widest) > room)
        return false;
    memcpy(used, slots, sizeof slots);
    memcpy(pipeline->slots, widest, sizeof widest);
    EACH (Fetch, fetch, fetches)
        if (fetch->route == FROM_LOCAL)
            list_add(phase->published, fetch);
    list_add(phase->stages, stage);
    return true;
}

// Phases alternate between two banks, so one barrier each is enough.
static bool plan_phases(Pipeline *pipeline, int local_bytes) {
    EACH (Stage, stage, pipeline->pass->stages)
        EACH (Fetch, fetch, (List *)map_get(pipeline->fetches, stage))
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

// The words that a cell carries from one iteration to the next: for each element, as many as its oldest use.
static int carried_words(const Pipeline *pipeline) {
    Map *oldest = map_new();
    int words = 0;
    EACH (Stage, stage, pipeline->pass->stages) {
        List *loads = stage_loads(stage, false);
        EACH (Expr, load, loads) {
            const Stage *source = stage_source(stage, load);

            int *ages = map_get(oldest, source),
                age = ((const Window *)source->storage)->reloaded ? 0 : age_of(pipeline, stage, load);
            if (!ages)
                map_put(oldest, source, ages = NEW_ARRAY(int, field_elements(source->field)));
            words += MAX(age - ages[load->integer], 0) * words_of(source->field);
            ages[load->integer] = MAX(ages[load->integer], age);
        }
    }
    return words;
}

static void estimate(Pipeline *pipeline) {
    enum { BOOKKEEPING = 28, LOOP = 20, EXCHANGE = 3 };
    int cells = pipeline->cells[0] * pipeline->cells[1], carried = carried_words(pipeline), working = 0;
    pipeline->instructions = LOOP + 0.5 * carried * cells + pipeline->pass->bytes / 4 * pipeline->cells[1] * 3;
    EACH (Stage, stage, pipeline->pass->stages) {
        int words = words_of(stage->field), fetched = 0;
        EACH (Fetch, fetch, (List *)map_get(pipeline->fetches, stage))
            fetched += fetch->interior ? patch_cells(fetch->cells) * words_of(fetch->source->field) : 0;
        pipeline->instructions += (double)stage->update->operations * cells * words + EXCHANGE * fetched;
        working = MAX(working, field_elements(stage->field) * words * cells + fetched / 2 +
                                   MIN(stage->update->operations / 4, 64) * words);
    }
    EACH (Stage, input, pipeline->pass->inputs)
        working += ((const Window *)input->storage)->reloaded
                       ? 0
                       : field_elements(input->field) * words_of(input->field) * cells;
    pipeline->registers = BOOKKEEPING + carried * cells + working;
}

Pipeline *pipeline_new(const Program *program, Pass *pass, const Schedule *schedule) {
    Pipeline *pipeline = NEW(Pipeline, .pass = pass, .axis = streamed_axis(&program->model->grid), .mend = schedule->mend, .fetches = map_new(),
                             .phases = list_new());
    for (int k = 0; k < 2; k++) {
        pipeline->cells[k] = MAX(schedule->cells[k], 1);
        pipeline->group[k] = MAX(schedule->group[k], 1);
    }
    pass_set_lags(pass, pipeline->axis);
    plan_windows(pipeline, schedule);
    if (!plan_margins(pipeline, schedule) || !plan_phases(pipeline, program->target.local_bytes))
        return NULL;
    estimate(pipeline);
    return pipeline;
}

bool mends_edges(const Pipeline *pipeline, const Stage *stage) {
    Expr *values = stage->update->code.values, *inner = interior_of(values);
    return inner != values && (pipeline->mend ? pipeline->mend == YES : ir_cost(values) > 2 * ir_cost(inner));
}

int resident_groups(const Pipeline *pipeline) {
    int size = round_up(pipeline->group[0] * pipeline->group[1], WARP);
    int by_registers = REGISTERS_A_UNIT / (round_up(MIN(pipeline->registers, MOST_REGISTERS), 8) * size);
    return CLAMP(MIN(by_registers, LOCAL_BYTES_A_UNIT / MAX(pipeline->local_bytes, 1)), 1, MIN(32, 2048 / size));
}

// The time a cell and step, on the grid that the params now give.
static double streamed_seconds(const Program *program, const Pipeline *pipeline) {
    enum { WARPS_TO_FILL = 8 };
    const Grid *grid = &program->model->grid;
    double tiles = 1, length = (double)grid->likely_size[pipeline->axis],
           size = pipeline->group[0] * pipeline->group[1], halo_share = 1;
    for (int k = 0; k < pipeline->axis; k++) {
        tiles *= ceil((double)grid->likely_size[k] / pipeline->tile[k]);
        halo_share *= (double)(pipeline->cells[k] * pipeline->group[k]) / pipeline->tile[k];
    }
    double slots = (double)program->target.units * resident_groups(pipeline),
           overlap = pipeline->lead + pipeline->trail;
    double stretches = fmin(fmax(floor(slots / tiles), ceil(length / (16 * (overlap + 1)))), length);
    double iterations = ceil(length / stretches) + overlap, cells = likely_cells(grid);
    double warps = fmin(tiles * stretches, slots) * size / WARP / program->target.units;
    double spill = pipeline->registers > MOST_REGISTERS - 15 ? 2.0 * pipeline->registers / (MOST_REGISTERS - 15) : 1;
    // Most of a margin comes from the cache, as its neighbour reads it at about the same time.
    double bytes = pipeline->pass->bytes * cells * (1 + 0.3 * (halo_share * iterations * stretches / length - 1)) *
                   (pipeline->cells[0] > 1 ? 1.1 : 1.3);
    double instructions = pipeline->instructions * spill * size * tiles * stretches * iterations;
    return gpu_seconds(program, bytes, instructions, fmin(warps / WARPS_TO_FILL, 1)) / cells / pipeline->pass->steps;
}

static bool is_legal(const Program *program, const Schedule *schedule) {
    int lanes = schedule->group[0], size = lanes * MAX(schedule->group[1], 1), width = schedule->cells[0];
    bool whole_warps = schedule->exchange != EXCHANGE_SHUFFLE || (WARP % lanes == 0 && size % WARP == 0);
    return whole_warps && size <= program->target.largest_group && (width & (width - 1)) == 0;
}

static int or_else(int given, int fallback) {
    return given ? given : fallback;
}

static Schedule with_shape(const Program *program, const Pass *pass, Schedule schedule, const int shape[4]) {
    int dims = program->model->grid.dims;
    schedule.exchange = or_else(schedule.exchange, program->target.shuffles ? EXCHANGE_SHUFFLE : EXCHANGE_LOCAL);
    for (int k = 0; k < 2; k++) {
        schedule.cells[k] = k && dims < 3 ? 0 : or_else(schedule.cells[k], shape[k]);
        schedule.group[k] = k && dims < 3 ? 0 : or_else(schedule.group[k], shape[2 + k]);
    }
    schedule.direct = or_else(schedule.direct, pass->steps == 1 ? YES : NO);
    schedule.reload = or_else(schedule.reload, NO);
    schedule.prefetch = dims == 1 ? NO : or_else(schedule.prefetch, YES);
    schedule.unroll = or_else(schedule.unroll, 2);
    return schedule;
}

double fit_streamed(const Program *program, Pass *pass, Schedule *schedule) {
    // Cells of a work-item, then work-items of a group.
    static const int flat[][4] = {
        {4, 1, 32, 1}, {2, 1, 32, 1}, {1, 1, 32, 1}, {4, 1, 64, 1}, {2, 1, 128, 1}, {1, 1, 256, 1}, {0}};
    static const int solid[][4] = {{4, 4, 32, 8}, {4, 4, 16, 16}, {4, 2, 32, 8}, {4, 2, 16, 16}, {2, 2, 32, 8},
                                   {4, 1, 32, 8}, {2, 1, 32, 8},  {1, 1, 32, 8}, {1, 1, 16, 16}, {0}};
    Schedule wanted = *schedule;
    double least = INFINITY;
    for (const int(*shape)[4] = program->model->grid.dims == 3 ? solid : flat; (*shape)[0]; shape++) {
        Schedule candidate = with_shape(program, pass, wanted, *shape);
        const Pipeline *pipeline = is_legal(program, &candidate) ? pipeline_new(program, pass, &candidate) : NULL;
        double seconds = pipeline ? streamed_seconds(program, pipeline) : INFINITY;
        if (seconds < least) {
            least = seconds;
            *schedule = candidate;
        }
    }
    return least;
}
