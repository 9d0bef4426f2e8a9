// save and load.
#include "checkpoint/checkpoint.h"

// A save that waits for the end of a step or a batch.
typedef struct KoshiWantedSave {
    struct KoshiWantedSave *next;
    const char *name; // NULL once it is made
    int site;
} KoshiWantedSave;

static void carry_parts(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    koshi_carry_host(checkpoint);
    for (KoshiCarrier *const *carry = run->model->carriers; *carry; carry++)
        (*carry)(checkpoint);
    if (checkpoint->phase == KOSHI_LOADING)
        koshi_refuse_leftovers(checkpoint);
    koshi_carry_reports(checkpoint);
    if (run->ranks.rank == 0)
        koshi_carry_outputs(checkpoint);
}

static void end_file_work(KoshiRun *run, KoshiFileTime before) {
    koshi_charge_to_files(run, before);
    koshi_meet_after_files(run, before);
}

static void write_checkpoint(KoshiRun *run, void *data) {
    KoshiCheckpoint *checkpoint = data;
    if (run->ranks.rank == 0) {
        if (koshi_find_file(run, checkpoint->path))
            koshi_fail(run, KOSHI_MODEL_FAULT, checkpoint->site,
                       "%s holds this run's frames; give the checkpoint another name", checkpoint->path);
        koshi_claim_directory(run, checkpoint->site);
        koshi_measure_outputs(run);
        koshi_create_archive(checkpoint);
        carry_parts(checkpoint);
    }
    koshi_end_definitions(checkpoint);
    carry_parts(checkpoint);
    if (run->ranks.rank == 0)
        koshi_commit_archive(checkpoint);
}

static void save_now(KoshiRun *run, const char *name, int site) {
    KoshiCheckpoint checkpoint = {run, KOSHI_DEFINING, site, .file = -1};
    koshi_output_path(run, name, ".nc", site, checkpoint.path);
    koshi_settle_device(run);
    KoshiFileTime before = koshi_before_files(run);
    KoshiStatus status = koshi_guard(run, write_checkpoint, &checkpoint);
    koshi_drop_archive(&checkpoint);
    if (status != KOSHI_OK)
        longjmp(*run->escape, 1);
    end_file_work(run, before);
}

static void make_wanted_saves(KoshiRun *run) {
    run->make_wanted_saves = NULL;
    for (KoshiWantedSave *wanted = run->wanted_saves; wanted && wanted->name; wanted = wanted->next) {
        save_now(run, wanted->name, wanted->site);
        wanted->name = NULL;
    }
}

// A resumed run starts with a whole step or batch, so a save within one waits for its end.
void koshi_save(KoshiRun *run, const char *name, int site) {
    if (!run->loops) {
        save_now(run, name, site);
        return;
    }
    KoshiWantedSave **link = &run->wanted_saves;
    while (*link && (*link)->name && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link)
        *link = koshi_keep(run, sizeof **link);
    **link = (KoshiWantedSave){(*link)->next, name, site};
    run->make_wanted_saves = make_wanted_saves;
}

void koshi_release_loaded(KoshiRun *run) {
    koshi_drop_archive(run->loaded);
    run->resume_batches = NULL;
}

// The first rank looks at the whole file before the others open it.
static void open_on_all_ranks(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    if (run->ranks.rank == 0) {
        koshi_claim_directory(run, checkpoint->site);
        koshi_open_archive(checkpoint);
    }
    koshi_highest_of_ranks(run, 0);
    if (run->ranks.rank)
        koshi_open_archive(checkpoint);
}

void koshi_load(KoshiRun *run, const char *name, int site) {
    koshi_settle_device(run);
    KoshiFileTime before = koshi_before_files(run);
    if (run->loaded)
        koshi_release_loaded(run);
    else
        run->loaded = koshi_keep(run, sizeof *run->loaded);
    *run->loaded = (KoshiCheckpoint){run, KOSHI_LOADING, site, .file = -1};
    run->release_loaded = koshi_release_loaded;
    koshi_path_from_directory(run, name, ".nc", site, run->loaded->path);
    open_on_all_ranks(run->loaded);
    koshi_mark_changed(run, ~(KoshiTriggers)0);
    carry_parts(run->loaded);
    if (!run->has_loaded)
        koshi_tell_of_load(run->loaded);
    run->has_loaded = true;
    if (!run->resume_batches)
        koshi_release_loaded(run);
    end_file_work(run, before);
}
