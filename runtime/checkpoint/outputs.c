// How far each output file had come at a checkpoint. A run that loads it continues the file from there.
#include "checkpoint/checkpoint.h"
#include "output/ledger.h"
#include "run/inputs.h"
#include "run/turns.h"

#include <unistd.h>

// Pictures are left to the system, as a run may have thousands.
void koshi_measure_outputs(KoshiRun *run) {
    KoshiError error;
    koshi_flush_files(run);
    for (KoshiOpenFile *file = run->outputs->files; file; file = file->next)
        if (file->handle && !koshi_measure_extent(file->path, file->closing_bytes, &file->extent, &error))
            koshi_fail_with(run->scope, file->output->site, &error);
}

static void serialize_file(KoshiCheckpoint *checkpoint, int number, const char **name, KoshiOpenFile *file) {
    koshi_serialize_texts(checkpoint, koshi_named("output.%d.name", number), 1, name);
    koshi_serialize_texts(checkpoint, koshi_named("output.%d.items", number), 1, &file->items);
    koshi_serialize(checkpoint, koshi_named("output.%d.count", number), KOSHI_I64, &file->extent.count);
    koshi_serialize(checkpoint, koshi_named("output.%d.bytes", number), KOSHI_I64, &file->extent.bytes);
    koshi_serialize(checkpoint, koshi_named("output.%d.mark", number), KOSHI_I64, &file->extent.mark);
}

static void warn(const KoshiCheckpoint *checkpoint, const char *path, const char *trouble) {
    KoshiRun *run = checkpoint->run;
    koshi_note(run, "%s: warning: %s %s", run->model->sites[checkpoint->site].location, path, trouble);
}

static bool lists_file(const KoshiCheckpoint *checkpoint, int number) {
    return koshi_stored_count(checkpoint, koshi_named("output.%d.name", number));
}

static KoshiOpenFile listed_file(KoshiCheckpoint *checkpoint, int number, char path[PATH_MAX]) {
    KoshiOpenFile file = {0};
    const char *name = "";
    serialize_file(checkpoint, number, &name, &file);
    if (!koshi_is_within_directory(name) || file.extent.count < 1 || file.extent.bytes < 0)
        koshi_refuse(checkpoint, "its list of output files is damaged");
    koshi_output_path(checkpoint->run, name, "", checkpoint->site, path);
    return file;
}

// A picture can't be told from another run's, so it is judged by the checkpoint's other files.
static bool have_files_diverged(KoshiCheckpoint *checkpoint, bool lies_elsewhere) {
    char path[PATH_MAX];
    for (int k = 0; lists_file(checkpoint, k); k++) {
        KoshiExtent extent = listed_file(checkpoint, k, path).extent;
        if (!extent.bytes || koshi_find_file(checkpoint->run, path) || access(path, F_OK) != 0 ||
            koshi_has_extent(path, &extent))
            continue;
        if (!lies_elsewhere)
            koshi_refuse(checkpoint,
                         "%s no longer starts with the %lld %s that it had then; move it away to begin a new one", path,
                         (long long)extent.count, koshi_has_extension(path, ".csv") ? "rows" : "frames");
        return true;
    }
    return false;
}

// Numbered pictures go on without the copy of the last one, which is in the way of whoever makes a film of them.
static bool is_there(KoshiRun *run, const char *path, KoshiExtent extent) {
    char last[PATH_MAX];
    koshi_numbered_path(run, path, extent.count - 1, last);
    return access(path, F_OK) == 0 || (koshi_has_extension(path, ".png") && access(last, F_OK) == 0);
}

// Gives the file if it is to be continued. A file that this run has begun goes on as it is, so a loop may load again
// and again, and gather its results.
static KoshiOpenFile *load_file(KoshiCheckpoint *checkpoint, int number, bool diverged) {
    KoshiRun *run = checkpoint->run;
    char path[PATH_MAX];
    KoshiOpenFile file = listed_file(checkpoint, number, path);
    const KoshiOpenFile *begun = koshi_find_file(run, path);
    if (begun && begun->extent.count < file.extent.count && !run->turns->has_loaded)
        warn(checkpoint, path, "was begun afresh before this load, so it lacks what the checkpoint's run wrote");
    if (begun)
        return NULL;
    if (diverged || !is_there(run, path, file.extent)) {
        koshi_entry_for(run, koshi_name_in_directory(run, path), 0)->diverged = true;
        if (!run->turns->has_loaded)
            warn(checkpoint, path,
                 is_there(run, path, file.extent) ? "is another run's, so a new one starts from the checkpoint"
                                                  : "is not there to be continued, so it starts from the checkpoint");
        return NULL;
    }
    file.path = koshi_keep_text(run->scope, path);
    return memcpy(koshi_keep(run->scope, sizeof file), &file, sizeof file);
}

static void trim_file(KoshiRun *run, KoshiOpenFile *file) {
    KoshiError error;
    bool done = true;
    koshi_claim_continued(run, file, 0);
    if (file->extent.bytes && koshi_has_extension(file->path, ".csv")) {
        KoshiSeries *series = koshi_series_open(file->path, NULL, 0, file->extent.bytes, &error);
        done = series && koshi_series_close(series, &error);
    } else if (file->extent.bytes && koshi_has_extension(file->path, ".nc")) {
        KoshiFrames *frames = koshi_frames_continue(file->path, 0, NULL, 0, file->extent, &error);
        done = frames && koshi_frames_close(frames, &error);
    } else if (file->extent.bytes) {
        KoshiCollection *collection = koshi_collection_continue(file->path, NULL, 0, file->extent, &error);
        done = collection;
        if (collection)
            koshi_collection_close(collection);
    }
    if (!done)
        koshi_fail_with(run->scope, 0, &error);
}

void koshi_trim_outputs(KoshiRun *run) {
    for (KoshiOpenFile *file = run->outputs->files; file; file = file->next)
        if (!file->entry && !koshi_is_input(run, file->path, true))
            trim_file(run, file);
}

// A run that has gone on from a checkpoint has taken the place of the earlier run in every series that it can't skip.
static void trim_certain_series(KoshiRun *run) {
    char path[PATH_MAX];
    for (int k = 0; koshi_has_gone_on(run) && k < run->model->destination_count; k++) {
        const KoshiDestination *destination = &run->model->destinations[k];
        koshi_output_path(run, destination->file, "", destination->site, path);
        KoshiOpenFile *file = koshi_find_file(run, path);
        if (destination->is_certain && destination->is_series && file && !file->entry)
            trim_file(run, file);
    }
}

// The files keep their saved order, so that later checkpoints equal an unbroken run's.
static void load_files(KoshiCheckpoint *checkpoint) {
    KoshiOpenFile **link = &checkpoint->run->outputs->files;
    KoshiLedgerEntry *entry = koshi_entry_of_checkpoint(checkpoint->run, checkpoint->path);
    if (entry) {
        koshi_refuse_namesake(checkpoint, entry);
        koshi_take_over(checkpoint->run, entry);
    }
    checkpoint->run->outputs->trim = trim_certain_series;
    bool diverged = have_files_diverged(checkpoint, !entry);
    for (int k = 0; lists_file(checkpoint, k); k++) {
        KoshiOpenFile *file = load_file(checkpoint, k, diverged);
        if (!file)
            continue;
        file->next = *link;
        *link = file;
        link = &file->next;
    }
}

void koshi_serialize_outputs(KoshiCheckpoint *checkpoint) {
    int number = 0;
    if (checkpoint->phase == KOSHI_LOADING) {
        load_files(checkpoint);
        return;
    }
    for (KoshiOpenFile *file = checkpoint->run->outputs->files; file; file = file->next)
        if (file->extent.count)
            serialize_file(checkpoint, number++, &(const char *){koshi_name_in_directory(checkpoint->run, file->path)},
                           file);
}
