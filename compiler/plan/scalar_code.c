// Translates a loop's scalar code, from each superstep to the next, for the device. The host does it all again, with
// its checks and its rows, so the device needs only what decides the next launch, and may halt wherever it likes. It
// takes only operations that every device rounds as the host does.
#include "ir/algebra.h"
#include "plan/supersteps.h"

typedef struct {
    const Program *program;
    Loop *loop;
    Map *changing, *needed; // symbols: those that a turn assigns, and those that may decide a launch
    Map *varies;            // a memo of nodes
    const Symbol *vars;     // the pointer to the loop's variables
    Symbol *halt;           // the label after a superstep's scalar code
    bool has_failed;
} Translation;

static bool is_impure(const Expr *node) {
    return ir_calls(node, HELPER_CUT_STEP) || ir_calls(node, HELPER_MUST_STOP);
}

static bool varies(const Translation *translation, const Expr *expr) {
    if (!map_get(translation->varies, expr)) {
        bool found = is_impure(expr) || map_get(translation->changing, symbol_in(expr));
        for (int k = 0; k < expr->count && !found; k++)
            found = varies(translation, expr->args[k]);
        map_put(translation->varies, expr, GINT_TO_POINTER(1 + found));
    }
    return GPOINTER_TO_INT(map_get(translation->varies, expr)) == 2;
}

// The host gives each variable, and each value that the loop does not change, at the start of a batch.
static Expr *from_host(const Translation *translation, Expr *value) {
    Uniforms *variables = translation->loop->variables;
    if (!map_get(variables->nodes, value)) {
        Uniform *uniform = NEW(Uniform, local_new(host_value_name(value), value->type, 0), value,
                               .span = translation->loop->stmt->span);
        list_add(variables->uniforms, uniform);
        map_put(variables->nodes, value, scalar_member(translation->vars, uniform));
    }
    return map_get(variables->nodes, value);
}

static bool is_variable(const Expr *expr) {
    return expr->op == OP_SYMBOL || (expr->op == OP_ELEMENT && expr->args[0]->op == OP_CONST);
}

static Expr *on_device(const Translation *translation, Expr *variable) {
    const Model *model = translation->program->model;
    const Symbol *symbol = variable->symbol;
    return symbol == model->t      ? ir_member(LOOP_T)
           : symbol == model->dt   ? ir_member(LOOP_DT)
           : symbol == model->step ? ir_member(LOOP_STEP)
                                   : from_host(translation, variable);
}

static bool is_exact(const Expr *expr) {
    if (expr->op == OP_MATH)
        return CALLS(expr, "sqrt", "fabs", "floor", "ceil", "trunc", "rint", "round", "copysign");
    return expr->op >= OP_CAST || is_variable(expr) || expr->op == OP_GUARDED || is_impure(expr) ||
           ir_calls(expr, HELPER_LOW_PART) || ir_calls(expr, HELPER_RANDOM_KEY) || ir_calls(expr, HELPER_RANDOM_DRAW);
}

static Expr *long_modulo(Expr *a, Expr *b) {
    return minus(a, times(IR_CALL(HELPER_QUOTIENT_LONG, a, b), b));
}

// A kernel's own forms of these operations have 32 bits. NULL for any other.
static Expr *in_long_ints(Rewriter *rewriter, const Expr *expr) {
    Expr *a = ir_rewrite(rewriter, expr->args[0]), *b = expr->count > 1 ? ir_rewrite(rewriter, expr->args[1]) : NULL;
    switch (expr->op) {
    case OP_CAST: return type_is_real(a->type) ? IR_CALL(HELPER_TO_LONG, a) : NULL;
    case OP_ABS: return ir_select(is_below(a, ir_int(0)), opposite(a), a);
    case OP_MIN: return ir_select(is_below(a, b), a, b);
    case OP_MAX: return ir_select(is_above(a, b), a, b);
    case OP_QUOTIENT: return IR_CALL(HELPER_QUOTIENT_LONG, a, b);
    case OP_MODULO: return long_modulo(a, b);
    default: return NULL;
    }
}

static Expr *translate_node(Rewriter *rewriter, Expr *expr) {
    Translation *translation = rewriter->data;
    bool is_fixed = !varies(translation, expr);
    if (ir_is_array(expr) || expr->type == KOSHI_STRING || (!is_fixed && !is_exact(expr))) {
        translation->has_failed = true;
        return expr;
    }
    if (is_fixed)
        return expr->op == OP_CONST ? expr : from_host(translation, expr);
    if (is_variable(expr))
        return on_device(translation, expr);
    if (expr->op == OP_GUARDED)
        return ir_rewrite(rewriter, expr->args[0]);
    if (ir_calls(expr, HELPER_MUST_STOP)) // The host hears of no signal while it replays.
        return ir_bool(false);
    if (ir_calls(expr, HELPER_CUT_STEP))
        return IR_CALL(HELPER_LOOP_CUT_STEP, ir_member(LOOP_POINTER), ir_rewrite(rewriter, expr->args[1]));
    return type_is_int(expr->type) && expr->op != OP_CALL ? in_long_ints(rewriter, expr) : NULL;
}

// NULL if the device can't compute it.
static Expr *translate(Translation *translation, Expr *value) {
    translation->has_failed = false;
    value = ir_rewrite(&(Rewriter){.visit = translate_node, .data = translation, .exact = true}, value);
    return translation->has_failed ? NULL : value;
}

// These give false if the device must always halt there.

static bool halt_if(const Translation *translation, List *block, Expr *condition) {
    if (condition && !ir_is(condition, false))
        stmt_add(stmt_if(block, condition)->body, (Stmt){STMT_JUMP, .symbol = translation->halt});
    return condition;
}

static bool call_clock(Translation *translation, List *block, HelperId helper, Expr *value) {
    Expr *args[] = {ir_member(LOOP_POINTER), value ? translate(translation, value) : NULL};
    return (!value || args[1]) &&
           halt_if(translation, block, opposite(ir_call(KOSHI_BOOL, helper, value ? 2 : 1, args)));
}

static bool follow_assignment(Translation *translation, const Stmt *stmt, List *block) {
    if (assigned_by(stmt) == translation->program->model->dt)
        return call_clock(translation, block, HELPER_LOOP_SET_DT, stmt->value);
    if (!map_get(translation->needed, assigned_by(stmt)))
        return true;
    if (stmt->target->is_long || stmt->value->is_long)
        return false;
    List *targets = ir_leaves(stmt->target), *values = ir_leaves(stmt->value);
    Expr *is_faint = ir_bool(false);
    for (int k = 0; k < list_length(targets); k++) {
        Expr *target = targets->pdata[k] = translate(translation, list_at(targets, k));
        values->pdata[k] = translate(translation, list_at(values, k));
        if (!target || !values->pdata[k])
            return false;
        is_faint = type_is_real(target->type) ? either(is_faint, IR_CALL(HELPER_IS_FAINT, target)) : is_faint;
    }
    stmt_set(block, ir_array_of(targets), ir_array_of(values));
    return halt_if(translation, block, is_faint);
}

static bool follow(Translation *translation, const Stmt *stmt, List *block);

static List *follow_branch(Translation *translation, const List *branch) {
    List *block = list_new();
    EACH (Stmt, stmt, branch)
        if (!follow(translation, stmt, block))
            return list_of_one(NEW(Stmt, STMT_JUMP, .symbol = translation->halt));
    return block;
}

static Expr *condition_of(Translation *translation, const Stmt *stmt) {
    Expr *value = translate(translation, stmt->value);
    if (!value || stmt->kind == STMT_IF)
        return value;
    return stmt->timed ? IR_CALL(HELPER_LOOP_EVERY_TIME, ir_member(LOOP_POINTER), value)
                       : is_equal(long_modulo(ir_member(LOOP_STEP), value), ir_int(0));
}

static bool follow_choice(Translation *translation, const Stmt *stmt, List *block) {
    List *body = follow_branch(translation, stmt->body), *otherwise = follow_branch(translation, stmt->otherwise);
    if (!list_length(body) && !list_length(otherwise))
        return true;
    Expr *condition = condition_of(translation, stmt);
    if (condition && (!ir_is(condition, false) || list_length(otherwise)))
        stmt_add(block, (Stmt){STMT_IF, .value = condition, .body = body, .otherwise = otherwise});
    return condition;
}

static bool matters(const Translation *translation, const Stmt *stmt) {
    if (stmt->kind == STMT_SET)
        return map_get(translation->needed, assigned_by(stmt));
    return stmt->kind != STMT_IF && stmt->kind != STMT_FOR && stmt->kind != STMT_WHILE && stmt->kind != STMT_BREAK &&
           stmt->kind != STMT_CONTINUE && stmt->kind != STMT_OUTPUT;
}

static bool may_skip_loop(const Translation *translation, const Stmt *loop) {
    EACH (Stmt, stmt, stmt_all(list_of_one(loop)))
        if (needs_host(translation->program, stmt) || matters(translation, stmt))
            return false;
    return true;
}

static bool follow(Translation *translation, const Stmt *stmt, List *block) {
    if (needs_host(translation->program, stmt))
        return false;
    switch (stmt->kind) {
    case STMT_SET: return follow_assignment(translation, stmt, block);
    case STMT_IF:
    case STMT_EVERY: return follow_choice(translation, stmt, block);
    case STMT_REQUIRE: return halt_if(translation, block, translate(translation, opposite(stmt->value)));
    case STMT_USE_DT: return call_clock(translation, block, HELPER_LOOP_USE_STEP, stmt->value);
    case STMT_DO:
        if (ir_calls(stmt->value, HELPER_ADVANCING))
            return call_clock(translation, block, HELPER_LOOP_BEGIN_STEP, NULL);
        if (ir_calls(stmt->value, HELPER_NOTE_RESIDUAL))
            return true;
        return ir_calls(stmt->value, HELPER_END_STEP) && call_clock(translation, block, HELPER_LOOP_END_STEP, NULL);
    case STMT_OUTPUT: return true;
    default: return stmt_is_loop(stmt) && may_skip_loop(translation, stmt);
    }
}

static bool give_uniforms(Translation *translation, const SuperstepCall *call, List *block) {
    const Symbol *given = list_length(call->uniforms->uniforms) ? point_at_uniforms(block, call, 1) : NULL;
    EACH (Uniform, uniform, call->uniforms->uniforms) {
        Expr *value = translate(translation, uniform->inverted ? inverse(uniform->value) : uniform->value);
        if (!value)
            return false;
        stmt_set(block, scalar_member(given, uniform), convert(uniform->member->type, value));
    }
    return true;
}

static void take_results(const Translation *translation, const SuperstepCall *reduction, List *block) {
    const Symbol *result = reduction->field->reduction->result;
    List *elements = map_get(translation->needed, result) ? ir_leaves(ir_symbol(result)) : NULL;
    for (int k = 0; k < list_length(elements); k++)
        stmt_set(block, from_host(translation, list_at(elements, k)), reduction->results->args[k]);
}

// All the reductions of the next superstep get their uniforms at the first of them.
static bool follow_to_next(Translation *translation, const Superstep *superstep, const Superstep *next, List *block) {
    const List *turn = translation->loop->turn;
    const SuperstepCall *first = list_at(superstep->reductions, 0), *end = list_at(next->reductions, 0);
    int position = first->in_turn;
    do {
        const Stmt *stmt = list_at(turn, position);
        const SuperstepCall *call = map_get(translation->loop->calls, stmt);
        if (call && call->field)
            take_results(translation, call, block);
        else if (call ? !give_uniforms(translation, call, block) : !follow(translation, stmt, block))
            return false;
        position = (position + 1) % list_length(turn);
    } while (position != end->in_turn);
    EACH (SuperstepCall, reduction, next->reductions)
        if (!give_uniforms(translation, reduction, block))
            return false;
    return true;
}

static bool need(Translation *translation, Expr *value) {
    bool is_news = false;
    EACH (Expr, node, ir_nodes(value))
        is_news |= symbol_in(node) && g_hash_table_add(translation->needed, (void *)symbol_in(node));
    return is_news;
}

static void survey(Translation *translation) {
    const Model *model = translation->program->model;
    const List *all = stmt_all(translation->loop->turn);
    g_hash_table_add(translation->needed, model->dt);
    EACH (Stmt, stmt, all) {
        const Symbol *changed = stmt->kind == STMT_QUERY ? stmt->query->result : assigned_by(stmt);
        const SuperstepCall *call = map_get(translation->loop->calls, stmt);
        if (changed)
            g_hash_table_add(translation->changing, (void *)changed);
        EACH (Uniform, uniform, call ? call->uniforms->uniforms : NULL)
            need(translation, uniform->value);
        if (stmt->kind != STMT_SET)
            need(translation, stmt->value);
    }
    Symbol *clock[] = {model->t, model->dt, model->step};
    for (size_t k = 0; translation->loop->stmt->kind == STMT_ADVANCE && k < G_N_ELEMENTS(clock); k++)
        g_hash_table_add(translation->changing, clock[k]);
    for (bool is_news = true; is_news;) {
        is_news = false;
        EACH (Stmt, stmt, all)
            is_news |= map_get(translation->needed, assigned_by(stmt)) && need(translation, stmt->value);
    }
}

void write_scalar_code(const Program *program, Loop *loop) {
    List *start = list_new();
    Translation translation = {program, loop, map_new(), map_new(), map_new(), .vars = point_at_variables(start, loop)};
    survey(&translation);
    for (int k = 0; k < list_length(loop->supersteps); k++) {
        Superstep *superstep = list_at(loop->supersteps, k),
                  *next = list_at(loop->supersteps, (k + 1) % list_length(loop->supersteps));
        List *block = list_new();
        translation.halt = local_new("halt", KOSHI_BOOL, 0);
        superstep->next = follow_to_next(&translation, superstep, next, block) ? next : NULL;
        stmt_set(block, permit_of_slot(block, loop, 1), ir_member(LOOP_BATCH));
        if (stmt_any(block, STMT_JUMP))
            stmt_add(block, (Stmt){STMT_LABEL, .symbol = translation.halt});
        bool has_vars = list_length(loop->variables->uniforms);
        superstep->scalar_code =
            superstep->next ? list_extend(has_vars ? list_copy(start) : list_new(), block) : list_new();
    }
}
