// Functions that run things. Each call of one is inlined as statements of the host program.
#include "check/run/nest.h"
#include "ir/algebra.h"

static bool declares(const Node *node, const char *name) {
    bool found = node->kind == NODE_VAR && text_equal(node->text, name);
    EACH (Node, child, node->children)
        found = found || declares(child, name);
    return found;
}

// A function that assigns one of its parameters is only a mistaken one of the usual kind.
static bool assigns_outside(Checker *checker, const Node *function, const Node *assignment) {
    const Node *root = assignment_root(node_child(assignment, 0));
    const Global *global = root->kind == NODE_NAME ? find_global(checker, root->text, (Span){0}) : NULL;
    return root->kind == NODE_NAME && !declares(function, root->text) &&
           (global ? global->node->kind == NODE_VAR : text_equal(root->text, "dt"));
}

static unsigned actions_of(Checker *checker, Global *function);

static unsigned actions_in(Checker *checker, const Node *function, const Node *node, bool is_statement) {
    Global *global = node->kind == NODE_NAME ? find_global(checker, node->text, (Span){0}) : NULL;
    if (global && (global->node->kind == NODE_FUNCTION || global->node->kind == NODE_LET))
        return actions_of(checker, global);
    unsigned actions = 0;
    if (node->kind == NODE_BLOCK || (node->kind == NODE_ASSIGN && assigns_outside(checker, function, node)))
        actions = RUNS_THINGS | CHANGES_VARS;
    else if (node->kind == NODE_FIELD || node->kind == NODE_WHILE || is_solve(checker, node) ||
             (node->kind == NODE_CALL && is_statement && !is_require(node)) || is_field_assignment(node))
        actions = RUNS_THINGS;
    EACH (Node, child, node->children)
        actions |= actions_in(checker, function, child, node->kind == NODE_LIST);
    return actions;
}

static unsigned actions_of(Checker *checker, Global *function) {
    if (!function->actions) {
        Module *module = checker->at.module;
        checker->at.module = function->module;
        function->actions = ACTIONS_KNOWN; // A cycle is reported when it is inlined.
        function->actions |= actions_in(checker, function->node, list_last(function->node->children), false);
        checker->at.module = module;
    }
    return function->actions;
}

bool runs_things(Checker *checker, Global *function) {
    return is_declared_function(function) && (actions_of(checker, function) & RUNS_THINGS);
}

// A host value is passed as it is at the call, so it is copied if anything that is called could change it.
static Expr *by_value(Checker *checker, Global *function, Expr *arguments) {
    unsigned actions = actions_of(checker, function);
    for (int k = 0; k < arguments->count; k++)
        actions |= function_in(arguments->args[k]) ? actions_of(checker, function_in(arguments->args[k])) : 0;
    Expr **values = NEW_ARRAY(Expr *, arguments->count);
    for (int k = 0; k < arguments->count; k++) {
        Expr *value = arguments->args[k];
        values[k] = actions & CHANGES_VARS && is_uniform(value) ? with_vars_as_now(checker, value) : value;
    }
    return ir_tuple(function->node->text, arguments->count, values);
}

void check_return(Checker *checker, const Node *node, Nest nest) {
    Frame *frame = nest.frame;
    if (!frame) {
        fail(checker, node->span, "only a function returns");
        return;
    }
    Expr *value = node_count(node) ? check_value(checker, node_child(node, 0)) : NULL;
    if (value && !is_uniform(value))
        value =
            fail(checker, node_child(node, 0)->span,
                 "a function that runs things returns a host value; to give cells, assign a field that it is given");
    if (node_count(node) && checker->at.diagnostics == frame->diagnostics)
        list_add(frame->results, stmt_add(checker->at.block, (Stmt){STMT_SET, node->span, .value = value}));
    if (frame->returned && node != list_last(node_child(frame->function, 1)->children)) {
        frame->returns++;
        stmt_set(checker->at.block, frame->returned, ir_bool(true));
    }
    if (nest.can_leave)
        stmt_add(checker->at.block, (Stmt){.kind = STMT_BREAK});
}

static bool holds_loop(const Node *node) {
    bool found = node->kind == NODE_FOR || node->kind == NODE_WHILE || node->kind == NODE_BLOCK;
    EACH (Node, child, node->children)
        found = found || holds_loop(child);
    return found;
}

// A return leaves its innermost loop by itself.
void skip_if_returned(Checker *checker, const Node *statement, Nest nest) {
    if (nest.can_leave && holds_loop(statement))
        stmt_add(stmt_if(checker->at.block, nest.frame->returned)->body, (Stmt){.kind = STMT_BREAK});
    else if (!nest.can_leave && statement != list_last(nest.block->children))
        checker->at.block = stmt_if(checker->at.block, opposite(nest.frame->returned))->body;
}

static int count_returns(const Node *node, bool with_values) {
    int count = node->kind == NODE_RETURN && (node_count(node) > 0) == with_values;
    EACH (Node, child, node->children)
        count += count_returns(child, with_values);
    return count;
}

// An int serves where another return gives a real.
static Expr *settle_result(Checker *checker, const Frame *frame) {
    Expr *like = NULL;
    EACH (Stmt, result, frame->results) {
        if (!result->value)
            return NULL;
        like = !like || (like->type == TYPE_INT && result->value->type == TYPE_REAL) ? result->value : like;
    }
    Expr *variable = like ? ir_symbol(host_symbol(checker, frame->function->text, SYMBOL_VAR, like)) : NULL;
    EACH (Stmt, result, frame->results) {
        result->target = variable;
        result->value = conform_like(checker, result->span, result->value, variable, "the result");
        if (!result->value)
            return NULL;
    }
    return variable;
}

// `fn f(u) = g(u)` returns what g does, or nothing.
static bool run_expression(Checker *checker, const Node *body, Expr **result) {
    Global *callee = body->kind == NODE_CALL ? find_callee(checker, node_child(body, 0)) : NULL;
    if (runs_things(checker, callee))
        return inline_procedure(checker, callee, body, result);
    *result = check_value(checker, body);
    return *result;
}

static bool run_block(Checker *checker, const Node *function, Nest nest, Expr **result) {
    const Node *body = node_child(function, 1), *last = list_last(body->children);
    int valued = count_returns(body, true), bare = count_returns(body, false);
    if (valued && (bare || !always_returns(body)))
        return fail(checker, function->text_span, "'%s' can reach its end without returning a value", function->text);
    Frame frame = {function, list_new(), .diagnostics = checker->at.diagnostics};
    if (valued + bare > (last && last->kind == NODE_RETURN))
        frame.returned = ir_symbol(store_on_host(checker, "returned", function->text_span, ir_bool(false)));
    nest.frame = &frame;
    nest.can_leave = false;
    List *block = list_new();
    check_statements(checker, body, block, nest);
    *result = settle_result(checker, &frame);
    if (valued && !*result)
        return false;
    list_extend(checker->at.block, block);
    return true;
}

bool can_run_here(Checker *checker, const char *name, const Node *call) {
    checker->effects++;
    if (checker->at.place != PLACE_RUN || !checker->at.nest)
        return fail(checker, call->span, "'%s' runs things, so only the run block and its functions can call it", name);
    if (list_length(checker->at.counters) || checker->at.guard->loops)
        return fail(checker, call->span, "'%s' runs things, so repeat it with 'for' and not within an expression",
                    name);
    return true;
}

bool inline_procedure(Checker *checker, Global *function, const Node *call, Expr **result) {
    bool can_run = can_run_here(checker, function->node->text, call) && !is_recursive(checker, function, call);
    Context outer = checker->at;
    follow_arguments(checker, call);
    Expr *arguments = can_run ? check_arguments(checker, function->node, call) : NULL;
    if (!arguments) {
        checker->at = outer;
        return false;
    }
    List *block = checker->at.block = list_new();
    checker->at.guard = ir_bool(true);
    enter_call(checker, function, call->span, by_value(checker, function, arguments));
    const Node *body = node_child(function->node, 1);
    bool is_sound = body->kind == NODE_LIST ? run_block(checker, function->node, *outer.nest, result)
                                            : run_expression(checker, body, result);
    checker->at = outer;
    if (!is_sound || ir_is(outer.guard, false))
        return is_sound;
    list_extend(ir_is(outer.guard, true) ? outer.block : stmt_if(outer.block, outer.guard)->body, block);
    if (!outer.nest->frame)
        note_effects(checker, block, *outer.nest);
    return true;
}

Expr *procedure_value(Checker *checker, Global *function, const Node *call) {
    Expr *result = NULL;
    if (!inline_procedure(checker, function, call, &result))
        return NULL;
    return result
               ? result
               : fail(checker, call->span, "'%s' returns no value; call it on a line of its own", function->node->text);
}
