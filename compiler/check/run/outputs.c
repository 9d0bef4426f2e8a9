// What the host asks of the grid, and what it hands to the user.
#include "check/values/data.h"
#include "files/files.h"

void add_guarded(Checker *checker, Stmt stmt) {
    Expr *guard = checker->at.guard;
    if (!ir_is(guard, false))
        stmt_add(ir_is(guard, true) ? checker->at.block : stmt_if(checker->at.block, guard)->body, stmt);
}

// Of the enclosing loops, it can deal with so many.
static bool can_act(Checker *checker, const Node *call, int loops) {
    const char *name = span_text(node_child(call, 0)->span);
    checker->effects++;
    if (!checker->at.block || for_particles(checker))
        return fail(checker, call->span, "%s belongs in the run block; a top-level var can carry a result into a %s",
                    name,
                    for_particles(checker)           ? "particle's code"
                    : checker->at.place == PLACE_RAY ? "ray"
                                                     : "stencil");
    if (list_length(checker->at.counters) > loops || checker->at.guard->loops)
        return fail(checker, call->span,
                    "%s can't be repeated here a number of times that is not constant; use 'for' in the run block",
                    name);
    return true;
}

static Query *cell_query(Checker *checker, QueryKind kind, const Node *node, Expr *value) {
    if (!value || !need_grid(checker, node->span))
        return NULL;
    if (value->type == KOSHI_STRING)
        return fail(checker, node->span, "a cell expression can't be a string");
    if (value->loops)
        return fail(checker, node->span, "each element needs a query of its own");
    Expr *values = close_boundaries(checker, node->span, value, NULL);
    return values ? NEW(Query, .kind = kind, .over = &checker->model->grid, .span = node->span,
                        .text = span_text(node->span), .values = values, .written = flatten(value))
                  : NULL;
}

static Expr *result_of(const Query *query, Expr *point, Expr *like) {
    List *elements = list_new();
    for (int k = 0; k < query->values->count; k++)
        list_add(elements, ir_element(query->result, ir_plus(ir_times(point, query->values->count), k)));
    return ir_reshape(elements, 0, ir_shape(like));
}

static Expr *start_query(Checker *checker, Query *query, const char *name, Expr *like) {
    query->result = host_symbol(checker, name, SYMBOL_QUERY, query->values);
    add_guarded(checker, (Stmt){STMT_QUERY, query->span, .ref = query});
    return result_of(query, ir_int(0), like);
}

// The gauges of a comprehension are one query, with an array of points.
static Expr *start_gauges(Checker *checker, Query *query, Expr *points, Expr *like) {
    Expr *index = ir_int(0);
    EACH (Expr, counter, checker->at.counters)
        index = ir_binary(OP_ADD, ir_times(index, counter->args[1]->integer), counter);
    for (int k = list_length(checker->at.counters) - 1; k >= 0; k--)
        points = ir_formula(list_at(checker->at.counters, k), points);
    query->points = list_of_one(points);
    start_query(checker, query, "gauges", like);
    query->result->shape.length[0] *= ir_size(points) / query->over->dims;
    return result_of(query, index, like);
}

// Gauges of one expression that follow each other share a launch.
static Expr *add_gauge(Checker *checker, Query *query, Expr *point, Expr *like) {
    const Stmt *last = list_last(checker->at.block);
    Query *earlier = last && last->kind == STMT_QUERY && ir_is(checker->at.guard, true) ? last->ref : NULL;
    if (!earlier || earlier->kind != QUERY_AT || earlier->values != query->values || (point->varies & VARIES_QUERY) ||
        checker->at.formulas || ir_shape(list_last(earlier->points)).rank > 1)
        return start_gauges(checker, query, point, like);
    list_add(earlier->points, point);
    earlier->result->shape.length[0] += query->values->count;
    return result_of(earlier, ir_int(list_length(earlier->points) - 1), like);
}

static Expr *check_gauge(Checker *checker, const Node *call) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"value", "point", NULL}, 2);
    if (!arguments || !need_grid(checker, call->span))
        return NULL;
    Expr *value = as_number(check_expression(checker, arguments[0])), *point = check_expression(checker, arguments[1]);
    KoshiShape shape = {1, {checker->model->grid.dims}};
    if (point && !ir_is_array(point) && shape.length[0] > 1)
        return fail(checker, arguments[1]->span, "a point needs a coordinate for each axis");
    point = on_host(checker, arguments[1]->span,
                    conform(checker, arguments[1]->span, point, TYPE_REAL, shape, "a point"), "a point");
    Query *query = cell_query(checker, QUERY_AT, arguments[0],
                              value && value->type != KOSHI_STRING ? widen(value, TYPE_REAL) : value);
    return query && point ? add_gauge(checker, query, ir_located(point, arguments[1]->span), value) : NULL;
}

static Expr *grid_product(const Domain *grid, bool of_spacings) {
    Expr *product = ir_real(1);
    for (int axis = 0; axis < grid->dims; axis++)
        product = ir_binary(OP_MULTIPLY, product,
                            of_spacings ? grid_spacing(grid, axis) : widen(grid->cells[axis], TYPE_REAL));
    return product;
}

// Weighs a value by its cell's share of a base cell. That is a power of two, so nothing is rounded.
static Expr *in_base_cells(Checker *checker, Span span, Expr *value) {
    const Refinement *refinement = checker->model->refinement;
    if (!refinement || value->type == KOSHI_STRING || !need_grid(checker, span))
        return value;
    Expr *cells = ir_int(1);
    for (int axis = 0; axis < checker->model->grid.dims; axis++)
        cells = cells_at_level(refinement, cells);
    return apply_op(checker, span, OP_MULTIPLY, value,
                    ir_named(ir_binary(OP_DIVIDE, ir_real(1), widen(cells, TYPE_REAL)), "share"));
}

static Expr *check_reduction(Checker *checker, const Node *call, const char *name) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"value", NULL}, 1);
    Expr *value = arguments ? as_number(check_expression(checker, arguments[0])) : NULL;
    if (!value)
        return NULL;
    QueryKind kind = text_equal(name, "min") ? QUERY_MIN : text_equal(name, "max") ? QUERY_MAX : QUERY_SUM;
    bool by_volume = kind == QUERY_SUM && !text_equal(name, "sum");
    value = value->type == KOSHI_BOOL ? widen(value, TYPE_INT) : value;
    Query *query =
        cell_query(checker, kind, arguments[0], by_volume ? in_base_cells(checker, call->span, value) : value);
    if (!query)
        return NULL;
    Expr *result = start_query(checker, query, text_format("grid_%s", name), value);
    if (!by_volume)
        return result;
    bool integral = text_equal(name, "integral");
    return apply_op(checker, call->span, integral ? OP_MULTIPLY : OP_DIVIDE, result,
                    on_base_grid(checker->model, grid_product(&checker->model->grid, integral)));
}

Expr *check_query(Checker *checker, const Node *call) {
    static const char *const names[] = {"sum", "integral", "mean", "min", "max", "at", NULL};
    const Node *member = node_child(call, 0);
    if (!g_strv_contains(names, member->text))
        return fail(checker, member->text_span, "the grid has no '%s'%s", member->text,
                    suggestion(member->text, list_of(names)));
    if (!can_act(checker, call, checker->at.formulas))
        return NULL;
    return text_equal(member->text, "at") ? check_gauge(checker, call) : check_reduction(checker, call, member->text);
}

static bool require_of_particle(Checker *checker, const Node *call, Expr *condition, Expr *message) {
    if (!can_have_effects(checker, call) || !constant(checker, call->span, message, "a particle's message"))
        return false;
    stmt_require(checker->at.block, call->span, condition, message->ref);
    return true;
}

bool check_require(Checker *checker, const Node *call) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"condition", "message", NULL}, 2);
    if (!arguments)
        return false;
    Expr *condition = expect(checker, arguments[0], KOSHI_BOOL, "a requirement");
    Expr *message = expect(checker, arguments[1], KOSHI_STRING, "a message");
    if (condition && message && checker->at.event)
        return require_of_particle(checker, call, condition, message);
    if (!condition || !on_host(checker, arguments[0]->span, condition, "a requirement") || !message)
        return false;
    if (ir_is(condition, true))
        return true;
    // Outside the run block, a requirement that constants break is an error of the model itself.
    if (checker->at.place != PLACE_RUN && condition->op == OP_CONST && message->op == OP_CONST &&
        ir_is(checker->at.guard, true))
        return fail(checker, call->span, "%s", message->text);
    if (!checker->at.block && condition->varies == VARIES_PARAM)
        return constant(checker, arguments[0]->span, condition, "here a requirement");
    if (!can_act(checker, call, 0))
        return false;
    add_guarded(checker, (Stmt){STMT_REQUIRE, call->span, .value = condition, .limit = message});
    return true;
}

static OutputItem *host_item(Checker *checker, const char *name, const Node *node) {
    Expr *value =
        on_host(checker, node->span, as_number(as_written(check_value(checker, node))), text_format("'%s'", name));
    return value ? NEW(OutputItem, .name = name, .span = node->span, .value = value) : NULL;
}

// A cell expression or a host value. A const that happens to be 0 doesn't change which, nor so a file's layout.
static OutputItem *numeric_item(Checker *checker, const char *name, const Node *node, bool as_real) {
    int cell_values = checker->cell_values;
    Expr *value = as_number(check_value(checker, node));
    if (value && value->type == KOSHI_STRING)
        return fail(checker, node->span, "this takes numbers and bools, but '%s' is %s", name, describe(value));
    if (!value)
        return NULL;
    OutputItem *item = NEW(OutputItem, name, node->span, .value = as_real ? widen(value, TYPE_REAL) : value);
    if (!(value->varies & VARIES_CELL) && !lost_its_cells(checker, cell_values, value))
        return item;
    item->cells = cell_query(checker, QUERY_CELLS, node, item->value);
    return item->cells ? item : NULL;
}

// Found now, not when a long run writes its only frame.
static bool is_in_every_frame(const Domain *grid, const char *name) {
    for (int axis = 0; axis < grid->dims; axis++)
        if (text_equal(name, axis_names[axis]))
            return true;
    return text_equal(name, "time") || text_equal(name, "step");
}

static OutputItem *named_item(Checker *checker, const Output *output, const Node *argument) {
    if (argument->kind != NODE_LABEL && argument->kind != NODE_NAME)
        return fail(checker, argument->span, "this value needs a name: write name = %s", span_text(argument->span));
    EACH (OutputItem, earlier, output->items)
        if (text_equal(earlier->name, argument->text))
            return fail(checker, argument->text_span, "'%s' is given twice", argument->text);
    if (output->kind == OUTPUT_RECORD && text_equal(argument->text, "t"))
        return fail(checker, argument->text_span, "every row starts with t already");
    if (output->kind == OUTPUT_WRITE && is_in_every_frame(&checker->model->grid, argument->text))
        return fail(checker, argument->text_span, "every frame has its time, step and axes already, so '%s' is taken",
                    argument->text);
    const Node *node = argument->kind == NODE_LABEL ? node_child(argument, 0) : argument;
    return output->kind == OUTPUT_WRITE ? numeric_item(checker, argument->text, node, false)
                                        : host_item(checker, argument->text, node);
}

static void check_items(Checker *checker, const Node *call, Output *output) {
    int first = output->kind == OUTPUT_REPORT ? 1 : 2;
    if (node_count(call) <= first) {
        const char *name = node_child(call, 0)->text;
        fail(checker, call->span, "%s needs values, as in %s(%sname = e)", name, name, first == 2 ? "\"file\", " : "");
        return;
    }
    if (first == 2)
        output->file = expect(checker, node_child(call, 1), KOSHI_STRING, "the file's name");
    for (int k = first; k < node_count(call); k++) {
        OutputItem *item = named_item(checker, output, node_child(call, k));
        if (item)
            list_add(output->items, item);
    }
}

enum { FILE_NAME, VALUE, TITLE, LABEL, RANGE, COLOURS, MASK, OUTLINES, SLICE };

static void check_plot_style(Checker *checker, Node **arguments, Output *plot) {
    plot->title = arguments[TITLE] ? expect(checker, arguments[TITLE], KOSHI_STRING, "a title") : plot->file;
    plot->label = arguments[LABEL] ? expect(checker, arguments[LABEL], KOSHI_STRING, "a label")
                                   : ir_string(span_text(arguments[VALUE]->span), NULL);
    const char *colours = arguments[COLOURS] ? check_word(checker, arguments[COLOURS], koshi_colour_map_names) : NULL;
    plot->colours = colours ? ir_string(colours, NULL) : NULL;
    if (arguments[OUTLINES])
        plot->outlines = on_host(checker, arguments[OUTLINES]->span,
                                 expect(checker, arguments[OUTLINES], KOSHI_BOOL, "'outlines'"), "'outlines'");
    if (arguments[RANGE]) {
        Span span = arguments[RANGE]->span;
        Expr *range = conform(checker, span, check_expression(checker, arguments[RANGE]), TYPE_REAL,
                              (KoshiShape){1, {2}}, "a range");
        plot->range = on_host(checker, span, range, "a range");
    }
}

static Expr *check_slice(Checker *checker, const Node *node, const OutputItem *item) {
    if (!item->cells || item->cells->over->dims < 3)
        return fail(checker, node->span, "only a plot of a 3D grid takes a slice");
    Expr *slice =
        conform(checker, node->span, check_expression(checker, node), TYPE_REAL, (KoshiShape){1, {2}}, "a slice");
    if (slice && !ir_is(slice->args[0], 0) && !ir_is(slice->args[0], 1) && !ir_is(slice->args[0], 2))
        return fail(checker, node->span, "a slice is [axis, place], where the axis is a constant 0, 1 or 2");
    return on_host(checker, node->span, slice, "a slice");
}

static void check_plot(Checker *checker, const Node *call, Output *plot) {
    static const char *const names[] = {"file",    "value", "title",    "label", "range",
                                        "colours", "mask",  "outlines", "slice", NULL};
    Node **arguments = match_arguments(checker, call, names, 2);
    if (!arguments)
        return;
    plot->file = expect(checker, arguments[FILE_NAME], KOSHI_STRING, "the file's name");
    check_plot_style(checker, arguments, plot);
    const Node *node = arguments[VALUE];
    OutputItem *item = numeric_item(checker, "value", node, true);
    if (!item)
        return;
    int rank = ir_shape(item->value).rank;
    if (item->cells ? rank != 0 : rank != 1 && rank != 2)
        fail(checker, node->span, "plot takes one number a cell, or a host array with one or two indices; this is %s%s",
             describe(item->value), item->cells ? " a cell" : "");
    list_add(plot->items, item);
    plot->slice = arguments[SLICE] ? check_slice(checker, arguments[SLICE], item) : NULL;
    if (arguments[MASK] && !item->cells)
        fail(checker, arguments[MASK]->span, "only a plot of a cell expression takes a mask");
    Expr *mask = arguments[MASK] && item->cells ? expect(checker, arguments[MASK], KOSHI_BOOL, "a mask") : NULL;
    if (mask)
        list_add(plot->items, NEW(OutputItem, "mask", arguments[MASK]->span, mask,
                                  cell_query(checker, QUERY_CELLS, arguments[MASK], mask)));
}

bool check_output(Checker *checker, const Node *call, bool in_loop) {
    static const char *const names[] = {"report", "record", "write", "plot"};
    for (OutputKind kind = OUTPUT_REPORT; kind <= OUTPUT_PLOT; kind++) {
        if (!node_is_name(node_child(call, 0), names[kind]))
            continue;
        Output *output = NEW(Output, .kind = kind, .items = list_new(), .numbered = in_loop);
        if (kind == OUTPUT_PLOT)
            check_plot(checker, call, output);
        else
            check_items(checker, call, output);
        check_escapes(checker, call->span, output->file);
        stmt_add(checker->at.block, (Stmt){STMT_OUTPUT, call->span, .ref = output});
        return true;
    }
    return false;
}
