// Bounds on a kernel's ints. They tighten each node's own bounds by the grid's size and by all that is ever
// assigned to a field.
#include "kernel/overflow.h"

#include "koshi_watch.h"

#include <math.h>

enum { MOST_WIDENINGS = 3, SMALL_COUNT = 1 << 20 };

// No grid of several axes that fits in memory is longer than this along one.
static const double longest_of_several_axes = 1 << 28;
static const IntRange any_int = {INT32_MIN, INT32_MAX};

typedef struct {
    IntRange range;
    int widenings;
} FieldRange;

struct IntRanges {
    const Model *model;
    Map *nodes;
    Map *counts; // a field -> 1 + whether it is a count
    Map *fields; // NULL until an int field is met
};

IntRanges *int_ranges_new(const Model *model) {
    return NEW(IntRanges, model, map_new(), map_new(), NULL);
}

static bool is_within(const Expr *value, double bound) {
    return value->low >= -bound && value->high <= bound;
}

// Is it small, or at most one beyond a value of the field? A deep choice is taken not to be.
static bool counts_by_ones(const Field *field, const Expr *value, int depth) {
    enum { DEEPEST = 6 };
    if (is_within(value, SMALL_COUNT))
        return true;
    if (value->op == OP_ADD || value->op == OP_SUBTRACT) {
        bool swapped = is_within(value->args[0], 1);
        return is_within(value->args[!swapped], 1) && value->args[swapped]->op == OP_LOAD &&
               value->args[swapped]->ref == field;
    }
    bool holds = depth < DEEPEST && (value->op == OP_SELECT || value->op == OP_ARRAY);
    for (int k = value->op == OP_SELECT; holds && k < value->count; k++)
        holds = counts_by_ones(field, value->args[k], depth + 1);
    return holds || (value->op == OP_LOAD && value->ref == field);
}

static bool adds_to_itself(const Assignment *assignment) {
    EACH (Expr, node, ir_nodes(assignment->values))
        for (int k = 0; (node->op == OP_ADD || node->op == OP_SUBTRACT) && node->type == TYPE_INT && k < 2; k++)
            if (node->args[k]->op == OP_LOAD && node->args[k]->ref == assignment->field)
                return !is_within(assignment->values, SMALL_COUNT);
    return false;
}

// A finer level takes more steps than the host counts.
bool is_count(const Model *model, const Field *field) {
    if (field->type != TYPE_INT || !model->run || model->refinement)
        return false;
    const Assignment *start = initial_value(model, field);
    bool grows = false;
    EACH (Assignment, assignment, start && is_within(start->values, SMALL_COUNT) ? all_assignments(model) : NULL) {
        if (assignment->field == field && !counts_by_ones(field, assignment->values, 0))
            return false;
        grows |= assignment->field == field && adds_to_itself(assignment);
    }
    return grows;
}

// False if the field's range already holds the values.
static bool widen_field(IntRanges *ranges, const Assignment *assignment) {
    if (assignment->field->type != TYPE_INT)
        return false;
    IntRange given = kernel_range(ranges, assignment->values);
    FieldRange *field = map_get(ranges->fields, assignment->field);
    if (!field) {
        map_put(ranges->fields, assignment->field, NEW(FieldRange, given, 0));
        return true;
    }
    if (given.low >= field->range.low && given.high <= field->range.high)
        return false;
    field->range = ++field->widenings > MOST_WIDENINGS ? any_int : koshi_hull(field->range, given);
    return true;
}

static Map *ranges_of_fields(const Model *model) {
    IntRanges ranges = {model, map_new(), map_new(), map_new()};
    EACH (Stmt, stmt, stmt_find(model->start, STMT_INITIALISE))
        widen_field(&ranges, stmt->ref);
    for (bool widened = true; widened;) {
        widened = false;
        ranges.nodes = map_new();
        EACH (Assignment, assignment, all_assignments(model))
            widened |= widen_field(&ranges, assignment);
    }
    return ranges.fields;
}

// A model without a run block has its fields filled by the program that embeds it.
static IntRange range_of_field(IntRanges *ranges, const Field *field) {
    if (!ranges->model->run)
        return any_int;
    if (!map_get(ranges->counts, field))
        map_put(ranges->counts, field, GINT_TO_POINTER(1 + is_count(ranges->model, field)));
    if (GPOINTER_TO_INT(map_get(ranges->counts, field)) == 2)
        return (IntRange){-KOSHI_MOST_COUNTS - SMALL_COUNT, KOSHI_MOST_COUNTS + SMALL_COUNT};
    if (!ranges->fields)
        ranges->fields = ranges_of_fields(ranges->model);
    const FieldRange *known = map_get(ranges->fields, field);
    return known ? known->range : any_int;
}

// An index does not say whose it is, so this holds for every domain.
static IntRange range_of_index(const Model *model, const Expr *index) {
    double reach = abs(index->offset[index->integer]), cells = 0;
    EACH (Domain, grid, model->domains)
        if (index->integer < grid->dims)
            cells = fmax(cells,
                         fmin(grid->cells[index->integer]->high, grid->dims > 1 ? longest_of_several_axes : INT32_MAX));
    return (IntRange){-reach, cells - 1 + reach};
}

static IntRange range_of_arithmetic(Op op, IntRange a, IntRange b) {
    switch (op) {
    case OP_NEGATE: return (IntRange){-a.high, -a.low};
    case OP_ABS: return (IntRange){0, koshi_size_of(a)};
    case OP_ADD: return (IntRange){a.low + b.low, a.high + b.high};
    case OP_SUBTRACT: return (IntRange){a.low - b.high, a.high - b.low};
    case OP_MULTIPLY: return koshi_product(a, b);
    case OP_QUOTIENT:
        return b.low > 0 ? (IntRange){floor(fmin(a.low, 0) / b.low), floor(fmax(a.high, 0) / b.low)}
                         : (IntRange){-koshi_size_of(a), koshi_size_of(a)};
    case OP_MODULO: return (IntRange){fmin(b.low + 1, 0), fmax(b.high - 1, 0)};
    case OP_MIN: return (IntRange){fmin(a.low, b.low), fmin(a.high, b.high)};
    case OP_MAX: return (IntRange){fmax(a.low, b.low), fmax(a.high, b.high)};
    default: return any_int;
    }
}

static IntRange range_of_choices(IntRanges *ranges, Expr **choices, int count) {
    IntRange range = {INFINITY, -INFINITY};
    for (int k = 0; k < count; k++)
        range = koshi_hull(range, kernel_range(ranges, choices[k]));
    return range;
}

IntRange exact_range(IntRanges *ranges, Expr *operation) {
    Expr **args = operation->args;
    if (isfinite(operation->high - operation->low))
        return (IntRange){operation->low, operation->high};
    switch (operation->op) {
    case OP_LOAD: return range_of_field(ranges, operation->ref);
    case OP_INDEX: return range_of_index(ranges->model, operation);
    case OP_ARRAY: return range_of_choices(ranges, args, operation->count);
    case OP_SELECT: return range_of_choices(ranges, args + 1, 2);
    case OP_PICK: return kernel_range(ranges, args[0]);
    case OP_COUNTER: return (IntRange){kernel_range(ranges, args[0]).low, kernel_range(ranges, args[1]).high - 1};
    default: break;
    }
    if (operation->op < OP_NEGATE || operation->op > OP_MAX)
        return any_int;
    IntRange first = kernel_range(ranges, args[0]);
    return range_of_arithmetic(operation->op, first, kernel_range(ranges, args[operation->count > 1]));
}

void assume_range(IntRanges *ranges, Expr *value, IntRange range) {
    map_put(ranges->nodes, value,
            NEW(IntRange, CLAMP(range.low, INT32_MIN, INT32_MAX), CLAMP(range.high, INT32_MIN, INT32_MAX)));
}

IntRange kernel_range(IntRanges *ranges, Expr *value) {
    if (!map_get(ranges->nodes, value))
        assume_range(ranges, value, exact_range(ranges, value));
    return *(const IntRange *)map_get(ranges->nodes, value);
}
