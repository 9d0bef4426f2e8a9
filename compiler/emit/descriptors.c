// The constant tables that tell the runtime all that it knows of a model.
#include "emit/arguments.h"
#include "emit/host.h"
#include "ir/provenance.h"
#include "ir/refinement.h"

typedef struct {
    Host *host;
    Printer *printer;
    List *members; // of the KoshiModel
} Description;

const char *type_constant(Type type) {
    return (const char *[]){"KOSHI_BOOL", "KOSHI_I32", "KOSHI_I64",   "KOSHI_F16",
                            "KOSHI_F32",  "KOSHI_F64", "KOSHI_STRING"}[type];
}

const char *shape_text(KoshiShape shape) {
    List *lengths = list_new();
    for (int k = 0; k < shape.rank; k++)
        list_add(lengths, text_format("%d", (int)shape.length[k]));
    return shape.rank ? text_format("{%d, {%s}}", shape.rank, text_join(lengths, ", ")) : "{0}";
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
    const char *name = map_get(description->host->functions, owner);
    return name ? name : "NULL";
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
    return text_format("{%s, %s, %s, offsetof(KoshiState, %s)}", string_literal(symbol->name),
                       type_constant(symbol->type), shape_text(symbol->shape),
                       member_name(description->printer, symbol));
}

static const char *param_row(Description *description, const void *item) {
    return var_row(description, ((const Param *)item)->symbol);
}

static const char *field_row(Description *description, const void *item) {
    static const char *const roles[] = {"KOSHI_DECLARED", "KOSHI_SAMPLES", "KOSHI_HOISTED", "KOSHI_TEMPORARY"};
    const Field *field = item;
    const Program *program = description->host->program;
    const Refresh *refresh = map_get(program->hoisted, field);
    const Kernel *kernel = refresh ? refresh->kernel : NULL;
    EACH (Region, region, field->domain->kind == DOMAIN_FOREST ? program->agenda : NULL)
        if (region->kind == TASK_INITIALISE && ((const Assignment *)region_body(region))->field == field)
            kernel = region_kernel(region);
    return text_format("{%s, %s, %d, %d, %s, %s, %s, %d}", string_literal(field->name),
                       type_constant(stored_type(program, field)), field_elements(field), stored_copies(program, field),
                       roles[field->role], mask(trigger_of(program, field)), mask(refresh ? refresh->triggers : 0),
                       kernel ? kernel->index : -1);
}

static const char *table_row(Description *description, const void *item) {
    const Table *table = item;
    return text_format("{%s, %d, %d, %s, %s}", type_constant(table->type), table->axis, table->length,
                       function_of(description, table), mask(table->triggers));
}

static const char *argument_text(const Argument *argument) {
    static const char *const kinds[] = {"FIELD",     "EARLIER",   "DESTINATION", "DESTINATION_EARLIER",
                                        "NEXT",      "TABLE",     "UNIFORMS",    "FAULTS",
                                        "RESULTS",   "POINTS",    "SCRATCH",     "BATCH",
                                        "TOTALS",    "SCALES",    "SOURCE",      "BANK",
                                        "OFFSPRING", "STACK",     "SWEEP",       "PATTERN",
                                        "STAGED",    "STATES",    "PEAKS",       "PASSING",
                                        "NODES",     "TRANSFERS", "FACES",       "MATCHES",
                                        "FLUXES",    "SPARES"};
    static const char *const accesses[] = {"READ", "READ_BESIDE", "READ_HALO", "WRITE"};
    int index = argument->kind <= KOSHI_NEXT    ? ((const Field *)argument->object)->index
                : argument->kind == KOSHI_TABLE ? ((const Table *)argument->object)->index
                                                : 0;
    return text_format("{KOSHI_%s, %d, KOSHI_%s}", kinds[argument->kind], index, accesses[argument->access]);
}

static const char *swaps_text(const Kernel *kernel) {
    List *pairs = list_new();
    EACH (Swap, swap, kernel->swaps)
        if (swap->field != swap->earlier)
            list_add(pairs, text_format("{%d, %d}", swap->field->index, swap->earlier->index));
    return list_length(pairs) ? text_format(", .swap_count = %d, .swaps = (const int[][2]){%s}", list_length(pairs),
                                            text_join(pairs, ", "))
                              : "";
}

static const char *kernel_row(Description *description, const void *item) {
    static const char *const launches[] = {"BY_TILES",     "BY_STREAMS", "BY_PIECES",  "AS_TASK",
                                           "AS_STAGES",    "BY_AUTORUN", "BY_LEAVES",  "BY_BLOCKS",
                                           "BY_TRANSFERS", "BY_FACES",   "BY_MATCHES", "AHEAD"};
    static const char *const packings[] = {"", ", .packing = KOSHI_PACKS_VALUES",
                                           ", .packing = KOSHI_PACKS_FIELDS_TOO"};
    const Kernel *kernel = item;
    Map *names = description->printer->shared->names;
    const char *name = string_literal(map_get(names, kernel)), *given = map_get(names, kernel->uniforms);
    const char *halo =
        kernel->halo[0] || kernel->halo[1] || kernel->halo[2] ? text_format(", .halo = %s", triple(kernel->halo)) : "";
    if (kernel->on_host)
        return text_format("{%s%s, .on_host = %s}", name, halo, function_of(description, kernel));
    List *arguments = list_new();
    EACH (Argument, argument, kernel->arguments)
        list_add(arguments, argument_text(argument));
    return text_format(
        "{%s, KOSHI_%s, .group = {%d, %d}, .tile = %s, .steps = %d%s%s%s%s%s%s%s%s}", name, launches[kernel->launch],
        kernel->group[0], kernel->group[1], triple(kernel->tile), kernel->steps, halo,
        kernel->resident ? text_format(", .overlap = %d, .resident = %d", kernel->overlap, kernel->resident) : "",
        kernel->ends_call  ? ", .ends_call = true"
        : kernel->partners ? text_format(", .partners = %d", kernel->partners)
                           : "",
        kernel->scratch ? text_format(", .scratch = %zu", kernel->scratch) : "",
        given ? text_format(", .uniforms = sizeof(struct %s), .fill = %s", given,
                            function_of(description, kernel->uniforms))
              : "",
        list_length(arguments) ? text_format(", .argument_count = %d, .arguments = (const KoshiArgument[]){%s}",
                                             list_length(arguments), text_join(arguments, ", "))
                               : "",
        packings[kernel_packing(description->host->program, kernel)], swaps_text(kernel));
}

static bool any_knows_strides(const Program *program) {
    EACH (Kernel, kernel, program->kernels)
        if (kernel->knows_strides)
            return true;
    return false;
}

static const char *region_row(Description *description, const void *item) {
    const Region *region = item;
    const Kernel *first = region_kernel(region);
    (void)description;
    return text_format("{%s, %d, %d, %d, %d, %d, %d}", string_literal(region->name), list_length(region->stencils),
                       first ? first->index : -1, list_length(region->kernels), region->pass ? region->pass->index : -1,
                       region->match ? region->match->index : -1, region->flux_columns);
}

static const char *query_row(Description *description, const void *item) {
    static const char *const kinds[] = {"KOSHI_SUM", "KOSHI_MIN", "KOSHI_MAX", "KOSHI_AT", "KOSHI_CELLS"};
    const Query *query = region_body(item);
    const char *result =
        query->result ? text_format("offsetof(KoshiState, %s)", member_name(description->printer, query->result)) : "0";
    return text_format("{%s, %s, %s, %d, %d, %d, %d, %s}", string_literal(query->text), kinds[query->kind],
                       type_constant(query_type(description->host->program, query)), query->values->count,
                       query->points ? (int)query->result->shape.length[0] / query->values->count : 0,
                       region_kernel(item)->index, site_number(description->printer, query->span, NULL), result);
}

static const char *result_text(const Description *description, const Symbol *symbol, const Field *field) {
    if (field)
        return text_format("{.field = %d}", field->index + 1);
    return symbol ? text_format("{.offset = offsetof(KoshiState, %s), .trigger = %s}",
                                member_name(description->printer, symbol),
                                mask(trigger_of(description->host->program, symbol)))
                  : "{0}";
}

static const char *tally_row(Description *description, const void *item) {
    const Tally *tally = item;
    const Program *program = description->host->program;
    const TallyLayout *layout = &program->tally_layouts[list_find(program->model->particles->tallies, tally)];
    List *results = list_new();
    for (Statistic which = 0; which < STATISTICS; which++)
        list_add(results, result_text(description, tally->symbols[which], tally->fields[which]));
    return text_format("{%s, %d, %d, %d, %d, %d, %d, %d, %s}", string_literal(tally->name),
                       tally->span.source ? site_number(description->printer, tally->span, NULL) : 0,
                       tally_elements(tally), tally->components, layout->first, layout->grids_before,
                       layout->first_scale, layout->scales, text_join(results, ", "));
}

static const char *transport_row(Description *description, const void *item) {
    const Transport *transport = ((const Region *)item)->transport;
    const Model *model = description->host->model;
    return text_format("{%d, %s, %s, %d, %d, %d, %d, %s, %s}", transport->kernel->index, type_constant(model->real),
                       truth(transport->batches->eigenvalue), transport->site_words, transport->record_words,
                       transport->width, transport->global_copies,
                       result_text(description, model->particles->batch, NULL),
                       result_text(description, model->particles->entropy, NULL));
}

static int optional_site(Description *description, Span span) {
    return span.source ? site_number(description->printer, span, NULL) : 0;
}

static const char *ray_row(Description *description, const void *item) {
    static const char *const kinds[] = {"WALKS", "FAN", "TILES", "ROWS", "ARRAY"};
    const Region *region = item;
    const RayPlan *sweep = region->sweep;
    const Ray *ray = sweep->ray;
    List *fields = list_new();
    EACH (Field, field, ray->fields)
        list_add(fields, text_format("%d", field->index));
    return text_format("{%s, KOSHI_SWEEP_%s, %s, %d, %d, %d, %d, .directions = %d, .at_once = %d, .staged = %d, "
                       ".scalars = %d, .deposits = %d, "
                       ".reads_entry = %s, .fields = (const int[]){%s}, .site = %d, .directions_site = %d, "
                       ".weights_site = %d, .origin_site = %d%s}",
                       string_literal(ray->name), kinds[sweep->kind], type_constant(description->host->model->real),
                       sweep->plain->index, sweep->stage ? sweep->stage->index : -1,
                       sweep->tuned ? sweep->tuned->index : -1, sweep->finish->index, ray->directions->count,
                       sweep->at_once, sweep->staged, ray->state->count, ray->deposits->count, truth(ray->reads_entry),
                       text_join(fields, ", "), optional_site(description, ray->span),
                       optional_site(description, ray->directions_span), optional_site(description, ray->weights_span),
                       optional_site(description, ray->origin_span),
                       sweep->kind == KOSHI_SWEEP_ARRAY ? text_format(", .array = %s, .tile = %s", triple(sweep->array),
                                                                      triple(region->schedule.tile))
                                                        : "");
}

static const char *text_row(Description *description, const void *name) {
    (void)description;
    return string_literal(name);
}

static const char *site_row(Description *description, const void *item) {
    const Site *site = item;
    const char *location = site->span.source ? span_location(site->span) : description->host->model->source->name;
    return text_format("{%s, %s, %s}", string_literal(location),
                       string_literal(site->span.source ? span_excerpt(site->span) : ""),
                       string_literal(site->message));
}

static bool has_pieces(const Program *program) {
    EACH (Kernel, kernel, program->kernels)
        if (kernel->launch == KOSHI_BY_PIECES)
            return true;
    return false;
}

static void add_refinement(Description *description) {
    const Program *program = description->host->program;
    const Refinement *refinement = program->model->refinement;
    list_add(
        description->members,
        text_format(
            ".refinement = &(const KoshiRefinement){koshi_grow_forest, offsetof(KoshiState, mesh), %s, .block = %d, "
            ".deepest = %d, .depth = %d, .reach = %d, .tags = %d, .prolongation = %d, .restriction = %d, "
            ".transfers_vary = %d, .always_ahead = %d, .site = %d}",
            type_constant(program->model->real), refinement->block, refinement->deepest, program->blocks.depth,
            program->blocks.reach, program->blocks.tags->index, program->blocks.prolongation->index,
            program->blocks.restriction->index, program->blocks.transfers_vary, program->blocks.always_ahead,
            site_number(description->printer, refinement->span, NULL)));
}

static const char *destination_row(Description *description, const void *item) {
    const Destination *destination = item;
    return text_format("{%s, %d, %s, %s}", string_literal(destination->file),
                       site_number(description->printer, destination->span, NULL), truth(destination->is_certain),
                       truth(destination->is_series));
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
    const KoshiIntent *intent = &definition->intent;
    List *uses = list_new();
    Map *seen = map_new();
    EACH (Definition, used, definition->uses)
        if (used != definition && g_hash_table_add(seen, used))
            list_add(uses, text_format("%d", used->index));
    return text_format(
        "{%s, KOSHI_OF_%s, %d, .digest = %s, .traits = %s%s%s}", string_literal(definition->name),
        kinds[definition->kind], index_of_defined(description, definition), mask(definition->digest),
        mask(definition->traits),
        list_length(uses) ? text_format(", %d, (const int[]){%s}", list_length(uses), text_join(uses, ", ")) : "",
        intent->starts || intent->marks
            ? text_format(", .intent = {%d, %d, %d}", intent->starts, intent->marks, intent->resets)
            : "");
}

static void add_checkpoints(Description *description) {
    const Program *program = description->host->program;
    print_rows(description, "KoshiMember", "counter", program->model->counters, var_row);
    print_rows(description, "KoshiDefinition", "definition", program->model->provenance->definitions, definition_row);
    list_add(description->members, text_format(".carriers = (KoshiCarrier *const[]){koshi_carry_%s, %s%sNULL}",
                                               program->model->refinement ? "blocks" : "cells",
                                               list_length(program->transports) ? "koshi_carry_particles, " : "",
                                               list_length(program->sweeps) ? "koshi_carry_rays, " : ""));
}

static void add_generalities(Description *description) {
    const Program *program = description->host->program;
    const Model *model = program->model;
    const Domain *grid = &model->grid;
    Margins margins = margins_of(program, grid);
    List *members = description->members;
    list_add(members, text_format(".name = %s, .target = \"%s\", .schedule = \"%s\"", string_literal(model->name),
                                  target_name(program->target.kind), program_schedule(program)));
    list_add(members, text_format(".source = (const char *)koshi_source, .signature = \"%s\"",
                                  description->printer->shared->signature));
    list_add(members, text_format(".needs_fp64 = %s, .needs_shuffles = %s, .needs_cpu = %s", truth(program->uses_fp64),
                                  truth(program->uses_shuffles), truth(has_pieces(program))));
    if (any_knows_strides(program))
        list_add(members, ".wants_strides = true");
    if (margins.padding[0] && !margins.overruns_rows && !model->refinement)
        list_add(members, ".wraps_rows = true");
    if (program->sliding)
        list_add(members, text_format(".sliding_field = %d, .always_slides = %s", program->sliding->index + 1,
                                      truth(program->always_slides)));
    list_add(members, ".state_size = sizeof(KoshiState), .clock_offset = offsetof(KoshiState, clock)");
    list_add(members, ".grid_offset = offsetof(KoshiState, grid), .given_offset = offsetof(KoshiState, given)");
    list_add(members, text_format(".dt_trigger = %s, .grid_site = %d", mask(trigger_of(program, model->dt)),
                                  grid->dims ? site_number(description->printer, grid->span, NULL) : 0));
    list_add(members, text_format(".periodic = {%s, %s, %s}, .least_cells = %s, .halo = %s, .padding = %s",
                                  truth(grid->periodic[0]), truth(grid->periodic[1]), truth(grid->periodic[2]),
                                  triple(grid->least_cells), triple(margins.halo), triple(margins.padding)));
    list_add(members, text_format(".setup = %s, .start = %s, .call = %s, .run = %s",
                                  function_of(description, &model->setup), function_of(description, &model->start),
                                  function_of(description, &model->stencils), function_of(description, &model->run)));
}

static void print_tables(Description *description) {
    const Program *program = description->host->program;
    const Model *model = program->model;
    List *vars = list_new(), *sites = list_new();
    g_ptr_array_extend(vars, model->globals, NULL, NULL);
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
    print_rows(description, "KoshiTransport", "transport", program->transports, transport_row);
    print_rows(description, "KoshiTally", "tally", list_length(program->transports) ? model->particles->tallies : NULL,
               tally_row);
    print_rows(description, "KoshiRay", "ray", program->sweeps, ray_row);
    List *callable = list_new();
    EACH (Stencil, stencil, model->stencils)
        list_add(callable, stencil->name);
    EACH (Ray, ray, model->rays)
        list_add(callable, ray->name);
    print_rows(description, "char *const", "stencil", callable, text_row);
    print_rows(description, "char *const", "input", model->provenance->files, text_row);
    print_rows(description, "KoshiDestination", "destination", model->provenance->destinations, destination_row);
    list_add(sites, NEW(Site, .message = NULL)); // site 0 is no place
    g_ptr_array_extend(sites, description->printer->shared->sites, NULL, NULL);
    print_rows(description, "KoshiSite", "site", sites, site_row);
}

void print_descriptors(Host *host) {
    Description description = {host, host->code, list_new()};
    Printer *printer = host->code;
    add_generalities(&description);
    if (host->model->refinement)
        add_refinement(&description);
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
