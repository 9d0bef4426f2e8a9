// Before a run writes a file it claims the name. It is refused a file that the model reads or that another of its
// outputs has, and it clears away what an earlier run left there.
#include "output/backlog.h"
#include "output/ledger.h"
#include "run/inputs.h"
#include "run/turns.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *koshi_name_in_directory(const KoshiRun *run, const char *path) {
    return path + strlen(run->outputs->directory) + 1;
}

static _Noreturn void refuse_input(KoshiRun *run, const char *path, int site) {
    koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
               "the model reads %s, so it can't write over it; give the output another name, or choose another "
               "directory with -o",
               path);
}

// Some files are first written under the name NAME.part.
void koshi_guard_path(KoshiRun *run, const char *path, int site) {
    char partial[PATH_MAX + 8];
    snprintf(partial, sizeof partial, "%s.part", path);
    if (koshi_is_input(run, path, false) || koshi_is_input(run, partial, false))
        refuse_input(run, path, site);
}

static bool is_numbered_file_of(KoshiRun *run, const KoshiLedgerEntry *entry, const char *path) {
    char head[PATH_MAX], numbered[PATH_MAX];
    const char *digits = strrchr(path, '_');
    int64_t number = digits ? strtoll(digits + 1, NULL, 10) : -1;
    if (number < 0 || number >= entry->numbered)
        return false;
    koshi_entry_path(run, entry->name, 0, head);
    koshi_numbered_path(run, head, number, numbered);
    return koshi_is_same_file(numbered, path);
}

static void refuse_shared(KoshiRun *run, const char *path, int site) {
    char other[PATH_MAX];
    for (const KoshiLedgerEntry *entry = access(path, F_OK) == 0 ? run->outputs->ledger->entries : NULL; entry;
         entry = entry->next) {
        koshi_entry_path(run, entry->name, 0, other);
        if (entry->written && (koshi_is_same_file(other, path) || is_numbered_file_of(run, entry, path)))
            koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                       "%s already holds this run's %s '%s'; give one another name", path,
                       entry->is_checkpoint ? "checkpoint"
                       : entry->numbered    ? "series"
                                            : "output",
                       entry->name);
    }
}

static void guard_output(KoshiRun *run, const char *path, int site) {
    koshi_await_path(run, path);
    koshi_guard_path(run, path, site);
    refuse_shared(run, path, site);
    if (koshi_is_input(run, path, true))
        refuse_input(run, path, site);
}

void koshi_guard_checkpoint(KoshiRun *run, const char *path, int site) {
    const KoshiLedgerEntry *entry = koshi_find_entry(run->outputs->ledger, koshi_name_in_directory(run, path), 0);
    if (koshi_find_file(run, path))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "%s holds this run's frames; give the checkpoint another name",
                   path);
    koshi_guard_path(run, path, site);
    if (!entry || !entry->written)
        refuse_shared(run, path, site);
}

static bool may_be_numbered(const char *path) {
    return koshi_has_extension(path, ".png") || koshi_has_extension(path, ".pvd");
}

static bool names_series(const KoshiModel *model, const char *name) {
    for (int k = 0; k < model->destination_count; k++)
        if (model->destinations[k].is_series && strcmp(model->destinations[k].file, name) == 0)
            return true;
    return false;
}

// A series that the ledger does not list is taken to reach as far as its numbers do.
static KoshiLedgerEntry *earlier_entry(KoshiRun *run, const char *path) {
    KoshiLedgerEntry *entry = koshi_entry_for(run, koshi_name_in_directory(run, path), 0);
    if (!*entry->owner.name && may_be_numbered(path) &&
        (access(path, F_OK) == 0 || names_series(run->model, entry->name)))
        entry->numbered = koshi_count_numbered(run, entry->name);
    return entry;
}

static KoshiLedgerEntry *list_as_written(KoshiRun *run, const char *path, int64_t numbered, bool is_checkpoint) {
    KoshiLedger *ledger = run->outputs->ledger;
    KoshiLedgerEntry *entry = koshi_entry_for(run, koshi_name_in_directory(run, path), 0);
    *entry = (KoshiLedgerEntry){entry->next,    entry->name, is_checkpoint ? entry->name : ledger->checkpoint,
                                ledger->model,  numbered,    .is_checkpoint = is_checkpoint,
                                .written = true};
    ledger->has_written = true;
    koshi_append_entry(run, entry);
    return entry;
}

KoshiLedgerEntry *koshi_claim_path(KoshiRun *run, const char *path, bool is_checkpoint) {
    koshi_retire_report(run);
    KoshiLedgerEntry *entry = earlier_entry(run, path);
    if (entry->written)
        return entry;
    koshi_clear_earlier(run, entry);
    return list_as_written(run, path, 0, is_checkpoint);
}

void koshi_claim_afresh(KoshiRun *run, KoshiOpenFile *file, int site) {
    guard_output(run, file->path, site);
    file->entry = koshi_claim_path(run, file->path, false);
}

static bool has_more_than(const KoshiLedgerEntry *entry, const KoshiOpenFile *file) {
    struct stat about;
    if (entry->numbered)
        return entry->numbered > file->extent.count;
    return stat(file->path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size > file->extent.bytes;
}

// What was written after the checkpoint is dropped, unless a later checkpoint or another model counts on it.
static void copy_aside(KoshiRun *run, const KoshiLedgerEntry *entry) {
    int folder = koshi_folder_for(run, entry);
    koshi_dispose_of(run, entry, KOSHI_COPY, folder);
    koshi_append_entry(run, koshi_copy_entry(run, entry, folder));
    koshi_note(run, "%s: copied %s/%s aside to %s/earlier-%d before cutting it back, as %s", run->model->name,
               run->outputs->directory, entry->name, run->outputs->directory, folder, koshi_why_kept(run, entry));
}

void koshi_claim_continued(KoshiRun *run, KoshiOpenFile *file, int site) {
    guard_output(run, file->path, site);
    koshi_retire_report(run);
    const KoshiLedgerEntry *entry = earlier_entry(run, file->path);
    if (*entry->owner.name && !koshi_is_replaceable(run, entry) && has_more_than(entry, file))
        copy_aside(run, entry);
    koshi_dispose_of_numbered(run, entry, file->extent.count, KOSHI_REMOVE, 0);
    file->entry = list_as_written(run, file->path, may_be_numbered(file->path) ? file->extent.count : 0, false);
}

// The ledger has the picture or the frame before the disk does, so a run that is killed leaves no unlisted file.
void koshi_claim_numbered(KoshiRun *run, KoshiOpenFile *file, int site, char path[PATH_MAX]) {
    koshi_numbered_path(run, file->path, file->extent.count++, path);
    koshi_await_path(run, path);
    if (access(path, F_OK) == 0) {
        guard_output(run, path, site);
        koshi_clear_earlier(run, koshi_entry_for(run, koshi_name_in_directory(run, path), 0));
    }
    file->entry->numbered = file->extent.count;
    koshi_append_entry(run, file->entry);
}

// A checkpoint that the ledger does not list vouches for the report beside it.
void koshi_retire_report(KoshiRun *run) {
    KoshiLedger *ledger = run->outputs->ledger;
    if (ledger->report_is_gone)
        return;
    ledger->report_is_gone = true;
    KoshiLedgerEntry *entry = koshi_entry_for(run, "report.json", 0);
    entry->resumed = !*entry->owner.name && *ledger->checkpoint && koshi_report_names_model(run);
    koshi_clear_earlier(run, entry);
}

// A stale series is an earlier run's, which this run's loops would have begun again had they come so far.
void koshi_retire_stale_series(KoshiRun *run) {
    char path[PATH_MAX];
    for (int k = 0; k < run->model->destination_count; k++) {
        const KoshiDestination *destination = &run->model->destinations[k];
        if (!destination->is_series || (run->turns->has_loaded && !(destination->is_certain && koshi_has_gone_on(run))))
            continue;
        koshi_output_path(run, destination->file, "", destination->site, path);
        KoshiLedgerEntry *entry = earlier_entry(run, path);
        bool is_stale = *entry->owner.name ? koshi_is_own(run, entry) : entry->numbered > 0;
        if (!is_stale || entry->written || koshi_find_file(run, path) || koshi_is_input(run, path, true))
            continue;
        if (destination->is_certain)
            koshi_clear_earlier(run, entry);
        else
            koshi_move_aside(run, entry, "it is an earlier run's, and this run has written none");
    }
}
