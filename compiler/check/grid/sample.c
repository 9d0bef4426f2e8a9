// sample(e, place). The cell expression is stored in a snapshot, and the place chooses among its cells.
#include "check/values/data.h"
#include "ir/algebra.h"

enum { VALUE, PLACE };

// The two cells that a place lies between along one axis, and the share of the higher.
typedef struct {
    Expr *cells[2], *share;
} Bracket;

// The terms of a sum that kernels alone know, or else those that the host knows too.
static Expr *terms_of(Expr *sum, bool of_kernel) {
    if ((sum->varies & VARIES_DATA) && (sum->op == OP_ADD || sum->op == OP_SUBTRACT))
        return ir_binary(sum->op, terms_of(sum->args[0], of_kernel), terms_of(sum->args[1], of_kernel));
    return (bool)(sum->varies & VARIES_DATA) == of_kernel ? sum : ir_real(0);
}

static Expr *floor_of(Expr *value) {
    return ir_math("floor", value, NULL);
}

// In cells from the first centre. A place on a centre gives that cell's value exactly, as it does in `grid.at`.
static Expr *in_cells(const Domain *grid, int axis, Expr *place) {
    Expr *cells = minus(over(minus(place, grid->from[axis]), grid_spacing(grid, axis)), ir_real(0.5));
    Expr *nearest = floor_of(plus(cells, ir_real(0.5)));
    return place->varies & VARIES_DATA
               ? cells
               : ir_select(is_below(magnitude(minus(cells, nearest)), ir_real(1e-9)), nearest, cells);
}

static Expr *if_within(const Checker *checker, Span span, int axis, Expr *cells, Expr *share) {
    const Domain *grid = grid_here(checker);
    Expr *count = widen(grid->cells[axis], TYPE_REAL);
    Expr *slack = plus(ir_real(0.5), times(count, ir_real(checker->model->real == KOSHI_F64 ? 1e-12 : 1e-6)));
    Expr *is_within =
        both(is_at_least(cells, ir_unary(OP_NEGATE, slack)), is_at_most(cells, plus(minus(count, ir_real(1)), slack)));
    const char *message =
        text_format("the %s of this place is outside %s", axis_names[axis], grid->name ? grid_title(grid) : "the grid");
    return grid->periodic[axis] ? share : ir_guarded(share, is_within, message, span);
}

// The host takes the whole cells out of `position - dt * velocity`, so a small displacement keeps its digits.
static Bracket bracket(const Checker *checker, Span span, int axis, Expr *place) {
    const Domain *grid = grid_here(checker);
    Expr *known = terms_of(place, false), *whole = ir_real(0), *rest = in_cells(grid, axis, place);
    if ((known->varies & VARIES_AXES) && known != place) {
        whole = floor_of(in_cells(grid, axis, known));
        rest = plus(minus(in_cells(grid, axis, known), whole), over(terms_of(place, true), grid_spacing(grid, axis)));
    }
    Bracket around = {.share =
                          if_within(checker, span, axis, plus(whole, rest),
                                    ir_named(minus(rest, floor_of(rest)), text_format("%s_share", axis_names[axis])))};
    Expr *low = plus(whole, floor_of(rest)), *count = widen(grid->cells[axis], TYPE_REAL);
    if (grid->periodic[axis])
        low = minus(low, times(count, floor_of(over(plus(low, ir_real(0.5)), count))));
    Expr *high = plus(low, ir_real(1));
    around.cells[0] = ir_named(low, text_format("%s_below", axis_names[axis]));
    around.cells[1] = grid->periodic[axis] ? ir_select(is_below(high, count), high, ir_real(0)) : high;
    return around;
}

static Expr *interpolated(const Query *snapshot, int element, const Bracket *around, int axis, Expr *cell[3]) {
    if (axis < 0)
        return ir_intern((Expr){OP_SAMPLED, TYPE_REAL, 3, cell, .integer = element, .ref = snapshot});
    Expr *ends[2];
    for (int side = 0; side < 2; side++) {
        cell[axis] = around[axis].cells[side];
        ends[side] = interpolated(snapshot, element, around, axis - 1, cell);
    }
    return plus(ends[0], times(around[axis].share, minus(ends[1], ends[0])));
}

static bool can_be_stored(Checker *checker, Span span, Expr *value) {
    EACH (Expr, node, ir_nodes(value)) {
        const char *what =
            node->op == OP_RANDOM                 ? "random numbers"
            : node->op == OP_LOAD && node->primed ? "a field's new value"
            : (node->op == OP_LOAD && node->count) || (symbol_in(node) && symbol_in(node)->kind == SYMBOL_LOCAL)
                ? "a value of the particle or the ray"
                : NULL;
        if (what)
            return fail(checker, span, "sample evaluates this in all cells beforehand, so it can't hold %s", what);
    }
    return true;
}

// The expression is evaluated as in a stencil of its own, even where a particle or a ray samples it.
static Expr *check_cells(Checker *checker, const Node *node) {
    Context outer = checker->at;
    if (for_particles(checker) || outer.place == PLACE_RAY) {
        checker->at = (Context){outer.module,       outer.bindings,         PLACE_STENCIL,
                                outer.diagnostics,  .guard = ir_bool(true), .counters = outer.counters,
                                .call = outer.call, .node = outer.node,     .grid = outer.grid};
    }
    Expr *value = as_number(check_expression(checker, node));
    checker->at = outer;
    return value && value->type != KOSHI_STRING ? widen(value, TYPE_REAL) : value;
}

static const Query *snapshot_of(Checker *checker, const Node *node, Expr *value) {
    if (!can_be_stored(checker, node->span, value))
        return NULL;
    value = checker->at.place == PLACE_RUN ? with_vars_as_now(checker, value) : settle_reads(checker, value);
    Query *query = cell_query(checker, QUERY_SNAPSHOT, node, value);
    EACH (Query, earlier, query ? checker->model->snapshots : NULL)
        if (earlier->over == query->over && earlier->values == query->values)
            return earlier;
    if (query)
        list_add(checker->model->snapshots, query);
    return query;
}

// A particle has three coordinates on any grid.
static Expr *as_point(Checker *checker, Span span, Expr *place) {
    int dims = grid_here(checker)->dims;
    if (for_particles(checker) && same_shape(ir_shape(place), (KoshiShape){1, {3}}))
        place = ir_array(dims, place->args);
    return check_point(checker, span, place);
}

static Expr *sample_here(Checker *checker, const Node *call, Node **arguments, Expr *place) {
    Span span = arguments[PLACE]->span;
    Expr *value = check_cells(checker, arguments[VALUE]), *point = as_point(checker, span, place);
    if (!value || !point)
        return NULL;
    if (!(point->varies & VARIES_CELL) && (checker->at.place == PLACE_RUN || checker->at.place == PLACE_START))
        return gauge_at(checker, call, arguments, value, point);
    const Query *snapshot =
        need_uniform_grid(checker, call->span, "sample") ? snapshot_of(checker, arguments[VALUE], value) : NULL;
    if (!snapshot)
        return NULL;
    Bracket around[3] = {0};
    for (int axis = 0; axis < point->count; axis++)
        around[axis] = bracket(checker, span, axis, point->args[axis]);
    List *elements = list_new();
    for (int k = 0; k < snapshot->values->count; k++)
        list_add(elements,
                 interpolated(snapshot, k, around, point->count - 1, (Expr *[]){ir_real(0), ir_real(0), ir_real(0)}));
    return ir_reshape(elements, 0, ir_shape(value));
}

Expr *check_sample(Checker *checker, const Node *call) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"value", "place", NULL}, 2);
    Expr *place = arguments ? check_expression(checker, arguments[PLACE]) : NULL;
    if (!place)
        return NULL;
    checker->effects++;
    CodeKind kind = checker->at.place;
    checker->at.place = PLACE_STENCIL; // A particle follows fields to no other grid, but what it samples does.
    Domain *outer = follow_fields(checker, arguments[VALUE]);
    checker->at.place = kind;
    Expr *value = need_grid(checker, call->span) ? sample_here(checker, call, arguments, place) : NULL;
    checker->at.grid = outer;
    return value;
}
