// The examples, and projects that start as copies of them. An example is a model with a run block, or a directory with
// a Makefile.
#include "driver/driver.h"
#include "syntax/ast.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>

static const char extension[] = ".koshi", credits[] = "data/README.md";

typedef struct {
    const char *from, *to; // within the examples, and within the project
} Copy;

static const char *example_path(const char *file) {
    return text_format("%s/%s", home_path(HOME_EXAMPLES), file);
}

static bool is_file(const char *file) {
    return g_file_test(example_path(file), G_FILE_TEST_IS_REGULAR);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static List *entries_of(const char *directory) {
    List *names = list_new();
    g_autoptr(GDir) listing = g_dir_open(example_path(directory), 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        list_add(names, text_format("%s", name));
    g_ptr_array_sort(names, by_text);
    return names;
}

// Empty for a file that is not a model.
static const Node *syntax_of(const char *file) {
    g_autofree char *text = NULL;
    size_t length = 0;
    bool readable = g_str_has_suffix(file, extension) && g_file_get_contents(example_path(file), &text, &length, NULL);
    return parse_source(source_new(file, "", readable ? text : "", length), diagnostics_new());
}

static bool is_example(const char *entry) {
    EACH (Node, node, syntax_of(entry)->children)
        if (node->kind == NODE_BLOCK && node_is_name(node_child(node, 0), "run"))
            return true;
    return is_file(text_format("%s/Makefile", entry));
}

void list_examples(Diagnostics *diagnostics) {
    EACH (const char, entry, require_home(HOME_EXAMPLES, diagnostics) ? entries_of(".") : NULL)
        if (is_example(entry))
            puts(example_path(entry));
}

// The example's file or directory, or NULL.
static const char *find_example(const char *wanted, Diagnostics *diagnostics) {
    List *names = list_new();
    EACH (const char, entry, entries_of(".")) {
        if (!is_example(entry))
            continue;
        list_add(names, text_format("%.*s", (int)strcspn(entry, "."), entry));
        if (text_equal(wanted, entry) || text_equal(wanted, list_last(names)) ||
            text_equal(wanted, example_path(entry)))
            return entry;
    }
    const char *near = suggestion(wanted, names);
    diagnose_usage(diagnostics, "there is no example '%s'%s", wanted,
                   *near ? near : text_format("; there are %s", text_join(names, ", ")));
    return NULL;
}

static void add_file(List *copies, const char *from, const char *to);

// Every string that names a file counts, since a path may reach `read` through a const or a param.
static void add_named_files(List *copies, const Node *node) {
    if ((node->kind == NODE_IMPORT || node->kind == NODE_STRING) && is_file(node->text)) {
        const char *file = g_str_has_prefix(node->text, "./") ? node->text + 2 : node->text;
        add_file(copies, file, file);
    }
    EACH (Node, child, node->children)
        add_named_files(copies, child);
}

static void add_file(List *copies, const char *from, const char *to) {
    EACH (Copy, copy, copies)
        if (text_equal(copy->from, from))
            return;
    list_add(copies, NEW(Copy, from, to));
    if (g_str_has_prefix(from, "data/"))
        add_file(copies, credits, credits);
    add_named_files(copies, syntax_of(from));
}

// A model comes first, and takes the project's name. A directory's files keep theirs, which its Makefile knows.
static List *plan_copies(const char *example, const char *project) {
    List *copies = list_new(), *entries = entries_of(example);
    if (is_file(example))
        add_file(copies, example, text_format("%s%s", project, extension));
    EACH (const char, entry, entries)
        if (is_file(text_format("%s/%s", example, entry)))
            list_add(copies, NEW(Copy, text_format("%s/%s", example, entry), entry));
    return copies;
}

static bool name_suits(const char *project, const List *copies, Diagnostics *diagnostics) {
    const Copy *first = list_at(copies, 0);
    if (g_str_has_suffix(project, extension))
        diagnose_usage(diagnostics, "a project is a directory, so leave %s off '%s'", extension, project);
    EACH (Copy, copy, copies)
        if (copy != first && text_equal(copy->to, first->to))
            diagnose_usage(diagnostics, "the example imports a file '%s', so the project needs another name", copy->to);
    return diagnostics_status(diagnostics) == KOSHI_OK;
}

static void make_parents(const char *path) {
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0777); // whatever then makes the path itself reports a failure
}

// Only a directory that this call made is ever written in, or removed.
static bool claim_directory(const char *directory, Diagnostics *diagnostics) {
    make_parents(directory);
    if (g_mkdir(directory, 0777) == 0)
        return true;
    if (errno != EEXIST)
        return diagnose_system(diagnostics, "cannot make the directory '%s': %s", directory, g_strerror(errno));
    diagnose_usage(diagnostics, "'%s' exists already; a new project needs a name that is free", directory);
    return false;
}

static bool copy_files(const List *copies, const char *directory, Diagnostics *diagnostics) {
    EACH (Copy, copy, copies) {
        g_autoptr(GError) error = NULL;
        g_autofree char *bytes = NULL;
        size_t length;
        const char *path = text_format("%s/%s", directory, copy->to);
        make_parents(path);
        if (!g_file_get_contents(example_path(copy->from), &bytes, &length, &error) ||
            !g_file_set_contents(path, bytes, (gssize)length, &error))
            return diagnose_system(diagnostics, "%s", error->message);
    }
    return true;
}

static const char *shell_word(const char *path) {
    const char *text = text_format("%s%s", *path == '-' ? "./" : "", path);
    bool plain = !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./")];
    return plain ? text : arena_adopt(g_shell_quote(text), g_free);
}

static void tell_next_step(const char *example, const char *directory, const char *project) {
    if (is_file(example))
        printf("koshi run %s\n", shell_word(text_format("%s/%s%s", directory, project, extension)));
    else
        printf("make -C %s\n", shell_word(directory));
}

static const char *without_last_slashes(const char *path) {
    int length = (int)strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return text_format("%.*s", length, path);
}

void start_project(const Options *options, Diagnostics *diagnostics) {
    const char *example = require_home(HOME_EXAMPLES, diagnostics) ? find_example(options->example, diagnostics) : NULL;
    if (!example)
        return;
    const char *directory = without_last_slashes(options->project);
    const char *project = arena_adopt(g_path_get_basename(directory), g_free);
    const List *copies = plan_copies(example, project);
    if (!name_suits(project, copies, diagnostics) || !claim_directory(directory, diagnostics))
        return;
    if (!copy_files(copies, directory, diagnostics)) {
        remove_tree(directory);
        return;
    }
    fprintf(stderr, "Made '%s' from %s. To run it:\n", directory, example);
    tell_next_step(example, directory, project);
}
