// The calls of the library's solver, and what a user is told when that fails.
#include "run/calls.h"
#include "solver/multigrid.h"

enum { RAN_OUT, DIVERGED, STAGNATED, HAS_NO_SOLUTION, STARTS_NOT_FINITE }; // as in dsl/std/solve/equation.koshi
enum { SHOWN_TURNS = 8 };

typedef struct KoshiSolving {
    KoshiMultigrid multigrid;
    bool has_coarse_grids;
    KoshiHostBuffer history; // the residual's norm after each turn
    int64_t turns;
    double reference, target;
} KoshiSolving;

static KoshiSolving *solving_of(KoshiRun *run, int solver) {
    const KoshiModel *model = run->model;
    if (!run->solvers) {
        run->solvers = koshi_keep(run->scope, sizeof *run->solvers * (size_t)model->solver_count);
        for (int k = 0; k < model->solver_count; k++)
            koshi_open_multigrid(&run->solvers[k].multigrid, koshi_domain_of(run->engine, model->solvers[k].unknown),
                                 &model->solvers[k]);
    }
    return &run->solvers[solver];
}

bool koshi_operator_has_changed(KoshiRun *run, int solver) {
    KoshiSolving *solving = solving_of(run, solver);
    const KoshiSolver *described = solving->multigrid.described;
    koshi_flush_steps(run);
    bool has_new_cells =
        described->multigrid->has_new_cells && described->multigrid->has_new_cells(&solving->multigrid);
    bool has_changed = has_new_cells || !run->engine->current_operators[solver];
    run->engine->current_operators[solver] = described->triggers != 0;
    solving->has_coarse_grids &= !has_changed;
    return has_changed;
}

void koshi_take_coefficients(KoshiRun *run, int solver, int64_t part) {
    KoshiSolving *solving = solving_of(run, solver);
    koshi_flush_steps(run);
    solving->multigrid.described->multigrid->take_coefficients(&solving->multigrid, (int)part);
    solving->has_coarse_grids = true;
}

void koshi_correct_on_coarse_grids(KoshiRun *run, int solver) {
    KoshiSolving *solving = solving_of(run, solver);
    koshi_flush_steps(run);
    if (solving->has_coarse_grids)
        koshi_take_cycle(&solving->multigrid);
}

void koshi_note_residual(KoshiRun *run, int solver, int64_t turns, double norm) {
    KoshiSolving *solving = solving_of(run, solver);
    double *history = koshi_reserve(run->scope, &solving->history, sizeof norm * (size_t)(turns + 1));
    history[solving->turns = turns] = norm;
}

void koshi_begin_pass(KoshiRun *run, int solver, int64_t turns, double norm, double reference, double target) {
    koshi_note_residual(run, solver, turns, norm);
    run->solvers[solver].reference = reference;
    run->solvers[solver].target = target;
}

// ---- Failures

typedef struct {
    double value;
    int64_t place[5]; // the level, the indices from z to x, and the element
} Worst;

// Ties go to the first cell, however ranks share them.
static bool is_worse(const Worst *a, const Worst *b) {
    int k = 0;
    while (k < 4 && a->place[k] == b->place[k])
        k++;
    return fabs(a->value) != fabs(b->value) ? fabs(a->value) > fabs(b->value) : a->place[k] < b->place[k];
}

static void keep_worse(const void *unused, void *into, const void *from, size_t size) {
    (void)unused;
    if (is_worse(from, into))
        memcpy(into, from, size);
}

static Worst worst_cell(KoshiRun *run, int field) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    Worst worst = {0};
    for (int element = 0; element < run->model->fields[field].elements; element++)
        for (KoshiScan scan = {0}; domain->operations->scan(domain, field, element, &scan);)
            for (int64_t k = 0; k < koshi_window_cells(&scan.window); k++) {
                const int64_t *first = scan.window.first, *count = scan.window.count;
                Worst cell = {scan.values[k],
                              {scan.level, first[2] + k / count[0] / count[1], first[1] + k / count[0] % count[1],
                               first[0] + k % count[0], element}};
                keep_worse(NULL, &worst, &cell, sizeof worst);
            }
    koshi_combine(run->ranks, &worst, sizeof worst, keep_worse, NULL);
    return worst;
}

static void print_place(FILE *out, const KoshiDomain *domain, const Worst *worst, bool has_elements) {
    if (has_elements)
        fprintf(out, "element %lld of ", (long long)worst->place[4]);
    koshi_print_cell(out, domain,
                     (KoshiCell){{worst->place[3], worst->place[2], worst->place[1]}, .level = (int)worst->place[0]});
}

static void print_history(FILE *out, const KoshiSolving *solving) {
    const double *history = solving->history.data, reference = solving->reference;
    int64_t stride = solving->turns / SHOWN_TURNS + 1;
    fprintf(out, ". The residual's root mean square had to fall to %.2g of %.3g, and was", solving->target / reference,
            reference);
    for (int64_t turn = 0; turn < solving->turns + stride; turn += stride)
        fprintf(out, "%s %.2g %s %lld", turn ? "," : "", history[koshi_min_int(turn, solving->turns)] / reference,
                turn ? "at" : "of that at turn", (long long)koshi_min_int(turn, solving->turns));
}

// A run of turns that gains nothing in its second half would not have been helped by more.
static int64_t likely_cause(const KoshiSolving *solving, int64_t cause) {
    enum { ENOUGH_TO_TELL = 40 };
    const double *history = solving->history.data;
    double least[2] = {INFINITY, INFINITY};
    for (int64_t turn = 0; cause == RAN_OUT && turn <= solving->turns; turn++)
        least[2 * turn > solving->turns] = fmin(least[2 * turn > solving->turns], history[turn]);
    if (cause != RAN_OUT || solving->turns < ENOUGH_TO_TELL || least[1] < 0.5 * least[0])
        return cause;
    return least[1] > 1e3 * history[0] ? DIVERGED : STAGNATED;
}

static void print_cause(FILE *out, const KoshiSolving *solving, int64_t cause, const char *name, double mean) {
    long long turns = solving->turns;
    if (cause == RAN_OUT)
        fprintf(out, "did not converge in %lld turn%s; raise max_turns or the tolerance", turns, turns == 1 ? "" : "s");
    else if (cause == DIVERGED || cause == STAGNATED)
        fprintf(out, "%s after %lld turn%s: the equation may have no solution, or need a start that is nearer to one",
                cause == DIVERGED ? "diverged" : "stagnated", turns, turns == 1 ? "" : "s");
    else if (cause == HAS_NO_SOLUTION)
        fprintf(out,
                "has no solution: the equation is singular, as a constant can be added to '%s', and no change in that "
                "removes the residual's mean of %.3g. Take the mean off the source, or fix '%s' on a side",
                name, mean, name);
    else
        fprintf(out, "can't start: with '%s' as it is, the residual is NaN or infinite in ", name);
}

void koshi_fail_to_solve(KoshiRun *run, int solver, int64_t cause, double mean) {
    const KoshiSolving *solving = solving_of(run, solver);
    const KoshiSolver *described = solving->multigrid.described;
    const KoshiField *unknown = &run->model->fields[described->unknown];
    koshi_settle_device(run);
    Worst worst = worst_cell(run, described->residual);
    KoshiError error = {.status = KOSHI_MODEL_FAULT};
    FILE *out = koshi_need(run->scope, fmemopen(error.text, sizeof error.text - 1, "w"));
    fprintf(out, "at step %lld, the solve for '%s' ", (long long)run->clock->step, unknown->name);
    print_cause(out, solving, likely_cause(solving, cause), unknown->name, mean);
    if (cause <= STAGNATED) {
        print_history(out, solving);
        fprintf(out, ". The worst residual is %.3g, in ", worst.value);
    }
    if (cause != HAS_NO_SOLUTION)
        print_place(out, solving->multigrid.domain, &worst, unknown->elements > 1);
    fclose(out);
    koshi_fail_with(run->scope, described->site, &error);
}
