// Variables that a launcher left in the environment, against tasks that it has really started.
#include "support/support.h"

TestSuite(ranks_launchers, .init = quick_setup, .fini = support_teardown, .timeout = 300);

// In the settings, $$ is the process of the run itself.
static Outcome run_with(const char *settings, const char *options) {
    scratch_write("m.koshi", "grid { cells = [8]; from = [0]; to = [8] }\nrun { report(total = grid.sum(x)) }\n");
    const char *script = text_of("exec env %s \"$0\" run m.koshi %s", settings, options);
    return run_command(scratch_path(""), ARGS("sh", "-c", script, koshi_path()));
}

Test(ranks_launchers, inherited_variables_leave_a_plain_run_alone) {
    const char *const *inherited =
        ARGS("SLURM_STEP_NUM_TASKS=4", "PMI_SIZE=4", "OMPI_COMM_WORLD_SIZE=4", "PMI_SIZE=4 PMI_RANK=0",
             "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_TASK_PID=1",
             "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_PTY_PORT=1 PMIX_NAMESPACE=slurm PMIX_RANK=0",
             "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 SLURM_TASK_PID=$$ KOSHI_ALONE=1");
    for (; *inherited; inherited++)
        cr_expect_str_eq(assert_success(run_with(*inherited, "")).out, "total = 32.0\n", "%s", *inherited);
}

Test(ranks_launchers, tasks_that_cannot_reach_each_other_do_not_run) {
    const char *const *started = ARGS("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_TASK_PID=$$",
                                      "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=1 SLURM_TASK_PID=1",
                                      "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 PMI_SIZE=4 PMI_RANK=2");
    for (; *started; started++)
        assert_failure(run_with(*started, ""), 3, "the launcher started several tasks");
    assert_failure(run_with("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=1", "--ranks 2"), 2, "each would start 2 ranks");
}

Test(ranks_launchers, ranks_join_through_a_script_and_without_a_count) {
    const char *launcher = "SLURM_STEP_NUM_TASKS=1 mpirun --oversubscribe --allow-run-as-root -n 2";
    for (const char *const *task = ARGS("sh -c '\"$0\" \"$@\"; exit'", "env -u OMPI_COMM_WORLD_SIZE"); *task; task++)
        cr_expect_str_eq(assert_success(run_with(text_of("%s %s", launcher, *task), "")).out, "total = 32.0\n");
}
