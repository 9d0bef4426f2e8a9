// The bank, and what an eigenvalue run says of its own results.
#include "particles/findings.h"

TestSuite(generations, .init = support_setup, .fini = support_teardown);

static double mean_of(Numbers values) {
    double sum = 0;
    for (size_t k = 0; k < values.count; k++)
        sum += values.at[k];
    return sum / (double)values.count;
}

static double scatter_over_sigma(const char *name) {
    Numbers values = csv_column(output_path("seeds.csv"), name);
    double mean = mean_of(values), squares = 0;
    for (size_t k = 0; k < values.count; k++)
        squares += pow(values.at[k] - mean, 2);
    return sqrt(squares / (double)(values.count - 1)) /
           mean_of(csv_column(output_path("seeds.csv"), text_of("%s_sigma", name)));
}

// Twenty values give their own scatter to 16%. The source's centre is what correlation affects most.
Test(generations, sigma_matches_the_scatter_between_seeds) {
    Outcome outcome = RUN_PARTICLES("slab", "--set", "seeds=20");
    ASSERT_NEAR(scatter_over_sigma("k"), 1, 0.45);
    ASSERT_NEAR(scatter_over_sigma("centre"), 1, 0.45);
    cr_assert(!strstr(outcome.err, "warning"), "%s", outcome.err);
}

Test(generations, a_drifting_source_is_warned_of) {
    Outcome outcome = RUN_PARTICLES("slab", "--set", "crowded=true", "--set", "discard=2", "--set", "histories=5000",
                                    "--set", "batches=80");
    cr_assert(strstr(outcome.err, "still drifting"), "%s", outcome.err);
    Numbers entropy = csv_column(output_path("eigenvalue.csv"), "entropy");
    cr_assert_eq(entropy.count, 80);
    cr_assert_lt(entropy.at[0] + 1, entropy.at[79]);
}

// In one batch of three the bank gets twenty times its share, and in the next a twentieth.
Test(generations, a_bank_may_overflow_or_fall_short) {
    const double k = 0.968;
    RUN_PARTICLES("slab", "--set", "glut=20", "--set", "histories=20000", "--set", "batches=12", "--set", "discard=0");
    Numbers ks = csv_column(output_path("batches.csv"), "k"), births = csv_column(output_path("batches.csv"), "births");
    cr_assert_eq(ks.count, 12);
    for (size_t batch = 0; batch < ks.count; batch++) {
        ASSERT_NEAR(ks.at[batch], k, 0.03);
        ASSERT_NEAR(births.at[batch], 1, 1e-12);
    }
}

Test(generations, the_table_leaves_out_estimates_that_it_cannot_make_yet) {
    RUN_PARTICLES("slab", "--set", "histories=500", "--set", "batches=4", "--set", "discard=2");
    const char *table = read_text(output_path("eigenvalue.csv"));
    cr_assert(
        g_regex_match_simple("k_mean,k_sigma\r\n(.*[0-9],,\r\n){2}.*[0-9],\r\n.*[0-9],0\\.0[0-9]+\r\n$", table, 0, 0),
        "%s", table);
}
