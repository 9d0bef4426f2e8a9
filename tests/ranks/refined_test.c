// Refined grids on several ranks.
#include "ranks/ways.h"
#include "schedules/trial.h"

#define FOREST "tests/ranks/forest.koshi"

TestSuite(ranks_refined, .init = quick_setup, .fini = support_teardown, .timeout = 600);

static int64_t count_of(Outcome outcome, const char *path) {
    return json_node_get_int(outcome_member(outcome, path));
}

static void expect_conserved_through_regrids(Outcome outcome) {
    cr_expect_geq(report_number(outcome, "changes"), 2);
    for (int k = 0; k < 2; k++)
        ASSERT_NEAR(report_array(outcome, "drift").at[k], 0, 1e-14);
}

// One test, so that the model is built once.
Test(ranks_refined, a_plane_gives_the_same_bits_and_files_in_every_partition) {
    expect_conserved_through_regrids(assert_same_on_ranks(
        ARGS(FOREST), ARGS("--ranks 2", "--ranks 3 --partition trees", "--ranks 4 --partition eighths")));
    expect_conserved_through_regrids(assert_same_on_ranks(ARGS(FOREST, "--set", "subcycle=false"), ARGS("--ranks 3")));
}

Test(ranks_refined, a_volume_gives_the_same_bits_and_files) {
    expect_conserved_through_regrids(assert_same_on_ranks(
        ARGS(FOREST, "--set", "axes=3", "--set", "block=6", "--set", "roots=2", "--set", "steps=3"),
        ARGS("--ranks 3")));
}

static Outcome run_line(const char *ranks, const char *partition, const char *setting, const char *other) {
    return RUN_KOSHI("run", FOREST, "--target", "gpu", "--set", "axes=1", "--ranks", ranks, "--partition", partition,
                     "--set", setting, "--set", other, "-o", scratch_path("out"));
}

static void expect_the_same_cell_to_be_named(const char *where) {
    Outcome alone = run_line("1", "curve", "hole=0.3", where), three = run_line("3", "curve", "hole=0.3", where);
    assert_failure(three, 1, "is NaN in cell [");
    expect_told_once(three, alone.err);
}

// The first round of the first mesh has fewer leaves than there are ranks.
Test(ranks_refined, a_line_gives_the_same_bits_and_faults_and_too_many_ranks_are_refused) {
    expect_conserved_through_regrids(assert_same_on_ranks(
        ARGS(FOREST, "--target", "gpu", "--set", "axes=1", "--set", "roots=2", "--set", "levels=3"),
        ARGS("--ranks 4")));
    expect_the_same_cell_to_be_named("frame_first=false");
    expect_the_same_cell_to_be_named("frame_first=true");
    assert_failure(run_line("3", "trees", "roots=2", "levels=2"), 1,
                   "there are 3 ranks, but the first mesh's trees number only 2, and each rank needs one; use fewer "
                   "ranks, or --partition eighths or curve");
    assert_failure(run_line("2", "curve", "roots=1", "levels=0"), 1, "leaves number only 1");
}

// `ahead` in a halo is made from samples two blocks from the leaf that reads it.
static const char reader[] =
    "grid { cells = [16, 8]; from = [0, 0]; to = [2, 1] }\n"
    "var corner = [0.0, 0.0]\n"
    "field height = read(\"rough.nc\")\n"
    "boundary height = 0\n"
    "field ahead = height@[2, 2]\n"
    "boundary ahead = 0\n"
    "field moved = height\n"
    "stencil pull { moved' = moved + ahead@[1, 1] }\n"
    "refine { levels = 2; block = 2; margin = 0; target = norm(position - corner) < 0.3 ? 2 : 0 }\n"
    "run { pull(); corner = [1.5, 1]; regrid(); pull(); write(\"end\", moved, ahead) }\n";

Test(ranks_refined, each_rank_reads_a_file_for_its_own_blocks_and_their_halos) {
    assert_success(
        RUN_KOSHI("run",
                  scratch_write("rough.koshi", "grid { cells = [64, 32]; from = [0, 0]; to = [2, 1] }\n"
                                               "run { write(\"rough\", height = 1.0 * ((ix * ix + 3 * iy) % 7)) }\n"),
                  "-o", scratch_path("")));
    assert_same_on_ranks(ARGS(scratch_write("reader.koshi", reader)), ARGS("--ranks 3"));
}

// The fine blocks lie in the first trees. A frame takes 29 MB, which is two batches.
static const char sheet[] = "param steps = 0\n"
                            "grid { cells = [512, 256]; from = [0, 0]; to = [2, 1]; periodic = [true, true] }\n"
                            "field u = x * y\n"
                            "stencil spread { u' = (u@[1, 0] + u@[-1, 0] + u@[0, 1] + u@[0, -1]) / 4 }\n"
                            "refine { levels = 1; subcycle = true; margin = 0; target = x < 0.5 ? 1 : 0 }\n"
                            "run {\n"
                            "    advance(steps = steps) { spread() }\n"
                            "    if steps == 0 { write(\"end\", wide = [k * u for k in 0..32]) }\n"
                            "    report(total = grid.integral(u))\n"
                            "}\n";

Test(ranks_refined, memory_falls_with_the_ranks_and_an_exchange_is_one_message_of_halo_cells) {
    const char *model = scratch_write("sheet.koshi", sheet);
    assert_same_on_ranks(ARGS(model), ARGS("--ranks 2"));
    Outcome alone = run_way(ARGS(model, "--set", "steps=1"), "--ranks 1"),
            brief = run_way(ARGS(model, "--set", "steps=1"), "--ranks 2"),
            two = run_way(ARGS(model, "--set", "steps=11"), "--ranks 2");
    cr_expect_lt(count_of(two, "bytes.fields"), count_of(alone, "bytes.fields") * 2 / 3);
    // A step has two exchanges, in which each rank sends one message.
    cr_expect_eq(count_of(two, "ranks.messages") - count_of(brief, "ranks.messages"), 10 * 2 * 2);
    cr_expect_lt(count_of(two, "ranks.bytes"), count_of(two, "work.cell_updates") * (int64_t)sizeof(float) / 20);
}
