// HDF5 and GDAL trust what a file says, so a damaged file can crash them. Nothing can safely go on after that, but the
// process can name the file before it ends.
#include "files/common.h"
#include "program/signals.h"

#include <unistd.h>

static const int numbers[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};

enum { SIGNALS = sizeof numbers / sizeof *numbers };

static struct sigaction before[SIGNALS];
static const char *program;

// Any other crash goes to the earlier handler: a fault happens again on return, and a signal that was sent is sent
// again.
static void explain(int number, siginfo_t *about, void *unused) {
    (void)unused;
    if (koshi_file_being_read) {
        const char *const words[] = {program, ": error: cannot read ", koshi_file_being_read,
                                     ": it is probably damaged, as the library that reads it has crashed\n", NULL};
        for (const char *const *word = words; *word && write(STDERR_FILENO, *word, strlen(*word)) >= 0; word++)
            continue;
        _exit(KOSHI_MODEL_FAULT);
    }
    for (int k = 0; k < SIGNALS; k++)
        sigaction(numbers[k], &before[k], NULL);
    if (about->si_code <= 0)
        raise(number);
}

void koshi_explain_crashes(const char *name) {
    program = name;
    for (int k = 0; k < SIGNALS; k++)
        sigaction(numbers[k], &(struct sigaction){.sa_sigaction = explain, .sa_flags = SA_SIGINFO}, &before[k]);
}
