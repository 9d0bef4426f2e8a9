// How a generated program answers Ctrl-C and SIGTERM: it stops at the next place where its files are whole.
#include "program/signals.h"

#include <unistd.h>

// A run that is in one long launch, or in a loop of the host alone, never looks. It is not writing then either.
enum { SECONDS_TO_STOP = 5 };

static const int numbers[] = {SIGINT, SIGTERM, KOSHI_STOP_RANKS, SIGXFSZ};

enum { SIGNALS = sizeof numbers / sizeof *numbers };

static volatile sig_atomic_t caught;
static KoshiRun *watched;

static void end_unless_writing(int unused) {
    (void)unused;
    if (watched->at_files)
        alarm(1);
    else
        koshi_end_by_signal(caught);
}

// A second one is no more urgent: `timeout` and batch systems send each process two.
static void ask_to_stop(int number) {
    watched->stop_is_urgent |= number != KOSHI_STOP_RANKS;
    if (caught)
        return;
    caught = number;
    watched->stop_asked = true;
    if (!watched->in_run_block)
        koshi_end_by_signal(number);
    koshi_handle_signal(SIGALRM, end_unless_writing);
    alarm(SECONDS_TO_STOP);
}

// A limit on the size of files is told as a full disk is.
int koshi_execute_stoppably(KoshiRun *run) {
    struct sigaction before[SIGNALS];
    watched = run;
    for (int k = 0; k < SIGNALS; k++)
        before[k] = koshi_handle_signal(numbers[k], numbers[k] == SIGXFSZ ? SIG_IGN : ask_to_stop);
    int status = koshi_execute(run);
    for (int k = 0; k < SIGNALS; k++)
        sigaction(numbers[k], &before[k], NULL);
    if (caught)
        alarm(0);
    return status;
}

int koshi_end_if_stopped(int status) {
    if (caught) {
        fflush(NULL);
        koshi_end_by_signal(caught);
    }
    return status;
}
