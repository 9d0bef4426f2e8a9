// Random models on refined grids. KOSHI_SEEDS and KOSHI_FIRST_SEED choose how many, and which.
#include "schedules/terms.h"
#include "schedules/trial.h"

#include <glib/gstdio.h>

TestSuite(refined_bits, .init = quick_setup, .fini = support_teardown);

typedef struct {
    Specimen specimen;
    const char *path;
    int block, levels, roots[3];
} Refined;

// A level that lies `pace` times finer takes that many steps in each of the base grid's. Sums are exact, so with
// weights they tell of any bit in any cell.
static const char *loop_text(const Specimen *specimen, int steps) {
    const SpecimenRun *run = &specimen->run;
    const char *calls = "";
    for (int call = 0; call < run->call_count; call++)
        calls = text_of("%ss%d(); ", calls, run->calls[call]);
    return text_of("    %s\n"
                   "    advance(steps = %d * pace) {\n"
                   "        dt = (%s) / pace\n"
                   "        %s\n"
                   "        %s\n"
                   "        every(steps = pace * rest) { regrid() }\n"
                   "        every(steps = %d * pace) { record(\"series\", sums = grid.sum(weighted), near = "
                   "grid.at(state, gauge)) }\n"
                   "    }\n"
                   "    record(\"series\", sums = grid.sum(weighted), near = grid.at(state, gauge))\n",
                   run->prepare < 0 ? "" : text_of("s%d()", run->prepare), steps,
                   run->varies_dt ? "0.05 + 0.01 * (step // pace % 3)" : "0.0625", calls,
                   run->varies_gain ? "if (step + 1) % pace == 0 { gain = cos(step // pace + gain) }" : "",
                   MAX(run->interval, 2));
}

// `reach` deepens the halos and should change nothing else. The ball of fine blocks crosses a side of the grid.
static const char refine_block[] = "const block = 2\nconst reach = 0\n"
                                   "param levels = 1\nparam subcycle = false\nparam everywhere = true\n"
                                   "field far = 0\nboundary far = 0\n"
                                   "let ball = norm(position - [sin(5 * t + 2 * k) * (k + 2) / 2 + k / 2 for k in "
                                   "0..dims]) < 0.1 + 0.5 * norm(spacing)\n"
                                   "refine {\n"
                                   "    levels = levels; block = block; subcycle = subcycle; margin = 0\n"
                                   "    target = everywhere or ball ? levels : far@(reach * unit(0))\n"
                                   "}\n";

// `rest` is the base grid's steps between regrids.
static const char *model_text(const Specimen *specimen, bool refined, int rest) {
    return text_of("%s\n%s"
                   "param pace = 1\nconst rest = %d\n"
                   "const gauge = [[-1, 2, 1][k] / 3 for k in 0..dims]\n"
                   "let weighted = state * (1 + (ix%s%s) %% 13)\n"
                   "run {\n    dt = 0.0625 / pace\n%s    bias = 0.75\n%s    report(cells = grid.sum(1))\n}\n",
                   specimen_declarations(specimen), refined ? refine_block : "", rest,
                   specimen->dims > 1 ? " + 3 * iy" : "", specimen->dims > 2 ? " + 7 * iz" : "",
                   loop_text(specimen, MIN(specimen->run.steps[0], 2 + rest)),
                   loop_text(specimen, MIN(specimen->run.steps[1], 2)));
}

static Outcome build(const char *path, const char *name, const char *target, const char *schedule, int block,
                     int reach) {
    return RUN_KOSHI("build", path, "--target", target, "--schedule", schedule, "-o", scratch_path(name),
                     block ? "--set" : NULL, text_of("block=%d", block), "--set", text_of("reach=%d", reach));
}

// The narrowest block that holds the model's halos, or one a little wider.
static int draw_block(const Refined *refined, GRand *random) {
    int block = 2;
    for (;;) {
        Outcome outcome =
            RUN_KOSHI("build", refined->path, "-o", scratch_path("trial"), "--set", text_of("block=%d", block));
        if (strstr(outcome.err, "lies on faces"))
            cr_skip_test("this random model is staggered, which a refined grid refuses");
        const char *advice = strstr(outcome.err, "make 'block' at least ");
        if (!advice)
            return block + ONE_OF(random, 0, 0, 2, block <= 8 ? block : 0);
        block = (int)g_ascii_strtoll(advice + strlen("make 'block' at least "), NULL, 10);
    }
}

static Refined refined_new(int seed, Family family) {
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)seed);
    Refined refined = {.specimen = *specimen_new(seed, family)};
    int dims = refined.specimen.dims;
    refined.specimen.size_count = MOST_SIZES; // so that `cells` is a param
    for (int axis = 0; axis < dims; axis++)
        refined.specimen.sizes[0][axis] = 64;
    refined.path = scratch_write("refined.koshi", model_text(&refined.specimen, true, 1));
    refined.block = draw_block(&refined, random);
    refined.levels = family == FAMILY_SMALL ? MIN(4 - dims, 2) : dims == 3 && refined.block > 8 ? 1 : MIN(5 - dims, 3);
    for (int axis = 0; axis < dims; axis++) {
        int least = (refined.specimen.sizes[1][axis] - 1) / refined.block + 1;
        int wanted = dims == 3 ? 1 + (axis == seed / 3 % 3) : roll(random, 1, family == FAMILY_SMALL ? 2 : 3);
        refined.roots[axis] = MAX(least, wanted);
    }
    return refined;
}

static const char *program_of(const Refined *refined, const char *path, const char *target, const char *schedule,
                              int reach) {
    const char *name = text_of("%s-%s-%d", target, schedule, path == refined->path);
    Outcome outcome = build(path, name, target, schedule, path == refined->path ? refined->block : 0, reach);
    cr_assert_eq(outcome.status, 0, "%s%s", outcome.err, read_text(path));
    assert_success(run_command(scratch_path(name), ARGS("make", "-s")));
    return scratch_path(text_of("%s/%s", name, path == refined->path ? "refined" : "uniform"));
}

static const char *cells_at(const Refined *refined, int level) {
    Specimen sized = refined->specimen;
    for (int axis = 0; axis < sized.dims; axis++)
        sized.sizes[0][axis] = refined->roots[axis] * refined->block << level;
    return text_of("cells=%s", specimen_cells(&sized, 0));
}

static const char *series_of(const Refined *refined, Outcome outcome) {
    cr_assert_eq(outcome.status, 0, "seed %d: %s%s", refined->specimen.seed, outcome.err, read_text(refined->path));
    const char *series = read_text(output_path("series.csv"));
    g_remove(output_path("series.csv"));
    return text_of("%s%g cells\n", series, report_number(outcome, "cells"));
}

typedef Outcome Runner(const char *const *command);

static Outcome run_natively(const char *const *command) {
    return run_command(NULL, command);
}

// A CPU kernel loads past the end of a row and drops what it finds, which the simulator would take for a race.
// It also gets vectors of bools wrong, so it is given none.
static Outcome run_with_bounds_checked(const char *const *command) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "oclgrind", "--build-options", "-cl-opt-disable", "--max-errors", "3", "--log",
                            scratch_path("oclgrind.log"), NULL);
    g_strv_builder_addv(builder, (const char **)command);
    g_auto(GStrv) whole = g_strv_builder_end(builder);
    return run_command(NULL, (const char *const *)whole);
}

static Outcome run_on_two_ranks(const char *const *command) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "mpirun", "--oversubscribe", "--allow-run-as-root", "-n", "2", NULL);
    g_strv_builder_addv(builder, (const char **)command);
    g_auto(GStrv) whole = g_strv_builder_end(builder);
    return run_command(NULL, (const char *const *)whole);
}

static const char *run_refined(const Refined *refined, const char *program, bool subcycle, bool everywhere,
                               Runner *runner) {
    Outcome outcome =
        runner(ARGS(program, "--json", "-o", scratch_path("out"), "--set", cells_at(refined, 0), "--set",
                    text_of("levels=%d", refined->levels), "--set", subcycle ? "subcycle=true" : "subcycle=false",
                    "--set", everywhere ? "everywhere=true" : "everywhere=false"));
    cr_assert(runner == run_natively || runner == run_on_two_ranks || !*simulation_log(), "seed %d: %s",
              refined->specimen.seed, simulation_log());
    return series_of(refined, outcome);
}

static void assert_same(const Refined *refined, const char *found, const char *expected, const char *what) {
    cr_assert(g_str_equal(found, expected), "seed %d, %s, with block=%d levels=%d %s:\n%s\nfor\n%s\n%s",
              refined->specimen.seed, what, refined->block, refined->levels, cells_at(refined, 0), found, expected,
              read_text(refined->path));
}

static void assert_uniform_when_refined_everywhere(const Refined *refined, const char *program) {
    const char *path = scratch_write("uniform.koshi", model_text(&refined->specimen, false, 1));
    const char *uniform = program_of(refined, path, "cpu", "plain", 0);
    for (int subcycle = 0; subcycle < 2; subcycle++) {
        Outcome outcome = run_command(NULL, ARGS(uniform, "--json", "-o", scratch_path("out"), "--set",
                                                 cells_at(refined, refined->levels), "--set",
                                                 text_of("pace=%d", 1 << subcycle * refined->levels)));
        const char *expected = series_of(refined, outcome);
        assert_same(refined, run_refined(refined, program, subcycle, true, run_natively), expected,
                    subcycle ? "refined everywhere and subcycled" : "refined everywhere");
    }
}

ParameterizedTestParameters(refined_bits, are_those_of_the_uniform_grid_and_of_every_schedule) {
    return seed_range(3);
}

ParameterizedTest(const int *seed, refined_bits, are_those_of_the_uniform_grid_and_of_every_schedule) {
    Refined refined = refined_new(*seed, FAMILY_ANY);
    const char *blocks = program_of(&refined, refined.path, *seed % 2 ? "cpu" : "gpu", "blocks", 0);
    assert_uniform_when_refined_everywhere(&refined, blocks);
    const char *other = program_of(&refined, refined.path, *seed % 2 ? "gpu" : "cpu", "plain", refined.block);
    for (int subcycle = 0; subcycle < 2; subcycle++) {
        const char *expected = run_refined(&refined, other, subcycle, false, run_natively);
        assert_same(&refined, run_refined(&refined, blocks, subcycle, false, run_natively), expected,
                    subcycle ? "refined in part and subcycled" : "refined in part");
        if (refined.roots[0] > 1 || refined.roots[1] > 1 || refined.roots[2] > 1)
            assert_same(&refined, run_refined(&refined, blocks, subcycle, false, run_on_two_ranks), expected,
                        subcycle ? "on two ranks and subcycled" : "on two ranks");
    }
}

ParameterizedTestParameters(refined_bits, come_without_a_race_or_a_bad_access) {
    return seed_range(3);
}

ParameterizedTest(const int *seed, refined_bits, come_without_a_race_or_a_bad_access) {
    Refined refined = refined_new(*seed, FAMILY_SMALL);
    const char *gpu = program_of(&refined, refined.path, "gpu", "blocks", 0);
    const char *cpu = program_of(&refined, refined.path, "cpu", "blocks", 0);
    assert_same(&refined, run_refined(&refined, gpu, *seed % 2, false, run_simulated),
                run_refined(&refined, cpu, *seed % 2, false, run_with_bounds_checked), "simulated");
}

// Blocks wide enough for the steps of a pass, on a mesh that rests for several.
static Refined roomy_new(int seed, Family family) {
    Refined refined = refined_new(seed, family);
    int dims = refined.specimen.dims;
    refined.path = scratch_write("refined.koshi", model_text(&refined.specimen, true, 3));
    refined.block = MIN(refined.block * (dims == 3 || family == FAMILY_SMALL ? 4 : 6), 128);
    refined.levels = MIN(refined.levels, 4 - dims);
    return refined;
}

static const char *ahead_schedule(int seed) {
    return text_of("blocks,steps=%d%s", 2 + seed % 3, seed % 2 ? ",tile=5x4x3" : "");
}

ParameterizedTestParameters(refined_bits, are_the_same_when_leaves_go_ahead) {
    return seed_range(3);
}

ParameterizedTest(const int *seed, refined_bits, are_the_same_when_leaves_go_ahead) {
    Refined refined = roomy_new(*seed, FAMILY_SMALL);
    const char *ahead = program_of(&refined, refined.path, "gpu", ahead_schedule(*seed), 0);
    const char *singly = program_of(&refined, refined.path, "cpu", "blocks", 0);
    for (int subcycle = 0; subcycle < 2; subcycle++) {
        const char *expected = run_refined(&refined, singly, subcycle, false, run_natively);
        assert_same(&refined, run_refined(&refined, ahead, subcycle, false, run_natively), expected,
                    subcycle ? "ahead and subcycled" : "ahead");
        if (refined.roots[0] > 1 || refined.roots[1] > 1 || refined.roots[2] > 1)
            assert_same(&refined, run_refined(&refined, ahead, subcycle, false, run_on_two_ranks), expected,
                        "ahead on two ranks");
    }
}
