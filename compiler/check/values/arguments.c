// The arguments of a model's own functions and stencils, among which may be functions and stencils.
#include "check/checker.h"

// Such an argument is a node of no type, which only a parameter may hold. A built-in function's holds its name.
static Expr *callable(const Global *global, const char *name) {
    return ir_intern((Expr){OP_TUPLE, KOSHI_VOID, 1, (Expr *[]){ir_string(name, NULL)}, .ref = global});
}

bool is_callable(const Expr *value) {
    return value && value->op == OP_TUPLE && value->type == KOSHI_VOID;
}

Global *function_in(const Expr *value) {
    Global *global = is_callable(value) ? (Global *)value->ref : NULL;
    return is_declared_function(global) ? global : NULL;
}

static Expr *callable_parameter(const Checker *checker, const Node *name) {
    const Binding *binding = name->kind == NODE_NAME ? find_binding(checker, name->text) : NULL;
    return binding && is_callable(binding->value) ? binding->value : NULL;
}

// A value can't be called, so one that is named like a function (a var `sum`, say) leaves that function usable.
Global *find_callee(Checker *checker, const Node *callee) {
    const Expr *given = callable_parameter(checker, callee);
    return given                       ? (Global *)given->ref
           : callee->kind == NODE_NAME ? find_global(checker, callee->text, callee->span)
                                       : NULL;
}

const char *callee_name(const Checker *checker, const Node *callee) {
    const Expr *given = callable_parameter(checker, callee);
    return given ? given->args[0]->text : callee->text;
}

static Expr *check_argument(Checker *checker, const Node *node) {
    if (node->kind != NODE_NAME || callable_parameter(checker, node))
        return node->kind == NODE_NAME ? callable_parameter(checker, node) : check_value(checker, node);
    bool is_value = find_binding(checker, node->text) || (for_particles(checker) && find_state(checker, node->text));
    Global *global = is_value ? NULL : find_global(checker, node->text, (Span){0});
    bool is_function = global ? is_kernel(global) || global->node->kind == NODE_FUNCTION
                              : !is_value && is_builtin_function(node->text);
    return is_function ? callable(global, node->text) : check_value(checker, node);
}

List *parameters_of(const Node *declaration) {
    int place = declaration->kind == NODE_FUNCTION ? 0 : 2;
    return place < node_count(declaration) ? node_child(declaration, place)->children : NULL;
}

Expr *check_arguments(Checker *checker, const Node *declaration, const Node *call) {
    const List *parameters = parameters_of(declaration);
    int count = list_length(parameters);
    if (node_count(call) - 1 != count)
        return fail(checker, call->span, "'%s' takes %d argument%s, but is given %d", declaration->text, count,
                    count == 1 ? "" : "s", node_count(call) - 1);
    const char **names = NEW_ARRAY(const char *, count + 1);
    for (int k = 0; k < count; k++)
        names[k] = ((const Node *)list_at(parameters, k))->text;
    Node **arguments = match_arguments(checker, call, names, count);
    if (!arguments)
        return NULL;
    Expr **values = NEW_ARRAY(Expr *, count);
    bool sound = true;
    for (int k = 0; k < count; k++) {
        Domain *outer = follow_fields(checker, arguments[k]);
        sound &= (values[k] = check_argument(checker, arguments[k])) != NULL;
        checker->at.grid = outer;
    }
    return sound ? ir_tuple(declaration->text, count, values) : NULL;
}

bool is_recursive(Checker *checker, const Global *function, const Node *call) {
    for (const Call *active = checker->at.call; active; active = active->caller) {
        meter_count(STEPS_OF_A_LINK);
        if (active->function == function)
            return !fail(checker, call->span, "'%s' is recursive; functions are inlined, so none may call itself",
                         function->node->text);
    }
    return false;
}

void enter_call(Checker *checker, Global *callee, Span span, const Expr *arguments) {
    callee->used = true;
    checker->at.module = callee->module;
    checker->at.bindings = NULL;
    checker->at.call = NEW(Call, callee, span, checker->at.call);
    for (int k = 0; k < arguments->count; k++)
        bind_new(checker, list_at(parameters_of(callee->node), k), NULL, NULL)->value = arguments->args[k];
}
