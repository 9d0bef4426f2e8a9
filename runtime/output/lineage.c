// Which earlier files a run may replace. They must be its own model's, and go with no checkpoint but one that it has
// loaded. All others are moved aside, and those of a checkpoint come back if a later run loads it.
#include "output/ledger.h"
#include "run/inputs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_REASON = 600 };

bool koshi_is_replaceable(const KoshiRun *run, const KoshiLedgerRow *row) {
    const KoshiLedgerRow *checkpoint = koshi_find_row(run->outputs->ledger, row->checkpoint, 0);
    return row->written || row->resumed ||
           (!row->diverged && koshi_is_own(run, row) && (!checkpoint || checkpoint->resumed));
}

const char *koshi_why_kept(KoshiRun *run, const KoshiLedgerRow *row) {
    char *reason = koshi_keep(run->scope, LONGEST_REASON);
    const KoshiOwner *owner = &row->owner;
    if (!*owner->name)
        return "there is no record that this model wrote it";
    if (!koshi_is_own(run, row))
        snprintf(reason, LONGEST_REASON, "another model wrote it: %s", *owner->source ? owner->source : owner->name);
    else if (row->diverged)
        return "it does not go on from the checkpoint that this run has loaded";
    else if (row->is_checkpoint)
        return "this run does not continue that checkpoint";
    else
        snprintf(reason, LONGEST_REASON, "it goes with the checkpoint %s, which this run has not loaded",
                 row->checkpoint);
    return reason;
}

static KoshiLedgerRow *move_row(KoshiRun *run, KoshiLedgerRow *row, int folder) {
    koshi_dispose_of(run, row, KOSHI_MOVE, folder);
    koshi_drop_row(run->outputs->ledger, row);
    return koshi_copy_row(run, row, folder);
}

static void tell_of_move(KoshiRun *run, const KoshiLedgerRow *row, int folder, const char *reason) {
    koshi_note(run, "%s: moved %s/%s%s aside to %s/earlier-%d, as %s", run->model->name, run->outputs->directory,
               row->name, row->numbered ? " and its series" : "", run->outputs->directory, folder, reason);
}

// The checkpoint's other output follows it, so that its folder is one that a run can resume in.
static void send_after(KoshiRun *run, const KoshiLedgerRow *checkpoint, int folder) {
    for (KoshiLedgerRow *row = run->outputs->ledger->rows; row; row = row->next) {
        char path[PATH_MAX];
        koshi_row_path(run, row->name, 0, path);
        if (row->written || strcmp(row->checkpoint, checkpoint->name) != 0)
            continue;
        if (!row->folder && (row->is_checkpoint || koshi_is_input(run, path, true) || koshi_find_file(run, path))) {
            if (!row->is_checkpoint && koshi_find_file(run, path)) // this run is yet to continue the file
                koshi_dispose_of(run, row, KOSHI_COPY, folder);
            row->checkpoint = row->is_checkpoint ? row->name : "";
            continue;
        }
        if (!row->folder) {
            koshi_dispose_of(run, row, KOSHI_MOVE, folder);
            tell_of_move(run, row, folder, "it goes with that checkpoint");
        }
        koshi_drop_row(run->outputs->ledger, row);
    }
}

void koshi_move_aside(KoshiRun *run, KoshiLedgerRow *row, const char *reason) {
    int folder = koshi_folder_for(run, row);
    const KoshiLedgerRow *moved = move_row(run, row, folder);
    tell_of_move(run, row, folder, reason);
    if (row->is_checkpoint || !*row->checkpoint)
        koshi_drop_row(run->outputs->ledger, moved);
    if (row->is_checkpoint)
        send_after(run, row, folder);
    koshi_store_ledger(run);
}

// A pipe, a device or a link to a file that is yet to be written is the user's way to redirect an output.
static bool holds_anything(KoshiRun *run, const KoshiLedgerRow *row) {
    char path[PATH_MAX];
    struct stat about;
    koshi_row_path(run, row->name, 0, path);
    return row->numbered || (stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size > 0);
}

static bool is_read_only(KoshiRun *run, const KoshiLedgerRow *row) {
    char path[PATH_MAX];
    struct stat about;
    koshi_row_path(run, row->name, 0, path);
    return lstat(path, &about) == 0 && !(about.st_mode & S_IWUSR);
}

// A file is removed and not truncated, as it may have hard links. A checkpoint stays until the next is renamed over it.
void koshi_vacate(KoshiRun *run, KoshiLedgerRow *row) {
    if (holds_anything(run, row) && !koshi_is_replaceable(run, row))
        koshi_move_aside(run, row, koshi_why_kept(run, row));
    else if (is_read_only(run, row))
        koshi_move_aside(run, row, "it is read-only");
    else if (!row->is_checkpoint)
        koshi_dispose_of(run, row, KOSHI_REMOVE, 0);
    koshi_drop_row(run->outputs->ledger, row);
}

void koshi_note_saved(KoshiRun *run, KoshiLedgerRow *checkpoint) {
    KoshiLedger *ledger = run->outputs->ledger;
    bool changed = false;
    checkpoint->resumed = true;
    ledger->checkpoint = checkpoint->name;
    for (KoshiLedgerRow *row = ledger->rows; row; row = row->next)
        if (row->written && strcmp(row->checkpoint, checkpoint->name) != 0) {
            row->checkpoint = checkpoint->name;
            changed = true;
        }
    if (changed)
        koshi_store_ledger(run);
}

KoshiLedgerRow *koshi_row_of_checkpoint(KoshiRun *run, const char *path) {
    char own[PATH_MAX], resolved[PATH_MAX];
    for (KoshiLedgerRow *row = run->outputs->ledger->rows; row && !row->folder; row = row->next) {
        koshi_row_path(run, row->name, 0, own);
        if (row->is_checkpoint && koshi_is_same_file(own, path))
            return row;
    }
    size_t length = strlen(run->outputs->ledger->resolved);
    if (!realpath(path, resolved) || strncmp(resolved, run->outputs->ledger->resolved, length) != 0 ||
        resolved[length] != '/')
        return NULL;
    KoshiLedgerRow *row = koshi_add_row_for(run, resolved + length + 1, 0);
    row->is_checkpoint = true;
    row->checkpoint = row->name;
    return row;
}

// Gives whether the file came back. It can't if this run has begun a file of that name.
static bool bring_back(KoshiRun *run, KoshiLedgerRow *row) {
    char folder[PATH_MAX];
    KoshiLedgerRow *present = koshi_add_row_for(run, row->name, 0);
    if (present->written)
        return false;
    koshi_vacate(run, present);
    move_row(run, row, 0);
    koshi_note(run, "%s: brought %s back from %s/earlier-%d", run->model->name, row->name, run->outputs->directory,
               row->folder);
    koshi_row_path(run, "", row->folder, folder);
    rmdir(folder);
    return true;
}

// A run that has begun one of the checkpoint's files afresh does not continue it, so its `save` moves it aside too.
void koshi_take_over(KoshiRun *run, KoshiLedgerRow *checkpoint) {
    KoshiLedger *ledger = run->outputs->ledger;
    bool whole = true;
    ledger->checkpoint = checkpoint->name;
    if (checkpoint->resumed)
        return;
    for (KoshiLedgerRow *row = ledger->rows; row; row = row->next) {
        bool is_too_late = ledger->report_is_gone && strcmp(row->name, "report.json") == 0;
        if (row->folder && strcmp(row->checkpoint, checkpoint->name) == 0 && !is_too_late)
            whole &= bring_back(run, row);
    }
    for (KoshiLedgerRow *row = ledger->rows; row; row = row->next) {
        if (row != checkpoint && strcmp(row->checkpoint, checkpoint->name) != 0)
            continue;
        row->owner = ledger->model;
        if (row->folder && whole)
            koshi_drop_row(ledger, row);
    }
    checkpoint->resumed = whole;
    koshi_store_ledger(run);
}
