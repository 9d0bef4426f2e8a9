// Derivatives of every operation and function, against central differences.
#include "ir/algebra.h"
#include "ir/derivative.h"
#include "ir/model.h"
#include "support/support.h"

TestSuite(derivative, .init = support_setup, .fini = support_teardown);

static const Field field = {"u", .type = TYPE_REAL};

static Expr *itself(const void *unused, const Expr *load) {
    (void)unused, (void)load;
    return ir_real(1);
}

static double value_at(Expr *formula, double place) {
    return ir_substitute(formula, field_load(&field, 0, NULL, false), ir_real(place))->real;
}

static void expect_slope(Expr *formula, double place, const char *name) {
    const double step = 1e-6;
    double slope = (value_at(formula, place + step) - value_at(formula, place - step)) / (2 * step);
    double derived = value_at(derivative_along(&(Direction){.seed = itself}, formula), place);
    cr_expect(fabs(derived - slope) <= 1e-3 * fmax(fabs(slope), 1e-3), "%s has %g at %g, not %g", name, derived, place,
              slope);
}

Test(derivative, of_each_function_and_operation_is_its_slope) {
    Expr *u = field_load(&field, 0, NULL, false), *other = minus(ir_real(1.7), times(ir_real(1.3), times(u, u)));
    unsigned seed = 19;
    for (int round = 0; round < 20; round++) {
        double place = 0.3 + 0.6 * rand_r(&seed) / RAND_MAX;
        for (const MathFunction *function = math_functions; function->name; function++) {
            Expr *first = text_equal(function->name, "acosh") ? ir_plus(u, 1) : u;
            expect_slope(ir_math(function->name, first, function->arity > 1 ? other : NULL), place, function->name);
        }
        for (const Op *op = (Op[]){OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_MIN, OP_MAX, OP_CONST}; *op; op++)
            expect_slope(magnitude(opposite(ir_binary(*op, u, other))), place, "an operation");
    }
}

// Heron's iteration, for a count that only the run knows, is a loop whose fixed point is the square root.
Test(derivative, passes_through_a_loop) {
    skip_optimiser();
    const char *model = scratch_write(
        "m.koshi",
        "param rounds = 12; precision = f64; grid { cells = [8]; from = [0]; to = [1] }; field u = 1.0\n"
        "fn root(v) { var guess = 1.0; for k in 0..rounds { guess = (guess + v / guess) / 2 }; return guess }\n"
        "run { let turns = solve(u, root(u) - 1 - x, tolerance = 1e-13)\n"
        "      report(turns, error = grid.max(abs(u - (1 + x)^2))) }");
    Outcome outcome = RUN_MODEL(model, "--schedule", "plain");
    cr_assert_lt(report_number(outcome, "error"), 1e-11);
    cr_assert_leq(report_number(outcome, "turns"), 7);
}
