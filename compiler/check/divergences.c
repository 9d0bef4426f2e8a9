// Finds the divergences that an assignment adds or subtracts, so that a refined grid can match their fluxes. The
// search follows sums, products and choices, so each Runge-Kutta stage's flux comes out with its final weight.
#include "check/checker.h"

typedef struct {
    Checker *checker;
    Map *holding; // expression -> 1 + whether the search can reach a divergence from it
    List *found;
    int element;
} Search;

// What a term is multiplied by, and the choices that lead to it. Those stay choices, as the side that is not taken may
// be NaN. The part of each that is the same in all cells of a level goes with the flux.
typedef struct {
    Expr *weight, *factor;
    Expr *when, *where;
} Scale;

void note_divergence(Checker *checker, Expr *total, Expr *fluxes) {
    List *totals = checker->model->refinement ? ir_leaves(total) : NULL;
    for (int k = 0; k < list_length(totals); k++) {
        Expr *sum = list_at(totals, k), *own[3];
        bool negated = sum->op == OP_NEGATE; // the sign will move outward
        for (int axis = 0; axis < fluxes->count; axis++) {
            own[axis] = widen(list_at(ir_leaves(fluxes->args[axis]), k), TYPE_REAL);
            own[axis] = negated ? ir_unary(OP_NEGATE, own[axis]) : own[axis];
        }
        if (sum->varies & VARIES_CELL)
            map_put(checker->divergences, negated ? sum->args[0] : sum, ir_array(fluxes->count, own));
    }
}

// The value that an earlier assignment of the stencil gave this cell, if the expression reads that.
static Expr *earlier_value(const Search *search, const Expr *expr) {
    if (expr->op != OP_LOAD || !expr->primed || expr->offset[0] || expr->offset[1] || expr->offset[2])
        return NULL;
    const Expr *values = map_get(search->checker->new_values, expr->ref);
    return values ? values->args[expr->integer] : NULL;
}

// A floor or a ceiling that is the same in all cells, as the choice that it is. Anything else stays as it was.
static Expr *as_choice(Expr *expr) {
    const char *function = expr->op == OP_MATH ? ((const MathFunction *)expr->ref)->name : "";
    bool is_floor = expr->op == OP_MAX || text_equal(function, "fmax");
    if (!is_floor && expr->op != OP_MIN && !text_equal(function, "fmin"))
        return expr;
    int free = !(expr->args[0]->varies & VARIES_CELL);
    Expr *value = expr->args[free], *limit = expr->args[1 - free];
    return limit->varies & VARIES_CELL
               ? expr
               : ir_select(ir_binary(is_floor ? OP_GREATER : OP_LESS, value, limit), value, limit);
}

static bool holds_divergence(const Search *search, Expr *expr);

static bool leads_to_divergence(const Search *search, Expr *expr) {
    if (map_get(search->checker->divergences, expr))
        return true;
    expr = as_choice(expr);
    switch (expr->op) {
    case OP_LOAD: return earlier_value(search, expr) && holds_divergence(search, earlier_value(search, expr));
    case OP_NEGATE:
    case OP_DIVIDE: return holds_divergence(search, expr->args[0]);
    case OP_MULTIPLY: return holds_divergence(search, expr->args[0]) != holds_divergence(search, expr->args[1]);
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_SELECT:
        return holds_divergence(search, expr->args[expr->count - 2]) ||
               holds_divergence(search, expr->args[expr->count - 1]);
    default: return false;
    }
}

static bool holds_divergence(const Search *search, Expr *expr) {
    if (!map_get(search->holding, expr))
        map_put(search->holding, expr, GINT_TO_POINTER(1 + leads_to_divergence(search, expr)));
    return GPOINTER_TO_INT(map_get(search->holding, expr)) == 2;
}

static Scale scaled(Scale scale, Op op, Expr *by) {
    if (!(by->varies & VARIES_CELL))
        return (Scale){ir_binary(op, scale.weight, by), scale.factor, scale.when, scale.where};
    if (by->op == OP_NEGATE)
        return scaled(scaled(scale, op, by->args[0]), OP_MULTIPLY, ir_real(-1));
    if (by->op != OP_MULTIPLY && by->op != OP_DIVIDE)
        return (Scale){scale.weight, ir_binary(op, scale.factor, by), scale.when, scale.where};
    return scaled(scaled(scale, op, by->args[0]), by->op == op ? OP_MULTIPLY : OP_DIVIDE, by->args[1]);
}

static Scale chosen(Scale scale, Expr *condition) {
    Expr **conditions = condition->varies & VARIES_CELL ? &scale.where : &scale.when;
    *conditions = ir_binary(OP_AND, *conditions, condition);
    return scale;
}

static void add_term(Search *search, Expr *fluxes, Scale scale) {
    Expr *taken = ir_is(scale.factor, 1) ? scale.where : ir_binary(OP_AND, scale.when, scale.where);
    Expr *factor = ir_select(taken, scale.factor, ir_real(0));
    Divergence *term = NULL;
    EACH (Divergence, earlier, search->found)
        term = earlier->element == search->element && earlier->factor == factor ? earlier : term;
    if (!term)
        list_add(search->found, term = NEW(Divergence, search->element, NULL, factor));
    Expr *sums[3];
    for (int axis = 0; axis < fluxes->count; axis++) {
        sums[axis] = ir_select(scale.when, ir_binary(OP_MULTIPLY, scale.weight, fluxes->args[axis]), ir_real(0));
        sums[axis] = term->fluxes ? ir_binary(OP_ADD, term->fluxes->args[axis], sums[axis]) : sums[axis];
    }
    term->fluxes = ir_array(fluxes->count, sums);
}

// A divergence that is the whole value is a result to look at, not a change to conserve.
static void follow(Search *search, Expr *expr, Scale scale, bool in_sum) {
    Expr *fluxes = map_get(search->checker->divergences, expr);
    if (fluxes && in_sum)
        add_term(search, fluxes, scale);
    if (fluxes || !holds_divergence(search, expr))
        return;
    expr = as_choice(expr);
    Expr **args = expr->args;
    Scale negated = scaled(scale, OP_MULTIPLY, ir_real(-1));
    int inner = expr->op == OP_MULTIPLY && holds_divergence(search, args[1]);
    switch (expr->op) {
    case OP_LOAD: follow(search, earlier_value(search, expr), scale, in_sum); break;
    case OP_NEGATE: follow(search, args[0], negated, in_sum); break;
    case OP_MULTIPLY:
    case OP_DIVIDE: follow(search, args[inner], scaled(scale, expr->op, args[1 - inner]), in_sum); break;
    case OP_SELECT:
        follow(search, args[1], chosen(scale, args[0]), in_sum);
        follow(search, args[2], chosen(scale, ir_unary(OP_NOT, args[0])), in_sum);
        break;
    default: follow(search, args[0], scale, true); follow(search, args[1], expr->op == OP_ADD ? scale : negated, true);
    }
}

List *find_divergences(Checker *checker, Span span, const Field *field, Expr *value) {
    Search search = {checker, map_new(), list_new(), 0};
    Expr *values = flatten(value);
    for (; search.element < values->count; search.element++)
        follow(&search, values->args[search.element], (Scale){ir_real(1), ir_real(1), ir_bool(true), ir_bool(true)},
               false);
    map_put(checker->new_values, field, values);
    EACH (Divergence, term, search.found) {
        term->fluxes = close_boundaries(checker, span, term->fluxes, checker->at.stencil->assignments);
        Expr *factor = close_boundaries(checker, span, term->factor, checker->at.stencil->assignments);
        term->factor = factor ? factor->args[0] : NULL;
    }
    return search.found;
}
