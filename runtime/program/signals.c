// How a generated program answers a signal to stop: it goes on to the next place where its files are whole, and in a
// loop that saves, to the next place where it can save.
#include "program/signals.h"
#include "program/interface.h"
#include "run/turns.h"

#include <unistd.h>

// A run that is in one long launch, or in a loop of the host alone, never looks. It is ended once its files are whole.
enum { SECONDS_TO_STOP = 5, SECONDS_TO_SAVE = 300 };

// The last is ignored, so that a limit on the size of files is told as a full disk is.
static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGXCPU, KOSHI_STOP_RANKS, SIGXFSZ};

enum { SIGNALS = sizeof numbers / sizeof *numbers };

static volatile sig_atomic_t caught, seconds_waited, is_impatient;
static KoshiRun *watched;

static void end_unless_busy(int unused) {
    (void)unused;
    int patience = watched->turns->stop_waits && !is_impatient ? SECONDS_TO_SAVE : SECONDS_TO_STOP;
    if (++seconds_waited < patience || watched->turns->at_files || watched->turns->has_backlog)
        alarm(1);
    else
        koshi_end_by_signal(caught);
}

// A second one is no more urgent: `timeout` and batch systems send each process two. After a hang-up, whatever read the
// program's messages may be gone.
static void ask_to_stop(int number) {
    if (!watched)
        return;
    watched->ranks->stop_is_urgent |= number != KOSHI_STOP_RANKS && !watched->turns->stop_waits;
    is_impatient |= number == SIGINT;
    if (caught)
        return;
    caught = number;
    watched->turns->stop_asked = true;
    if (!watched->turns->in_run_block)
        koshi_end_by_signal(number);
    signal(SIGPIPE, SIG_IGN);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_unless_busy, .sa_flags = SA_RESTART}, NULL);
    alarm(1);
}

static void handle_signals(const struct sigaction before[SIGNALS]) {
    for (int k = 0; k < SIGNALS; k++) {
        bool ignores = numbers[k] == SIGXFSZ || before[k].sa_handler == SIG_IGN;
        sigaction(numbers[k],
                  &(struct sigaction){.sa_handler = ignores ? SIG_IGN : ask_to_stop, .sa_flags = SA_RESTART}, NULL);
    }
}

static void start(KoshiRun *run, void *unused) {
    (void)unused;
    if (run->model->run)
        koshi_start(run);
}

static void mask_sigxcpu(int how) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGXCPU);
    sigprocmask(how, &set, NULL);
}

// An OpenCL driver's compiler puts its own handlers in front when it is loaded. They would swallow a SIGXCPU and spoil
// the build, so that signal waits until the kernels are built.
int koshi_execute_stoppably(KoshiRun *run) {
    struct sigaction before[SIGNALS];
    watched = run;
    for (int k = 0; k < SIGNALS; k++)
        sigaction(numbers[k], NULL, &before[k]);
    handle_signals(before);
    mask_sigxcpu(SIG_BLOCK);
    int status = koshi_attempt(run, start, NULL);
    handle_signals(before);
    mask_sigxcpu(SIG_UNBLOCK);
    status = status == KOSHI_OK ? koshi_execute(run) : status;
    for (int k = 0; k < SIGNALS && !caught; k++)
        sigaction(numbers[k], &before[k], NULL);
    if (caught)
        alarm(0);
    watched = NULL; // as the handlers may outlast the run
    return status;
}

int koshi_end_if_stopped(int status) {
    if (caught) {
        fflush(NULL);
        koshi_end_by_signal(caught);
    }
    return status;
}
