// Passes a signal to stop on to the ranks, so that whoever waits for `koshi run` finds the files closed.
#include "program/signals.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGXCPU};

enum { SIGNALS = sizeof numbers / sizeof *numbers, SECONDS_TO_INSIST = 2 };

static volatile sig_atomic_t caught;
static volatile time_t first_caught;
static volatile pid_t *launcher; // shared with the child, which alone knows its number in time

// Another Ctrl-C, some seconds after the first signal, does not wait for the ranks.
static void relay(int number) {
    if (!*launcher)
        koshi_end_by_signal(number);
    else if (!caught)
        kill(*launcher, KOSHI_STOP_RANKS);
    else if (number == SIGINT && time(NULL) - first_caught >= SECONDS_TO_INSIST)
        kill(*launcher, SIGKILL);
    first_caught = caught ? first_caught : time(NULL);
    caught = number;
}

void koshi_relay_signals(void) {
    void *shared = mmap(NULL, sizeof *launcher, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    launcher = shared;
    for (int k = 0; k < SIGNALS; k++)
        koshi_handle_signal(numbers[k], relay);
}

// A terminal or a scheduler signals mpirun too, which would kill the ranks a second later, perhaps before they have
// saved. So it hears only what is relayed. It unblocks the signals in its ranks.
void koshi_take_relayed_signals(void) {
    sigset_t relayed;
    if (!launcher)
        return;
    sigemptyset(&relayed);
    for (int k = 0; k < SIGNALS; k++)
        sigaddset(&relayed, numbers[k]);
    sigprocmask(SIG_BLOCK, &relayed, NULL);
    prctl(PR_SET_PDEATHSIG, KOSHI_STOP_RANKS);
    *launcher = getpid();
}

void koshi_end_if_relayed(void) {
    if (launcher)
        *launcher = 0;
    if (caught)
        koshi_end_by_signal(caught);
}
