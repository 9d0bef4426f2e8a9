// How far a run has come, and how fast it goes.
#include "run/progress.h"
#include "run/clock.h"

KoshiMilestone koshi_milestone(const KoshiRun *run) {
    return (KoshiMilestone){*run->clock, run->engine->cell_updates, run->meter->histories, run->meter->crossings};
}

double koshi_work_done(KoshiMilestone milestone, KoshiWorkKind kind) {
    return (double)(kind == KOSHI_HISTORIES   ? milestone.histories
                    : kind == KOSHI_CROSSINGS ? milestone.crossings
                                              : milestone.cell_updates);
}

double koshi_main_work(KoshiMilestone milestone, const char **unit) {
    KoshiWorkKind kind = milestone.histories   ? KOSHI_HISTORIES
                         : milestone.crossings ? KOSHI_CROSSINGS
                                               : KOSHI_CELL_UPDATES;
    *unit = koshi_work_unit(kind);
    return koshi_work_done(milestone, kind);
}

void koshi_tell_progress_at(KoshiRun *run, KoshiMilestone done) {
    const KoshiAdvance *advance = run->advance;
    if (!run->listener.progress)
        return;
    double now = koshi_seconds();
    KoshiProgress progress = {.fraction = -1, .elapsed = now - run->meter->run_started, .count = done.clock.step};
    progress.rate = koshi_main_work(done, &progress.unit) / koshi_seconds_computing(run);
    if (advance->goal.active) {
        progress.fraction = advance->goal.timed ? (done.clock.t - advance->start) / (advance->goal.end - advance->start)
                                                : (double)(done.clock.step - advance->goal.first_step) /
                                                      (double)(advance->goal.last_step - advance->goal.first_step);
        progress.seconds_left =
            (now - run->queue->building - advance->started) * (1 - progress.fraction) / progress.fraction;
    }
    run->listener.progress(run->listener.data, &progress);
}

double koshi_seconds_computing(const KoshiRun *run) {
    return koshi_seconds() - run->meter->run_started - run->queue->building - run->meter->on_files;
}
