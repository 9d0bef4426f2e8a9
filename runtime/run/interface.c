// The life of a run: create it, start it on a device, call stencils or the whole run block, destroy it.
#include "run/run.h"

#include <stdlib.h>

static void allocate(KoshiRun *run, void *unused) {
    const KoshiModel *model = run->model;
    (void)unused;
    run->state = koshi_keep(run, model->state_size);
    *(KoshiRun **)run->state = run;
    run->clock = (KoshiClock *)((char *)run->state + model->clock_offset);
    run->grid = (KoshiGrid *)((char *)run->state + model->grid_offset);
    run->layout = &koshi_uniform_layout;
    run->clock->dt = 1;
    *run->grid = (KoshiGrid){.cells = {1, 1, 1}};
    run->kernels = koshi_keep(run, sizeof *run->kernels * (size_t)model->kernel_count);
    run->fields = koshi_keep(run, sizeof *run->fields * (size_t)model->field_count);
    run->tables = koshi_keep(run, sizeof *run->tables * (size_t)model->table_count);
    run->points = koshi_keep(run, sizeof *run->points * (size_t)model->query_count);
    run->was_put = koshi_keep(run, (size_t)model->var_count + (size_t)model->field_count);
    run->data_digests = koshi_keep(run, sizeof *run->data_digests * (size_t)model->site_count);
    size_t uniforms = 0;
    for (int k = 0; k < model->kernel_count; k++)
        uniforms =
            (size_t)koshi_max_int((int64_t)uniforms, (int64_t)model->kernels[k].uniforms * model->kernels[k].steps);
    run->uniforms = koshi_keep(run, uniforms);
    run->queued_uniforms = koshi_keep(run, uniforms);
    char *directory = koshi_keep(run, strlen(model->name) + sizeof ".out");
    sprintf(directory, "%s.out", model->name);
    run->directory = directory;
}

KoshiRun *koshi_create(const KoshiModel *model) {
    KoshiRun *run = calloc(1, sizeof *run);
    if (!run)
        return NULL;
    run->model = model;
    run->ranks.count = run->ranks.local_count = 1;
    run->created = koshi_seconds();
    koshi_drop_pending(run);
    if (koshi_guard(run, allocate, NULL) == KOSHI_OK)
        return run;
    koshi_destroy(run);
    return NULL;
}

void koshi_destroy(KoshiRun *run) {
    if (!run)
        return;
    if (run->release_loaded)
        run->release_loaded(run);
    koshi_close_ledger(run);
    koshi_close_device(run);
    koshi_drop_pending(run);
    for (KoshiReported *entry = run->reported; entry; entry = entry->next) {
        free(entry->json);
        free(entry->numbers);
    }
    while (run->blocks) {
        KoshiBlock *block = run->blocks;
        run->blocks = block->next;
        free(block);
    }
    free(run->json);
    free(run->notes);
    free(run->ranks.requests);
    free(run->ranks.incoming);
    free(run);
}

const char *koshi_message(const KoshiRun *run) {
    return run ? run->error.text : "the host's memory is full";
}

const char *koshi_notes(const KoshiRun *run) {
    return run && run->notes ? run->notes : "";
}

void koshi_set_up(KoshiRun *run) {
    run->model->setup(run->state);
    if (run->grid->units && strcmp(run->grid->units, "degrees") == 0) {
        run->grid->geographic = true;
        run->grid->units = NULL;
    }
}

void koshi_start(KoshiRun *run) {
    if (run->started)
        return;
    run->started = true;
    koshi_set_up(run);
    koshi_open_device(run);
    koshi_make_results(run);
    if (run->model->refinement)
        run->model->refinement->grow(run);
    else
        run->model->start(run->state);
    koshi_wait(run);
    koshi_finish_storage(run);
    run->run_started = run->last_collected = koshi_seconds();
}

static void collect(KoshiRun *run, void *unused) {
    (void)unused;
    if (run->results && !run->finishing)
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

// After a failure, rows that were on their way are still written. A fault among them came first, so it is the one told.
KoshiStatus koshi_attempt(KoshiRun *run, void (*action)(KoshiRun *run, void *data), void *data) {
    if (!run || run->broken)
        return run ? run->error.status : KOSHI_SYSTEM_FAULT;
    bool started = run->started;
    KoshiStatus status = koshi_guard(run, action, data);
    if (status == KOSHI_OK || (status == KOSHI_USAGE_FAULT && (started == run->started || run->run_started > 0)))
        return status;
    run->broken = run->ranks.failing = true;
    run->ranks.request_count = 0;
    run->at_files = true;
    KoshiError error = run->error;
    if (koshi_guard(run, collect, NULL) == KOSHI_MODEL_FAULT)
        error = run->error;
    koshi_guard(run, tidy_directory, NULL);
    koshi_guard(run, close_files, NULL);
    koshi_close_ledger(run);
    run->error = error;
    return error.status;
}

typedef struct {
    const char **slot, *text;
    bool before_start;
} Choice;

static void choose(KoshiRun *run, void *data) {
    const Choice *choice = data;
    if (!choice->text || !*choice->text)
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "a device, an image or a directory needs a name");
    if (choice->before_start && run->started)
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "the model has already started on %s", run->device.name);
    *choice->slot = koshi_keep_text(run, choice->text);
}

int koshi_use_device(KoshiRun *run, const char *device) {
    return koshi_attempt(run, choose, &(Choice){run ? &run->device_text : NULL, device, true});
}

int koshi_use_binary(KoshiRun *run, const char *path) {
    return koshi_attempt(run, choose, &(Choice){run ? &run->binary_path : NULL, path, true});
}

int koshi_use_output(KoshiRun *run, const char *directory) {
    return koshi_attempt(run, choose, &(Choice){run ? &run->directory : NULL, directory, false});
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
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "the model has no stencil or ray '%s'", calls->name);
    if (calls->times < 0)
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "advance can't take %lld steps", (long long)calls->times);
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
        koshi_fail(run, KOSHI_MODEL_FAULT, 0, "the model has no run block");
    koshi_start(run);
    free(run->notes);
    run->notes = NULL;
    run->has_loaded = false;
    run->stop_waits = false;
    run->trim_outputs = NULL;
    run->spent_params = NULL;
    koshi_open_directory(run);
    koshi_settle_device(run);
    run->building = run->on_files = 0;
    run->loops = 0;
    run->cell_updates = run->histories = run->crossings = 0;
    run->ranks.costs = (KoshiRankCosts){0};
    run->run_started = koshi_seconds();
    run->in_run_block = true;
    run->model->run(run->state);
    koshi_settle_device(run);
    if (run->release_loaded)
        run->release_loaded(run);
    run->compute_seconds = koshi_seconds() - run->run_started - run->building - run->on_files;
    koshi_judge_underflow(run);
    koshi_sum_costs(run);
    run->at_files = true;
    koshi_tidy_directory(run);
    koshi_close_files(run);
    run->total_seconds = koshi_seconds() - run->created;
    koshi_save_report(run);
    koshi_drop_twin_folders(run);
    koshi_close_ledger(run);
    run->at_files = false;
    koshi_highest_of_ranks(run, 0); // so that none leaves while another can still fail
}

int koshi_execute(KoshiRun *run) {
    return koshi_attempt(run, execute, NULL);
}
