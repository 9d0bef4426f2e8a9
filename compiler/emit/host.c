// Prints NAME.c, the model's host program.
#include "emit/host.h"
#include "ir/refinement.h"
#include "kernel/overflow.h"
#include "kernel/supersteps.h"

const char *member_name(const Printer *printer, const Symbol *symbol) {
    return symbol_name(printer, symbol) + strlen("m->");
}

static void print_state(Printer *printer, const Program *program) {
    const Model *model = program->model;
    Namer *members = printer->namer = namer_new(NULL);
    namer_reserve(members, (const char *[]){"run", "clock", "mesh", "given", NULL});
    print_blank(printer);
    open_block(printer, "struct KoshiState");
    print_line(printer, "KoshiRun *run;");
    print_line(printer, "KoshiClock clock;");
    EACH (Domain, domain, model->domains)
        print_line(printer, "KoshiGrid %s;", namer_claim(members, grid_member(domain)));
    if (model->refinement)
        print_line(printer, "KoshiMesh mesh;");
    print_line(printer, "bool given[%d]; // has the user set each param?", MAX(list_length(model->params), 1));
    EACH (Symbol, symbol, program->symbols) {
        const char *name = namer_claim(members, symbol->name);
        const char *length = symbol->shape.rank ? text_format("[%d]", (int)koshi_shape_count(&symbol->shape)) : "";
        map_put(printer->symbols, symbol, text_format("m->%s", name));
        print_line(printer, "%s%s%s%s;", type_name(printer, symbol->type), symbol->type == KOSHI_STRING ? "" : " ",
                   name, length);
    }
}

static const char *open_function(Host *host, const void *owner, const char *wanted, const char *parameters) {
    const char *name = namer_claim(host->code->namer, wanted);
    map_put(host->functions, owner, name);
    print_blank(host->code);
    open_block(host->code, "static void %s(KoshiState *m%s)", name, parameters);
    return name;
}

// The value rounded to a kernel's type. `site` is code, and 0 there waives the check that it fits.
static const char *fitted(Printer *printer, Expr *value, Type type, const char *site) {
    const char *text = value_text(printer, value, CHOICE);
    if (type != KOSHI_F32 && type != KOSHI_I32)
        return text;
    return text_format("koshi_fit_%s(m->run, %s, %s)", type == KOSHI_F32 ? "float" : "int", text, site);
}

static void print_uniforms(Host *host, const Uniforms *uniforms) {
    Printer *printer = host->code;
    open_function(host, uniforms, text_format("give_%s", uniforms->name), ", void *memory");
    print_line(printer, "struct %s *given = memory;", (const char *)map_get(printer->shared->names, uniforms));
    List *values = list_new();
    EACH (Uniform, uniform, uniforms->uniforms)
        list_add(values, uniform->inverted ? ir_binary(OP_DIVIDE, ir_real(1), uniform->value) : uniform->value);
    print_check(printer, product_fault(ir_array_of(values)), ir_array_of(values));
    begin_values(printer, ir_array_of(values));
    for (int k = 0; k < list_length(values); k++) {
        const Uniform *uniform = list_at(uniforms->uniforms, k);
        const char *site = text_format("%d", site_number(printer, printer->span = uniform->span, NULL));
        print_line(printer, "given->%s = %s;", (const char *)map_get(printer->shared->names, uniform),
                   fitted(printer, list_at(values, k), uniform->member->type, site));
    }
    end_values(printer);
    close_block(printer, "");
}

// The loops and the computed arrays that do not depend on the table's index.
static Expr *shared_by_entries(Expr *value) {
    List *shared = list_new();
    EACH (Expr, node, ir_nodes(value)) {
        Expr *part = node->op == OP_PICK ? node->args[0] : node->op == OP_RESULT ? node : NULL;
        if (part && is_uniform(part) && !part->constant)
            list_add(shared, part);
    }
    return ir_array_of(shared);
}

static void print_table(Host *host, const Table *table) {
    Printer *printer = host->code;
    open_function(host, table, text_format("fill_%s", table->name), ", void *memory, int64_t first, int64_t end");
    print_line(printer, "%s *values = memory;", type_name(printer, table->type));
    const char *index = declare_symbol(printer, table->counter);
    const char *site = text_format("%d", site_number(printer, printer->span = table->span, NULL));
    if (table->axis >= 0)
        site = text_format("%s >= 0 && %s < m->%s.cells[%d]%s ? %s : 0", index, index, grid_member(table->over),
                           table->axis, table->over->kind == DOMAIN_FOREST ? " << m->mesh.level" : "", site);
    Expr *shared = shared_by_entries(table->value);
    begin_values(printer, shared);
    for (int k = 0; k < shared->count; k++)
        value_code(printer, shared->args[k]);
    open_block(printer, "for (int64_t %s = first; %s < end; %s++)", index, index, index);
    print_check(printer, product_fault(table->value), table->value);
    begin_values(printer, table->value);
    print_line(printer, "values[%s - first] = %s;", index, fitted(printer, table->value, table->type, site));
    end_values(printer);
    close_block(printer, "");
    end_values(printer);
    close_block(printer, "");
}

static void print_setting(Host *host, const char *member, Expr *value) {
    value = on_base_grid(host->model, value);
    print_readiness(host->code, value);
    print_line(host->code, "m->%s = %s;", member, lone_value(host->code, value));
}

static void print_grid(Host *host, const Domain *grid) {
    Printer *printer = host->code;
    const char *member = grid_member(grid);
    const Refinement *refinement = host->model->refinement;
    printer->span = grid->span;
    print_line(printer, "m->%s.dims = %d;", member, grid->dims);
    if (grid->like)
        print_line(printer, "koshi_grid_like(m->run, &m->%s, %s, %s, %s, %d);", member, lone_value(printer, grid->like),
                   grid->like_name ? lone_value(printer, grid->like_name) : "NULL",
                   grid->units ? lone_value(printer, grid->units) : "NULL", site_number(printer, grid->span, NULL));
    for (int axis = 0; !grid->like && axis < grid->dims; axis++) {
        print_setting(host, text_format("%s.cells[%d]", member, axis), grid->cells[axis]);
        print_setting(host, text_format("%s.from[%d]", member, axis), grid->from[axis]);
        print_setting(host, text_format("%s.to[%d]", member, axis), grid->to[axis]);
    }
    if (grid->units)
        print_setting(host, text_format("%s.units", member), grid->units);
    if (grid->kind != DOMAIN_FOREST)
        return;
    print_setting(host, "mesh.levels", refinement->levels);
    print_setting(host, "mesh.margin", refinement->margin);
    print_setting(host, "mesh.patience", refinement->patience);
    print_setting(host, refinement->lockstep ? "mesh.lockstep" : "mesh.subcycle", refinement->subcycle);
}

static void print_calls(Host *host) {
    Printer *printer = host->code;
    open_function(host, &host->model->stencils, "call_stencil", ", int stencil");
    for (int k = 0; k < list_length(host->program->calls); k++) {
        open_block(printer, "if (stencil == %d)", k);
        print_block(printer, list_at(host->program->calls, k));
        close_block(printer, "");
    }
    close_block(printer, "");
}

static void print_procedure(Host *host, const void *owner, const char *name, const List *block) {
    open_function(host, owner, name, "");
    begin_reuse(host->code);
    print_block(host->code, block);
    host->code->reuse = NULL;
    EACH (Domain, domain, owner == &host->model->setup ? host->model->domains : NULL)
        print_grid(host, domain);
    close_block(host->code, "");
}

static void print_functions(Host *host) {
    const Model *model = host->model;
    EACH (Table, table, host->program->tables)
        if (table->value)
            print_table(host, table);
    EACH (Uniforms, uniforms, host->code->shared->uniforms)
        print_uniforms(host, uniforms);
    EACH (Loop, loop, host->program->loops)
        if (list_length(loop->variables->uniforms))
            print_uniforms(host, loop->variables);
    EACH (Kernel, kernel, host->program->kernels)
        if (kernel->on_host)
            print_procedure(host, kernel, kernel->name, kernel->body);
    EACH (Stmt, read, stmt_find(host->program->start, STMT_READ))
        if (read->input->place)
            print_places(host, read);
    print_procedure(host, &model->setup, "set_up", model->setup);
    print_procedure(host, &model->start, "start_fields", host->program->start);
    print_calls(host);
    if (model->run)
        print_procedure(host, &model->run, "run_block", host->program->run);
}

static Printer *another_section(const Printer *first) {
    Printer *printer = arena_copy(first, sizeof *first);
    printer->out = text_buffer();
    return printer;
}

static void reserve_names(Namer *namer, const Model *model) {
    static const char *const own[] = {"m", "given", "memory", "values", "first", "end", "stencil", "memmove", NULL};
    static const char *const interface[] = {"model",      "create",  "destroy", "error", "use_device", "use_binary",
                                            "use_output", "set",     "cells",   "count", "get",        "put",
                                            "call",       "advance", "run",     "json",  "notes",      "main"};
    namer_reserve(namer, own);
    for (size_t k = 0; k < G_N_ELEMENTS(interface); k++)
        namer_reserve(namer, (const char *[]){text_format("%s_%s", model->name, interface[k]), NULL});
}

const char *emit_host(Shared *shared) {
    const Model *model = shared->program->model;
    Host host = {shared->program, model, .functions = map_new()};
    Printer *types = printer_new(shared, false);
    types->print = print_host_statement;
    types->data = &host;
    reserve_names(types->namer, model);
    host.state = another_section(types);
    print_state(host.state, shared->program);
    print_uniform_types(types);
    print_loop_types(types);
    host.outputs = another_section(types);
    host.code = another_section(types);
    host.watches = another_section(types);
    host.types = types;
    print_functions(&host);
    print_descriptors(&host);
    close_block(host.state, ";");
    return text_format(
        "// The host program of %s, generated by Koshi %s.\n#include \"%s.h\"\n\n#include <koshi.h>\n%s%s%s%s%s%s%s",
        model->name, KOSHI_VERSION, model->name, host.state->out->str, types->out->str,
        types->constants->len ? "\n" : "", types->constants->str, host.outputs->out->str, host.code->out->str,
        host.watches->out->str);
}
