// What the host asks of a grid: reductions and gauges.
#include "check/checker.h"

enum { MOST_KEPT_ELEMENTS = 64, MOST_KEPT_VALUES = 1 << 24 };

void add_guarded(Checker *checker, Stmt stmt) {
    Expr *guard = checker->at.guard;
    if (!ir_is(guard, false))
        stmt_add(ir_is(guard, true) ? checker->at.block : stmt_if(checker->at.block, guard)->body, stmt);
}

bool can_act(Checker *checker, const Node *call, int loops) {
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

Query *cell_query(Checker *checker, QueryKind kind, const Node *node, Expr *value) {
    if (!value || !need_grid(checker, node->span))
        return NULL;
    if (value->type == KOSHI_STRING)
        return fail(checker, node->span, "a cell expression can't be a string");
    if (value->loops)
        return fail(checker, node->span, "each element needs a query of its own");
    Expr *values = close_boundaries(checker, node->span, value, NULL);
    return values ? NEW(Query, .kind = kind, .over = grid_here(checker), .span = node->span,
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

Expr *check_point(Checker *checker, Span span, Expr *point) {
    KoshiShape shape = {1, {grid_here(checker)->dims}};
    if (point && !ir_is_array(point) && shape.length[0] > 1)
        return fail(checker, span, "a point needs a coordinate for each axis");
    return conform(checker, span, point, TYPE_REAL, shape, "a point");
}

Expr *gauge_at(Checker *checker, const Node *call, Node **arguments, Expr *value, Expr *point) {
    if (!can_act(checker, call, checker->at.formulas))
        return NULL;
    point = on_host(checker, arguments[1]->span, point, "a point");
    Query *query = cell_query(checker, QUERY_AT, arguments[0],
                              value && value->type != KOSHI_STRING ? widen(value, TYPE_REAL) : value);
    return query && point ? add_gauge(checker, query, ir_located(point, arguments[1]->span), value) : NULL;
}

static Expr *check_gauge(Checker *checker, const Node *call) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"value", "point", NULL}, 2);
    if (!arguments || !need_grid(checker, call->span))
        return NULL;
    Expr *value = as_number(check_expression(checker, arguments[0])), *point = check_expression(checker, arguments[1]);
    return gauge_at(checker, call, arguments, value, check_point(checker, arguments[1]->span, point));
}

// Over the axes that are reduced.
static Expr *grid_product(const Query *query, bool of_spacings) {
    const Domain *grid = query->over;
    Expr *product = ir_real(1);
    for (int axis = 0; axis < grid->dims; axis++)
        if (!is_kept(query, axis))
            product = ir_binary(OP_MULTIPLY, product,
                                of_spacings ? grid_spacing(grid, axis) : widen(grid->cells[axis], TYPE_REAL));
    return product;
}

static bool check_kept_axes(Checker *checker, const Node *node, Query *query) {
    Expr *axes = check_expression(checker, node);
    if (axes && (axes->varies & VARIES_CELL))
        return fail(checker, node->span, "'keep' takes the numbers of axes, such as [1] for y");
    axes = constant(checker, node->span, axes, "'keep'");
    if (!axes || !need_uniform_grid(checker, node->span, "'keep'"))
        return false;
    int dims = query->over->dims;
    if (axes->type != TYPE_INT || ir_shape(axes).rank != 1 || axes->low < 0 || axes->high >= dims)
        return fail(checker, node->span, "'keep' is an array of axes, which on this grid count from 0 to %d", dims - 1);
    if (axes->count == 2 && axes->args[0] == axes->args[1])
        return fail(checker, node->span, "'keep' names an axis twice");
    if (axes->count > 2)
        return fail(checker, node->span, "'keep' takes one or two axes; write gives a value for every cell");
    if (query->values->count > MOST_KEPT_ELEMENTS)
        return fail(checker, query->span, "with 'keep', a cell has at most %d values", MOST_KEPT_ELEMENTS);
    for (; query->kept_count < axes->count; query->kept_count++)
        query->kept[query->kept_count] = (int)axes->args[query->kept_count]->integer;
    return true;
}

// An array's length is fixed when the model is built, so a program can't be given other cells on a kept axis.
static Expr *start_profile(Checker *checker, Query *query, Span span, Expr *like) {
    KoshiShape own = ir_shape(like), shape = {.rank = query->kept_count + own.rank};
    if (shape.rank > KOSHI_MAX_RANK)
        return fail(checker, span, "the result would have more than %d indices", KOSHI_MAX_RANK);
    memcpy(shape.length + query->kept_count, own.length, sizeof *own.length * (size_t)own.rank);
    double values = query->values->count;
    for (int k = 0; k < query->kept_count; k++) {
        int axis = query->kept[k];
        values *= (double)(shape.length[k] = query->over->likely_size[axis]);
        Expr *fits = ir_binary(OP_EQUAL, query->over->cells[axis], ir_int(shape.length[k]));
        const char *message =
            text_format("this program was built to keep %d cells along %s; build it again with these settings",
                        (int)shape.length[k], axis_names[axis]);
        if (!ir_is(fits, true))
            stmt_add(checker->model->start,
                     (Stmt){STMT_REQUIRE, span, .value = fits, .limit = ir_string(message, NULL)});
    }
    if (values > MOST_KEPT_VALUES)
        return fail(checker, span, "this keeps %.0f values, and the most is %d", values, MOST_KEPT_VALUES);
    query->result = host_symbol(checker, query->kept_count == 1 ? "profile" : "map", SYMBOL_QUERY, like);
    query->result->shape = shape;
    add_guarded(checker, (Stmt){STMT_QUERY, query->span, .ref = query});
    return ir_symbol(query->result);
}

// Weighs a value by its cell's share of a base cell. That is a power of two, so nothing is rounded.
static Expr *in_base_cells(Checker *checker, Span span, Expr *value) {
    const Refinement *refinement = checker->model->refinement;
    if (!refinement || value->type == KOSHI_STRING || !need_grid(checker, span))
        return value;
    Expr *cells = ir_int(1);
    for (int axis = 0; axis < grid_here(checker)->dims; axis++)
        cells = cells_at_level(refinement, cells);
    return apply_op(checker, span, OP_MULTIPLY, value,
                    ir_named(ir_binary(OP_DIVIDE, ir_real(1), widen(cells, TYPE_REAL)), "share"));
}

static Expr *check_reduction(Checker *checker, const Node *call, const char *name) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"value", "keep", NULL}, 1);
    Expr *value = arguments ? as_number(check_expression(checker, arguments[0])) : NULL;
    if (!value)
        return NULL;
    QueryKind kind = text_equal(name, "min") ? QUERY_MIN : text_equal(name, "max") ? QUERY_MAX : QUERY_SUM;
    bool by_volume = kind == QUERY_SUM && !text_equal(name, "sum");
    value = value->type == KOSHI_BOOL ? widen(value, TYPE_INT) : value;
    Query *query =
        cell_query(checker, kind, arguments[0], by_volume ? in_base_cells(checker, call->span, value) : value);
    if (!query || (arguments[1] && !check_kept_axes(checker, arguments[1], query)))
        return NULL;
    Expr *result = arguments[1] ? start_profile(checker, query, arguments[1]->span, value)
                                : start_query(checker, query, text_format("grid_%s", name), value);
    if (!by_volume || !result)
        return result;
    bool integral = text_equal(name, "integral");
    return apply_op(checker, call->span, integral ? OP_MULTIPLY : OP_DIVIDE, result,
                    on_base_grid(checker->model, grid_product(query, integral)));
}

bool is_query(Checker *checker, const Node *callee) {
    return callee->kind == NODE_MEMBER && grid_before_member(checker, callee);
}

// In a function, which may be given fields of any grid, `grid` is that of the fields.
static void move_to_queried_grid(Checker *checker, const Node *call) {
    Domain *named = grid_called(checker, node_child(node_child(call, 0), 0));
    const Call *within = checker->at.call;
    if (named || !(checker->solver || (within && within->function->node->kind == NODE_FUNCTION)))
        checker->at.grid = named;
    else if (node_count(call) > 1)
        follow_fields(checker, node_child(call, 1));
}

Expr *check_query(Checker *checker, const Node *call) {
    static const char *const names[] = {"sum", "integral", "mean", "min", "max", "at", NULL};
    const Node *member = node_child(call, 0);
    if (!g_strv_contains(names, member->text))
        return fail(checker, member->text_span, "the grid has no '%s'%s", member->text,
                    suggestion(member->text, list_of(names)));
    if (!can_act(checker, call, checker->at.formulas))
        return NULL;
    Domain *outer = checker->at.grid;
    move_to_queried_grid(checker, call);
    Expr *result =
        text_equal(member->text, "at") ? check_gauge(checker, call) : check_reduction(checker, call, member->text);
    checker->at.grid = outer;
    return result;
}
