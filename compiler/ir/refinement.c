// Expressions for the levels and steps of a refined grid.
#include "ir/refinement.h"

static Symbol *level_symbol(void) {
    return symbol_in_state("level", SYMBOL_PARAM, MESH_LEVEL, -1);
}

Refinement *refinement_new(Span span) {
    Symbol *substep = symbol_in_state("substep", SYMBOL_VAR, MESH_SUBSTEP, -1);
    return NEW(Refinement, span, level_symbol(), level_symbol(), .substep = substep, .interface_calls = map_new(),
               .transfers = list_new());
}

Expr *steps_by_level(const Refinement *refinement) {
    return refinement->lockstep ? ir_bool(false) : refinement->subcycle;
}

Expr *finest_steps(const Refinement *refinement) {
    return IR_CALL(HELPER_DOUBLED, ir_int(1), refinement->levels);
}

Expr *cells_at_level(const Refinement *refinement, Expr *base_cells) {
    return IR_CALL(HELPER_DOUBLED, base_cells, ir_symbol(refinement->doublings));
}

bool reads_lagging_copy(const Assignment *assignment) {
    EACH (Expr, load, ir_find(assignment->written, OP_LOAD))
        if (load->field->lags)
            return true;
    return false;
}

static Expr *undouble(Rewriter *rewriter, Expr *expr) {
    if (!(expr->varies & VARIES_PARAM))
        return expr;
    return ir_calls(expr, HELPER_DOUBLED) ? ir_rewrite(rewriter, expr->args[0]) : NULL;
}

Expr *on_base_grid(const Model *model, Expr *value) {
    if (!value || !model->refinement)
        return value;
    return ir_rewrite(&(Rewriter){.visit = undouble}, value);
}
