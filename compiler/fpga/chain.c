// The kernels of a chain. A stage has no arguments, so the reader sends a header before the cells: the box, the first
// step of a short pass, each step's uniforms, and the tables by index. Faults follow the cells.
#include "fpga/chain.h"

#include "ir/algebra.h"
#include "koshi_box.h"

typedef struct {
    Chain *chain;
    Design *design;
    Record *word;
    Channel *words, *box, *first_step, *given, *faults;
    Map *tables; // Table -> Channel
    const Symbol *in, *out;
    Expr *route;
} ChainBuilder;

// A lane of a word, while a stage computes it.
typedef struct {
    const ChainBuilder *line;
    const Stage *stage;
    Expr *lane;
} WordLane;

static Channel *channels_along(const ChainBuilder *line, const char *name, const Record *record, int count, int depth) {
    return channel_new(line->design, name, record, (KoshiShape){1, {count}}, depth);
}

static void declare_channels(ChainBuilder *line, const Uniforms *uniforms) {
    Chain *chain = line->chain;
    line->word = record_new(line->design, text_format("%s_word", line->design->name));
    EACH (Signal, signal, chain->signals) {
        bool has_elements = signal->field && signal->field->shape.rank;
        signal->member =
            record_add(line->word, signal->field ? signal->field->name : signal->table->table->name, signal->type,
                       has_elements ? (KoshiShape){2, {field_elements(signal->field), signal->width}}
                                    : (KoshiShape){1, {signal->width}});
    }
    line->words = channels_along(line, "words", line->word, chain->steps + 1, SHALLOW_CHANNEL);
    line->box = channels_along(line, "box", record_of_type("KoshiBox", 8 * sizeof(KoshiBox)), chain->steps, 1);
    line->first_step = channels_along(line, "first_step", record_of_scalar(KOSHI_I32), chain->steps, 1);
    Record *given = record_of_uniforms(uniforms);
    line->given = given->bits ? channels_along(line, "given", given, chain->steps, 1) : NULL;
    EACH (Table, table, chain->tables)
        map_put(line->tables, table, channels_along(line, table->name, record_of_scalar(table->type), chain->steps, 1));
    line->faults = chain->faults ? channels_along(line, "faults", record_of_scalar(KOSHI_I32), chain->steps, 1) : NULL;
}

// Gives the number of words.
static Expr *plan_route(ChainBuilder *line, Builder *builder) {
    const Chain *chain = line->chain;
    stmt_add(builder->body, (Stmt){STMT_DECLARE, .symbol = member_symbol(ROUTE_RECORD), .text = "KoshiRoute"});
    line->route = ir_address(ir_member(ROUTE_RECORD));
    stmt_do(builder->body,
            IR_CALL(HELPER_PLAN_ROUTE, line->route, ir_member(BOX_RECORD), ir_i32(chain->lanes),
                    int_triple(chain->size), int_triple(chain->margin.low), int_triple(chain->margin.high),
                    ir_bool(builder->grid->periodic[builder->grid->dims - 1])));
    return ir_member(ROUTE_WORDS);
}

static Expr *new_cursor(Builder *builder) {
    return ir_address(ir_symbol(declare_record(builder->body, "cursor", record_of_type("KoshiCursor", 0))));
}

static void move_cursor(const ChainBuilder *line, List *block, Expr *cursor, Expr *moves) {
    stmt_do(block, IR_CALL(HELPER_MOVE, cursor, line->route, moves));
}

static Place place_of_word(const ChainBuilder *line, Builder *builder, List *block, Expr *cursor) {
    Place place = {builder, {ir_i32(0), ir_i32(0), ir_i32(0)}, .step = ir_i32(0)};
    for (int axis = 0; axis < builder->grid->dims; axis++)
        place.index[axis] = stmt_define(block, text_format("i%s", axis_names[axis]),
                                        IR_CALL(HELPER_INDEX_AT, cursor, line->route, ir_i32(axis)));
    return place;
}

static Expr *in_word(const Symbol *word, const Signal *signal, int element, Expr *lane) {
    Expr *indices[] = {ir_i32(element), signal->width > 1 ? lane : ir_i32(0)};
    int rank = signal->member->shape.rank;
    return element_at_indices(member_of(word, signal->member), rank, indices + 2 - rank);
}

static Expr *in_memory(const Place *place, const Symbol *buffer, int element, Expr *lane) {
    Expr *address = plus(offset_address(place->address, NULL, element), lane);
    return element_at_indices(buffer, 1, &address);
}

// ---- The reader

static void send_header(const ChainBuilder *line, Builder *builder) {
    List *block = builder->body;
    channel_send(block, line->box, ir_i32(0), member_symbol(BOX_RECORD));
    channel_send(block, line->first_step, ir_i32(0), member_symbol(WORK_FIRST_STEP));
    channel_fence(block);
    if (line->given) {
        uniforms_argument(builder);
        Stmt *loop = stmt_for(block, "step", ir_i32(0), ir_i32(line->chain->steps), NULL);
        loop->symbol->identifier = "step";
        Symbol *of_step = arena_copy(member_symbol(GIVEN_AT), sizeof *of_step);
        of_step->index = ir_symbol(loop->symbol);
        channel_send(loop->body, line->given, ir_i32(0),
                     line->chain->steps > 1 ? of_step : member_symbol(GIVEN_RECORD));
    }
    EACH (Table, table, line->chain->tables) {
        Stmt *loop = stmt_for(block, "k", ir_i32(0), ir_i32(table->length), NULL);
        const Symbol *values = table_argument(builder, table);
        Expr *value = stmt_define(loop->body, "value", ir_element(values, ir_symbol(loop->symbol)));
        channel_send(loop->body, map_get(line->tables, table), ir_i32(0), value->ref);
    }
}

static void load_word(const ChainBuilder *line, Place place, List *block, const Symbol *word) {
    Builder *builder = place.builder;
    Reach touched = line->chain->margin;
    KoshiAccess access = kernel_needs(builder, touched);
    for (int axis = 0; axis < 3; axis++) {
        touched.low[axis] += line->chain->step->reach.low[axis];
        touched.high[axis] += line->chain->step->reach.high[axis] + (axis ? 0 : line->chain->lanes);
    }
    kernel_touches(builder, touched);
    place.address = stmt_define(block, "cell", cell_address(builder, place.index));
    Expr *lane;
    List *body = unrolled_loop(block, "k", line->chain->lanes, &lane);
    place.index[0] = plus(place.index[0], lane);
    EACH (Signal, signal, line->chain->signals) {
        if (signal->table)
            stmt_set(signal->width > 1 ? body : block, in_word(word, signal, 0, lane),
                     place_code(&place, signal->table));
        for (int element = 0; signal->input && element < signal_elements(signal); element++)
            stmt_set(body, in_word(word, signal, element, lane),
                     in_memory(&place, field_argument(builder, signal->field, false, access), element, lane));
    }
}

static Kernel *build_reader(ChainBuilder *line, Program *program, Uniforms *uniforms) {
    const Chain *chain = line->chain;
    Builder *builder = task_begin(program, text_format("%s_reader", line->design->name),
                                  "streams the blocks of the grid into the chain", uniforms);
    builder->kernel->steps = chain->steps;
    builder->kernel->area = chain_end_area(chain, false);
    send_header(line, builder);
    Expr *words = plan_route(line, builder), *cursor = new_cursor(builder);
    const Symbol *word = declare_record(builder->body, "word", line->word);
    List *body = pipelined_loop(builder->body, "clock", words)->body;
    List *needed = stmt_if(body, IR_CALL(HELPER_IS_NEEDED, cursor, line->route))->body;
    load_word(line, place_of_word(line, builder, needed, cursor), needed, word);
    channel_send(body, line->words, ir_i32(0), word);
    move_cursor(line, body, cursor, ir_bool(true));
    return design_add(line->design, builder);
}

// ---- A stage

static void pass_on(const ChainBuilder *line, List *block, const Channel *channel, const Symbol *variable,
                    Expr *condition) {
    Expr *next = ir_plus(stage_unit(0), 1);
    condition = both(is_below(next, ir_i32(line->chain->steps)), condition);
    if (line->chain->steps > 1)
        channel_send(stmt_if(block, condition)->body, channel, next, variable);
}

static Symbol *relay(const ChainBuilder *line, List *block, const Channel *channel, const char *name) {
    Symbol *variable = channel_receive_new(block, channel, stage_unit(0), name);
    pass_on(line, block, channel, variable, ir_bool(true));
    return variable;
}

// The uniforms of this step come first, and the uniforms of later steps follow.
static void take_uniforms(const ChainBuilder *line, List *block) {
    Symbol *given = declare_record(block, "given", line->given->record);
    given->identifier = "given";
    Stmt *loop = stmt_for(block, "k", stage_unit(0), ir_i32(line->chain->steps), NULL);
    Expr *own = is_equal(ir_symbol(loop->symbol), stage_unit(0));
    const Symbol *values = channel_receive_new(loop->body, line->given, stage_unit(0), "values");
    stmt_set(stmt_if(loop->body, own)->body, ir_symbol(given), ir_symbol(values));
    pass_on(line, loop->body, line->given, values, ir_unary(OP_NOT, own));
}

// Gives whether the pass includes this stage's step.
static Expr *receive_header(const ChainBuilder *line, Builder *builder) {
    List *block = builder->head;
    relay(line, block, line->box, "box")->identifier = "box";
    Expr *first_step = ir_symbol(relay(line, block, line->first_step, "first_step"));
    channel_fence(block);
    if (line->given)
        take_uniforms(line, block);
    EACH (Table, table, line->chain->tables) {
        Symbol *values = table_argument(builder, table);
        values->shape = (KoshiShape){1, {table->length}};
        stmt_add(block, (Stmt){STMT_DECLARE, .symbol = values});
        Stmt *loop = stmt_for(block, "k", ir_i32(0), ir_i32(table->length), NULL);
        Symbol *value = relay(line, loop->body, map_get(line->tables, table), "value");
        stmt_set(loop->body, ir_element(values, ir_symbol(loop->symbol)), ir_symbol(value));
    }
    return stmt_define(block, "active", is_at_least(stage_unit(0), first_step));
}

static const char *window_name(const Chain *chain, const ShiftRegister *window) {
    EACH (Signal, signal, chain->signals)
        if (signal->table == window->source)
            return text_format("%s_in", signal->member->name);
    const Stage *stage = window->source;
    const char *name = stage_name(chain->step, stage);
    return stage->field->shape.rank ? text_format("%s_%d", name, window->element) : name;
}

static Expr *tap(const Chain *chain, const void *source, int element, int age, Expr *lane) {
    const ShiftRegister *window = chain_window(chain, source, element);
    return ir_element(window->symbol,
                      ir_plus(window->width > 1 ? lane : ir_i32(0), window->length - window->width - age));
}

static Expr *tap_table(const Chain *chain, Expr *table, int lag, Expr *lane) {
    return tap(chain, table, 0, lag * chain_window(chain, table, 0)->width, lane);
}

static Expr *load_from_window(const Place *place, const Expr *load) {
    const WordLane *at = place->data;
    const Chain *chain = at->line->chain;
    const Stage *source = stage_source(at->stage, load);
    return tap(chain, source, (int)load->integer, chain_age(chain, at->stage->lag, source, load->offset), at->lane);
}

static Expr *tables_from_windows(Rewriter *rewriter, Expr *expr) {
    const WordLane *at = rewriter->data;
    if (expr->op != OP_TABLE || expr->table->axis < 0)
        return NULL;
    return ir_named(tap_table(at->line->chain, expr, at->stage->lag, at->lane), expr->table->name);
}

static bool needs_cursor(const Update *update) {
    return !ir_is(update->code.fault, 0) || list_length(ir_find(update->code.values, OP_NEAR)) ||
           list_length(ir_find(update->code.values, OP_INDEX));
}

static void compute(const ChainBuilder *line, Builder *builder, List *block, const Stage *stage, Expr *clock,
                    Expr *active) {
    const Chain *chain = line->chain;
    describe_update(block, stage->update,
                    text_format(", %d word%s behind the input", stage->lag, stage->lag == 1 ? "" : "s"));
    Expr *cursor = needs_cursor(stage->update) ? new_cursor(builder) : NULL,
         *started = stage->lag ? is_at_least(clock, ir_int(stage->lag)) : ir_bool(true);
    Place place = cursor ? place_of_word(line, builder, block, cursor)
                         : (Place){builder, {ir_i32(0), ir_i32(0), ir_i32(0)}, .step = ir_i32(0)};
    WordLane at = {line, stage, NULL};
    List *body = unrolled_loop(block, "k", chain->lanes, &at.lane), *targets = list_new(), *values = list_new();
    place.index[0] = plus(place.index[0], at.lane);
    place.load = load_from_window;
    place.data = &at;
    Rewriter tables = {.visit = tables_from_windows, .data = &at, .exact = true};
    Expr *code = place_code(&place, ir_rewrite(&tables, stage->update->code.values));
    for (int element = 0; element < code->count; element++)
        if (chain_window(chain, stage, element)) {
            list_add(targets, tap(chain, stage, element, 0, at.lane));
            list_add(values, code->args[element]);
        }
    if (list_length(targets))
        stmt_set(body, ir_array_of(targets), ir_array_of(values));
    if (!cursor)
        return;
    place_fault(&place, body, ir_rewrite(&tables, stage->update->code.fault),
                both(both(active, started), IR_CALL(HELPER_IS_OWN, cursor, line->route, at.lane)));
    move_cursor(line, block, cursor, started);
}

static void take_in(const ChainBuilder *line, List *block) {
    const Chain *chain = line->chain;
    EACH (ShiftRegister, window, chain->windows)
        if (window->length > window->width)
            stmt_add(block, (Stmt){STMT_SHIFT, .symbol = window->symbol, .copies = window->width});
    Expr *lane;
    List *body = unrolled_loop(block, "k", chain->lanes, &lane);
    EACH (Signal, signal, chain->signals)
        for (int element = 0; element < signal_elements(signal); element++) {
            const void *source = signal->table ? (const void *)signal->table : signal->input;
            if (source && chain_window(chain, source, element))
                stmt_set(signal->width > 1 ? body : block, tap(chain, source, element, 0, lane),
                         in_word(line->in, signal, element, lane));
        }
}

// A stage that a short pass skips hands on each word as it comes.
static void give_out(const ChainBuilder *line, List *block, Expr *active) {
    const Chain *chain = line->chain;
    stmt_comment(block, "the word for the next stage");
    Stmt *branch = stmt_if(block, active);
    stmt_set(branch->otherwise, ir_symbol(line->out), ir_symbol(line->in));
    Expr *lane;
    List *body = unrolled_loop(branch->body, "k", chain->lanes, &lane);
    EACH (Signal, signal, chain->signals)
        for (int element = 0; element < signal_elements(signal); element++) {
            const Stage *last = signal->output ? signal->output : signal->input;
            stmt_set(signal->width > 1 ? body : branch->body, in_word(line->out, signal, element, lane),
                     last ? tap(chain, last, element, chain_age(chain, chain->lag, last, NULL), lane)
                          : tap_table(chain, signal->table, chain->lag, lane));
        }
}

static void relay_faults(const ChainBuilder *line, Builder *builder) {
    List *block = builder->body;
    Symbol *earlier = stmt_declare(block, "earlier", KOSHI_I32, 0);
    if (line->chain->steps > 1)
        channel_receive(stmt_if(block, is_above(stage_unit(0), ir_i32(0)))->body, line->faults,
                        ir_plus(stage_unit(0), -1), earlier);
    Expr *worst = stmt_define(block, "worst", greater(ir_symbol(earlier), builder->fault ? builder->fault : ir_i32(0)));
    channel_send(block, line->faults, stage_unit(0), worst->ref);
    builder->fault = NULL;
}

static void build_stage(ChainBuilder *line, Program *program) {
    const Chain *chain = line->chain;
    const char *name = line->design->name;
    Builder *builder = stage_begin(
        program, line->design, text_format("%s_stage", name),
        text_format("one step of %s in each unit, %d cell%s a clock", name, chain->lanes, chain->lanes == 1 ? "" : "s"),
        (int[]){chain->steps, 1, 1});
    builder->kernel->area = chain_stage_area(chain);
    builder->kernel->operations = chain->step->operations;
    Expr *active = receive_header(line, builder), *words = plan_route(line, builder);
    Expr *lag = stmt_define(builder->body, "lag", ir_select(active, ir_i32(chain->lag), ir_i32(0)));
    EACH (ShiftRegister, window, chain->windows) {
        window->symbol = local_new(window_name(chain, window), window->type, window->length);
        stmt_add(builder->body, (Stmt){STMT_WINDOW, .symbol = window->symbol});
    }
    line->in = declare_record(builder->body, "in", line->word);
    line->out = declare_record(builder->body, "out", line->word);
    List *later = list_new(); // as cursors are still to be declared
    Stmt *loop = pipelined_loop(later, "clock", plus(words, lag));
    Expr *clock = ir_symbol(loop->symbol);
    channel_receive(stmt_if(loop->body, is_below(clock, words))->body, line->words, stage_unit(0), line->in);
    take_in(line, loop->body);
    EACH (Stage, stage, chain->step->stages)
        compute(line, builder, loop->body, stage, clock, active);
    give_out(line, loop->body, active);
    channel_send(stmt_if(loop->body, is_at_least(clock, lag))->body, line->words, ir_plus(stage_unit(0), 1), line->out);
    list_add(builder->body, loop);
    if (line->faults)
        relay_faults(line, builder);
    list_truncate(builder->kernel->arguments, 0); // the header stands in for them
    design_add(line->design, builder);
}

// ---- The writer

static void build_writer(ChainBuilder *line, Program *program) {
    const Chain *chain = line->chain;
    const char *name = text_format("%s_writer", line->design->name);
    Builder *builder =
        task_begin(program, name, "stores what is left of each block within its margins", uniforms_new(name));
    builder->kernel->area = chain_end_area(chain, true);
    Expr *words = plan_route(line, builder), *cursor = new_cursor(builder), *lane;
    const Symbol *word = declare_record(builder->body, "word", line->word);
    List *body = pipelined_loop(builder->body, "clock", words)->body;
    channel_receive(body, line->words, ir_i32(chain->steps), word);
    // The last word of a row may end in its padding.
    List *own = stmt_if(body, IR_CALL(HELPER_IS_OWN, cursor, line->route, ir_i32(0)))->body;
    Place place = place_of_word(line, builder, own, cursor);
    place.address = stmt_define(own, "cell", cell_address(builder, place.index));
    List *stores = unrolled_loop(own, "k", chain->lanes, &lane);
    EACH (Signal, signal, chain->signals)
        for (int element = 0; signal->output && element < signal_elements(signal); element++)
            stmt_set(stores,
                     in_memory(&place, field_argument(builder, signal->field, true, KOSHI_WRITE), element, lane),
                     in_word(word, signal, element, lane));
    move_cursor(line, body, cursor, ir_bool(true));
    if (line->faults) {
        builder->fault = stmt_variable(builder->body, "fault", KOSHI_I32);
        channel_receive(builder->body, line->faults, ir_i32(chain->steps - 1), builder->fault->ref);
    }
    design_add(line->design, builder);
}

// Gives the reader.
static Kernel *build_chain(Program *program, Region *region, const Schedule *schedule) {
    Chain *chain = schedule->fitted;
    Uniforms *uniforms = region->uniforms;
    ChainBuilder line = {chain, design_new(program, region->name), .tables = map_new()};
    line.design->cycles = chain_cycles(program, chain);
    line.design->work = likely_cells(chain->grid) * chain->steps;
    line.design->unit = "cell steps";
    line.design->loops = chain->loops;
    line.design->launch = text_format("a pass of %d step%s", chain->steps, chain->steps > 1 ? "s" : "");
    declare_channels(&line, uniforms);
    Kernel *reader = build_reader(&line, program, uniforms);
    build_stage(&line, program);
    build_writer(&line, program);
    return reader;
}

static void report_misfit(const Program *program, const Region *region, const Schedule *schedule, bool was_named) {
    (void)was_named;
    diagnose_error(program->diagnostics, region->span,
                   "--schedule %s can't chain this stencil: 'cells' must be a power of two, and the tile wider than "
                   "the margins that the steps use up, yet small enough for a chip",
                   schedule_text(schedule, region->over->dims));
}

static const Option options[] = {
    {OPTION_STEPS}, {OPTION_TILE}, {OPTION_CELLS}, {OPTION_HOIST}, {OPTION_AUTORUN}, {OPTION_INITIAL}, {0}};

const Scheduler chained_scheduler = {"chained", 1 << TASK_ASSIGN, DOMAIN_BOX,    ON_FPGA,    options,
                                     fit_chain, build_chain,      report_misfit, .hoist = 10};
