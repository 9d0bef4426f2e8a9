// What the host requires, and what it hands to the user.
#include "check/values/data.h"
#include "files/files.h"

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
    if (output->kind == OUTPUT_WRITE && is_in_every_frame(grid_here(checker), argument->text))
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
