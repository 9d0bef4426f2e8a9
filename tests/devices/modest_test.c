// OpenCL 1.2 promises neither doubles nor 64-bit atomics, and a device may allow only small work-groups.
#include "support/support.h"

TestSuite(modest_device, .init = quick_setup, .fini = support_teardown);

static void make_device_modest(void) {
    const char *library = scratch_path("modest.so");
    assert_success(run_command(NULL, ARGS("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-DCL_TARGET_OPENCL_VERSION=120",
                                          "tests/devices/preload/modest.c", "-o", library)));
    g_setenv("LD_PRELOAD", library, TRUE);
}

static const char *report_of(const char *const *arguments) {
    return keep(json_to_string(outcome_member(run_model_with(arguments), "report"), FALSE));
}

static void assert_same_report(const char *const *arguments) {
    const char *usual = report_of(arguments);
    make_device_modest();
    const char *modest = report_of(arguments);
    cr_assert_str_eq(modest, usual);
}

Test(modest_device, runs_stencils_with_the_same_bits) {
    assert_same_report(ARGS("dsl/examples/heat.koshi", "--target=gpu", "--set=duration=0.05"));
}

Test(modest_device, runs_particles_with_the_same_bits) {
    assert_same_report(ARGS("dsl/examples/tissue.koshi", "--target=gpu", "--set=histories=500"));
}

Test(modest_device, runs_rays_with_the_same_bits) {
    assert_same_report(ARGS("dsl/examples/shadow.koshi", "--target=gpu", "--set=n=8"));
}

Test(modest_device, runs_a_refined_grid_with_the_same_bits) {
    assert_same_report(ARGS("dsl/examples/sod.koshi", "--target=gpu", "--set=duration=0.005"));
}

Test(modest_device, refuses_double_precision_by_name) {
    const char *model = scratch_write("fine.koshi", "precision = f64\ngrid { cells = [4]; from = [0]; to = [1] }\n"
                                                    "field u = x\nrun { report(most = grid.max(u)) }\n");
    make_device_modest();
    assert_failure(RUN_KOSHI("run", model, "-o", scratch_path("out")), 3, "double precision");
}
