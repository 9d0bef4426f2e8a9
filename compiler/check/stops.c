// A signal that stops a run makes the present loop's `save` first. This adds that save to the loop, at a place from
// which a resumed run goes on as an unbroken one would.
#include "check/resuming.h"

static Expr *call_of(const char *name, Expr *argument) {
    static const Symbol run = {"run", SYMBOL_LOCAL, KOSHI_BOOL, .spelling = "m->run"};
    return ir_call(KOSHI_BOOL, name, argument ? 2 : 1, (Expr *[]){ir_symbol(&run), argument});
}

static Stmt *call_statement(const char *name, Expr *argument) {
    return NEW(Stmt, STMT_DO, .value = call_of(name, argument), .hint = HINT_UNCHECKED);
}

static bool takes_turns(const Stmt *stmt) {
    return stmt->kind == STMT_ADVANCE || stmt->kind == STMT_BATCHES;
}

static List *all_in(Stmt *stmt) {
    List *alone = list_new();
    list_add(alone, stmt);
    return stmt_all(alone);
}

static bool holds(const Stmt *stmt, StmtKind kind) {
    return stmt->kind == kind || stmt_any(stmt->body, kind) || stmt_any(stmt->otherwise, kind);
}

// What changes within a loop.
typedef struct {
    const Model *model;
    const Stmt *loop;
    Map *changing; // Symbol -> its value if it is a `let`, or else the Symbol
} Scope;

static Scope scope_of(const Model *model, const List *statements) {
    Scope scope = {model, list_at(statements, 0), map_new()};
    EACH (Stmt, stmt, statements) {
        const Symbol *symbol =
            stmt->kind == STMT_SET ? ((const Expr *)list_at(ir_leaves(stmt->target), 0))->ref : stmt->symbol;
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
static Expr *without_lets(const Scope *scope, Expr *value) {
    return ir_rewrite(&(Rewriter){.visit = expand_let, .data = scope->changing}, value);
}

static bool is_steady(const Scope *scope, Expr *value) {
    List *nodes = ir_nodes(value);
    EACH (Expr, node, nodes) {
        const Symbol *symbol = node->op == OP_SYMBOL || node->op == OP_ELEMENT ? node->ref : NULL;
        bool is_runtime = symbol && symbol->unsteady && list_find(scope->model->globals, symbol) < 0;
        if (symbol && (is_runtime || symbol->kind == SYMBOL_QUERY || map_get(scope->changing, symbol)))
            return false;
    }
    return true;
}

// How sure it is that a save is the one that the loop makes again and again.
typedef enum { AT_ONE_MOMENT, AT_TIMES, REGULARLY } Timing;

// A save, with the condition under which the run makes it at all.
typedef struct {
    const Stmt *save;
    Expr *condition;
    Timing timing;
    bool is_periodic;
} Offer;

static bool is_periodic(Expr *condition) {
    List *nodes = ir_nodes(condition);
    EACH (Expr, node, nodes)
        if (node->op == OP_MODULO || node->op == OP_QUOTIENT || node->op == OP_MATH)
            return true;
    return false;
}

// The parts of a condition that change within the loop say when to save, so a stop overrules them. Others say whether.
static Expr *whether(const Scope *scope, Expr *condition, bool holds, Offer *offer) {
    if (is_steady(scope, condition))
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

static List *offers_in(const Scope *scope, const Stmt *stmt, const Expr *flag);

// An `every` within an `if` has been moved to the end of the step, where a flag stands for that `if`.
static Expr *condition_of(const Scope *scope, const Stmt *branch) {
    if (!list_length(branch->body) || !sets_flag(list_at(branch->body, 0), branch->value, false) || branch->span.source)
        return without_lets(scope, branch->value);
    Expr *any = ir_bool(false);
    List *raised = offers_in(scope, scope->loop, branch->value);
    EACH (Offer, offer, raised)
        any = ir_binary(OP_OR, any, offer->condition);
    return any;
}

static bool is_sought(const Stmt *stmt, const Expr *flag) {
    return flag ? sets_flag(stmt, flag, true) : stmt->kind == STMT_SAVE;
}

static bool holds_sought(const List *block, const Expr *flag) {
    List *all = stmt_all(block);
    EACH (Stmt, stmt, all)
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

// The saves in a statement or, given a flag, the statements that raise it.
static List *offers_in(const Scope *scope, const Stmt *stmt, const Expr *flag) {
    List *offers = list_new();
    collect_offers(scope, stmt, flag, (Offer){.condition = ir_bool(true), .timing = REGULARLY}, offers);
    return offers;
}

// A checkpoint that stands for one moment, such as the end of a spin-up, must not hold another. NULL if the name is
// not a constant.
static Expr *name_for_stop(const Model *model, const Stmt *save) {
    const char *file = file_of(model, save);
    return file ? ir_string(text_format("%.*s.stopped", (int)(strlen(file) - strlen(".nc")), file), NULL) : NULL;
}

// Of the offers that the run's settings allow, those with the surest timing are taken.
static void add_offers(const Scope *scope, const List *offers, List *block) {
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

static Stmt *stop_statement(const Scope *scope, const List *offers) {
    Stmt *stop = stmt_if(list_new(), call_of("koshi_must_stop", NULL));
    add_offers(scope, offers, stop->body);
    list_add(stop->body, call_statement("koshi_stop_after_saves", NULL));
    return stop;
}

static void add_to_turns(const Scope *scope, Stmt *loop, const List *offers) {
    loop->otherwise = loop->otherwise ? loop->otherwise : list_new();
    list_add(loop->otherwise, stop_statement(scope, offers));
}

// Would skipping the statement leave the state as it is?
static bool only_looks(const Model *model, Stmt *stmt) {
    List *all = all_in(stmt);
    EACH (Stmt, inner, all) {
        const Symbol *var = inner->kind == STMT_SET ? ((const Expr *)list_at(ir_leaves(inner->target), 0))->ref : NULL;
        if (var == model->dt || list_find(model->globals, var) >= 0 || inner->kind == STMT_STENCIL ||
            inner->kind == STMT_SWEEP || inner->kind == STMT_REGRID || inner->kind == STMT_LOAD || stmt_is_loop(inner))
            return false;
    }
    return true;
}

// In a `for` or a `while`, only the place of the save itself is one to resume from. A branch that also changes the
// state is waited for.
static void add_within(const Scope *scope, List *block) {
    for (int k = list_length(block) - 1; k >= 0; k--) {
        Stmt *stmt = list_at(block, k);
        if (!holds(stmt, STMT_SAVE))
            continue;
        if (takes_turns(stmt)) {
            Scope turns = scope_of(scope->model, all_in(stmt));
            add_to_turns(&turns, stmt, offers_in(&turns, stmt, NULL));
        } else if (only_looks(scope->model, stmt)) {
            g_ptr_array_insert(block, k + 1,
                               stop_statement(scope, stmt->kind == STMT_SAVE ? NULL : offers_in(scope, stmt, NULL)));
        } else {
            add_within(scope, stmt->body);
            add_within(scope, stmt->otherwise);
        }
    }
}

// Would a resumed run load this save's file, and then come to the statement at `place`?
static bool is_loaded_before(const Model *model, const Stmt *save, int place) {
    for (int k = 0; k < place; k++) {
        List *all = all_in(list_at(model->run, k));
        EACH (Stmt, load, all)
            if (load->kind == STMT_LOAD && (load->value == save->value || !file_of(model, load) ||
                                            text_equal(file_of(model, load), file_of(model, save))))
                return true;
    }
    return false;
}

// A loop with no save of its own takes that which follows it, if there is one.
static bool borrow_next_save(const Model *model, List *block, int place) {
    List *passed = all_in(list_at(block, place));
    for (int k = place + 1; k < list_length(block); k++) {
        Stmt *next = list_at(block, k);
        g_ptr_array_extend(passed, all_in(next), NULL, NULL);
        if (holds(next, STMT_ADVANCE) || holds(next, STMT_BATCHES) || holds(next, STMT_LOAD) || stmt_is_loop(next))
            return false;
        if (!holds(next, STMT_SAVE))
            continue;
        Scope scope = scope_of(model, passed);
        List *offers = offers_in(&scope, next, NULL);
        EACH (Offer, offer, offers)
            if (block != model->run || !is_loaded_before(model, offer->save, place) ||
                !is_steady(&scope, without_lets(&scope, offer->save->value)))
                offer->timing = AT_ONE_MOMENT;
        add_to_turns(&scope, list_at(block, place), offers);
        return true;
    }
    return false;
}

// Gives whether the loop saves when it is stopped.
static bool add_to_loop(const Model *model, List *block, int place) {
    Stmt *loop = list_at(block, place);
    if (!holds(loop, STMT_SAVE))
        return takes_turns(loop) && borrow_next_save(model, block, place);
    Scope scope = scope_of(model, all_in(loop));
    List *alone = list_new();
    list_add(alone, loop);
    add_within(&scope, alone);
    return true;
}

// After a loop that saves, a stop goes on waiting until the next loop begins. So a run that has only its last outputs
// to write finishes.
static void add_to_block(const Model *model, List *block, bool *may_wait) {
    for (int k = 0; k < list_length(block); k++) {
        Stmt *stmt = list_at(block, k);
        if (!stmt_is_loop(stmt)) {
            add_to_block(model, stmt->body, may_wait);
            add_to_block(model, stmt->otherwise, may_wait);
            continue;
        }
        bool waits = add_to_loop(model, block, k);
        *may_wait |= waits;
        if (*may_wait)
            g_ptr_array_insert(block, k++, call_statement("koshi_let_stop_wait", ir_bool(waits)));
    }
}

void add_saves_on_stop(Model *model) {
    add_to_block(model, model->run, &(bool){false});
}
