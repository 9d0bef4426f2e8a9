// koshi tune: a best-first search of each region's schedule in turn. Until a candidate is timed, its estimate is the
// measured rate of the schedule that it came from, scaled by what the cost model expects of the change.
#include "driver/driver.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>

static const double least_estimate = 0.6; // of the best rate, below which a candidate is pruned
static const double worth_exploring = 0.92, worth_keeping = 1.02;
static const char out_of_time[] = "not finished within the budget"; // which is no fault of the variant's

typedef struct {
    Schedule schedule;
    double cost, estimate; // the cost is 1 for a region that has no cost model
    bool tried;
} Candidate;

typedef struct {
    const Program *program;
    Trials trials;
    const char *digest;
    Map *best;
    double rate, usual_rate, trial_seconds, deadline;
    int tried, refused;
    List *results; // a line for each region

    const Region *region;
    List *candidates;
    Map *seen;
} Tuner;

// The signal that has asked for a stop, which waits until the trials' files are removed.
static volatile sig_atomic_t interrupted;

static void note_signal(int number) {
    interrupted = number;
}

static double now(void) {
    return 1e-6 * (double)g_get_monotonic_time();
}

static KoshiWorkKind work_of(const Region *region) {
    return region->kind == TASK_TRANSPORT ? KOSHI_HISTORIES
           : region->kind == TASK_SWEEP   ? KOSHI_CROSSINGS
                                          : KOSHI_CELL_UPDATES;
}

static const char *rate_text(const Tuner *tuner, double rate) {
    return text_format("%.4g %c%s/s", rate / (rate >= 1e9 ? 1e9 : 1e6), rate >= 1e9 ? 'G' : 'M',
                       koshi_work_unit(work_of(tuner->region)));
}

static bool is_modelled(const Tuner *tuner) {
    return tuner->region->most_steps && tuner->region->over->kind == DOMAIN_BOX;
}

// Gives the candidate, or NULL if it is known already or can't be built.
static Candidate *propose(Tuner *tuner, Schedule schedule, const Candidate *parent) {
    const Region *region = tuner->region;
    if (is_modelled(tuner) && schedule.steps > region->likely_steps)
        return NULL;
    double cost = is_modelled(tuner) ? predict_schedule(tuner->program, region, &schedule) : 1;
    bool lacks_shuffles = schedule.exchange == EXCHANGE_SHUFFLE && !tuner->program->target.shuffles;
    if (isinf(cost) || lacks_shuffles || !g_hash_table_add(tuner->seen, (char *)schedule_text(&schedule, 3)))
        return NULL;
    list_add(tuner->candidates,
             NEW(Candidate, schedule, cost, parent ? parent->estimate * parent->cost / cost : tuner->rate, !parent));
    return list_last(tuner->candidates);
}

static bool outgrows_grid(const Schedule *schedule, const Schedule *parent, const Domain *grid) {
    for (int axis = 0; axis < grid->dims; axis++)
        if (schedule->tile[axis] > parent->tile[axis] && parent->tile[axis] >= grid->likely_size[axis])
            return true;
    return false;
}

static void propose_neighbours(Tuner *tuner, const Candidate *parent) {
    EACH (Schedule, neighbour, schedule_neighbours(&parent->schedule, tuner->program->target.kind))
        if (!outgrows_grid(neighbour, &parent->schedule, tuner->region->over))
            propose(tuner, *neighbour, parent);
}

// For each scheduler and number of steps, the shape that the cost model likes best. A GPU tries plain in any case.
static void propose_rivals(Tuner *tuner, const Candidate *usual) {
    const Region *region = tuner->region;
    EACH (Scheduler, rival, default_schedulers(tuner->program, region)) {
        for (int steps = 1; steps <= region->most_steps; steps++)
            propose(tuner, (Schedule){rival, .steps = steps, .fission = NO}, usual);
        propose(tuner, (Schedule){rival, .steps = 1, .fission = YES}, usual);
    }
    Schedule simplest = {.by = scheduler_named("plain", region)};
    Candidate *plain = tuner->program->target.kind == TARGET_GPU ? propose(tuner, simplest, usual) : NULL;
    if (plain)
        plain->estimate = fmax(plain->estimate, worth_exploring * tuner->rate);
}

static Candidate *most_promising(const Tuner *tuner) {
    Candidate *best = NULL;
    EACH (Candidate, candidate, tuner->candidates)
        if (!candidate->tried && candidate->estimate > (best ? best->estimate : least_estimate * tuner->rate))
            best = candidate;
    return best;
}

// The rate with this region's schedule changed, or 0 if that fails or changes a bit.
static double measure(Tuner *tuner, const Schedule *schedule, const char **why) {
    const Schedule *kept = map_get(tuner->best, tuner->region->tuning_key);
    map_put(tuner->best, tuner->region->tuning_key, schedule);
    double limit = fmin(10 + 4 * tuner->trial_seconds, fmax(tuner->deadline - now(), 2 * tuner->trial_seconds + 1));
    TrialResult result = run_trial(&tuner->trials, tuner->best, limit);
    map_put(tuner->best, tuner->region->tuning_key, kept);
    *why = result.timed_out && now() > tuner->deadline ? out_of_time
           : result.failure                            ? result.failure
           : text_equal(result.digest, tuner->digest)  ? NULL
                                                       : "its bits differ from plain's";
    return *why ? 0 : result.rate;
}

// A busy machine only ever slows a trial, so each schedule is rated by its best. A challenger may still have met a
// quiet spell, so it must also win when it and the best so far are timed again, in turn.
static bool beats_best(Tuner *tuner, Candidate *candidate, const char **why) {
    if (candidate->estimate <= worth_keeping * tuner->rate)
        return false;
    double incumbent = measure(tuner, map_get(tuner->best, tuner->region->tuning_key), why);
    double again = measure(tuner, &candidate->schedule, why);
    candidate->estimate = again > 0 ? fmax(candidate->estimate, again) : 0;
    if (incumbent > tuner->rate) { // the machine is quieter now, which is no gain of the search's
        tuner->usual_rate *= incumbent / tuner->rate;
        tuner->rate = incumbent;
    }
    return again > worth_keeping * incumbent && candidate->estimate > worth_keeping * tuner->rate;
}

static void try_candidate(Tuner *tuner, Candidate *candidate) {
    const char *why;
    candidate->tried = true;
    candidate->estimate = measure(tuner, &candidate->schedule, &why);
    bool best = beats_best(tuner, candidate, &why);
    bool refused = why && why != out_of_time;
    tuner->tried += why != out_of_time;
    tuner->refused += refused;
    fprintf(stderr, "  %-72s %s%s%s\n", schedule_text(&candidate->schedule, 3), refused ? "refused: " : "",
            why ? text_format("%.*s", (int)strcspn(why, "\n"), why) : rate_text(tuner, candidate->estimate),
            best ? ", the best so far" : "");
    if (best) {
        map_put(tuner->best, tuner->region->tuning_key, &candidate->schedule);
        tuner->rate = candidate->estimate;
    }
    if (candidate->estimate > worth_exploring * tuner->rate)
        propose_neighbours(tuner, candidate);
}

static void tune_region(Tuner *tuner, const Region *region, double until) {
    tuner->region = region;
    tuner->candidates = list_new();
    tuner->seen = map_new_text();
    fprintf(stderr, "%s\n  %-72s %s\n", tuned_name(region), schedule_text(&region->schedule, 3),
            rate_text(tuner, tuner->rate));
    const Candidate *usual = propose(tuner, region->schedule, NULL);
    if (usual && is_modelled(tuner))
        propose_rivals(tuner, usual);
    if (usual)
        propose_neighbours(tuner, usual);
    for (Candidate *next; !interrupted && now() + tuner->trial_seconds < until && (next = most_promising(tuner));)
        try_candidate(tuner, next);
    list_add(tuner->results, text_format("%s: %s\n  %s, against %s untuned", tuned_name(region),
                                         schedule_text(map_get(tuner->best, region->tuning_key), 3),
                                         rate_text(tuner, tuner->rate), rate_text(tuner, tuner->usual_rate)));
}

static bool has_run(const Tuner *tuner, TrialResult result) {
    if (result.failure && !interrupted)
        diagnose_command(tuner->program->diagnostics, result.status, "a trial of the model failed:\n%s",
                         result.failure);
    return !result.failure;
}

// From a region's first turn on, every variant must give the bits that plain does.
static bool take_digest(Tuner *tuner, int start) {
    if (tuner->digest && tuner->trials.start == start)
        return true;
    tuner->trials.start = start;
    tuner->trials.points = 0;
    fputs("running the plain schedule\n", stderr);
    TrialResult plain = run_trial(&tuner->trials, NULL, 0);
    tuner->digest = plain.digest;
    return has_run(tuner, plain);
}

// The usual schedule gives the rate to beat.
static bool take_baseline(Tuner *tuner, const Region *region) {
    tuner->trials.work = work_of(region);
    TrialResult usual = run_trial(&tuner->trials, tuner->best, 0);
    if (!has_run(tuner, usual))
        return false;
    if (!text_equal(usual.digest, tuner->digest)) {
        diagnose_system(
            tuner->program->diagnostics,
            "the usual schedule does not give the bits of plain on this device. That is a bug in Koshi or in the "
            "driver; use --schedule plain");
        return false;
    }
    tuner->trial_seconds = usual.wall_seconds;
    tuner->rate = tuner->usual_rate = usual.rate;
    return true;
}

static bool tune_regions(Tuner *tuner) {
    const List *regions = tuner->program->tunables;
    int count = list_length(regions), *starts = NEW_ARRAY(int, count);
    if (!has_run(tuner, find_first_turns(&tuner->trials, count, starts)))
        return false;
    for (int k = 0; k < count && !interrupted; k++) {
        const Region *region = list_at(regions, k);
        if (starts[k] < 0)
            fprintf(stderr, "%s does not run in the first ten seconds, and is left untuned\n", tuned_name(region));
        else if (take_digest(tuner, starts[k]) && take_baseline(tuner, region))
            tune_region(tuner, region, now() + (tuner->deadline - now()) / (count - k));
        else
            return false;
    }
    if (!tuner->digest && !interrupted)
        diagnose_error(tuner->program->diagnostics, (Span){0}, "nothing that can be tuned runs soon enough");
    return tuner->digest && !interrupted;
}

static void tune_and_save(Tuner *tuner, const Machine *machine) {
    const Program *program = tuner->program;
    EACH (Region, region, program->tunables)
        map_put(tuner->best, region->tuning_key, &region->schedule);
    const char *path =
        tune_regions(tuner) ? save_tuning(program->model, machine, tuner->best, program->diagnostics) : NULL;
    if (!path)
        return;
    EACH (char, line, tuner->results)
        puts(line);
    printf("%d variants tried, %d refused\nkept in %s\n", tuner->tried, tuner->refused, path);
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
    Tuner tuner = {program,
                   {options, machine, .directory = directory},
                   .best = map_new_text(),
                   .deadline = now() + options->budget,
                   .results = list_new()};
    tune_and_save(&tuner, machine);
    remove_tree(directory);
    if (interrupted)
        raise(interrupted);
}
