// The constant tables that tell the runtime all that it knows of a model.
#include "emit/arguments.h"
#include "emit/host.h"
#include "emit/sequence.h"
#include "ir/provenance.h"
#include "ir/refinement.h"
#include "kernel/supersteps.h"

#define NAMED(constant) [constant] = #constant

typedef struct {
    Host *host;
    Printer *printer;
    List *members; // of the KoshiModel
} Description;

static List *members_of(const char *const *pairs) {
    static const char *const zeros[] = {"0", "false", "NULL", "{0}", "{0, 0, 0}", "{false, false, false}", NULL};
    List *members = list_new();
    for (; *pairs; pairs += 2)
        if (pairs[1] && !g_strv_contains(zeros, pairs[1]))
            list_add(members, text_format(".%s = %s", pairs[0], pairs[1]));
    return members;
}

const char *record_text(const char *const *pairs) {
    List *members = members_of(pairs);
    return text_format("{%s}", list_length(members) ? text_join(members, ", ") : "0");
}

// Adds a line of members to the model.
#define DESCRIBE(description, ...) describe(description, (const char *[]){__VA_ARGS__, NULL})

static void describe(Description *description, const char *const *pairs) {
    List *members = members_of(pairs);
    if (list_length(members))
        list_add(description->members, text_join(members, ", "));
}

static const char *number(int64_t value) {
    return text_format("%" G_GINT64_FORMAT, value);
}

static const char *array_text(const char *type, const List *elements) {
    return list_length(elements) ? text_format("(const %s){%s}", type, text_join(elements, ", ")) : NULL;
}

static const char *kernel_number(const Kernel *kernel) {
    return number(kernel ? kernel->index : -1);
}

static int optional_site(Description *description, Span span) {
    return span.source ? site_number(description->printer, span, NULL) : 0;
}

static const char *site_text(Description *description, Span span) {
    return number(optional_site(description, span));
}

static const char *offset_text(const Description *description, const Symbol *symbol) {
    return symbol ? text_format("offsetof(KoshiState, %s)", member_name(description->printer, symbol)) : NULL;
}

const char *type_constant(Type type) {
    return (const char *[]){"KOSHI_BOOL", "KOSHI_I32", "KOSHI_I64",   "KOSHI_F16",
                            "KOSHI_F32",  "KOSHI_F64", "KOSHI_STRING"}[type];
}

const char *shape_text(KoshiShape shape) {
    List *lengths = list_new();
    for (int k = 0; k < shape.rank; k++)
        list_add(lengths, text_format("%d", (int)shape.length[k]));
    return shape.rank ? text_format("{.rank = %d, .length = {%s}}", shape.rank, text_join(lengths, ", ")) : "{0}";
}

static const char *truth(bool value) {
    return value ? "true" : "false";
}

static const char *triple(const int values[3]) {
    return text_format("{%d, %d, %d}", values[0], values[1], values[2]);
}

static const char *mask(uint64_t triggers) {
    return text_format("%#" G_GINT64_MODIFIER "x", triggers);
}

static const char *function_of(const Description *description, const void *owner) {
    return map_get(description->host->functions, owner);
}

typedef const char *Row(Description *description, const void *item);

// An array with a row for each item, as the model's members NOUNs and NOUN_count.
static void print_rows(Description *description, const char *type, const char *noun, const List *items, Row *row) {
    Printer *printer = description->printer;
    if (!list_length(items))
        return;
    List *rows = list_new();
    EACH (void, item, items)
        list_add(rows, row(description, item));
    const char *plural = g_str_has_suffix(noun, "y") && !g_str_has_suffix(noun, "ay")
                             ? text_format("%.*sies", (int)strlen(noun) - 1, noun)
                             : text_format("%ss", noun),
               *name = namer_claim(printer->namer, plural);
    print_blank(printer);
    open_block(printer, "static const %s %s[] =", type, name);
    EACH (char, text, rows)
        print_line(printer, "%s,", text);
    close_block(printer, ";");
    list_add(description->members, text_format(".%s = %s, .%s_count = %d", plural, name, noun, list_length(items)));
}

static const char *var_row(Description *description, const void *item) {
    const Symbol *symbol = item;
    return RECORD("name", string_literal(symbol->name), "type", type_constant(symbol->type), "shape",
                  shape_text(symbol->shape), "offset", offset_text(description, symbol));
}

static const char *param_row(Description *description, const void *item) {
    return var_row(description, ((const Param *)item)->symbol);
}

static const char *field_row(Description *description, const void *item) {
    static const char *const roles[] = {
        NULL, "KOSHI_SAMPLES", "KOSHI_HOISTED", "KOSHI_TEMPORARY", "KOSHI_TEMPORARY", "KOSHI_TEMPORARY"};
    const Field *field = item;
    const Program *program = description->host->program;
    const Refresh *refresh = map_get(program->hoisted, field);
    const Kernel *kernel = refresh ? refresh->kernel : NULL;
    EACH (Region, region, field->domain->kind == DOMAIN_FOREST ? program->agenda : NULL)
        if (region->kind == TASK_INITIALISE && ((const Assignment *)region_body(region))->field == field)
            kernel = region_kernel(region);
    return RECORD("name", string_literal(field->name), "domain", number(field->domain->index), "type",
                  type_constant(stored_type(program, field)), "elements", number(field_elements(field)), "copies",
                  number(stored_copies(program, field)), "role", roles[field->role], "trigger",
                  mask(trigger_of(program, field)), "triggers", mask(refresh ? refresh->triggers : 0), "kernel",
                  kernel_number(kernel));
}

static const char *table_row(Description *description, const void *item) {
    const Table *table = item;
    return RECORD("type", type_constant(table->type), "domain", number(table->over ? table->over->index : 0), "axis",
                  number(table->axis), "length", number(table->length), "fill", function_of(description, table),
                  "triggers", mask(table->triggers));
}

static const char *argument_text(const Argument *argument) {
    static const char *const kinds[] = {NAMED(KOSHI_UNIFORMS), NAMED(KOSHI_FIELD),   NAMED(KOSHI_TABLE),
                                        NAMED(KOSHI_FAULTS),   NAMED(KOSHI_SCRATCH), NAMED(KOSHI_BUFFER),
                                        NAMED(KOSHI_STRUCT),   NAMED(KOSHI_SCALARS)};
    static const char *const accesses[] = {NAMED(KOSHI_READ_BESIDE), NAMED(KOSHI_READ_HALO), NAMED(KOSHI_WRITE),
                                           NAMED(KOSHI_UPDATE)};
    static const char *const versions[] = {NAMED(KOSHI_EARLIER), NAMED(KOSHI_DESTINATION),
                                           NAMED(KOSHI_DESTINATION_EARLIER), NAMED(KOSHI_NEXT)};
    return RECORD("kind", kinds[argument->kind], "index", number(argument->index), "access", accesses[argument->access],
                  "version", versions[argument->version]);
}

// Prints a kernel's arguments, each with the name that the kernel gives it, and gives the name of their array.
static const char *print_arguments(Printer *printer, const Kernel *kernel, const char *kernel_name) {
    if (!list_length(kernel->arguments))
        return NULL;
    const char *name = namer_claim(printer->namer, text_format("%s_arguments", kernel_name));
    print_blank(printer);
    open_block(printer, "static const KoshiArgument %s[] =", name);
    EACH (Argument, argument, kernel->arguments)
        g_string_append_printf(printer->out, "    %s, // %s\n", argument_text(argument),
                               g_strcanon((char *)text_format("%s", argument->symbol->name),
                                          G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_'));
    close_block(printer, ";");
    return name;
}

static const char *kernel_row(Description *description, const void *item) {
    static const char *const launches[] = {NAMED(KOSHI_BY_TILES),  NAMED(KOSHI_BY_STREAMS), NAMED(KOSHI_BY_PIECES),
                                           NAMED(KOSHI_AS_TASK),   NAMED(KOSHI_AS_STAGES),  NAMED(KOSHI_BY_AUTORUN),
                                           NAMED(KOSHI_BY_LEAVES), NAMED(KOSHI_BY_BLOCKS),  NAMED(KOSHI_BY_TRANSFERS),
                                           NAMED(KOSHI_BY_FACES),  NAMED(KOSHI_BY_MATCHES), NAMED(KOSHI_AHEAD)};
    static const char *const packings[] = {NAMED(KOSHI_PACKS_VALUES), NAMED(KOSHI_PACKS_FIELDS_TOO)};
    const Kernel *kernel = item;
    Map *names = description->printer->shared->names;
    const char *name = string_literal(map_get(names, kernel)), *given = map_get(names, kernel->uniforms),
               *domain = number(kernel->region->over->index);
    if (kernel->on_host)
        return RECORD("name", name, "domain", domain, "halo", triple(kernel->halo), "on_host",
                      function_of(description, kernel));
    const char *arguments = print_arguments(description->printer, kernel, map_get(names, kernel));
    List *swaps = list_new();
    EACH (Swap, swap, kernel->swaps)
        if (swap->field != swap->earlier)
            list_add(swaps, text_format("{%d, %d}", swap->field->index, swap->earlier->index));
    return RECORD("name", name, "domain", domain, "launch", launches[kernel->launch], "group",
                  text_format("{%d, %d}", kernel->group[0], kernel->group[1]), "tile", triple(kernel->tile),
                  "least_tile", triple(kernel->least_tile), "steps", number(kernel->steps), "halo",
                  triple(kernel->halo), "overhang", triple(kernel->overhang), "overlap",
                  number(kernel->resident ? kernel->overlap : 0), "resident", number(kernel->resident), "ends_call",
                  truth(kernel->ends_call), "sequenced", truth(is_sequenced(description->host->program, kernel)),
                  "partners", number(kernel->partners), "scratch", number((int64_t)kernel->scratch), "uniforms",
                  given ? text_format("sizeof(struct %s)", given) : NULL, "fill",
                  given ? function_of(description, kernel->uniforms) : NULL, "argument_count",
                  number(list_length(kernel->arguments)), "arguments", arguments, "packing",
                  packings[kernel_packing(description->host->program, kernel)], "swap_count",
                  number(list_length(swaps)), "swaps", array_text("int[][2]", swaps));
}

static bool any_knows_strides(const Program *program) {
    EACH (Kernel, kernel, program->kernels)
        if (kernel->knows_strides)
            return true;
    return false;
}

static const char *region_row(Description *description, const void *item) {
    const Region *region = item;
    (void)description;
    return RECORD("name", string_literal(region->name), "domain", number(region->over->index), "calls",
                  number(list_length(region->stencils)), "first_kernel", kernel_number(region_kernel(region)),
                  "kernel_count", number(list_length(region->kernels)), "pass_kernel", kernel_number(region->pass),
                  "match_kernel", kernel_number(region->match), "flux_columns", number(region->flux_columns));
}

static const char *query_row(Description *description, const void *item) {
    static const char *const kinds[] = {"KOSHI_SUM", "KOSHI_MIN",   "KOSHI_MAX",
                                        "KOSHI_AT",  "KOSHI_CELLS", "KOSHI_SNAPSHOT"};
    const Query *query = region_body(item);
    const Table *table = map_get(description->host->program->table_for, query);
    return RECORD("text", string_literal(query->text), "kind", kinds[query->kind], "type",
                  type_constant(query_type(description->host->program, query)), "elements",
                  number(query->values->count), "points",
                  number(query->points ? query->result->shape.length[0] / query->values->count : 0), "kernel",
                  kernel_number(region_kernel(item)), "site", site_text(description, query->span), "result",
                  offset_text(description, query->result), "table", number(table ? table->index : 0), "kept_count",
                  number(query->kept_count), "kept",
                  query->kept_count ? text_format("{%d, %d}", query->kept[0], query->kept[1]) : NULL);
}

static const char *loop_row(Description *description, const void *item) {
    const Loop *loop = item;
    return RECORD("supersteps", number(list_length(loop->supersteps)), "fill",
                  function_of(description, loop->variables), "slots", number(loop->slots_offset), "stride",
                  number(loop->stride), "size", number(loop->size));
}

static const char *superstep_calls_text(const Description *description, const List *calls) {
    List *rows = list_new();
    EACH (SuperstepCall, call, calls) {
        const char *given = map_get(description->printer->shared->names, call->uniforms);
        list_add(rows, !call->region ? RECORD("index", number(call->stmt->value->args[1]->integer), "make",
                                              helpers[HELPER_CORRECT_ON_COARSE_GRIDS].name)
                                     : RECORD("index", number(call->region->index), "offset", number(call->offset),
                                              "size", given ? text_format("sizeof(struct %s)", given) : NULL));
    }
    return array_text("KoshiSuperstepCall[]", rows);
}

static const char *superstep_row(Description *description, const void *item) {
    const Program *program = description->host->program;
    const Superstep *superstep = item;
    return RECORD("loop", number(list_find(program->loops, superstep->loop)), "next",
                  number(list_find(program->supersteps, superstep->next)), "call_count",
                  number(list_length(superstep->calls)), "calls", superstep_calls_text(description, superstep->calls),
                  "query_count", number(list_length(superstep->reductions)), "queries",
                  superstep_calls_text(description, superstep->reductions), "first_region",
                  number(((const Region *)list_at(superstep->regions, 0))->index), "region_count",
                  number(list_length(superstep->regions)));
}

static const char *result_text(const Description *description, const Symbol *symbol, const Field *field) {
    if (field)
        return text_format("{.field = %d}", field->index + 1);
    return symbol ? RECORD("offset", offset_text(description, symbol), "trigger",
                           mask(trigger_of(description->host->program, symbol)))
                  : NULL;
}

static const char *tally_row(Description *description, const void *item) {
    const Tally *tally = item;
    const Program *program = description->host->program;
    const TallyLayout *layout = &program->tally_layouts[list_find(program->model->particles->tallies, tally)];
    const char *results[STATISTICS];
    for (Statistic which = 0; which < STATISTICS; which++)
        results[which] = result_text(description, tally->symbols[which], tally->fields[which]);
    return RECORD("name", string_literal(tally->name), "site", site_text(description, tally->span), "elements",
                  number(tally_elements(tally)), "components", number(tally->components), "first",
                  number(layout->first), "grids_before", number(layout->grids_before), "first_scale",
                  number(layout->first_scale), "scales", number(layout->scales), "mean", results[0], "sigma",
                  results[1], "last", results[2]);
}

static const char *transport_row(Description *description, const void *item) {
    const Transport *transport = ((const Region *)item)->transport;
    const Model *model = description->host->model;
    return RECORD("kernel", kernel_number(transport->kernel), "real", type_constant(model->real), "eigenvalue",
                  truth(transport->batches->eigenvalue), "site_words", number(transport->site_words), "record_words",
                  number(transport->record_words), "width", number(transport->width), "copies",
                  number(transport->global_copies), "batch", result_text(description, model->particles->batch, NULL),
                  "entropy", result_text(description, model->particles->entropy, NULL), "record",
                  transport->batches->eigenvalue ? "koshi_record" : NULL);
}

static const char *ray_row(Description *description, const void *item) {
    static const char *const kinds[] = {"WALKS", "FAN", "TILES", "ROWS", "ARRAY"};
    const Region *region = item;
    const RayPlan *sweep = region->sweep;
    const Ray *ray = sweep->ray;
    List *fields = list_new();
    EACH (Field, field, ray->fields)
        list_add(fields, number(field->index));
    bool is_array = sweep->kind == KOSHI_SWEEP_ARRAY;
    return RECORD("name", string_literal(ray->name), "kind", text_format("KOSHI_SWEEP_%s", kinds[sweep->kind]), "real",
                  type_constant(description->host->model->real), "plain", kernel_number(sweep->plain), "stage",
                  kernel_number(sweep->stage), "tuned", kernel_number(sweep->tuned), "finish",
                  kernel_number(sweep->finish), "directions", number(ray->directions->count), "at_once",
                  number(sweep->at_once), "staged", number(sweep->staged), "scalars", number(ray->state->count),
                  "deposits", number(ray->deposits->count), "reads_entry", truth(ray->reads_entry), "fields",
                  array_text("int[]", fields), "site", site_text(description, ray->span), "directions_site",
                  site_text(description, ray->directions_span), "weights_site",
                  site_text(description, ray->weights_span), "origin_site", site_text(description, ray->origin_span),
                  "array", is_array ? triple(sweep->array) : NULL, "tile",
                  is_array ? triple(region->schedule.tile) : NULL);
}

static const char *solver_row(Description *description, const void *item) {
    const Solver *solver = item;
    const Refresh *refresh = map_get(description->host->program->hoisted, solver);
    return RECORD(
        "unknown", number(solver->unknown->index), "residual", number(solver->residual->index), "defect",
        number(solver->defect->index), "is_symmetric", truth(solver->is_symmetric), "triggers", mask(refresh->triggers),
        "multigrid", text_format("&%s", domain_code(solver->unknown->domain)->multigrid), "tile_items",
        number(multigrid_tile_items(description->host->program)), "site", site_text(description, solver->span));
}

static const char *text_row(Description *description, const void *name) {
    (void)description;
    return string_literal(name);
}

static const char *site_row(Description *description, const void *item) {
    const Site *site = item;
    const char *location = site->span.source ? span_location(site->span) : description->host->model->source->name;
    return RECORD("location", string_literal(location), "excerpt",
                  string_literal(site->span.source ? span_excerpt(site->span) : ""), "message",
                  string_literal(site->message));
}

static bool has_pieces(const Program *program) {
    EACH (Kernel, kernel, program->kernels)
        if (kernel->launch == KOSHI_BY_PIECES)
            return true;
    return false;
}

static const char *refinement_text(Description *description) {
    const Program *program = description->host->program;
    const Refinement *refinement = program->model->refinement;
    return text_format(
        "&(const KoshiRefinement)%s",
        RECORD("mesh_offset", "offsetof(KoshiState, mesh)", "real", type_constant(program->model->real), "block",
               number(refinement->block), "deepest", number(refinement->deepest), "depth",
               number(program->blocks.depth), "reach", number(program->blocks.reach), "tags",
               kernel_number(program->blocks.tags), "prolongation", kernel_number(program->blocks.prolongation),
               "restriction", kernel_number(program->blocks.restriction), "transfers_vary",
               truth(program->blocks.transfers_vary), "always_ahead", truth(program->blocks.always_ahead),
               "sequence_bytes", number(sequence_bytes(program)), "site", site_text(description, refinement->span)));
}

const DomainCode *domain_code(const Domain *domain) {
    static const DomainCode kinds[] = {
        [DOMAIN_BOX] = {"koshi_box_operations", "koshi_serialize_cells", "koshi_paint_cells", "koshi_write_netcdf",
                        "koshi_box_multigrid", true},
        [DOMAIN_FOREST] = {"koshi_forest_operations", "koshi_serialize_blocks", "koshi_paint_leaves", "koshi_write_vtk",
                           "koshi_forest_multigrid", false}};
    return &kinds[domain ? domain->kind : DOMAIN_BOX];
}

static const char *domain_row(Description *description, const void *item) {
    const Domain *grid = item;
    Margins margins = margins_of(description->host->program, grid);
    bool is_box = grid->kind == DOMAIN_BOX;
    return RECORD(
        "operations", text_format("&%s", domain_code(grid)->operations), "grid_offset",
        text_format("offsetof(KoshiState, %s)", grid_member(grid)), "site",
        grid->dims ? site_text(description, grid->span) : NULL, "periodic",
        text_format("{%s, %s, %s}", truth(grid->periodic[0]), truth(grid->periodic[1]), truth(grid->periodic[2])),
        "least_cells", triple(grid->least_cells), "halo", triple(margins.halo), "padding", triple(margins.padding),
        "wraps_rows", truth(is_box && margins.padding[0] && !margins.overruns_rows), "refinement",
        is_box ? NULL : refinement_text(description));
}

static const char *destination_row(Description *description, const void *item) {
    const Destination *destination = item;
    return RECORD("file", string_literal(destination->file), "site", site_text(description, destination->span),
                  "is_certain", truth(destination->is_certain), "is_series", truth(destination->is_series));
}

// The table of vars ends with t, dt and step.
static int index_of_defined(Description *description, const Definition *definition) {
    const Model *model = description->host->model;
    for (int k = 0; definition->kind == KOSHI_OF_PARAM && k < list_length(model->params); k++)
        if (((const Param *)list_at(model->params, k))->symbol == definition->symbol)
            return k;
    if (definition->kind == KOSHI_OF_VAR)
        return definition->symbol == model->dt ? list_length(model->globals) + 1
                                               : list_find(model->globals, definition->symbol);
    return definition->field ? definition->field->index : optional_site(description, definition->read);
}

static const char *definition_row(Description *description, const void *item) {
    static const char *const kinds[] = {"TEXT", "PARAM", "DATA", "VAR", "FIELD"};
    const Definition *definition = item;
    const KoshiNonFiniteUse *non_finite = &definition->non_finite;
    List *uses = list_new();
    Map *seen = map_new();
    EACH (Definition, used, definition->uses)
        if (used != definition && g_hash_table_add(seen, used))
            list_add(uses, number(used->index));
    return RECORD("name", string_literal(definition->name), "kind", text_format("KOSHI_OF_%s", kinds[definition->kind]),
                  "index", number(index_of_defined(description, definition)), "digest", mask(definition->digest),
                  "traits", mask(definition->traits), "use_count", number(list_length(uses)), "uses",
                  array_text("int[]", uses), "non_finite",
                  non_finite->starts || non_finite->marks
                      ? RECORD("starts", number(non_finite->starts), "marks", number(non_finite->marks), "resets",
                               number(non_finite->resets))
                      : NULL);
}

static void add_checkpoints(Description *description) {
    const Program *program = description->host->program;
    print_rows(description, "KoshiMember", "counter", program->model->counters, var_row);
    print_rows(description, "KoshiDefinition", "definition", program->model->provenance->definitions, definition_row);
    list_add(description->members, text_format(".serializers = (KoshiSerializer *const[]){%s, %s%sNULL}",
                                               domain_code(&program->model->grid)->serializer,
                                               list_length(program->transports) ? "koshi_serialize_particles, " : "",
                                               list_length(program->sweeps) ? "koshi_serialize_rays, " : ""));
}

// The kernels are built once, so they can know the strides of only one domain.
static void add_generalities(Description *description) {
    const Program *program = description->host->program;
    const Model *model = program->model;
    DESCRIBE(description, "name", string_literal(model->name), "target",
             string_literal(target_name(program->target.kind)), "schedule", string_literal(program_schedule(program)));
    DESCRIBE(description, "source", "(const char *)koshi_source", "signature",
             string_literal(description->printer->shared->signature));
    DESCRIBE(description, "needs_fp64", truth(program->uses_fp64), "needs_shuffles", truth(program->uses_shuffles),
             "needs_cpu", truth(has_pieces(program)), "wants_strides",
             truth(any_knows_strides(program) && list_length(model->domains) == 1));
    if (program->sliding)
        DESCRIBE(description, "sliding_field", number(program->sliding->index + 1), "always_slides",
                 truth(program->always_slides));
    DESCRIBE(description, "state_size", "sizeof(KoshiState)", "clock_offset", "offsetof(KoshiState, clock)");
    DESCRIBE(description, "given_offset", "offsetof(KoshiState, given)", "dt_trigger",
             mask(trigger_of(program, model->dt)));
    DESCRIBE(description, "setup", function_of(description, &model->setup), "start",
             function_of(description, &model->start), "call", function_of(description, &model->stencils), "run",
             function_of(description, &model->run));
}

static void print_tables(Description *description) {
    const Program *program = description->host->program;
    const Model *model = program->model;
    List *vars = list_new(), *sites = list_new();
    list_extend(vars, model->globals);
    list_add(vars, model->t);
    list_add(vars, model->dt);
    list_add(vars, model->step);
    print_rows(description, "KoshiMember", "param", model->params, param_row);
    print_rows(description, "KoshiMember", "var", vars, var_row);
    print_rows(description, "KoshiField", "field", program->fields, field_row);
    print_rows(description, "KoshiTable", "table", program->tables, table_row);
    print_rows(description, "KoshiKernel", "kernel", program->kernels, kernel_row);
    print_rows(description, "KoshiRegion", "region", program->regions, region_row);
    print_rows(description, "KoshiQuery", "query", program->queries, query_row);
    print_rows(description, "KoshiLoop", "loop", program->loops, loop_row);
    print_rows(description, "KoshiSuperstep", "superstep", program->supersteps, superstep_row);
    print_rows(description, "KoshiTransport", "transport", program->transports, transport_row);
    print_rows(description, "KoshiTally", "tally", list_length(program->transports) ? model->particles->tallies : NULL,
               tally_row);
    print_rows(description, "KoshiRay", "ray", program->sweeps, ray_row);
    print_rows(description, "KoshiSolver", "solver", model->solvers, solver_row);
    List *callable = list_new();
    EACH (Stencil, stencil, public_stencils(model))
        list_add(callable, stencil->name);
    EACH (Ray, ray, model->rays)
        list_add(callable, ray->name);
    print_rows(description, "char *const", "stencil", callable, text_row);
    print_rows(description, "char *const", "input", model->provenance->files, text_row);
    print_rows(description, "KoshiDestination", "destination", model->provenance->destinations, destination_row);
    list_add(sites, NEW(Site, .message = NULL)); // site 0 is no place
    list_extend(sites, description->printer->shared->sites);
    print_rows(description, "KoshiSite", "site", sites, site_row);
}

void print_descriptors(Host *host) {
    Description description = {host, host->code, list_new()};
    Printer *printer = host->code;
    add_generalities(&description);
    print_rows(&description, "KoshiDomainInfo", "domain", host->model->domains, domain_row);
    if (stmt_any(host->model->run, STMT_SAVE) || stmt_any(host->model->run, STMT_LOAD))
        add_checkpoints(&description);
    print_tables(&description);
    print_blank(printer);
    open_block(printer, "static const unsigned char koshi_source[] =");
    g_string_append_printf(printer->out, "#include \"%s.cl.inc\" // which the Makefile makes of %s.cl\n",
                           host->model->name, host->model->name);
    print_line(printer, "0,");
    close_block(printer, ";");
    print_blank(printer);
    open_block(printer, "static const KoshiModel koshi_description =");
    EACH (char, member, description.members)
        print_line(printer, "%s,", member);
    close_block(printer, ";");
}
