// Finds the divergences in a cell expression, so that a refined grid can match their fluxes between levels.
#include "check/checker.h"
#include "ir/order.h"

void note_divergence(Checker *checker, Expr *total, Expr *fluxes) {
    List *totals = checker->model->refinement ? ir_leaves(total) : NULL;
    for (int k = 0; k < list_length(totals); k++) {
        Expr *sum = list_at(totals, k), *own[3];
        bool negated = sum->op == OP_NEGATE; // the sign will move outward
        for (int axis = 0; axis < fluxes->count; axis++) {
            own[axis] = widen(list_at(ir_leaves(fluxes->args[axis]), k), TYPE_REAL);
            own[axis] = negated ? ir_unary(OP_NEGATE, own[axis]) : own[axis];
        }
        sum = negated ? sum->args[0] : sum;
        if (!(sum->varies & VARIES_CELL))
            continue;
        Expr *key = unshifted(checker->unshifted, sum);
        if (!map_get(checker->divergences, key))
            map_put(checker->divergences, key, list_new());
        list_add(map_get(checker->divergences, key), NEW(Divergence, sum, .fluxes = ir_array(fluxes->count, own)));
    }
}

static const Expr *first_load(const Expr *expr) {
    for (int k = 0; k < expr->count && expr->op != OP_LOAD; k++)
        if (expr->args[k]->varies & VARIES_DATA)
            return first_load(expr->args[k]);
    return expr;
}

// A divergence that is shifted is the divergence of the shifted flux.
static Divergence *as_divergence(Checker *checker, Expr *node) {
    const List *alike = map_get(checker->divergences, unshifted(checker->unshifted, node));
    EACH (Divergence, written, alike)
        if (written->value == node)
            return written;
    EACH (Divergence, written, alike) {
        const Expr *from = first_load(written->value), *to = first_load(node);
        int offset[3];
        for (int axis = 0; axis < 3; axis++)
            offset[axis] = to->offset[axis] - from->offset[axis];
        if (ir_shift(written->value, offset) == node)
            return NEW(Divergence, node, .fluxes = ir_shift(written->fluxes, offset));
    }
    return NULL;
}

// A divergence within the flux of another divergence is matched with the outer one.
static bool add_divergences(Checker *checker, Expr *node, Map *seen, List *found) {
    if (!(node->varies & VARIES_CELL) || !g_hash_table_add(seen, node))
        return true;
    Divergence *divergence = as_divergence(checker, node);
    if (divergence)
        list_add(found, divergence);
    bool sound = !divergence || !node->loops;
    for (int k = 0; !divergence && k < node->count; k++)
        sound &= add_divergences(checker, node->args[k], seen, found);
    return sound;
}

List *find_divergences(Checker *checker, Span span, Expr *values) {
    List *found = list_new();
    if (g_hash_table_size(checker->divergences) && !add_divergences(checker, values, map_new(), found))
        fail(checker, span,
             "a divergence in a long loop can't be matched between levels; add up the fluxes in the loop, and take "
             "the divergence of their sum");
    return found;
}

// A stencil that stores the values in a field of their own, where they are matched as any others are.
static Stencil *storing_stencil(Checker *checker, const Query *query, List *divergences) {
    Type type = query->values->type;
    Field *field = model_add_field(checker->model, (Field){"reduced", query->span, FIELD_TEMPORARY, type,
                                                           type == TYPE_REAL ? checker->model->real : KOSHI_I32,
                                                           ir_shape(query->values), .assigned = true});
    Stencil *stencil = NEW(Stencil, "store", query->span, list_new(), .prelude = list_new());
    list_add(stencil->assignments,
             NEW(Assignment, field, query->values, query->span, .written = query->written, .divergences = divergences));
    return stencil;
}

// A residual must see the same fluxes as the stencil that relaxes it, or it would never fall.
void match_reduced_divergences(Checker *checker) {
    Map *stores = map_new();
    EACH (Stmt, stmt, stmt_find(checker->model->run, STMT_QUERY)) {
        Query *query = stmt->query;
        List *divergences = query->kind == QUERY_AT ? NULL : find_divergences(checker, query->span, query->written);
        if (!list_length(divergences))
            continue;
        if (!map_get(stores, query->written))
            map_put(stores, query->written, storing_stencil(checker, query, divergences));
        Stencil *stencil = map_get(stores, query->written);
        query->written = query->values = field_value(((Assignment *)list_at(stencil->assignments, 0))->field, false);
        Stmt *call = NEW(Stmt, STMT_STENCIL, stmt->span, .ref = stencil, .value = ir_int(0),
                         .limit = ir_int(checker->model->refinement->deepest + 1));
        stmt_surround(checker->model->run, stmt, list_of_one(call), NULL);
    }
}
