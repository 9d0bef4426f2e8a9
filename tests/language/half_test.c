#include "support/support.h"

TestSuite(half_storage, .init = support_setup, .fini = support_teardown);

// Every finite half, each point half-way between two, and the floats just beside those. The fields are expected to hold
// what IEEE 754 defines, which is worked out here in the model's own doubles.
static const char halves[] =
    "precision = f64\n"
    "grid { cells = [4 * 31743, 2]; from = [0, 0]; to = [1, 1] }\n"
    "let code = floor(ix / 4)\n"
    "let gap = 2.0^(max(floor(code / 1024), 1) - 25)\n"
    "let lower = (code % 1024 + (code < 1024 ? 0 : 1024)) * gap\n"
    "field wanted = (1 - 2 * iy) * (lower + [0, 0, code % 2, 1][ix % 4] * gap)\n"
    "field given: f32 = (1 - 2 * iy) * (lower + [0, 0.499, 0.5, 0.501][ix % 4] * gap)\n"
    "field stored: f16 = 0.0\n"
    "field seen = 0.0\n"
    "stencil keep { stored' = given; seen' = stored' }\n"
    "run { keep(); report(wrong = grid.sum(stored != wanted or seen != wanted ? 1 : 0), most = grid.max(stored)) }\n";

Test(half_storage, rounds_to_nearest_even_on_both_targets) {
    for (const char *const *target = ARGS("cpu", "gpu"); *target; target++) {
        Outcome outcome = RUN_MODEL(scratch_write("halves.koshi", halves), "--target", *target);
        cr_expect_eq(report_number(outcome, "wrong"), 0, "%s", outcome.out);
        cr_expect_eq(report_number(outcome, "most"), 65504);
    }
}
