// The life of a run: create it, start it on a device, call stencils or the whole run block, destroy it.
#include "program/interface.h"
#include "checkpoint/restart.h"
#include "device/kernel_cache.h"
#include "output/backlog.h"
#include "output/outputs.h"
#include "run/calls.h"
#include "run/clock.h"
#include "run/estimate.h"
#include "run/inputs.h"
#include "run/queries.h"
#include "run/supersteps.h"
#include "run/trial.h"
#include "run/turns.h"

#include <stdlib.h>

#define KEEP(member) (run->member = koshi_keep(run->scope, sizeof *run->member))

static void allocate(KoshiRun *run, void *unused) {
    const KoshiModel *model = run->model;
    (void)unused;
    KEEP(device);
    *KEEP(queue) = (KoshiQueue){run->scope, .device = run->device};
    *KEEP(ranks) = (KoshiRanks){run->scope, run->queue, .count = 1, .local_count = 1};
    run->engine = koshi_make_engine(model, run->ranks);
    run->domain = run->engine->domains;
    run->clock = run->engine->clock;
    run->state = run->engine->state;
    *(KoshiRun **)run->state = run;
    KEEP(meter)->created = koshi_seconds();
    KEEP(calls)->flush_files = koshi_flush_files;
    KEEP(supersteps);
    KEEP(advance);
    KEEP(turns);
    KEEP(trial);
    KEEP(inputs);
    KEEP(outputs);
    KEEP(restart);
    KEEP(interface)->parts = (KoshiParts){.count = 1, .gate = -1};
    KEEP(results);
    koshi_drop_pending(run);
    run->inputs->was_put = koshi_keep(run->scope, (size_t)model->var_count + (size_t)model->field_count);
    run->inputs->data_digests = koshi_keep(run->scope, sizeof(uint64_t) * (size_t)model->site_count);
    char *directory = koshi_keep(run->scope, strlen(model->name) + sizeof ".out");
    sprintf(directory, "%s.out", model->name);
    run->outputs->directory = directory;
}

static void free_run(KoshiRun *run) {
    koshi_close_scope(run->scope);
    free(run);
}

// The scope follows the run in one piece of memory, as all else is allocated in the scope.
KoshiRun *koshi_create(const KoshiModel *model) {
    KoshiRun *run = calloc(1, sizeof *run + sizeof *run->scope);
    if (!run)
        return NULL;
    run->scope = (KoshiScope *)(run + 1);
    run->model = run->scope->model = model;
    if (koshi_guard(run, allocate, NULL) == KOSHI_OK)
        return run;
    free_run(run);
    return NULL;
}

static void end_backlog(KoshiRun *run, void *unused) {
    (void)unused;
    koshi_end_backlog(run);
}

void koshi_destroy(KoshiRun *run) {
    if (!run)
        return;
    koshi_guard(run, end_backlog, NULL);
    if (run->restart->release_loaded)
        run->restart->release_loaded(run);
    koshi_close_ledger(run);
    koshi_drain(run->queue);
    koshi_drop_pending(run);
    for (KoshiReported *entry = run->outputs->reported; entry; entry = entry->next) {
        free(entry->json);
        free(entry->numbers);
    }
    for (int k = 0; k < run->model->field_count; k++)
        free(run->engine->fields[k].on_host);
    free(run->outputs->json);
    free(run->notes);
    free_run(run);
    koshi_leave_kernel_cache();
}

const char *koshi_message(const KoshiRun *run) {
    return run ? run->scope->error.text : "the host's memory is full";
}

const char *koshi_notes(const KoshiRun *run) {
    return run && run->notes ? run->notes : "";
}

void koshi_set_up(KoshiRun *run) {
    run->model->setup(run->state);
    for (int k = 0; k < run->model->domain_count; k++) {
        KoshiGrid *grid = run->engine->domains[k].grid;
        if (grid->units && strcmp(grid->units, "degrees") == 0) {
            grid->geographic = true;
            grid->units = NULL;
        }
    }
}

static void compute_initial_values(KoshiRun *run) {
    KoshiDomain *domains = run->engine->domains, *end = domains + run->model->domain_count;
    KoshiClock clock = *run->clock;
    for (KoshiDomain *domain = domains; domain < end; domain++)
        if (domain->operations->open)
            domain->operations->open(domain);
    for (bool settled = false; !settled;) {
        *run->clock = clock;
        run->model->start(run->state);
        koshi_wait(run);
        settled = true;
        for (KoshiDomain *domain = domains; domain < end; domain++)
            settled &= domain->operations->settle(domain);
    }
    koshi_wait(run);
}

// So that no allocation falls in the run block.
static void allocate_scratch(KoshiRun *run) {
    const KoshiModel *model = run->model;
    size_t scratch = 0;
    for (int k = 0; k < model->kernel_count; k++)
        scratch = model->kernels[k].scratch > scratch ? model->kernels[k].scratch : scratch;
    if (scratch)
        run->engine->scratch = koshi_allocate(run->queue, scratch * (size_t)run->device->units, NULL);
    for (const KoshiQuery *query = model->queries; query < model->queries + model->query_count; query++) {
        KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
        if (query->kind == KOSHI_CELLS && !domain->staging) {
            domain->staging = koshi_allocate(run->queue, domain->slab_size, NULL);
            koshi_slab(domain);
        }
    }
    koshi_finish(run->queue);
}

void koshi_start(KoshiRun *run) {
    if (run->started)
        return;
    run->started = true;
    koshi_set_up(run);
    koshi_open_device(run);
    koshi_make_results(run);
    koshi_make_supersteps(run);
    compute_initial_values(run);
    allocate_scratch(run);
    run->meter->run_started = run->calls->last_collected = koshi_seconds();
}

static void collect(KoshiRun *run, void *unused) {
    (void)unused;
    if (run->engine->results && !run->results->finishing)
        koshi_wait(run);
}

static void tidy_directory(KoshiRun *run, void *unused) {
    (void)unused;
    koshi_tidy_directory(run);
}

static void close_files(KoshiRun *run, void *unused) {
    (void)unused;
    koshi_close_files(run);
}

// After a failure, rows, frames and pictures that were on their way are still written. A fault among them came first,
// so it is the one told.
KoshiStatus koshi_attempt(KoshiRun *run, void (*action)(KoshiRun *run, void *data), void *data) {
    if (!run || run->broken)
        return run ? run->scope->error.status : KOSHI_SYSTEM_FAULT;
    bool started = run->started;
    KoshiStatus status = koshi_guard(run, action, data);
    if (status == KOSHI_OK || (status == KOSHI_USAGE_FAULT && (started == run->started || run->meter->run_started > 0)))
        return status;
    run->broken = run->ranks->failing = true;
    run->ranks->request_count = 0;
    run->turns->at_files = true;
    KoshiError error = run->scope->error;
    if (koshi_guard(run, collect, NULL) == KOSHI_MODEL_FAULT)
        error = run->scope->error;
    if (koshi_guard(run, end_backlog, NULL) != KOSHI_OK)
        error = run->scope->error;
    koshi_guard(run, tidy_directory, NULL);
    koshi_guard(run, close_files, NULL);
    koshi_close_ledger(run);
    run->scope->error = error;
    return error.status;
}

typedef struct {
    const char **slot, *text;
    bool before_start;
} Choice;

static void choose(KoshiRun *run, void *data) {
    const Choice *choice = data;
    if (!choice->text || !*choice->text)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "a device, an image or a directory needs a name");
    if (choice->before_start && run->started)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "the model has already started on %s", run->device->name);
    *choice->slot = koshi_keep_text(run->scope, choice->text);
}

int koshi_use_device(KoshiRun *run, const char *device) {
    return koshi_attempt(run, choose, &(Choice){run ? &run->interface->device_text : NULL, device, true});
}

int koshi_use_binary(KoshiRun *run, const char *path) {
    return koshi_attempt(run, choose, &(Choice){run ? &run->interface->binary_path : NULL, path, true});
}

int koshi_use_output(KoshiRun *run, const char *directory) {
    return koshi_attempt(run, choose, &(Choice){run ? &run->outputs->directory : NULL, directory, false});
}

typedef struct {
    const char *name;
    int64_t times;
    bool advances;
} Calls;

static void call_stencil(KoshiRun *run, void *data) {
    const Calls *calls = data;
    int stencil = 0;
    while (stencil < run->model->stencil_count && strcmp(run->model->stencils[stencil], calls->name) != 0)
        stencil++;
    if (stencil == run->model->stencil_count)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "the model has no stencil or ray '%s'", calls->name);
    if (calls->times < 0)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "advance can't take %lld steps", (long long)calls->times);
    koshi_start(run);
    for (int64_t k = 0; k < calls->times; k++) {
        run->model->call(run->state, stencil);
        if (calls->advances)
            koshi_end_step(run);
    }
}

int koshi_call_stencil(KoshiRun *run, const char *name, int64_t times, bool advances) {
    return koshi_attempt(run, call_stencil, &(Calls){name, times, advances});
}

static void execute(KoshiRun *run, void *unused) {
    (void)unused;
    if (!run->model->run)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, 0, "the model has no run block");
    koshi_start(run);
    free(run->notes);
    run->notes = NULL;
    run->turns->has_loaded = false;
    run->turns->stop_waits = false;
    run->outputs->trim = NULL;
    run->restart->spent_params = NULL;
    koshi_open_directory(run);
    koshi_settle_device(run);
    run->queue->building = run->meter->on_files = 0;
    run->turns->loops = 0;
    run->engine->cell_updates = run->meter->histories = run->meter->crossings = 0;
    run->ranks->costs = (KoshiRankCosts){0};
    run->meter->run_started = koshi_seconds();
    run->turns->in_run_block = true;
    run->model->run(run->state);
    koshi_settle_device(run);
    if (run->restart->release_loaded)
        run->restart->release_loaded(run);
    run->meter->compute_seconds = koshi_seconds_computing(run);
    koshi_judge_underflow(run);
    koshi_sum_costs(run->ranks, run->meter->compute_seconds, run->engine->field_bytes);
    run->engine->field_bytes = run->ranks->costs.field_bytes;
    run->turns->at_files = true;
    koshi_end_backlog(run);
    koshi_tidy_directory(run);
    koshi_close_files(run);
    run->meter->total_seconds = koshi_seconds() - run->meter->created;
    koshi_save_report(run);
    koshi_drop_duplicate_folders(run);
    koshi_close_ledger(run);
    run->turns->at_files = false;
    koshi_highest_of_ranks(run->ranks, 0); // so that none leaves while another can still fail
}

int koshi_execute(KoshiRun *run) {
    return koshi_attempt(run, execute, NULL);
}
