// The ledger's file, `.koshi-ledger`. An entry is a line of cells that each end in a zero byte, and it replaces any
// earlier entry of its name. A file whose entry is lost counts as a stranger's, so damage here destroys nothing.
#include "output/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME, FOLDER, KIND, NUMBERED, CHECKPOINT, MODEL, SOURCE, RELATIVE_SOURCE, CELLS };

// The ranks of a run that was killed take a few seconds to go.
static const double seconds_to_claim = 5;

static _Noreturn void fail_to_write(KoshiRun *run) {
    koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "cannot write in '%s': %s", run->outputs->directory, strerror(errno));
}

// On a file system without locks, the run goes on unguarded.
static void lock(KoshiRun *run, int file) {
    if (file < 0)
        fail_to_write(run);
    for (double since = koshi_seconds(); flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; usleep(10000))
        if (koshi_seconds() - since > seconds_to_claim)
            koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "another run is using %s; end it, or choose another with -o",
                       run->outputs->directory);
}

// Both paths are resolved.
static const char *relative_path(KoshiRun *run, const char *directory, const char *path) {
    size_t shared = 0, length = strlen(directory);
    for (size_t k = 0; k <= length && path[k] == (k < length ? directory[k] : '/'); k++)
        shared = path[k] == '/' ? k : shared;
    char *relative = koshi_keep(run->scope, 3 * length + strlen(path) + 1), *end = relative;
    for (size_t k = shared; k + 1 < length; k++)
        end = stpcpy(end, directory[k] == '/' ? "../" : "");
    stpcpy(end, path + shared + 1);
    return relative;
}

static KoshiOwner identify_model(KoshiRun *run) {
    char source[PATH_MAX];
    if (!realpath(run->model->inputs[0], source))
        return (KoshiOwner){run->model->name, "", ""};
    return (KoshiOwner){run->model->name, koshi_keep_text(run->scope, source),
                        relative_path(run, run->outputs->ledger->resolved, source)};
}

// A model may move, and a built program needs no source. So namesakes differ only while both sources are there.
bool koshi_is_own(const KoshiRun *run, const KoshiLedgerEntry *entry) {
    const KoshiOwner *own = &run->outputs->ledger->model, *owner = &entry->owner;
    char beside[2 * PATH_MAX];
    if (strcmp(owner->name, own->name) != 0)
        return false;
    if (!*owner->source || !*own->source || strcmp(owner->source, own->source) == 0)
        return true;
    snprintf(beside, sizeof beside, "%s/%s", run->outputs->ledger->resolved, owner->relative_source);
    return koshi_is_same_file(owner->source, own->source) || koshi_is_same_file(beside, own->source) ||
           (access(owner->source, F_OK) != 0 && access(beside, F_OK) != 0);
}

// Entries stay in order, so that equal runs leave equal ledgers.
static KoshiLedgerEntry **place_of_entry(const KoshiLedger *ledger, const char *name, int folder) {
    KoshiLedgerEntry **link = (KoshiLedgerEntry **)&ledger->entries;
    while (*link && ((*link)->folder != folder ? (*link)->folder < folder : strcmp((*link)->name, name) < 0))
        link = &(*link)->next;
    return link;
}

KoshiLedgerEntry *koshi_find_entry(const KoshiLedger *ledger, const char *name, int folder) {
    KoshiLedgerEntry *entry = *place_of_entry(ledger, name, folder);
    return entry && entry->folder == folder && strcmp(entry->name, name) == 0 ? entry : NULL;
}

KoshiLedgerEntry *koshi_entry_for(KoshiRun *run, const char *name, int folder) {
    KoshiLedgerEntry *entry = koshi_find_entry(run->outputs->ledger, name, folder),
                     **link = place_of_entry(run->outputs->ledger, name, folder);
    if (entry)
        return entry;
    entry = koshi_keep(run->scope, sizeof *entry);
    *entry = (KoshiLedgerEntry){*link, koshi_keep_text(run->scope, name), "", {"", "", ""}, .folder = folder};
    return *link = entry;
}

KoshiLedgerEntry *koshi_copy_entry(KoshiRun *run, const KoshiLedgerEntry *entry, int folder) {
    KoshiLedgerEntry *copy = koshi_entry_for(run, entry->name, folder);
    *copy =
        (KoshiLedgerEntry){copy->next, entry->name, entry->checkpoint, entry->owner, entry->numbered, .folder = folder};
    return copy;
}

// The entry keeps its link, so a walk over the entries may drop the present entry.
void koshi_drop_entry(KoshiLedger *ledger, const KoshiLedgerEntry *entry) {
    KoshiLedgerEntry **link = place_of_entry(ledger, entry->name, entry->folder);
    if (*link == entry)
        *link = entry->next;
}

// Gives the start of the next entry, or NULL if this entry is not whole. The text ends in a spare zero byte.
static const char *read_entry(KoshiRun *run, const char *text, const char *end) {
    const char *cells[CELLS];
    for (int k = 0; k < CELLS && text < end; text += strlen(text) + 1)
        cells[k++] = text;
    if (text >= end || *text != '\n' || !koshi_is_within_directory(cells[NAME]))
        return NULL;
    KoshiLedgerEntry *entry = koshi_entry_for(run, cells[NAME], (int)strtol(cells[FOLDER], NULL, 10));
    entry->is_checkpoint = strcmp(cells[KIND], "checkpoint") == 0;
    entry->numbered = koshi_clamp_int(strtoll(cells[NUMBERED], NULL, 10), 0, INT32_MAX);
    entry->checkpoint = cells[CHECKPOINT];
    entry->owner = (KoshiOwner){cells[MODEL], cells[SOURCE], cells[RELATIVE_SOURCE]};
    return text + 1;
}

static void read_entries(KoshiRun *run) {
    size_t size = (size_t)koshi_max_int(lseek(run->outputs->ledger->file, 0, SEEK_END), 0);
    char *text = koshi_keep(run->scope, size + 1);
    const char *end = text + koshi_max_int(pread(run->outputs->ledger->file, text, size, 0), 0);
    for (const char *next = text; next;)
        next = read_entry(run, next, end);
}

// The user may have removed files and checkpoints since the last run.
static void forget_missing(KoshiRun *run) {
    KoshiLedger *ledger = run->outputs->ledger;
    char path[PATH_MAX];
    for (const KoshiLedgerEntry *entry = ledger->entries; entry; entry = entry->next) {
        koshi_entry_path(run, entry->name, entry->folder, path);
        if (access(path, F_OK) != 0 && (entry->folder || !entry->numbered))
            koshi_drop_entry(ledger, entry);
    }
    for (KoshiLedgerEntry *entry = ledger->entries; entry; entry = entry->next) {
        if (!koshi_find_entry(ledger, entry->checkpoint, 0))
            entry->checkpoint = entry->is_checkpoint && !entry->folder ? entry->name : "";
        if (entry->folder && !*entry->checkpoint)
            koshi_drop_entry(ledger, entry);
    }
}

// NFS tells other nodes only of the lock on the file, and Koshi 0.1.0 locks only the directory.
void koshi_open_ledger(KoshiRun *run) {
    char path[PATH_MAX];
    KoshiLedger *ledger = run->outputs->ledger = koshi_keep(run->scope, sizeof *ledger);
    *ledger = (KoshiLedger){-1, -1, .checkpoint = ""};
    koshi_output_path(run, KOSHI_LEDGER_FILE, "", 0, path);
    koshi_make_directory_for(run, path);
    lock(run, ledger->directory = open(run->outputs->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    lock(run, ledger->file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (!realpath(run->outputs->directory, path) || access(path, W_OK) != 0)
        fail_to_write(run);
    ledger->resolved = koshi_keep_text(run->scope, path);
    ledger->model = identify_model(run);
    read_entries(run);
    forget_missing(run);
    koshi_store_ledger(run);
}

void koshi_close_ledger(KoshiRun *run) {
    const KoshiLedger *ledger = run->outputs->ledger;
    if (ledger && ledger->file >= 0)
        close(ledger->file);
    if (ledger && ledger->directory >= 0)
        close(ledger->directory);
    run->outputs->ledger = NULL;
}

static void print_entry(FILE *out, const KoshiLedgerEntry *entry) {
    if (*entry->owner.name)
        fprintf(out, "%s%c%d%c%s%c%lld%c%s%c%s%c%s%c%s%c\n", entry->name, 0, entry->folder, 0,
                entry->is_checkpoint ? "checkpoint" : "output", 0, (long long)entry->numbered, 0, entry->checkpoint, 0,
                entry->owner.name, 0, entry->owner.source, 0, entry->owner.relative_source, 0);
}

// The entries go out in one write, at the file's present place.
static void write_entries(KoshiRun *run, const KoshiLedgerEntry *first, const KoshiLedgerEntry *end) {
    char *text;
    size_t size;
    FILE *out = koshi_need(run->scope, open_memstream(&text, &size));
    for (const KoshiLedgerEntry *entry = first; entry != end; entry = entry->next)
        print_entry(out, entry);
    errno = ENOSPC;
    bool written = fclose(out) == 0 && write(run->outputs->ledger->file, text, size) == (ssize_t)size;
    free(text);
    if (!written)
        fail_to_write(run);
}

void koshi_append_entry(KoshiRun *run, const KoshiLedgerEntry *entry) {
    write_entries(run, entry, entry->next);
}

// The file is rewritten in place, as it holds a lock.
void koshi_store_ledger(KoshiRun *run) {
    int file = run->outputs->ledger->file;
    lseek(file, 0, SEEK_SET);
    write_entries(run, run->outputs->ledger->entries, NULL);
    if (ftruncate(file, lseek(file, 0, SEEK_CUR)) != 0)
        fail_to_write(run);
}
