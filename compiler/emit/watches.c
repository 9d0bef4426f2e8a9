#include "emit/watches.h"

#include "emit/host.h"
#include "kernel/overflow.h"
#include "plan/watch.h"

static const char *print_fill(Printer *printer, const Watch *watch, const char *name) {
    if (!list_length(watch->values))
        return "NULL";
    const char *function = namer_claim_for_file(printer->namer, text_format("fill_%s", name));
    Expr *values = ir_array_of(watch->values);
    print_blank(printer);
    open_block(printer, "static void %s(KoshiState *m, double *values)", function);
    if (values->varies & VARIES_QUERY)
        print_line(printer, "koshi_wait(m->run);");
    else if (values->constant)
        print_line(printer, "(void)m;");
    begin_values(printer, values);
    print_line(printer, "memcpy(values, (double[]){%s}, %d * sizeof *values);",
               list_text(printer, values->args, values->count), values->count);
    end_values(printer);
    close_block(printer, "");
    return function;
}

#define KIND(name) [KOSHI_TERM_##name] = "KOSHI_TERM_" #name

static void print_terms(Printer *printer, const Watch *watch) {
    static const char *const kinds[] = {
        KIND(HOST), KIND(INDEX), KIND(FIELD),  KIND(SPAN), KIND(CHOICE), KIND(LESS),     KIND(EQUAL),    KIND(NOT),
        KIND(AND),  KIND(OR),    KIND(NEGATE), KIND(ABS),  KIND(ADD),    KIND(SUBTRACT), KIND(MULTIPLY), KIND(DIVIDE),
        KIND(MIN),  KIND(MAX),   KIND(POWER),  KIND(EXP),  KIND(SINE),   KIND(COSINE),   KIND(LOG)};
    enum { TERMS_A_LINE = 2 };
    open_block(printer, ".terms = (const KoshiTerm[])");
    List *line = list_new();
    for (int k = 0; k < list_length(watch->terms); k++) {
        const KoshiTerm *term = list_at(watch->terms, k);
        list_add(line, text_format("[%d] = {%s, %s, %d, %d, %d}", k, kinds[term->kind], term->in_f32 ? "true" : "false",
                                   term->a, term->b, term->c));
        if (list_length(line) < TERMS_A_LINE && term != list_last(watch->terms))
            continue;
        print_line(printer, "%s,", text_join(line, ", "));
        line = list_new();
    }
    close_block(printer, ",");
}

static bool is_internal(Host *host, const Field *field) {
    const List *key = host->program->model->fields;
    if (!map_get(host->functions, key))
        map_put(host->functions, key, exposed_fields(host->program));
    return field && field->storage == KOSHI_F32 && !map_get(map_get(host->functions, key), field);
}

static const char *outcomes_text(Host *host, const Watch *watch) {
    static const char *const kinds[] = {"TO_HOST", "INITIALISES", "ASSIGNS"};
    List *rows = list_new();
    EACH (Outcome, outcome, watch->outcomes)
        list_add(rows, text_format("{KOSHI_%s, .term = %d, .field = %d, .element = %d, .site = %d%s}",
                                   kinds[outcome->kind], outcome->term, outcome->field ? outcome->field->index : -1,
                                   outcome->element, site_number(host->watches, outcome->span, NULL),
                                   is_internal(host, outcome->field) ? ", .is_internal = true" : ""));
    return text_join(rows, ", ");
}

// Gives its name, or NULL if there is no watch.
static const char *print_table(Host *host, const Watch *watch, const char *subject) {
    static const char *const scopes[] = {"EACH_CELL", "ALL_CELLS", "ALONG_PATHS"};
    if (!watch)
        return NULL;
    Printer *printer = host->watches;
    const char *name = namer_claim_for_file(printer->namer, text_format("%s_watch", subject));
    if (!host->watch_count) {
        print_heading(host->types,
                      "The runtime watches the kernels' arithmetic for underflow, by tables at the end of this file.",
                      (Span){0});
        print_heading(printer, "---- The arithmetic that the runtime watches: see koshi_watch.h", (Span){0});
    }
    const char *fill = print_fill(printer, watch, name);
    print_line(host->types, "static const KoshiWatch %s;", name);
    print_blank(printer);
    open_block(printer, "static const KoshiWatch %s =", name);
    print_line(printer,
               ".index = %d, .value_count = %d, .term_count = %d, .outcome_count = %d, .scope = KOSHI_%s, .fill = %s,",
               host->watch_count++, list_length(watch->values), list_length(watch->terms), list_length(watch->outcomes),
               scopes[watch->scope], fill);
    if (watch->over->index)
        print_line(printer, ".domain = %d,", watch->over->index);
    print_terms(printer, watch);
    print_line(printer, ".outcomes = (const KoshiOutcome[]){%s},", outcomes_text(host, watch));
    close_block(printer, ";");
    return name;
}

static void print_call(Printer *printer, const char *table) {
    if (table)
        print_line(printer, "koshi_watch(m->run, &%s);", table);
}

// A stencil, a query or a ray may be used in several places, and has one table.
static const char *table_of_stencil(Host *host, const Stencil *stencil) {
    if (!map_get(host->functions, stencil))
        map_put(host->functions, stencil, print_table(host, watch_stencil(host->program, stencil), stencil->name));
    return map_get(host->functions, stencil);
}

static const char *table_of_query(Host *host, const Query *query) {
    if (!map_get(host->functions, query->values))
        map_put(host->functions, query->values,
                print_table(host, watch_query(host->program, query), region_for(host->program, query)->name));
    return map_get(host->functions, query->values);
}

static const char *table_of_ray(Host *host, const Ray *ray) {
    if (!map_get(host->functions, ray))
        map_put(host->functions, ray, print_table(host, watch_ray(host->program, ray), ray->name));
    return map_get(host->functions, ray);
}

static void print_stencil_watches(Printer *printer, const Stencil *stencil) {
    Host *host = printer->data;
    print_call(printer, table_of_stencil(host, stencil));
    EACH (Assignment, assignment, stencil->assignments)
        if (is_count(host->program->model, assignment->field))
            print_line(printer, "koshi_watch_count(m->run, %d, %d);", assignment->field->index,
                       site_number(printer, assignment->span, NULL));
}

void print_output_watches(Printer *printer, const Output *output) {
    EACH (OutputItem, item, output->items)
        print_call(printer, item->cells ? table_of_query(printer->data, item->cells) : NULL);
}

void print_watches(Printer *printer, const Stmt *stmt) {
    Host *host = printer->data;
    const Assignment *initial = stmt->kind == STMT_INITIALISE ? stmt->ref : NULL;
    if (initial)
        print_call(printer, print_table(host, watch_initial_value(host->program, initial),
                                        region_for(host->program, initial)->name));
    if (stmt->kind == STMT_READ)
        print_line(printer, "koshi_watch_input(m->run, %d, %d);", ((const Input *)stmt->ref)->field->index,
                   site_number(printer, stmt->span, NULL));
    if (stmt->kind == STMT_SWEEP)
        print_call(printer, table_of_ray(host, stmt->ref));
    if (stmt->kind == STMT_BATCHES)
        print_call(printer, print_table(host, watch_particles(host->program, stmt->ref), "transport"));
    if (stmt->kind == STMT_QUERY)
        print_call(printer, table_of_query(host, stmt->ref));
    EACH (Stencil, stencil, stmt->kind == STMT_REGION ? ((const Region *)stmt->ref)->stencils : NULL)
        print_stencil_watches(printer, stencil);
}
