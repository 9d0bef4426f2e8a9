// write: frames of a netCDF file.
#include "output/backlog.h"
#include "output/outputs.h"
#include "run/queries.h"
#include "run/turns.h"

// A job of the backlog: the values of a host item, or of one element of an item in a window.
typedef struct {
    KoshiFrames *frames;
    int item, element;
    KoshiWindow window; // with no cells for a host item
    unsigned char values[];
} Part;

// The job that finishes a frame.
typedef struct {
    KoshiFrames *frames;
    KoshiClock clock;
} Ending;

static bool store_part(void *data, KoshiError *error) {
    const Part *part = data;
    return koshi_window_cells(&part->window)
               ? koshi_frames_put_cells(part->frames, part->item, part->element, &part->window, part->values, error)
               : koshi_frames_put(part->frames, part->item, part->values, error);
}

static bool store_ending(void *data, KoshiError *error) {
    const Ending *ending = data;
    return koshi_frames_end(ending->frames, ending->clock.t, ending->clock.step, error);
}

static const KoshiJobKind parts = {.store = store_part}, endings = {.store = store_ending};

static void submit_part(KoshiRun *run, const KoshiOutput *output, Part part, const void *values, size_t size) {
    double since = koshi_seconds();
    Part *job = koshi_begin_job(run, &parts, output->site, sizeof part + size);
    *job = part;
    memcpy(job->values, values, size);
    koshi_submit_job(run);
    run->meter->on_files += koshi_seconds() - since;
}

static void submit_ending(KoshiRun *run, const KoshiOutput *output, KoshiFrames *frames) {
    double since = koshi_seconds();
    *(Ending *)koshi_begin_job(run, &endings, output->site, sizeof(Ending)) = (Ending){frames, *run->clock};
    koshi_submit_job(run);
    run->meter->on_files += koshi_seconds() - since;
}

static bool close_frames(void *frames, KoshiError *error) {
    return koshi_frames_close(frames, error);
}

// Moves on to the next window that the slab holds the query's values for.
static bool next_samples(const KoshiDomain *domain, const KoshiQuery *query, KoshiSamples *samples) {
    size_t most = domain->slab_size / ((size_t)query->elements * koshi_type_size(query->type));
    samples->stride[0] = samples->stride[1] = samples->stride[2] = 1;
    return koshi_next_window(koshi_whole_window(domain->grid), (int64_t)most, &samples->window);
}

static void put_cells(KoshiRun *run, KoshiFrames *frames, const KoshiOutput *output, int item, bool is_sampled) {
    KoshiDomain *domain = &run->engine->domains[output->domain];
    const KoshiQuery *query = &run->model->queries[output->items[item].query];
    for (KoshiSamples samples = {0}; next_samples(domain, query, &samples);) {
        const char *values = is_sampled ? koshi_read_samples(run, query, &samples) : koshi_sample(run, query, &samples);
        size_t bytes = (size_t)koshi_window_cells(&samples.window) * koshi_type_size(query->type);
        for (int element = 0; frames && element < query->elements; element++)
            submit_part(run, output, (Part){frames, item, element, samples.window}, values + bytes * (size_t)element,
                        bytes);
    }
}

// Samples every item before a byte is written, so that a NaN never leaves half a frame. Returns the item that is
// still whole on the device, or -1.
static int check_cells(KoshiRun *run, const KoshiOutput *output) {
    KoshiDomain *domain = &run->engine->domains[output->domain];
    int kept = -1;
    for (int k = output->count - 1; k >= 0; k--) {
        const KoshiQuery *query = output->items[k].query < 0 ? NULL : &run->model->queries[output->items[k].query];
        for (KoshiSamples samples = {0}; query && next_samples(domain, query, &samples);) {
            koshi_check_samples(run, query, &samples);
            kept = !domain->split && koshi_window_cells(&samples.window) == koshi_grid_cells(domain->grid) ? k : -1;
        }
    }
    return kept;
}

static bool can_hold(const KoshiFrames *frames, const KoshiOutput *output, const void *const *values,
                     KoshiError *error) {
    for (int k = 0; k < output->count; k++) {
        const KoshiItem *item = &output->items[k];
        if (item->query < 0 && item->type == KOSHI_I64 &&
            !koshi_frames_can_hold(frames, values[k], koshi_shape_count(&item->shape), error))
            return false;
    }
    return true;
}

// The model's own faults are found here, so that they stop the run at this statement.
static KoshiFrames *begin_frame(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values) {
    const KoshiGrid *grid = run->engine->domains[output->domain].grid;
    double since = koshi_seconds();
    KoshiError error;
    KoshiOpenFile *file = koshi_output_file(run, output, name, ".nc");
    if (!file->handle) {
        const KoshiVariable *variables = koshi_output_variables(run, output);
        file->handle = file->extent.bytes ? koshi_frames_continue(file->path, grid->dims, variables, output->count,
                                                                  file->extent, &error)
                                          : koshi_frames_create(file->path, run->model->name, grid->dims ? grid : NULL,
                                                                variables, output->count, &error);
        file->close = close_frames;
    }
    run->meter->on_files += koshi_seconds() - since;
    if (!file->handle || !can_hold(file->handle, output, values, &error))
        koshi_fail_with(run->scope, output->site, &error);
    file->extent.count++;
    return file->handle;
}

// Only the first rank has the file.
void koshi_write_netcdf(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values) {
    int kept = check_cells(run, output);
    KoshiFileTime before = koshi_before_files(run);
    KoshiFrames *frames = run->ranks->rank ? NULL : begin_frame(run, output, name, values);
    for (int k = 0; k < output->count; k++) {
        const KoshiItem *item = &output->items[k];
        if (item->query >= 0)
            put_cells(run, frames, output, k, k == kept);
        else if (frames)
            submit_part(run, output, (Part){.frames = frames, .item = k}, values[k],
                        koshi_type_size(item->type) * (size_t)koshi_shape_count(&item->shape));
    }
    if (frames)
        submit_ending(run, output, frames);
    koshi_meet_after_files(run, before);
}
