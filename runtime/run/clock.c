// t, dt and step: advance and every.
#include "run/run.h"

static const double reached_within = 1e-6; // of dt

static void change_dt(KoshiRun *run, double dt) {
    if (dt == run->clock->dt)
        return;
    koshi_will_change(run, run->model->dt_trigger);
    run->clock->dt = dt;
}

static bool is_landing(const KoshiRun *run, double dt) {
    const KoshiAdvance *advance = &run->advance;
    double left = advance->end - run->clock->t;
    return advance->active && advance->lands && left > reached_within * dt && left < dt;
}

void koshi_set_dt(KoshiRun *run, double dt, int site) {
    if (!(dt > 0) || isinf(dt))
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "dt must be positive and finite, but at step %lld it is %g",
                   (long long)run->clock->step, dt);
    bool lands = run->advance.in_step && is_landing(run, dt);
    run->advance.wanted_dt = lands ? dt : 0;
    change_dt(run, lands ? run->advance.end - run->clock->t : dt);
}

static void begin_advance(KoshiRun *run, int site) {
    KoshiAdvance *advance = &run->advance;
    run->loops++;
    advance->active = true;
    advance->first_step = run->clock->step;
    advance->start = run->clock->t;
    advance->started = koshi_seconds() - run->building;
    advance->site = site;
}

void koshi_advance_steps(KoshiRun *run, int64_t steps, int site) {
    if (steps < 0 || steps > INT64_MAX - run->clock->step)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "advance can't take %lld steps", (long long)steps);
    begin_advance(run, site);
    run->advance.timed = run->advance.lands = false;
    run->advance.last_step = run->clock->step + steps;
}

void koshi_advance_until(KoshiRun *run, double end, bool lands, int site) {
    if (!isfinite(end))
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "advance would never reach t = %g", end);
    begin_advance(run, site);
    run->advance.timed = true;
    run->advance.lands = lands;
    run->advance.end = end;
}

bool koshi_advancing(KoshiRun *run) {
    KoshiAdvance *advance = &run->advance;
    const KoshiClock *clock = run->clock;
    koshi_between_turns(run);
    // A body that sets dt has not done so before its first step, and the dt that stands may be of any size.
    double margin = advance->lands && clock->step == advance->first_step ? 0 : reached_within * clock->dt;
    if (advance->timed ? clock->t >= advance->end - margin : clock->step >= advance->last_step)
        return false;
    advance->in_step = true;
    if (is_landing(run, clock->dt)) {
        advance->wanted_dt = clock->dt;
        change_dt(run, advance->end - clock->t);
    }
    return true;
}

static KoshiClock anchor_of(const KoshiRun *run) {
    const KoshiClock *clock = run->clock, *anchor = &run->advance.anchor;
    bool holds = anchor->dt == clock->dt && anchor->t + (double)(clock->step - anchor->step) * anchor->dt == clock->t;
    return holds ? *anchor : *clock;
}

double koshi_time_after(const KoshiRun *run, double steps) {
    KoshiClock anchor = anchor_of(run);
    return anchor.t + ((double)(run->clock->step - anchor.step) + steps) * anchor.dt;
}

void koshi_end_step(KoshiRun *run) {
    KoshiAdvance *advance = &run->advance;
    KoshiClock *clock = run->clock;
    advance->anchor = anchor_of(run);
    double before = clock->t;
    advance->reached_before = fmax(advance->reached, before);
    clock->t = koshi_time_after(run, 1);
    clock->step++;
    if (advance->active && advance->lands && clock->t >= advance->end - reached_within * clock->dt)
        clock->t = advance->end;
    else if (advance->active && advance->timed && before + clock->dt == before)
        koshi_fail(run, KOSHI_MODEL_FAULT, advance->site, "at step %lld dt is %g, too small to move t on from %g",
                   (long long)clock->step, clock->dt, before);
    advance->reached = clock->t + reached_within * clock->dt;
    advance->in_step = false;
}

void koshi_end_advance(KoshiRun *run) {
    if (run->advance.wanted_dt > 0)
        change_dt(run, run->advance.wanted_dt);
    run->advance.wanted_dt = 0;
    run->advance.active = run->advance.in_step = false;
    koshi_leave_loop(run);
}

bool koshi_every_steps(KoshiRun *run, int64_t steps, int site) {
    if (steps < 1)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "every needs at least 1 step, but is given %lld", (long long)steps);
    return run->clock->step % steps == 0;
}

bool koshi_every_time(KoshiRun *run, double interval, int site) {
    if (!(interval > 0))
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "every needs a positive time, but is given %g", interval);
    return floor(run->advance.reached / interval) > floor(run->advance.reached_before / interval);
}
