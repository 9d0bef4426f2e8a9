// Signals to stop. Only a program's own `main` calls these: a model that is embedded leaves signals alone.
#ifndef KOSHI_SIGNALS_H
#define KOSHI_SIGNALS_H

#include "run/run.h"

#include <sys/prctl.h>

// mpirun passes this one on, whereas after SIGTERM it gives its ranks a second to live.
enum { KOSHI_STOP_RANKS = SIGUSR2 };

// SIGXCPU would also dump core.
static inline void koshi_end_by_signal(int number) {
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    raise(number);
}

// Gives what it did before. One that was ignored stays so, as a shell arranges for a job in the background.
static inline struct sigaction koshi_handle_signal(int number, void (*handler)(int)) {
    struct sigaction before = {0};
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    return before;
}

// ---- signals.c: in a generated program
int koshi_execute_stoppably(KoshiRun *run);
int koshi_end_if_stopped(int status); // by the same signal, so that a shell's loop stops too

// ---- crashes.c: in a generated program and in the compiler
void koshi_explain_crashes(const char *name); // that happen while a file is read; the name begins the message

// ---- relay.c: in the parent of mpirun, which then outlives the ranks
void koshi_relay_signals(void);
void koshi_take_relayed_signals(void); // in the child that becomes mpirun
void koshi_end_if_relayed(void);

#endif
