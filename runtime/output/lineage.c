// Which earlier files a run may replace. Such a file must be its own model's, and go with no checkpoint that the run
// has not loaded. All other files are moved aside, and a checkpoint's files come back if a later run loads it.
#include "output/ledger.h"
#include "run/inputs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_REASON = 600 };

bool koshi_is_replaceable(const KoshiRun *run, const KoshiLedgerEntry *entry) {
    const KoshiLedgerEntry *checkpoint = koshi_find_entry(run->outputs->ledger, entry->checkpoint, 0);
    return entry->written || entry->resumed ||
           (!entry->diverged && koshi_is_own(run, entry) && (!checkpoint || checkpoint->resumed));
}

const char *koshi_why_kept(KoshiRun *run, const KoshiLedgerEntry *entry) {
    char *reason = koshi_keep(run->scope, LONGEST_REASON);
    const KoshiOwner *owner = &entry->owner;
    if (!*owner->name)
        return "there is no record that this model wrote it";
    if (!koshi_is_own(run, entry))
        snprintf(reason, LONGEST_REASON, "another model wrote it: %s", *owner->source ? owner->source : owner->name);
    else if (entry->diverged)
        return "it does not go on from the checkpoint that this run has loaded";
    else if (entry->is_checkpoint)
        return "this run does not continue that checkpoint";
    else
        snprintf(reason, LONGEST_REASON, "it goes with the checkpoint %s, which this run has not loaded",
                 entry->checkpoint);
    return reason;
}

static KoshiLedgerEntry *move_entry(KoshiRun *run, KoshiLedgerEntry *entry, int folder) {
    koshi_dispose_of(run, entry, KOSHI_MOVE, folder);
    koshi_drop_entry(run->outputs->ledger, entry);
    return koshi_copy_entry(run, entry, folder);
}

static void tell_of_move(KoshiRun *run, const KoshiLedgerEntry *entry, int folder, const char *reason) {
    koshi_note(run, "%s: moved %s/%s%s aside to %s/earlier-%d, as %s", run->model->name, run->outputs->directory,
               entry->name, entry->numbered ? " and its series" : "", run->outputs->directory, folder, reason);
}

// The checkpoint's other output follows it, so that a run can resume in its folder.
static void move_with_checkpoint(KoshiRun *run, const KoshiLedgerEntry *checkpoint, int folder) {
    for (KoshiLedgerEntry *entry = run->outputs->ledger->entries; entry; entry = entry->next) {
        char path[PATH_MAX];
        koshi_entry_path(run, entry->name, 0, path);
        if (entry->written || strcmp(entry->checkpoint, checkpoint->name) != 0)
            continue;
        if (!entry->folder && (entry->is_checkpoint || koshi_is_input(run, path, true) || koshi_find_file(run, path))) {
            if (!entry->is_checkpoint && koshi_find_file(run, path)) // this run is yet to continue the file
                koshi_dispose_of(run, entry, KOSHI_COPY, folder);
            entry->checkpoint = entry->is_checkpoint ? entry->name : "";
            continue;
        }
        if (!entry->folder) {
            koshi_dispose_of(run, entry, KOSHI_MOVE, folder);
            tell_of_move(run, entry, folder, "it goes with that checkpoint");
        }
        koshi_drop_entry(run->outputs->ledger, entry);
    }
}

void koshi_move_aside(KoshiRun *run, KoshiLedgerEntry *entry, const char *reason) {
    int folder = koshi_folder_for(run, entry);
    const KoshiLedgerEntry *moved = move_entry(run, entry, folder);
    tell_of_move(run, entry, folder, reason);
    if (entry->is_checkpoint || !*entry->checkpoint)
        koshi_drop_entry(run->outputs->ledger, moved);
    if (entry->is_checkpoint)
        move_with_checkpoint(run, entry, folder);
    koshi_store_ledger(run);
}

// A pipe, a device or a link to a file that is yet to be written is the user's way to redirect an output.
static bool holds_anything(KoshiRun *run, const KoshiLedgerEntry *entry) {
    char path[PATH_MAX];
    struct stat about;
    koshi_entry_path(run, entry->name, 0, path);
    return entry->numbered || (stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size > 0);
}

static bool is_read_only(KoshiRun *run, const KoshiLedgerEntry *entry) {
    char path[PATH_MAX];
    struct stat about;
    koshi_entry_path(run, entry->name, 0, path);
    return lstat(path, &about) == 0 && !(about.st_mode & S_IWUSR);
}

// A file is removed and not truncated, as it may have hard links. A checkpoint stays until the next is renamed over it.
void koshi_clear_earlier(KoshiRun *run, KoshiLedgerEntry *entry) {
    if (holds_anything(run, entry) && !koshi_is_replaceable(run, entry))
        koshi_move_aside(run, entry, koshi_why_kept(run, entry));
    else if (is_read_only(run, entry))
        koshi_move_aside(run, entry, "it is read-only");
    else if (!entry->is_checkpoint)
        koshi_dispose_of(run, entry, KOSHI_REMOVE, 0);
    koshi_drop_entry(run->outputs->ledger, entry);
}

void koshi_note_saved(KoshiRun *run, KoshiLedgerEntry *checkpoint) {
    KoshiLedger *ledger = run->outputs->ledger;
    bool changed = false;
    checkpoint->resumed = true;
    ledger->checkpoint = checkpoint->name;
    for (KoshiLedgerEntry *entry = ledger->entries; entry; entry = entry->next)
        if (entry->written && strcmp(entry->checkpoint, checkpoint->name) != 0) {
            entry->checkpoint = checkpoint->name;
            changed = true;
        }
    if (changed)
        koshi_store_ledger(run);
}

KoshiLedgerEntry *koshi_entry_of_checkpoint(KoshiRun *run, const char *path) {
    char own[PATH_MAX], resolved[PATH_MAX];
    for (KoshiLedgerEntry *entry = run->outputs->ledger->entries; entry && !entry->folder; entry = entry->next) {
        koshi_entry_path(run, entry->name, 0, own);
        if (entry->is_checkpoint && koshi_is_same_file(own, path))
            return entry;
    }
    size_t length = strlen(run->outputs->ledger->resolved);
    if (!realpath(path, resolved) || strncmp(resolved, run->outputs->ledger->resolved, length) != 0 ||
        resolved[length] != '/')
        return NULL;
    KoshiLedgerEntry *entry = koshi_entry_for(run, resolved + length + 1, 0);
    entry->is_checkpoint = true;
    entry->checkpoint = entry->name;
    return entry;
}

// Gives whether the file came back. It can't if this run has begun a file of that name.
static bool bring_back(KoshiRun *run, KoshiLedgerEntry *entry) {
    char folder[PATH_MAX];
    KoshiLedgerEntry *present = koshi_entry_for(run, entry->name, 0);
    if (present->written)
        return false;
    koshi_clear_earlier(run, present);
    move_entry(run, entry, 0);
    koshi_note(run, "%s: brought %s back from %s/earlier-%d", run->model->name, entry->name, run->outputs->directory,
               entry->folder);
    koshi_entry_path(run, "", entry->folder, folder);
    rmdir(folder);
    return true;
}

// A run that has begun one of the checkpoint's files afresh does not continue it, so its `save` moves it aside too.
void koshi_take_over(KoshiRun *run, KoshiLedgerEntry *checkpoint) {
    KoshiLedger *ledger = run->outputs->ledger;
    bool whole = true;
    ledger->checkpoint = checkpoint->name;
    if (checkpoint->resumed)
        return;
    for (KoshiLedgerEntry *entry = ledger->entries; entry; entry = entry->next) {
        bool is_too_late = ledger->report_is_gone && strcmp(entry->name, "report.json") == 0;
        if (entry->folder && strcmp(entry->checkpoint, checkpoint->name) == 0 && !is_too_late)
            whole &= bring_back(run, entry);
    }
    for (KoshiLedgerEntry *entry = ledger->entries; entry; entry = entry->next) {
        if (entry != checkpoint && strcmp(entry->checkpoint, checkpoint->name) != 0)
            continue;
        entry->owner = ledger->model;
        if (entry->folder && whole)
            koshi_drop_entry(ledger, entry);
    }
    checkpoint->resumed = whole;
    koshi_store_ledger(run);
}
