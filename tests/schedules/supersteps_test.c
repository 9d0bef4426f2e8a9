// Loops that the device runs ahead in, against exact answers and against `plain`, which waits in every turn.
#include "support/support.h"

#include "koshi_total.h"

#include <stdint.h>

TestSuite(supersteps, .init = quick_setup, .fini = support_teardown);

static const char model[] = "tests/schedules/supersteps.koshi";

static void assert_exact(Outcome outcome) {
    Numbers dt = csv_column(output_path("cooling.csv"), "dt"), size = csv_column(output_path("ticks.csv"), "size");
    double decay = 1;
    for (size_t k = 0; k < dt.count; k++)
        decay *= 1 - dt.at[k] * report_number(outcome, "eigenvalue");
    ASSERT_NEAR(report_number(outcome, "decay"), decay, 1e-5);
    ASSERT_NEAR(report_number(outcome, "end"), 31.3, 0);
    ASSERT_NEAR(report_number(outcome, "age"), 31.3, 1e-3);
    ASSERT_NEAR(report_number(outcome, "frames"), 6, 0);
    ASSERT_NEAR(report_number(outcome, "later"), 50.1, 0.1);
    ASSERT_NEAR(report_number(outcome, "later_age"), report_number(outcome, "later"), 1e-3);
    ASSERT_NEAR(report_number(outcome, "worst"), 0, 1e-3);
    ASSERT_NEAR(report_number(outcome, "counted"), 300 * 601 - 2100, 0);
    ASSERT_NEAR(report_array(outcome, "sums").at[0], 0, 0);
    cr_assert_eq(size.count, 600);
    for (size_t k = 0; k < size.count; k++) {
        double expected = (1 + (double)k / 8) * 22 * 23 * 0x1p26 / 7;
        ASSERT_NEAR(size.at[k], expected, 1e-15 * expected);
    }
}

static const char *all_results(Outcome outcome) {
    return text_of("%s%s%s%s", (char *)keep(json_to_string(outcome_member(outcome, "report"), false)),
                   read_text(output_path("cooling.csv")), read_text(output_path("gauge.csv")),
                   read_text(output_path("ticks.csv")));
}

static void assert_as_plain(const char *setting, const char *target, const char *const *schedules) {
    const char *plain = all_results(RUN_MODEL(model, "--set", setting, "--target", target, "--schedule", "plain"));
    for (; *schedules; schedules++) {
        Outcome outcome = RUN_MODEL(model, "--set", setting, "--target", target, "--schedule", *schedules);
        assert_exact(outcome);
        cr_assert(strcmp(all_results(outcome), plain) == 0, "%s differs from plain", *schedules);
    }
}

Test(supersteps, every_form_of_loop_is_right_on_a_cpu) {
    assert_as_plain("precision=f32", "cpu", ARGS("auto"));
    assert_as_plain("precision=f64", "cpu", ARGS("auto"));
}

Test(supersteps, and_under_the_schedules_of_a_gpu) {
    assert_as_plain("wraps=true", "gpu", ARGS("auto", "streamed"));
}

Test(supersteps, a_fault_in_a_batch_is_told_as_in_a_single_turn) {
    const char *const causes[] = {"is infinite in cell [9, 0]", "is outside 0..2", "the ticks went wrong"};
    for (int k = 0; k < 3; k++) {
        const char *told[2], *fault = text_of("fault=%d", k + 1), *out = scratch_path("out");
        for (int plain = 0; plain < 2; plain++) {
            Outcome outcome =
                RUN_KOSHI("run", model, "--set", fault, "--schedule", plain ? "plain" : "auto", "-o", out);
            assert_failure(outcome, 1, causes[k]);
            cr_assert_eq(csv_column(output_path("ticks.csv"), "size").count, k == 2 ? 291 : 290);
            told[plain] = strstr(outcome.err, "error");
        }
        cr_assert_str_eq(told[0], told[1]);
    }
}

// With 126 bits at most, a wide int has the exact sum, and its conversion is correctly rounded.
Test(supersteps, bins_add_up_to_within_an_ulp_and_exactly_where_a_double_can) {
    __extension__ typedef __int128 Wide;
    g_autoptr(GRand) random = g_rand_new_with_seed(87);
    for (int trial = 0; trial < 1000000; trial++) {
        KoshiTotal total = {0};
        Wide exact = 0;
        int lowest = g_rand_int_range(random, 2, KOSHI_BINS);
        for (int k = 0; k < 3; k++) {
            int kind = g_rand_int_range(random, 0, 4);
            long bits =
                (long)((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> g_rand_int_range(random, 2, 64);
            long cancelling = -(long)(exact >> KOSHI_BIN_BITS * k) + bits % 2;
            total.bin[lowest - k] = kind == 0 ? cancelling : kind == 1 ? bits & -bits : bits;
            exact += total.bin[lowest - k] * ((Wide)1 << KOSHI_BIN_BITS * k);
        }
        double sum = ldexp(koshi_total_in_units(&total), KOSHI_BIN_BITS * lowest), nearest = (double)exact;
        if (sum != nearest &&
            ((Wide)nearest == exact || sum != nextafter(nearest, (Wide)nearest < exact ? INFINITY : -INFINITY)))
            cr_assert_fail("trial %d differs", trial);
    }
}

// Work-items move their bins many times, and neighbours have different ones. Each row has two geometric series.
Test(supersteps, a_sum_of_values_of_all_sizes_is_exact) {
    const char *wide = scratch_write("m.koshi", "grid { cells = [150, 64]; from = [0, 0]; to = [1, 1] }\n"
                                                "field u = 0.5^((ix + 7 * iy) % 75 + 1) * (iy % 3 == 0 ? -1 : 1)\n"
                                                "run { var s = 1.0\n"
                                                "      for k in 0..3 { u' = s > 0 ? 2 * u : 0; s = grid.sum(u * u) }\n"
                                                "      report(s) }");
    ASSERT_NEAR(report_number(RUN_MODEL(wide, "--target", "gpu"), "s"), 64 * 64 * 2.0 / 3, 1e-12);
}
