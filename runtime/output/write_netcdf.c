// write: frames of a netCDF file.
#include "output/outputs.h"
#include "run/queries.h"
#include "run/turns.h"

static bool close_frames(void *frames, KoshiError *error) {
    return koshi_frames_close(frames, error);
}

// Moves on to the next window that the slab holds the query's values for.
static bool next_samples(const KoshiDomain *domain, const KoshiQuery *query, KoshiSamples *samples) {
    size_t most = domain->slab_size / ((size_t)query->elements * koshi_type_size(query->type));
    samples->stride[0] = samples->stride[1] = samples->stride[2] = 1;
    return koshi_next_window(koshi_whole_window(domain->grid), (int64_t)most, &samples->window);
}

static void put_cells(KoshiRun *run, KoshiFrames *frames, const KoshiOutput *output, int item, bool in_slab) {
    KoshiDomain *domain = &run->engine->domains[output->domain];
    const KoshiQuery *query = &run->model->queries[output->items[item].query];
    KoshiError error;
    for (KoshiSamples samples = {0}; next_samples(domain, query, &samples);) {
        const char *values = in_slab ? koshi_slab(domain) : koshi_sample(run, query, &samples);
        size_t bytes = (size_t)koshi_window_cells(&samples.window) * koshi_type_size(query->type);
        for (int element = 0; frames && element < query->elements; element++) {
            double since = koshi_seconds();
            bool done = koshi_frames_put_cells(frames, item, element, &samples.window, values + bytes * (size_t)element,
                                               &error);
            koshi_end_file_step(run, output, since, done, &error);
        }
    }
}

// Samples every item before a byte is written, so that a NaN never leaves half a frame. Returns the item that is
// still whole in the slab, or -1.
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
    bool done = file->handle && koshi_frames_begin(file->handle, run->clock->t, run->clock->step, &error);
    for (int k = 0; done && k < output->count; k++)
        done = output->items[k].query >= 0 || koshi_frames_put(file->handle, k, values[k], &error);
    koshi_end_file_step(run, output, since, done, &error);
    file->extent.count++;
    return file->handle;
}

// Only the first rank has the file.
void koshi_write_netcdf(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values) {
    int kept = check_cells(run, output);
    KoshiFileTime before = koshi_before_files(run);
    KoshiFrames *frames = run->ranks->rank ? NULL : begin_frame(run, output, name, values);
    for (int k = 0; k < output->count; k++)
        if (output->items[k].query >= 0)
            put_cells(run, frames, output, k, k == kept);
    double since = koshi_seconds();
    KoshiError error;
    koshi_end_file_step(run, output, since, !frames || koshi_frames_end(frames, &error), &error);
    koshi_meet_after_files(run, before);
}
