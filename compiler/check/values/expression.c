// Literals, arrays, indexing and shifts, and the dispatch to everything else.
#include "check/checker.h"

#include <math.h>

static Expr *check_number(Checker *checker, const Node *node) {
    if (node->kind == NODE_REAL) {
        double value = g_ascii_strtod(node->text, NULL);
        return isinf(value) ? fail(checker, node->span, "this is too large for a real")
                            : ir_located(ir_real(value), node->span);
    }
    gint64 value;
    if (!g_ascii_string_to_signed(node->text, 10, 0, G_MAXINT64, &value, NULL))
        return fail(checker, node->span, "this is too large for an int; write it as a real");
    return ir_located(ir_int(value), node->span);
}

static Expr *check_array(Checker *checker, const Node *node) {
    List *elements = list_new();
    EACH (Node, child, node->children) {
        Expr *element = check_value(checker, child);
        if (element)
            list_add(elements, element);
    }
    return list_length(elements) == node_count(node) ? make_array(checker, node->span, elements) : NULL;
}

Expr *check_index(Checker *checker, const Node *node, int length) {
    Expr *index = expect(checker, node, TYPE_INT, "an index");
    // Under a condition of the run, a bad constant index is an error only if it is reached.
    if (index && index->op == OP_CONST && (index->integer < 0 || index->integer >= length) &&
        ir_is(checker->at.guard, true))
        return fail(checker, node->span, "the index %" G_GINT64_FORMAT " is outside 0..%d", index->integer, length);
    return index ? ir_checked(index, length, node->span) : NULL;
}

// Takes a[i][j] as a whole, so that run-time indices make one lookup in one table.
static Expr *check_indexing(Checker *checker, const Node *node) {
    List *indices = list_new();
    for (; node->kind == NODE_INDEX; node = node_child(node, 0))
        list_add(indices, node_child(node, 1));
    Expr *part = check_value(checker, node), *table = NULL, *first = ir_int(0);
    for (int k = list_length(indices) - 1; part && k >= 0; k--) {
        const Node *written = list_at(indices, k);
        if (!ir_is_array(part))
            return fail(checker, written->span, "only an array can be indexed, but this index is applied to %s",
                        describe(part));
        Expr *index = check_index(checker, written, ir_length(part));
        if (!index)
            return NULL;
        if (part->type == KOSHI_STRING && (index->varies & VARIES_CELL))
            return fail(checker, written->span, "strings exist only on the host, so a cell can't choose among them");
        bool is_item = index->op == OP_CONST || ir_is_view(part) || (part->is_long && (part->varies & VARIES_CELL)) ||
                       (part->op == OP_FORMULA && is_uniform(index));
        table = table || is_item ? table : part;
        part = ir_item(part, table ? ir_int(0) : index);
        KoshiShape shape = ir_shape(part);
        first = table ? ir_binary(OP_ADD, first, ir_times(index, koshi_shape_count(&shape))) : first;
    }
    return part && table ? ir_view(ir_flat(table), first, ir_shape(part)) : part;
}

Expr *shift_at(Checker *checker, Span span, Expr *value, const int offset[3]) {
    if (for_particles(checker))
        return fail(checker, span,
                    "a particle sees only the cell that holds it; store what it needs of others in a field");
    Expr *moved = ir_shift(value, offset);
    if (moved == value)
        return value;
    // A missing boundary rule is reported at the shift that the user wrote, or at the call that holds it.
    for (const Call *call = checker->at.call; call && span.source != checker->model->source; call = call->caller)
        span = call->span;
    Expr *flat = flatten(moved);
    EACH (Expr, load, flat->depth < 32 ? ir_find(flat, OP_LOAD) : NULL)
        ir_located(load, span);
    return moved;
}

static Expr *check_shift(Checker *checker, const Node *node) {
    Expr *value = check_expression(checker, node_child(node, 0));
    const Node *written = node_child(node, 1);
    Expr *offset = constant(checker, written->span, check_expression(checker, written), "an offset");
    if (!offset || !need_grid(checker, node->span) || !value)
        return NULL;
    int dims = grid_here(checker)->dims, steps[3] = {0};
    if (offset->type != TYPE_INT || !same_shape(ir_shape(offset), (KoshiShape){1, {dims}}))
        return fail(checker, written->span, "an offset on this grid is an array of %d int%s, but this is %s", dims,
                    dims > 1 ? "s" : "", describe(offset));
    if (offset->low < -FARTHEST_OFFSET || offset->high > FARTHEST_OFFSET)
        return fail(checker, written->span, "an offset may reach at most %d cells", FARTHEST_OFFSET);
    for (int axis = 0; axis < dims; axis++)
        steps[axis] = (int)offset->args[axis]->integer;
    return shift_at(checker, node->span, value, steps);
}

static Expr *check_by_kind(Checker *checker, const Node *node) {
    switch (node->kind) {
    case NODE_INT:
    case NODE_REAL: return check_number(checker, node);
    case NODE_BOOL: return ir_bool(text_equal(node->text, "true"));
    case NODE_STRING: return ir_string(node->text, node->span.source->directory);
    case NODE_NAME: return check_name(checker, node);
    case NODE_ARRAY: return check_array(checker, node);
    case NODE_COMPREHENSION: return check_comprehension(checker, node);
    case NODE_UNARY:
    case NODE_BINARY:
    case NODE_CHOICE: return check_operator(checker, node);
    case NODE_SHIFT: return check_shift(checker, node);
    case NODE_INDEX: return check_indexing(checker, node);
    case NODE_CALL: return check_call(checker, node);
    case NODE_PRIME: return check_prime(checker, node);
    case NODE_RANGE: return fail(checker, node->span, "a range follows 'in'; [k for k in a..b] makes an array of it");
    case NODE_MEMBER:
        return is_grid_name(node->text) && is_query(checker, node) ? check_grid_member(checker, node)
                                                                   : check_member(checker, node);
    default: return fail(checker, node->span, "expected a value here");
    }
}

Expr *check_value(Checker *checker, const Node *node) {
    const Node *outer = begin_expression(checker, node);
    Expr *value = check_by_kind(checker, node);
    if (value && value->is_long && must_be_spelt(checker, value))
        value = spelt(checker, node->span, value);
    end_expression(checker, outer, value);
    checker->cell_values += value && (value->varies & VARIES_CELL);
    return value;
}

Expr *check_expression(Checker *checker, const Node *node) {
    return spelt(checker, node->span, check_value(checker, node));
}
