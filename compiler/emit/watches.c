// Prints the tables and calls by which the runtime watches for underflow.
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

static Watch *watch_for(const Program *program, TaskKind kind, const void *subject) {
    switch (kind) {
    case TASK_INITIALISE: return watch_initial_value(program, subject);
    case TASK_ASSIGN: return watch_stencil(program, subject);
    case TASK_QUERY: return watch_query(program, subject);
    case TASK_SWEEP: return watch_ray(program, subject);
    default: return watch_particles(program, subject);
    }
}

// A stencil or a ray may be called in several places, and has one table. So have all queries of the same values.
static void print_call(Printer *printer, TaskKind kind, const void *subject) {
    Host *host = printer->data;
    const void *key = kind == TASK_QUERY ? ((const Query *)subject)->values : subject;
    const char *name =
        kind == TASK_ASSIGN ? ((const Stencil *)subject)->name : region_for(host->program, subject)->name;
    if (!map_get(host->functions, key))
        map_put(host->functions, key, print_table(host, watch_for(host->program, kind, subject), name));
    if (map_get(host->functions, key))
        print_line(printer, "koshi_watch(m->run, &%s);", (const char *)map_get(host->functions, key));
}

static void print_stencil_watches(Printer *printer, const Stencil *stencil) {
    print_call(printer, TASK_ASSIGN, stencil);
    EACH (Assignment, assignment, stencil->assignments)
        if (is_count(printer->shared->program->model, assignment->field))
            print_line(printer, "koshi_watch_count(m->run, %d, %d);", assignment->field->index,
                       site_number(printer, assignment->span, NULL));
}

void print_output_watches(Printer *printer, const Output *output) {
    EACH (OutputItem, item, output->items)
        if (item->cells)
            print_call(printer, TASK_QUERY, item->cells);
}

void print_watches(Printer *printer, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_INITIALISE: print_call(printer, TASK_INITIALISE, stmt->ref); break;
    case STMT_SWEEP: print_call(printer, TASK_SWEEP, stmt->ref); break;
    case STMT_BATCHES: print_call(printer, TASK_TRANSPORT, stmt->ref); break;
    case STMT_QUERY: print_call(printer, TASK_QUERY, stmt->ref); break;
    case STMT_READ:
        if (!stmt->input->time)
            print_line(printer, "koshi_watch_input(m->run, %d, %d);", stmt->input->field->index,
                       site_number(printer, stmt->span, NULL));
        break;
    case STMT_REGION:
        EACH (Stencil, stencil, ((const Region *)stmt->ref)->stencils)
            print_stencil_watches(printer, stencil);
        break;
    default: break;
    }
}
