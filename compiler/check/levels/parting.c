// Parts a stencil where a wave takes a difference of a new value. Within one call a halo is stepped for itself, and
// strays from the cells that it stands for, which feeds the wave. Between two calls it is filled again.
#include "check/levels/levels.h"

static Expr *drop_primes(Rewriter *rewriter, Expr *expr) {
    bool is_earlier = expr->op == OP_LOAD && map_get(rewriter->data, expr->ref);
    return is_earlier ? field_load(expr->ref, (int)expr->integer, expr->offset, false) : NULL;
}

// Does the rest of a stencil begin with a difference of a wave's new value, and need no old value or stage before it?
static bool can_part(const Stencil *stencil, int at, Map *earlier, const List *waves) {
    bool differences = false;
    for (int k = at; k < list_length(stencil->assignments); k++) {
        const Assignment *assignment = list_at(stencil->assignments, k);
        EACH (Expr, load, ir_find(assignment->values, OP_LOAD)) {
            const Assignment *source = map_get(earlier, load->ref);
            if (source && (!load->primed || !source->field->carried))
                return false;
            differences |= source && k == at && is_shifted(load) && reads_neighbours(source->written) &&
                           list_find(waves, source->field) >= 0 && list_find(waves, assignment->field) >= 0;
        }
    }
    return differences;
}

void part_waves(const Model *model, List *block, const List *waves) {
    List *calls = timed_calls(block);
    EACH (Stmt, stmt, calls) {
        const Stencil *whole = stmt->stencil;
        Stencil *first = NEW(Stencil, whole->name, whole->span, list_new(), .prelude = whole->prelude);
        Stencil rest = {whole->name, whole->span, list_new(), .prelude = list_new()};
        Map *earlier = map_new();
        EACH (Assignment, assignment, whole->assignments) {
            bool is_first =
                !list_length(rest.assignments) && !can_part(whole, list_length(first->assignments), earlier, waves);
            list_add(is_first ? first->assignments : rest.assignments, assignment);
            if (is_first)
                map_put(earlier, assignment->field, assignment);
        }
        if (!list_length(rest.assignments))
            continue;
        rest.name = text_format("%s_%s", whole->name, ((const Assignment *)list_at(rest.assignments, 0))->field->name);
        Stmt *second = arena_copy(stmt, sizeof *stmt);
        second->ref = rewritten_stencil(model, &rest, &(Rewriter){.visit = drop_primes, .data = earlier}, NULL);
        stmt->ref = first;
        stmt_surround(block, stmt, NULL, list_of_one(second));
        list_add(calls, second);
    }
}
