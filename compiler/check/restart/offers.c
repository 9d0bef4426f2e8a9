#include "check/restart/offers.h"

Scope scope_of(const Model *model, const List *block) {
    Scope scope = {model, block, map_new()};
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
Expr *without_lets(const Scope *scope, Expr *value) {
    return ir_rewrite(&(Rewriter){.visit = expand_let, .data = scope->changing}, value);
}

bool stays_in(const Scope *scope, Expr *value) {
    EACH (Expr, node, ir_nodes(value)) {
        const Symbol *symbol = node->op == OP_SYMBOL || node->op == OP_ELEMENT ? node->ref : NULL;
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

// The parts of a condition that change within the loop say when to save, so a stop overrules them. Others say whether.
static Expr *whether(const Scope *scope, Expr *condition, bool holds, Offer *offer) {
    if (stays_in(scope, condition))
        return holds ? condition : ir_unary(OP_NOT, condition);
    if (condition->op == OP_NOT)
        return whether(scope, condition->args[0], !holds, offer);
    if (condition->op == OP_AND || condition->op == OP_OR)
        return ir_binary((condition->op == OP_AND) == holds ? OP_AND : OP_OR,
                         whether(scope, condition->args[0], holds, offer),
                         whether(scope, condition->args[1], holds, offer));
    offer->is_periodic |= is_periodic(condition);
    offer->timing = MIN(offer->timing, condition->op == (holds ? OP_EQUAL : OP_NOT_EQUAL) ? AT_ONE_MOMENT : AT_TIMES);
    return ir_bool(true);
}

static bool sets_flag(const Stmt *stmt, const Expr *flag, bool value) {
    return stmt->kind == STMT_SET && stmt->target == flag && ir_is(stmt->value, value);
}

// An `every` within an `if` has been moved to the end of the step, where a flag stands for that `if`.
static Expr *condition_of(const Scope *scope, const Stmt *branch) {
    if (!list_length(branch->body) || !sets_flag(list_at(branch->body, 0), branch->value, false) || branch->span.source)
        return without_lets(scope, branch->value);
    return any_offer_holds(offers_in(scope, scope->block, branch->value));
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

static void collect_offers(const Scope *scope, const Stmt *stmt, const Expr *flag, Offer round, List *offers) {
    round.is_periodic |= stmt->kind == STMT_EVERY;
    if (is_sought(stmt, flag))
        list_add(offers, NEW(Offer, stmt, round.condition, .timing = round.is_periodic ? REGULARLY : round.timing));
    for (int branch = 0; branch < 2; branch++) {
        const List *block = branch ? stmt->otherwise : stmt->body;
        Offer inside = round;
        if (!holds_sought(block, flag))
            continue;
        if (stmt->kind == STMT_IF)
            inside.condition =
                ir_binary(OP_AND, round.condition, whether(scope, condition_of(scope, stmt), !branch, &inside));
        EACH (Stmt, inner, block)
            collect_offers(scope, inner, flag, inside, offers);
    }
}

List *offers_in(const Scope *scope, const List *block, const Expr *flag) {
    List *offers = list_new();
    EACH (Stmt, stmt, block)
        collect_offers(scope, stmt, flag, (Offer){.condition = ir_bool(true), .timing = REGULARLY}, offers);
    return offers;
}

Expr *any_offer_holds(const List *offers) {
    Expr *any = ir_bool(false);
    EACH (Offer, offer, offers)
        any = ir_binary(OP_OR, any, offer->condition);
    return any;
}

// A checkpoint that stands for one moment, such as the end of a spin-up, must not hold another. NULL if the name is
// not a constant.
static Expr *name_for_stop(const Model *model, const Stmt *save) {
    const char *file = file_of(model, save);
    return file ? ir_string(text_format("%.*s.stopped", (int)(strlen(file) - strlen(".nc")), file), NULL) : NULL;
}

// Of the offers that the run's settings allow, those with the surest timing are taken.
void add_offers(const Scope *scope, const List *offers, List *block) {
    for (int timing = REGULARLY; timing >= AT_ONE_MOMENT; timing--) {
        Expr *any = ir_bool(false);
        EACH (Offer, offer, offers) {
            Expr *name = timing == AT_ONE_MOMENT ? name_for_stop(scope->model, offer->save)
                                                 : without_lets(scope, offer->save->value);
            if ((int)offer->timing != timing || !name || (name->varies & VARIES_QUERY))
                continue;
            stmt_add(ir_is(offer->condition, true) ? block : stmt_if(block, offer->condition)->body,
                     (Stmt){STMT_SAVE, offer->save->span, .value = name});
            any = ir_binary(OP_OR, any, offer->condition);
        }
        bool has_more = false;
        EACH (Offer, offer, offers)
            has_more |= (int)offer->timing < timing;
        if (ir_is(any, true) || !has_more)
            return;
        block = ir_is(any, false) ? block : stmt_if(block, ir_unary(OP_NOT, any))->body;
    }
}
