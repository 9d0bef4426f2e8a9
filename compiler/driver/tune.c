// koshi tune: a best-first search of each part's schedule in turn. A candidate's promise is the measured rate of the
// schedule that it came from, scaled by what the cost model expects of the change.
#include "driver/driver.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>

static const double least_promise = 0.6; // of the best rate, below which a candidate is pruned
static const double worth_exploring = 0.92, worth_keeping = 1.02;
static const char out_of_time[] = "not finished within the budget"; // which is no fault of the variant's

typedef struct {
    Schedule schedule;
    double cost, promise; // the first is the cost model's, or 1
    bool tried;
} Candidate;

typedef struct {
    const Program *program;
    Trials trials;
    const char *digest;
    Map *best;
    double rate, usual_rate, trial_seconds, deadline;
    int tried, refused;
    List *results; // a line for each part

    const Region *part;
    List *candidates;
    Map *seen;
} Search;

// The signal that has asked for a stop, which waits until the trials' files are removed.
static volatile sig_atomic_t interrupted;

static void note_signal(int number) {
    interrupted = number;
}

static double now(void) {
    return 1e-6 * (double)g_get_monotonic_time();
}

static KoshiWorkKind work_of(const Region *part) {
    return part->kind == TASK_TRANSPORT ? KOSHI_HISTORIES
           : part->kind == TASK_SWEEP   ? KOSHI_CROSSINGS
                                        : KOSHI_CELL_UPDATES;
}

static const char *rate_text(const Search *search, double rate) {
    return text_format("%.4g %c%s/s", rate / (rate >= 1e9 ? 1e9 : 1e6), rate >= 1e9 ? 'G' : 'M',
                       koshi_work_unit(work_of(search->part)));
}

static bool is_modelled(const Search *search) {
    return search->part->most_steps && search->part->over->kind == DOMAIN_BOX;
}

// Gives the candidate, or NULL if it is known already or can't be built.
static Candidate *propose(Search *search, Schedule schedule, const Candidate *parent) {
    const Region *region = search->part;
    if (is_modelled(search) && schedule.steps > region->likely_steps)
        return NULL;
    double cost = is_modelled(search) ? predict_schedule(search->program, region, &schedule) : 1;
    bool lacks_shuffles = schedule.exchange == EXCHANGE_SHUFFLE && !search->program->target.shuffles;
    if (isinf(cost) || lacks_shuffles || !g_hash_table_add(search->seen, (char *)schedule_text(&schedule, 3)))
        return NULL;
    list_add(search->candidates,
             NEW(Candidate, schedule, cost, parent ? parent->promise * parent->cost / cost : search->rate, !parent));
    return list_last(search->candidates);
}

static bool outgrows_grid(const Schedule *schedule, const Schedule *parent, const Domain *grid) {
    for (int axis = 0; axis < grid->dims; axis++)
        if (schedule->tile[axis] > parent->tile[axis] && parent->tile[axis] >= grid->likely_size[axis])
            return true;
    return false;
}

static void propose_neighbours(Search *search, const Candidate *parent) {
    EACH (Schedule, neighbour, schedule_neighbours(&parent->schedule, search->program->target.kind))
        if (!outgrows_grid(neighbour, &parent->schedule, search->part->over))
            propose(search, *neighbour, parent);
}

// For each scheduler and number of steps, the shape that the cost model likes best.
static void propose_rivals(Search *search, const Candidate *usual) {
    const Region *region = search->part;
    EACH (Scheduler, rival, default_schedulers(search->program, region))
        for (int steps = 1; steps <= region->most_steps; steps++)
            propose(search, (Schedule){rival, .steps = steps}, usual);
    if (search->program->target.kind == TARGET_GPU && list_length(region->stencils) == 1)
        propose(search, (Schedule){.by = scheduler_named("plain", region)}, usual);
}

static Candidate *most_promising(const Search *search) {
    Candidate *best = NULL;
    EACH (Candidate, candidate, search->candidates)
        if (!candidate->tried && candidate->promise > (best ? best->promise : least_promise * search->rate))
            best = candidate;
    return best;
}

// The rate with this part's schedule changed, or 0 if that fails or changes a bit.
static double measure(Search *search, const Schedule *schedule, const char **why) {
    const Schedule *kept = map_get(search->best, search->part->tuning_key);
    map_put(search->best, search->part->tuning_key, schedule);
    double limit = fmin(10 + 4 * search->trial_seconds, fmax(search->deadline - now(), 2 * search->trial_seconds + 1));
    Outcome outcome = run_trial(&search->trials, search->best, limit);
    map_put(search->best, search->part->tuning_key, kept);
    *why = outcome.timed_out && now() > search->deadline ? out_of_time
           : outcome.failure                             ? outcome.failure
           : text_equal(outcome.digest, search->digest)  ? NULL
                                                         : "its bits differ from plain's";
    return *why ? 0 : outcome.rate;
}

// A busy machine only ever slows a trial, so each schedule is rated by its best. A challenger may still have met a
// quiet spell, so it must also win when it and the best so far are timed again, in turn.
static bool beats_best(Search *search, Candidate *candidate, const char **why) {
    if (candidate->promise <= worth_keeping * search->rate)
        return false;
    double incumbent = measure(search, map_get(search->best, search->part->tuning_key), why);
    double again = measure(search, &candidate->schedule, why);
    candidate->promise = again > 0 ? fmax(candidate->promise, again) : 0;
    if (incumbent > search->rate) { // the machine is quieter now, which is no gain of the search's
        search->usual_rate *= incumbent / search->rate;
        search->rate = incumbent;
    }
    return again > worth_keeping * incumbent && candidate->promise > worth_keeping * search->rate;
}

static void try_candidate(Search *search, Candidate *candidate) {
    const char *why;
    candidate->tried = true;
    candidate->promise = measure(search, &candidate->schedule, &why);
    bool best = beats_best(search, candidate, &why);
    bool refused = why && why != out_of_time;
    search->tried += why != out_of_time;
    search->refused += refused;
    fprintf(stderr, "  %-72s %s%s%s\n", schedule_text(&candidate->schedule, 3), refused ? "refused: " : "",
            why ? text_format("%.*s", (int)strcspn(why, "\n"), why) : rate_text(search, candidate->promise),
            best ? ", the best so far" : "");
    if (best) {
        map_put(search->best, search->part->tuning_key, &candidate->schedule);
        search->rate = candidate->promise;
    }
    if (candidate->promise > worth_exploring * search->rate)
        propose_neighbours(search, candidate);
}

static const char *part_name(const Region *part) {
    return text_format("%.*s", (int)strcspn(part->tuning_key, "."), part->tuning_key);
}

static void search_part(Search *search, const Region *part, double until) {
    search->part = part;
    search->candidates = list_new();
    search->seen = map_new_text();
    fprintf(stderr, "%s\n  %-72s %s\n", part_name(part), schedule_text(&part->schedule, 3),
            rate_text(search, search->rate));
    const Candidate *usual = propose(search, part->schedule, NULL);
    if (usual && is_modelled(search))
        propose_rivals(search, usual);
    if (usual)
        propose_neighbours(search, usual);
    for (Candidate *next; !interrupted && now() + search->trial_seconds < until && (next = most_promising(search));)
        try_candidate(search, next);
    list_add(search->results, text_format("%s: %s\n  %s, against %s untuned", part_name(part),
                                          schedule_text(map_get(search->best, part->tuning_key), 3),
                                          rate_text(search, search->rate), rate_text(search, search->usual_rate)));
}

static bool has_run(const Search *search, Outcome outcome) {
    if (outcome.failure && !interrupted)
        diagnose_command(search->program->diagnostics, outcome.status, "a trial of the model failed:\n%s",
                         outcome.failure);
    return !outcome.failure;
}

// From a part's first turn on, plain gives the bits that every variant must.
static bool take_digest(Search *search, int start) {
    if (search->digest && search->trials.start == start)
        return true;
    search->trials.start = start;
    search->trials.points = 0;
    fputs("running the plain schedule\n", stderr);
    Outcome plain = run_trial(&search->trials, NULL, 0);
    search->digest = plain.digest;
    return has_run(search, plain);
}

// The usual schedule gives the rate to beat.
static bool take_baseline(Search *search, const Region *part) {
    search->trials.work = work_of(part);
    Outcome usual = run_trial(&search->trials, search->best, 0);
    if (!has_run(search, usual))
        return false;
    if (!text_equal(usual.digest, search->digest)) {
        diagnose_system(
            search->program->diagnostics,
            "the usual schedule does not give the bits of plain on this device. That is a bug in Koshi or in the "
            "driver; use --schedule plain");
        return false;
    }
    search->trial_seconds = usual.wall_seconds;
    search->rate = search->usual_rate = usual.rate;
    return true;
}

static bool search_parts(Search *search) {
    const List *parts = search->program->tunables;
    int count = list_length(parts), *starts = NEW_ARRAY(int, count);
    if (!has_run(search, scout_for_parts(&search->trials, count, starts)))
        return false;
    for (int k = 0; k < count && !interrupted; k++) {
        const Region *part = list_at(parts, k);
        if (starts[k] < 0)
            fprintf(stderr, "%s does not run in the first ten seconds, and is left untuned\n", part_name(part));
        else if (take_digest(search, starts[k]) && take_baseline(search, part))
            search_part(search, part, now() + (search->deadline - now()) / (count - k));
        else
            return false;
    }
    if (!search->digest && !interrupted)
        diagnose_error(search->program->diagnostics, (Span){0}, "nothing that can be tuned runs soon enough");
    return search->digest && !interrupted;
}

static void search_all(Search *search, const Machine *machine) {
    const Program *program = search->program;
    EACH (Region, part, program->tunables)
        map_put(search->best, part->tuning_key, &part->schedule);
    const char *path =
        search_parts(search) ? save_tuning(program->model, machine, search->best, program->diagnostics) : NULL;
    if (!path)
        return;
    EACH (char, result, search->results)
        puts(result);
    printf("%d variants tried, %d refused\nkept in %s\n", search->tried, search->refused, path);
}

void tune_program(const Program *program, const Options *options, const Machine *machine) {
    Diagnostics *diagnostics = program->diagnostics;
    if (machine->target.kind == TARGET_FPGA)
        diagnose_usage(diagnostics,
                       "an FPGA's image takes hours to build, so it is not tuned; koshi explain has estimates");
    else if (!program->model->run || !list_length(program->tunables))
        diagnose_error(
            diagnostics, (Span){0},
            "'%s' has nothing to tune: its run block repeats no stencil, and has no particles or parallel rays",
            options->model);
    if (diagnostics_status(diagnostics) != KOSHI_OK)
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *directory = g_dir_make_tmp("koshi-tune-XXXXXX", &error);
    if (!directory) {
        diagnose_system(diagnostics, "%s", error->message);
        return;
    }
    struct sigaction once = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    Search search = {program,
                     {options, machine, .directory = directory},
                     .best = map_new_text(),
                     .deadline = now() + options->budget,
                     .results = list_new()};
    search_all(&search, machine);
    remove_tree(directory);
    if (interrupted)
        raise(interrupted);
}
