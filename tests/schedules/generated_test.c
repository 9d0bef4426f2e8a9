// Random models under every schedule. KOSHI_SEEDS and KOSHI_FIRST_SEED choose how many, and which.
#include "schedules/trial.h"

TestSuite(schedules, .init = support_setup, .fini = support_teardown);

// PoCL takes up to half a minute to optimise a GPU kernel of two or three axes. No other driver heeds this.
static Trial quick_gpu_trial(const Specimen *specimen) {
    if (specimen->dims > 1)
        skip_optimiser();
    return trial_new(specimen, "gpu", false);
}

ParameterizedTestParameters(schedules, gpu_gives_the_bits_of_plain) {
    return seed_range(3);
}

ParameterizedTest(const int *seed, schedules, gpu_gives_the_bits_of_plain) {
    Trial plain = quick_gpu_trial(specimen_new(*seed, FAMILY_ANY));
    Trial trials[GPU_KINDS];
    assert_same_bits(plain, trials, gpu_trials(plain, trials));
}

ParameterizedTestParameters(schedules, cpu_gives_the_bits_of_plain) {
    return seed_range(6);
}

ParameterizedTest(const int *seed, schedules, cpu_gives_the_bits_of_plain) {
    Trial plain = trial_new(specimen_new(*seed, FAMILY_ANY), "cpu", false);
    Trial trials[CPU_KINDS];
    assert_same_bits(plain, trials, cpu_trials(plain, trials));
}

ParameterizedTestParameters(schedules, oclgrind_finds_no_race_or_bad_access) {
    return seed_range(3);
}

ParameterizedTest(const int *seed, schedules, oclgrind_finds_no_race_or_bad_access) {
    const Specimen *specimen = specimen_new(*seed, FAMILY_SMALL);
    Trial plain = trial_new(specimen, "gpu", true);
    Trial trials[CPU_KINDS + GPU_KINDS];
    int count = cpu_trials(trial_new(specimen, "cpu", true), trials);
    assert_same_bits(plain, trials, count + gpu_trials(plain, trials + count));
}

ParameterizedTestParameters(schedules, plain_follows_the_definition) {
    return seed_range(8);
}

ParameterizedTest(const int *seed, schedules, plain_follows_the_definition) {
    assert_follows_definition(quick_gpu_trial(specimen_new(*seed, FAMILY_EXACT)));
}

// A model's first lines hold its options, one run a line.
static const char *annotated(const Specimen *specimen) {
    Trial gpu = trial_new(specimen, "gpu", false), cpu = trial_new(specimen, "cpu", false);
    Trial trials[3 + GPU_KINDS] = {cpu, trial_with(cpu, "cpu"), gpu};
    const char *text = "";
    for (int k = 0, count = 3 + gpu_trials(gpu, trials + 3); k < count; k++)
        text = text_of("%s# --target %s --schedule %s\n", text, trials[k].target, trials[k].schedule);
    for (int size = 1; size < specimen->size_count; size++)
        text = text_of("%s# also with cells=%s\n", text, specimen_cells(specimen, size));
    return text_of("%s%s", text, specimen_text(specimen));
}

ParameterizedTestParameters(schedules, every_model_compiles) {
    return seed_range(24);
}

// Building no kernels, this covers many more seeds. With KOSHI_DUMP=DIRECTORY it leaves the models there.
ParameterizedTest(const int *seed, schedules, every_model_compiles) {
    const char *directory = g_getenv("KOSHI_DUMP") ? g_getenv("KOSHI_DUMP") : scratch_path("");
    const char *path = text_of("%s/seed%d.koshi", directory, *seed);
    g_mkdir_with_parents(directory, 0777);
    cr_assert(g_file_set_contents(path, annotated(specimen_new(*seed, FAMILY_ANY)), -1, NULL), "cannot write %s", path);
    cr_assert_str_empty(assert_success(RUN_KOSHI("check", path)).err);
}
