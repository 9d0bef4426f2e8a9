// Passes a signal to stop on to the ranks, so that whoever waits for `koshi run` finds the files closed.
#include "program/signals.h"

#include <sys/mman.h>
#include <unistd.h>

static volatile sig_atomic_t caught;
static volatile pid_t *launcher; // shared with the child, which alone knows its number in time

static void relay(int number) {
    if (!*launcher)
        koshi_end_by_signal(number);
    else if (!caught)
        kill(*launcher, KOSHI_STOP_RANKS);
    caught = number;
}

void koshi_relay_signals(void) {
    void *shared = mmap(NULL, sizeof *launcher, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    launcher = shared;
    koshi_handle_signal(SIGINT, relay);
    koshi_handle_signal(SIGTERM, relay);
    koshi_handle_signal(SIGHUP, relay);
    koshi_handle_signal(SIGXCPU, relay);
}

void koshi_take_relayed_signals(void) {
    if (launcher)
        *launcher = getpid();
}

void koshi_end_if_relayed(void) {
    if (launcher)
        *launcher = 0;
    if (caught)
        koshi_end_by_signal(caught);
}
