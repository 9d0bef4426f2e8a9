// A launcher's variables are inherited by all that its tasks start, so a count of tasks alone proves nothing.
#include "ranks/launcher.h"

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

// The innermost comes first: mpirun and mpiexec start their own daemons with srun.
static const struct {
    const char *rank, *size;
} launchers[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                 {"PMI_RANK", "PMI_SIZE"},
                 {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

static long number_in(const char *variable) {
    const char *text = getenv(variable);
    return text && *text ? strtol(text, NULL, 10) : -1;
}

// The shell of `srun --pty` has a server too, but the other tasks do not run what is typed there.
static bool has_server(void) {
    bool typed = getenv("SLURM_PTY_PORT") && !getenv("OMPI_COMM_WORLD_RANK");
    return !typed && (getenv("PMIX_NAMESPACE") || getenv("PMI_FD") || getenv("PMI_PORT"));
}

// Without a server, only the first task may run alone. The others stop, so no two run unaware of each other.
KoshiCompany koshi_company(void) {
    if (number_in("KOSHI_ALONE") == 1)
        return KOSHI_ALONE;
    if (number_in("SLURM_TASK_PID") == getpid() && number_in("SLURM_STEP_NUM_TASKS") > 1)
        return KOSHI_SEVERAL;
    for (size_t k = 0; k < sizeof launchers / sizeof *launchers; k++) {
        long rank = number_in(launchers[k].rank), size = number_in(launchers[k].size);
        if (rank >= 0 && size > 0)
            return size > 1 && (rank > 0 || has_server()) ? KOSHI_SEVERAL : KOSHI_ALONE;
    }
    if (number_in("PMIX_RANK") > 0 || number_in("PMI_RANK") > 0)
        return KOSHI_SEVERAL;
    return number_in("PMIX_RANK") == 0 && has_server() ? KOSHI_PERHAPS_SEVERAL : KOSHI_ALONE;
}
