// Kernels that sum a cell expression, or find its extremes. Each work-group leaves one total of each element.
#include "ir/algebra.h"
#include "kernel/totals.h"
#include "stencil/schedules.h"

enum { LONGEST_RUN = 4096, SHORTEST_RUN = 64, RUN_BYTES = 64 << 10 };
enum { MOST_NAMED_TOTALS = 32, GPU_TOTALS_AT_ONCE = 128 };

// Cells are numbered along the inner axis, and then along the others in turn.
static Expr *cell_number(const Place *place, int inner, Expr *along_inner) {
    Builder *builder = place->builder;
    Expr *number = ir_int(0);
    for (int k = builder->grid->dims - 1; k >= 0; k--) {
        int axis = k == 0 ? inner : k <= inner ? k - 1 : k;
        Expr *index = ir_cast(KOSHI_I64, plus(builder->origin[axis], k ? place->index[axis] : along_inner));
        number = plus(times(number, ir_member_at(BOX_CELLS, axis)), index);
    }
    return number;
}

// A GPU's work-items take turns. A core takes one stretch, or its prefetcher would bring in the other cores' cells too.
Stmt *loop_over_share(Builder *builder, const char *counter, Expr *count) {
    Expr *item = IR_CALL(HELPER_GLOBAL_ID, ir_i32(1)), *items = IR_CALL(HELPER_GLOBAL_SIZE, ir_i32(1));
    if (builder->program->target.kind != TARGET_CPU)
        return stmt_for(builder->body, counter, ir_cast(count->type, item), count, ir_cast(count->type, items));
    Expr *all = stmt_define(builder->body, "all", ir_cast(KOSHI_I64, count)), *ends[2];
    for (int k = 0; k < 2; k++)
        ends[k] = ir_cast(count->type, over(times(all, ir_plus(item, k)), items));
    return stmt_for(builder->body, counter, ends[0], stmt_define(builder->body, "share_end", ends[1]), NULL);
}

// Gives the block for one segment of a row, with the place at its first cell.
static List *loop_over_segments(Place *place) {
    Builder *builder = place->builder;
    int dims = builder->grid->dims;
    Expr *across = ir_member_at(WORK_COUNT, 0), *length = ir_member_at(WORK_SIZE, 0);
    Expr *segments = ir_cast(KOSHI_I64, across);
    for (int axis = 1; axis < dims; axis++)
        segments = times(segments, builder->extent[axis]);
    Stmt *loop = loop_over_share(builder, "segment", segments);
    Expr *rest = ir_symbol(loop->symbol);
    for (int axis = 0; axis < dims; axis++) {
        Expr *count = axis ? builder->extent[axis] : across;
        Expr *above = axis + 1 < dims ? stmt_define(loop->body, axis ? "plane" : "row", over(rest, count)) : ir_int(0);
        Expr *index = ir_cast(KOSHI_I32, minus(rest, times(above, count)));
        place->index[axis] = stmt_define(loop->body, axis ? text_format("i%s", axis_names[axis]) : "start",
                                         axis ? index : times(index, length));
        rest = above;
    }
    return loop->body;
}

static Stmt *loop_over_runs(const Place *place, CellLoop *walk, List *block, int axis, Expr *end) {
    Stmt *runs = stmt_for(block, "first", place->index[axis], end, ir_i32(walk->longest_run));
    Expr *first = ir_symbol(runs->symbol);
    walk->run = runs->body;
    walk->first_number = cell_number(place, axis, first);
    walk->run_length = stmt_define(walk->run, "count", lesser(minus(end, first), ir_i32(walk->longest_run)));
    Stmt *cells = stmt_for(walk->run, text_format("i%s", axis_names[axis]), first, plus(first, walk->run_length), NULL);
    cells->hint = HINT_INDEPENDENT;
    walk->place_in_run = minus(ir_symbol(cells->symbol), first);
    return cells;
}

// The lanes of a group are side by side in each segment.
void walk_segments(Place *place, CellLoop *walk) {
    Builder *builder = place->builder;
    List *block = loop_over_segments(place);
    Expr *start = place->index[0], *whole = plus(start, ir_member_at(WORK_SIZE, 0));
    Expr *end = stmt_define(block, "end", lesser(whole, builder->extent[0]));
    int lanes = builder->kernel->group[0];
    Stmt *cells = walk->longest_run ? loop_over_runs(place, walk, block, 0, end)
                  : lanes > 1 ? stmt_for(block, "ix", plus(start, kernel_id(HELPER_LOCAL_ID, 0)), end, ir_i32(lanes))
                              : stmt_for(block, "ix", start, end, NULL);
    place->index[0] = ir_symbol(cells->symbol);
    place->address = stmt_define(cells->body, "cell", cell_address(builder, place->index));
    walk->cell = cells->body;
    walk->number = cell_number(place, 0, place->index[0]);
}

static Expr **declare_totals(Builder *builder, Expr *kind, int count) {
    Expr **totals = NEW_ARRAY(Expr *, count);
    for (int k = 0; k < count; k++)
        totals[k] = declare_total(builder->body, kind);
    return totals;
}

static const char *name_of(Type type) {
    return type == KOSHI_I32 ? "int" : type == KOSHI_F32 ? "float" : "double";
}

static void add_one_by_one(const CellLoop *walk, Expr *values, Expr **totals, Expr *kind) {
    Symbol *held = stmt_declare(walk->cell, "value", values->type, values->count > 1 ? values->count : 0);
    List *elements = ir_leaves(ir_symbol(held));
    stmt_set(walk->cell, ir_array_of(elements), values);
    for (int k = 0; k < values->count; k++)
        stmt_do(walk->cell, add_to_total(totals[k], kind, list_at(elements, k), walk->number));
}

static void add_by_runs(Builder *builder, const CellLoop *walk, Expr *values, Expr **totals, Expr *kind) {
    HelperId adder = values->type == KOSHI_F32 ? HELPER_TOTAL_ADD_FLOATS : HELPER_TOTAL_ADD_DOUBLES;
    List *targets = list_new();
    for (int k = 0; k < values->count; k++) {
        Symbol *held = local_new("values", values->type, walk->longest_run);
        stmt_add(builder->head, (Stmt){STMT_DECLARE, .symbol = held, .text = name_of(values->type)});
        list_add(targets, ir_element(held, walk->place_in_run));
        stmt_do(walk->run, IR_CALL(adder, totals[k], kind, ir_address(ir_element(held, ir_i32(0))), walk->run_length,
                                   walk->first_number));
    }
    stmt_set(walk->cell, ir_array_of(targets), values);
}

static void add_cells(Place *place, const CellLoop *walk, CellCode code, Expr **totals, Expr *kind) {
    if (walk->run)
        add_by_runs(place->builder, walk, place_code(place, code.values), totals, kind);
    else
        add_one_by_one(walk, place_code(place, code.values), totals, kind);
    place_fault(place, walk->cell, code.fault, ir_bool(true));
}

// Integers need no bins, and are fast enough as they come.
static int longest_run(const Builder *builder, const Expr *values) {
    int room = RUN_BYTES / (values->count * type_bytes(values->type)) / SHORTEST_RUN * SHORTEST_RUN;
    return builder->program->target.kind == TARGET_CPU && type_is_real(values->type) ? MIN(room, LONGEST_RUN) : 0;
}

// Gives the block for each of the first `count` totals, with that total's address and its number.
static List *each_total(List *block, const Symbol *totals, Expr *count, Expr **total, Expr **number) {
    Stmt *loop = stmt_for(block, "k", ir_i32(0), count, NULL);
    loop->hint = HINT_ROLLED;
    *number = ir_symbol(loop->symbol);
    *total = ir_address(ir_element(totals, *number));
    return loop->body;
}

// Many totals are an array. A GPU has little memory for each work-item, so it walks its cells again for each batch.
static void reduce_in_loops(Place *place, Expr *kind, const Symbol *shared, CellCode code, Walker *walker) {
    Builder *builder = place->builder;
    int count = code.values->count, at_once = builder->kernel->group[0] > 1 ? MIN(count, GPU_TOTALS_AT_ONCE) : count;
    Type type = code.values->type;
    Symbol *totals = local_new("total", KOSHI_RECORD, at_once), *held = local_new("value", type, count);
    stmt_add(builder->head, (Stmt){STMT_DECLARE, .symbol = totals, .text = "KoshiTotal"});
    List *outer = builder->body;
    Stmt *batches = stmt_for(outer, "element", ir_i32(0), ir_i32(count), ir_i32(at_once));
    builder->body = batches->body;
    Expr *first = ir_symbol(batches->symbol), *total, *k;
    Expr *taken = stmt_define(builder->body, "elements", lesser(minus(ir_i32(count), first), ir_i32(at_once)));
    List *block = each_total(builder->body, totals, taken, &total, &k);
    stmt_do(block, IR_CALL(HELPER_TOTAL_CLEAR, total, kind));
    CellLoop walk = {0};
    walker(place, &walk);
    stmt_add(walk.cell, (Stmt){STMT_DECLARE, .symbol = held, .text = name_of(type)});
    stmt_set(walk.cell, ir_symbol(held), place_code(place, code.values));
    block = each_total(walk.cell, totals, taken, &total, &k);
    stmt_do(block, add_to_total(total, kind, ir_element(held, plus(first, k)), walk.number));
    place_fault(place, walk.cell, code.fault, ir_bool(true));
    block = each_total(builder->body, totals, taken, &total, &k);
    stmt_do(block, IR_CALL(HELPER_TOTAL_LEAVE, total, kind, ir_address(ir_element(shared, ir_i32(0))),
                           results_start(builder), plus(first, k), ir_i32(count)));
    builder->body = outer;
}

void build_reduction(Place *place, QueryKind query, CellCode code, Walker *walker) {
    Builder *builder = place->builder;
    Kernel *kernel = builder->kernel;
    if (builder->program->target.kind == TARGET_GPU && builder->program->target.largest_group >= 128 &&
        kernel->group[0] == 1) {
        kernel->group[0] = 32;
        kernel->group[1] = 4;
    }
    int count = code.values->count;
    Expr *kind = total_kind(query);
    Symbol *shared = local_new("totals", KOSHI_RECORD, (int64_t)kernel->group[0] * kernel->group[1]);
    stmt_add(builder->head, (Stmt){STMT_SHARE, .symbol = shared, .text = "KoshiTotal"});
    if (count > MOST_NAMED_TOTALS && !longest_run(builder, code.values)) {
        reduce_in_loops(place, kind, shared, code, walker);
        return;
    }
    Expr **totals = declare_totals(builder, kind, count);
    CellLoop walk = {.longest_run = longest_run(builder, code.values)};
    walker(place, &walk);
    add_cells(place, &walk, code, totals, kind);
    for (int k = 0; k < count; k++)
        stmt_do(builder->body, IR_CALL(HELPER_TOTAL_LEAVE, totals[k], kind, ir_address(ir_element(shared, ir_i32(0))),
                                       results_start(builder), ir_i32(k), ir_i32(count)));
}

// ---- Reductions that keep some axes. Each work-item totals a brick of cells, as runtime/run/profile.c cuts them.

// Leaves the place at the brick's first cell.
static Expr *take_brick(Place *place, const Query *query, bool takes_turns) {
    Builder *builder = place->builder;
    Expr *brick = stmt_define(builder->body, "brick", kernel_id(HELPER_GLOBAL_ID, 0)), *before = ir_i32(1);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        Expr *count = ir_member_at(WORK_COUNT, axis), *rest = over(brick, before);
        Expr *along = plus(ir_member_at(WORK_FIRST, axis), minus(rest, times(over(rest, count), count)));
        bool is_one_cell = is_kept(query, axis) || (axis == 0 && takes_turns);
        place->index[axis] =
            stmt_define(builder->body, text_format(is_kept(query, axis) ? "i%s" : "first_%s", axis_names[axis]),
                        is_one_cell ? along : times(along, ir_member_at(WORK_SIZE, axis)));
        before = times(before, count);
    }
    stmt_add(stmt_if(builder->body, is_at_least(brick, before))->body, (Stmt){.kind = STMT_RETURN});
    return brick;
}

static void walk_brick(Place *place, CellLoop *walk, const Query *query, bool takes_turns) {
    Builder *builder = place->builder;
    int inner = !is_kept(query, 0) ? 0 : !is_kept(query, 1) ? 1 : 2;
    List *block = builder->body;
    for (int axis = builder->grid->dims - 1; axis >= inner; axis--) {
        if (is_kept(query, axis))
            continue;
        Expr *first = place->index[axis], *end = builder->extent[axis];
        Expr *stride = axis == 0 && takes_turns ? ir_member_at(WORK_STRIDE, 0) : NULL;
        end = stride ? end : stmt_define(block, "end", lesser(plus(first, ir_member_at(WORK_SIZE, axis)), end));
        Stmt *loop = axis == inner && walk->longest_run
                         ? loop_over_runs(place, walk, block, axis, end)
                         : stmt_for(block, text_format("i%s", axis_names[axis]), first, end, stride);
        place->index[axis] = ir_symbol(loop->symbol);
        block = loop->body;
    }
    place->address = stmt_define(block, "cell", cell_address(builder, place->index));
    walk->cell = block;
    inner = inner < builder->grid->dims ? inner : 0; // where all the axes are kept
    walk->number = cell_number(place, inner, place->index[inner]);
}

void build_profile(Place *place, const Query *query, CellCode code) {
    Builder *builder = place->builder;
    bool on_gpu = builder->program->target.kind == TARGET_GPU;
    builder->kernel->group[0] = on_gpu ? MIN(builder->program->target.largest_group, 128) : 1;
    int count = code.values->count;
    Expr *kind = total_kind(query->kind), *brick = take_brick(place, query, on_gpu);
    Expr **totals = declare_totals(builder, kind, count);
    CellLoop walk = {.longest_run = longest_run(builder, code.values)};
    walk_brick(place, &walk, query, on_gpu);
    add_cells(place, &walk, code, totals, kind);
    for (int k = 0; k < count; k++)
        stmt_do(builder->body,
                IR_CALL(HELPER_TOTAL_PUT, totals[k], results_start(builder), ir_plus(ir_times(brick, count), k)));
}
