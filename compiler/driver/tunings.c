// A tuning file holds the schedules of one model on one device and driver, with a group for each size of grid. Since
// every schedule gives the same bits, a file that is damaged, stale or from a later version is only a miss.
#include "driver/driver.h"

#include <math.h>

enum { VERSION = 1 };

static const char header[] = "koshi";
static const double most_size_ratio = 4;

static const char *model_path(const Model *model) {
    char *real = realpath(model->source->name, NULL);
    return real ? arena_adopt(real, free) : model->source->name;
}

static const char *tuning_path(const Model *model, const Machine *machine) {
    const char *identity = text_format("%s\n%s\n%s\n%s", model_path(model), machine->device, machine->driver,
                                       target_name(machine->target.kind));
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    return text_format("%s/koshi/tuned/%.100s-%.16s.ini", g_get_user_state_dir(), model->name, hash);
}

static bool read_file(GKeyFile *file, const char *path) {
    return g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, NULL) &&
           g_key_file_get_integer(file, header, "version", NULL) == VERSION;
}

static const char *group_for(const Domain *grid) {
    return text_format("cells %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT, grid->likely_size[0],
                       grid->likely_size[1], grid->likely_size[2]);
}

// The product of the ratios along the axes, each taken as at least 1.
static double size_ratio(const Domain *grid, const char *group) {
    g_auto(GStrv) words = g_strsplit(group, " ", 0);
    double ratio = g_strv_length(words) == 4 && text_equal(words[0], "cells") ? 1 : INFINITY;
    for (int axis = 0; axis < 3 && isfinite(ratio); axis++) {
        double along = g_ascii_strtod(words[1 + axis], NULL) / (double)MAX(grid->likely_size[axis], 1);
        ratio *= along > 0 ? fmax(along, 1 / along) : INFINITY;
    }
    return ratio;
}

static bool add_schedule(Map *schedules, const char *key, const char *text) {
    Request request;
    bool sound = text && parse_request(text, &request, diagnostics_new()) && request.name;
    if (sound)
        map_put(schedules, text_format("%s", key), arena_copy(&request, sizeof request));
    return sound;
}

static bool suits_target(const Request *request, TargetKind kind) {
    return kind != TARGET_FPGA && (requested_targets(request) >> kind & 1) && !requested_value(request, "initial");
}

Map *load_tuning(const Model *model, const Machine *machine) {
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!machine->device || !read_file(file, tuning_path(model, machine)))
        return NULL;
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    const char *nearest = header;
    for (char **group = groups; *group; group++)
        nearest = size_ratio(&model->grid, *group) < size_ratio(&model->grid, nearest) ? *group : nearest;
    if (size_ratio(&model->grid, nearest) > most_size_ratio)
        return NULL;
    g_auto(GStrv) keys = g_key_file_get_keys(file, nearest, NULL, NULL);
    Map *schedules = map_new_text();
    for (char **key = keys; *key; key++) {
        g_autofree char *text = g_key_file_get_string(file, nearest, *key, NULL);
        if (!add_schedule(schedules, *key, text) || !suits_target(map_get(schedules, *key), machine->target.kind))
            return NULL;
    }
    return schedules;
}

static List *sorted_keys(Map *schedules) {
    List *keys = list_new();
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(schedules), (GCompareFunc)strcmp);
    for (const GList *key = sorted; key; key = key->next)
        list_add(keys, key->data);
    return keys;
}

static void forget_precision(GKeyFile *file, const char *group, Type real) {
    g_auto(GStrv) keys = g_key_file_get_keys(file, group, NULL, NULL);
    for (char **key = keys; key && *key; key++)
        if (!strstr(*key, real == KOSHI_F64 ? ".f32." : ".f64."))
            g_key_file_remove_key(file, group, *key, NULL);
}

const char *save_tuning(const Model *model, const Machine *machine, Map *schedules, Diagnostics *diagnostics) {
    const char *path = tuning_path(model, machine), *group = group_for(&model->grid);
    g_autoptr(GKeyFile) earlier = g_key_file_new(), fresh = g_key_file_new();
    GKeyFile *file = read_file(earlier, path) ? earlier : fresh;
    g_autofree char *shown = g_filename_display_name(model_path(model)), *directory = g_path_get_dirname(path);
    g_key_file_set_integer(file, header, "version", VERSION);
    g_key_file_set_string(file, header, "model", shown);
    g_key_file_set_string(file, header, "device", machine->device);
    g_key_file_set_string(file, header, "driver", machine->driver);
    g_key_file_set_string(file, header, "target", target_name(machine->target.kind));
    forget_precision(file, group, model->real);
    List *files = list_new();
    EACH (char, key, sorted_keys(schedules))
        g_key_file_set_string(file, group, key, schedule_text(map_get(schedules, key), 3));
    list_add(files, NEW(EmittedFile, path + strlen(directory) + 1,
                        arena_adopt(g_key_file_to_data(file, NULL, NULL), g_free), 0));
    return write_files(directory, files, diagnostics) ? path : NULL;
}

const char *schedules_text(Map *schedules) {
    List *words = list_new();
    EACH (char, key, sorted_keys(schedules))
        list_add(words, text_format("%s %s", key, schedule_text(map_get(schedules, key), 3)));
    return text_join(words, " ");
}

Map *schedules_from(const char *text) {
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    Map *schedules = map_new_text();
    for (char **word = words; word[0] && word[1]; word += 2)
        add_schedule(schedules, word[0], word[1]);
    return schedules;
}
