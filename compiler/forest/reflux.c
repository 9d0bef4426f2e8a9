// Follows each divergence through the cell's own arithmetic, to the end of the step. Sums and products only weigh its
// change, so Runge-Kutta stages conserve to rounding; anything else is evaluated again.
//
// A neighbour's new value counts as changed as much as the cell's. So a gradient of it is not corrected from one side,
// and a filter keeps the whole correction.
#include "forest/reflux.h"

#include <math.h>

// The change in a divergence, times a weight that goes into its flux and a factor that is the coarse cell's.
typedef struct {
    int call;
    const Assignment *assignment;
    const Divergence *divergence;
    Expr *weight, *factor;
    Order order; // of the factor
    Expr *scale; // of the finer flux, once the term has joined a state as an amount; else NULL
} Term;

// Of an expression's value.
typedef struct {
    List *terms;
    Expr *rest;  // what is added to those
    Expr *value; // the corrected one, where that is evaluated again; else NULL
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
} Tracer;

static const Change unchanged;

static Expr *plus(Expr *a, Expr *b) {
    return ir_is(a, 0) ? b : ir_binary(OP_ADD, a, b);
}

static Expr *times(Expr *a, Expr *b) {
    return ir_binary(OP_MULTIPLY, a, b);
}

static Expr *stand_in(Tracer *tracer, Column *column, const char *name) {
    Expr *symbol = ir_symbol(local_new(name, TYPE_REAL, 0));
    map_put(tracer->columns, symbol, column);
    return symbol;
}

static const Column *column_for(Tracer *tracer, Column wanted) {
    Expr *key = IR_TUPLE("column", ir_int(wanted.call), wanted.written);
    Column *column = map_get(tracer->columns, key);
    if (column)
        return column;
    map_put(tracer->columns, key, column = arena_copy(&wanted, sizeof wanted));
    column->own = stand_in(tracer, column, "own");
    column->finer = wanted.is_flux ? stand_in(tracer, column, "finer") : NULL;
    return column;
}

// The value as it was in the step. Columns hold reals, so an int goes in two halves.
static Expr *noted(Tracer *tracer, Expr *expr) {
    enum { HALF = 1 << 16 };
    if (!(expr->varies & VARIES_DATA))
        return expr;
    if (type_is_real(expr->type))
        return column_for(tracer, (Column){tracer->call, tracer->assignment, .written = expr})->own;
    if (expr->type == KOSHI_BOOL)
        return ir_binary(OP_NOT_EQUAL, noted(tracer, ir_select(expr, ir_real(1), ir_real(0))), ir_real(0));
    Expr *high = noted(tracer, ir_cast(TYPE_REAL, ir_binary(OP_QUOTIENT, expr, ir_int(HALF))));
    Expr *low = noted(tracer, ir_cast(TYPE_REAL, ir_binary(OP_MODULO, expr, ir_int(HALF))));
    return ir_binary(OP_ADD, ir_times(ir_cast(expr->type, high), HALF), ir_cast(expr->type, low));
}

static Expr *weighted_fluxes(const Term *term) {
    const Expr *fluxes = term->divergence->fluxes;
    Expr *weighted[3];
    for (int axis = 0; axis < fluxes->count; axis++)
        weighted[axis] = ir_is(term->weight, 1) ? fluxes->args[axis]
                                                : ir_select(ir_binary(OP_EQUAL, term->weight, ir_real(0)), ir_real(0),
                                                            times(term->weight, fluxes->args[axis]));
    return ir_array(fluxes->count, weighted);
}

// A term can't grow as the cells shrink, so one that seems to has a difference in its flux.
static Order total_order(Tracer *tracer, const Term *term) {
    Order flux = order_of(&tracer->orders, weighted_fluxes(term));
    double time = term->order.time + flux.time;
    return (Order){time, fmax(term->order.space + fmax(flux.space, 0), fmin(1 - time, 0)), term->order.mixed};
}

// Is the term an amount that crosses the face in a step? One of a higher order is too if it only amends such an amount,
// as in Lax and Wendroff's scheme.
static bool is_amount(Tracer *tracer, const Term *term) {
    Order total = total_order(tracer, term);
    if (total.time > 0 && total.time < 2) {
        g_hash_table_add(tracer->first_order, (void *)term->divergence);
        g_hash_table_add(tracer->first_order, (void *)term->assignment);
        return true;
    }
    return total.time + total.space > 0 && map_get(tracer->first_order, term->assignment) &&
           !map_get(tracer->first_order, term->divergence) && !reads_lagging_copy(term->assignment);
}

// A flux that a field takes whole is an amount, even if dt stands in it as no plain factor.
static bool hides_dt(Tracer *tracer, const Term *term) {
    Order total = total_order(tracer, term);
    return total.time == 0 && total.space == 0 && reads_field(term->assignment, term->assignment->field) &&
           ir_reads(weighted_fluxes(term), ir_symbol(tracer->model->dt));
}

// What makes the finer side's mean flux comparable with the coarse side's. Amounts add up over the finer steps, which
// conserves them. Any other term is scaled to the coarse cell and step, which keeps a steady state.
static Expr *finer_scale(Tracer *tracer, const Term *term) {
    if (term->scale)
        return term->scale;
    Order total = total_order(tracer, term);
    if (term->divergence->filters)
        total = (Order){.time = tracer->region->subcycled};
    else if (is_amount(tracer, term) || hides_dt(tracer, term))
        total = (Order){.time = 1};
    double space = total.space - term->order.space, time = total.time - term->order.time;
    return ir_select(steps_by_level(tracer->model->refinement), ir_real(exp2(space + time)), ir_real(exp2(space)));
}

// A cell that did not take the divergence may have a NaN for its flux.
static Expr *times_unless_zero(Expr *factor, Expr *value) {
    return ir_select(ir_binary(OP_EQUAL, factor, ir_real(0)), ir_real(0), times(factor, value));
}

static Expr *settled(Tracer *tracer, const Change *change) {
    Expr *sum = change->rest;
    EACH (Term, term, change->terms) {
        const Column *column =
            column_for(tracer, (Column){term->call, term->assignment, weighted_fluxes(term), .is_flux = true});
        Expr *excess = ir_binary(OP_ADD, column->own, times(finer_scale(tracer, term), column->finer));
        sum = ir_binary(OP_SUBTRACT, sum, times_unless_zero(term->factor, ir_named(excess, "excess")));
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
static Change *sum_of(Tracer *tracer, const Change *a, const Change *b) {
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
        alike->factor = ir_binary(OP_ADD, alike->factor, term->factor);
        alike->order.mixed |= term->order.mixed;
    }
    sum->rest = b ? plus(sum->rest, b->rest) : sum->rest;
    sum->pure &= b && b->pure;
    EACH (Term, term, sum->pure ? NULL : sum->terms)
        if (!term->scale && is_amount(tracer, term))
            term->scale = finer_scale(tracer, term);
    return sum;
}

// A value that changes with the time must weigh each finer step's flux, as must a viscosity that depends on the cell's
// size. A damping such as 1 / (1 + dt * drag) acts on the coarse cell alone, and so does a choice by `step`, which each
// level counts for itself.
static bool goes_into_flux(Tracer *tracer, Expr *by, bool pure) {
    const Model *model = tracer->model;
    if (by->varies & VARIES_CELL)
        return false;
    Expr *lasting = without_dt(model, by);
    return ir_reads(lasting, ir_symbol(model->t)) || (pure && lasting == by && order_of(&tracer->orders, by).mixed);
}

static Change *scaled(Tracer *tracer, const Change *change, Op op, Expr *by) {
    if (by->op == OP_NEGATE)
        return scaled(tracer, scaled(tracer, change, op, by->args[0]), OP_MULTIPLY, ir_real(-1));
    if ((by->op == OP_MULTIPLY || by->op == OP_DIVIDE) && by->args[0] != by->args[1])
        return scaled(tracer, scaled(tracer, change, op, by->args[0]), by->op == op ? OP_MULTIPLY : OP_DIVIDE,
                      by->args[1]);
    Change *result = copy_of(change);
    bool into_flux = goes_into_flux(tracer, by, change->pure);
    EACH (Term, term, result->terms) {
        if (into_flux && !term->scale) {
            term->weight = ir_binary(op, term->weight, by);
            continue;
        }
        term->factor = ir_binary(op, term->factor, noted(tracer, by));
        term->order = order_product(term->order, order_of(&tracer->orders, by), op == OP_DIVIDE ? -1 : 1);
    }
    result->rest = ir_is(result->rest, 0) ? result->rest : ir_binary(op, result->rest, noted(tracer, by));
    return result;
}

// Choices stay choices, as the side that is not taken may be NaN.
static Change *chosen(Tracer *tracer, const Change *change, Expr *condition) {
    Change *result = copy_of(change);
    EACH (Term, term, result->terms) {
        if (goes_into_flux(tracer, condition, false))
            term->weight = ir_select(condition, term->weight, ir_real(0));
        else
            term->factor = ir_select(noted(tracer, condition), term->factor, ir_real(0));
    }
    result->rest = ir_select(noted(tracer, condition), result->rest, ir_real(0));
    return result;
}

static const Change *change_of(Tracer *tracer, Expr *expr);

static bool is_one_number(const Expr *expr) {
    return !expr->loops && expr->op != OP_ARRAY && expr->op != OP_LOOP;
}

static Expr *corrected(Tracer *tracer, Expr *expr) {
    const Change *change = change_of(tracer, expr);
    if (change)
        return change->value ? change->value : plus(settled(tracer, change), noted(tracer, expr));
    if (is_one_number(expr))
        return noted(tracer, expr);
    Expr copy = *expr;
    copy.args = NEW_ARRAY(Expr *, expr->count);
    for (int k = 0; k < expr->count; k++)
        copy.args[k] = corrected(tracer, expr->args[k]);
    return ir_intern(copy);
}

static Change *replaced_by(Tracer *tracer, Expr *expr, Expr *value) {
    bool has_size = type_is_real(expr->type) && is_one_number(expr);
    return NEW(Change, list_new(), has_size ? ir_binary(OP_SUBTRACT, value, noted(tracer, expr)) : ir_real(0), value,
               false);
}

static Change *evaluated_again(Tracer *tracer, Expr *expr) {
    Expr again = *expr;
    again.args = NEW_ARRAY(Expr *, expr->count);
    for (int k = 0; k < expr->count; k++)
        again.args[k] = corrected(tracer, expr->args[k]);
    return replaced_by(tracer, expr, ir_intern(again));
}

static const Change *change_of_load(Tracer *tracer, Expr *load) {
    const Change *const *changes = map_get(load->primed ? tracer->after : tracer->before, load->ref);
    const Change *change = changes ? changes[load->integer] : NULL;
    if (!change || !change->value)
        return change;
    if (is_shifted(load))
        return type_is_real(load->type) ? copy_of(change) : NULL;
    return replaced_by(tracer, load, change->value);
}

// NULL if the operation is not linear in its operands that change.
static const Change *change_if_linear(Tracer *tracer, Expr *expr) {
    Expr **args = expr->args;
    const Change *a = change_of(tracer, args[0]), *b = expr->count > 1 ? change_of(tracer, args[1]) : NULL;
    switch (expr->op) {
    case OP_NEGATE: return scaled(tracer, a, OP_MULTIPLY, ir_real(-1));
    case OP_ADD: return sum_of(tracer, a, b);
    case OP_SUBTRACT: return sum_of(tracer, a, b ? scaled(tracer, b, OP_MULTIPLY, ir_real(-1)) : NULL);
    case OP_MULTIPLY: return a && b ? NULL : scaled(tracer, a ? a : b, OP_MULTIPLY, args[a != NULL]);
    case OP_DIVIDE: return b ? NULL : scaled(tracer, a, OP_DIVIDE, args[1]);
    case OP_FMA: return change_of(tracer, ir_binary(OP_ADD, times(args[0], args[1]), args[2]));
    case OP_SELECT: {
        const Change *c = change_of(tracer, args[2]);
        if (a || (b && b->value) || (c && c->value))
            return NULL;
        return sum_of(tracer, chosen(tracer, b, args[0]), chosen(tracer, c, ir_unary(OP_NOT, args[0])));
    }
    default: return NULL;
    }
}

static const Change *derive_change(Tracer *tracer, Expr *expr) {
    const Divergence *divergence = map_get(tracer->divergences, expr);
    if (divergence) {
        Change *change = NEW(Change, list_new(), ir_real(0), .pure = true);
        Expr *unmatched = tracer->region->subcycled && divergence->drives_wave
                              ? steps_by_level(tracer->model->refinement)
                              : ir_bool(false);
        list_add(change->terms, NEW(Term, tracer->call, tracer->assignment, divergence, ir_real(1),
                                    .factor = ir_select(unmatched, ir_real(0), ir_real(1))));
        return ir_is(unmatched, true) ? NULL : change;
    }
    if (expr->op == OP_LOAD)
        return change_of_load(tracer, expr);
    bool changes = false;
    for (int k = 0; k < expr->count; k++)
        changes |= change_of(tracer, expr->args[k]) != NULL;
    if (!changes)
        return NULL;
    const Change *linear = type_is_real(expr->type) && !expr->loops ? change_if_linear(tracer, expr) : NULL;
    return linear ? linear : evaluated_again(tracer, expr);
}

// NULL if the expression does not depend on a divergence in its cell.
static const Change *change_of(Tracer *tracer, Expr *expr) {
    const Change *change = expr->varies & VARIES_CELL ? map_get(tracer->changes, expr) : &unchanged;
    if (!change) {
        change = derive_change(tracer, expr);
        map_put(tracer->changes, expr, change = change ? change : &unchanged);
    }
    return change == &unchanged ? NULL : change;
}

static void trace_stencil(Tracer *tracer, const Stencil *stencil) {
    tracer->changes = map_new();
    tracer->divergences = map_new();
    EACH (Assignment, assignment, stencil->assignments) {
        const Change **changes = NEW_ARRAY(const Change *, assignment->written->count);
        tracer->assignment = assignment;
        know_divergences(&tracer->orders, assignment->divergences);
        EACH (Divergence, divergence, assignment->divergences)
            map_put(tracer->divergences, divergence->value, divergence);
        for (int element = 0; element < assignment->written->count; element++)
            changes[element] = change_of(tracer, assignment->written->args[element]);
        map_put(tracer->after, assignment->field, changes);
    }
    EACH (Assignment, assignment, stencil->assignments)
        map_put(tracer->before, assignment->field, map_get(tracer->after, assignment->field));
}

// A rate that is kept only to be looked at belongs to the step's start, and the finer cells' mean does not.
static Expr *correction_of(Tracer *tracer, const Field *field, const Change *change) {
    bool is_snapshot = tracer->region->subcycled && !field->carried && ir_is(change->rest, 0);
    EACH (Term, term, change->terms) {
        Order total = total_order(tracer, term);
        is_snapshot &= total.time == 0 && total.space == 0 && !total.mixed;
    }
    Expr *sum = settled(tracer, change);
    return is_snapshot ? ir_select(steps_by_level(tracer->model->refinement), ir_real(0), sum) : sum;
}

static List *trace_region(Tracer *tracer) {
    const Region *region = tracer->region;
    List *corrections = list_new();
    tracer->before = map_new();
    tracer->after = map_new();
    for (tracer->call = 0; tracer->call < list_length(region->stencils); tracer->call++)
        trace_stencil(tracer, list_at(region->stencils, tracer->call));
    EACH (Field, field, tracer->model->fields) {
        const Change *const *changes = map_get(tracer->after, field);
        for (int element = 0; changes && element < field_elements(field); element++) {
            const Change *change = changes[element];
            Expr *value = !change ? NULL : change->value ? change->value : correction_of(tracer, field, change);
            if (value && (change->value || !ir_is(value, 0)))
                list_add(corrections, NEW(Correction, field, element, value, change->value != NULL));
        }
    }
    return corrections;
}

// The first trace only finds which divergences are of first order in time.
Reflux derive_reflux(const Model *model, const Region *region) {
    Tracer tracer = {model, region, orders_new(model), .columns = map_new(), .first_order = map_new()};
    trace_region(&tracer);
    Reflux reflux = {list_new(), trace_region(&tracer)};
    Map *listed = map_new();
    EACH (Correction, correction, reflux.corrections) {
        EACH (Expr, symbol, ir_find(correction->value, OP_SYMBOL)) {
            Column *column = map_get(tracer.columns, symbol);
            if (column && g_hash_table_add(listed, column))
                list_add(reflux.columns, column);
        }
    }
    return reflux;
}
