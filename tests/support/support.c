#include "support/support.h"

#include <ftw.h>
#include <netcdf.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static char *scratch;
static GPtrArray *blocks;
static GPtrArray *trees;

void support_setup(void) {
    GError *error = NULL;
    blocks = g_ptr_array_new_with_free_func(g_free);
    trees = g_ptr_array_new_with_free_func((GDestroyNotify)json_node_unref);
    scratch = g_dir_make_tmp("koshi-test-XXXXXX", &error);
    cr_assert(scratch, "%s", error->message);
    g_setenv("KOSHI_VERIFY", "1", TRUE);
    g_setenv("XDG_STATE_HOME", scratch_path("state"), TRUE); // away from the user's tunings
    if (!g_getenv("KOSHI_OPTIMISE"))
        g_setenv("CFLAGS", "-O0", FALSE);
}

void skip_optimiser(void) {
    if (!g_getenv("KOSHI_OPTIMISE"))
        g_setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable", FALSE);
}

void quick_setup(void) {
    support_setup();
    skip_optimiser();
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int kind,
                        G_GNUC_UNUSED struct FTW *walk) {
    return remove(path);
}

void support_teardown(void) {
    enum { OPEN_DIRECTORIES = 16 };
    nftw(scratch, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    g_clear_pointer(&scratch, g_free);
    g_clear_pointer(&blocks, g_ptr_array_unref);
    g_clear_pointer(&trees, g_ptr_array_unref);
}

void *keep(void *block) {
    cr_assert(blocks, "the suite needs .init = support_setup");
    g_ptr_array_add(blocks, block);
    return block;
}

const char *text_of(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return keep(text);
}

const char *scratch_path(const char *name) {
    return keep(g_build_filename(scratch, name, NULL));
}

const char *scratch_write(const char *name, const char *text) {
    const char *path = scratch_path(name);
    GError *error = NULL;
    g_mkdir_with_parents(keep(g_path_get_dirname(path)), 0700);
    // Not G_FILE_SET_CONTENTS_NONE, with which GLib 2.74 leaves the tail of a longer file.
    cr_assert(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error), "%s",
              error->message);
    return path;
}

const char *read_text(const char *path) {
    char *text = NULL;
    GError *error = NULL;
    cr_assert(g_file_get_contents(path, &text, NULL, &error), "%s", error->message);
    return keep(text);
}

const char *koshi_path(void) {
    const char *chosen = g_getenv("KOSHI");
    return keep(g_canonicalize_filename(chosen && *chosen ? chosen : "build/koshi", NULL));
}

Outcome run_command(const char *directory, const char *const *argv) {
    char *out = NULL, *err = NULL;
    int status = 0;
    GError *error = NULL;
    cr_assert(
        g_spawn_sync(directory, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, &err, &status, &error),
        "%s", error->message);
    return (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), keep(out), keep(err)};
}

static const char *const *joined(const char *const *first, const char *const *second) {
    GPtrArray *all = g_ptr_array_new();
    for (; *first; first++)
        g_ptr_array_add(all, (void *)*first);
    for (; *second; second++)
        g_ptr_array_add(all, (void *)*second);
    g_ptr_array_add(all, NULL);
    return keep(g_ptr_array_free(all, FALSE));
}

Outcome run_koshi_in(const char *directory, const char *const *arguments) {
    return run_command(directory, joined(ARGS(koshi_path()), arguments));
}

Outcome assert_success(Outcome outcome) {
    cr_assert_eq(outcome.status, 0, "status %d:\n%s", outcome.status, outcome.err);
    return outcome;
}

void assert_failure(Outcome outcome, int status, const char *words) {
    cr_assert(outcome.status == status && strstr(outcome.err, words), "wanted status %d and \"%s\", got status %d:\n%s",
              status, words, outcome.status, outcome.err);
}

Outcome run_model_with(const char *const *arguments) {
    const char *const *options = joined(arguments, ARGS("--json", "-o", scratch_path("out")));
    return assert_success(run_koshi_in(NULL, joined(ARGS("run"), options)));
}

const char *output_path(const char *name) {
    return scratch_path(text_of("out/%s", name));
}

JsonNode *outcome_member(Outcome outcome, const char *path) {
    JsonNode *node = json_from_string(outcome.out, NULL);
    cr_assert(node, "standard output is not JSON:\n%s", outcome.out);
    g_ptr_array_add(trees, node);
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    for (char **name = names; node && *name; name++)
        node = JSON_NODE_HOLDS_OBJECT(node) ? json_object_get_member(json_node_get_object(node), *name) : NULL;
    cr_assert(node, "no %s in:\n%s", path, outcome.out);
    return node;
}

static Numbers numbers_from(GArray *values) {
    size_t count = values->len;
    return (Numbers){keep(g_array_free(values, FALSE)), count};
}

static void flatten(JsonNode *node, const char *name, GArray *values) {
    if (JSON_NODE_HOLDS_ARRAY(node)) {
        JsonArray *array = json_node_get_array(node);
        for (guint i = 0; i < json_array_get_length(array); i++)
            flatten(json_array_get_element(array, i), name, values);
        return;
    }
    cr_assert(JSON_NODE_HOLDS_VALUE(node) && json_node_get_value_type(node) != G_TYPE_STRING, "%s is no number", name);
    double value = json_node_get_double(node);
    g_array_append_val(values, value);
}

Numbers report_array(Outcome outcome, const char *name) {
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));
    flatten(outcome_member(outcome, text_of("report.%s", name)), name, values);
    return numbers_from(values);
}

double report_number(Outcome outcome, const char *name) {
    Numbers numbers = report_array(outcome, name);
    cr_assert_eq(numbers.count, 1, "%s holds %zu numbers", name, numbers.count);
    return numbers.at[0];
}

static guint column_index(char *header, const char *name) {
    g_auto(GStrv) names = g_strsplit(g_strchomp(header), ",", -1);
    guint index = 0;
    while (names[index] && strcmp(names[index], name) != 0)
        index++;
    cr_assert(names[index], "no column %s among %s", name, header);
    return index;
}

static double cell_number(const char *line, guint index) {
    g_auto(GStrv) cells = g_strsplit(line, ",", -1);
    cr_assert_lt(index, g_strv_length(cells), "a short row: %s", line);
    char *end = NULL;
    double value = g_ascii_strtod(cells[index], &end);
    cr_assert(end != cells[index] && !*end, "'%s' is no number", cells[index]);
    return value;
}

Numbers csv_column(const char *path, const char *name) {
    g_auto(GStrv) lines = g_strsplit(read_text(path), "\n", -1);
    cr_assert(lines[0], "%s is empty", path);
    guint index = column_index(lines[0], name);
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));
    for (char **line = lines + 1; *line; line++) {
        if (!*g_strchomp(*line))
            continue;
        double value = cell_number(*line, index);
        g_array_append_val(values, value);
    }
    return numbers_from(values);
}

static void assert_netcdf(int status, const char *subject) {
    cr_assert_eq(status, NC_NOERR, "%s: %s", subject, nc_strerror(status));
}

static size_t element_count(int file, int variable, const char *name) {
    int rank = 0, dimensions[NC_MAX_VAR_DIMS];
    assert_netcdf(nc_inq_var(file, variable, NULL, NULL, &rank, dimensions, NULL), name);
    size_t count = 1;
    for (int d = 0; d < rank; d++) {
        size_t length = 0;
        assert_netcdf(nc_inq_dimlen(file, dimensions[d], &length), name);
        count *= length;
    }
    return count;
}

Numbers netcdf_variable(const char *path, const char *name) {
    int file = 0, variable = 0;
    assert_netcdf(nc_open(path, NC_NOWRITE, &file), path);
    assert_netcdf(nc_inq_varid(file, name, &variable), name);
    size_t count = element_count(file, variable, name);
    double *values = keep(g_malloc_n(count, sizeof(double)));
    assert_netcdf(nc_get_var_double(file, variable, values), name);
    nc_close(file);
    return (Numbers){values, count};
}
