// Bad models and settings stop at their place, with the numbers and a way out.
#include "schedules/trial.h"
#include "support/refusals.h"

TestSuite(refined_mistakes, .init = quick_setup, .fini = support_teardown);

static const char drift[] = "param n = 8\n"
                            "param levels = 2\n"
                            "param margin = 0\n"
                            "param hole = [9.0, 9.0]\n"
                            "grid { cells = [8, n]; from = [0, 0]; to = [8, 8]; periodic = [true, true] }\n"
                            "field u = x\n"
                            "field k = 0\n"
                            "stencil move { u' = u@[1, 0] / (all(position == hole) ? 0 : 1) }\n"
                            "refine { levels = levels; block = 4; margin = margin; target = x < 3 ? levels : 0 }\n"
                            "transfer u { interpolation = linear }\n"
                            "run { advance(steps = 1) { move(); regrid() }; report(total = grid.sum(u)) }\n";

Test(refined_mistakes, in_the_refine_block_are_refused) {
    expect_refusal(drift, "block = 4", "block = 6",
                   "the 8 cells along x don't divide into blocks of 6; use 6 or 12 cells");
    expect_refusal(drift, "block = 4", "block = 1", "an even number from 2 to 128, but is 1");
    expect_refusal(drift, "block = 4", "block = n", "make that a const");
    expect_refusal(drift, "levels = levels; ", "", "lacks 'levels'");
    expect_refusal(drift, "levels = levels", "levels = 16", "from 0 to 15, but is 16");
    expect_refusal(drift, "margin = margin", "margni = 1", "did you mean 'margin'?");
    expect_refusal(drift, "x < 3 ? levels : 0", "u", "'target' must be an int");
    expect_refusal(drift, "x < 3 ? levels : 0", "floor(random())", "can't be random");
    expect_refusal(drift, "move();", "move(levels = 2);", "'levels' is a range");
    expect_refusal(drift, "move();", "move(levels = 0..k);", "can't differ from cell to cell");
    expect_refusal(drift, "u@[1, 0]", "u@[level, 0]", "this depends on the cell");
}

Test(refined_mistakes, a_reach_wider_than_a_block_is_refused) {
    expect_refusal(drift, "u@[1, 0]", "u@[5, 0]",
                   "a halo of 5 cells, but a block is only 4 wide; make 'block' at least 6");
    expect_refusal(drift, ": 1) }", ": 1); k' = floor(u'@[4, 0]) }", "needs a halo of 5 cells");
    expect_refusal(drift, "grid.sum(u)", "grid.at(u@[0, 4], [1, 1])", "this gauge needs a halo of 5 cells");
    expect_refusal(drift, "x < 3 ? levels : 0", "k@[-7, 0]", "this target needs a halo of 7 cells");
    expect_refusal(drift, "interpolation = linear", "finer = u@[2, 0]", "reads 3 cells away");
}

Test(refined_mistakes, in_a_transfer_are_refused) {
    expect_refusal(drift, "transfer u", "transfer n", "'n' is not a field");
    expect_refusal(drift, "transfer u", "transfer k", "'k' holds no reals");
    expect_refusal(drift, "transfer u", "transfer u { }; transfer u", "'u' has two transfers");
    expect_refusal(drift, "linear", "cubic", "one of constant, linear, limited");
    expect_refusal(drift, "linear }", "own }; fn own(v) = v", "as in fn own(v, offset)");
    expect_refusal(drift, "interpolation = linear", "finer = [u, u]", "'finer' must be a real");
    expect_refusal(drift, "interpolation = linear", "coarser = u@[1, 0]", "'coarser' can't shift a field");
}

static Outcome run_drift(const char *setting) {
    return RUN_KOSHI("run", scratch_write("model.koshi", drift), "--target", "cpu", "--set", setting, "-o",
                     scratch_path("out"));
}

Test(refined_mistakes, in_settings_stop_the_run_and_a_blow_up_names_its_cell_and_level) {
    expect_stop(run_drift("n=10"),
                "model.koshi:9:", "the 10 cells along y don't divide into blocks of 4; use 8 or 12 cells");
    expect_stop(run_drift("margin=5"), "model.koshi:9:", "'margin' is 5, but must be from 0 to the 4 cells of a block");
    expect_stop(run_drift("n=400000000"), "model.koshi:9:", "level 2 would have 1600000000 cells along y");
    expect_stop(run_drift("hole=[2.375, 3.125]"),
                "model.koshi:11:", "'u' is infinite in cell [9, 12] of level 2 (x = 2.375, y = 3.125) at step 1");
    g_setenv("POCL_MEMORY_LIMIT", "1", TRUE);
    expect_stop(run_drift("n=200000000"),
                "model.koshi:9:", "outgrown the device: 100000000 blocks of 16 cells need 19.2 GB");
}

static const char beam[] =
    "grid { cells = [8, 4]; from = [0, 0]; to = [4, 1] }\n"
    "field density = 0.25\n"
    "material air { extinction = 0 }\n"
    "material bone { extinction = 0.5 }\n"
    "geometry { from = [0, 0]; to = [4, 1]; x = vacuum; y = periodic; fill = x < 2 ? air : bone }\n"
    "particle { rate = matter.extinction; majorant = 1; collide { kill() } }\n"
    "source beam { position = [0, random(), 0]; direction = [1, 0, 0] }\n"
    "tally through { on = escape; score = 1 }\n"
    "refine { levels = 1; block = 4; margin = 0; target = matter == bone ? 1 : 0 }\n"
    "run { fixed_source(beam, 2000, 10); report(through = through.mean, fine = grid.integral(level)) }\n";

Test(refined_mistakes, rays_and_particles_that_use_cells_are_refused_and_other_particles_run) {
    expect_refusal(beam, "0.5", "density", "a particle that reads its cell needs a uniform grid");
    expect_refusal(beam, "on = escape", "into = density", "a tally with 'into' needs a uniform grid");
    expect_refusal(beam, "refine {", "ray light { directions = [[1, 0, 0]]; segment { } }; refine {",
                   "a ray needs a uniform grid");
    Outcome outcome = RUN_MODEL(scratch_write("beam.koshi", beam));
    ASSERT_NEAR(report_number(outcome, "through"), exp(-1), 4 * sqrt(0.25 / 20000));
    cr_assert_eq(report_number(outcome, "fine"), 2);
}
