// The files of a build directory.
#include "emit/embedded.h"
#include "emit/emit.h"
#include "emit/host.h"

// A path as one word of a recipe, safe from both make and the shell.
static const char *recipe_word(const char *path) {
    g_autofree char *quoted = g_shell_quote(path);
    GString *word = g_string_append(text_buffer(), quoted);
    g_string_replace(word, "$", "$$", 0);
    g_string_replace(word, "\\#", "\\''#", 0); // or that backslash would escape the one below
    g_string_replace(word, "#", "\\#", 0);
    return word->str;
}

// A program links only what its model uses.
static const char *libraries(const Program *program) {
    const Model *model = program->model;
    bool netcdf = list_length(model->timed_reads), cairo = false;
    EACH (Domain, grid, model->domains)
        netcdf |= grid->like != NULL;
    List *all = stmt_all(program->start);
    list_extend(all, stmt_all(program->run));
    EACH (Stmt, stmt, all) {
        OutputKind output = stmt->kind == STMT_OUTPUT ? stmt->output->kind : OUTPUT_REPORT;
        netcdf |= (stmt->kind == STMT_READ && !stmt->input->place) || stmt->kind == STMT_SAVE ||
                  stmt->kind == STMT_LOAD ||
                  (output == OUTPUT_WRITE && domain_code(output_domain(stmt->ref))->writes_netcdf);
        cairo |= output == OUTPUT_PLOT;
    }
    return text_format("-lOpenCL%s%s -lm", netcdf ? " -lnetcdf" : "", cairo ? " -lcairo -lisal" : "");
}

static char *instantiate(const char *template, const Model *model) {
    GString *text = g_string_append(text_buffer(), template);
    g_string_replace(text, "@NAME@", model->name, 0);
    g_string_replace(text, "@VERSION@", KOSHI_VERSION, 0);
    return text->str;
}

static const char *makefile(const Program *program, RuntimePaths runtime) {
    const Model *model = program->model;
    GString *text = g_string_append(text_buffer(), instantiate(embedded_makefile, model));
    g_string_replace(text, "@LIBRARIES@", libraries(program), 1);
    g_string_replace(text, "@PATHS@",
                     text_format("KOSHI_HEADERS = %s\nKOSHI_ARCHIVE = %s", recipe_word(runtime.headers),
                                 recipe_word(runtime.archive)),
                     1);
    if (program->target.kind == TARGET_FPGA)
        g_string_append(text, instantiate(embedded_images, model));
    return text->str;
}

static void add_file(List *files, const char *name, const char *text) {
    list_add(files, NEW(EmittedFile, name, text, 0));
}

List *emit_program(const Program *program, RuntimePaths runtime) {
    const Model *model = program->model;
    Shared shared = {program, list_new(), map_new_text(), map_new(), list_new(), NULL, text_buffer()};
    name_kernels(&shared);
    List *files = list_new();
    add_file(files, text_format("%s.cl", model->name), emit_opencl(&shared));
    const char *host_code = emit_host(&shared);
    add_file(files, text_format("%s.c", model->name),
             text_format("%s\n%s", host_code, instantiate(embedded_interface, model)));
    add_file(files, text_format("%s.h", model->name), instantiate(embedded_header, model));
    add_file(files, "main.c", instantiate(embedded_main, model));
    add_file(files, "Makefile", makefile(program, runtime));
    if (shared.data->len)
        list_add(files, NEW(EmittedFile, text_format("%s.data", model->name), shared.data->str, shared.data->len));
    return diagnostics_status(program->diagnostics) == KOSHI_OK ? files : NULL;
}
