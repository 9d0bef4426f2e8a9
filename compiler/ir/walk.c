// Traversals. Each visits a shared node once, so its time is linear in the size of the graph.
#include "ir/array.h"
#include "ir/helpers.h"
#include "ir/label.h"

Expr *ir_rewrite_arguments(Rewriter *rewriter, Expr *expr) {
    if (expr->op == OP_DATA)
        return expr;
    Expr prototype = *expr, *few[4];
    prototype.args = expr->count <= 4 ? few : NEW_ARRAY(Expr *, expr->count);
    bool changed = false, real = false;
    for (int k = 0; k < expr->count; k++) {
        prototype.args[k] = ir_rewrite(rewriter, expr->args[k]);
        // Skipping the side not taken spares a schedule the loads that only boundaries need.
        if (k == 0 && expr->op == OP_SELECT && prototype.args[0]->op == OP_CONST)
            return ir_rewrite(rewriter, expr->args[prototype.args[0]->integer ? 1 : 2]);
        changed |= prototype.args[k] != expr->args[k];
        real |= type_is_real(prototype.args[k]->type);
    }
    if (!changed)
        return expr;
    if (ir_is_array(expr))
        prototype.type = prototype.args[0]->type;
    return rewriter->exact && real && expr->op != OP_SELECT ? ir_intern(prototype) : ir_simplify(prototype);
}

Expr *ir_rewrite(Rewriter *rewriter, Expr *expr) {
    if (!rewriter->memo)
        rewriter->memo = map_new();
    Expr *result = map_get(rewriter->memo, expr);
    if (!result) {
        meter_spend((int64_t)STEPS_OF_A_MISS * (1 + expr->count));
        result = rewriter->visit(rewriter, expr);
        result = label_like(result ? result : ir_rewrite_arguments(rewriter, expr), expr, NULL);
        map_put(rewriter->memo, expr, result);
    }
    return result;
}

static Expr *keep_unless_varying(Rewriter *rewriter, Expr *expr) {
    return expr->varies & *(const unsigned *)rewriter->data ? NULL : expr;
}

Expr *ir_substitute(Expr *expr, Expr *old, Expr *replacement) {
    unsigned varies = old->varies;
    Rewriter rewriter = {keep_unless_varying, &varies, .memo = map_new()};
    List *parts = ir_leaves(old), *replacements = ir_leaves(replacement);
    for (int k = 0; k < list_length(parts); k++)
        map_put(rewriter.memo, list_at(parts, k), list_at(replacements, k));
    return ir_rewrite(&rewriter, expr);
}

bool ir_reads(Expr *expr, Expr *part) {
    List *nodes = ir_nodes(expr); // which it marks
    if (part->is_long) {
        const void *symbol = ir_first(part)->ref;
        EACH (Expr, node, nodes)
            if (node->op == OP_ELEMENT && node->ref == symbol)
                return true;
        return false;
    }
    EACH (Expr, leaf, ir_leaves(part))
        if (leaf->last_walk == expr->last_walk)
            return true;
    return false;
}

static Expr *shift_leaf(Rewriter *rewriter, Expr *expr) {
    if (!(expr->varies & VARIES_CELL))
        return expr;
    const int *offset = rewriter->data;
    int side = (int)expr->integer;
    if (expr->op == OP_NEAR)
        return ir_near(side, expr->offset[0] + (side % 2 ? offset[side / 2] : -offset[side / 2]));
    if (expr->op != OP_LOAD && expr->op != OP_INDEX && (expr->op != OP_TABLE || expr->count))
        return label_like(ir_rewrite_arguments(rewriter, expr), expr, offset);
    Expr moved = *expr;
    for (int axis = 0; axis < 3; axis++)
        if (expr->op == OP_LOAD || axis == expr->integer)
            moved.offset[axis] += offset[axis];
    moved.span = (Span){0};
    moved.name = NULL;
    return ir_intern(moved);
}

static Map *shifters; // by offset: they keep their memos, so nested shifts share their work

static void forget_shifters(void *unused) {
    (void)unused;
    shifters = NULL;
}

static Expr *shifted(Expr *expr, const int offset[3], bool exact) {
    if (!shifters)
        shifters = arena_adopt(map_new(), forget_shifters);
    Expr *key = IR_ARRAY(ir_int(offset[0]), ir_int(offset[1]), ir_int(offset[2]), ir_int(exact));
    if (!map_get(shifters, key))
        map_put(shifters, key, NEW(Rewriter, shift_leaf, arena_copy(offset, 3 * sizeof *offset), .exact = exact));
    return ir_rewrite(map_get(shifters, key), expr);
}

Expr *ir_shift(Expr *expr, const int offset[3]) {
    return shifted(expr, offset, false);
}

Expr *ir_shift_exactly(Expr *expr, const int offset[3]) {
    return shifted(expr, offset, true);
}

static void add_nodes(List *nodes, uint64_t walk, Expr *expr) {
    meter_spend(STEPS_OF_A_LINK);
    if (expr->last_walk == walk)
        return;
    expr->last_walk = walk;
    for (int k = 0; k < expr->count; k++)
        add_nodes(nodes, walk, expr->args[k]);
    list_add(nodes, expr);
}

List *ir_nodes(Expr *expr) {
    static uint64_t walks;
    List *nodes = list_new();
    if (expr)
        add_nodes(nodes, ++walks, expr);
    return nodes;
}

List *ir_find(Expr *expr, Op op) {
    List *found = list_new();
    EACH (Expr, node, ir_nodes(expr))
        if (node->op == op)
            list_add(found, node);
    return found;
}

static void count_uses(Map *uses, const Expr *expr) {
    int before = GPOINTER_TO_INT(map_get(uses, expr));
    map_put(uses, expr, GINT_TO_POINTER(before + 1));
    for (int k = 0; before == 0 && k < expr->count; k++)
        count_uses(uses, expr->args[k]);
}

Map *ir_use_counts(const Expr *root) {
    Map *uses = map_new();
    count_uses(uses, root);
    return uses;
}

int ir_own_cost(const Expr *expr) {
    enum { LOOP_TRIPS = 16 };
    switch (expr->op) {
    case OP_MATH: return expr->function->cost;
    case OP_CALL: return expr->helper->cost;
    case OP_DIVIDE: return 10;
    case OP_QUOTIENT:
    case OP_MODULO: return 20;
    case OP_RANDOM: return 60;
    case OP_PICK: return 4;
    case OP_LOOP: return LOOP_TRIPS * ir_cost(expr->args[3]);
    case OP_NEGATE:
    case OP_ABS:
    case OP_NOT: return 0; // part of the instruction that uses it
    default: return expr->op >= OP_CAST;
    }
}

int ir_cost(Expr *expr) {
    int64_t cost = 0;
    List *nodes = ir_nodes(expr);
    // A loop's own cost walks its body again, so loops within loops would take exponential time if this went on.
    EACH (Expr, node, nodes)
        cost += cost < 1 << 24 ? ir_own_cost(node) : 0;
    return (int)MIN(cost, 1 << 24);
}

bool ir_picks_from_variables(Expr *expr) {
    EACH (Expr, pick, ir_find(expr, OP_PICK))
        if (!ir_is_constant(pick->args[0]))
            return true;
    return false;
}
