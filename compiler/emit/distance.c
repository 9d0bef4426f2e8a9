// The function that gives the runtime the places that `distance_to` measures from, for a row of cells.
#include "emit/host.h"
#include "ir/refinement.h"
#include "kernel/overflow.h"
#include "kernel/split.h"

typedef struct {
    const Domain *grid;
    const Refinement *refinement;
    Expr *level, *index[3];
} Row;

static Expr *in_row(Rewriter *rewriter, Expr *expr) {
    const Row *row = rewriter->data;
    if (expr->op == OP_INDEX)
        return host_index(row->grid, (int)expr->integer, row->index[expr->integer], expr->offset[expr->integer]);
    bool is_level = row->refinement && expr->op == OP_SYMBOL &&
                    (expr->ref == row->refinement->level || expr->ref == row->refinement->doublings);
    return is_level ? ir_cast(expr->type, row->level) : NULL;
}

static Expr *parameter(const char *name) {
    return ir_symbol(local_new(name, TYPE_INT, 0));
}

// A C compiler would call the sine of a body's angle again in each cell.
static Expr *shared_by_cells(Expr *place) {
    List *shared = list_new();
    EACH (Expr, call, ir_find(place, OP_MATH))
        if (is_uniform(call))
            list_add(shared, call);
    return ir_array_of(shared);
}

static void print_row(Printer *printer, const Row *row, Expr *place) {
    Expr *shared = shared_by_cells(place);
    const char *index = declare_symbol(printer, row->index[0]->symbol);
    begin_values(printer, shared);
    for (int k = 0; k < shared->count; k++)
        value_name(printer, shared->args[k]);
    open_block(printer, "for (int64_t %s = first; %s < end; %s++)", index, index, index);
    print_check(printer, host_fault(place), place);
    begin_values(printer, place);
    for (int axis = 0; axis < 3; axis++)
        print_line(printer, "values[%s - first][%d] = %s;", index, axis,
                   value_text(printer, place->args[axis], CHOICE));
    end_values(printer);
    close_block(printer, "");
    end_values(printer);
}

void print_places(Host *host, const Stmt *read) {
    Printer *printer = host->code;
    const Input *input = read->input;
    Row row = {input->field->domain,
               host->model->refinement,
               parameter("level"),
               {parameter("ix"), parameter("iy"), parameter("iz")}};
    const char *name = namer_claim_for_file(printer->namer, text_format("places_of_%s", input->field->name));
    map_put(host->functions, input, name);
    printer->span = read->span;
    print_blank(printer);
    open_block(printer,
               "static void %s(KoshiState *m, int64_t %s, int64_t first, int64_t end, int64_t %s, int64_t %s, "
               "double (*values)[3])",
               name, declare_symbol(printer, row.level->symbol), declare_symbol(printer, row.index[1]->symbol),
               declare_symbol(printer, row.index[2]->symbol));
    print_row(printer, &row, ir_rewrite(&(Rewriter){.visit = in_row, .data = &row}, input->place));
    close_block(printer, "");
}
