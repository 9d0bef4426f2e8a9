// Random options for each schedule. Tiles are mostly small, so that a small grid has inner ones.
#include "schedules/terms.h"
#include "schedules/trial.h"

enum { ATTEMPTS = 40 };

static void add_shape(GString *text, const char *name, const int lengths[3], int count) {
    g_string_append_printf(text, ",%s=%d", name, lengths[0]);
    for (int k = 1; k < count; k++)
        g_string_append_printf(text, "x%d", lengths[k]);
}

static void add_tile(GString *text, GRand *random, int dims, int width) {
    int tile[3] = {width};
    for (int axis = 1; axis < dims; axis++)
        tile[axis] = ONE_OF(random, 1, 2, 3, 4, 5, 8);
    if (chance(random, 85))
        add_shape(text, "tile", tile, dims);
}

static void add_switch(GString *text, GRand *random, const char *name) {
    if (chance(random, 50))
        g_string_append_printf(text, ",%s=%s", name, chance(random, 50) ? "true" : "false");
}

// For the schedules in which a work-item keeps a patch of cells, on so many axes, in registers.
static void add_patches(GString *text, GRand *random, int axes) {
    int cells[3] = {ONE_OF(random, 1, 1, 2, 4)}, group[3] = {0};
    cells[1] = ONE_OF(random, 1, 1, 2, 3);
    group[0] = axes == 2 ? ONE_OF(random, 4, 7, 8, 16, 32) : ONE_OF(random, 8, 13, 16, 32, 32, 64);
    group[1] = ONE_OF(random, 4, 5, 8, 16);
    if (chance(random, 90)) {
        add_shape(text, "cells", cells, axes);
        add_shape(text, "group", group, axes);
    }
    if (chance(random, 30))
        g_string_append(text, ",exchange=local");
    add_switch(text, random, "mend");
}

static void add_streamed(GString *text, GRand *random, int dims) {
    add_patches(text, random, MAX(dims - 1, 1));
    if (chance(random, 70))
        g_string_append_printf(text, ",stretch=%d", ONE_OF(random, 1, 3, 8, 17, 100));
    if (chance(random, 30))
        g_string_append_printf(text, ",unroll=%d", ONE_OF(random, 1, 2, 3));
    add_switch(text, random, "direct");
    add_switch(text, random, "prefetch");
}

static void add_chain(GString *text, GRand *random, int dims) {
    g_string_append_printf(text, ",cells=%d", ONE_OF(random, 1, 2, 4));
    int tile[3] = {ONE_OF(random, 12, 20, 32, 48)};
    tile[1] = ONE_OF(random, 7, 12, 21);
    if (dims > 1 && chance(random, 85))
        add_shape(text, "tile", tile, dims - 1);
    add_switch(text, random, "autorun");
}

static const char *draw_schedule(GRand *random, const Specimen *specimen, const char *kind, int most_steps) {
    GString *text = g_string_new(kind);
    bool skewed = g_str_equal(kind, "skewed"), cpu = skewed || g_str_equal(kind, "cpu");
    int steps = cpu ? ONE_OF(random, 1, 2, 3, 4, 7) : ONE_OF(random, 1, 2, 2, 3, 4);
    if (chance(random, 90))
        g_string_append_printf(text, ",steps=%d", MIN(steps, most_steps));
    if (g_str_equal(kind, "streamed"))
        add_streamed(text, random, specimen->dims);
    else if (g_str_equal(kind, "resident"))
        add_patches(text, random, specimen->dims);
    else if (g_str_equal(kind, "chained"))
        add_chain(text, random, specimen->dims);
    else if (skewed)
        g_string_append_printf(text, ",rows=%d", ONE_OF(random, 1, 5, 12));
    else
        add_tile(text, random, specimen->dims, cpu ? ONE_OF(random, 16, 16, 32, 50) : ONE_OF(random, 3, 8, 13, 16, 32));
    if (cpu)
        add_switch(text, random, "prefetch");
    if (g_str_equal(kind, "tiled") && chance(random, 80))
        g_string_append_printf(text, ",group=%d", ONE_OF(random, 7, 32, 64));
    if (chance(random, 60))
        g_string_append_printf(text, ",hoist=%d", ONE_OF(random, 1, 1, 3, 1000));
    if (!g_str_equal(kind, "chained") && chance(random, 40))
        g_string_append(text, skewed ? ",inplace=false" : ",inplace=true");
    if (specimen->has_fluxes && !skewed)
        g_string_append(text, ",terms=true");
    if (steps == 1 && (g_str_equal(kind, "tiled") || g_str_equal(kind, "streamed")))
        add_switch(text, random, "fission");
    if (specimen->initial_on_host)
        g_string_append(text, ",initial=host");
    return keep(g_string_free(text, FALSE));
}

static bool find_options(Trial *trial, const char *kind) {
    const Specimen *specimen = trial->specimen;
    g_autoptr(GRand) random = g_rand_new_with_seed_array((guint32[]){specimen->seed, g_str_hash(kind)}, 2);
    // The margins of a pass grow on every axis, and the simulator pays dearly for each cell in them.
    int most_steps = trial->simulated ? 5 - specimen->dims : 64;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        trial->schedule = draw_schedule(random, specimen, kind, attempt < 4 ? most_steps : attempt < 8 ? 2 : 1);
        if (trial_fits(trial))
            return true;
    }
    return false;
}

Trial trial_with(Trial plain, const char *kind) {
    cr_assert(find_options(&plain, kind), "no %s schedule fits; the last tried was %s", kind, trial_text(&plain));
    return plain;
}

// A skewed pass needs two axes, and no more than two copies of a field.
int cpu_trials(Trial plain, Trial trials[CPU_KINDS]) {
    trials[0] = trial_with(plain, "cpu");
    trials[1] = plain;
    return plain.specimen->dims > 1 && find_options(&trials[1], "skewed") ? CPU_KINDS : CPU_KINDS - 1;
}

// A resident work-group holds all that a step reads, which for the widest stencils is too much.
int gpu_trials(Trial plain, Trial trials[GPU_KINDS]) {
    trials[0] = trial_with(plain, "tiled");
    trials[1] = trial_with(plain, "streamed");
    trials[2] = plain;
    return plain.specimen->dims < 3 && find_options(&trials[2], "resident") ? GPU_KINDS : GPU_KINDS - 1;
}
