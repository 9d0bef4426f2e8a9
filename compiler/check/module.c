// Reads a model and what it imports, and finds top-level names among them.
#include "check/values/data.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_SOURCE_BYTES = 1 << 23, DEEPEST_IMPORTS = 64, MOST_MODULES = 256 };

static char *owned(char *text) {
    return arena_adopt(text, g_free);
}

static const char *shortened(const Checker *checker, const char *directory) {
    const char *here = owned(g_get_current_dir());
    size_t length = strlen(here);
    if (!checker->options->relative_paths || strncmp(directory, here, length) != 0)
        return directory;
    return directory[length] == '/' ? directory + length + 1 : directory[length] ? directory : ".";
}

const char *working_directory(const Checker *checker) {
    return g_intern_string(shortened(checker, owned(g_get_current_dir())));
}

static List *library_names(const Checker *checker) {
    List *names = list_new();
    g_autoptr(GDir) directory = g_dir_open(checker->options->library, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (g_str_has_suffix(name, ".koshi"))
            list_add(names, owned(g_strndup(name, strlen(name) - strlen(".koshi"))));
    return names;
}

static Module *load_module(Checker *checker, Map *loaded, const char *path, const char *name, Span from);

static Module *load_import(Checker *checker, Map *loaded, const Module *module, const Node *import) {
    const char *text = import->text;
    if (!check_escapes(checker, import->text_span, ir_string(text, NULL)))
        return NULL;
    if (g_path_is_absolute(text))
        return load_module(checker, loaded, text, text, import->text_span);
    if (text[0] == '.' || g_str_has_suffix(text, ".koshi")) {
        const char *beside = owned(g_path_get_dirname(module->source->name));
        const char *bare = g_str_has_prefix(text, "./") ? text + 2 : text;
        return load_module(checker, loaded, text_format("%s/%s", module->source->directory, text),
                           text_equal(beside, ".") ? bare : text_format("%s/%s", beside, bare), import->text_span);
    }
    const char *path = text_format("%s/%s.koshi", checker->options->library, text);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return load_module(checker, loaded, path, text_format("std/%s.koshi", text), import->text_span);
    const char *near = suggestion(text, library_names(checker));
    return fail(checker, import->text_span, "the standard library has no '%s'%s", text,
                *near ? near : text_format("; a file beside this one is \"./%s.koshi\"", text));
}

static Source *read_source(Checker *checker, const char *real, const char *name, Span from) {
    struct stat about;
    if (!real || stat(real, &about) != 0)
        return fail(checker, from, "cannot read '%s': %s", name, g_strerror(errno));
    if (!S_ISREG(about.st_mode))
        return fail(checker, from, "cannot read '%s': it is %s", name,
                    S_ISDIR(about.st_mode) ? "a directory" : "not a plain file");
    if (about.st_size > MOST_SOURCE_BYTES - checker->source_bytes)
        return fail(
            checker, from,
            "'%s' is too large: a model and its imports hold at most %d bytes; keep tables in files, and read them",
            name, MOST_SOURCE_BYTES);
    char *text;
    size_t length;
    if (!g_file_get_contents(real, &text, &length, NULL))
        return fail(checker, from, "cannot read '%s': %s", name, g_strerror(errno));
    checker->source_bytes += (int64_t)length;
    return source_new(name, g_intern_string(shortened(checker, owned(g_path_get_dirname(real)))), owned(text), length);
}

static Module *load_module(Checker *checker, Map *loaded, const char *path, const char *name, Span from) {
    char *real = arena_adopt(realpath(path, NULL), free);
    if (real && map_get(loaded, real))
        return map_get(loaded, real);
    int begun = (int)g_hash_table_size(loaded), unfinished = begun - list_length(checker->modules);
    if (unfinished > DEEPEST_IMPORTS)
        return fail(checker, from, "imports go at most %d files deep", DEEPEST_IMPORTS);
    if (begun >= MOST_MODULES)
        return fail(checker, from, "a model and its imports are at most %d files", MOST_MODULES);
    Source *source = read_source(checker, real, name, from);
    if (!source)
        return NULL;
    Module *module = NEW(Module, source, parse_source(source, checker->diagnostics), map_new_text(), list_new());
    map_put(loaded, real, module);
    EACH (Node, node, module->tree->children) {
        bool wanted = node->kind == NODE_IMPORT && list_length(checker->diagnostics->list) < MOST_ERRORS;
        Module *imported = wanted ? load_import(checker, loaded, module, node) : NULL;
        if (imported && imported != module)
            list_add_once(module->visible, imported);
    }
    list_add(checker->modules, module);
    return module;
}

Module *parse_library_file(Checker *checker, const char *name, Span from) {
    Source *source = read_source(checker, text_format("%s/%s.koshi", checker->options->library, name),
                                 text_format("std/%s.koshi", name), from);
    return source ? NEW(Module, source, .tree = parse_source(source, checker->diagnostics)) : NULL;
}

static void add_indirect_imports(Module *module) {
    Map *seen = map_new();
    g_hash_table_add(seen, module);
    EACH (Module, direct, module->visible)
        g_hash_table_add(seen, direct);
    EACH (Module, direct, module->visible)
        EACH (Module, further, direct->visible)
            if (g_hash_table_add(seen, further))
                list_add(module->visible, further);
}

Module *load_model(Checker *checker, const char *path) {
    Module *model = load_module(checker, map_new_text(), path, path, (Span){0});
    EACH (Module, module, checker->modules)
        add_indirect_imports(module);
    return model;
}

static bool shadows(const Global *a, const Global *b) {
    return list_find(a->module->visible, b->module) >= 0;
}

Global *find_global(Checker *checker, const char *name, Span span) {
    meter_spend(STEPS_OF_A_BYTE * (int64_t)strlen(name));
    Global *found = map_get(checker->at.module->globals, name);
    if (found)
        return found;
    EACH (Module, module, checker->at.module->visible) {
        Global *global = map_get(module->globals, name);
        if (global && (!found || shadows(global, found)))
            found = global;
    }
    EACH (Module, module, checker->at.module->visible) {
        Global *other = map_get(module->globals, name);
        if (span.source && found && other && other != found && !shadows(found, other))
            fail(checker, span, "'%s' is ambiguous: both %s and %s declare it", name, found->module->source->name,
                 module->source->name);
    }
    return found;
}

static bool is_plain_value(const Node *node) {
    return node->kind == NODE_CONST || node->kind == NODE_PARAM || node->kind == NODE_LET || node->kind == NODE_VAR;
}

// A field that happens to have a function's name can't have been meant to.
static bool could_replace(const Node *own, const Node *hidden) {
    return own->kind == hidden->kind || (is_plain_value(own) && is_plain_value(hidden));
}

static void warn_of_hiding(Checker *checker, const Node *own, const Global *hidden) {
    bool can_be_set = hidden->node->kind == NODE_CONST || hidden->node->kind == NODE_PARAM;
    const char *remedy = can_be_set ? text_format("remove this and give --set %s=VALUE", own->text)
                                    : "replace the code that uses it, or import a changed copy of that file";
    diagnose_warning(checker->diagnostics, own->text_span,
                     "this '%s' does not reach %s, which goes on using its own. To change that one, %s; "
                     "otherwise choose another name",
                     own->text, hidden->module->source->name, remedy);
    diagnose(checker->diagnostics, SEVERITY_NOTE, hidden->node->text_span, "the one that it uses is here");
}

void warn_of_hidden_names(Checker *checker) {
    EACH (Global, own, checker->declarations) {
        if (!own->node->text || map_get(own->module->globals, own->node->text) != own)
            continue;
        EACH (Module, module, own->module->visible) {
            const Global *hidden = map_get(module->globals, own->node->text);
            if (hidden && hidden->used && could_replace(own->node, hidden->node))
                warn_of_hiding(checker, own->node, hidden);
        }
    }
}
