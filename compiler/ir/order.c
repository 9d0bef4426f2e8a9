// Finds an expression's order in the cell size and the time step.
#include "ir/order.h"

#include <math.h>

static Expr *drop_offsets(Rewriter *rewriter, Expr *expr) {
    if (!(expr->varies & VARIES_CELL))
        return expr;
    Expr bare = *expr;
    if (expr->op == OP_LOAD || expr->op == OP_INDEX)
        memset(bare.offset, 0, sizeof bare.offset);
    bare.args = NEW_ARRAY(Expr *, expr->count);
    for (int k = 0; k < expr->count; k++)
        bare.args[k] = ir_rewrite(rewriter, expr->args[k]);
    bare.name = NULL;
    return ir_intern(bare);
}

Expr *unshifted(Map *memo, Expr *expr) {
    return ir_rewrite(&(Rewriter){.visit = drop_offsets, .memo = memo}, expr);
}

bool is_difference(Map *memo, Expr *expr) {
    return expr->op == OP_SUBTRACT && expr->args[0] != expr->args[1] &&
           unshifted(memo, expr->args[0]) == unshifted(memo, expr->args[1]);
}

Orders orders_new(const Model *model) {
    return (Orders){model, map_new(), map_new()};
}

void know_divergences(Orders *orders, const List *divergences) {
    EACH (Divergence, divergence, divergences) {
        Order order = order_of(orders, divergence->fluxes);
        map_put(orders->known, divergence->value, NEW(Order, order.time, fmax(order.space, 0), order.mixed));
    }
}

Order order_product(Order a, Order b, double power) {
    return (Order){a.time + power * b.time, a.space + power * b.space, a.mixed || b.mixed};
}

// A negative power of dx belongs to a difference that is not written as one, such as a weighted sum of neighbours.
static bool leads(Order a, Order b) {
    double first = a.time + fmax(a.space, 0), second = b.time + fmax(b.space, 0);
    return first != second ? first < second : fabs(a.space) < fabs(b.space);
}

static Order order_of_sum(Orders *orders, Expr *const *terms, int count) {
    Order order = {0};
    bool found = false, mixed = false;
    for (int k = 0; k < count; k++) {
        if (ir_is(terms[k], 0))
            continue;
        Order term = order_of(orders, terms[k]);
        mixed |= term.mixed || (found && (term.time != order.time || term.space != order.space));
        order = !found || leads(term, order) ? term : order;
        found = true;
    }
    return (Order){order.time, order.space, mixed};
}

static bool is_plain_number(Orders *orders, Expr *expr) {
    Order order = order_of(orders, expr);
    return !(expr->varies & VARIES_DATA) && order.time == 0 && order.space == 0 && !order.mixed;
}

// A bound or a given value that is chosen in some cells stands for the same kind of thing as the other side does.
static Order order_of_choice(Orders *orders, Expr *const sides[2]) {
    bool first = is_plain_number(orders, sides[0]), second = is_plain_number(orders, sides[1]);
    return first == second ? order_of_sum(orders, sides, 2) : order_of(orders, sides[first]);
}

// What a field holds, if that is not a state: a stored flux, or a cell's volume.
static Expr *definition_of(Orders *orders, const Expr *load) {
    const Field *field = load->ref;
    const Assignment *definition = field->assigned ? NULL : initial_value(orders->model, field);
    if (definition)
        return definition->values->args[load->integer];
    EACH (Assignment, assignment, all_assignments(orders->model))
        if (assignment->field == field && (assignment->written->varies & VARIES_CELL)) {
            if (reads_field(assignment, field))
                return NULL;
            definition = assignment;
        }
    if (definition)
        know_divergences(orders, definition->divergences);
    return definition ? definition->written->args[load->integer] : NULL;
}

static Order order_of_load(Orders *orders, Expr *load) {
    Expr *value = field_load(load->ref, (int)load->integer, NULL, false);
    if (value != load)
        return order_of(orders, value);
    map_put(orders->known, load, NEW(Order, 0, 0, false)); // for a definition that leads back to it
    Expr *definition = definition_of(orders, load);
    return definition ? order_of(orders, definition) : (Order){0};
}

typedef struct {
    const Model *model;
    int level;
    double place;  // along each axis, from 0 to 1
    bool at_start; // fields have their initial values, and dt is 1
} Probe;

static Expr *place_on_level(Rewriter *rewriter, Expr *expr) {
    const Probe *probe = rewriter->data;
    const Assignment *start = probe->at_start && expr->op == OP_LOAD ? initial_value(probe->model, expr->ref) : NULL;
    if (start)
        return ir_rewrite(rewriter, start->values->args[expr->integer]);
    if (probe->at_start && expr == ir_symbol(probe->model->dt))
        return ir_real(1);
    if (expr->op == OP_INDEX) {
        const Expr *cells = ir_rewrite(rewriter, probe->model->grid.cells[expr->integer]);
        return ir_int((int64_t)(probe->place * (double)cells->integer) + expr->offset[expr->integer]);
    }
    if (ir_calls(expr, HELPER_DOUBLED))
        return ir_times(ir_rewrite(rewriter, expr->args[0]), 1 << probe->level);
    return symbol_in(expr) && symbol_in(expr)->likely ? likely_value(ir_rewrite_arguments(rewriter, expr)) : NULL;
}

static double probed(Probe probe, Expr *expr) {
    const Expr *value = ir_rewrite(&(Rewriter){.visit = place_on_level, .data = &probe}, expr);
    return value->op == OP_CONST ? value->real : NAN;
}

double value_at_start(const Model *model, Expr *expr, double place) {
    return probed((Probe){model, 0, place, true}, expr);
}

// The leading terms of a geometric factor may cancel, as in the volume between two radii. So it is evaluated at one
// place on two fine levels. This gives 0 if that shows nothing.
static double measured_order(const Model *model, Expr *expr) {
    enum { FINE_LEVEL = 6 };
    double order = log2(probed((Probe){model, FINE_LEVEL, 0.375, false}, expr) /
                        probed((Probe){model, FINE_LEVEL + 1, 0.375, false}, expr));
    return fabs(order - rint(order)) < 0.05 ? rint(order) : 0;
}

static Order order_of_function(Orders *orders, Expr *expr) {
    const char *name = expr->op == OP_MATH ? expr->function->name : "";
    if (text_equal(name, "fmin") || text_equal(name, "fmax") || text_equal(name, "hypot"))
        return order_of_choice(orders, expr->args);
    if (text_equal(name, "sqrt") || (text_equal(name, "pow") && expr->args[1]->op == OP_CONST))
        return order_product((Order){0}, order_of(orders, expr->args[0]), expr->count == 1 ? 0.5 : expr->args[1]->real);
    Order inner = order_of_sum(orders, expr->args, expr->count);
    return (Order){.mixed = inner.mixed || inner.time != 0 || inner.space != 0};
}

static Order derive_order(Orders *orders, Expr *expr) {
    const Refinement *refinement = orders->model->refinement;
    Expr **args = expr->args;
    if (expr->op == OP_SYMBOL)
        return (Order){expr->ref == orders->model->dt, 0, expr->ref == refinement->level};
    // Counts of cells, and so the index of a cell's centre, grow as dx falls.
    if (ir_calls(expr, HELPER_DOUBLED))
        return order_product(order_of(orders, args[0]), (Order){.space = -1}, 1);
    if (is_centre_index(expr))
        return (Order){.space = -1};
    if (is_difference(orders->unshifted, expr))
        return order_product(order_of(orders, args[0]), (Order){.space = 1}, 1);
    switch (expr->op) {
    case OP_CAST:
    case OP_NEGATE:
    case OP_ABS:
    case OP_GUARDED: return order_of(orders, args[0]);
    case OP_MULTIPLY:
    case OP_DIVIDE:
        return order_product(order_of(orders, args[0]), order_of(orders, args[1]), expr->op == OP_DIVIDE ? -1 : 1);
    case OP_FMA: return order_of_sum(orders, (Expr *[]){ir_binary(OP_MULTIPLY, args[0], args[1]), args[2]}, 2);
    case OP_ARRAY:
    case OP_FORMULA:
    case OP_ADD:
    case OP_SUBTRACT: return order_of_sum(orders, args, expr->count);
    case OP_MIN:
    case OP_MAX:
    case OP_SELECT: return order_of_choice(orders, args + expr->count - 2);
    case OP_PICK: return order_of(orders, args[0]);
    case OP_RESULT: return order_of(orders, args[0]->args[3]->args[expr->integer]);
    case OP_STATE: return (Order){INFINITY, 0, false}; // a loop's sum has the order of what is added to it
    case OP_LOAD: return order_of_load(orders, expr);
    case OP_SAMPLED:
    case OP_RANDOM: return (Order){0};
    default: return order_of_function(orders, expr);
    }
}

Order order_of(Orders *orders, Expr *expr) {
    if (expr->constant)
        return (Order){0};
    const Order *known = map_get(orders->known, expr);
    if (known)
        return *known;
    Order order = derive_order(orders, expr);
    if (!isfinite(order.time) && expr->op != OP_STATE)
        order = (Order){.mixed = true};
    if (order.mixed && order.space == 0 && (expr->varies & VARIES_CELL) && !(expr->varies & VARIES_DATA))
        order.space = fmax(measured_order(orders->model, expr), 0);
    map_put(orders->known, expr, arena_copy(&order, sizeof order));
    return order;
}

static Expr *drop_dt(Rewriter *rewriter, Expr *expr) {
    if (expr == rewriter->data)
        return ir_real(0);
    Expr *dropped = ir_rewrite_arguments(rewriter, expr);
    bool vanishes = (dropped->op == OP_MULTIPLY && ir_is(dropped->args[1], 0)) ||
                    ((dropped->op == OP_MULTIPLY || dropped->op == OP_DIVIDE) && ir_is(dropped->args[0], 0));
    return vanishes ? ir_constant(dropped->type, 0) : dropped;
}

Expr *without_dt(const Model *model, Expr *expr) {
    return ir_rewrite(&(Rewriter){.visit = drop_dt, .data = ir_symbol(model->dt)}, expr);
}
