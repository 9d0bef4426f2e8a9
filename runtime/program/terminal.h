// What a generated program shows while it runs.
#ifndef KOSHI_TERMINAL_H
#define KOSHI_TERMINAL_H

#include "run/run.h"

typedef struct {
    bool interactive; // standard error is a terminal, so the bar is redrawn in place
    bool bar_shown;
    double last_shown;
} KoshiTerminal;

KoshiListener koshi_terminal_listener(KoshiTerminal *terminal, bool print_reports);
void koshi_terminal_clear(KoshiTerminal *terminal);
void koshi_terminal_summary(const KoshiRun *run);

#endif
