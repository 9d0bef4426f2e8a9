// What the language says of transfers, targets, levels and files on a refined grid.
#include "schedules/trial.h"

TestSuite(refined_rules, .init = quick_setup, .fini = support_teardown);

enum { FLAT, SLOPED, LIMITED, CURVED, SCALED, COUNT, FLAG, VISITS, FIXED, DERIVED, STATE };

static void expect_state(const double *found, const double expected[STATE], double x) {
    for (int k = 0; k < STATE; k++)
        cr_expect_lt(fabs(found[k] - expected[k]), 1e-13, "state[%d] at %g is %g, not %g", k, x, found[k], expected[k]);
}

// The parent holds its centre's square. At the wall a linear slope is one-sided, and a limited one is flat.
static void expect_child(const double *found, int child) {
    int cell = child / 2;
    double x = child / 2.0 + 0.25, centre = cell + 0.5, parent = centre * centre;
    expect_state(found,
                 (double[]){[FLAT] = 2 * parent,
                            [SLOPED] = parent + (x - centre) * (cell ? 2 * centre : 2),
                            [LIMITED] = parent + (x - centre) * 2 * cell,
                            [CURVED] = x * x,
                            [SCALED] = 10 * parent + 1,
                            [COUNT] = cell,
                            [FLAG] = cell == 2,
                            [FIXED] = 2 * x * x,
                            [DERIVED] = 3 * x * x + 1},
                 x);
}

static void expect_base_cell(const double *found, int cell) {
    double x = cell + 0.5, square = x * x;
    bool was_fine = cell < 4;
    expect_state(found,
                 (double[]){[FLAT] = 2 * square,
                            [SLOPED] = square,
                            [LIMITED] = square,
                            [CURVED] = square + was_fine / 16.0,
                            [SCALED] = was_fine ? 10 * square + 2 : square,
                            [COUNT] = was_fine ? 2 * cell + 1 : cell,
                            [FLAG] = cell == 2,
                            [VISITS] = was_fine,
                            [FIXED] = 2 * square,
                            [DERIVED] = 3 * square},
                 x);
}

Test(refined_rules, fields_change_level_by_their_transfers_and_reductions_see_only_leaves) {
    Outcome outcome = RUN_MODEL("tests/refine/transfers.koshi");
    for (int k = 0; k < 8; k++) {
        expect_child(report_array(outcome, "fine").at + (size_t)k * STATE, k);
        expect_base_cell(report_array(outcome, "coarse").at + (size_t)k * STATE, k);
    }
    cr_expect_eq(report_number(outcome, "cells"), 8 + 4);
    cr_expect_eq(report_number(outcome, "sum"), 28 + 22);
    cr_expect_eq(report_number(outcome, "integral"), 28 * 0.5 + 22);
    cr_expect_eq(report_number(outcome, "mean"), 0.5 / 8);
    cr_expect_eq(report_number(outcome, "least"), 0.5);
    cr_expect_eq(report_number(outcome, "most"), 7 + 16);
    cr_expect_arr_eq(report_array(outcome, "base").at, ((double[]){8, 1, 0}), sizeof(double[3]));
}

#define MOVING "tests/refine/moving.koshi"

static void expect_steps_by_level(bool subcycle) {
    Outcome outcome = RUN_MODEL(MOVING, "--set", subcycle ? "subcycle=true" : "subcycle=false", "--set", "steps=0");
    const double *once = report_array(outcome, "once").at, *stepped = report_array(outcome, "stepped").at;
    for (size_t level = 0; level < 4; level++) {
        double pace = subcycle ? 1 << level : 1, calls = 1 + (level == 1 || level == 2);
        cr_expect(once[2 * level] == calls && once[2 * level + 1] == calls / pace, "level %zu", level);
        cr_expect(stepped[2 * level] == calls + pace + 1 && stepped[2 * level + 1] == calls / pace + 2, "level %zu",
                  level);
    }
}

// One test, so that the model is built once.
Test(refined_rules, only_the_steps_of_a_loop_subcycle_and_a_margin_keeps_a_moving_spot_fine) {
    expect_steps_by_level(false);
    expect_steps_by_level(true);

    Outcome outcome = RUN_MODEL(MOVING);
    cr_expect_eq(report_number(outcome, "coarsest"), 3);
    cr_expect_eq(report_number(outcome, "finest"), 3);
    cr_expect_eq(report_number(outcome, "left_behind"), 0);
    cr_expect_lt(report_number(outcome, "most_cells"), 128 * 128 / 8.0);
    cr_expect_lt(report_number(RUN_MODEL(MOVING, "--set", "margin=0"), "coarsest"), 3);
}

Test(refined_rules, a_uniform_grid_is_level_0_and_never_changes) {
    const char *model = scratch_write("uniform.koshi", "grid { cells = [5]; from = [0]; to = [1] }\n"
                                                       "field u = 0\n"
                                                       "stencil add { u' = u + 1 + level }\n"
                                                       "transfer u { finer = 0 }\n"
                                                       "run { add(levels = 0..2); regrid(); add(levels = 1..3)\n"
                                                       "      report(total = grid.sum(u)) }\n");
    cr_assert_eq(report_number(RUN_MODEL(model), "total"), 5);
}

Test(refined_rules, a_halo_follows_a_var_that_its_transfer_reads) {
    const char *model = scratch_write(
        "gain.koshi", "var gain = 1.0\n"
                      "grid { cells = [8]; from = [0]; to = [8]; periodic = [true] }\n"
                      "field u = 1.0\n"
                      "stencil pull { u' = u@[1] }\n"
                      "transfer u { finer = gain * u }\n"
                      "refine { levels = 1; block = 4; margin = 0; target = x < 4 ? 1 : 0 }\n"
                      "run { report(before = grid.max(u@[1])); gain = 3; pull(); report(after = grid.max(u)) }\n");
    Outcome outcome = RUN_MODEL(model);
    cr_assert(report_number(outcome, "before") == 1 && report_number(outcome, "after") == 3, "%s", outcome.out);
}

enum { FILE_CELLS = 32 };

// Every cell differs from the mean of those near it, so only the file itself can give it.
static void write_rough_file(void) {
    const char *model =
        scratch_write("rough.koshi", text_of("grid { cells = [%d, %d]; from = [0, 0]; to = [1, 2] }\n"
                                             "run { write(\"rough\", height = 1.0 * ((ix * ix + 3 * iy) %% 7)) }\n",
                                             FILE_CELLS, FILE_CELLS));
    RUN_MODEL(model);
}

Test(refined_rules, each_block_samples_a_file_at_its_own_cells) {
    write_rough_file();
    const char *model = scratch_write(
        "reader.koshi",
        "grid { cells = [8, 8]; from = [0, 0]; to = [1, 2] }\n"
        "var corner = [0.0, 0.0]\n"
        "field height = read(\"out/rough.nc\")\n"
        "boundary height = 0\n"
        "field ahead = height@[1, 0]\n"
        "field moved = height\n"
        "stencil pull { moved' = height@[0, 1] }\n"
        "refine { levels = 2; block = 4; margin = 0; target = norm(position - corner) < 0.3 ? 2 : 0 }\n"
        "let exact = ix < nx and iy < ny ? (ix * ix + 3 * iy) % 7 : 0\n"
        "let misses = level == 2 ? abs([height - exact, ahead - exact@[1, 0], moved - exact@[0, 1]]) : [0, 0, 0]\n"
        "run {\n"
        "    pull(); report(first = grid.max(misses), before = grid.at(level, [1, 2]))\n"
        "    corner = [1, 2]; regrid()\n"
        "    pull(); report(later = grid.max(misses), after = grid.at(level, [1, 2]))\n"
        "}\n");
    Outcome outcome = RUN_MODEL(model);
    cr_assert(report_number(outcome, "before") == 0 && report_number(outcome, "after") == 2);
    for (int k = 0; k < 3; k++) {
        ASSERT_NEAR(report_array(outcome, "first").at[k], 0, 0);
        ASSERT_NEAR(report_array(outcome, "later").at[k], 0, 0);
    }
}

static const char pond[] =
    "param levels = 1\n"
    "grid { cells = [4, 2]; from = [0, 0]; to = [4, 2] }\n"
    "field u = [x^2, y]\n"
    "field steps = 0\n"
    "stencil count { steps' = steps + 1 }\n"
    "refine { levels = levels; block = 2; subcycle = true; margin = 0; target = x < 2 ? 9 : 0 }\n";

// The mean of x^2 over the four cells of level 2 is the centre's square and 5/64.
Test(refined_rules, the_c_interface_gets_means_on_the_base_grid_and_cannot_put) {
    const char *directory = scratch_path("built");
    assert_success(RUN_KOSHI("build", scratch_write("pond.koshi", pond), "-o", directory));
    scratch_write("built/host.c",
                  "#include \"pond.h\"\n#include <assert.h>\n#include <stdio.h>\n"
                  "int main(void) {\n"
                  "    pond_model *pond = pond_create();\n"
                  "    double u[16], steps[8];\n"
                  "    assert(!pond_set(pond, \"levels\", \"2\") && !pond_advance(pond, \"count\", 3));\n"
                  "    assert(pond_put(pond, \"u\", u, 16) == 2);\n"
                  "    puts(pond_error(pond));\n"
                  "    assert(!pond_get(pond, \"u\", u, 16) && !pond_get(pond, \"steps\", steps, 8));\n"
                  "    printf(\"%g %g %g %g %g\\n\", u[1], u[8], u[15], steps[0], steps[7]);\n"
                  "    pond_destroy(pond);\n"
                  "}\n");
    assert_success(run_command(directory, ARGS("make", "host")));
    Outcome outcome = assert_success(run_command(directory, ARGS("./host")));
    cr_assert(strstr(outcome.out, "refined") && g_str_has_suffix(outcome.out, "\n2.32812 0.5 1.5 12 6\n"), "%s",
              outcome.out);
}

static const char string[] = "import \"differences\"\nprecision = f64\n"
                             "grid { cells = [32]; from = [0]; to = [1]; periodic = [true] }\n"
                             "refine { levels = 2; block = 8; subcycle = true; margin = 0; target = x < 0.2 ? 2 : 0 }\n"
                             "field u = cos(2 * pi * x); field v = 0.0\n"
                             "stencil wave { u' = u + dt * v; v' = v + dt * laplacian(u', 2) }\n";

// After ten and a half periods the string is upside down.
Test(refined_rules, the_c_interface_takes_whole_steps_of_a_wave) {
    for (const char *const *run = ARGS("", "run { dt = dx / 2; advance(steps = 1) { wave() } }\n"); *run; run++) {
        const char *directory = scratch_path(**run ? "with_run" : "without");
        assert_success(RUN_KOSHI("build", scratch_write("cord.koshi", text_of("%s%s", string, *run)), "-o", directory));
        scratch_write(text_of("%s/host.c", **run ? "with_run" : "without"),
                      "#include \"cord.h\"\n#include <assert.h>\n#include <stdio.h>\n"
                      "int main(void) {\n"
                      "    cord_model *cord = cord_create();\n"
                      "    double u[32], dt = 0.875 / 32;\n"
                      "    assert(!cord_put(cord, \"dt\", &dt, 1) && !cord_advance(cord, \"wave\", 384));\n"
                      "    assert(!cord_get(cord, \"u\", u, 32));\n"
                      "    printf(\"%g\\n\", u[16]);\n"
                      "    cord_destroy(cord);\n"
                      "}\n");
        assert_success(run_command(directory, ARGS("make", "host")));
        ASSERT_NEAR(g_ascii_strtod(assert_success(run_command(directory, ARGS("./host"))).out, NULL), 1, 0.05);
    }
}

// The left half is wanted in one regrid of every five, until the thirtieth.
static const char flickering[] =
    "param patience = 0\n"
    "var wanted = false\n"
    "grid { cells = [8]; from = [0]; to = [8] }\n"
    "field u = 1.0\n"
    "refine { levels = 1; block = 4; margin = 0; patience = patience\n"
    "         target = wanted and x < 4 ? 1 : 0 }\n"
    "run {\n"
    "    var fine = 0\n"
    "    for k in 0..60 { wanted = k < 30 and k % 5 == 0; regrid(); fine += grid.max(level) }\n"
    "    report(fine)\n"
    "}\n";

Test(refined_rules, patience_keeps_a_block_that_is_wanted_again_and_again) {
    const char *model = scratch_write("model.koshi", flickering);
    cr_expect_eq(report_number(RUN_MODEL(model, "--set", "patience=3"), "fine"), 6);
    // Regrid 0, then 5 to 25, then twice the gap of four.
    cr_expect_eq(report_number(RUN_MODEL(model, "--set", "patience=4"), "fine"), 1 + 21 + 8);
}
