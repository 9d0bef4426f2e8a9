// What the library's solver is told of an equation. Each cell expression is a flat array, with an element for each
// component of the unknown. dsl/std/solve/equation.koshi says what each name means.
#include "check/solve/solving.h"
#include "ir/algebra.h"
#include "ir/derivative.h"

#include <float.h>

static Expr *filled(const Solver *solver, Expr *value) {
    List *elements = list_new();
    for (int k = 0; k < field_elements(solver->unknown); k++)
        list_add(elements, value);
    return ir_array_of(elements);
}

typedef Expr *Term(const Coefficient *coefficient, int side);

// The sum of a term over each row's coefficients. The term may be NULL.
static Expr *row_sums(const Solver *solver, const List *coefficients, Term *term, int side) {
    List *sums = ir_leaves(filled(solver, ir_real(0)));
    EACH (Coefficient, coefficient, coefficients) {
        Expr *value = term(coefficient, side), *sum = list_at(sums, coefficient->row);
        if (value)
            sums->pdata[coefficient->row] = ir_is(sum, 0) ? value : plus(sum, value);
    }
    return ir_array_of(sums);
}

static Expr *on_diagonal(const Coefficient *coefficient, int unused) {
    (void)unused;
    return is_diagonal(coefficient) ? coefficient->value : NULL;
}

static Expr *size_off_diagonal(const Coefficient *coefficient, int unused) {
    (void)unused;
    return is_diagonal(coefficient) ? NULL : magnitude(coefficient->value);
}

// Coarse grids couple a cell only to those across its faces. These couplings give the same first and second derivative
// along each axis as the whole stencil does.
static Expr *toward_side(const Coefficient *coefficient, int side) {
    int reach = coefficient->load->offset[side / 2] * (side % 2 ? 1 : -1), share = -reach * (reach + 1) / 2;
    return share && coefficient->load->integer == coefficient->row ? times(ir_real(share), coefficient->value) : NULL;
}

static Expr *couplings_of(const Solver *solver, const List *coefficients) {
    List *sides = list_new();
    for (int side = 0; side < 2 * solver->unknown->domain->dims; side++)
        list_add(sides, row_sums(solver, coefficients, toward_side, side));
    return ir_array_of(sides);
}

static Expr *without_unknown(Rewriter *rewriter, Expr *expr) {
    return expr->op == OP_LOAD && expr->ref == rewriter->data ? ir_real(0) : NULL;
}

// A condition or an index that reads the unknown makes the residual nonlinear, though no coefficient shows it.
static bool is_linear(const Solver *solver, const List *coefficients) {
    Expr *values = solver->equation->values;
    Map *readers = map_new();
    EACH (Expr, node, ir_nodes(values)) {
        bool reads = node->op == OP_LOAD && node->ref == solver->unknown;
        for (int k = 0; k < node->count; k++)
            reads |= map_get(readers, node->args[k]) != NULL;
        if (reads && node->op != OP_LOOP && node->op != OP_ARRAY && (node->op == OP_MATH || !type_is_real(node->type)))
            return false;
        map_put(readers, node, reads ? node : NULL);
    }
    EACH (Coefficient, coefficient, coefficients)
        if (loads_field(coefficient->value, solver->unknown))
            return false;
    return true;
}

// A constant can't be added to a component that another's equation reads by itself, and not in differences.
static Expr *may_float(const Solver *solver) {
    List *verdicts = list_new();
    for (int element = 0; element < field_elements(solver->unknown); element++) {
        const Expr *change =
            linearised(solver->equation->written, solver->unknown, filled(solver, ir_real(1)), element);
        Expr *is_unseen = ir_bool(true);
        for (int row = 0; row < change->count; row++)
            if (row != element)
                is_unseen = both(is_unseen, is_uniform(change->args[row]) ? is_equal(change->args[row], ir_real(0))
                                                                          : ir_bool(false));
        list_add(verdicts, is_unseen);
    }
    return ir_array_of(verdicts);
}

// Host values that are multiplied by 0 are finite here, or the solver will say so.
static Expr *without_zero_terms(Rewriter *rewriter, Expr *expr) {
    Expr *rebuilt = ir_rewrite_arguments(rewriter, expr);
    bool scales = rebuilt->op == OP_MULTIPLY || rebuilt->op == OP_DIVIDE;
    return scales && (ir_is(rebuilt->args[0], 0) || (rebuilt->op == OP_MULTIPLY && ir_is(rebuilt->args[1], 0)))
               ? ir_real(0)
               : rebuilt;
}

static bool is_constant_but(Expr *value, double excluded) {
    value = ir_rewrite(&(Rewriter){.visit = without_zero_terms}, value);
    return value->op == OP_CONST && value->real != excluded;
}

// By a term in its own value, or by a wall of fixed value. Coefficients that vary might cut it off from a wall.
static bool is_held(const Solver *solver) {
    Expr *ones = filled(solver, ir_real(1)), *row_sum = within_components(solver, ones);
    Reach reach = reach_of(solver->equation->written);
    for (int element = 0; element < ones->count; element++) {
        bool holds = is_constant_but(row_sum->args[element], 0);
        for (int side = 0; side < SIDES && !list_length(solver->varying); side++) {
            Expr *rule = (side % 2 ? reach.high : reach.low)[side / 2] ? solver->unknown->rules[side] : NULL;
            holds |= rule && is_constant_but(linearised(rule->args[element], solver->unknown, ones, element), 1);
        }
        if (!holds)
            return false;
    }
    return true;
}

static Expr *as_stored(Rewriter *rewriter, Expr *expr) {
    (void)rewriter;
    return expr->op == OP_LOAD ? field_load(expr->field, (int)expr->integer, expr->offset, false) : NULL;
}

// A source that a stencil has stored, such as a divergence, carries the rounding of the terms that it was made from.
static Expr *scale_of_source(Rewriter *rewriter, Expr *expr) {
    const Expr *load = expr->op == OP_ABS ? expr->args[0] : NULL;
    if (!load || load->op != OP_LOAD || is_shifted(load) || load->type != TYPE_REAL)
        return NULL;
    EACH (Assignment, assignment, rewriter->data)
        if (assignment->field == load->field && !reads_field(assignment, load->field) &&
            reads_beside(assignment->written, NULL))
            expr = greater(expr, rounding_scale(ir_rewrite(&(Rewriter){.visit = as_stored},
                                                           assignment->written->args[load->integer])));
    return expr;
}

static void add(List *facts, const char *name, Expr *value) {
    list_add(facts, NEW(Fact, name, value));
}

static void add_residual(List *facts, const Checker *checker, const Solver *solver) {
    Expr *at_zero =
        ir_rewrite(&(Rewriter){.visit = without_unknown, .data = solver->unknown}, solver->equation->values);
    Type storage = solver->unknown->storage;
    add(facts, "misfit", solver->equation->written);
    add(facts, "misfit_at_zero", at_zero);
    add(facts, "terms", rounding_scale(solver->equation->written));
    add(facts, "terms_at_zero", rounding_scale(at_zero));
    add(facts, "terms_of_sources",
        ir_rewrite(&(Rewriter){.visit = scale_of_source, .data = all_assignments(checker->model)},
                   rounding_scale(at_zero)));
    add(facts, "stored_epsilon",
        ir_real(storage == KOSHI_F64   ? DBL_EPSILON
                : storage == KOSHI_F32 ? FLT_EPSILON
                                       : 0x1p-10));
}

static Expr *from_other_component(const Coefficient *coefficient, int column) {
    bool counts = coefficient->load->integer == column && !is_shifted(coefficient->load) && !is_diagonal(coefficient);
    return counts ? coefficient->value : NULL;
}

// A cell's inverse costs the cube of its components, so only a few are taken together.
static void add_reactions(List *facts, Solver *solver, const List *coefficients) {
    enum { LARGEST_BLOCK = 8 };
    int count = field_elements(solver->unknown);
    List *exchanges = list_new(), *reactions = list_new();
    for (int column = 0; count <= LARGEST_BLOCK && column < count; column++) {
        Expr *action = linearised(solver->equation->written, solver->unknown, filled(solver, ir_real(1)), column);
        action = ir_rewrite(&(Rewriter){.visit = without_zero_terms}, action);
        for (int row = 0; row < count; row++)
            solver->has_blocks |= row != column && !ir_is(action->args[row], 0);
        list_add(reactions, action);
        list_add(exchanges, row_sums(solver, coefficients, from_other_component, column));
    }
    Expr *none = IR_ARRAY(filled(solver, ir_real(0)));
    add(facts, "has_blocks", ir_bool(solver->has_blocks));
    add(facts, "exchanges", solver->has_blocks ? ir_array_of(exchanges) : none);
    add(facts, "reactions", solver->has_blocks ? ir_array_of(reactions) : none);
}

static Expr *weight_for(const void *unused, Expr *scale, Expr *none) {
    (void)unused, (void)none;
    return ir_select(is_equal(scale, ir_real(0)), ir_real(0), magnitude(inverse(scale)));
}

// Sets `is_symmetric`, and gives the weights. The preconditioner of reactions is not symmetric.
static Expr *choose_weights(const Model *model, Solver *solver) {
    const List *coefficients = coefficients_of(on_base_grid(model, solver->equation->values), solver->unknown);
    const Domain *grid = solver->unknown->domain;
    Expr *scales = filled(solver, ir_real(1));
    bool holds = is_symmetric(grid, coefficients, scales);
    if (!holds) {
        scales = row_scales(solver);
        holds = is_symmetric(grid, coefficients, on_base_grid(model, scales));
    }
    solver->is_symmetric = holds && !solver->has_blocks;
    return map_one(weight_for, NULL, scales);
}

// On a refined grid even a constant may differ from level to level, and only the operator itself matches fluxes.
static void add_varying(List *facts, const Solver *solver) {
    enum { MOST_STORED = 32 };
    const List *varying = solver->varying;
    bool can_collect = solver->unknown->domain->kind == DOMAIN_BOX && list_length(varying) <= MOST_STORED;
    add(facts, "can_collect", ir_bool(can_collect));
    add(facts, "is_uniform", ir_bool(can_collect && !list_length(varying) && !solver->has_blocks));
    add(facts, "varying", can_collect && list_length(varying) ? ir_array_of(varying) : IR_ARRAY(ir_real(0)));
}

static void add_operator(List *facts, const Model *model, Solver *solver) {
    List *coefficients = coefficients_of(solver->equation->values, solver->unknown);
    List *values = list_new();
    Expr *row_sum = within_components(solver, filled(solver, ir_real(1)));
    EACH (Coefficient, coefficient, coefficients)
        list_add(values, coefficient->value);
    solver->coefficients = ir_array_of(values);
    add_reactions(facts, solver, coefficients);
    add(facts, "row_weight", choose_weights(model, solver));
    add(facts, "is_symmetric", ir_bool(solver->is_symmetric));
    add(facts, "is_linear", ir_bool(solver->is_linear = is_linear(solver, coefficients)));
    add(facts, "diagonal", row_sums(solver, coefficients, on_diagonal, 0));
    add(facts, "inner_diagonal", row_sums(solver, solver->interior, on_diagonal, 0));
    add(facts, "off_diagonal", row_sums(solver, coefficients, size_off_diagonal, 0));
    add(facts, "couplings", couplings_of(solver, coefficients));
    add(facts, "row_sum", row_sum);
    add(facts, "terms_of_row_sum", rounding_scale(row_sum));
    add(facts, "is_held", ir_bool(is_held(solver)));
    add(facts, "may_float", may_float(solver));
}

List *facts_of(Checker *checker, Solver *solver) {
    List *facts = list_new();
    find_interior_coefficients(solver);
    add(facts, "unknown", field_value(solver->unknown, false));
    add(facts, "values", flatten(field_value(solver->unknown, false)));
    add(facts, "tolerance", ir_symbol(solver->tolerance));
    add(facts, "max_turns", ir_symbol(solver->max_turns));
    add_residual(facts, checker, solver);
    add_operator(facts, checker->model, solver);
    add_varying(facts, solver);
    return facts;
}
