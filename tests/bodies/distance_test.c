// `distance_to` in models: on uniform and refined grids, on ranks, across checkpoints, and where it is refused.
#include "bodies/meshes.h"
#include "ranks/ways.h"
#include "support/refusals.h"

TestSuite(distance, .init = quick_setup, .fini = support_teardown);

#define EXACT_BOX "fn box(p) { let gap = abs(p) - [0.5, 0.75, 0.25]; return norm(max(gap, 0)) + min(max(gap), 0) }\n"

static const char *write_box(const char *name, double height) {
    return scratch_stl(name, binary_stl(add_box(new_mesh(), (KoshiVector){0}, (KoshiVector){0.5, 0.75, height})));
}

static const char turned[] =
    "precision = f64\n"
    "param angle = 0.4\n"
    "param scale = 0.7\n"
    "param has_other = false\n"
    "grid { cells = [20, 18, 12]; from = [-1, -1, -1]; to = [1, 1, 1] }\n" EXACT_BOX "var shift = grid.max(x) / 5\n"
    "let place = [cos(angle) * x + sin(angle) * z - shift, y, cos(angle) * z - sin(angle) * x] / scale\n"
    "field plain = has_other ? distance_to(\"absent.stl\") : distance_to(\"box.stl\")\n"
    "field moved = scale * distance_to(\"box.stl\", place)\n"
    "run { report(errors = grid.max(abs([plain - box(position), moved - scale * box(place)]))) }\n";

Test(distance, a_box_is_moved_turned_and_scaled_alike_on_any_ranks) {
    write_box("box.stl", 0.25);
    const char *model = scratch_write("turned.koshi", turned);
    Numbers errors = report_array(assert_same_on_ranks(ARGS(model), ARGS("--ranks 2")), "errors");
    ASSERT_NEAR(errors.at[0], 0, 1e-14);
    ASSERT_NEAR(errors.at[1], 0, 1e-14);
    assert_failure(RUN_KOSHI("run", model, "--set", "has_other=true", "-o", scratch_path("out")), 1, "absent.stl");
    assert_failure(RUN_KOSHI("run", model, "--set", "scale=0", "-o", scratch_path("out")), 1,
                   "can't measure from the place");
}

// The finest cells follow the surface, and those of the next level appear only at the regrid.
static const char refined[] =
    "grid { cells = [32, 32]; from = [-4, -4]; to = [4, 4] }\n" EXACT_BOX "var deepest = 1\n"
    "field distance = distance_to(\"box.stl\", [x, y, 0.125])\n"
    "refine { levels = 2; block = 4; margin = 0\n"
    "    target = abs(distance_to(\"box.stl\", [x, y, 0])) < dx ? deepest : 0 }\n"
    "run { deepest = 2; regrid()\n"
    "    let is_near = abs(box([x, y, 0])) < 0.05\n"
    "    report(found = grid.max([abs(distance - box([x, y, 0.125])), is_near ? 2 - level : 0, -level])) }\n";

Test(distance, a_refined_plane_follows_the_surface_and_measures_on_new_blocks) {
    write_box("box.stl", 0.25);
    Numbers found =
        report_array(assert_same_on_ranks(ARGS(scratch_write("refined.koshi", refined)), ARGS("--ranks 2")), "found");
    ASSERT_NEAR(found.at[0], 0, 1e-6);
    cr_expect_eq(found.at[1], 0, "a cell at the surface is not on the finest level");
    cr_expect_eq(found.at[2], 0, "no cell is left on the base grid");
}

static const char resumed[] =
    "param path = \"box.stl\"\n"
    "param resumes = false\n"
    "grid { cells = [1]; from = [-1]; to = [1] }\n"
    "field depth = -distance_to(path, [x, 0, 0])\n"
    "run { if resumes { load(\"state\") }\n"
    "    save(\"state\"); record(\"depths\", depth = grid.max(depth)); report(depth = grid.max(depth)) }\n";

Test(distance, a_resumed_run_takes_up_a_changed_body_and_no_run_writes_over_one) {
    const char *model = scratch_write("resumed.koshi", resumed);
    write_box("box.stl", 0.25);
    cr_expect_eq(report_number(RUN_MODEL(model), "depth"), 0.25);
    cr_expect_null(strstr(RUN_MODEL(model, "--set", "resumes=true").err, "changed since"));
    write_box("box.stl", 0.125);
    Outcome changed = RUN_MODEL(model, "--set", "resumes=true");
    cr_expect_eq(report_number(changed, "depth"), 0.125);
    cr_expect(strstr(changed.err, "changed since the checkpoint: the data of depth"), "%s", changed.err);
    const char *body = write_box("depths.csv", 0.25);
    assert_failure(RUN_KOSHI("run", model, "--set", text_of("path=%s", body), "-o", scratch_path("")), 1, "depths.csv");
    cr_expect(g_str_has_prefix(read_text(body), "solid part"));
}

static const char sound[] = "grid { cells = [16, 16]; from = [0, 0]; to = [1, 1] }\n"
                            "var offset = 0.0\n"
                            "field u = 0.0\n"
                            "field d = distance_to(\"box.stl\", [x, y, 0])\n"
                            "stencil step_on { u' = u + d }\n"
                            "refine { levels = 1; target = 0 }\n"
                            "run { step_on(); report(top = grid.max(u)) }\n";

Test(distance, a_use_that_cannot_work_says_what_to_write) {
    const char *advice = "declare field distance = distance_to(...)";
    expect_refusal(sound, "u + d", "u + distance_to(\"box.stl\", [x, y, 0])", advice);
    expect_refusal(sound, "max(u)", "max(distance_to(\"box.stl\", [x, y, 0]))", advice);
    expect_refusal(sound, ", [x, y, 0]", "", "write distance_to(path, [x, y, 0])");
    expect_refusal(sound, "[x, y, 0]", "position", "a place is an array of 3 numbers");
    expect_refusal(sound, "[x, y, 0]", "[x, y, u]", "can't depend on fields");
    expect_refusal(sound, "[x, y, 0]", "[x, y, offset]", "a body stays where it starts");
    expect_refusal(sound, "[x, y, 0])", "[x, y, 0])@[1, 0]", "what distance_to gives can't be shifted");
}

Test(distance, a_models_own_function_of_that_name_is_the_one_called) {
    Outcome checked =
        check_changed(sound, "stencil step_on { u' = u + d }",
                      "fn distance_to(name, p) = norm(p)\nstencil step_on { u' = u + distance_to(1, position) }");
    cr_expect_str_empty(assert_success(checked).err);
}
