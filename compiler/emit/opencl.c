// NAME.cl: the helpers that a model needs, then its kernels.
#include "emit/arguments.h"
#include "emit/embedded.h"
#include "emit/emit.h"
#include "emit/sequence.h"
#include "ir/refinement.h"

// PoCL takes minutes over a kernel with hundreds of inlined maths functions, and may then crash.
enum { MOST_INLINED_MATHS = 128 };

// From here on a kernel indexes fields and tables from the box's first cell.
static void print_origins(Printer *printer, const Kernel *kernel) {
    if (kernel->knows_strides) {
        needs_file(printer, FILE_PREFETCH);
        print_line(printer, "KOSHI_KNOW_STRIDES(box);");
    }
    EACH (Argument, argument, kernel->arguments) {
        bool along_axis = argument->kind == KOSHI_TABLE && ((const Table *)argument->object)->axis >= 0;
        if (argument->kind == KOSHI_FIELD && argument->object == printer->shared->program->sliding)
            print_line(printer, "%s += box.first + box.slide[%d];", symbol_name(printer, argument->symbol),
                       argument->version == KOSHI_NEXT);
        else if (argument->kind == KOSHI_FIELD || along_axis)
            print_line(printer, "%s += box.%s;", symbol_name(printer, argument->symbol),
                       along_axis ? text_format("table_first[%d]", ((const Table *)argument->object)->axis) : "first");
    }
}

// A stencil's kernels quote each assignment where they make it.
static void print_purpose(Printer *printer, const Kernel *kernel) {
    Span source = kernel->region->kind == TASK_ASSIGN ? (Span){0} : kernel->region->span;
    print_heading(printer, kernel->purpose, source);
}

static void print_launched_kernel(Printer *printer, const Kernel *kernel) {
    bool sequenced = printer->points_at_given = is_sequenced(printer->shared->program, kernel);
    const char *parameters = parameters_text(printer, kernel);
    print_purpose(printer, kernel);
    if (sequenced) {
        print_sequenced_kernel(printer, kernel, parameters);
        return;
    }
    if (kernel->launch == KOSHI_AS_TASK)
        print_line(printer, "KOSHI_TASK");
    else
        print_line(printer, "__attribute__((reqd_work_group_size(%d, %d, 1)))%s", kernel->group[0], kernel->group[1],
                   printer->shared->program->target.kind == TARGET_CPU ? " KOSHI_WIDE" : "");
    open_block(printer, "kernel void %s(%s)", (const char *)map_get(printer->shared->names, kernel), parameters);
    begin_unpacking(printer, kernel);
    if (kernel->launch < KOSHI_BY_LEAVES)
        print_origins(printer, kernel);
    print_block(printer, kernel->body);
    end_unpacking(printer, kernel);
    close_block(printer, "");
}

static void print_kernel(Printer *printer, const Kernel *kernel) {
    Namer *file = printer->namer;
    printer->namer = namer_new(file);
    printer->maths_calls = 0;
    printer->batches_divisions = printer->shared->program->target.kind == TARGET_GPU &&
                                 (kernel->region->kind == TASK_ASSIGN || kernel->region->kind == TASK_QUERY);
    print_blank(printer);
    if (kernel->launch == KOSHI_AS_STAGES || kernel->launch == KOSHI_BY_AUTORUN) {
        print_purpose(printer, kernel);
        print_units(printer, kernel);
    } else {
        print_launched_kernel(printer, kernel);
    }
    printer->namer = file;
    printer->most_maths_calls = MAX(printer->most_maths_calls, printer->maths_calls);
}

// A device without doubles makes each call by itself.
static void print_supersteps(Printer *printer) {
    const Program *program = printer->shared->program;
    namer_reserve(printer->namer, (const char *[]){"loop", NULL});
    g_string_append(printer->out, "\n#ifdef cl_khr_fp64\n");
    print_loop_types(printer);
    EACH (Kernel, kernel, program->kernels)
        if (kernel->region->superstep)
            print_kernel(printer, kernel);
    g_string_append(printer->out, "#endif\n");
}

static const char *forest_definitions(const Model *model) {
    static const int neighbours[] = {1, 3, 9, 27};
    return text_format("#define KOSHI_DIMS %d\n#define KOSHI_BLOCK %d\n#define KOSHI_NEAR %d\n#define KOSHI_FLUX %s\n",
                       model->grid.dims, model->refinement->block, neighbours[model->grid.dims],
                       model->real == KOSHI_F64 ? "double" : "float");
}

// All of a model's solvers have the same kernels.
static const char *multigrid_definitions(const Solver *solver) {
    return text_format("#define KOSHI_GRID_DIMS %d\ntypedef %s KoshiCoarse;\n", solver->unknown->domain->dims,
                       solver->defect->storage == KOSHI_F64 ? "double" : "float");
}

static bool merges_bricks(const Program *program) {
    EACH (Kernel, kernel, program->kernels)
        if (kernel->region->kind == TASK_QUERY && ((const Query *)region_body(kernel->region))->kept_count &&
            kernel->group[0] > 1)
            return true;
    return false;
}

static const char *maths_definitions(const Printer *printer) {
    bool is_inlined = printer->most_maths_calls <= MOST_INLINED_MATHS;
    return text_format("#define KOSHI_MATHS %s\n", is_inlined ? "KOSHI_INLINE" : "static __attribute__((noinline))");
}

static void add_helpers(GString *file, const Printer *printer) {
    const Program *program = printer->shared->program;
    const bool *needs = printer->files;
    const Model *model = program->model;
    bool particles = list_length(program->transports), rays = list_length(program->sweeps), tracks = particles || rays;
    bool has_halo = false, wraps = false;
    EACH (Domain, domain, model->domains) {
        Margins margins = domain->kind == DOMAIN_BOX ? margins_of(program, domain) : (Margins){0};
        has_halo |= margins.has_halo;
        wraps |= margins.wraps;
    }
    const struct {
        bool is_needed;
        const char *texts[4];
    } parts[] = {
        {true, {embedded_options, embedded_box, embedded_basics}},
        {needs[FILE_DIVIDE], {embedded_divide}},
        {needs[FILE_HALF],
         {text_format("#define KOSHI_FOR_CPU %d\n%s", program->target.kind == TARGET_CPU, embedded_half)}},
        {needs[FILE_PREFETCH], {embedded_prefetch}},
        {needs[FILE_MATHS], {maths_definitions(printer), embedded_maths}},
        {needs[FILE_PHILOX], {embedded_philox}},
        {needs[FILE_REDUCE], {embedded_total, embedded_reduce}},
        {merges_bricks(program), {embedded_profile}},
        {needs[FILE_RUNS], {embedded_runs}},
        {needs[FILE_SUPERSTEPS],
         {text_format("#ifdef cl_khr_fp64\n%s\n%s\n%s#endif\n", embedded_clock, embedded_loop, embedded_supersteps)}},
        {needs[FILE_STREAM], {embedded_stream}},
        {wraps, {embedded_wrap}},
        {has_halo, {embedded_halo_types, embedded_halo}},
        {list_length(program->designs), {embedded_channels}},
        {needs[FILE_ROUTE], {embedded_route}},
        {model->refinement,
         {model->refinement ? forest_definitions(model) : NULL, embedded_forest_types, embedded_forest}},
        {list_length(model->solvers),
         {list_length(model->solvers) ? multigrid_definitions(list_at(model->solvers, 0)) : NULL,
          embedded_multigrid_types, model->refinement ? embedded_graph_multigrid : embedded_multigrid,
          model->refinement ? NULL : embedded_multigrid_set_up}},
        {multigrid_tile_items(program) || sequence_bytes(program), {embedded_groups}},
        {multigrid_tile_items(program),
         {text_format("#define KOSHI_TILE_ITEMS %d\n%s", multigrid_tile_items(program), embedded_multigrid_tiles)}},
        {sequence_bytes(program),
         {text_format("#define KOSHI_SEQUENCE_BYTES %d\n%s", sequence_bytes(program), embedded_sequence)}},
        {tracks, {text_format("#define KOSHI_REAL_BITS %d\n", 8 * type_bytes(model->real)), embedded_fast}},
        {tracks && model->real == KOSHI_F64, {embedded_fast64}},
        {tracks, {embedded_fixed}},
        {particles, {embedded_batch, embedded_transport, embedded_tally, embedded_bank}},
        {rays, {embedded_sweep_types, embedded_sweep}},
        {needs[FILE_PASSING], {embedded_passing}},
        {needs[FILE_TILES], {embedded_tiles}},
        {needs[FILE_ROWS], {embedded_rows}},
        {needs[FILE_ARRAY], {embedded_array}},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(parts); k++)
        for (int j = 0; parts[k].is_needed && j < 4 && parts[k].texts[j]; j++)
            g_string_append_printf(file, "\n%s", parts[k].texts[j]);
}

const char *without_comments(const char *kernels) {
    g_autoptr(GRegex) comments =
        g_regex_new("^ *//.*\n", G_REGEX_MULTILINE | G_REGEX_RAW | G_REGEX_NEWLINE_LF, 0, NULL);
    return arena_adopt(g_regex_replace_literal(comments, kernels, -1, 0, "", 0, NULL), g_free);
}

const char *emit_opencl(Shared *shared) {
    const Program *program = shared->program;
    Printer *printer = printer_new(shared, true);
    namer_reserve(printer->namer, (const char *[]){"box", "work", "given", "batch", "lane", "sweep", "ray", NULL});
    if (program->model->refinement)
        namer_reserve(printer->namer, (const char *[]){"node", "transfer", "face", "match", NULL});
    if (list_length(program->designs))
        namer_reserve(printer->namer, (const char *[]){"route", "step", NULL});
    print_uniform_types(printer);
    if (list_length(program->designs))
        print_channels(printer);
    EACH (Kernel, kernel, program->kernels)
        if (!kernel->on_host && !kernel->region->superstep)
            print_kernel(printer, kernel);
    if (sequence_bytes(program))
        print_sequence_kernel(printer);
    if (list_length(program->supersteps))
        print_supersteps(printer);
    GString *file = text_buffer();
    g_string_append_printf(
        file, "// The kernels of %s, generated by Koshi %s for the %s target. Its own code follows the helpers.\n",
        program->model->name, KOSHI_VERSION, target_name(program->target.kind));
    add_helpers(file, printer);
    g_string_append_printf(file, "\n// ---- %s\n%s%s%s", program->model->name, printer->constants->len ? "\n" : "",
                           printer->constants->str, printer->out->str);
    const char *code = text_format("%s\n%s", KOSHI_VERSION, without_comments(file->str));
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, code, -1);
    shared->signature = text_format(KOSHI_SIGNATURE "%.16s_%.30s", hash, program->model->name);
    g_string_append_printf(file,
                           "\n// Tells an image of these kernels from one of any others.\nkernel void %s(void) {\n}\n",
                           shared->signature);
    return file->str;
}
