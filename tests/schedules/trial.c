#include "schedules/trial.h"

#include <glib/gstdio.h>

int from_environment(const char *name, int usual) {
    const char *text = g_getenv(name);
    return text && *text ? (int)g_ascii_strtoll(text, NULL, 10) : usual;
}

static void free_seeds(struct criterion_test_params *seeds) {
    cr_free(seeds->params);
}

struct criterion_test_params seed_range(int usual) {
    int count = MAX(from_environment("KOSHI_SEEDS", usual), 1), *seeds = cr_malloc(sizeof(int) * (size_t)count);
    for (int k = 0; k < count; k++)
        seeds[k] = from_environment("KOSHI_FIRST_SEED", 1) + k;
    return cr_make_param_array(int, seeds, (size_t)count, free_seeds);
}

Outcome run_simulated(const char *const *command) {
    enum { LARGEST_GROUP = 128 }; // an idle work-item costs the simulator nearly as much as a busy one
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    // Two work-items that write the same value still race.
    g_strv_builder_add_many(builder, "oclgrind", "--data-races", "--uniform-writes", "--check-api", "--max-errors", "3",
                            "--max-wgsize", text_of("%d", LARGEST_GROUP), "--log", scratch_path("oclgrind.log"), NULL);
    // Oclgrind charges a kernel with the local memory of all those whose names start with its own.
    g_strv_builder_add_many(builder, "--local-mem-size", "131072", NULL);
    g_strv_builder_addv(builder, (const char **)command);
    g_auto(GStrv) whole = g_strv_builder_end(builder);
    g_remove(scratch_path("oclgrind.log"));
    Outcome outcome = run_command(NULL, (const char *const *)whole);
    cr_assert(!strstr(outcome.err, " generated."), "the driver's compiler reached the user: %s", outcome.err);
    return outcome;
}

const char *simulation_log(void) {
    const char *path = scratch_path("oclgrind.log");
    return g_file_test(path, G_FILE_TEST_EXISTS) ? read_text(path) : "Oclgrind did not run\n";
}

Trial trial_new(const Specimen *specimen, const char *target, bool simulated) {
    return (Trial){specimen,
                   scratch_write("specimen.koshi", specimen_text(specimen)),
                   specimen->initial_on_host ? "plain,initial=host" : "plain",
                   target,
                   simulated,
                   .ranks = 1};
}

const char *trial_text(const Trial *trial) {
    return text_of("seed %d: --ranks %d --split %s --target %s --schedule %s --set 'cells=%s'\n%s",
                   trial->specimen->seed, trial->ranks, trial->split ? trial->split : "1", trial->target,
                   trial->schedule, specimen_cells(trial->specimen, trial->size), read_text(trial->path));
}

static Outcome run_for(const Trial *trial, const char *const *command) {
    Outcome outcome = trial->simulated ? run_simulated(command) : run_command(NULL, command);
    cr_assert_eq(outcome.status, 0, "status %d: %s%s", outcome.status, outcome.err, trial_text(trial));
    return outcome;
}

static const char *directory_of(const Trial *trial) {
    return scratch_path(text_of("%s-%.3s", trial->target, trial->schedule));
}

bool trial_fits(const Trial *trial) {
    const char *const *build = ARGS(koshi_path(), "build", trial->path, "--target", trial->target, "--schedule",
                                    trial->schedule, "-o", directory_of(trial));
    if (g_str_equal(trial->target, "fpga")) {
        const char *errors = run_command(NULL, build).err;
        cr_assert(!*errors || strstr(errors, "does not fit") || strstr(errors, "can't chain"), "%s%s", errors,
                  trial_text(trial));
        return !*errors;
    }
    Outcome outcome = run_for(trial, build);
    bool lacks_terms = strstr(trial->schedule, "terms=true") &&
                       !strstr(read_text(text_of("%s/specimen.cl", directory_of(trial))), "shared terms");
    return !strstr(outcome.err, "runs plain") && !lacks_terms;
}

// Built once, so that the very same kernels meet every size.
static const char *program_of(const Trial *trial) {
    const char *program = text_of("%s/specimen", directory_of(trial));
    if (!g_file_test(program, G_FILE_TEST_EXISTS)) {
        cr_assert(trial_fits(trial), "it does not fit: %s", trial_text(trial));
        assert_success(run_command(directory_of(trial), ARGS("make", "-s")));
    }
    return program;
}

static void run_program(const Trial *trial) {
    const char *cells = text_of("cells=%s", specimen_cells(trial->specimen, trial->size));
    const char *const *command =
        ARGS("mpirun", "--oversubscribe", "--allow-run-as-root", "-n", text_of("%d", trial->ranks), program_of(trial),
             "--json", "-o", scratch_path("out"), "--split", trial->split ? trial->split : "1",
             trial->specimen->size_count > 1 ? "--set" : NULL, cells);
    Outcome outcome = run_for(trial, trial->ranks > 1 ? command : command + 5);
    const char *reported = json_node_get_string(outcome_member(outcome, "schedule"));
    cr_assert(strncmp(reported, trial->schedule, strcspn(trial->schedule, ",")) == 0, "%s ran in place of %s", reported,
              trial_text(trial));
}

// Frame by frame, and in each element by element.
static Numbers read_frames(const Trial *trial) {
    const int *size = trial->specimen->sizes[trial->size];
    size_t cells = (size_t)size[0] * size[1] * size[2], elements = 0;
    for (int field = 0; field < trial->specimen->field_count; field++)
        elements += (size_t)trial->specimen->fields[field].elements;
    size_t count = elements * netcdf_variable(output_path("frames.nc"), "state_0").count;
    double *frames = keep(g_new0(double, count));
    for (size_t element = 0; element < elements; element++) {
        Numbers values = netcdf_variable(output_path("frames.nc"), text_of("state_%zu", element));
        for (size_t k = 0; k < values.count; k++)
            frames[(k / cells * elements + element) * cells + k % cells] = values.at[k];
    }
    return (Numbers){frames, count};
}

Results trial_run(const Trial *trial) {
    const char *series = output_path("series.csv");
    g_remove(series);
    g_remove(output_path("frames.nc"));
    run_program(trial);
    cr_assert(!trial->simulated || !*simulation_log(), "%s%s", simulation_log(), trial_text(trial));
    return (Results){read_frames(trial), g_file_test(series, G_FILE_TEST_EXISTS) ? read_text(series) : ""};
}

static bool same_bits(double a, double b) {
    return a == b && signbit(a) == signbit(b); // a run stops at a NaN
}

static void compare(const Trial *trial, Results expected, Results found) {
    const int *cells = trial->specimen->sizes[trial->size];
    size_t differences = 0, first = 0;
    cr_assert(expected.frames.count > 0 && found.frames.count == expected.frames.count, "%s", trial_text(trial));
    for (size_t k = 0; k < found.frames.count; k++)
        if (!same_bits(found.frames.at[k], expected.frames.at[k]) && !differences++)
            first = k;
    size_t row = first / cells[0], plane = row / cells[1];
    cr_assert_eq(differences, 0, "%zu of %zu values differ; first %.17g for %.17g at [%zu, %zu, %zu] of grid %zu; %s",
                 differences, found.frames.count, found.frames.at[first], expected.frames.at[first], first % cells[0],
                 row % cells[1], plane % cells[2], plane / cells[2], trial_text(trial));
    cr_assert_str_eq(found.series, expected.series, "the gauges differ; %s", trial_text(trial));
}

// Any that the grid can feed, so on a tiny one there may be fewer ranks.
static void draw_split(Trial *trial) {
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)(8 * trial->specimen->seed + trial->size));
    const int *cells = trial->specimen->sizes[trial->size];
    int parts[3] = {1, 1, 1}, most = trial->ranks;
    for (int attempt = 0; attempt < 12; attempt++) {
        int axis = g_rand_int_range(random, 0, trial->specimen->dims);
        parts[axis] +=
            parts[axis] < cells[axis] && parts[0] * parts[1] * parts[2] / parts[axis] * (parts[axis] + 1) <= most;
    }
    trial->ranks = parts[0] * parts[1] * parts[2];
    trial->split = text_of("%dx%dx%d", parts[0], parts[1], parts[2]);
}

void assert_same_bits(Trial plain, const Trial *trials, int count) {
    for (plain.size = 0; plain.size < plain.specimen->size_count; plain.size++) {
        Results expected = trial_run(&plain);
        for (int k = 0; k < count; k++) {
            Trial trial = trials[k];
            trial.size = plain.size;
            if (trial.ranks > 1)
                draw_split(&trial);
            compare(&trial, expected, trial_run(&trial));
        }
    }
}

void assert_follows_definition(Trial trial) {
    for (; trial.size < trial.specimen->size_count; trial.size++) {
        Numbers expected = specimen_evaluate(trial.specimen, trial.size), found = trial_run(&trial).frames;
        cr_assert_eq(found.count, expected.count, "%s", trial_text(&trial));
        size_t k = 0;
        // A last digit of a double may tip the rounding of a field that is stored as f32.
        while (k < found.count && fabs(found.at[k] - expected.at[k]) < 1e-6)
            k++;
        cr_assert_eq(k, found.count, "value %zu is %.17g, not %.17g; %s", k, found.at[k], expected.at[k],
                     trial_text(&trial));
    }
}
