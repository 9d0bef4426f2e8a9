// Finds the operations in which large coordinates, times or host values may cancel. A field has only a float's digits
// to begin with, and so has the result of most functions, so an operation on such values alone does not count.
#include "kernel/digits.h"

#include "ir/roots.h"

#include <math.h>

enum { MODEST_COUNT = 16 };

static const double largest_modest_param = 4096; // lengths in lattice units stay below it

// What is known of a real.
enum {
    KNOWN = 1,
    HAS_LOW_PART = 2,
    LARGE = 4,     // it may be far larger than its change across the grid
    FAR = 8,       // a constant in it says so, or a param's present value
    MOVING = 16,   // it changes in a loop
    PLACED = 32,   // its low part depends on coordinates
    CURVED = 64,   // and not linearly
    DISTANT = 128, // it is made from the distance to a far point
    TRAITS = HAS_LOW_PART | LARGE | FAR | MOVING | PLACED | CURVED | DISTANT,
    NEVER_NEGATIVE = 256,
};

struct Cancellation {
    HostTest host;
    double largest_modest; // rounding a constant up to this size moves nothing by a noticeable part of the grid
    Map *traits;
};

static const char *const bounded_functions[] = {"sin", "cos", "tanh", "exp", "erf", "erfc", NULL};

Expr *unfused(Expr *operation) {
    Expr **args = operation->args;
    return operation->op == OP_FMA ? ir_binary(OP_ADD, ir_binary(OP_MULTIPLY, args[0], args[1]), args[2]) : operation;
}

static bool has_constant_ends(const Domain *grid, int axis) {
    return grid->from[axis]->op == OP_CONST && grid->to[axis]->op == OP_CONST;
}

Cancellation *cancellation_new(const Domain *grid, HostTest host) {
    double extent = 16;
    for (int axis = 0; axis < grid->dims; axis++)
        extent = fmin(extent, has_constant_ends(grid, axis) ? fabs(grid->to[axis]->real - grid->from[axis]->real) : 1);
    return NEW(Cancellation, host, 16 * extent, map_new());
}

static int traits_of(Cancellation *cancellation, Expr *value);

static int traits_of_any(Cancellation *cancellation, const Expr *operation) {
    int traits = 0;
    for (int k = 0; k < operation->count; k++)
        traits |= type_is_real(operation->args[k]->type) ? traits_of(cancellation, operation->args[k]) : 0;
    return traits & TRAITS;
}

static int curved(int traits) {
    return traits & PLACED ? traits | CURVED : traits;
}

static int traits_of_product(Cancellation *cancellation, const Expr *product) {
    Expr *a = product->args[0], *b = product->args[1];
    bool both_vary = (a->varies & VARIES_CELL) && (b->varies & VARIES_CELL);
    for (int k = 0; k < 2; k++)
        if (product->args[k]->op != OP_CONST && !has_low_part(cancellation, product->args[k]))
            return 0;
    if (both_vary && (product->varies & VARIES_DATA))
        return 0;
    int traits = 0;
    for (int k = 0; k < 2; k++) {
        int own = traits_of(cancellation, product->args[k]) & TRAITS;
        bool scales = is_uniform(product->args[k]) && !(own & MOVING) && (product->varies & VARIES_AXES);
        traits |= scales ? own & HAS_LOW_PART : own; // a fixed scale changes a value and its variation alike
    }
    return both_vary || (product->op == OP_DIVIDE && (b->varies & VARIES_CELL)) ? curved(traits) : traits;
}

// What a modest constant clamps has no large values left to cancel.
static int traits_of_extreme(Cancellation *cancellation, const Expr *extreme) {
    for (int k = 0; k < 2; k++)
        if (!has_low_part(cancellation, extreme->args[k]) && !ir_is(extreme->args[k], 0))
            return 0;
    return traits_of_any(cancellation, extreme);
}

// A variable whose value is not known when compiling, such as the corner of a file's map, may well be far.
static bool is_likely_far(const Expr *variable) {
    const Symbol *symbol = variable->ref;
    if (variable->type != TYPE_REAL || symbol->kind == SYMBOL_LOCAL || symbol->identifier)
        return false;
    if (!symbol->likely || !symbol->likely->constant)
        return true;
    EACH (Expr, value, ir_nodes(symbol->likely))
        if (fabs(value->real) > largest_modest_param)
            return true;
    return false;
}

// The traits of a value whose arithmetic is not followed.
static int traits_of_whole(Expr *value) {
    if ((value->varies & (VARIES_DATA | VARIES_STATE)) || (value->low >= -MODEST_COUNT && value->high <= MODEST_COUNT))
        return 0;
    return HAS_LOW_PART | (value->varies & VARIES_AXES ? PLACED : 0) |
           (value->varies & (VARIES_PARAM | VARIES_VAR | VARIES_QUERY) ? LARGE : 0) | (is_steady(value) ? 0 : MOVING);
}

static int traits_of_operation(Cancellation *cancellation, Expr *value) {
    switch (value->op) {
    case OP_SYMBOL:
    case OP_ELEMENT: return traits_of_whole(value) | (is_likely_far(value) ? FAR : 0);
    case OP_PICK: return is_uniform(value->args[0]) ? HAS_LOW_PART | traits_of_any(cancellation, value->args[0]) : 0;
    case OP_CAST: return traits_of_whole(value->args[0]);
    case OP_NEGATE:
    case OP_ABS:
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_SELECT: return traits_of_any(cancellation, value);
    case OP_FMA: return traits_of(cancellation, unfused(value)) & TRAITS;
    case OP_MULTIPLY:
    case OP_DIVIDE: return traits_of_product(cancellation, value);
    case OP_MIN:
    case OP_MAX: return traits_of_extreme(cancellation, value);
    default: break;
    }
    if (is_square_root(value)) {
        int traits = value->varies & VARIES_DATA ? 0 : curved(traits_of_any(cancellation, value));
        return traits & FAR ? traits | DISTANT : traits;
    }
    bool stepped = is_function(value, rounding_functions) || is_function(value, remainder_functions);
    return stepped && has_low_part(cancellation, value->args[0]) ? traits_of_any(cancellation, value) : 0;
}

// The host has a double of any function.
static int traits_on_host(Cancellation *cancellation, Expr *value) {
    int traits = traits_of_operation(cancellation, value);
    if (traits & HAS_LOW_PART)
        return traits;
    traits =
        value->op == OP_RESULT || value->op == OP_CALL ? traits_of_whole(value) : traits_of_any(cancellation, value);
    traits &= is_function(value, bounded_functions) ? MOVING : TRAITS;
    return traits | HAS_LOW_PART | (value->varies & VARIES_AXES ? PLACED | CURVED : 0);
}

static bool is_never_negative(Cancellation *cancellation, const Expr *value) {
    if (value->op == OP_CONST)
        return value->real >= 0;
    if (value->op == OP_ABS || is_square_root(value) || CALLS(value, "exp") ||
        (value->op == OP_MULTIPLY && value->args[0] == value->args[1]))
        return true;
    if (value->op != OP_ADD && value->op != OP_MULTIPLY && value->op != OP_DIVIDE && value->op != OP_MAX)
        return false;
    int a = traits_of(cancellation, value->args[0]), b = traits_of(cancellation, value->args[1]);
    return (value->op == OP_MAX ? a | b : a & b) & NEVER_NEGATIVE;
}

static int traits_of(Cancellation *cancellation, Expr *value) {
    int traits = GPOINTER_TO_INT(map_get(cancellation->traits, value));
    if (traits)
        return traits;
    if (value->op == OP_CONST)
        traits =
            isfinite(value->real) && fabs(value->real) > cancellation->largest_modest ? HAS_LOW_PART | LARGE | FAR : 0;
    else if (comes_from_host(cancellation->host, value))
        traits = traits_on_host(cancellation, value);
    else
        traits = traits_of_operation(cancellation, value);
    traits |= KNOWN | (is_never_negative(cancellation, value) ? NEVER_NEGATIVE : 0);
    map_put(cancellation->traits, value, GINT_TO_POINTER(traits));
    return traits;
}

bool has_low_part(Cancellation *cancellation, Expr *value) {
    return traits_of(cancellation, value) & HAS_LOW_PART;
}

// Two sides cancel only if both are large. The difference of a place and a host value is cheap enough to keep even on a
// grid near the origin. A sum with a field in it is most often an update, and a curved term is most often a distance
// within the grid, so these two cases count only on better evidence.
static bool sides_may_cancel(Cancellation *cancellation, const Expr *operation) {
    Expr **sides = operation->args;
    int a = traits_of(cancellation, sides[0]), b = traits_of(cancellation, sides[1]), either = a | b;
    if (!(a & b & HAS_LOW_PART) || (operation->op == OP_ADD && (a & b & NEVER_NEGATIVE)))
        return false;
    if (operation->varies & VARIES_DATA)
        return (a & b & LARGE) && (either & (PLACED | CURVED)) == PLACED &&
               !(sides[0]->varies & sides[1]->varies & VARIES_DATA);
    bool host[] = {comes_from_host(cancellation->host, sides[0]), comes_from_host(cancellation->host, sides[1])};
    bool cheap = (host[0] && host[1]) || ((host[0] || host[1]) && (either & (LARGE | CURVED)) == LARGE);
    if (cheap && (either & MOVING))
        return true;
    bool is_evident = host[0] || host[1] ? either & (MOVING | FAR) : a & b & DISTANT;
    return (a & b & LARGE) && (!(either & CURVED) || is_evident);
}

bool may_cancel(Cancellation *cancellation, Expr *operation) {
    Op op = operation->op;
    if (op == OP_ADD || op == OP_SUBTRACT || (op >= OP_LESS && op <= OP_NOT_EQUAL))
        return type_is_real(operation->args[0]->type) && operation->args[0] != operation->args[1] &&
               sides_may_cancel(cancellation, operation);
    if (!is_function(operation, periodic_functions) && !is_function(operation, rounding_functions) &&
        !is_function(operation, remainder_functions))
        return false;
    int traits = traits_of(cancellation, operation->args[0]);
    return (traits & LARGE) && ((traits & MOVING) || ((traits & PLACED) && (!(traits & CURVED) || (traits & FAR))));
}
