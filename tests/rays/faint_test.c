// Deposits keep their digits down to 1e-24 of the largest.
#include "fpga/emulator.h"
#include "ranks/ways.h"

TestSuite(faint_deposits, .init = quick_setup, .fini = support_teardown);

static const char *const model = "tests/rays/faint.koshi";

// Gives the fields, as text.
static const char *checked_fields(Outcome outcome, double tolerance) {
    for (const char *const *name = ARGS("parallel", "signed", "shaded", "point"); *name; name++) {
        Numbers errors = report_array(outcome, *name);
        for (size_t k = 0; k < errors.count; k++)
            cr_expect_leq(errors.at[k], tolerance, "%s is wrong by %g", *name, errors.at[k]);
    }
    return assert_success(run_command(NULL, ARGS("ncdump", "-p", "9,17", output_path("faint.nc")))).out;
}

Test(faint_deposits, are_right_and_the_same_under_each_schedule) {
    Outcome plain = RUN_MODEL(model, "--target", "cpu", "--schedule", "plain");
    const char *device = json_node_get_string(outcome_member(plain, "device")), *fields = checked_fields(plain, 1e-5);
    cr_assert_str_eq(checked_fields(RUN_MODEL(model, "--device", device, "--target", "cpu"), 1e-5), fields);
    cr_assert_str_eq(checked_fields(RUN_MODEL(model, "--device", device, "--target", "gpu"), 1e-5), fields);
}

Test(faint_deposits, are_right_in_an_array_on_an_fpga) {
    NEED_EMULATOR();
    checked_fields(RUN_MODEL(model, "--target", "fpga", "--schedule", "arrayed,array=1x2x1,tile=2x2x3"), 1e-5);
}

Test(faint_deposits, have_more_digits_in_double_precision) {
    checked_fields(RUN_MODEL(model, "--set", "precision=f64"), 1e-9);
}

Test(faint_deposits, are_the_same_on_several_ranks) {
    assert_same_on_ranks(ARGS(model), ARGS("--ranks 2 --split 1x1x2"));
}
