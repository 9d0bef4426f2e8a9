// The files that a model is compiled from, and those that it is known to write.
#include "check/restart/resuming.h"
#include "core/path.h"

#include <stdlib.h>

static Provenance *provenance_of(Model *model) {
    if (!model->provenance)
        model->provenance = NEW(Provenance, list_new(), list_new(), list_new());
    return model->provenance;
}

void note_compiled_file(Checker *checker, const char *path) {
    list_add_once(provenance_of(checker->model)->files, g_intern_string(path));
}

static const char *extension_of(const Model *model, const Output *output) {
    if (!output || output->kind != OUTPUT_WRITE)
        return !output ? ".nc" : output->kind == OUTPUT_RECORD ? ".csv" : ".png";
    EACH (OutputItem, item, model->refinement ? output->items : NULL)
        if (item->cells)
            return ".pvd";
    return ".nc";
}

const char *file_of(const Model *model, const Stmt *stmt) {
    const Output *output = stmt->kind == STMT_OUTPUT ? stmt->ref : NULL;
    const Expr *name = stmt->kind == STMT_SAVE || stmt->kind == STMT_LOAD ? stmt->value : output ? output->file : NULL;
    if (!name || name->op != OP_CONST || !*name->text)
        return NULL;
    const char *extension = extension_of(model, output);
    char *file = text_format("%s%s", name->text, koshi_has_extension(name->ref, extension) ? "" : extension);
    koshi_tidy_path(file + (file[0] == '/'));
    return file;
}

static void add_destination(Model *model, const char *file, Span span, Destination place) {
    if (file && koshi_is_within_directory(file) && (place.is_certain || place.is_series))
        list_add(model->provenance->destinations, NEW(Destination, file, span, place.is_certain, place.is_series));
}

// `place` has the flags that a destination in this block gets.
static void add_destinations(Model *model, const List *block, Destination place) {
    EACH (Stmt, stmt, block) {
        Destination inside = place;
        inside.is_certain &= stmt->kind != STMT_IF;
        inside.is_series |= place.is_certain && stmt->kind != STMT_IF;
        if (stmt->kind == STMT_OUTPUT)
            add_destination(model, file_of(model, stmt), stmt->span, place);
        if (stmt->kind == STMT_SAVE)
            add_destination(model, file_of(model, stmt), stmt->span, (Destination){.is_certain = place.is_certain});
        if (stmt->kind == STMT_BATCHES && stmt->batches->eigenvalue)
            add_destination(model, "eigenvalue.csv", stmt->span, inside);
        add_destinations(model, stmt->body, inside);
        add_destinations(model, stmt->otherwise, inside);
    }
}

static const char *resolved(const char *path) {
    return arena_adopt(realpath(path, NULL), free);
}

bool is_of_library(const Checker *checker, const Module *module) {
    return module->source != checker->model->source &&
           text_equal(resolved(module->source->directory), resolved(checker->options->library));
}

// An import's name starts from the model's name, which may be a link in another directory.
static const char *path_of(const Checker *checker, const Source *source) {
    if (checker->options->relative_paths)
        return source->name;
    const char *path = resolved(source->name);
    return path ? path : text_format("%s/%s", source->directory, strrchr(text_format("/%s", source->name), '/') + 1);
}

// The model's own file is the last module, and goes first.
static void add_sources(Checker *checker) {
    EACH (Module, module, checker->modules)
        if (!is_of_library(checker, module))
            g_ptr_array_insert(checker->model->provenance->files, 0, (char *)path_of(checker, module->source));
}

void trace_provenance(Checker *checker) {
    Model *model = checker->model;
    Provenance *provenance = provenance_of(model);
    add_sources(checker);
    add_destinations(model, model->run, (Destination){.is_certain = true});
    if (!stmt_any(model->run, STMT_SAVE) && !stmt_any(model->run, STMT_LOAD))
        return;
    provenance->definitions = list_definitions(checker);
    find_expected_non_finite(checker, provenance->definitions);
    add_saves_on_stop(model);
}
