// The functions that only the library's solver can call. dsl/std/solve/equation.koshi says what each gives.
#include "check/solve/solving.h"
#include "ir/algebra.h"

static Expr *call_linearised(Checker *checker, Expr **arguments) {
    return linearised_residual(checker, checker->solver, arguments[0]);
}

static Expr *call_within_components(Checker *checker, Expr **arguments) {
    return within_components(checker->solver, arguments[0]);
}

static Expr *call_collected(Checker *checker, Expr **arguments) {
    return collected(checker->solver, arguments[0], arguments[1], arguments[2]);
}

static Expr *call_shaped(Checker *checker, Expr **arguments) {
    return ir_reshape(ir_leaves(arguments[0]), 0, checker->solver->unknown->shape);
}

Expr *unwidened(Expr *value) {
    return value->op == OP_CAST && value->args[0]->type == KOSHI_F32 ? value->args[0] : NULL;
}

static Expr *narrow_value(Rewriter *rewriter, Expr *value) {
    bool is_sum = value->op == OP_ADD || value->op == OP_SUBTRACT || value->op == OP_NEGATE;
    if (!rewriter || is_uniform(value) || (!is_sum && value->op != OP_MULTIPLY))
        return unwidened(value) ? unwidened(value) : ir_cast(KOSHI_F32, value);
    Expr *first = ir_rewrite(rewriter, value->args[0]);
    return value->count == 1 ? opposite(first) : ir_binary(value->op, first, ir_rewrite(rewriter, value->args[1]));
}

static Expr *through_f32(const void *rewriter, Expr *value, Expr *unused) {
    (void)unused;
    return ir_cast(TYPE_REAL, rewriter ? ir_rewrite((Rewriter *)rewriter, value) : narrow_value(NULL, value));
}

static Expr *call_as_f32(Checker *checker, Expr **arguments) {
    return checker->model->real == KOSHI_F32 ? arguments[0] : map_one(through_f32, NULL, arguments[0]);
}

static Expr *call_in_f32(Checker *checker, Expr **arguments) {
    return checker->model->real == KOSHI_F32 ? arguments[0]
                                             : map_one(through_f32, &(Rewriter){.visit = narrow_value}, arguments[0]);
}

static const struct {
    const char *name;
    Expr *(*call)(Checker *checker, Expr **arguments);
} functions[] = {{"linearised", call_linearised}, {"within_components", call_within_components},
                 {"collected", call_collected},   {"shaped", call_shaped},
                 {"as_f32", call_as_f32},         {"in_f32", call_in_f32}};

static Expr *call_runtime(Checker *checker, const Node *call, HelperId helper, const List *given) {
    List *arguments = list_of_one(ir_member(STATE_RUN));
    list_add(arguments, ir_int(list_find(checker->model->solvers, checker->solver)));
    list_extend(arguments, given);
    Expr *value = ir_call(helpers[helper].result, helper, list_length(arguments), (Expr **)arguments->pdata);
    if (value->type != KOSHI_VOID)
        return ir_symbol(store_on_host(checker, node_child(call, 0)->text, call->span, value));
    stmt_do(checker->at.block, value);
    return ir_bool(true);
}

Expr *check_solver_call(Checker *checker, const Node *call) {
    const char *name = node_child(call, 0)->text;
    List *arguments = list_new();
    checker->effects++;
    for (int k = 1; k < node_count(call); k++) {
        Expr *argument = check_expression(checker, node_child(call, k));
        if (!argument)
            return NULL;
        list_add(arguments, argument);
    }
    for (HelperId helper = HELPER_OPERATOR_HAS_CHANGED; helper <= HELPER_FAIL_TO_SOLVE; helper++)
        if (text_equal(helpers[helper].name, text_format("koshi_%s", name)))
            return call_runtime(checker, call, helper, arguments);
    for (size_t k = 0; k < G_N_ELEMENTS(functions); k++)
        if (text_equal(name, functions[k].name))
            return functions[k].call(checker, (Expr **)arguments->pdata);
    return unknown_name(checker, node_child(call, 0), "function");
}
