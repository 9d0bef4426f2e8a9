// Bounds on what inlining and unrolling may make, so that a runaway model gets a message, and soon.
#include "check/restart/resuming.h"

enum {
    DEEPEST_NESTING = 20000,
    DEEPEST_EXPRESSION = 200000,
    STEPS_OF_AN_EXPRESSION = 30,
    STEPS_OF_SOURCE = 500, // that each byte adds to the budget
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    MOST_STEPS = 50000000, // so that a timeout means work that is not counted
#else
    MOST_STEPS = 700000000,
#endif
};

static bool is_in_library(const Checker *checker, Span span) {
    EACH (Module, module, checker->modules)
        if (module->source == span.source)
            return is_of_library(checker, module);
    return false;
}

// Outside any call, the library's code is a particle's, whose sizes are those of the materials.
Span users_span(const Checker *checker, Span span) {
    for (const Call *call = checker->at.call; call && is_in_library(checker, span); call = call->caller)
        span = call->span;
    const Global *material = list_last(checker->materials);
    return !is_in_library(checker, span) ? span
           : material                    ? material->node->text_span
                                         : (Span){.source = checker->model->source};
}

// Even in code that is only being tried, and nothing more is checked.
G_GNUC_NORETURN static void give_up(Checker *checker, Span span, const char *message) {
    meter = (Meter){0};
    checker->at.diagnostics = checker->diagnostics;
    fail(checker, users_span(checker, span), "%s", message);
    longjmp(*checker->abandon, 1);
}

static void run_out(void *data) {
    Checker *checker = data;
    const Node *loop = checker->at.longest.range, *node = loop ? loop : checker->at.node;
    give_up(checker, node ? node->span : (Span){.source = checker->model->source},
            "the model is too large once its functions, loops and tables are expanded; long work belongs in a field or "
            "in the run block");
}

void check_within_budget(Checker *checker, void (*check)(Checker *)) {
    jmp_buf abandon;
    checker->abandon = &abandon;
    meter = (Meter){0, MOST_STEPS + checker->source_bytes * STEPS_OF_SOURCE, run_out, checker, 0};
    if (setjmp(abandon) == 0)
        check(checker);
    meter = (Meter){0};
    checker->abandon = NULL;
}

const Node *begin_expression(Checker *checker, const Node *node) {
    const Node *outer = checker->at.node;
    checker->at.node = node;
    meter_spend(STEPS_OF_AN_EXPRESSION +
                (node->text ? STEPS_OF_A_BYTE * (node->text_span.end - node->text_span.begin) : 0));
    if (++checker->nesting > DEEPEST_NESTING)
        give_up(checker, node->span,
                text_format("this is more than %d operations, calls and names deep; write a long sum as sum([...])",
                            DEEPEST_NESTING));
    return outer;
}

void end_expression(Checker *checker, const Node *outer, const Expr *value) {
    if (value && value->depth > DEEPEST_EXPRESSION)
        give_up(checker, checker->at.node->span,
                text_format("once loops are expanded, this value ends a chain of more than %d operations",
                            DEEPEST_EXPRESSION));
    checker->nesting--;
    checker->at.node = outer;
}

Unrolling begin_unrolling(Checker *checker, const Node *range, int turns) {
    Unrolling outer = checker->at.longest;
    if (turns > outer.turns)
        checker->at.longest = (Unrolling){range, turns};
    return outer;
}
