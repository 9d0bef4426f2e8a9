// Terms that a stencil reads at several offsets are computed once, with the bits that each copy would have.
#include "schedules/trial.h"

TestSuite(shared_terms, .init = support_setup, .fini = support_teardown);

ParameterizedTestParameters(shared_terms, stages_give_the_bits_of_plain) {
    return seed_range(2);
}

ParameterizedTest(const int *seed, shared_terms, stages_give_the_bits_of_plain) {
    // LLVM counts round a ring of four planes in 2-bit integers, which Oclgrind does not wrap.
    g_setenv("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable", TRUE);
    const Specimen *specimen = specimen_with_fluxes(*seed, FAMILY_SMALL);
    Trial plain = trial_new(specimen, "gpu", true);
    Trial trials[1 + GPU_KINDS] = {trial_with(trial_new(specimen, "cpu", true), "cpu")};
    assert_same_bits(plain, trials, 1 + gpu_trials(plain, trials + 1));
}

ParameterizedTestParameters(shared_terms, stages_follow_the_definition) {
    return seed_range(3);
}

ParameterizedTest(const int *seed, shared_terms, stages_follow_the_definition) {
    skip_optimiser();
    assert_follows_definition(trial_with(trial_new(specimen_with_fluxes(*seed, FAMILY_EXACT), "cpu", false), "cpu"));
}

ParameterizedTestParameters(shared_terms, ranks_give_the_bits_of_one) {
    return seed_range(2);
}

ParameterizedTest(const int *seed, shared_terms, ranks_give_the_bits_of_one) {
    skip_optimiser();
    bool on_cpu = *seed % 2;
    Trial plain = trial_new(specimen_with_fluxes(*seed, FAMILY_SMALL), on_cpu ? "cpu" : "gpu", false);
    Trial split = trial_with(plain, on_cpu ? "cpu" : "tiled");
    split.ranks = 3;
    assert_same_bits(plain, &split, 1);
}

// Only NVIDIA's GPUs take the steps of cl/divide.cl. On other devices this checks how divisions are batched.
Test(shared_terms, quotients_and_roots_are_correctly_rounded) {
    static const char *const precisions[] = {"precision=f32", "precision=f64"};
    for (size_t k = 0; k < G_N_ELEMENTS(precisions); k++) {
        Outcome outcome = RUN_MODEL("tests/schedules/quotients.koshi", "--target", "gpu", "--set", precisions[k]);
        cr_assert_eq(report_number(outcome, "wrong"), 0, "%s", precisions[k]);
        cr_assert_gt(report_number(outcome, "ordinary"), 0.5);
    }
}
