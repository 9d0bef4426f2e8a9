// Merges expressions that differ only in their numbers into one formula of an index.
#include "ir/merge.h"

#include "ir/array.h"

enum { MOST_SHAPES = 16 };

static bool is_number(const Expr *expr) {
    return expr->op == OP_CONST && (expr->type == KOSHI_I32 || type_is_real(expr->type) ||
                                    (expr->type == KOSHI_I64 && expr->integer == (int32_t)expr->integer));
}

// A table that is picked from keeps its numbers.
Expr *blank_numbers(Rewriter *shapes, Expr *expr) {
    if (is_number(expr))
        return ir_intern((Expr){OP_CONST, expr->type, .ref = "any"});
    Expr shape = *expr;
    shape.args = NEW_ARRAY(Expr *, expr->count);
    for (int k = 0; k < expr->count; k++)
        shape.args[k] = expr->op == OP_PICK && k == 0 ? expr->args[0] : ir_rewrite(shapes, expr->args[k]);
    return ir_intern(shape);
}

Expr *arguments_at(const Expr *members, int position) {
    Expr **arguments = NEW_ARRAY(Expr *, members->count);
    for (int k = 0; k < members->count; k++)
        arguments[k] = members->args[k]->args[position];
    return ir_array(members->count, arguments);
}

Expr *ir_merge(const Merger *merger, Expr *members) {
    Expr *merged = map_get(merger->made, members), *first = members->args[0];
    if (merged)
        return merged;
    bool same = true;
    for (int k = 1; k < members->count; k++)
        same &= members->args[k] == first;
    if (same) {
        merged = merger->in_common ? merger->in_common(merger, first) : first;
    } else if (first->op == OP_CONST) {
        merged = merger->number_at(merger, members);
    } else {
        Expr node = *first;
        node.name = NULL;
        node.args = NEW_ARRAY(Expr *, first->count);
        for (int k = 0; k < first->count; k++)
            node.args[k] = ir_merge(merger, arguments_at(members, k));
        merged = ir_intern(node);
    }
    map_put(merger->made, members, merged);
    return merged;
}

// A loop keeps its numbers too, since it could capture the formula's counter.
static Expr *blank_outside_loops(Rewriter *shapes, Expr *expr) {
    return expr->op == OP_LOOP ? expr : blank_numbers(shapes, expr);
}

static Expr *number_in_table(const Merger *merger, Expr *numbers) {
    return ir_pick(ir_flat(ir_evaluate(numbers)), merger->index);
}

// The first scalar of a shape stands in for the scalars of the other shapes, so that one index serves all tables.
Expr *ir_as_formula(Expr *array) {
    Rewriter blanker = {.visit = blank_outside_loops};
    List *scalars = ir_leaves(array), *shapes = list_new(), *examples = list_new(), *kinds = list_new();
    EACH (Expr, scalar, scalars) {
        if (list_add_once(shapes, ir_rewrite(&blanker, scalar)))
            list_add(examples, scalar);
        if (list_length(shapes) > MOST_SHAPES)
            return NULL;
        list_add(kinds, ir_int(list_find(shapes, ir_rewrite(&blanker, scalar))));
    }
    Merger merger = {number_in_table, .index = ir_counter(0, list_length(scalars), NULL), .made = map_new()};
    Expr *element = NULL, *kind = number_in_table(&merger, ir_named(ir_array_of(kinds), "kind"));
    for (int shape = 0; shape < list_length(shapes); shape++) {
        List *members = list_new();
        for (int k = 0; k < list_length(scalars); k++)
            list_add(members, ir_is(list_at(kinds, k), shape) ? list_at(scalars, k) : list_at(examples, shape));
        Expr *merged = ir_merge(&merger, ir_array_of(members));
        element = element ? ir_select(ir_binary(OP_EQUAL, kind, ir_int(shape)), merged, element) : merged;
    }
    return ir_view(ir_named(ir_formula(merger.index, element), array->name), ir_int(0), ir_shape(array));
}
