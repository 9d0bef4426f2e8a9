// Bounds on what inlining and unrolling may make, so that a runaway model gets a message, and soon.
#include "check/checker.h"

enum {
    DEEPEST_NESTING = 20000,
    DEEPEST_EXPRESSION = 200000,
    MOST_NODES = 6000000,
    MOST_WORK = 60000000, // in expressions checked
    SAMPLE_WORK = 200000, // of a loop's turns, from which the rest are foreseen
    FORESIGHT_MARGIN = 4, // later turns may be cheaper, as in a triangle of loops
};

static bool exhaust(Checker *checker, Span span) {
    checker->exhausted = true;
    diagnose_error(checker->diagnostics, span,
                   "the model is too large or too deep once functions and loops are expanded");
    return false;
}

bool spend(Checker *checker, Span span, int work) {
    if (checker->exhausted)
        return false;
    checker->work += work;
    return (checker->work <= MOST_WORK && checker->nesting <= DEEPEST_NESTING && ir_node_count() <= MOST_NODES) ||
           exhaust(checker, span);
}

Expr *unless_too_deep(Checker *checker, Span span, Expr *value) {
    return !value || value->depth <= DEEPEST_EXPRESSION || exhaust(checker, span) ? value : NULL;
}

// One costly sample proves nothing: it may hold the first use of a large const.
bool spend_on_turn(Checker *checker, Pace *pace, int turn, int work) {
    if (turn == 0)
        pace->sample_work = checker->work;
    int64_t spent = checker->work - pace->sample_work;
    if (spent >= SAMPLE_WORK && !pace->may_end_early) {
        bool too_slow = spent / (turn - pace->sample_turn) * (pace->turns - turn) > FORESIGHT_MARGIN * MOST_WORK;
        if (too_slow && pace->was_too_slow && !checker->exhausted)
            return exhaust(checker, pace->span);
        *pace = (Pace){pace->span, pace->turns, .sample_turn = turn, .sample_work = checker->work,
                       .was_too_slow = too_slow};
    }
    return spend(checker, pace->span, work);
}
