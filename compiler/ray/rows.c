// The CPU's sweep. A core takes a bundle of directions through the whole grid. It copies a row of cells, runs every
// segment that the bundle has in that row as a vector loop, and adds the row's sums to memory once.
#include "ray/sweep.h"

typedef struct {
    Tracer *tracer;
    const List *cell_values;
    Expr *width, *pitch;
    Symbol *cells, *sums, *rays; // of the present row
} Row;

static Expr *in_row(const Row *row, const Symbol *array, int which, Expr *column) {
    return ir_element(array, ir_binary(OP_ADD, ir_times(row->pitch, which), column));
}

// Gives the loop, with the cell's values read.
static Stmt *for_columns(const Row *row, List *block, Expr *first) {
    Stmt *loop = stmt_for(block, "i", first, row->width, NULL);
    stmt_do(loop->body, WALK_CALL(row->tracer, KOSHI_BOOL, "koshi_locate_column", ir_symbol(loop->symbol)));
    for (int k = 0; k < list_length(row->cell_values); k++) {
        const Expr *variable = list_at(row->cell_values, k);
        stmt_add(loop->body,
                 (Stmt){STMT_DEFINE, .symbol = (Symbol *)variable->ref,
                        .value = from_held(variable->type, in_row(row, row->cells, k, ir_symbol(loop->symbol)))});
    }
    return loop;
}

static void store_rays(const Row *row, List *block, Expr *column) {
    Expr *state = row->tracer->state;
    for (int k = 0; k < state->count; k++)
        stmt_set(block, in_row(row, row->rays, k, column), as_held(row->tracer->real, state->args[k]));
}

static void pass_between_ranks(Tracer *tracer, List *block, bool leaves) {
    stmt_do(block, WALK_CALL(tracer, KOSHI_BOOL, "koshi_pass_row", sweep_buffer(tracer->builder, KOSHI_PASSING),
                             ir_bool(leaves)));
}

// Rows are laid out so that rays move down them: each is stored behind what the loop has still to read.
static void run_segment(Row *row, List *block) {
    Tracer *tracer = row->tracer;
    Expr *state = tracer->state;
    row->cells = stmt_point(block, "cells", tracer->real, IR_CALL(tracer->real, "koshi_row_cells", tracer->walk),
                            HINT_READ_ONLY);
    row->sums = stmt_point(block, "sums", KOSHI_I64, IR_CALL(KOSHI_I64, "koshi_row_sums", tracer->walk), HINT_NONE);
    row->rays =
        stmt_point(block, "rays", tracer->real, IR_CALL(tracer->real, "koshi_row_rays", tracer->walk), HINT_NONE);
    pass_between_ranks(tracer, block, false);
    Stmt *fresh = for_columns(row, block, IR_CALL(KOSHI_I32, "koshi_first_fresh", tracer->walk));
    start_ray(tracer, fresh->body);
    store_rays(row, fresh->body, ir_symbol(fresh->symbol));
    Expr *moves = stmt_define(block, "moves", IR_CALL(KOSHI_I32, "koshi_moves_along_row", tracer->walk));
    Stmt *loop = for_columns(row, block, ir_i32(0));
    Expr *column = ir_symbol(loop->symbol);
    loop->hint = HINT_INDEPENDENT;
    for (int k = 0; k < state->count; k++)
        stmt_set(loop->body, state->args[k], from_held(state->args[k]->type, in_row(row, row->rays, k, column)));
    List *deposits = cross_cell(tracer, loop->body);
    for (int k = 0; k < list_length(deposits); k++)
        stmt_set(loop->body, in_row(row, row->sums, k, column),
                 ir_binary(OP_ADD, in_row(row, row->sums, k, column), list_at(deposits, k)));
    store_rays(row, loop->body, ir_binary(OP_SUBTRACT, column, moves));
    stmt_do(block, IR_CALL(KOSHI_BOOL, "koshi_wrap_row", tracer->walk));
    pass_between_ranks(tracer, block, true);
}

void build_rows(Tracer *tracer, const List *cell_values) {
    Builder *builder = tracer->builder;
    Row row = {tracer, cell_values, walk_member(tracer, KOSHI_I32, "bundle.extent[1]"),
               .pitch = kernel_member(builder, KOSHI_I32, "sweep.pitch")};
    stmt_do(builder->body, WALK_CALL(tracer, KOSHI_BOOL, "koshi_open_rows", sweep_buffer(builder, KOSHI_STATES),
                                     ir_i32(list_length(cell_values)), ir_i32(tracer->ray->deposits->count),
                                     ir_i32(tracer->state->count)));
    Expr *more = WALK_CALL(tracer, KOSHI_BOOL, "koshi_take_rows", sweep_buffer(builder, KOSHI_PEAKS),
                           sweep_buffer(builder, KOSHI_STAGED));
    List *block = stmt_add(builder->body, (Stmt){STMT_WHILE, .value = more, .body = list_new()})->body;
    Expr *layer = walk_member(tracer, KOSHI_I32, "at[0]");
    Stmt *segments = stmt_for(
        block, "n", WALK_CALL(tracer, KOSHI_I32, "koshi_first_segment", layer, ir_i32(0)),
        stmt_define(block, "end", WALK_CALL(tracer, KOSHI_I32, "koshi_first_segment", layer, ir_i32(KOSHI_PHASES))),
        NULL);
    stmt_do(segments->body, WALK_CALL(tracer, KOSHI_BOOL, "koshi_take_segment", ir_symbol(segments->symbol)));
    Stmt *rows = stmt_for(segments->body, "row", walk_member(tracer, KOSHI_I32, "first_row"),
                          walk_member(tracer, KOSHI_I32, "end_row"), NULL);
    stmt_set(rows->body, walk_member(tracer, KOSHI_I32, "at[2]"), ir_symbol(rows->symbol));
    run_segment(&row, rows->body);
    stmt_do(block, WALK_CALL(tracer, KOSHI_BOOL, "koshi_hand_in_rows", sweep_buffer(builder, KOSHI_TOTALS)));
}
