// A row of a `cpu` kernel, in branch-free loops over whole vectors. Its few boundary cells are either computed again
// one by one, or lie in vectors that have code of their own.
#include "ir/algebra.h"
#include "stencil/cpu.h"

enum { LONGEST_VECTOR_EDGE = 600 }; // operations

List *loop_along_row(PieceSweep *sweep, List *block, const char *counter, Expr *first, Expr *end) {
    Stmt *loop = stmt_for(block, counter, first, end, NULL);
    loop->hint = HINT_INDEPENDENT;
    sweep->index[0] = ir_symbol(loop->symbol);
    return loop->body;
}

Expr *vector_start(Expr *index) {
    return minus(index, ir_binary(OP_MODULO, index, ir_i32(LANES)));
}

// Not index + (-index & 15): LLVM counts such a loop in 4-bit integers, which Oclgrind does not wrap.
Expr *vector_end(Expr *index) {
    return vector_start(ir_plus(index, LANES - 1));
}

// Gives the body of a loop over whole vectors, and sets `start` to the first cell of each.
static List *loop_over_vectors(PieceSweep *sweep, List *block, Expr *first, Expr *end, Expr **start) {
    Stmt *vectors = stmt_for(block, "vector", vector_start(first), end, ir_i32(LANES));
    *start = ir_symbol(vectors->symbol);
    if (reads_many_rows(sweep->stage) && !sweep->builder->kernel->knows_strides)
        *start = stmt_define(vectors->body, "start", IR_CALL(HELPER_OPAQUE, *start));
    if (row_prefetches(sweep))
        prefetch_for_vector(sweep, vectors->body, *start);
    return vectors->body;
}

static List *loop_over_lanes(PieceSweep *sweep, List *block, Expr *start) {
    List *lanes = loop_along_row(sweep, block, "lane", ir_i32(0), ir_i32(LANES));
    ((Stmt *)list_last(block))->copies = reads_many_rows(sweep->stage) ? LANES : 1;
    sweep->index[0] = stmt_define(lanes, "ix", plus(start, sweep->index[0]));
    return lanes;
}

static List *loop_vector_by_vector(PieceSweep *sweep, List *block, const Row *row) {
    Expr *start;
    block = loop_over_vectors(sweep, block, row->first, row->end, &start);
    return loop_over_lanes(sweep, block, start);
}

// A loop with a prefetch in it would not be vectorised, so the lanes then get a loop of their own.
static List *loop_over_whole_vectors(PieceSweep *sweep, List *block, const Row *row) {
    return row_prefetches(sweep) ? loop_vector_by_vector(sweep, block, row)
                                 : loop_along_row(sweep, block, "ix", vector_start(row->first), vector_end(row->end));
}

typedef enum {
    INTERIOR, // with no boundary cases
    ROW_ENDS, // with the boundary cases along x
    ANYWHERE,
} Cases;

static Place place_cell(PieceSweep *sweep, Cases cases) {
    return (Place){sweep->builder,
                   {sweep->index[0], sweep->index[1], sweep->index[2]},
                   .step = sweep->step,
                   .interior = cases == INTERIOR,
                   .load = load_from_plane,
                   .data = sweep,
                   .clear_row = cases == ROW_ENDS};
}

// A fault that does not vary is looked for once a row, as gathering the faults of a vector's lanes is slow.
static bool fault_varies_along_rows(const Update *update) {
    EACH (Expr, node, ir_nodes(update->code.fault))
        if (node->op == OP_LOAD || (node->op == OP_INDEX && node->integer == 0) ||
            (node->op == OP_NEAR && node->integer < 2) || (node->op == OP_TABLE && node->table->axis == 0))
            return true;
    return false;
}

// Computes the cell at sweep->index. A cell outside the row may come out wrong, and does not fault. The fault is
// assigned with the values, as it shares their work and they may be stored over what it reads.
static void compute_cell(PieceSweep *sweep, List *block, const Row *row, Cases cases) {
    Place place = place_cell(sweep, cases);
    Expr *targets = cell_of_plane(sweep, row->out), *values = stage_values(sweep->stage, &place);
    List *checks = list_new();
    if (fault_varies_along_rows(sweep->stage->update)) {
        Expr *clear = is_clear(sweep->builder, sweep->pass, 0, place.index[0], ir_plus(place.index[0], 1));
        Expr *asked = within(place.index[0], row->first, row->end);
        stage_fault(sweep->stage, &place, checks, cases == INTERIOR ? both(asked, clear) : asked);
    }
    EACH (Stmt, check, checks) {
        targets = IR_ARRAY(targets, check->target);
        values = IR_ARRAY(values, check->value);
    }
    stmt_set(block, targets, values);
}

// Computes again the cells at both ends of a clear row, or all of any other row, with one copy of the code.
static void mend_row(PieceSweep *sweep, List *block, const Row *row, Expr *clear) {
    const int *edge = sweep->pass->edge;
    Expr *low_end = edge[0] ? ir_plus(grid_side(sweep->builder, 0), edge[0]) : row->first;
    Expr *high_start = edge[1] ? ir_plus(grid_side(sweep->builder, 1), -edge[1]) : row->end;
    low_end = ir_select(clear, lesser(low_end, row->end), row->end);
    high_start = ir_select(clear, greater(high_start, row->first), row->end);
    Stmt *sides = stmt_for(block, "side", ir_i32(0), ir_i32(2), NULL);
    Expr *low = is_equal(ir_symbol(sides->symbol), ir_i32(0));
    Expr *from = stmt_define(sides->body, "from", ir_select(low, row->first, high_start));
    Expr *to = stmt_define(sides->body, "to", ir_select(low, low_end, row->end));
    compute_cell(sweep, loop_along_row(sweep, sides->body, "ix", from, to), row, ANYWHERE);
}

// Computes each vector once, in one loop: a second loop would have to set up the pointers to all its rows again.
static void compute_clear_row(PieceSweep *sweep, List *block, const Row *row) {
    Expr *start;
    block = loop_over_vectors(sweep, block, row->first, row->end, &start);
    Expr *clear = is_clear(sweep->builder, sweep->pass, 0, start, ir_plus(start, LANES));
    Stmt *branch = ir_is(clear, true) ? NULL : stmt_if(block, clear);
    compute_cell(sweep, loop_over_lanes(sweep, branch ? branch->body : block, start), row, INTERIOR);
    if (branch)
        compute_cell(sweep, loop_over_lanes(sweep, branch->otherwise, start), row, ROW_ENDS);
}

// Longer code is slow to build.
bool can_end_in_vectors(const Update *update) {
    return update->edge_operations < LONGEST_VECTOR_EDGE && !ir_picks_from_variables(update->code.values);
}

// Several boundary cells cost less as one vector than one by one, and what is overwritten can't be computed again.
static bool ends_in_vectors(const PieceSweep *sweep) {
    return (MAX(sweep->pass->edge[0], sweep->pass->edge[1]) > 1 || sweep->stage->overwrites) &&
           can_end_in_vectors(sweep->stage->update);
}

static bool has_boundary_cases(const Update *update) {
    return update->has_edge_values || interior_of(update->code.fault) != update->code.fault;
}

void compute_row(PieceSweep *sweep, List *block, const Row *row) {
    Builder *builder = sweep->builder;
    const Update *update = sweep->stage->update;
    if (!fault_varies_along_rows(update)) {
        Place place = place_cell(sweep, ANYWHERE);
        stage_fault(sweep->stage, &place, block, ir_bool(true));
    }
    if (!has_boundary_cases(update) && (!pass_has_edges(sweep->pass) || !fault_varies_along_rows(update))) {
        compute_cell(sweep, loop_over_whole_vectors(sweep, block, row), row, INTERIOR);
        return;
    }
    Expr *clear = ir_bool(true);
    for (int axis = 1; axis < builder->grid->dims; axis++)
        clear = both(clear, is_clear(builder, sweep->pass, axis, sweep->index[axis], ir_plus(sweep->index[axis], 1)));
    clear = ir_is(clear, true) ? clear : stmt_define(block, "clear_row", clear);
    Stmt *branch = ir_is(clear, true) ? NULL : stmt_if(block, clear);
    List *if_clear = branch ? branch->body : block;
    if (!ends_in_vectors(sweep)) {
        compute_cell(sweep, loop_over_whole_vectors(sweep, if_clear, row), row, INTERIOR);
        mend_row(sweep, block, row, clear);
        return;
    }
    compute_clear_row(sweep, if_clear, row);
    if (branch)
        compute_cell(sweep, loop_vector_by_vector(sweep, branch->otherwise, row), row, ANYWHERE);
}

void clear_overrun(PieceSweep *sweep, List *block, const Row *row) {
    const Field *field = sweep->stage->field;
    List *zeros = list_new();
    for (int element = 0; element < field_elements(field); element++)
        list_add(zeros, ir_constant(register_type(field), 0));
    Stmt *loop = stmt_for(block, "ix", grid_side(sweep->builder, 1), vector_end(row->end), NULL);
    sweep->index[0] = ir_symbol(loop->symbol);
    stmt_set(loop->body, cell_of_plane(sweep, row->out), ir_array_of(zeros));
}
