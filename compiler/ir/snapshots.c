// Places the statements that take snapshots, and those that fetch the frames of a `read` with a time.
#include "ir/snapshots.h"

#include "ir/uses.h"

Expr *sampled_values(Expr *value) {
    List *found = list_of_one(value);
    EACH (Expr, values, found)
        EACH (Expr, sampled, ir_find(values, OP_SAMPLED))
            list_add_once(found, ((const Query *)sampled->ref)->values);
    return ir_tuple("sampled", list_length(found) - 1, (Expr **)found->pdata + 1);
}

// The model lists a snapshot after those that it samples.
static List *snapshots_for(const Model *model, const Stmt *stmt) {
    Stmt alone = *stmt;
    alone.body = alone.otherwise = NULL;
    Uses uses = uses_of_one(model, &alone);
    List *needed = list_new();
    EACH (Input, input, model->timed_reads)
        if (map_get(uses.reads, input->field))
            stmt_add(ir_is(input->is_used, true) ? needed : stmt_if(needed, input->is_used)->body,
                     (Stmt){STMT_READ, input->field->span, .ref = input});
    EACH (Query, snapshot, model->snapshots)
        if (map_get(uses.reads, snapshot))
            stmt_add(needed, (Stmt){STMT_QUERY, snapshot->span, .query = snapshot});
    return needed;
}

// Particles need theirs again for each batch, so `for_next_turn` holds what the enclosing loop needs.
static void place_in(const Model *model, List *block, const List *for_next_turn) {
    List *written = list_copy(block);
    list_truncate(block, 0);
    EACH (Stmt, stmt, written) {
        const List *needed = stmt->kind == STMT_CONTINUE ? for_next_turn : snapshots_for(model, stmt);
        list_extend(block, stmt_copy(needed));
        list_add(block, stmt);
        if (stmt->body)
            place_in(model, stmt->body, stmt_is_loop(stmt) ? needed : for_next_turn);
        if (stmt->otherwise)
            place_in(model, stmt->otherwise, for_next_turn);
        if (stmt->kind == STMT_BATCHES && list_length(stmt->body))
            list_extend(stmt->body, stmt_copy(needed));
    }
}

List *take_snapshots(const Model *model, List *block) {
    if (block && list_length(model->snapshots) + list_length(model->timed_reads))
        place_in(model, block, NULL);
    return block;
}
