// Starts a built program, alone or on MPI ranks.
#include "device/devices.h"
#include "driver/driver.h"
#include "program/signals.h"
#include "ranks/launcher.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// mpirun tells of a rank's signal as a shell does.
enum { SIGNAL_STATUS = 128 };

// Ranks share out the cores themselves.
List *mpirun_command(int ranks, Diagnostics *diagnostics) {
    if (koshi_company() == KOSHI_SEVERAL) {
        diagnose_usage(diagnostics,
                       "a launcher has already started several tasks, and each would start %d ranks; "
                       "leave out either the launcher or --ranks",
                       ranks);
        return NULL;
    }
    char *mpirun = g_find_program_in_path("mpirun");
    if (!mpirun)
        return diagnose_system(diagnostics,
                               "--ranks needs Open MPI's mpirun (on Debian or Ubuntu: sudo apt install openmpi-bin)");
    List *words =
        list_of((const char *[]){arena_adopt(mpirun, g_free), "--oversubscribe", "--bind-to", "none", "-n",
                                 text_format("%d", ranks), getuid() == 0 ? "--allow-run-as-root" : NULL, NULL});
    // The program tells of its own failure. This is --quiet, which Open MPI 5 would refuse as an option.
    g_setenv("OMPI_MCA_orte_execute_quiet", "1", false);
    // mpirun loads OpenCL too, and the Khronos loader then cuts up the list that ranks would inherit.
    const char *drivers = g_getenv(KOSHI_DRIVER_LIST);
    if (drivers) {
        list_add(words, "-x");
        list_add(words, text_format(KOSHI_DRIVER_LIST "=%s", drivers));
    }
    return words;
}

int become_program(List *command) {
    execv(list_at(command, 0), (char **)command->pdata);
    fprintf(stderr, "koshi: error: cannot run '%s': %s\n", (const char *)list_at(command, 0), g_strerror(errno));
    return KOSHI_SYSTEM_FAULT;
}

static void end_with_parent(void *unused) {
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    koshi_take_relayed_signals();
}

// A rank that is killed can't say so itself.
int watch_ranks(List *command) {
    GError *error = NULL;
    int outcome;
    koshi_relay_signals();
    if (!g_spawn_sync(NULL, (char **)command->pdata, NULL, G_SPAWN_DEFAULT, end_with_parent, NULL, NULL, NULL, &outcome,
                      &error)) {
        fprintf(stderr, "koshi: error: %s\n", error->message);
        g_error_free(error);
        return KOSHI_SYSTEM_FAULT;
    }
    koshi_end_if_relayed();
    if (WIFEXITED(outcome) && WEXITSTATUS(outcome) <= SIGNAL_STATUS)
        return WEXITSTATUS(outcome);
    int cause = WIFEXITED(outcome) ? WEXITSTATUS(outcome) - SIGNAL_STATUS : WTERMSIG(outcome);
    fprintf(stderr, "koshi: error: %s ended by signal %d (%s), so the run has stopped%s\n",
            WIFEXITED(outcome) ? "a rank was" : "mpirun was", cause, g_strsignal(cause),
            cause == SIGKILL ? "; the system does that when memory runs out" : "");
    return KOSHI_SYSTEM_FAULT;
}
