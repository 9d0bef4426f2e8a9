// Prints a run's progress, reports, notes and summary.
#include "program/terminal.h"
#include "output/outputs.h"
#include "run/progress.h"

#include <unistd.h>

enum { BAR_WIDTH = 20 };

static const double quiet_seconds = 1, redraw_seconds = 0.1, log_line_seconds = 10;

static void print_duration(double seconds) {
    long whole = lround(fmin(seconds, 1e9));
    if (whole >= 3600)
        fprintf(stderr, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
    else
        fprintf(stderr, "%ld:%02ld", whole / 60, whole % 60);
}

static void print_rate(double rate, const char *unit) {
    bool giga = rate >= 1e9;
    fprintf(stderr, "%.3g %c%s/s", rate / (giga ? 1e9 : 1e6), giga ? 'G' : 'M', unit);
}

static void show_progress(void *data, const KoshiProgress *progress) {
    KoshiTerminal *terminal = data;
    double pause = terminal->last_shown == 0 ? quiet_seconds
                   : terminal->interactive   ? redraw_seconds
                                             : log_line_seconds;
    if (progress->elapsed - terminal->last_shown < pause)
        return;
    terminal->last_shown = progress->elapsed;
    terminal->bar_shown = terminal->interactive;
    fputs(terminal->interactive ? "\r" : "", stderr);
    if (progress->fraction > 0) {
        int filled = (int)(fmin(progress->fraction, 1) * BAR_WIDTH);
        fprintf(stderr, "[%-*.*s] %3.0f%%  %s %lld  ", BAR_WIDTH, filled, "####################",
                100 * progress->fraction, progress->counts_batches ? "batch" : "step", (long long)progress->count);
    }
    print_rate(progress->rate, progress->unit);
    fputs("  ", stderr);
    print_duration(progress->fraction > 0 ? progress->seconds_left : progress->elapsed);
    fprintf(stderr, " %s%s", progress->fraction > 0 ? "left" : "so far", terminal->interactive ? "\033[K" : "\n");
}

void koshi_terminal_clear(KoshiTerminal *terminal) {
    if (terminal->bar_shown)
        fputs("\r\033[K", stderr);
    terminal->bar_shown = false;
}

static void show_report(void *terminal, const char *name, const char *value) {
    koshi_terminal_clear(terminal);
    printf("%s = %s\n", name, value);
    fflush(stdout);
}

static void show_note(void *terminal, const char *line) {
    koshi_terminal_clear(terminal);
    fprintf(stderr, "%s\n", line);
}

KoshiListener koshi_terminal_listener(KoshiTerminal *terminal, bool print_reports) {
    *terminal = (KoshiTerminal){.interactive = isatty(STDERR_FILENO)};
    return (KoshiListener){show_progress, print_reports ? show_report : NULL, show_note, terminal};
}

void koshi_terminal_summary(const KoshiRun *run) {
    fprintf(stderr, "%s: %.3g s of computing", run->model->name, run->meter->compute_seconds);
    const char *unit;
    double work = koshi_main_work(koshi_milestone(run), &unit);
    if (work > 0) {
        fputs(" at ", stderr);
        print_rate(work / run->meter->compute_seconds, unit);
    }
    fprintf(stderr, " on %s; output is in %s\n", run->device->name, run->outputs->directory);
    const KoshiRanks *ranks = run->ranks;
    if (ranks->count > 1)
        fprintf(stderr,
                "%d ranks: on average %.3g s computing, %.3g s waiting and %.3g s exchanging; imbalance %.1f%%\n",
                ranks->count, ranks->costs.computing / ranks->count, ranks->costs.waiting / ranks->count,
                ranks->costs.exchanging / ranks->count, 100 * koshi_imbalance(ranks));
}
