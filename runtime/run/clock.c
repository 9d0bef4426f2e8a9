// t, dt and step: advance and every.
#include "run/clock.h"
#include "run/turns.h"

#include <float.h>

static const double reached_within = 1e-6; // of dt

// What one stencil, or one var, has taken in the present step.
typedef struct KoshiDtUse {
    struct KoshiDtUse *next;
    int user;
    double last, total; // 0 if it has taken nothing
} KoshiDtUse;

static void change_dt(KoshiRun *run, double dt) {
    if (dt == run->clock->dt)
        return;
    koshi_will_change(run, run->model->dt_trigger);
    run->clock->dt = dt;
}

static bool is_landing(const KoshiRun *run, double dt) {
    const KoshiAdvance *advance = run->advance;
    double left = advance->end - run->clock->t;
    return advance->active && advance->lands && left > reached_within * dt && left < dt;
}

double koshi_cut_step(const KoshiRun *run, double dt) {
    return is_landing(run, dt) ? run->advance->end - run->clock->t : dt;
}

static bool is_dt_used(const KoshiAdvance *advance) {
    return advance->uses && advance->uses->last > 0;
}

void koshi_set_dt(KoshiRun *run, double dt, int site) {
    if (!(dt > 0) || isinf(dt))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "dt must be positive and finite, but at step %lld it is %g",
                   (long long)run->clock->step, dt);
    run->advance->set_site = site;
    run->advance->set_before_use |= run->advance->in_step && !is_dt_used(run->advance);
    double cut = run->advance->in_step ? koshi_cut_step(run, dt) : dt;
    run->advance->wanted_dt = cut < dt ? dt : 0;
    change_dt(run, cut);
}

// A size of 0 is one that the model does not know. Several shares of an earlier dt, such as its halves, make up that
// dt, and are no parts of a longer step.
void koshi_use_step(KoshiRun *run, int user, double dt, bool is_share) {
    dt = dt > 0 ? dt : run->clock->dt;
    KoshiDtUse **link = &run->advance->uses;
    while (*link && (*link)->user != user)
        link = &(*link)->next;
    KoshiDtUse *use = *link ? *link : koshi_keep(run->scope, sizeof *use);
    *link = use->next;
    *use = (KoshiDtUse){run->advance->uses, user, dt, is_share && dt != run->clock->dt ? dt : use->total + dt};
    run->advance->uses = use;
}

// A stencil that is called again after dt has changed has either tried the step anew, or taken it in parts.
static const KoshiDtUse *use_that_differs(const KoshiAdvance *advance, double dt) {
    const KoshiDtUse *use = advance->uses;
    while (use && (use->last == 0 || use->last == dt || fabs(use->total - dt) <= reached_within * dt))
        use = use->next;
    return use;
}

// A dt that is set only after its use is meant for the next step. One that was also set before may be the whole of a
// step that was taken in parts.
static double dt_taken(KoshiRun *run) {
    const KoshiAdvance *advance = run->advance;
    if (!is_dt_used(advance))
        return run->clock->dt;
    double last = advance->uses->last;
    const KoshiDtUse *other = use_that_differs(advance, last);
    if (!use_that_differs(advance, run->clock->dt) && (other || advance->set_before_use))
        return run->clock->dt;
    if (other)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, advance->set_site,
                   "in step %lld some fields took a dt of %g and others one of %g, so the clock can't follow both; set "
                   "dt, and any var that stands for it, before the first stencil that reads them, or after the last",
                   (long long)run->clock->step, other->last, last);
    return last;
}

static void begin_advance(KoshiRun *run, int site) {
    KoshiAdvance *advance = run->advance;
    run->turns->loops++;
    advance->active = true;
    advance->first_step = run->clock->step;
    advance->start = run->clock->t;
    advance->started = koshi_seconds() - run->queue->building;
    advance->site = site;
}

void koshi_advance_steps(KoshiRun *run, int64_t steps, int site) {
    if (steps < 0 || steps > INT64_MAX - run->clock->step)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "advance can't take %lld steps", (long long)steps);
    begin_advance(run, site);
    run->advance->timed = run->advance->lands = false;
    run->advance->last_step = run->clock->step + steps;
}

void koshi_advance_until(KoshiRun *run, double end, bool lands, int site) {
    if (!isfinite(end))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "advance would never reach t = %g", end);
    begin_advance(run, site);
    run->advance->timed = true;
    run->advance->lands = lands;
    run->advance->end = end;
}

static void forget_uses(KoshiAdvance *advance) {
    for (KoshiDtUse *use = advance->uses; use; use = use->next)
        use->last = use->total = 0;
}

bool koshi_advancing(KoshiRun *run) {
    KoshiAdvance *advance = run->advance;
    const KoshiClock *clock = run->clock;
    koshi_between_turns(run);
    // A body that sets dt has not done so before its first step, and the dt that stands may be of any size.
    double margin = advance->lands && clock->step == advance->first_step ? 0 : reached_within * clock->dt;
    if (advance->timed ? clock->t >= advance->end - margin : clock->step >= advance->last_step)
        return false;
    advance->in_step = true;
    advance->set_before_use = false;
    forget_uses(advance);
    if (is_landing(run, clock->dt)) {
        advance->wanted_dt = clock->dt;
        change_dt(run, advance->end - clock->t);
    }
    return true;
}

void koshi_end_step(KoshiRun *run) {
    KoshiAdvance *advance = run->advance;
    KoshiClock *clock = run->clock;
    double before = clock->t, next_dt = clock->dt;
    clock->dt = dt_taken(run);
    run->engine->anchor = koshi_anchor(run->engine);
    advance->reached_before = fmax(advance->reached, before);
    clock->t = koshi_time_after(run->engine, 1);
    clock->step++;
    if (advance->active && advance->lands &&
        fabs(clock->t - advance->end) <= reached_within * clock->dt + 4 * DBL_EPSILON * fabs(advance->end))
        clock->t = advance->end;
    else if (advance->active && advance->timed && before + clock->dt == before)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, advance->site,
                   "at step %lld dt is %g, too small to move t on from %g", (long long)clock->step, clock->dt, before);
    advance->reached = clock->t + reached_within * clock->dt;
    advance->in_step = advance->resumed = false;
    clock->dt = next_dt;
}

// A resumed run rightly passes the loops that it had finished.
static void warn_if_idle(KoshiRun *run) {
    KoshiAdvance *advance = run->advance;
    if (advance->in_step || run->clock->step != advance->first_step || advance->resumed ||
        advance->idle_site == advance->site)
        return;
    advance->idle_site = advance->site;
    const char *place = run->model->sites[advance->site].location;
    if (advance->timed)
        koshi_note(run,
                   "%s: warning: this advance takes no step, as t is already %g and 'until' is %g; to go on for a "
                   "time T, write until = t + T",
                   place, run->clock->t, advance->end);
    else
        koshi_note(run, "%s: warning: this advance takes no step, as 'steps' is 0", place);
}

void koshi_end_advance(KoshiRun *run) {
    warn_if_idle(run);
    forget_uses(run->advance);
    if (run->advance->wanted_dt > 0)
        change_dt(run, run->advance->wanted_dt);
    run->advance->wanted_dt = 0;
    run->advance->active = run->advance->in_step = false;
    koshi_leave_loop(run);
}

bool koshi_every_steps(KoshiRun *run, int64_t steps, int site) {
    if (steps < 1)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "every needs at least 1 step, but is given %lld",
                   (long long)steps);
    return run->clock->step % steps == 0;
}

bool koshi_every_time(KoshiRun *run, double interval, int site) {
    if (!(interval > 0))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "every needs a positive time, but is given %g", interval);
    return floor(run->advance->reached / interval) > floor(run->advance->reached_before / interval);
}
