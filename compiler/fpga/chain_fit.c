// The shape of a chain: its lags and shift registers, its area and speed, and the search for the best that fits.
#include "fpga/chain.h"

enum {
    MOST_LANES = 16,
    NARROWEST_BLOCK = 16,
    MOST_WINDOW = 1 << 28,   // values: far past any chip, and within an int
    CYCLES_AN_OPERATION = 4, // of latency
    LOGIC_A_STAGE = 1800,    // its cursors and its control
};

static int words_for(int64_t values, int lanes) {
    return (int)koshi_quotient(values + lanes - 1, lanes);
}

static int stream_offset(const Chain *chain, const int offset[3]) {
    return offset ? offset[0] + chain->size[0] * (offset[1] + chain->size[1] * offset[2]) : 0;
}

int chain_age(const Chain *chain, int reader_lag, const Stage *source, const int offset[3]) {
    return (reader_lag - source->lag) * chain->lanes - stream_offset(chain, offset);
}

ShiftRegister *chain_window(const Chain *chain, const void *source, int element) {
    EACH (ShiftRegister, window, chain->windows)
        if (window->source == source && window->element == element)
            return window;
    return NULL;
}

static void add_tap(Chain *chain, ShiftRegister wanted, int age) {
    ShiftRegister *window = chain_window(chain, wanted.source, wanted.element);
    if (!window) {
        wanted.taps = list_new();
        list_add(chain->windows, window = arena_copy(&wanted, sizeof wanted));
    }
    list_add(window->taps, NEW(Tap, age));
    window->length = MAX(window->length, age + window->width);
}

static void tap_stage(Chain *chain, int reader_lag, const Stage *source, int element, const int offset[3]) {
    add_tap(chain, (ShiftRegister){source, element, chain->lanes, register_type(source->field), .length = 0},
            chain_age(chain, reader_lag, source, offset));
}

static void tap_table(Chain *chain, int reader_lag, Expr *table) {
    int width = table->table->axis == 0 ? chain->lanes : 1;
    add_tap(chain, (ShiftRegister){table, 0, width, table->type, .length = 0}, reader_lag * width);
}

// An assignment runs as soon as the furthest value that it reads has arrived.
static void set_lags(Chain *chain) {
    chain->lag = 0;
    EACH (Stage, stage, chain->step->stages) {
        stage->lag = 0;
        EACH (Expr, load, stage->update->loads)
            stage->lag = MAX(stage->lag, stage_source(stage, load)->lag +
                                             words_for(stream_offset(chain, load->offset), chain->lanes));
        chain->lag = MAX(chain->lag, stage->lag);
    }
}

static void lay_out(Chain *chain) {
    set_lags(chain);
    chain->windows = list_new();
    EACH (Stage, stage, chain->step->stages) {
        EACH (Expr, load, stage->update->loads)
            tap_stage(chain, stage->lag, stage_source(stage, load), (int)load->integer, load->offset);
        EACH (Expr, table, ir_find(with_fault(stage->update->code), OP_TABLE))
            if (table->table->axis >= 0)
                tap_table(chain, stage->lag, table);
    }
    EACH (Signal, signal, chain->signals) {
        signal->width = signal->field || signal->table->table->axis == 0 ? chain->lanes : 1;
        if (signal->table)
            tap_table(chain, chain->lag, signal->table);
        for (int element = 0; signal->field && element < field_elements(signal->field); element++)
            tap_stage(chain, chain->lag, signal->output ? signal->output : signal->input, element, NULL);
    }
}

static void list_signals(Chain *chain) {
    EACH (Field, field, chain->step->fields) {
        Signal signal = {field, .output = pass_output(chain->step, field), .type = register_type(field)};
        EACH (Stage, input, chain->step->inputs)
            signal.input = input->field == field ? input : signal.input;
        if (signal.input || signal.output)
            list_add(chain->signals, arena_copy(&signal, sizeof signal));
    }
    List *seen = list_new();
    EACH (Stage, stage, chain->step->stages) {
        chain->faults |= !ir_is(stage->update->code.fault, 0);
        chain->loops |= list_length(ir_find(stage->update->code.values, OP_LOOP)) > 0;
        EACH (Expr, table, ir_find(with_fault(stage->update->code), OP_TABLE))
            if (table->table->axis < 0)
                list_add_once(chain->tables, table->ref);
            else if (list_add_once(seen, table))
                list_add(chain->signals, NEW(Signal, .table = table, .type = table->type));
    }
}

static int youngest_first(const void *left, const void *right) {
    return (*(Tap *const *)left)->age - (*(Tap *const *)right)->age;
}

// Values between two taps can lie in a memory.
static Area window_area(const ShiftRegister *window) {
    int bits = 8 * type_bytes(window->type) * window->width, reached = 0;
    Area area = {0};
    g_ptr_array_sort(window->taps, youngest_first);
    EACH (Tap, tap, window->taps) {
        int word = words_for(tap->age, window->width);
        area = area_plus(area, area_of_memory(bits, word - reached), 1);
        reached = word;
    }
    return area;
}

Area chain_stage_area(const Chain *chain) {
    Area area = {.logic = LOGIC_A_STAGE};
    EACH (Stage, stage, chain->step->stages)
        area = area_plus(area, area_of_code(with_fault(stage->update->code)), chain->lanes);
    EACH (ShiftRegister, window, chain->windows)
        area = area_plus(area, window_area(window), 1);
    EACH (Table, table, chain->tables)
        area = area_plus(area, area_of_memory(8 * type_bytes(table->type), table->length), chain->lanes);
    return area;
}

Area chain_end_area(const Chain *chain, bool writer) {
    int ports = 0;
    EACH (Signal, signal, chain->signals)
        if (writer ? signal->output != NULL : signal->input || signal->table)
            ports += signal_elements(signal);
    return area_of_ports(ports, 32 * chain->lanes);
}

static Area link_area(const Chain *chain) {
    int bits = 8 * (int)sizeof(int32_t[20]); // the box, and the rest that precedes the cells
    EACH (Signal, signal, chain->signals)
        bits += 8 * type_bytes(signal->type) * signal->width * signal_elements(signal);
    return area_of_memory(bits, SHALLOW_CHANNEL);
}

// The stream runs at a word a clock, or as fast as memory lets it.
double chain_cycles(const Program *program, const Chain *chain) {
    const Domain *grid = chain->grid;
    const Board *board = program->target.board;
    double cells = 1, bytes = 0;
    for (int axis = 0; axis < grid->dims; axis++) {
        int margins = chain->margin.low[axis] + chain->margin.high[axis], size = chain->size[axis];
        if (size && size <= margins)
            return INFINITY;
        cells *= size ? size * ceil((double)grid->likely_size[axis] / (size - margins))
                      : (double)grid->likely_size[axis] + grid->periodic[axis] * margins;
    }
    EACH (Signal, signal, chain->signals)
        if (signal->field)
            bytes += field_cell_bytes(signal->field) *
                     ((signal->input ? cells : 0) + (signal->output ? likely_cells(grid) : 0));
    double filling = chain->lag + CYCLES_AN_OPERATION * sqrt(chain->step->operations);
    return fmax(cells / chain->lanes, bytes / board->bytes_a_second * board->megahertz * 1e6) + chain->steps * filling +
           LAUNCH_CLOCKS;
}

typedef struct {
    const Program *program;
    const Schedule *wanted;
    Reach *margins; // by steps
    int most_steps;
    Area room;
    Chain best;
    bool fits;
    double cost; // of the best chain; if that fits, its cycles a step
} ChainSearch;

// More hardware must pay clearly. If nothing fits, the smallest has the best chance.
static void consider(ChainSearch *search, const Chain *chain, Area area) {
    double cycles = chain_cycles(search->program, chain), full = area_fullness(area, search->room);
    bool fits = area_fits(area, search->room);
    double cost = fits ? cycles / chain->steps * (1 + 0.1 * full)
                       : cost_when_cramped(search->program, area, cycles / chain->steps);
    if (isfinite(cycles) && (fits > search->fits || (fits == search->fits && cost < search->cost))) {
        search->best = *chain;
        search->fits = fits;
        search->cost = cost;
    }
}

static double longest_window(const Chain *chain) {
    const Reach *reach = &chain->step->reach;
    int last = chain->grid->dims - 1;
    return (double)MAX(chain->size[0], 1) * MAX(chain->size[1], 1) * (reach->low[last] + reach->high[last] + 1) *
           list_length(chain->step->stages);
}

static void search_steps(ChainSearch *search, Chain *chain) {
    if (longest_window(chain) > MOST_WINDOW)
        return;
    lay_out(chain);
    Area ends = area_plus(area_plus(chain_end_area(chain, false), chain_end_area(chain, true), 1), link_area(chain), 1),
         stage = area_plus(chain_stage_area(chain), link_area(chain), 1);
    for (chain->steps = search->wanted->steps ? search->most_steps : 1; chain->steps <= search->most_steps;
         chain->steps++) {
        chain->margin = search->margins[chain->steps];
        chain->margin.low[0] = round_up(chain->margin.low[0], chain->lanes);
        chain->margin.high[0] = round_up(chain->margin.high[0], chain->lanes);
        consider(search, chain, area_plus(ends, stage, chain->steps));
    }
}

// Sizes go up by a half and a third in turn, until one block holds the likely grid.
static void search_sizes(ChainSearch *search, Chain *chain, int axis) {
    if (axis == chain->grid->dims - 1) {
        search_steps(search, chain);
        return;
    }
    const Reach *widest = &search->margins[search->most_steps];
    int64_t enough = chain->grid->likely_size[axis] + widest->low[axis] + widest->high[axis] + 2 * chain->lanes;
    int wanted = search->wanted->tile[axis], most = chain->grid->dims == 3 ? 1 << 10 : 1 << 16;
    for (int size = wanted ? wanted : NARROWEST_BLOCK; size <= MAX(most, wanted);
         size += size & (size - 1) ? size / 3 : size / 2) {
        chain->size[axis] = axis ? size : round_up(size, chain->lanes);
        search_sizes(search, chain, axis + 1);
        if (wanted || size >= enough)
            break;
    }
}

double fit_chain(const Program *program, const Region *region, Schedule *schedule) {
    int most_steps = region->most_steps;
    Chain chain = {region->over, pass_new(region->over, region->updates, 1), .signals = list_new(),
                   .tables = list_new()};
    ChainSearch search = {
        program, schedule, NEW_ARRAY(Reach, most_steps + 1), most_steps, share_of_board(program), .cost = INFINITY};
    list_signals(&chain);
    for (int steps = 1; steps <= most_steps; steps++)
        search.margins[steps] = pass_margin(pass_new(region->over, region->updates, steps), true);
    for (chain.lanes = 1; chain.lanes <= MOST_LANES; chain.lanes *= 2)
        if (!schedule->cells[0] || schedule->cells[0] == chain.lanes)
            search_sizes(&search, &chain, 0);
    if (isinf(search.cost))
        return INFINITY;
    lay_out(&search.best);
    schedule->steps = search.best.steps;
    schedule->cells[0] = search.best.lanes;
    schedule->cells[1] = 0;
    memcpy(schedule->tile, search.best.size, sizeof schedule->tile);
    schedule->fitted = arena_copy(&search.best, sizeof chain);
    return 1;
}
