// report, record, write and plot in the host program.
#include "emit/host.h"
#include "emit/watches.h"
#include "kernel/overflow.h"

static const char *const verbs[] = {"report", "record", "write", "plot"};

const Domain *output_domain(const Output *output) {
    EACH (OutputItem, item, output->items)
        if (item->cells)
            return item->cells->over;
    return NULL;
}

// Prints the table that describes the output, and gives its name.
static const char *describe_output(Printer *printer, const Stmt *stmt) {
    const Output *output = stmt->ref;
    Printer *tables = ((Host *)printer->data)->outputs;
    const char *name = namer_claim_for_file(printer->namer, text_format("%s_output", verbs[output->kind]));
    print_blank(tables);
    open_block(tables, "static const KoshiOutput %s = {.site = %d, .count = %d, .items = (const KoshiItem[])", name,
               site_number(printer, stmt->span, NULL), list_length(output->items));
    const Program *program = printer->shared->program;
    EACH (OutputItem, item, output->items)
        print_line(tables, "%s,",
                   RECORD("name", string_literal(item->name), "type",
                          type_constant(item->cells ? query_type(program, item->cells) : item->value->type), "shape",
                          shape_text(ir_shape(item->value)), "query",
                          text_format("%d", item->cells ? region_for(program, item->cells)->index : -1), "site",
                          text_format("%d", site_number(printer, item->span, NULL))));
    const Domain *domain = output_domain(output);
    const char *format = output->kind == OUTPUT_WRITE ? text_format(", .write = %s", domain_code(domain)->writer)
                         : output->kind == OUTPUT_PLOT && domain
                             ? text_format(", .paint = %s", domain_code(domain)->painter)
                             : "";
    close_block(
        tables,
        text_format("%s%s};", domain && domain->index ? text_format(", .domain = %d", domain->index) : "", format));
    return name;
}

// All that the host evaluates for it.
static Expr *host_values(const Output *output) {
    List *values = list_new();
    EACH (OutputItem, item, output->items)
        list_add(values, item->cells ? ir_int(0) : item->value);
    Expr *const others[] = {output->file,  output->title,    output->label, output->colours,
                            output->range, output->outlines, output->slice};
    for (size_t k = 0; k < G_N_ELEMENTS(others); k++)
        if (others[k])
            list_add(values, others[k]);
    return ir_array_of(values);
}

static const char *plot_style(Printer *printer, const Output *plot) {
    const char *style = RECORD(
        "title", member_text(printer, plot->title, "NULL"), "label", member_text(printer, plot->label, "NULL"),
        "colours", member_text(printer, plot->colours, "NULL"), "has_range", plot->range ? "true" : "false", "range",
        member_text(printer, plot->range, "0"), "outlines", member_text(printer, plot->outlines, "true"), "has_slice",
        plot->slice ? "true" : "false", "slice", member_text(printer, plot->slice, "0"));
    return text_format(", (KoshiPlotStyle)%s, %s", style, plot->numbered ? "true" : "false");
}

static void print_call(Printer *printer, const Output *output, const char *table) {
    begin_values(printer, host_values(output));
    List *pointers = list_new();
    EACH (OutputItem, item, output->items)
        list_add(pointers, item->cells ? "NULL" : array_pointer(printer, item->value));
    const char *file = output->file ? text_format("%s, ", value_text(printer, output->file, CHOICE)) : "";
    print_line(printer, "koshi_%s(m->run, &%s, %s(const void *[]){%s}%s);", verbs[output->kind], table, file,
               text_join(pointers, ", "), output->kind == OUTPUT_PLOT ? plot_style(printer, output) : "");
    end_values(printer);
}

// The vars that a row reads, which may have changed by the time that it is written. The runtime keeps the clock.
static List *kept_vars(Printer *printer, Expr *values) {
    List *symbols = list_new(), *slices = list_new();
    EACH (Expr, node, ir_nodes(values)) {
        const Symbol *symbol = node->op == OP_SYMBOL || node->op == OP_ELEMENT ? node->ref : NULL;
        if (symbol && symbol->kind == SYMBOL_VAR && !symbol->identifier && list_add_once(symbols, symbol))
            list_add(slices,
                     text_format("{&%s, sizeof %s}", symbol_name(printer, symbol), symbol_name(printer, symbol)));
    }
    return slices;
}

// A row is a function that runs once its gauges have come back, so that the device never waits for the host.
static void print_record(Printer *printer, const Stmt *stmt, const char *table) {
    Printer *functions = ((Host *)printer->data)->outputs;
    const char *name = namer_claim_for_file(printer->namer, "record_row");
    Expr *values = host_values(stmt->ref);
    print_blank(functions);
    functions->span = stmt->span;
    open_block(functions, "static void %s(KoshiState *m)", name);
    begin_reuse(functions);
    print_check(functions, host_fault(values), values);
    print_call(functions, stmt->output, table);
    functions->reuse = NULL;
    close_block(functions, "");
    List *kept = kept_vars(printer, values);
    print_line(printer, "koshi_later(m->run, %s, %d, %s);", name, list_length(kept),
               list_length(kept) ? text_format("(KoshiSlice[]){%s}", text_join(kept, ", ")) : "NULL");
}

void print_output(Printer *printer, const Stmt *stmt) {
    const Output *output = stmt->ref;
    const char *table = describe_output(printer, stmt);
    if (output->kind == OUTPUT_RECORD) {
        print_record(printer, stmt, table);
        return;
    }
    print_readiness(printer, host_values(output));
    print_output_watches(printer, output);
    print_call(printer, output, table);
}
