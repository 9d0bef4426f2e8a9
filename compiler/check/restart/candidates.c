// Finds the saves of a loop with their conditions, and emits the best of them for a stop.
#include "check/restart/candidates.h"

LoopScope scope_of(const Model *model, const List *block) {
    LoopScope scope = {model, block, map_new()};
    EACH (Stmt, stmt, stmt_all(block)) {
        const Symbol *symbol = stmt->kind == STMT_SET ? assigned_by(stmt) : stmt->symbol;
        if (!symbol)
            continue;
        bool is_let = stmt->kind == STMT_SET && !symbol->unsteady && !symbol->shape.rank && symbol != model->dt &&
                      !map_get(scope.changing, symbol);
        map_put(scope.changing, symbol, is_let ? (const void *)stmt->value : symbol);
    }
    return scope;
}

// An assignment may read its own var.
static Expr *expand_let(Rewriter *rewriter, Expr *expr) {
    void *value = expr->op == OP_SYMBOL ? map_get(rewriter->data, expr->ref) : NULL;
    if (!value || value == expr->ref)
        return NULL;
    map_put(rewriter->data, expr->ref, expr->ref);
    Expr *expanded = ir_rewrite(rewriter, value);
    map_put(rewriter->data, expr->ref, value);
    return expanded;
}

// The lets of a branch that this turn has not taken have no values yet.
Expr *without_lets(const LoopScope *scope, Expr *value) {
    return ir_rewrite(&(Rewriter){.visit = expand_let, .data = scope->changing}, value);
}

bool is_invariant(const LoopScope *scope, Expr *value) {
    EACH (Expr, node, ir_nodes(value)) {
        const Symbol *symbol = symbol_in(node);
        bool is_runtime = symbol && symbol->unsteady && list_find(scope->model->globals, symbol) < 0;
        if (symbol && (is_runtime || symbol->kind == SYMBOL_QUERY || map_get(scope->changing, symbol)))
            return false;
    }
    return true;
}

static bool is_periodic(Expr *condition) {
    EACH (Expr, node, ir_nodes(condition))
        if (node->op == OP_MODULO || node->op == OP_QUOTIENT || node->op == OP_MATH)
            return true;
    return false;
}

// The parts of a condition that change within the loop say when to save, so a stop overrules them. This keeps the
// invariant parts, which say whether to save at all.
static Expr *invariant_part(const LoopScope *scope, Expr *condition, bool holds, SaveCandidate *candidate) {
    if (is_invariant(scope, condition))
        return holds ? condition : ir_unary(OP_NOT, condition);
    if (condition->op == OP_NOT)
        return invariant_part(scope, condition->args[0], !holds, candidate);
    if (condition->op == OP_AND || condition->op == OP_OR)
        return ir_binary((condition->op == OP_AND) == holds ? OP_AND : OP_OR,
                         invariant_part(scope, condition->args[0], holds, candidate),
                         invariant_part(scope, condition->args[1], holds, candidate));
    candidate->is_periodic |= is_periodic(condition);
    candidate->timing =
        MIN(candidate->timing, condition->op == (holds ? OP_EQUAL : OP_NOT_EQUAL) ? AT_ONE_MOMENT : AT_TIMES);
    return ir_bool(true);
}

static bool sets_flag(const Stmt *stmt, const Expr *flag, bool value) {
    return stmt->kind == STMT_SET && stmt->target == flag && ir_is(stmt->value, value);
}

// An `every` within an `if` has been moved to the end of the step, where a flag stands for that `if`.
static Expr *condition_of(const LoopScope *scope, const Stmt *branch) {
    if (!list_length(branch->body) || !sets_flag(list_at(branch->body, 0), branch->value, false) || branch->span.source)
        return without_lets(scope, branch->value);
    return any_candidate_holds(candidates_in(scope, scope->block, branch->value));
}

static bool is_sought(const Stmt *stmt, const Expr *flag) {
    return flag ? sets_flag(stmt, flag, true) : stmt->kind == STMT_SAVE;
}

static bool holds_sought(const List *block, const Expr *flag) {
    EACH (Stmt, stmt, stmt_all(block))
        if (is_sought(stmt, flag))
            return true;
    return false;
}

static void collect_candidates(const LoopScope *scope, const Stmt *stmt, const Expr *flag, SaveCandidate outer,
                               List *candidates) {
    outer.is_periodic |= stmt->kind == STMT_EVERY;
    if (is_sought(stmt, flag))
        list_add(candidates,
                 NEW(SaveCandidate, stmt, outer.condition, .timing = outer.is_periodic ? REGULARLY : outer.timing));
    for (int branch = 0; branch < 2; branch++) {
        const List *block = branch ? stmt->otherwise : stmt->body;
        SaveCandidate inside = outer;
        if (!holds_sought(block, flag))
            continue;
        if (stmt->kind == STMT_IF)
            inside.condition =
                ir_binary(OP_AND, outer.condition, invariant_part(scope, condition_of(scope, stmt), !branch, &inside));
        EACH (Stmt, inner, block)
            collect_candidates(scope, inner, flag, inside, candidates);
    }
}

List *candidates_in(const LoopScope *scope, const List *block, const Expr *flag) {
    List *candidates = list_new();
    EACH (Stmt, stmt, block)
        collect_candidates(scope, stmt, flag, (SaveCandidate){.condition = ir_bool(true), .timing = REGULARLY},
                           candidates);
    return candidates;
}

Expr *any_candidate_holds(const List *candidates) {
    Expr *any = ir_bool(false);
    EACH (SaveCandidate, candidate, candidates)
        any = ir_binary(OP_OR, any, candidate->condition);
    return any;
}

// A checkpoint that stands for one moment, such as the end of a spin-up, must not be overwritten by a stop. Gives
// NULL if its name is not a constant.
static Expr *name_for_stop(const Model *model, const Stmt *save) {
    const char *file = file_of(model, save);
    return file ? ir_string(text_format("%.*s.stopped", (int)(strlen(file) - strlen(".nc")), file), NULL) : NULL;
}

// Takes the most regular candidates that the run's settings allow.
void add_best_saves(const LoopScope *scope, const List *candidates, List *block) {
    for (int timing = REGULARLY; timing >= AT_ONE_MOMENT; timing--) {
        Expr *any = ir_bool(false);
        bool has_more = false;
        EACH (SaveCandidate, candidate, candidates) {
            has_more |= (int)candidate->timing < timing;
            Expr *name = timing == AT_ONE_MOMENT ? name_for_stop(scope->model, candidate->save)
                                                 : without_lets(scope, candidate->save->value);
            if ((int)candidate->timing != timing || !name || (name->varies & VARIES_QUERY))
                continue;
            stmt_add(ir_is(candidate->condition, true) ? block : stmt_if(block, candidate->condition)->body,
                     (Stmt){STMT_SAVE, candidate->save->span, .value = name});
            any = ir_binary(OP_OR, any, candidate->condition);
        }
        if (ir_is(any, true) || !has_more)
            return;
        block = ir_is(any, false) ? block : stmt_if(block, ir_unary(OP_NOT, any))->body;
    }
}
