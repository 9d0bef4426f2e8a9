// record: rows of a CSV file.
#include "output/outputs.h"

static bool flush_series(void *series, KoshiError *error) {
    return koshi_series_flush(series, error);
}

static bool close_series(void *series, KoshiError *error) {
    return koshi_series_close(series, error);
}

void koshi_record(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values) {
    koshi_check_items(run, output, values);
    if (run->ranks->rank)
        return;
    KoshiError error;
    KoshiOpenFile *file = koshi_output_file(run, output, name, ".csv");
    if (!file->handle) {
        file->handle = koshi_series_open(file->path, koshi_output_variables(run, output), output->count,
                                         file->extent.bytes, &error);
        file->flush = flush_series;
        file->close = close_series;
    }
    if (!file->handle || !koshi_series_append(file->handle, run->clock->t, values, &error))
        koshi_fail_with(run->scope, output->site, &error);
    file->extent.count++;
}
