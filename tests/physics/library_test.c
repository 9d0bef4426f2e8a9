#include "physics/series.h"

TestSuite(library, .init = quick_setup, .fini = support_teardown);

// For each order: the errors on polynomials of the highest degree that is exact, then on those of the next.
static void assert_orders(Outcome outcome) {
    Numbers errors = report_array(outcome, "errors");
    cr_assert_eq(errors.count, 5 * 4);
    for (size_t k = 0; k < errors.count; k++)
        cr_expect(k % 4 < 2 ? errors.at[k] < 1e-7 : errors.at[k] > 1e-4, "errors[%zu] is %g", k, errors.at[k]);
}

// At [0.5625, 0.1, 1.625], with spacings [0.125, 0.2, 0.25].
static void assert_differences(Outcome outcome) {
    assert_reported(outcome, "first_weights", NUMBERS(4. / 5, -1. / 5, 4. / 105, -1. / 280), 1e-15);
    assert_reported(outcome, "second_weights", NUMBERS(8. / 5, -1. / 5, 8. / 315, -1. / 560), 1e-15);
    assert_reported(outcome, "bound", report_array(outcome, "chequerboard"), 1e-9);
    assert_reported(outcome, "on_arrays", NUMBERS(0.5625, 0.2, 0, 2), 1e-12);
    assert_reported(outcome, "one_sided", NUMBERS(0.4, 0, 0, 0.4), 1e-12);
    assert_reported(outcome, "faces", NUMBERS(0.2, 0.15, 0, 0.1, 0.3), 1e-12);
    assert_reported(outcome, "source_moments", NUMBERS(1, 0.4, 0.23, 2.1), 1e-12);
}

static void assert_walls(Outcome outcome) {
    assert_reported(outcome, "wall_errors", NUMBERS(0, 0, 0, 0), 1e-12);
    assert_reported(outcome, "walls", NUMBERS(0.5625, 0.9, 0.625, 0, 1. / 16 + 1. / 36), 1e-12);
}

static void assert_geography(Outcome outcome) {
    double degree = 2 * G_PI * 6371e3 / 360;
    assert_reported(outcome, "geography", NUMBERS(0.5, 0.5, 190, -170, degree), 1e-9);
    assert_reported(outcome, "offset", NUMBERS(degree, degree), 1e-9);
    assert_reported(outcome, "distances", NUMBERS(G_PI / 2, G_PI / 3, G_PI), 1e-7);
}

Test(library, each_function_gives_its_known_value) {
    Outcome outcome = RUN_MODEL("tests/physics/library.koshi");
    assert_orders(outcome);
    assert_differences(outcome);
    assert_walls(outcome);
    assert_geography(outcome);
}

Test(library, an_odd_order_is_refused) {
    const char *model = scratch_write("odd.koshi", "import \"differences\"\n"
                                                   "grid { cells = [8]; from = [0]; to = [1] }\n"
                                                   "field u = derivative(x^2, 0, order = 3)\n"
                                                   "run { report(top = grid.max(u)) }\n");
    assert_failure(RUN_KOSHI("check", model), 1, "the order of a central difference is even");
}
