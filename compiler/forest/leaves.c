// Queries on a refined grid: over its leaves, around gauges, or for a frame.
#include "forest/forest.h"

enum { LANES_A_SMALL_LEAF = 128 };

// A gauge's corner is given as a leaf, and indices that may lie just outside it.
static void build_gauges(Builder *builder, CellCode code) {
    Visit *visit = visit_task(builder, 1);
    const Symbol *corners = buffer_argument(builder, KOSHI_POINTS, KOSHI_READ, "corners", KOSHI_I32);
    Expr *first = ir_times(visit->task, KOSHI_CORNER_WORDS);
    take_node(visit, builder->body, ir_element(corners, ir_plus(first, 3)));
    visit->wide = true;
    for (int axis = 0; axis < builder->grid->dims; axis++)
        visit->place.index[axis] =
            stmt_define(builder->body, text_format("i%s", axis_names[axis]), ir_element(corners, ir_plus(first, axis)));
    store_samples(&visit->place, builder->body, code, visit->task, ir_member_at(WORK_COUNT, 0));
}

static Expr *number_in(const Visit *visit, Expr *leaf) {
    for (int axis = visit->builder->grid->dims - 1; axis >= 0; axis--)
        leaf = ir_binary(OP_ADD, ir_times(leaf, visit->refinement->block), visit->place.index[axis]);
    return leaf;
}

static void build_samples(Builder *builder, CellCode code) {
    int dims = builder->grid->dims, block = builder->program->model->refinement->block;
    Visit *visit = visit_task(builder, cube(block, dims));
    take_node(visit, builder->body, task_row(visit));
    List *body = each_cell(visit, builder->body, dims, block, NO_MEMBER, false, visit->place.index);
    Expr *count = ir_times(ir_member_at(WORK_COUNT, 0), cube(block, dims));
    note_if_not_finite(builder, body, store_samples(&visit->place, body, code, number_in(visit, visit->task), count));
}

// The lanes of a group share each of its leaves, and a leaf is a run.
static void walk_leaves(Place *place, CellLoop *walk) {
    Visit *visit = (Visit *)place->data;
    Builder *builder = place->builder;
    int dims = builder->grid->dims, block = visit->refinement->block, lanes = builder->kernel->group[0];
    Stmt *leaves = loop_over_share(builder, "leaf", ir_member_at(WORK_COUNT, 0));
    take_node(visit, leaves->body, ir_symbol(leaves->symbol));
    List *body = leaves->body;
    visit->serial = lanes == 1;
    if (!visit->serial) {
        Stmt *items = stmt_for(body, "item", kernel_id(HELPER_LOCAL_ID, 0), ir_i32(cube(block, dims)), ir_i32(lanes));
        visit->item = ir_symbol(items->symbol);
        body = items->body;
    }
    Expr *leaf = ir_cast(KOSHI_I64, ir_symbol(leaves->symbol));
    walk->run = cube(block, dims) <= walk->longest_run ? leaves->body : NULL;
    walk->cell = each_cell(visit, body, dims, block, NO_MEMBER, walk->run, place->index);
    load_first(visit, walk->cell);
    walk->number = number_in(visit, leaf);
    walk->longest_run = cube(block, dims);
    walk->run_length = ir_i32(walk->longest_run);
    walk->first_number = ir_times(leaf, walk->longest_run);
    walk->place_in_run = number_in(visit, ir_i32(0));
}

// A small mesh has few leaves for each compute unit, so more lanes share each.
static void reduce_on_leaves(Builder *builder, QueryKind kind, CellCode code) {
    const Program *program = builder->program;
    if (has_small_launches(program, builder->kernel->region) &&
        program->target.largest_group >= 2 * LANES_A_SMALL_LEAF &&
        cube(program->model->refinement->block, builder->grid->dims) >= LANES_A_SMALL_LEAF) {
        builder->kernel->group[0] = LANES_A_SMALL_LEAF;
        builder->kernel->group[1] = 2;
    }
    build_reduction(&visit_new(builder)->place, kind, code, walk_leaves);
}

Kernel *build_query_on_leaves(Program *program, const Region *region) {
    const Query *query = region_body(region);
    Builder *builder =
        begin_on_blocks(program, region->name, query_purpose(query), uniforms_new(region->name), KOSHI_BY_LEAVES);
    CellCode code = round_query(builder, query);
    need_depth(program, radius_of(code) + (query->kind == QUERY_AT), query->span,
               query->kind == QUERY_AT ? "this gauge" : "this expression");
    if (query->kind == QUERY_AT)
        build_gauges(builder, code);
    else if (query->kind == QUERY_CELLS)
        build_samples(builder, code);
    else
        reduce_on_leaves(builder, query->kind, code);
    builder->kernel->operations = ir_cost(code.values);
    return kernel_end(builder);
}
