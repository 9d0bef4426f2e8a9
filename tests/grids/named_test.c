// Named grids and `sample`, against exact answers.
#include "support/refusals.h"

TestSuite(named_grids, .init = quick_setup, .fini = support_teardown);

#define NESTED "tests/grids/nested.koshi"

static double shape_at_end(double x, double y) {
    return 1 + 2 * x + 3 * y + x * y + 2;
}

Test(named_grids, exchange_bilinear_fields_exactly_on_any_target_and_ranks_and_resume) {
    Outcome whole = RUN_MODEL(NESTED);
    for (const char *const *name = ARGS("start", "end", "wall"); *name; name++)
        ASSERT_NEAR(report_number(whole, *name), 0, 5e-6);
    ASSERT_NEAR(report_number(whole, "cut"), 2 * shape_at_end(1.98, 1.49), 1e-5);
    ASSERT_NEAR(report_number(whole, "gauge"), shape_at_end(1.5, 1.5), 1e-5);
    ASSERT_NEAR(report_number(whole, "sea"), 2 * 12 * shape_at_end(2, 1.5), 1e-4);
    ASSERT_NEAR(report_number(whole, "land"), 2 * 1.5 * shape_at_end(1.5, 1.75), 1e-4);
    double check = report_number(whole, "check");
    cr_assert_eq(report_number(RUN_MODEL(NESTED, "--target", "gpu", "--ranks", "3"), "check"), check);

    ASSERT_NEAR(report_number(RUN_MODEL(NESTED, "--schedule", "initial=host"), "start"), 0, 5e-6);

    RUN_MODEL(NESTED, "--set", "last=2");
    assert_failure(RUN_KOSHI("run", NESTED, "-o", output_path(""), "--set", "resume=true", "--set", "edge=3"), 1,
                   "x axis runs from 1 to 2");
    cr_assert_eq(report_number(RUN_MODEL(NESTED, "--set", "resume=true"), "check"), check);
    cr_assert_eq(netcdf_variable(output_path("town.nc"), "flooded").count, 4 * 25 * 17);
    cr_assert_eq(netcdf_variable(output_path("line.nc"), "cut").count, 4 * 50);
}

// Each step multiplies a sine wave by 1 - c + c exp(-i k dx), and moves it by the whole cells too.
Test(named_grids, semi_lagrangian_advection_has_its_exact_damping_and_phase) {
    Outcome outcome = RUN_MODEL(scratch_write(
        "m.koshi",
        "grid { cells = [64, 5]; from = [1000, 0]; to = [1001, 1]; periodic = [true, true] }\n"
        "field u = sin(2 * pi * x); field still = u; field v = [2.25 * dx, 0.3]\n"
        "stencil carry { u' = sample(u, position - dt * v); still' = sample(still, position - 0.0 * u * v) }\n"
        "let re = 0.75 + 0.25 * cos(2 * pi * dx); let im = 0.25 * sin(2 * pi * dx)\n"
        "run { dt = 1; advance(steps = 40) { carry() }\n"
        "      let exact = hypot(re, im)^40 * sin(2 * pi * (x - 80 * dx) - 40 * atan2(im, re))\n"
        "      report(error = grid.max(abs(u - exact)), moved = grid.max(abs(still - sin(2 * pi * x)))) }"));
    ASSERT_NEAR(report_number(outcome, "error"), 0, 5e-6);
    ASSERT_NEAR(report_number(outcome, "moved"), 0, 1e-7);
}

// A ray adds up a linear opacity exactly. Particles start evenly, and each batch scores the field as it is then.
Test(named_grids, are_sampled_by_rays_and_particles_as_they_change) {
    const char *model = scratch_write(
        "m.koshi", "grid { cells = [8, 4, 4]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
                   "grid map { cells = [12]; from = [-1]; to = [2] }\n"
                   "field k on map = 2 * x; field seen = 0.0\n"
                   "ray beam { directions = [[1, 0, 0]]; segment { seen' += sample(k, [x]) } }\n"
                   "geometry { from = [0, 0, 0]; to = [1, 1, 1]; low = reflective; high = reflective; fill = fog }\n"
                   "material fog { total = 1.0 }\n"
                   "particle { rate = matter.total; collide { kill() } }\n"
                   "source evenly { position = [random(), random(), random()] }\n"
                   "tally met { score = sample(k, position) }\n"
                   "run { beam(); report(first = grid.max(abs(seen - 2 * x)))\n"
                   "      k' = k + 1; beam(); report(second = grid.max(abs(seen - 2 * x - 1)))\n"
                   "      fixed_source(evenly, histories = 20000, batches = 3) { k' = k + 10 }\n"
                   "      report(met = met.last) }");
    for (const char *const *target = ARGS("cpu", "gpu"); *target; target++) {
        Outcome outcome = RUN_MODEL(model, "--target", *target);
        ASSERT_NEAR(report_number(outcome, "first"), 0, 1e-5);
        ASSERT_NEAR(report_number(outcome, "second"), 0, 1e-5);
        ASSERT_NEAR(report_number(outcome, "met"), 22, 0.02);
    }
}

// The five-point equation is exact for this quadratic, but for the mirror at the walls, which adds dx^2 / 4.
Test(named_grids, take_a_solve_whose_source_is_on_another) {
    Outcome outcome =
        RUN_MODEL(scratch_write("m.koshi", "import \"differences\"; grid rod { cells = [32]; from = [0]; to = [1] }\n"
                                           "grid plate { cells = [4, 4]; from = [0, 0]; to = [1, 1] }\n"
                                           "field f on plate = 4 * y; field u on rod = 0.0; boundary u = -u\n"
                                           "run { solve(u, laplacian(u, 2) + sample(f, [x, 0.5]))\n"
                                           "      report(error = rod.max(abs(u - x * (1 - x) - dx^2 / 4))) }"),
                  "--schedule", "plain");
    ASSERT_NEAR(report_number(outcome, "error"), 0, 1e-5);
}

Test(named_grids, a_call_is_on_the_grid_of_its_own_fields) {
    Outcome outcome = RUN_MODEL(scratch_write(
        "m.koshi",
        "grid { cells = [8]; from = [0]; to = [8] }; grid fine { cells = [4]; from = [2]; to = [4] }\n"
        "field u = 1.0; field f on fine = 1.0; var first = total(f)\n"
        "fn total(e) = grid.sum(e) * dx; fn moment(e, w) = total(e * w); fn taken(e) = sample(e, position)\n"
        "fn copied(e) { field copy = e; return grid.sum(copy) * dx / grid.sum(1) }\n"
        "run { field d = total(f) + u * x; f' = taken(d)\n"
        "      report(all = [first, total(u) + moment(f, x), copied(u) + copied(f), grid.mean(d), fine.dx])\n"
        "      report(cells = fine.max(f, keep = [0])) }"));
    const double all[] = {2, 8 + 30.625, 1 + 2.5, 6, 0.5}, cells[] = {4.25, 4.75, 5.25, 5.75};
    for (size_t k = 0; k < G_N_ELEMENTS(all); k++)
        ASSERT_NEAR(report_array(outcome, "all").at[k], all[k], 1e-6);
    for (size_t k = 0; k < G_N_ELEMENTS(cells); k++)
        ASSERT_NEAR(report_array(outcome, "cells").at[k], cells[k], 1e-6);
}

static const char model[] = "param reach = 0.0; var on = 1\n"
                            "grid { cells = [8, 8]; from = [0, 0]; to = [1, 1] }\n"
                            "grid town { cells = [4, 4]; from = [0, 0]; to = [0.5, 0.5] }\n"
                            "field h = x; field f on town = y\n"
                            "stencil map on town { f' = sample(h, position + reach) }\n"
                            "run { map() }\n";

Test(named_grids, mistakes_are_refused_with_their_cause) {
    const char *const cases[][3] = {
        {"sample(h, position + reach)", "h", "'h' is on the unnamed grid, but this is on the grid 'town'"},
        {"f' = sample(h, position + reach)", "h' = 1", "'h' is on the unnamed grid"},
        {"map on town", "map on city", "unknown grid 'city'"},
        {"map on town", "map on h", "'h' is not a grid"},
        {"position + reach", "[x]", "a point"},
        {"sample(h,", "sample(h * random(),", "can't hold random numbers"},
        {"sample(h,", "sample(h * f,", "'f' is on the grid 'town'"},
        {"map()", "write(\"both\", h, f)", "'f' is on the grid 'town'"},
        {"map()", "report(a = grid.max(f))", "'f' is on the grid 'town'"},
        {"map()", "report(a = town)", "'town' is a grid"},
        {"run { map()", "fn less(e) = x - grid.mean(e); run { h' = less(f)", "'less(f)' is on the grid 'town'"},
        {"map()", "report(a = town.x)", "a grid has no one 'x'"},
        {"map()", "let r = x; f' = r", "'r' is on the unnamed grid"},
        {"map()", "solve(f, f - sample(f, position / 2))", "can't sample 'f' itself"},
        {"grid town", "refine { levels = 1; block = 4; target = 0 }; grid town", "only its unnamed grid"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_refusal(model, cases[k][0], cases[k][1], cases[k][2]);
    const char *path = scratch_write("m.koshi", model);
    assert_failure(RUN_KOSHI("explain", path, "--target", "fpga"), 1, "no named grids");
    expect_stop(RUN_KOSHI("run", path, "-o", scratch_path("out"), "--set", "reach=0.6"), "m.koshi:5:38",
                "of this place is outside the grid");
    path = scratch_write("m.koshi", text_of("%.*s run { write(\"a\", v = f); write(\"a\", v = h) }",
                                            (int)(strstr(model, "run {") - model), model));
    assert_failure(RUN_KOSHI("run", path, "-o", scratch_path("out")), 1, "was begun on another grid");
}
