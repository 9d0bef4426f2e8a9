// The output directory and the files that stay open in it.
#include "output/backlog.h"
#include "output/ledger.h"
#include "run/calls.h"
#include "run/inputs.h"

#include <errno.h>
#include <sys/stat.h>

static bool make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool exists = mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

void koshi_path_from_directory(KoshiRun *run, const char *file, const char *extension, int site, char path[PATH_MAX]) {
    bool absolute = file[0] == '/';
    if (snprintf(path, PATH_MAX, "%s%s%s%s", absolute ? "" : run->outputs->directory, absolute ? "" : "/", file,
                 koshi_has_extension(file, extension) ? "" : extension) >= PATH_MAX)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "the path of '%.200s' is too long", file);
}

void koshi_output_path(KoshiRun *run, const char *file, const char *extension, int site, char path[PATH_MAX]) {
    if (!koshi_is_within_directory(file))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                   "'%s' is not a name within the output directory; -o chooses that", file);
    koshi_path_from_directory(run, file, extension, site, path);
    koshi_tidy_path(path + strlen(run->outputs->directory) + 1);
}

void koshi_make_directory_for(KoshiRun *run, char *path) {
    if (!make_parents(path))
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "cannot make a directory for '%s': %s", path, strerror(errno));
}

// An output that is sure to be refused is refused now, before the work is done. An earlier report goes at once too,
// unless it would have to be moved aside.
void koshi_open_directory(KoshiRun *run) {
    char path[PATH_MAX];
    if (run->ranks->rank)
        return;
    koshi_open_ledger(run);
    for (int k = 0; k < run->model->input_count; k++)
        koshi_note_input(run, run->model->inputs[k], false);
    for (const KoshiDestination *to = run->model->destinations;
         to < run->model->destinations + run->model->destination_count; to++)
        if (to->is_certain) {
            koshi_output_path(run, to->file, "", to->site, path);
            koshi_guard_path(run, path, to->site);
        }
    koshi_output_path(run, "report", ".json", 0, path);
    koshi_guard_path(run, path, 0);
    run->outputs->ledger->has_begun = true;
    const KoshiLedgerEntry *report = koshi_find_entry(run->outputs->ledger, "report.json", 0);
    if (report && koshi_is_replaceable(run, report))
        koshi_retire_report(run);
}

static bool has_own_report(KoshiRun *run) {
    const KoshiLedgerEntry *report = koshi_find_entry(run->outputs->ledger, "report.json", 0);
    return report ? koshi_is_own(run, report) : koshi_report_names_model(run);
}

// A run that has failed before it wrote anything leaves all as it was, but for a report that could pass for its own.
void koshi_tidy_directory(KoshiRun *run) {
    if (!run->outputs->ledger || !run->outputs->ledger->has_begun)
        return;
    bool has_acted = !run->broken || run->outputs->ledger->has_written;
    for (KoshiLedgerEntry *entry = run->outputs->ledger->entries; entry && !has_acted; entry = entry->next)
        entry->resumed = false;
    if (has_acted || has_own_report(run))
        koshi_retire_report(run);
    if (has_acted)
        koshi_retire_stale_series(run);
    if (run->outputs->trim && !run->broken)
        run->outputs->trim(run);
    koshi_store_ledger(run);
}

static bool same_items(const KoshiOutput *a, const KoshiOutput *b) {
    for (int k = 0; k < a->count && k < b->count; k++) {
        const KoshiItem *left = &a->items[k], *right = &b->items[k];
        if (strcmp(left->name, right->name) != 0 || left->type != right->type ||
            (left->query < 0) != (right->query < 0) || left->shape.rank != right->shape.rank ||
            memcmp(left->shape.length, right->shape.length, sizeof left->shape.length) != 0)
            return false;
    }
    return a->count == b->count && a->domain == b->domain;
}

// As in "u f32[3] a cell, k f64".
static const char *items_text(KoshiRun *run, const KoshiOutput *output) {
    size_t size = 1;
    for (int k = 0; k < output->count; k++)
        size += strlen(output->items[k].name) + (1 + (size_t)output->items[k].shape.rank) * KOSHI_NUMBER_TEXT;
    char *text = koshi_keep(run->scope, size), *end = text;
    for (const KoshiItem *item = output->items; item < output->items + output->count; item++) {
        end += sprintf(end, "%s%s %s", end > text ? ", " : "", item->name, koshi_type_name(item->type));
        for (int k = 0; k < item->shape.rank; k++)
            end += sprintf(end, "[%lld]", (long long)item->shape.length[k]);
        end = stpcpy(end, item->query >= 0 ? " a cell" : "");
    }
    return text;
}

// A file that a checkpoint has listed knows only the text of its items.
static void take_items(KoshiRun *run, KoshiOpenFile *file, const KoshiOutput *output) {
    const char *items = items_text(run, output);
    if (file->extent.bytes && strcmp(items, file->items) != 0)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, output->site,
                   "%s can't be continued with other names, types or shapes than its own (%.400s); move it away to "
                   "begin a new one",
                   file->path, file->items);
    file->output = output;
    file->items = items;
}

KoshiOpenFile *koshi_find_file(const KoshiRun *run, const char *path) {
    KoshiOpenFile *file = run->outputs->files;
    while (file && strcmp(file->path, path) != 0)
        file = file->next;
    return file;
}

bool koshi_has_written(const KoshiRun *run, const char *path) {
    const KoshiOpenFile *file = koshi_find_file(run, path);
    return file && file->entry;
}

// Computed names can make more files than a process may hold open. A closed one is continued as after a load.
static void make_room_for_a_file(KoshiRun *run) {
    enum { MOST_OPEN = 256 };
    KoshiError error;
    int count = 0;
    for (const KoshiOpenFile *file = run->outputs->files; file; file = file->next)
        count += file->handle != NULL;
    if (count < MOST_OPEN)
        return;
    koshi_await_backlog(run);
    koshi_flush_files(run);
    for (KoshiOpenFile *file = run->outputs->files; file; file = file->next) {
        void *handle = file->handle;
        file->handle = NULL;
        if (handle && (!koshi_measure_extent(file->path, file->closing_bytes, &file->extent, &error) ||
                       !file->close(handle, &error)))
            koshi_fail_with(run->scope, file->output->site, &error);
    }
}

KoshiOpenFile *koshi_output_file(KoshiRun *run, const KoshiOutput *output, const char *name, const char *extension) {
    char path[PATH_MAX];
    koshi_output_path(run, name, extension, output->site, path);
    KoshiOpenFile *file = koshi_find_file(run, path);
    if (file && file->output && (file->handle || file->extent.bytes) && !same_items(file->output, output))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, output->site, "'%s' was begun %s, at %s", name,
                   file->output->domain != output->domain ? "on another grid" : "with other names, types or shapes",
                   run->model->sites[file->output->site].location);
    if (!file) {
        koshi_make_directory_for(run, path);
        file = koshi_keep(run->scope, sizeof *file);
        *file = (KoshiOpenFile){.next = run->outputs->files, .path = koshi_keep_text(run->scope, path)};
        run->outputs->files = file;
    }
    if (!file->handle)
        make_room_for_a_file(run);
    if (!file->output)
        take_items(run, file, output);
    if (!file->entry)
        (file->extent.count ? koshi_claim_continued : koshi_claim_afresh)(run, file, output->site);
    return file;
}

KoshiVariable *koshi_output_variables(KoshiRun *run, const KoshiOutput *output) {
    KoshiVariable *variables = koshi_keep(run->scope, sizeof *variables * (size_t)output->count);
    for (int k = 0; k < output->count; k++) {
        const KoshiItem *item = &output->items[k];
        variables[k] = (KoshiVariable){item->name, item->type, item->shape, item->query >= 0};
    }
    return variables;
}

void koshi_check_items(KoshiRun *run, const KoshiOutput *output, const void *const *values) {
    for (int k = 0; k < output->count; k++) {
        const KoshiItem *item = &output->items[k];
        bool holds_reals = values[k] && item->query < 0 && item->type == KOSHI_F64;
        for (int64_t j = 0; holds_reals && j < koshi_shape_count(&item->shape); j++) {
            double value = ((const double *)values[k])[j];
            if (!isfinite(value))
                koshi_fail(run->scope, KOSHI_MODEL_FAULT, item->site, "%s'%s' is %s at step %lld",
                           item->shape.rank ? "an element of " : "", item->name, isnan(value) ? "NaN" : "infinite",
                           (long long)run->clock->step);
        }
    }
}

void koshi_flush_files(KoshiRun *run) {
    KoshiError error;
    koshi_check_backlog(run);
    for (const KoshiOpenFile *file = run->outputs->files; file; file = file->next)
        if (file->handle && file->flush && !file->flush(file->handle, &error))
            koshi_fail_with(run->scope, file->output->site, &error);
}

// Closes every file, even if some fail to close.
void koshi_close_files(KoshiRun *run) {
    KoshiError error, first = {.status = KOSHI_OK};
    for (KoshiOpenFile *file; (file = run->outputs->files); run->outputs->files = file->next)
        if (file->handle && !file->close(file->handle, &error) && first.status == KOSHI_OK)
            first = error;
    if (first.status != KOSHI_OK)
        koshi_fail_with(run->scope, 0, &first);
}

void koshi_write(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values) {
    koshi_settle_device(run);
    koshi_check_items(run, output, values);
    output->write(run, output, name, values);
}
