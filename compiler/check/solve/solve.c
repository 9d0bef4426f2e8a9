// Calls of `solve`.
#include "check/solve/solving.h"
#include "ir/algebra.h"
#include "ir/snapshots.h"

enum { UNKNOWN, RESIDUAL, TOLERANCE, MAX_TURNS, USUAL_MAX_TURNS = 200 };
static const double usual_tolerance = 1e-6;

bool is_solve(Checker *checker, const Node *node) {
    const Node *callee = node->kind == NODE_CALL ? node_child(node, 0) : NULL;
    const Global *hiding = callee && node_is_name(callee, "solve") ? find_global(checker, "solve", (Span){0}) : NULL;
    return callee && node_is_name(callee, "solve") && !is_kernel(hiding) && !is_declared_function(hiding);
}

static Field *check_unknown(Checker *checker, const Node *node) {
    Expr *value = check_expression(checker, node);
    Field *field = value ? field_named_by(value) : NULL;
    if (value && !field)
        return fail(checker, node->span, "solve changes a whole field, and '%s' is not one%s", span_text(node->span),
                    node->kind == NODE_ARRAY ? "; for several unknowns, declare one field of arrays" : "");
    if (field && field->type != TYPE_REAL)
        return fail(checker, node->span, "solve needs a field of reals; start '%s' from a real, such as 0.0",
                    field->name);
    return field;
}

// A reduction is made once, before the solver starts.
static bool is_local(Checker *checker, Span span, const Field *unknown, int first_statement) {
    for (int k = first_statement; k < list_length(checker->at.block); k++)
        EACH (Stmt, stmt, stmt_find(list_of_one(list_at(checker->at.block, k)), STMT_QUERY))
            if (loads_field(stmt->query->values, unknown))
                return fail(checker, span,
                            "a residual can't hold a reduction of '%s' itself; where a constant can be added to that, "
                            "solve keeps its mean",
                            unknown->name);
    return true;
}

// A `let` is an expression, so one of the unknown follows it while that changes. Subtracting it from itself shows that
// an earlier value was meant.
static bool has_no_false_copy(Checker *checker, const Node *node, Expr *residual, const Field *unknown) {
    const Binding *binding = node->kind == NODE_NAME ? find_binding(checker, node->text) : NULL;
    EACH (Expr, value, binding && binding->value && !binding->scratch ? ir_leaves(binding->value) : NULL)
        if (value->type == TYPE_REAL && loads_field(value, unknown) && ir_reads(residual, minus(value, value)))
            return fail(checker, node->span,
                        "'%s' is a let, so it follows '%s' while solve changes that, and the two cancel; to keep the "
                        "earlier values, write 'field %s = ...'",
                        node->text, unknown->name, node->text);
    EACH (Node, child, node->children)
        if (child && !has_no_false_copy(checker, child, residual, unknown))
            return false;
    return true;
}

static Expr *check_residual(Checker *checker, const Node *node, const Field *unknown) {
    int first_statement = list_length(checker->at.block);
    Expr *residual = check_expression(checker, node);
    if (!residual || !unknown)
        return NULL;
    if (residual->type == KOSHI_BOOL)
        return fail(checker, node->span, "solve takes a residual, which it makes zero: write a - b for a == b");
    if (!is_local(checker, node->span, unknown, first_statement) ||
        !has_no_false_copy(checker, node, residual, unknown))
        return NULL;
    if (loads_field(sampled_values(residual), unknown))
        return fail(checker, node->span, "a residual can't sample '%s' itself; read it with '@', or sample a copy",
                    unknown->name);
    if (!loads_field(residual, unknown))
        return fail(checker, node->span, "this residual doesn't read '%s', so no change in that can make it zero",
                    unknown->name);
    if (!same_shape(ir_shape(residual), unknown->shape))
        return fail(checker, node->span, "the residual is %s, but '%s' is %s; they need one shape", describe(residual),
                    unknown->name, describe(field_value(unknown, false)));
    residual = widen(residual, TYPE_REAL);
    if (!list_length(coefficients_of(flatten(residual), unknown)))
        return fail(checker, node->span, "this residual doesn't change smoothly with '%s': its derivative is 0",
                    unknown->name);
    return with_results_stored(checker,
                               checker->model->real == KOSHI_F32 ? in_differences(checker, residual) : residual);
}

static Expr *check_limit(Checker *checker, const Node *node, const char *name, Expr *usual) {
    if (!node)
        return usual;
    Expr *value =
        on_host(checker, node->span, expect(checker, node, usual->type, text_format("'%s'", name)), "a limit");
    Expr *holds = value ? is_at_least(value, ir_constant(usual->type, usual->type == TYPE_INT)) : NULL;
    const char *message = text_format("'%s' must be at least %d", name, usual->type == TYPE_INT);
    if (holds && ir_is(holds, false))
        return fail(checker, node->span, "%s", message);
    if (holds && !ir_is(holds, true))
        add_guarded(checker, (Stmt){STMT_REQUIRE, node->span, .value = holds, .limit = ir_string(message, NULL)});
    return value;
}

// All the calls with one equation share a solver, and so its fields and its coarse grids.
static Stencil *stand_in_for(Checker *checker, Field *unknown, const Node *written, Expr *residual) {
    EACH (Stencil, stencil, checker->model->stencils) {
        const Solver *earlier = stencil->solver;
        if (earlier && earlier->unknown == unknown && earlier->equation->written == flatten(residual))
            return stencil;
        if (earlier && earlier->unknown->domain->dims != unknown->domain->dims)
            return fail(checker, written->span, "the grids that one model solves on need the same number of axes");
    }
    Stencil *stencil = stencil_of_one(checker, unknown, written->span, written->span, residual);
    if (!stencil)
        return NULL;
    stencil->name = text_format("solve_%s", unknown->name);
    stencil->solver = NEW(Solver, unknown, list_at(stencil->assignments, 0), written->span,
                          host_symbol(checker, "tolerance", SYMBOL_VAR, ir_real(0)),
                          host_symbol(checker, "max_turns", SYMBOL_VAR, ir_int(0)),
                          .turns = host_symbol(checker, "turns", SYMBOL_VAR, ir_int(0)));
    unknown->is_solved_for = true;
    return stencil;
}

static Expr *add_solve(Checker *checker, Span span, Stencil *stand_in, Expr *tolerance, Expr *max_turns) {
    const Solver *solver = stand_in->solver;
    Context outer = checker->at;
    if (!ir_is(outer.guard, true))
        checker->at.block = ir_is(outer.guard, false) ? list_new() : stmt_if(outer.block, outer.guard)->body;
    stmt_set(checker->at.block, ir_symbol(solver->tolerance), tolerance);
    stmt_set(checker->at.block, ir_symbol(solver->max_turns), max_turns);
    call_on_all_levels(checker, span, stand_in, *outer.nest);
    Symbol *turns = store_on_host(checker, "turns_taken", span, ir_symbol(solver->turns));
    checker->at = outer;
    checker->stencil_calls++;
    return ir_symbol(turns);
}

Expr *check_solve(Checker *checker, const Node *call) {
    static const char *const names[] = {"u", "e", "tolerance", "max_turns", NULL};
    Node **arguments = can_run_here(checker, "solve", call) ? match_arguments(checker, call, names, 2) : NULL;
    if (!arguments)
        return NULL;
    Field *unknown = check_unknown(checker, arguments[UNKNOWN]);
    Expr *residual = check_residual(checker, arguments[RESIDUAL], unknown);
    Expr *tolerance = check_limit(checker, arguments[TOLERANCE], names[TOLERANCE], ir_real(usual_tolerance));
    Expr *max_turns = check_limit(checker, arguments[MAX_TURNS], names[MAX_TURNS], ir_int(USUAL_MAX_TURNS));
    Stencil *stand_in = residual ? stand_in_for(checker, unknown, arguments[RESIDUAL], residual) : NULL;
    return stand_in && tolerance && max_turns ? add_solve(checker, call->span, stand_in, tolerance, max_turns) : NULL;
}
