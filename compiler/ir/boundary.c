// Replaces each read beyond a wall by the field's boundary rule.
#include "ir/boundary.h"

enum {
    DEEPEST_RULES = 8,
    WIDEST_EDGE = 8, // a test of the index this near a side is an edge case; a test further in is part of the model
};

typedef struct {
    Domain *grid;
    const List *assigned;
    Span span;
    Diagnostics *diagnostics;
    Rewriter *rounding; // of rules, if the code is rounded
    bool failed;
} Lowering;

// What is known, in one arm of the selects, of where the computed cell lies.
typedef struct {
    int side[3];      // on each axis, the side that it is near, or -1
    int distance[3];  // in cells from that side's outermost
    int clear[SIDES]; // it is at least this far from each side
    int depth;
} Knowledge;

static Expr *lower_load(Lowering *lowering, Expr *load, const Expr *origin, Knowledge known);

int assignment_index(const List *assigned, const Field *field) {
    for (int k = 0; k < list_length(assigned); k++)
        if (((const Assignment *)list_at(assigned, k))->field == field)
            return k;
    return -1;
}

bool rule_sees_new(const List *assigned, const Expr *load, const Field *field) {
    int order = assignment_index(assigned, field);
    return load->primed && order >= 0 && order <= assignment_index(assigned, load->ref);
}

typedef struct {
    Lowering *lowering;
    const Expr *load, *origin;
    int mirror[3];
    Knowledge known;
} Application;

// In a rule, fields are read from the mirror cell, and coordinates are the outside cell's.
static Expr *place_rule(Rewriter *rewriter, Expr *expr) {
    const Application *rule = rewriter->data;
    if (expr->op == OP_INDEX || (expr->op == OP_TABLE && !expr->count))
        return ir_shift(expr, rule->load->offset);
    if (expr->op != OP_LOAD)
        return expr->varies & VARIES_CELL ? NULL : expr;
    Expr load = {OP_LOAD, expr->type, .integer = expr->integer, .ref = expr->ref,
                 .primed = rule_sees_new(rule->lowering->assigned, rule->load, expr->ref)};
    for (int axis = 0; axis < 3; axis++)
        load.offset[axis] = rule->mirror[axis] + expr->offset[axis];
    return lower_load(rule->lowering, ir_intern(load), rule->origin, rule->known);
}

static Expr *refuse(Lowering *lowering, const Expr *origin, const char *message) {
    Span at = origin->span, whole = lowering->span;
    bool within = at.source == whole.source && at.begin >= whole.begin && at.end <= whole.end;
    if (!lowering->failed) {
        diagnose(lowering->diagnostics, SEVERITY_ERROR, within ? at : whole, message);
        if (!within && at.source)
            diagnose(lowering->diagnostics, SEVERITY_NOTE, at, "this is such a read");
    }
    lowering->failed = true;
    return ir_constant(origin->type, 0);
}

// The value of `load` for a cell that lies `distance` from `side`, and reads beyond it.
static Expr *apply_rule(Lowering *lowering, Expr *load, const Expr *origin, Knowledge known, int side, int distance) {
    const Field *field = load->ref;
    int axis = side / 2, outward = side % 2 ? 1 : -1, beyond = load->offset[axis] * outward - distance;
    if (field->role == FIELD_SAMPLES || field->role == FIELD_FRAME)
        return refuse(lowering, origin,
                      text_format("what %s gives can't be shifted; keep it in a field, and give that a boundary rule",
                                  text_equal(field->name, "distances") ? "distance_to" : "read"));
    if (!field->rules[side])
        return refuse(lowering, origin,
                      text_format("'%s' is read beyond %s, where it has no boundary rule; add boundary %s { %s = ... }",
                                  field->name, side_names[side], field->name, side_names[side]));
    if (++known.depth > DEEPEST_RULES)
        return refuse(
            lowering, origin,
            text_format("the boundary rules for '%s' lead from one side to another without end", field->name));
    known.side[axis] = side;
    known.distance[axis] = distance;
    Application rule = {lowering, load, origin, {load->offset[0], load->offset[1], load->offset[2]}, known};
    rule.mirror[axis] = outward * (distance + 1 - beyond);
    const Expr *values = lowering->rounding ? ir_rewrite(lowering->rounding, field->rules[side]) : field->rules[side];
    return ir_rewrite(&(Rewriter){place_rule, &rule, .exact = lowering->rounding}, values->args[load->integer]);
}

static void need_cells(Domain *grid, int axis, int count) {
    grid->least_cells[axis] = MAX(grid->least_cells[axis], count);
}

static Expr *lower_load(Lowering *lowering, Expr *load, const Expr *origin, Knowledge known) {
    for (int axis = lowering->grid->dims - 1; axis >= 0 && !lowering->failed; axis--) {
        int reach = abs(load->offset[axis]), side = 2 * axis + (load->offset[axis] > 0);
        need_cells(lowering->grid, axis, reach);
        if (lowering->grid->periodic[axis] || reach <= known.clear[side])
            continue;
        if (known.side[axis] == (side ^ 1))
            need_cells(lowering->grid, axis, known.distance[axis] + reach + 1);
        if (known.side[axis] == side && reach > known.distance[axis])
            return apply_rule(lowering, load, origin, known, side, known.distance[axis]);
        if (known.side[axis] >= 0)
            continue;
        Knowledge inside = known;
        inside.clear[side] = reach;
        Expr *value = lower_load(lowering, load, origin, inside), *further = NULL;
        for (int distance = reach - 1; distance >= known.clear[side]; distance--) {
            Expr *ruled = apply_rule(lowering, load, origin, known, side, distance);
            // One test serves all the distances at which a rule gives the same, as a constant does.
            value = ruled == further ? value : ir_select(ir_near(side, distance + 1), ruled, value);
            further = ruled;
        }
        return value;
    }
    return load;
}

static Expr *lower_loads(Rewriter *rewriter, Expr *expr) {
    if (expr->op == OP_LOAD && expr->field->role != FIELD_SHARED)
        return lower_load(rewriter->data, expr, expr, (Knowledge){.side = {-1, -1, -1}});
    return expr->varies & VARIES_DATA ? NULL : expr;
}

// index * (the cell's index) + cells * (the axis's length) + constant
typedef struct {
    int64_t index, cells, constant;
} Linear;

static bool add_linear(const Domain *grid, int axis, const Expr *expr, int sign, int depth, Linear *sum) {
    if (expr->op == OP_CONST) {
        sum->constant += sign * CLAMP(expr->integer, INT32_MIN, INT32_MAX);
    } else if (expr == grid->cells[axis]) {
        sum->cells += sign;
    } else if (expr->op == OP_INDEX) {
        sum->index += sign;
        sum->constant += (int64_t)sign * expr->offset[axis];
    } else {
        return depth < 4 && (expr->op == OP_ADD || expr->op == OP_SUBTRACT) &&
               add_linear(grid, axis, expr->args[0], sign, depth + 1, sum) &&
               add_linear(grid, axis, expr->args[1], expr->op == OP_ADD ? sign : -sign, depth + 1, sum);
    }
    return true;
}

// (distance from `side`) * sign + constant, compared with zero.
static Expr *compare_distance(Op op, int side, int64_t sign, int64_t constant) {
    int at = (int)(-constant * sign); // the distance at which the sum is zero
    Expr *nearer = ir_near(side, at), *further = ir_unary(OP_NOT, ir_near(side, at + 1));
    Expr *below = sign > 0 ? nearer : further, *above = sign > 0 ? further : nearer;
    switch (op) {
    case OP_LESS: return below;
    case OP_GREATER: return above;
    case OP_LESS_EQUAL: return ir_unary(OP_NOT, above);
    case OP_GREATER_EQUAL: return ir_unary(OP_NOT, below);
    case OP_EQUAL: return ir_binary(OP_AND, ir_unary(OP_NOT, below), ir_unary(OP_NOT, above));
    default: return ir_binary(OP_OR, below, above);
    }
}

// Tests such as ix == nx - 1 become OP_NEAR too, so that an interior sheds them with the rules.
static Expr *find_edge_tests(Rewriter *rewriter, Expr *expr) {
    const Domain *grid = rewriter->data;
    unsigned axes = expr->varies & VARIES_CELL;
    if (!(axes & VARIES_AXES))
        return expr;
    int axis = g_bit_nth_lsf(axes, -1);
    Linear sum = {0};
    if (expr->op < OP_LESS || expr->op > OP_NOT_EQUAL || expr->args[0]->type != TYPE_INT || axes != 1U << axis ||
        grid->periodic[axis] || !add_linear(grid, axis, expr->args[0], 1, 0, &sum) ||
        !add_linear(grid, axis, expr->args[1], -1, 0, &sum) || llabs(sum.index) != 1)
        return NULL;
    if (sum.cells == 0 && llabs(sum.constant) <= WIDEST_EDGE)
        return compare_distance(expr->op, 2 * axis, sum.index, sum.constant);
    // Count from the high side: the index is cells - 1 - distance.
    bool fixed = grid->cells[axis]->op == OP_CONST;
    sum.constant += sum.index * (fixed ? grid->cells[axis]->integer - 1 : -1);
    if (sum.cells == (fixed ? 0 : -sum.index) && llabs(sum.constant) <= WIDEST_EDGE)
        return compare_distance(expr->op, 2 * axis + 1, -sum.index, sum.constant);
    return NULL;
}

Expr *with_edge_tests(const Domain *grid, Expr *values) {
    return ir_rewrite(&(Rewriter){.visit = find_edge_tests, .data = (void *)grid}, values);
}

Expr *lower_rounded_boundaries(const Domain *grid, Expr *code, const List *assigned, Rewriter *rounding) {
    Domain checked = *grid;
    Lowering lowering = {&checked, assigned, .diagnostics = diagnostics_new(), .rounding = rounding};
    code = ir_rewrite(&(Rewriter){.visit = lower_loads, .data = &lowering, .exact = true}, code);
    g_assert(!lowering.failed);
    return code;
}

Expr *lower_boundaries(Domain *grid, Expr *values, const List *assigned, Span span, Diagnostics *diagnostics) {
    Lowering lowering = {grid, assigned, span, diagnostics, NULL, false};
    values = ir_rewrite(&(Rewriter){.visit = lower_loads, .data = &lowering}, values);
    for (int axis = 0; axis < grid->dims && !lowering.failed; axis++)
        if (grid->cells[axis]->op == OP_CONST && grid->cells[axis]->integer < grid->least_cells[axis]) {
            refuse(&lowering, values,
                   text_format("this needs at least %d cells along %s, but the grid has %d", grid->least_cells[axis],
                               axis_names[axis], (int)grid->cells[axis]->integer));
            grid->least_cells[axis] = 0;
        }
    return lowering.failed ? NULL : with_edge_tests(grid, values);
}
