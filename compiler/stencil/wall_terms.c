// A wall term is a read that may lie beyond a wall: choices on the distance from the wall, which give a boundary rule
// or else a load. If all the terms that reach a ghost cell agree on its value, a kernel can put that value in the
// load's place where it is near a wall, and then run the interior's code everywhere.
#include "stencil/schedules.h"

enum { MOST_EDGE_OPERATIONS = 4000 }; // beyond which the proof takes too long

typedef struct {
    const Stage *stage;
    Map *ghosts; // a ghost cell -> its value, with the ghost cell as origin
} Proof;

// A cell that reads `load` so far beyond the wall on each axis.
typedef struct {
    const Expr *load;
    int beyond[3];
    bool has_other_tests;
} Reader;

static Expr *decide_test(Rewriter *rewriter, Expr *expr) {
    if (expr->op != OP_NEAR)
        return NULL;
    Reader *reader = rewriter->data;
    int side = (int)expr->integer, reach = reader->load->offset[side / 2] * (side % 2 ? 1 : -1);
    reader->has_other_tests |= expr->offset[0] > reach;
    return ir_bool(reach - reader->beyond[side / 2] < expr->offset[0]);
}

static bool agrees_on_ghost(const Proof *proof, Expr *term, Reader reader) {
    const int *offset = reader.load->offset;
    Expr *value = ir_rewrite(&(Rewriter){.visit = decide_test, .data = &reader, .exact = true}, term);
    value = ir_shift_exactly(value, (int[]){-offset[0], -offset[1], -offset[2]});
    Expr ghost = {OP_TUPLE, .integer = reader.load->integer, .ref = stage_source(proof->stage, reader.load)};
    for (int axis = 0; axis < 3; axis++)
        ghost.offset[axis] = offset[axis] < 0 ? -reader.beyond[axis] : reader.beyond[axis];
    if (is_shifted(&ghost) && !map_get(proof->ghosts, ir_intern(ghost)))
        map_put(proof->ghosts, ir_intern(ghost), value);
    return !reader.has_other_tests && (!is_shifted(&ghost) || map_get(proof->ghosts, ir_intern(ghost)) == value);
}

static bool agrees_on_ghosts(const Proof *proof, Expr *term, Reader reader, int axis) {
    if (axis == 3)
        return agrees_on_ghost(proof, term, reader);
    int reach = proof->stage->field->domain->periodic[axis] ? 0 : abs(reader.load->offset[axis]);
    for (reader.beyond[axis] = 0; reader.beyond[axis] <= reach; reader.beyond[axis]++)
        if (!agrees_on_ghosts(proof, term, reader, axis + 1))
            return false;
    return true;
}

// A bare load counts too, as it may rely on zeros beyond the wall. False if there is any other test of an edge.
static bool add_terms(const Proof *proof, Map *seen, Expr *expr) {
    if (!g_hash_table_add(seen, expr))
        return true;
    bool is_term = expr->op == OP_SELECT && expr->args[0]->op == OP_NEAR;
    if (is_term || expr->op == OP_LOAD) {
        const Expr *load = interior_of(expr);
        if (is_term)
            list_add(proof->stage->wall_terms, expr);
        return load->op == OP_LOAD && (!is_term || load->type == register_type(load->field)) &&
               agrees_on_ghosts(proof, expr, (Reader){.load = load}, 0);
    }
    for (int k = 0; k < expr->count; k++)
        if (!add_terms(proof, seen, expr->args[k]))
            return false;
    return expr->op != OP_NEAR;
}

bool find_wall_terms(Pass *pass) {
    Map *ghosts = map_new();
    EACH (Stage, stage, pass->stages) {
        stage->wall_terms = list_new();
        if (holds_terms(stage->field) || stage->update->edge_operations > MOST_EDGE_OPERATIONS ||
            !add_terms(&(Proof){stage, ghosts}, map_new(), with_fault(stage->update->code)))
            return false;
    }
    return true;
}
