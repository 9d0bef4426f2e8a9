// The CPU's sweep. A core takes a bundle of directions through the whole grid. It copies a row of cells, runs every
// segment that the bundle has in that row as a vector loop, and adds the row's sums to memory once.
#include "ray/sweep.h"

typedef struct {
    Tracer *tracer;
    const List *cell_values;
    Expr *width, *pitch;
    Symbol *cells, *sums, *rays; // of the present row
} RayRow;

static Expr *in_row(const RayRow *row, const Symbol *array, int which, Expr *column) {
    return ir_element(array, ir_binary(OP_ADD, ir_times(row->pitch, which), column));
}

// Gives the loop, with the cell's values read.
static Stmt *for_columns(const RayRow *row, List *block, Expr *first) {
    Stmt *loop = stmt_for(block, "i", first, row->width, NULL);
    stmt_do(loop->body, IR_CALL(HELPER_LOCATE_COLUMN, row->tracer->walk, ir_symbol(loop->symbol)));
    for (int k = 0; k < list_length(row->cell_values); k++)
        define_cell_value(loop->body, list_at(row->cell_values, k),
                          in_row(row, row->cells, k, ir_symbol(loop->symbol)));
    return loop;
}

static void store_rays(const RayRow *row, List *block, Expr *column) {
    Expr *state = row->tracer->state;
    for (int k = 0; k < state->count; k++)
        stmt_set(block, in_row(row, row->rays, k, column), as_held(row->tracer->real, state->args[k]));
}

static void pass_between_ranks(Tracer *tracer, List *block, bool leaves) {
    stmt_do(block,
            IR_CALL(HELPER_PASS_ROW, tracer->walk, sweep_buffer(tracer->builder, KOSHI_PASSING), ir_bool(leaves)));
}

// Rows are laid out so that rays move down them: each is stored behind what the loop has still to read.
static void run_segment(RayRow *row, List *block) {
    Tracer *tracer = row->tracer;
    Expr *state = tracer->state;
    row->cells = stmt_point(block, "cells", tracer->real, IR_CALL_AS(tracer->real, HELPER_ROW_CELLS, tracer->walk),
                            HINT_READ_ONLY);
    row->sums = stmt_point(block, "sums", KOSHI_I64, IR_CALL(HELPER_ROW_SUMS, tracer->walk), HINT_NONE);
    row->rays =
        stmt_point(block, "rays", tracer->real, IR_CALL_AS(tracer->real, HELPER_ROW_RAYS, tracer->walk), HINT_NONE);
    pass_between_ranks(tracer, block, false);
    Stmt *fresh = for_columns(row, block, IR_CALL(HELPER_FIRST_FRESH, tracer->walk));
    start_ray(tracer, fresh->body);
    store_rays(row, fresh->body, ir_symbol(fresh->symbol));
    Expr *moves = stmt_define(block, "moves", IR_CALL(HELPER_MOVES_ALONG_ROW, tracer->walk));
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
    stmt_do(block, IR_CALL(HELPER_WRAP_ROW, tracer->walk));
    pass_between_ranks(tracer, block, true);
}

void build_rows(Tracer *tracer, const List *cell_values) {
    Builder *builder = tracer->builder;
    RayRow row = {tracer, cell_values, ir_member_at(BUNDLE_EXTENT, 1), .pitch = ir_member(SWEEP_PITCH)};
    stmt_do(builder->body, IR_CALL(HELPER_OPEN_ROWS, tracer->walk, sweep_buffer(builder, KOSHI_STATES),
                                   ir_i32(list_length(cell_values)), ir_i32(tracer->ray->deposits->count),
                                   ir_i32(tracer->state->count)));
    Expr *more = IR_CALL(HELPER_TAKE_ROWS, tracer->walk, sweep_buffer(builder, KOSHI_PEAKS),
                         sweep_buffer(builder, KOSHI_STAGED));
    List *block = stmt_while(builder->body, more);
    Expr *layer = ir_member_at(RAY_AT, 0);
    Stmt *segments = stmt_for(
        block, "n", IR_CALL(HELPER_FIRST_SEGMENT, tracer->walk, layer, ir_i32(0)),
        stmt_define(block, "end", IR_CALL(HELPER_FIRST_SEGMENT, tracer->walk, layer, ir_i32(KOSHI_PHASES))), NULL);
    stmt_do(segments->body, IR_CALL(HELPER_TAKE_SEGMENT, tracer->walk, ir_symbol(segments->symbol)));
    Stmt *rows = stmt_for(segments->body, "row", ir_member(RAY_FIRST_ROW), ir_member(RAY_END_ROW), NULL);
    stmt_set(rows->body, ir_member_at(RAY_AT, 2), ir_symbol(rows->symbol));
    run_segment(&row, rows->body);
    stmt_do(block, IR_CALL(HELPER_HAND_IN_ROWS, tracer->walk, sweep_buffer(builder, KOSHI_TOTALS)));
}
