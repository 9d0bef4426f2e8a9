// A row of a CPU's kernel, in branch-free loops over whole vectors. Its few boundary cells are either computed again
// one by one, or lie in vectors that have code of their own.
#include "ir/algebra.h"
#include "stencil/cpu.h"

enum {
    LONGEST_VECTOR_EDGE = 600, // operations
    LONGEST_SHARED_LOOP = 300,
    MOST_SHIFTING_LOADS = 64,
};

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

static bool any_reads_many_rows(const List *stages) {
    EACH (Stage, stage, stages)
        if (reads_many_rows(stage))
            return true;
    return false;
}

// Gives the body of a loop over whole vectors, and sets `start` to the first cell of each.
static List *loop_over_vectors(PieceSweep *sweep, List *block, Expr *first, Expr *end, Expr **start) {
    Stmt *vectors = stmt_for(block, "vector", vector_start(first), end, ir_i32(LANES));
    *start = ir_symbol(vectors->symbol);
    if (any_reads_many_rows(sweep->group) && !sweep->builder->kernel->knows_strides)
        *start = stmt_define(vectors->body, "start", IR_CALL(HELPER_OPAQUE, *start));
    if (sweep->prefetches)
        prefetch_for_vector(sweep, vectors->body, *start);
    return vectors->body;
}

// A lone load beside a row's aligned vector is cheaper left as it is, and so is any load of a narrower vector.
static List *loads_to_shift(const PieceSweep *sweep, const Stage *stage) {
    List *found = list_new(),
         *loads = sweep->builder->program->target.has_wide_vectors ? stage_loads(stage, true) : NULL;
    EACH (Expr, load, list_length(loads) <= MOST_SHIFTING_LOADS ? loads : NULL) {
        int alike = 0;
        EACH (Expr, other, loads)
            alike += other->offset[0] && other->ref == load->ref && other->integer == load->integer &&
                     other->primed == load->primed && other->offset[1] == load->offset[1] &&
                     other->offset[2] == load->offset[2];
        if (load->offset[0] && abs(load->offset[0]) < LANES && alike >= 2 && type_bytes(load->field->storage) >= 4)
            list_add(found, load);
    }
    return found;
}

static void shift_lanes(PieceSweep *sweep, List *block, const Expr *load) {
    Expr *key = read_key(sweep->stage, load);
    if (map_get(sweep->shifted, key))
        return;
    Expr *vector = load_from_plane(&(Place){.data = sweep}, ir_shift((Expr *)load, (int[3]){-load->offset[0]}));
    Symbol *lanes = stmt_declare(block, text_format("%s_lanes", load_name(load)), load->field->storage, LANES);
    stmt_do(block, IR_CALL(HELPER_SHIFT_LANES, ir_address(ir_element(lanes, ir_i32(0))), ir_address(vector),
                           ir_i32(load->offset[0])));
    map_put(sweep->shifted, key, lanes);
}

static List *loop_over_lanes(PieceSweep *sweep, List *block, Expr *start) {
    sweep->index[0] = sweep->vector = start;
    EACH (Stage, stage, sweep->group) {
        sweep->stage = stage;
        EACH (Expr, load, loads_to_shift(sweep, stage))
            shift_lanes(sweep, block, load);
    }
    List *lanes = loop_along_row(sweep, block, "lane", ir_i32(0), ir_i32(LANES));
    ((Stmt *)list_last(block))->copies = any_reads_many_rows(sweep->group) ? LANES : 1;
    sweep->lane = sweep->index[0];
    sweep->index[0] = stmt_define(lanes, "ix", plus(start, sweep->lane));
    return lanes;
}

static List *loop_vector_by_vector(PieceSweep *sweep, List *block, const Row *row) {
    Expr *start;
    block = loop_over_vectors(sweep, block, row->first, row->end, &start);
    return loop_over_lanes(sweep, block, start);
}

// A loop with a prefetch or a shift in it would not be vectorised, so the lanes then get a loop of their own.
static List *loop_over_whole_vectors(PieceSweep *sweep, List *block, const Row *row) {
    bool by_vectors = sweep->prefetches;
    EACH (Stage, stage, sweep->group)
        by_vectors |= list_length(loads_to_shift(sweep, stage)) > 0;
    return by_vectors ? loop_vector_by_vector(sweep, block, row)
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

// A loop over one vector's lanes would gather their faults at its end, so each lane keeps its own.
static void check_in_lanes(PieceSweep *sweep, const Place *place, List *block, Expr *counts) {
    Builder *builder = sweep->builder;
    if (!sweep->lane) {
        stage_fault(sweep->stage, place, block, counts);
        return;
    }
    if (!sweep->lane_faults)
        sweep->lane_faults = stmt_declare(builder->head, "lane_faults", KOSHI_I32, LANES);
    Expr *of_all_lanes = builder->fault;
    builder->fault = ir_element(sweep->lane_faults, sweep->lane);
    stage_fault(sweep->stage, place, block, counts);
    builder->fault = of_all_lanes;
}

void gather_faults(PieceSweep *sweep, List *block) {
    if (!sweep->lane_faults)
        return;
    Stmt *lanes = stmt_for(block, "lane", ir_i32(0), ir_i32(LANES), NULL);
    place_fault(&(Place){.builder = sweep->builder}, lanes->body,
                ir_element(sweep->lane_faults, ir_symbol(lanes->symbol)), ir_bool(true));
}

// Given a vector of indices to compare, LLVM would take every address from that vector.
static Expr *is_in_row(const PieceSweep *sweep, const Row *row) {
    return sweep->lane ? within(sweep->lane, minus(row->first, sweep->vector), minus(row->end, sweep->vector))
                       : within(sweep->index[0], row->first, row->end);
}

// Computes the cell at sweep->index. A cell outside the row may come out wrong, and does not fault. The fault is
// assigned with the values, as it shares their work and they may be stored over what it reads.
static void compute_stage(PieceSweep *sweep, List *block, const Row *row, Cases cases) {
    Place place = place_cell(sweep, cases);
    Expr *targets = computed_cell(sweep), *values = stage_values(sweep->stage, &place);
    List *checks = list_new();
    if (fault_varies_along_rows(sweep->stage->update)) {
        Expr *clear = is_clear(sweep->builder, sweep->pass, 0, place.index[0], ir_plus(place.index[0], 1));
        Expr *asked = is_in_row(sweep, row);
        check_in_lanes(sweep, &place, checks, cases == INTERIOR ? both(asked, clear) : asked);
    }
    EACH (Stmt, check, checks) {
        targets = IR_ARRAY(targets, check->target);
        values = IR_ARRAY(values, check->value);
    }
    stmt_set(block, targets, values);
}

static void compute_cell(PieceSweep *sweep, List *block, const Row *row, Cases cases) {
    EACH (Stage, stage, sweep->group) {
        sweep->stage = stage;
        compute_stage(sweep, block, row, cases);
    }
    sweep->shifted = map_new();
    sweep->lane = NULL;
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
    bool is_computed_once = sweep->stage->overwrites || sweep->skew || list_length(sweep->group) > 1;
    return (MAX(sweep->pass->edge[0], sweep->pass->edge[1]) > 1 || is_computed_once) &&
           can_end_in_vectors(sweep->stage->update);
}

bool has_boundary_cases(const Update *update) {
    return update->has_edge_values || interior_of(update->code.fault) != update->code.fault;
}

static bool is_same_everywhere(const PieceSweep *sweep) {
    EACH (Stage, stage, sweep->group)
        if (has_boundary_cases(stage->update) ||
            (pass_has_edges(sweep->pass) && fault_varies_along_rows(stage->update)))
            return false;
    return true;
}

// The ghosts of all the stages in a loop are filled before it.
static bool can_follow(const PieceSweep *sweep, const Stage *earlier, const Stage *later) {
    EACH (Expr, load, later->update->loads)
        if (stage_source(later, load) == earlier && (is_shifted(load) || list_length(later->wall_values)))
            return false;
    return earlier->lag == later->lag && !memcmp(&earlier->need, &later->need, sizeof(Reach)) &&
           can_end_in_vectors(earlier->update) && (!sweep->skew || may_go_together(sweep->skew, earlier, later));
}

bool can_share_loop(const PieceSweep *sweep, const Stage *stage) {
    int operations = stage->update->edge_operations;
    EACH (Stage, earlier, sweep->group) {
        operations += earlier->update->edge_operations;
        if (!can_follow(sweep, earlier, stage))
            return false;
    }
    return operations <= LONGEST_SHARED_LOOP && can_end_in_vectors(stage->update);
}

void compute_row(PieceSweep *sweep, List *block, const Row *row) {
    Builder *builder = sweep->builder;
    EACH (Stage, stage, sweep->group) {
        Place place = place_cell(sweep, ANYWHERE);
        sweep->stage = stage;
        if (!fault_varies_along_rows(stage->update))
            stage_fault(stage, &place, block, ir_bool(true));
    }
    if (is_same_everywhere(sweep)) {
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
