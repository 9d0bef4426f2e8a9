// The ledger of an output directory says which model wrote each file there, and which checkpoint the file goes with. So
// a run can tell the files that it may replace from the files that it must move aside. Only rank 0 has a ledger.
#ifndef KOSHI_LEDGER_H
#define KOSHI_LEDGER_H

#include "core/path.h"
#include "output/outputs.h"

#define KOSHI_LEDGER_FILE ".koshi-ledger"

// A model, by its name and by its source file. A second path, from the output directory, survives a copy of both.
typedef struct {
    const char *name, *source, *relative_source;
} KoshiOwner;

// One output: a file, and the numbered pictures or frames that belong to it.
typedef struct KoshiLedgerEntry {
    struct KoshiLedgerEntry *next;
    const char *name;       // from the output directory
    const char *checkpoint; // the last checkpoint that the file's run saved or loaded, or ""
    KoshiOwner owner;       // with an empty name if the ledger did not list the file
    int64_t numbered;
    int folder; // 0, or the N of the folder earlier-N to which it was moved
    bool is_checkpoint;

    bool written;  // by this run
    bool resumed;  // a checkpoint that this run goes on from, and so may replace
    bool diverged; // from a checkpoint that this run has loaded, which lists the file but can't continue it
} KoshiLedgerEntry;

typedef struct KoshiLedger {
    int directory, file; // both hold a lock
    const char *resolved;
    KoshiOwner model;
    KoshiLedgerEntry *entries;
    const char *checkpoint; // the last checkpoint that this run saved or loaded, or ""
    int folder;             // to which this run moves files; 0 until it has made a folder
    bool has_begun, report_is_gone, has_written;
} KoshiLedger;

// ---- ledger.c
void koshi_open_ledger(KoshiRun *run); // locks the directory
void koshi_append_entry(KoshiRun *run, const KoshiLedgerEntry *entry);
void koshi_store_ledger(KoshiRun *run);
KoshiLedgerEntry *koshi_find_entry(const KoshiLedger *ledger, const char *name, int folder);
KoshiLedgerEntry *koshi_entry_for(KoshiRun *run, const char *name, int folder); // adds an entry if there is none
KoshiLedgerEntry *koshi_copy_entry(KoshiRun *run, const KoshiLedgerEntry *entry, int folder);
void koshi_drop_entry(KoshiLedger *ledger, const KoshiLedgerEntry *entry);
bool koshi_is_own(const KoshiRun *run, const KoshiLedgerEntry *entry);

// ---- aside.c
typedef enum { KOSHI_REMOVE, KOSHI_MOVE, KOSHI_COPY } KoshiDisposal;

void koshi_entry_path(KoshiRun *run, const char *name, int folder, char path[PATH_MAX]);
void koshi_numbered_path(KoshiRun *run, const char *path, int64_t number, char numbered[PATH_MAX]);
int64_t koshi_count_numbered(KoshiRun *run, const char *name); // the files on disk, up to the first gap
int koshi_folder_for(KoshiRun *run, const KoshiLedgerEntry *entry);
// `folder` is where the files go. Neither function touches a file that the model reads, or that this run has written.
void koshi_dispose_of(KoshiRun *run, const KoshiLedgerEntry *entry, KoshiDisposal disposal, int folder);
void koshi_dispose_of_numbered(KoshiRun *run, const KoshiLedgerEntry *entry, int64_t first, KoshiDisposal disposal,
                               int folder);

// ---- claims.c: what a run does before it writes a file
void koshi_guard_path(KoshiRun *run, const char *path, int site); // fails if the model reads it
void koshi_guard_checkpoint(KoshiRun *run, const char *path, int site);
void koshi_claim_afresh(KoshiRun *run, KoshiOpenFile *file, int site);
void koshi_claim_continued(KoshiRun *run, KoshiOpenFile *file, int site);
void koshi_claim_numbered(KoshiRun *run, KoshiOpenFile *file, int site, char path[PATH_MAX]); // names the next file
KoshiLedgerEntry *koshi_claim_path(KoshiRun *run, const char *path, bool is_checkpoint);
void koshi_retire_report(KoshiRun *run);
void koshi_retire_stale_series(KoshiRun *run);
const char *koshi_name_in_directory(const KoshiRun *run, const char *path); // for a path from koshi_output_path

// ---- lineage.c: which files go with which checkpoint
void koshi_move_aside(KoshiRun *run, KoshiLedgerEntry *entry, const char *reason);
void koshi_note_saved(KoshiRun *run, KoshiLedgerEntry *checkpoint);
KoshiLedgerEntry *koshi_entry_of_checkpoint(KoshiRun *run, const char *path); // NULL if the file lies elsewhere
void koshi_take_over(KoshiRun *run, KoshiLedgerEntry *checkpoint);            // which the run is loading
void koshi_clear_earlier(KoshiRun *run, KoshiLedgerEntry *entry);
bool koshi_is_replaceable(const KoshiRun *run, const KoshiLedgerEntry *entry);
const char *koshi_why_kept(KoshiRun *run, const KoshiLedgerEntry *entry);

// ---- directory.c
bool koshi_has_written(const KoshiRun *run, const char *path);

// ---- report.c
bool koshi_report_names_model(KoshiRun *run);

#endif
