// The clock's arithmetic, which the host and a device that runs ahead of it must do alike.
typedef struct {
    double t, dt;
    long step;
} KoshiClock;

// Where an advance is going.
typedef struct {
    double end;
    long first_step, last_step;
    int active, timed;
    int lands; // it shortens its last step
} KoshiGoal;

#define KOSHI_REACHED_WITHIN 1e-6 // of dt

// As much of a step as the advance has room for.
static inline double koshi_step_within(KoshiGoal goal, double t, double dt) {
    double left = goal.end - t;
    return goal.active && goal.lands && left > KOSHI_REACHED_WITHIN * dt && left < dt ? left : dt;
}

// A body that sets dt has not done so before its first step, and the dt that stands may be of any size.
static inline int koshi_is_at_goal(KoshiGoal goal, KoshiClock clock) {
    double margin = goal.lands && clock.step == goal.first_step ? 0 : KOSHI_REACHED_WITHIN * clock.dt;
    return goal.timed ? clock.t >= goal.end - margin : clock.step >= goal.last_step;
}

static inline double koshi_time_from(KoshiClock anchor, long step, double more_steps) {
    return anchor.t + ((double)(step - anchor.step) + more_steps) * anchor.dt;
}

// t is counted from an anchor while dt stays the same, so that rounding doesn't add up.
static inline int koshi_anchor_holds(KoshiClock anchor, KoshiClock clock) {
    return anchor.dt == clock.dt && koshi_time_from(anchor, clock.step, 0) == clock.t;
}

static inline int koshi_has_landed(KoshiGoal goal, KoshiClock clock) {
    return goal.active && goal.lands &&
           fabs(clock.t - goal.end) <= KOSHI_REACHED_WITHIN * clock.dt + 0x1p-50 * fabs(goal.end);
}

static inline void koshi_move_clock(KoshiGoal goal, KoshiClock *anchor, KoshiClock *clock) {
    if (!koshi_anchor_holds(*anchor, *clock))
        *anchor = *clock;
    clock->t = koshi_time_from(*anchor, clock->step++, 1);
    clock->t = koshi_has_landed(goal, *clock) ? goal.end : clock->t;
}

// The latest time that counts as reached.
static inline double koshi_time_reached(KoshiClock clock) {
    return clock.t + KOSHI_REACHED_WITHIN * clock.dt;
}

static inline int koshi_passes_multiple(double from, double to, double interval) {
    return floor(to / interval) > floor(from / interval);
}
