// The output directory and the files that stay open in it.
#include "run/run.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

static bool make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool exists = mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

void koshi_output_path(KoshiRun *run, const char *file, const char *extension, int site, char path[PATH_MAX]) {
    size_t length = strlen(file), tail = strlen(extension);
    bool has_extension = length > tail && strcmp(file + length - tail, extension) == 0;
    if (length == 0 || file[0] == '/' || strncmp(file, "../", 3) == 0 || strstr(file, "/../"))
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "'%s' is not a name within the output directory; -o chooses that",
                   file);
    if (snprintf(path, PATH_MAX, "%s/%s%s", run->directory, file, has_extension ? "" : extension) >= PATH_MAX)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "the path of '%.200s' is too long", file);
}

void koshi_make_directory_for(KoshiRun *run, char *path) {
    if (!make_parents(path))
        koshi_fail(run, KOSHI_SYSTEM_FAULT, 0, "cannot make a directory for '%s': %s", path, strerror(errno));
}

static bool same_items(const KoshiOutput *a, const KoshiOutput *b) {
    for (int k = 0; k < a->count && k < b->count; k++) {
        const KoshiItem *left = &a->items[k], *right = &b->items[k];
        if (strcmp(left->name, right->name) != 0 || left->type != right->type ||
            (left->query < 0) != (right->query < 0) || left->shape.rank != right->shape.rank ||
            memcmp(left->shape.length, right->shape.length, sizeof left->shape.length) != 0)
            return false;
    }
    return a->count == b->count;
}

KoshiOpenFile *koshi_output_file(KoshiRun *run, const KoshiOutput *output, const char *name, const char *extension) {
    char path[PATH_MAX];
    koshi_output_path(run, name, extension, output->site, path);
    KoshiOpenFile *file = run->files;
    while (file && strcmp(file->path, path) != 0)
        file = file->next;
    if (file && file->handle && !same_items(file->output, output))
        koshi_fail(run, KOSHI_MODEL_FAULT, output->site, "'%s' was begun with other names, types or shapes, at %s",
                   name, run->model->sites[file->output->site].location);
    if (file)
        return file;
    koshi_make_directory_for(run, path);
    file = koshi_keep(run, sizeof *file);
    *file = (KoshiOpenFile){.next = run->files, .path = koshi_keep_text(run, path), .output = output};
    return run->files = file;
}

KoshiVariable *koshi_output_variables(KoshiRun *run, const KoshiOutput *output) {
    KoshiVariable *variables = koshi_keep(run, sizeof *variables * (size_t)output->count);
    for (int k = 0; k < output->count; k++) {
        const KoshiItem *item = &output->items[k];
        variables[k] = (KoshiVariable){item->name, item->type, item->shape, item->query >= 0};
    }
    return variables;
}

void koshi_check_items(KoshiRun *run, const KoshiOutput *output, const void *const *values) {
    for (int k = 0; k < output->count; k++) {
        const KoshiItem *item = &output->items[k];
        bool holds_reals = values[k] && item->query < 0 && item->type == KOSHI_F64;
        for (int64_t j = 0; holds_reals && j < koshi_shape_count(&item->shape); j++) {
            double value = ((const double *)values[k])[j];
            if (!isfinite(value))
                koshi_fail(run, KOSHI_MODEL_FAULT, item->site, "%s'%s' is %s at step %lld",
                           item->shape.rank ? "an element of " : "", item->name, isnan(value) ? "NaN" : "infinite",
                           (long long)run->clock->step);
        }
    }
}

void koshi_flush_files(KoshiRun *run) {
    KoshiError error;
    for (const KoshiOpenFile *file = run->files; file; file = file->next)
        if (file->handle && file->flush && !file->flush(file->handle, &error))
            koshi_fail_with(run, file->output->site, &error);
}

// Closes them all, even if one fails.
void koshi_close_files(KoshiRun *run) {
    KoshiError error, first = {.status = KOSHI_OK};
    for (; run->files; run->files = run->files->next)
        if (run->files->handle && !run->files->close(run->files->handle, &error) && first.status == KOSHI_OK)
            first = error;
    if (first.status != KOSHI_OK)
        koshi_fail_with(run, 0, &first);
}
