// Finds what multiplies a whole row of the operator, such as one over a cell's width or its heat capacity. Without it
// the operator may be symmetric, and in any case its rows can then be added up to make coarser ones.
#include "check/solve/solving.h"
#include "ir/algebra.h"

enum { BELOW = 1, ABOVE = 2, BOTH_SIDES = BELOW | ABOVE };

typedef struct {
    const Field *unknown;
    int element, axis;
    Map *sides, *found; // of each node: those on which it reads that element, and its multipliers
} Search;

static void find_sides(Search *search, Expr *row) {
    EACH (Expr, node, ir_nodes(row)) {
        bool is_own = node->op == OP_LOAD && node->ref == search->unknown && node->integer == search->element;
        unsigned sides = !is_own || !node->offset[search->axis] ? 0 : node->offset[search->axis] < 0 ? BELOW : ABOVE;
        for (int k = 0; k < node->count; k++)
            sides |= GPOINTER_TO_UINT(map_get(search->sides, node->args[k]));
        map_put(search->sides, node, GUINT_TO_POINTER(sides));
    }
}

static unsigned sides_of(const Search *search, const Expr *node) {
    return GPOINTER_TO_UINT(map_get(search->sides, node));
}

static List *common(const List *a, const List *b) {
    List *found = list_new(), *rest = list_copy(b);
    EACH (Expr, factor, a)
        if (g_ptr_array_remove(rest, factor))
            list_add(found, factor);
    return found;
}

static const List *multipliers_of(Search *search, Expr *node);

static List *new_multipliers(Search *search, Expr *node) {
    bool is_sum = node->op == OP_ADD || node->op == OP_SUBTRACT || node->op == OP_NEGATE || node->op == OP_SELECT;
    List *found = NULL;
    for (int k = node->op == OP_SELECT; k < node->count; k++) {
        if (sides_of(search, node->args[k]) != BOTH_SIDES)
            continue;
        Expr *other = node->args[node->count - 1 - k];
        if (is_sum) {
            const List *own = multipliers_of(search, node->args[k]);
            found = found ? common(found, own) : list_copy(own);
        } else if ((node->op == OP_MULTIPLY || (node->op == OP_DIVIDE && k == 0)) && !sides_of(search, other)) {
            found = list_copy(multipliers_of(search, node->args[k]));
            list_add(found, node->op == OP_DIVIDE ? inverse(other) : other);
        }
    }
    return found ? found : list_new();
}

// What multiplies the terms that reach both ways along the axis. The factors of a single flux are no part of that.
static const List *multipliers_of(Search *search, Expr *node) {
    if (!map_get(search->found, node))
        map_put(search->found, node, new_multipliers(search, node));
    return map_get(search->found, node);
}

// Adds the factors that vary along the axis, unless an earlier axis has them too.
static void take_factors(List *taken, List *earlier, Expr *value, bool divides, int axis) {
    if (!(value->varies & (VARIES_DATA | VARIES_X << axis)))
        return;
    if (value->op == OP_MULTIPLY || value->op == OP_DIVIDE || value->op == OP_NEGATE) {
        for (int k = 0; k < value->count; k++)
            take_factors(taken, earlier, value->args[k], divides != (k && value->op == OP_DIVIDE), axis);
        return;
    }
    Expr *factor = divides ? inverse(value) : value;
    if (!g_ptr_array_remove(earlier, factor))
        list_add(taken, factor);
}

Expr *row_scales(const Solver *solver) {
    List *rows = ir_leaves(solver->equation->written);
    for (int row = 0; row < list_length(rows); row++) {
        List *factors = list_new();
        for (int axis = 0; axis < solver->unknown->domain->dims; axis++) {
            Search search = {solver->unknown, row, axis, map_new(), map_new()};
            List *earlier = list_copy(factors);
            find_sides(&search, list_at(rows, row));
            EACH (Expr, multiplier, multipliers_of(&search, list_at(rows, row)))
                take_factors(factors, earlier, multiplier, false, axis);
        }
        rows->pdata[row] = ir_real(1);
        EACH (Expr, factor, factors)
            rows->pdata[row] = times(list_at(rows, row), factor);
    }
    return ir_array_of(rows);
}
