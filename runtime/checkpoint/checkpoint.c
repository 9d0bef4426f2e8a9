// The statements `save` and `load`, which pass a checkpoint through each part of the run.
#include "checkpoint/checkpoint.h"
#include "output/backlog.h"
#include "output/ledger.h"
#include "run/calls.h"
#include "run/inputs.h"
#include "run/turns.h"

// A save that waits for the end of a step or a batch.
typedef struct KoshiWantedSave {
    struct KoshiWantedSave *next;
    const char *name; // NULL once it is made
    int site;
} KoshiWantedSave;

static void serialize_parts(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    koshi_serialize_definitions(checkpoint);
    koshi_serialize_host(checkpoint);
    for (KoshiSerializer *const *serialize = run->model->serializers; *serialize; serialize++)
        (*serialize)(checkpoint);
    if (checkpoint->phase == KOSHI_LOADING) {
        koshi_refuse_leftovers(checkpoint);
        koshi_refuse_late_changes(checkpoint);
    }
    koshi_serialize_reports(checkpoint);
    if (run->ranks->rank == 0)
        koshi_serialize_outputs(checkpoint);
}

static void end_file_work(KoshiRun *run, KoshiFileTime before) {
    koshi_charge_to_files(run, before);
    koshi_meet_after_files(run, before);
}

static KoshiLedgerEntry *entry_of(const KoshiCheckpoint *checkpoint) {
    const KoshiRun *run = checkpoint->run;
    return koshi_find_entry(run->outputs->ledger, koshi_name_in_directory(run, checkpoint->path), 0);
}

static bool replaces_own(const KoshiCheckpoint *checkpoint) {
    const KoshiLedgerEntry *entry = entry_of(checkpoint);
    return entry && entry->resumed;
}

// Once the checkpoint that a run has loaded is replaced, the frames beyond it belong to no run.
static void begin_file(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    koshi_guard_checkpoint(run, checkpoint->path, checkpoint->site);
    if (replaces_own(checkpoint) && koshi_has_gone_on(run))
        koshi_trim_outputs(run);
    koshi_measure_outputs(run);
    koshi_create_archive(checkpoint);
    serialize_parts(checkpoint);
}

// A name is claimed only for a file that is whole on the disk. Once the run has the name, it need not wait for that.
static void end_file(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    koshi_refuse_blow_up(checkpoint, replaces_own(checkpoint));
    KoshiLedgerEntry *entry = entry_of(checkpoint);
    if (entry && entry->written && !koshi_must_stop(run)) {
        koshi_note_saved(run, entry);
        koshi_submit_archive(checkpoint);
        return;
    }
    koshi_finish_archive(checkpoint);
    koshi_note_saved(run, koshi_claim_path(run, checkpoint->path, true));
    koshi_commit_archive(checkpoint);
    const char *stopped = strstr(koshi_name_in_directory(run, checkpoint->path), ".stopped.nc");
    if (koshi_must_stop(run))
        koshi_note(run, "%s: saved %s before stopping%s", run->model->name, checkpoint->path,
                   stopped
                       ? "; the model's own checkpoint is left as it was, as a resumed run might not go on from this "
                         "state as an unbroken run does"
                       : "");
}

static void write_checkpoint(KoshiRun *run, void *checkpoint) {
    if (run->ranks->rank == 0)
        begin_file(checkpoint);
    koshi_end_definitions(checkpoint);
    serialize_parts(checkpoint);
    if (run->ranks->rank == 0)
        end_file(checkpoint);
}

static void save_now(KoshiRun *run, const char *name, int site) {
    KoshiCheckpoint checkpoint = {run, KOSHI_DEFINING, site, .file = -1};
    koshi_output_path(run, name, ".nc", site, checkpoint.path);
    koshi_settle_device(run);
    KoshiFileTime before = koshi_before_files(run);
    koshi_await_backlog(run);
    KoshiStatus status = koshi_guard(run, write_checkpoint, &checkpoint);
    koshi_drop_archive(&checkpoint);
    if (status != KOSHI_OK)
        koshi_unwind(run->scope);
    end_file_work(run, before);
}

static void make_wanted_saves(KoshiRun *run) {
    run->turns->make_wanted_saves = NULL;
    for (KoshiWantedSave *wanted = run->restart->wanted_saves; wanted && wanted->name; wanted = wanted->next) {
        save_now(run, wanted->name, wanted->site);
        wanted->name = NULL;
    }
}

// A resumed run starts with a whole step or batch, so a save within one waits for its end.
void koshi_save(KoshiRun *run, const char *name, int site) {
    if (!run->turns->loops) {
        save_now(run, name, site);
        return;
    }
    KoshiWantedSave **link = &run->restart->wanted_saves;
    while (*link && (*link)->name && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link)
        *link = koshi_keep(run->scope, sizeof **link);
    **link = (KoshiWantedSave){(*link)->next, name, site};
    run->turns->make_wanted_saves = make_wanted_saves;
}

void koshi_release_loaded(KoshiRun *run) {
    koshi_drop_archive(run->restart->loaded);
    run->turns->resume_batches = NULL;
}

// The first rank looks at the whole file before the others open it.
static void open_on_all_ranks(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    if (run->ranks->rank == 0) {
        koshi_open_archive(checkpoint);
        koshi_note_input(run, checkpoint->path, true);
    }
    koshi_highest_of_ranks(run->ranks, 0);
    if (run->ranks->rank)
        koshi_open_archive(checkpoint);
}

void koshi_load(KoshiRun *run, const char *name, int site) {
    koshi_settle_device(run);
    KoshiFileTime before = koshi_before_files(run);
    koshi_await_backlog(run);
    if (run->restart->loaded)
        koshi_release_loaded(run);
    else
        run->restart->loaded = koshi_keep(run->scope, sizeof *run->restart->loaded);
    *run->restart->loaded = (KoshiCheckpoint){run, KOSHI_LOADING, site, .file = -1};
    run->restart->release_loaded = koshi_release_loaded;
    koshi_path_from_directory(run, name, ".nc", site, run->restart->loaded->path);
    open_on_all_ranks(run->restart->loaded);
    koshi_mark_changed(run->engine, ~(KoshiTriggers)0);
    serialize_parts(run->restart->loaded);
    if (!run->turns->has_loaded)
        koshi_tell_of_load(run->restart->loaded);
    run->turns->has_loaded = true;
    run->turns->at_load = koshi_milestone(run);
    if (!run->turns->resume_batches)
        koshi_release_loaded(run);
    end_file_work(run, before);
}
