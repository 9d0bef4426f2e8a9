// t, dt and step: advance and every.
#include "run/clock.h"
#include "run/turns.h"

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

double koshi_cut_step(const KoshiRun *run, double dt) {
    return koshi_step_within(run->advance->goal, run->clock->t, dt);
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

// `every` counts from the new time, as it does from the start of a run.
void koshi_set_clock(KoshiRun *run, double t, int64_t step, int site) {
    if (!isfinite(t) || step < 0)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                   "t must be finite and step at least 0, but they would be %g and %lld", t, (long long)step);
    koshi_will_change(run, ~(KoshiTriggers)0);
    if (t != run->clock->t)
        run->advance->reached = t + KOSHI_REACHED_WITHIN * fmin(run->clock->dt, fabs(t));
    run->clock->t = t;
    run->clock->step = step;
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
    while (use && (use->last == 0 || use->last == dt || fabs(use->total - dt) <= KOSHI_REACHED_WITHIN * dt))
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
    advance->goal.active = true;
    advance->goal.first_step = run->clock->step;
    advance->start = run->clock->t;
    advance->started = koshi_seconds() - run->queue->building;
    advance->site = site;
}

void koshi_advance_steps(KoshiRun *run, int64_t steps, int site) {
    if (steps < 0 || steps > INT64_MAX - run->clock->step)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "advance can't take %lld steps", (long long)steps);
    begin_advance(run, site);
    run->advance->goal.timed = run->advance->goal.lands = false;
    run->advance->goal.last_step = run->clock->step + steps;
}

void koshi_advance_until(KoshiRun *run, double end, bool lands, int site) {
    if (!isfinite(end))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "advance would never reach t = %g", end);
    begin_advance(run, site);
    run->advance->goal.timed = true;
    run->advance->goal.lands = lands;
    run->advance->goal.end = end;
}

static void forget_uses(KoshiAdvance *advance) {
    for (KoshiDtUse *use = advance->uses; use; use = use->next)
        use->last = use->total = 0;
}

bool koshi_advancing(KoshiRun *run) {
    KoshiAdvance *advance = run->advance;
    const KoshiClock *clock = run->clock;
    koshi_between_turns(run);
    if (koshi_is_at_goal(advance->goal, *clock))
        return false;
    advance->in_step = true;
    advance->set_before_use = false;
    forget_uses(advance);
    if (koshi_cut_step(run, clock->dt) < clock->dt) {
        advance->wanted_dt = clock->dt;
        change_dt(run, koshi_cut_step(run, clock->dt));
    }
    return true;
}

void koshi_end_step(KoshiRun *run) {
    KoshiAdvance *advance = run->advance;
    KoshiClock *clock = run->clock;
    double before = clock->t, next_dt = clock->dt;
    clock->dt = dt_taken(run);
    advance->reached_before = fmax(advance->reached, before);
    koshi_move_clock(advance->goal, &run->engine->anchor, clock);
    if (advance->goal.active && advance->goal.timed && before + clock->dt == before &&
        !koshi_has_landed(advance->goal, *clock))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, advance->site,
                   "at step %lld dt is %g, too small to move t on from %g", (long long)clock->step, clock->dt, before);
    advance->reached = koshi_time_reached(*clock);
    advance->in_step = advance->resumed = false;
    clock->dt = next_dt;
}

// A resumed run rightly passes the loops that it had finished.
static void warn_if_idle(KoshiRun *run) {
    KoshiAdvance *advance = run->advance;
    if (advance->in_step || run->clock->step != advance->goal.first_step || advance->resumed ||
        advance->idle_site == advance->site)
        return;
    advance->idle_site = advance->site;
    const char *place = run->model->sites[advance->site].location;
    if (advance->goal.timed)
        koshi_note(run,
                   "%s: warning: this advance takes no step, as t is already %g and 'until' is %g; to go on for a "
                   "time T, write until = t + T",
                   place, run->clock->t, advance->goal.end);
    else
        koshi_note(run, "%s: warning: this advance takes no step, as 'steps' is 0", place);
}

void koshi_end_advance(KoshiRun *run) {
    warn_if_idle(run);
    forget_uses(run->advance);
    if (run->advance->wanted_dt > 0)
        change_dt(run, run->advance->wanted_dt);
    run->advance->wanted_dt = 0;
    run->advance->goal.active = run->advance->in_step = false;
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
    return koshi_passes_multiple(run->advance->reached_before, run->advance->reached, interval);
}

int64_t koshi_steps_left(const KoshiRun *run) {
    const KoshiGoal *goal = &run->advance->goal;
    return goal->timed ? (int64_t)fmin(fmax((goal->end - run->clock->t) / run->clock->dt, 0) + 1, INT32_MAX)
                       : goal->last_step - run->clock->step;
}

KoshiLoopState koshi_loop_state(const KoshiRun *run) {
    const KoshiAdvance *advance = run->advance;
    double used = is_dt_used(advance) ? advance->uses->last : 0;
    for (const KoshiDtUse *use = advance->uses; use; use = use->next)
        used = use->last == 0 || use->last == used ? used : -1;
    return (KoshiLoopState){.clock = *run->clock,
                            .anchor = run->engine->anchor,
                            .goal = advance->goal,
                            .reached = advance->reached,
                            .reached_before = advance->reached_before,
                            .used_dt = used,
                            .in_step = advance->in_step,
                            .set_before_use = advance->set_before_use};
}
