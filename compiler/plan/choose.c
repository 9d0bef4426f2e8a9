// Gives each region the schedule that is asked for, or else the one that should be fastest, and has that built.
#include "kernel/roll.h"
#include "particle/transport.h"
#include "plan/plan.h"
#include "ray/sweep.h"
#include "stencil/shared.h"

#include <math.h>

enum {
    MOST_STAGES = 48, // beyond this a pass is slow to compile, and its code outgrows the cache
    MOST_FUSED_NODES = 20000,
    MOST_FUSED_LOADS = 8192,
    MOST_FUSED_ASSIGNMENTS = 128,
};

static const double hopeless = 2; // times the least cost so far

// The schedulers that compete for one region.
typedef struct {
    const Program *program;
    const Request *request;
    const Scheduler *plain;
    const List *rivals;      // empty if the region is to be plain
    bool is_named;           // the request names the one rival
    bool is_asked;           // the request names it, or gives options that only the rivals have
    bool searches_steps;     // some rival leaves the number of steps to the planner
    int steps, hoist, terms; // as requested, or 0
    int usual_hoist;
} Contest;

typedef struct {
    Schedule schedule;
    double cost;
    Hoisting hoisting; // that the schedule is for
    double plain_cost; // with the same hoisting, if plain may take its place
} Candidate;

double predict_schedule(const Program *program, const Region *region, Schedule *schedule) {
    if (schedule->by->stepping != STEPS_BY_FIT)
        return fit_whole_or_cut(program, region, schedule);
    double cost = schedule->by->fit(program, region, schedule);
    if (region->kind == TASK_ASSIGN && region->over->kind == DOMAIN_BOX)
        schedule->steps = MAX(schedule->steps, 1);
    return cost;
}

// With 0 steps, each scheduler chooses its own.
static Candidate cheapest_at(const Contest *contest, const Region *region, int steps) {
    Candidate best = {.cost = INFINITY};
    EACH (Scheduler, scheduler, contest->rivals) {
        Candidate candidate = {as_requested(contest->request, scheduler), .cost = INFINITY};
        bool has_many_stages = scheduler->stepping == STEPS_UNROLLED && !candidate.schedule.steps && steps > 1 &&
                               steps * list_length(region->updates) > MOST_STAGES;
        bool has_steps = scheduler->stepping != STEPS_BY_FIT || candidate.schedule.steps;
        candidate.schedule.steps = has_steps ? steps : 0;
        if (!has_many_stages && (has_steps || !contest->steps))
            candidate.cost = predict_schedule(contest->program, region, &candidate.schedule);
        best = candidate.cost < best.cost ? candidate : best;
    }
    return best;
}

static Candidate cheapest(const Contest *contest, const Region *region) {
    if (contest->steps || !contest->searches_steps)
        return cheapest_at(contest, region, MIN(contest->steps, region->most_steps));
    Candidate best = {.cost = INFINITY};
    for (int steps = 1; steps <= region->most_steps; steps++) {
        Candidate candidate = cheapest_at(contest, region, steps);
        // Unless the kernel loops over them, more steps cost compiling time and registers, so they must pay clearly.
        if (candidate.schedule.by &&
            candidate.cost < (candidate.schedule.by->stepping == STEPS_LOOPED ? 0.98 : 0.97) * best.cost)
            best = candidate;
        if (candidate.cost > hopeless * best.cost) // Rims and registers only grow with the steps.
            break;
    }
    return best;
}

static Candidate cheapest_if_hoisted(const Contest *contest, const Region *region, int threshold) {
    Hoisting hoisting = find_invariants(contest->program, region->updates, threshold);
    Region hoisted = *region;
    hoisted.updates = hoisting.updates;
    Candidate candidate = cheapest(contest, &hoisted);
    bool may_lose = contest->searches_steps && !contest->is_asked && !keeps_terms(region->updates);
    candidate.hoisting = hoisting;
    candidate.plain_cost = may_lose ? contest->plain->fit(contest->program, &hoisted, NULL) : INFINITY;
    return candidate;
}

static int hoist_threshold(const Contest *contest, const Region *region) {
    return contest->hoist ? contest->hoist : region->repeated ? contest->usual_hoist : 0;
}

// A long pass may gain by storing cheap terms too, as that frees registers. It costs memory, so the gain must be clear.
static Candidate choose(const Contest *contest, const Region *region) {
    Candidate usual =
        cheapest_if_hoisted(contest, region, contest->searches_steps ? hoist_threshold(contest, region) : 0);
    EACH (Scheduler, scheduler,
          contest->hoist || region->most_steps == 1 || !region->repeated ? NULL : contest->rivals) {
        Candidate eager = scheduler->eager_hoist ? cheapest_if_hoisted(contest, region, scheduler->eager_hoist) : usual;
        eager.schedule.hoist = scheduler->eager_hoist;
        if (eager.schedule.by == scheduler && eager.cost < 0.9 * usual.cost)
            return eager;
    }
    return usual;
}

// One form of some of a region's updates.
typedef struct {
    const List *updates;
    int most_steps;
    double cost;
} Form;

// A fit takes time with the square of an assignment's loads, so even a schedule that is asked for has a limit.
static bool is_too_long(const Contest *contest, const List *updates) {
    List *values = list_new();
    EACH (Update, update, updates) {
        if (list_length(update->loads) > MOST_FUSED_LOADS)
            return true;
        list_add(values, update->code.values);
    }
    return !contest->is_named && !contest->steps && list_length(ir_nodes(ir_array_of(values))) > MOST_FUSED_NODES;
}

static double form_cost(const Contest *contest, const Region *region, const List *updates, int most) {
    Region formed = *region;
    formed.updates = updates;
    formed.most_steps = most;
    bool can_fuse = (most >= MAX(contest->steps, 1) || most == region->most_steps) && !is_too_long(contest, updates);
    return can_fuse ? cheapest_if_hoisted(contest, &formed, hoist_threshold(contest, region)).cost : INFINITY;
}

// The updates as they are, or with shared terms as stages.
static Form cheapest_form(const Contest *contest, const Region *region, const List *updates) {
    Form best = {updates, region->most_steps, INFINITY};
    if (contest->terms != YES)
        best.cost = form_cost(contest, region, updates, region->most_steps);
    List *forms = list_new();
    const int *fission = requested_value(contest->request, "fission");
    for (int k = 0; contest->terms != NO && k < STAGED_FORMS; k++) {
        const List *staged = in_staged_form(updates, k);
        const List *stored = staged && contest->searches_steps ? with_scratch_fields(staged) : NULL;
        if (staged && !(stored && fission && *fission == YES))
            list_add(forms, staged);
        if (stored)
            list_add(forms, stored);
    }
    EACH (List, staged, forms) {
        // Fission may make one step possible.
        Form form = {staged, .most_steps = MAX(steps_with_ghosts(staged, region->most_steps), contest->searches_steps)};
        form.cost = form_cost(contest, region, staged, form.most_steps);
        best = form.cost < best.cost ? form : best;
    }
    return best;
}

static double cost_of_each_call(const Contest *contest, const Region *region) {
    Region part = *region;
    List *call = list_new();
    double cost = 0;
    part.most_steps = 1;
    for (int k = list_length(region->updates) - 1; k >= 0; k--) {
        Update *update = list_at(region->updates, k);
        g_ptr_array_insert(call, 0, update);
        if (update->starts_call) {
            cost += cheapest_form(contest, &part, call).cost;
            call = list_new();
        }
    }
    return cost;
}

// Gives the region the form of its updates that should be fastest. False if its calls are as well made one by one,
// which spares the driver their plain kernels.
static bool choose_form(Program *program, const Contest *contest, Region *region) {
    if (!in_staged_form(region->updates, 0))
        return true;
    Form form = cheapest_form(contest, region, region->updates);
    if (list_length(region->stencils) > 1 && contest->steps <= 1 &&
        cost_of_each_call(contest, region) < 1.02 * form.cost)
        return false;
    region->updates = form.updates;
    region->most_steps = form.most_steps;
    add_scratch_fields(program, form.updates);
    return true;
}

// A fused kernel holds all of a cell's values at once, in several versions of its code. Past these sizes that gains
// little, and a driver would take minutes to compile it.
static bool has_too_many_values(const Region *region) {
    int values = 0;
    EACH (Task, task, region->tasks)
        values += ((const Assignment *)task->body)->values->count;
    return list_length(region->tasks) > MOST_FUSED_ASSIGNMENTS || values > MOST_UNROLLED;
}

static int options_taken(const Request *request, const Scheduler *scheduler) {
    int count = 0;
    for (const Option *option = scheduler->options; !request->name && option->name; option++)
        count += !option->is_for_all && requested_value(request, option->name);
    return count;
}

// Of the schedulers that suit the target, those that take most of the options given.
static List *unnamed_rivals(const Program *program, const Region *region, const Request *request) {
    List *rivals = list_new();
    int most = 0;
    EACH (Scheduler, rival, default_schedulers(program, region)) {
        int taken = options_taken(request, rival);
        rivals = taken > most ? list_new() : rivals;
        most = MAX(most, taken);
        if (taken == most)
            list_add(rivals, rival);
    }
    return rivals;
}

static Contest open_contest(const Program *program, const Region *region, const Request *usual) {
    const Request *tuned = program->tuned && region->tuning_key ? map_get(program->tuned, region->tuning_key) : NULL;
    const Request *request = tuned && scheduler_named(tuned->name, region) ? tuned : usual;
    const Scheduler *named = scheduler_named(request->name, region), *plain = scheduler_named("plain", region);
    Contest contest = {program, request, plain, named ? list_of_one(named) : unnamed_rivals(program, region, request),
                       .is_named = named};
    EACH (Scheduler, rival, contest.rivals) {
        Schedule wanted = as_requested(request, rival);
        contest.is_asked |= named || options_taken(request, rival);
        contest.searches_steps |= rival->stepping != STEPS_BY_FIT;
        contest.steps = MAX(contest.steps, wanted.steps);
        contest.hoist = MAX(contest.hoist, wanted.hoist);
        contest.terms = MAX(contest.terms, wanted.terms);
        contest.usual_hoist = MAX(contest.usual_hoist, rival->hoist);
    }
    bool is_unfusable =
        plain->takes_one_call && (region->on_demand || (!named && !contest.steps && has_too_many_values(region)));
    contest.rivals = named == plain || is_unfusable ? NULL : contest.rivals;
    return contest;
}

// Tuning files hold these keys. The number is the size of the code, which most edits change.
static const char *tuning_key(const Program *program, const Region *region) {
    const Model *model = program->model;
    const Ray *ray = region->kind == TASK_SWEEP ? region_body(region) : NULL;
    int size = ray ? list_length(ir_nodes(IR_ARRAY(ray->next, ray->deposits))) : 0;
    EACH (Task, task, region->kind == TASK_ASSIGN ? region->tasks : NULL)
        size += list_length(ir_nodes(((const Assignment *)task->body)->values));
    if (region->kind == TASK_TRANSPORT)
        return text_format("particles.f%d.%d", 8 * type_bytes(model->real), list_length(model->particles->tallies));
    return ray || region->kind == TASK_ASSIGN
               ? text_format("%s.f%d.%d", region->name, 8 * type_bytes(model->real), size)
               : NULL;
}

static void note_tunable(Program *program, const Region *region) {
    bool is_tunable = region->kind == TASK_ASSIGN  ? region->repeated && !region->on_demand
                      : region->kind == TASK_SWEEP ? !is_plain(&region->schedule)
                                                   : region->kind == TASK_TRANSPORT;
    EACH (Region, earlier, program->tunables)
        is_tunable &= !text_equal(earlier->tuning_key, region->tuning_key);
    if (is_tunable)
        list_add(program->tunables, region);
}

static bool has_earlier_kernel(const Program *program, Region *region) {
    const Query *query = region_body(region);
    EACH (Region, earlier, program->queries) {
        const Query *other = region_body(earlier);
        if (other->kind == query->kind && other->values == query->values && other->over == query->over &&
            other->kept_count == query->kept_count && memcmp(other->kept, query->kept, sizeof query->kept) == 0)
            region->kernels = earlier->kernels;
    }
    return region_kernel(region);
}

static void enlist(Program *program, Region *region) {
    List *const by_kind[TASK_REGRID + 1] = {[TASK_ASSIGN] = program->regions,
                                            [TASK_QUERY] = program->queries,
                                            [TASK_TRANSPORT] = program->transports,
                                            [TASK_SWEEP] = program->sweeps};
    region->index = list_length(by_kind[region->kind]);
    if (by_kind[region->kind])
        list_add(by_kind[region->kind], region);
}

// Makes the code that all of a region's schedules share. False if there is nothing to build.
static bool lower(Program *program, Region *region) {
    if (region->kind == TASK_QUERY && has_earlier_kernel(program, region)) {
        enlist(program, region);
        return false;
    }
    if (region->kind == TASK_ASSIGN)
        lower_updates(program, region);
    if (region->kind == TASK_SWEEP)
        lower_ray(program, region);
    return region->kind != TASK_TRANSPORT || lower_flight(program, region);
}

// Where no search of steps could undo it, terms are stored before the fit, as on an FPGA their kernels take its room.
static void prepare_updates(Program *program, Region *region, const Contest *contest) {
    Hoisting hoisting =
        find_invariants(program, region->updates, contest->searches_steps ? 0 : hoist_threshold(contest, region));
    region->updates = store_invariants(program, region, hoisting);
}

// A lone step, at the end of a loop or between two outputs, need not pay for a whole pass.
static void build_lone_step(Program *program, Region *region, const Contest *contest) {
    const Scheduler *scheduler = region->schedule.by;
    Schedule wanted = as_requested(contest->request, scheduler);
    Schedule lone = {scheduler, 1, .exchange = wanted.exchange, .fission = NO, .inplace = wanted.inplace};
    if (scheduler->stepping != STEPS_BY_FIT && region->schedule.steps > 1 &&
        isfinite(predict_schedule(program, region, &lone)))
        list_add(region->kernels, scheduler->build(program, region, &lone));
}

static void schedule_region(Program *program, Region *region, const Request *usual);

// If the region is tuned to be plain, so are its parts.
static void divide(Program *program, Region *region, const Contest *contest) {
    const Request *usual = text_equal(contest->request->name, "plain") ? contest->request : &program->request;
    region->parts = list_new();
    EACH (Stencil, stencil, region->stencils) {
        Region *part = region_of_calls(program, list_of_one(stencil));
        part->repeated |= region->repeated;
        part->on_demand &= part->schedule.by != NULL;
        list_add(region->parts, part);
        schedule_region(program, part, usual);
    }
}

static void give_up_fusing(Contest *contest, const Region *region) {
    contest->rivals = NULL;
    if ((contest->is_named || contest->steps) && list_length(region->stencils) == 1)
        diagnose_warning(contest->program->diagnostics, region->span,
                         "with its boundary cases this stencil reads over %d values, so it runs plain in spite of "
                         "--schedule",
                         MOST_FUSED_LOADS);
}

static Candidate choose_or_fall_back(const Contest *contest, const Region *region) {
    Candidate candidate =
        list_length(contest->rivals) ? choose(contest, region) : (Candidate){.hoisting.updates = region->updates};
    if (isinf(candidate.cost)) {
        const Scheduler *first = list_at(contest->rivals, 0);
        Schedule wanted = as_requested(contest->request, first);
        if (first->report_misfit)
            first->report_misfit(contest->program, region, &wanted, contest->is_asked);
    }
    if (!candidate.schedule.by || candidate.cost > candidate.plain_cost)
        candidate.schedule = as_requested(contest->request, contest->plain);
    return candidate;
}

static void schedule_region(Program *program, Region *region, const Request *usual) {
    if (region->schedule.by || region->parts)
        return;
    region->tuning_key = tuning_key(program, region);
    Contest contest = open_contest(program, region, usual);
    const Scheduler *plain = contest.plain;
    bool is_divisible = plain->takes_one_call && list_length(region->stencils) > 1;
    bool is_contested = list_length(contest.rivals) > 0;
    program->building = region;
    if ((is_contested || !is_divisible) && !lower(program, region))
        return;
    if (is_contested && region->kind == TASK_ASSIGN) {
        region->most_steps = most_steps(program, contest.steps, region->likely_steps, region->uniforms);
        if (!choose_form(program, &contest, region)) {
            divide(program, region, &contest);
            return;
        }
        if (plain->takes_one_call && is_too_long(&contest, region->updates))
            give_up_fusing(&contest, region);
        else
            prepare_updates(program, region, &contest);
    }
    Candidate candidate = choose_or_fall_back(&contest, region);
    if (candidate.schedule.by == plain && is_divisible) {
        divide(program, region, &contest);
        return;
    }
    region->schedule = candidate.schedule;
    region->schedule.terms = keeps_terms(region->updates) ? YES : contest.terms == NO ? NO : 0;
    region->updates = store_invariants(program, region, candidate.hoisting);
    if (region->schedule.fission == YES)
        build_pieces(program, region);
    else
        region->pass = region->schedule.by->build(program, region, &region->schedule);
    build_lone_step(program, region, &contest);
    enlist(program, region);
    note_tunable(program, region);
}

static void warn_if_unsuited(const Program *program) {
    const Region on_box = {.kind = TASK_ASSIGN, .over = &(Domain){.kind = DOMAIN_BOX}};
    const Scheduler *named = scheduler_named(program->request.name, &on_box);
    Schedule wanted = named ? as_requested(&program->request, named) : (Schedule){0};
    EACH (Task, task, named && !is_plain(&wanted) ? program->tasks : NULL)
        if (task->kind == TASK_REGRID)
            diagnose_warning(program->diagnostics, task->span,
                             "--schedule %s is for a uniform grid, so this one runs as 'blocks'",
                             schedule_text(&wanted, task->over->dims));
}

static bool is_option_of_a_region(const Program *program, const char *name) {
    EACH (Region, region, program->agenda)
        EACH (Scheduler, scheduler,
              list_extend(default_schedulers(program, region), list_of_one(scheduler_named("plain", region))))
            if (has_option(scheduler, name))
                return true;
    return false;
}

static void warn_of_idle_options(const Program *program) {
    List *seen = list_new();
    for (const Scheduler *const *row = schedulers; !program->request.name && *row; row++)
        for (const Option *option = (*row)->options; option->name; option++) {
            const int *values = requested_value(&program->request, option->name);
            if (values && list_add_once(seen, values) && !is_option_of_a_region(program, option->name))
                diagnose_warning(program->diagnostics, (Span){0},
                                 "--schedule: '%s' is ignored, as no schedule of this model on the %s target has it",
                                 option->name, target_name(program->target.kind));
        }
}

void schedule_regions(Program *program) {
    warn_if_unsuited(program);
    warn_of_idle_options(program);
    EACH (Region, region, program->agenda)
        program->designs_to_come += may_be_design(region);
    EACH (Region, region, program->agenda) {
        bool was_counted = may_be_design(region);
        schedule_region(program, region, &program->request);
        program->designs_to_come -= was_counted;
    }
}
