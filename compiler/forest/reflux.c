// Follows each divergence through the cell's own arithmetic, to the end of the step. Sums and products only weigh its
// change, so Runge-Kutta stages conserve to rounding; anything else is evaluated again.
//
// A neighbour's new value counts as changed as much as the cell's. So a gradient of it is not corrected from one side,
// and a filter keeps the whole correction.
#include "forest/reflux.h"

#include "ir/algebra.h"

// The change in a divergence, times a weight that goes into its flux and a factor that is the coarse cell's.
typedef struct {
    int call;
    const Assignment *assignment;
    const Divergence *divergence;
    Expr *weight, *factor;
    Order order; // of the factor
    Expr *scale; // of the finer flux, once the term has joined a state as an amount; else NULL
} Term;

// The change in an expression's value.
typedef struct {
    List *terms;
    Expr *rest;  // what is added to the terms
    Expr *value; // the corrected value, where that is evaluated again; else NULL
    bool pure;   // the expression is nothing but its terms
} Change;

typedef struct {
    const Model *model;
    const Region *region;
    Orders orders;
    Map *columns;        // Column, by its key and by each of its symbols
    Map *first_order;    // the divergences that some field takes times dt, and their assignments
    Map *before, *after; // Field -> the Change of each element, when the stencil is called and as it goes on
    Map *changes;        // of the stencil's expressions
    Map *divergences;    // by their values
    int call;
    const Assignment *assignment;
} Refluxer;

static const Change unchanged;

static Expr *added(Expr *a, Expr *b) {
    return ir_is(a, 0) ? b : plus(a, b);
}

static Expr *stand_in(Refluxer *refluxer, Column *column, const char *name) {
    Expr *symbol = ir_symbol(local_new(name, TYPE_REAL, 0));
    map_put(refluxer->columns, symbol, column);
    return symbol;
}

static const Column *column_for(Refluxer *refluxer, Column wanted) {
    Expr *key = IR_TUPLE("column", ir_int(wanted.call), wanted.written);
    Column *column = map_get(refluxer->columns, key);
    if (column)
        return column;
    map_put(refluxer->columns, key, column = arena_copy(&wanted, sizeof wanted));
    column->own = stand_in(refluxer, column, "own");
    column->finer = wanted.is_flux ? stand_in(refluxer, column, "finer") : NULL;
    return column;
}

// The value as it was in the step. Columns hold reals, so an int goes in two halves.
static Expr *noted(Refluxer *refluxer, Expr *expr) {
    enum { HALF = 1 << 16 };
    if (!(expr->varies & VARIES_DATA))
        return expr;
    if (type_is_real(expr->type))
        return column_for(refluxer, (Column){refluxer->call, refluxer->assignment, .written = expr})->own;
    if (expr->type == KOSHI_BOOL)
        return differs(noted(refluxer, ir_select(expr, ir_real(1), ir_real(0))), ir_real(0));
    Expr *high = noted(refluxer, ir_cast(TYPE_REAL, ir_binary(OP_QUOTIENT, expr, ir_int(HALF))));
    Expr *low = noted(refluxer, ir_cast(TYPE_REAL, ir_binary(OP_MODULO, expr, ir_int(HALF))));
    return plus(ir_times(ir_cast(expr->type, high), HALF), ir_cast(expr->type, low));
}

static Expr *weighted_fluxes(const Term *term) {
    const Expr *fluxes = term->divergence->fluxes;
    Expr *weighted[3];
    for (int axis = 0; axis < fluxes->count; axis++)
        weighted[axis] = ir_is(term->weight, 1) ? fluxes->args[axis]
                                                : ir_select(is_equal(term->weight, ir_real(0)), ir_real(0),
                                                            times(term->weight, fluxes->args[axis]));
    return ir_array(fluxes->count, weighted);
}

// A term can't grow as the cells shrink, so a term that seems to grow has a difference in its flux.
static Order total_order(Refluxer *refluxer, const Term *term) {
    Order flux = order_of(&refluxer->orders, weighted_fluxes(term));
    double time = term->order.time + flux.time;
    return (Order){time, fmax(term->order.space + fmax(flux.space, 0), fmin(1 - time, 0)), term->order.mixed};
}

// Is the term an amount that crosses the face in a step? A term of higher order is too if it only amends such an
// amount, as in Lax and Wendroff's scheme.
static bool is_amount(Refluxer *refluxer, const Term *term) {
    Order total = total_order(refluxer, term);
    if (total.time > 0 && total.time < 2) {
        g_hash_table_add(refluxer->first_order, (void *)term->divergence);
        g_hash_table_add(refluxer->first_order, (void *)term->assignment);
        return true;
    }
    return total.time + total.space > 0 && map_get(refluxer->first_order, term->assignment) &&
           !map_get(refluxer->first_order, term->divergence) && !reads_lagging_copy(term->assignment);
}

// A flux that a field takes whole is an amount, even if dt stands in it as no plain factor.
static bool hides_dt(Refluxer *refluxer, const Term *term) {
    Order total = total_order(refluxer, term);
    return total.time == 0 && total.space == 0 && reads_field(term->assignment, term->assignment->field) &&
           ir_reads(weighted_fluxes(term), ir_symbol(refluxer->model->dt));
}

// What makes the finer side's mean flux comparable with the coarse side's. Amounts add up over the finer steps, which
// conserves them. Any other term is scaled to the coarse cell and step, which keeps a steady state.
static Expr *finer_scale(Refluxer *refluxer, const Term *term) {
    if (term->scale)
        return term->scale;
    Order total = total_order(refluxer, term);
    if (term->divergence->filters)
        total = (Order){.time = refluxer->region->subcycled};
    else if (is_amount(refluxer, term) || hides_dt(refluxer, term))
        total = (Order){.time = 1};
    double space = total.space - term->order.space, time = total.time - term->order.time;
    return ir_select(steps_by_level(refluxer->model->refinement), ir_real(exp2(space + time)), ir_real(exp2(space)));
}

// A cell that did not take the divergence may have a NaN for its flux.
static Expr *times_unless_zero(Expr *factor, Expr *value) {
    return ir_select(is_equal(factor, ir_real(0)), ir_real(0), times(factor, value));
}

static Expr *settled(Refluxer *refluxer, const Change *change) {
    Expr *sum = change->rest;
    EACH (Term, term, change->terms) {
        const Column *column =
            column_for(refluxer, (Column){term->call, term->assignment, weighted_fluxes(term), .is_flux = true});
        Expr *excess = plus(column->own, times(finer_scale(refluxer, term), column->finer));
        sum = minus(sum, times_unless_zero(term->factor, ir_named(excess, "excess")));
    }
    return sum;
}

static Change *copy_of(const Change *change) {
    Change *copy = NEW(Change, list_new(), change ? change->rest : ir_real(0), NULL, change && change->pure);
    EACH (Term, term, change ? change->terms : NULL)
        list_add(copy->terms, arena_copy(term, sizeof *term));
    return copy;
}

// Once an amount is part of a state, whatever multiplies that state later has no say in how its flux is matched.
static Change *sum_of(Refluxer *refluxer, const Change *a, const Change *b) {
    Change *sum = copy_of(a);
    EACH (Term, term, b ? b->terms : NULL) {
        Term *alike = NULL;
        EACH (Term, other, sum->terms)
            if (other->call == term->call && other->divergence == term->divergence && other->weight == term->weight &&
                other->scale == term->scale && other->order.time == term->order.time &&
                other->order.space == term->order.space)
                alike = other;
        if (!alike) {
            list_add(sum->terms, arena_copy(term, sizeof *term));
            continue;
        }
        alike->factor = plus(alike->factor, term->factor);
        alike->order.mixed |= term->order.mixed;
    }
    sum->rest = b ? added(sum->rest, b->rest) : sum->rest;
    sum->pure &= b && b->pure;
    EACH (Term, term, sum->pure ? NULL : sum->terms)
        if (!term->scale && is_amount(refluxer, term))
            term->scale = finer_scale(refluxer, term);
    return sum;
}

// A value that changes with the time must weigh each finer step's flux, as must a viscosity that depends on the cell's
// size. A damping such as 1 / (1 + dt * drag) acts on the coarse cell alone, and so does a choice by `step`, which each
// level counts for itself.
static bool goes_into_flux(Refluxer *refluxer, Expr *by, bool pure) {
    const Model *model = refluxer->model;
    if (by->varies & VARIES_CELL)
        return false;
    Expr *lasting = without_dt(model, by);
    return ir_reads(lasting, ir_symbol(model->t)) || (pure && lasting == by && order_of(&refluxer->orders, by).mixed);
}

static Change *scaled(Refluxer *refluxer, const Change *change, Op op, Expr *by) {
    if (by->op == OP_NEGATE)
        return scaled(refluxer, scaled(refluxer, change, op, by->args[0]), OP_MULTIPLY, ir_real(-1));
    if ((by->op == OP_MULTIPLY || by->op == OP_DIVIDE) && by->args[0] != by->args[1])
        return scaled(refluxer, scaled(refluxer, change, op, by->args[0]), by->op == op ? OP_MULTIPLY : OP_DIVIDE,
                      by->args[1]);
    Change *result = copy_of(change);
    bool into_flux = goes_into_flux(refluxer, by, change->pure);
    EACH (Term, term, result->terms) {
        if (into_flux && !term->scale) {
            term->weight = ir_binary(op, term->weight, by);
            continue;
        }
        term->factor = ir_binary(op, term->factor, noted(refluxer, by));
        term->order = order_product(term->order, order_of(&refluxer->orders, by), op == OP_DIVIDE ? -1 : 1);
    }
    result->rest = ir_is(result->rest, 0) ? result->rest : ir_binary(op, result->rest, noted(refluxer, by));
    return result;
}

// Choices stay choices, as the side that is not taken may be NaN.
static Change *chosen(Refluxer *refluxer, const Change *change, Expr *condition) {
    Change *result = copy_of(change);
    EACH (Term, term, result->terms) {
        if (goes_into_flux(refluxer, condition, false))
            term->weight = ir_select(condition, term->weight, ir_real(0));
        else
            term->factor = ir_select(noted(refluxer, condition), term->factor, ir_real(0));
    }
    result->rest = ir_select(noted(refluxer, condition), result->rest, ir_real(0));
    return result;
}

static const Change *change_of(Refluxer *refluxer, Expr *expr);

static bool is_one_number(const Expr *expr) {
    return !expr->loops && expr->op != OP_ARRAY && expr->op != OP_LOOP;
}

static Expr *corrected(Refluxer *refluxer, Expr *expr);

static Expr *with_corrected_arguments(Refluxer *refluxer, const Expr *expr) {
    Expr copy = *expr;
    copy.args = NEW_ARRAY(Expr *, expr->count);
    for (int k = 0; k < expr->count; k++)
        copy.args[k] = corrected(refluxer, expr->args[k]);
    return ir_intern(copy);
}

static Expr *corrected(Refluxer *refluxer, Expr *expr) {
    const Change *change = change_of(refluxer, expr);
    if (change)
        return change->value ? change->value : added(settled(refluxer, change), noted(refluxer, expr));
    return is_one_number(expr) ? noted(refluxer, expr) : with_corrected_arguments(refluxer, expr);
}

static Change *replaced_by(Refluxer *refluxer, Expr *expr, Expr *value) {
    bool has_size = type_is_real(expr->type) && is_one_number(expr);
    return NEW(Change, list_new(), has_size ? minus(value, noted(refluxer, expr)) : ir_real(0), value, false);
}

static const Change *change_of_load(Refluxer *refluxer, Expr *load) {
    const Change *const *changes = map_get(load->primed ? refluxer->after : refluxer->before, load->ref);
    const Change *change = changes ? changes[load->integer] : NULL;
    if (!change || !change->value)
        return change;
    if (is_shifted(load))
        return type_is_real(load->type) ? copy_of(change) : NULL;
    return replaced_by(refluxer, load, change->value);
}

// NULL if the operation is not linear in its operands that change.
static const Change *change_if_linear(Refluxer *refluxer, Expr *expr) {
    Expr **args = expr->args;
    const Change *a = change_of(refluxer, args[0]), *b = expr->count > 1 ? change_of(refluxer, args[1]) : NULL;
    switch (expr->op) {
    case OP_NEGATE: return scaled(refluxer, a, OP_MULTIPLY, ir_real(-1));
    case OP_ADD: return sum_of(refluxer, a, b);
    case OP_SUBTRACT: return sum_of(refluxer, a, b ? scaled(refluxer, b, OP_MULTIPLY, ir_real(-1)) : NULL);
    case OP_MULTIPLY: return a && b ? NULL : scaled(refluxer, a ? a : b, OP_MULTIPLY, args[a != NULL]);
    case OP_DIVIDE: return b ? NULL : scaled(refluxer, a, OP_DIVIDE, args[1]);
    case OP_FMA: return change_of(refluxer, plus(times(args[0], args[1]), args[2]));
    case OP_SELECT: {
        const Change *c = change_of(refluxer, args[2]);
        if (a || (b && b->value) || (c && c->value))
            return NULL;
        return sum_of(refluxer, chosen(refluxer, b, args[0]), chosen(refluxer, c, ir_unary(OP_NOT, args[0])));
    }
    default: return NULL;
    }
}

static const Change *derive_change(Refluxer *refluxer, Expr *expr) {
    const Divergence *divergence = map_get(refluxer->divergences, expr);
    if (divergence) {
        Term *term = NEW(Term, refluxer->call, refluxer->assignment, divergence, ir_real(1), .factor = ir_real(1));
        return NEW(Change, list_of_one(term), ir_real(0), .pure = true);
    }
    if (expr->op == OP_LOAD)
        return change_of_load(refluxer, expr);
    bool changes = false;
    for (int k = 0; k < expr->count; k++)
        changes |= change_of(refluxer, expr->args[k]) != NULL;
    if (!changes)
        return NULL;
    const Change *linear = type_is_real(expr->type) && !expr->loops ? change_if_linear(refluxer, expr) : NULL;
    return linear ? linear : replaced_by(refluxer, expr, with_corrected_arguments(refluxer, expr));
}

// NULL if the expression does not depend on a divergence in its cell.
static const Change *change_of(Refluxer *refluxer, Expr *expr) {
    const Change *change = expr->varies & VARIES_CELL ? map_get(refluxer->changes, expr) : &unchanged;
    if (!change) {
        change = derive_change(refluxer, expr);
        map_put(refluxer->changes, expr, change = change ? change : &unchanged);
    }
    return change == &unchanged ? NULL : change;
}

static void trace_stencil(Refluxer *refluxer, const Stencil *stencil) {
    refluxer->changes = map_new();
    refluxer->divergences = map_new();
    EACH (Assignment, assignment, stencil->assignments) {
        const Change **changes = NEW_ARRAY(const Change *, assignment->written->count);
        refluxer->assignment = assignment;
        know_divergences(&refluxer->orders, assignment->divergences);
        EACH (Divergence, divergence, assignment->divergences)
            map_put(refluxer->divergences, divergence->value, divergence);
        for (int element = 0; element < assignment->written->count; element++)
            changes[element] = change_of(refluxer, assignment->written->args[element]);
        map_put(refluxer->after, assignment->field, changes);
    }
    EACH (Assignment, assignment, stencil->assignments)
        map_put(refluxer->before, assignment->field, map_get(refluxer->after, assignment->field));
}

// A rate that is kept only to be looked at belongs to the step's start, and the finer cells' mean does not.
static Expr *correction_of(Refluxer *refluxer, const Field *field, const Change *change) {
    bool is_snapshot = refluxer->region->subcycled && !field->carried && ir_is(change->rest, 0);
    EACH (Term, term, change->terms) {
        Order total = total_order(refluxer, term);
        is_snapshot &= total.time == 0 && total.space == 0 && !total.mixed;
    }
    Expr *sum = settled(refluxer, change);
    return is_snapshot ? ir_select(steps_by_level(refluxer->model->refinement), ir_real(0), sum) : sum;
}

static List *trace_region(Refluxer *refluxer) {
    const Region *region = refluxer->region;
    List *corrections = list_new();
    refluxer->before = map_new();
    refluxer->after = map_new();
    for (refluxer->call = 0; refluxer->call < list_length(region->stencils); refluxer->call++)
        trace_stencil(refluxer, list_at(region->stencils, refluxer->call));
    EACH (Field, field, refluxer->model->fields) {
        const Change *const *changes = map_get(refluxer->after, field);
        for (int element = 0; changes && element < field_elements(field); element++) {
            const Change *change = changes[element];
            Expr *value = !change ? NULL : change->value ? change->value : correction_of(refluxer, field, change);
            if (value && (change->value || !ir_is(value, 0)))
                list_add(corrections, NEW(Correction, field, element, value, change->value != NULL));
        }
    }
    return corrections;
}

// The first trace only finds which divergences are of first order in time.
Reflux derive_reflux(const Model *model, const Region *region) {
    Refluxer refluxer = {model, region, orders_new(model), .columns = map_new(), .first_order = map_new()};
    trace_region(&refluxer);
    Reflux reflux = {list_new(), trace_region(&refluxer)};
    Map *listed = map_new();
    EACH (Correction, correction, reflux.corrections) {
        EACH (Expr, symbol, ir_find(correction->value, OP_SYMBOL)) {
            Column *column = map_get(refluxer.columns, symbol);
            if (column && g_hash_table_add(listed, column))
                list_add(reflux.columns, column);
        }
    }
    return reflux;
}
