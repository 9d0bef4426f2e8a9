// The kernels that make and adapt the mesh: initial values, the levels that cells want, and transfers between levels.
#include "forest/forest.h"
#include "kernel/overflow.h"

typedef struct {
    Program *program;
    Uniforms *uniforms;
    Map *values; // Field -> its initial values
} Inlining;

static CellCode initial_code(Inlining *inlining, const Assignment *initial);

static Expr *inline_load(Rewriter *rewriter, Expr *expr) {
    Inlining *inlining = rewriter->data;
    const Assignment *initial = expr->op == OP_LOAD ? initial_value(inlining->program->model, expr->ref) : NULL;
    if (!initial)
        return NULL;
    if (!map_get(inlining->values, expr->ref))
        map_put(inlining->values, expr->ref, initial_code(inlining, initial).values);
    const Expr *values = map_get(inlining->values, expr->ref);
    return convert(expr->type, ir_shift(values->args[expr->integer], expr->offset));
}

// Other fields are replaced by their own initial values, so this holds in any block, whenever that is made.
static CellCode initial_code(Inlining *inlining, const Assignment *initial) {
    Program *program = inlining->program;
    Type real = program->target.fp64 && !initial->values->constant ? TYPE_REAL : program->model->real;
    CellCode code = split_cell(program, inlining->uniforms, initial->values, real, ROUNDING_AS_WRITTEN, initial->span);
    Rewriter rewriter = {.visit = inline_load, .data = inlining, .exact = true};
    code = (CellCode){ir_rewrite(&rewriter, code.values), ir_rewrite(&rewriter, code.fault)};
    return stored_in(initial->field, code, initial->span);
}

Kernel *build_initial_blocks(Program *program, const Region *region) {
    const Assignment *initial = region_body(region);
    const Field *field = initial->field;
    const char *name = region->name;
    Inlining inlining = {program, uniforms_new(name), map_new()};
    Stores stores = {list_of_one(field), initial_code(&inlining, initial)};
    need_depth(program, radius_of(stores.code), initial->span, "this initial value");
    Builder *builder = begin_on_blocks(program, name, text_format("the initial value of %s", field->name),
                                       inlining.uniforms, KOSHI_BY_BLOCKS);
    return build_stores(builder, KOSHI_PRESENT, stores);
}

static Kernel *build_tags(Program *program) {
    const Refinement *refinement = program->model->refinement;
    Builder *builder = begin_on_blocks(program, "tags", "the levels that the cells of each leaf want",
                                       uniforms_new("tags"), KOSHI_BY_LEAVES);
    Expr *wanted[] = {ir_binary(OP_MIN, refinement->target->args[0], refinement->levels), refinement->margin};
    CellCode code = split_cell(program, builder->kernel->uniforms, ir_array(2, wanted), program->model->real,
                               ROUNDING_FUSED, refinement->target_span);
    need_depth(program, radius_of(code), refinement->target_span, "this target");
    Visit *visit = visit_task(builder, cube(refinement->block, builder->grid->dims));
    take_node(visit, builder->body, task_row(visit));
    Expr **index = visit->place.index;
    List *body = each_cell(visit, builder->body, builder->grid->dims, refinement->block, NO_MEMBER, false, index);
    load_first(visit, body);
    Expr *values = place_code(&visit->place, code.values);
    Expr *own = ir_element(buffer_argument(builder, KOSHI_RESULTS, KOSHI_WRITE, "tags", KOSHI_I32),
                           ir_binary(OP_MULTIPLY, ir_member(TAG_WORDS), visit->task));
    stmt_do(body, IR_CALL(HELPER_TAG, ir_address(own), visit->node, values->args[0], values->args[1], index[0],
                          index[1], index[2]));
    place_fault(&visit->place, body, code.fault, ir_bool(true));
    builder->kernel->operations = ir_cost(code.values);
    return kernel_end(builder);
}

// A work-item has one cell of a parent. Gives its block, and its indices within the child's part.
static Visit *visit_transfer(Program *program, const char *name, const char *purpose, List **body, Expr *index[3]) {
    Builder *builder = begin_on_blocks(program, name, purpose, uniforms_new(name), KOSHI_BY_TRANSFERS);
    int half = program->model->refinement->block / 2;
    Visit *visit = visit_task(builder, cube(half, builder->grid->dims));
    take_row(visit, KOSHI_TRANSFERS, TRANSFER_POINTER, task_row(visit));
    take_node(visit, builder->body, ir_member(TRANSFER_SOURCE));
    *body = each_cell(visit, builder->body, builder->grid->dims, half, TRANSFER_NEEDED, false, index);
    return visit;
}

static Expr *in_parent(Visit *visit, Expr *const index[3], int axis) {
    return axis < visit->builder->grid->dims ? ir_binary(OP_ADD, ir_member_at(TRANSFER_CORNER, axis), index[axis])
                                             : ir_i32(0);
}

static Expr *taken_cells(Visit *visit, const Field *field, KoshiVersion version, Expr *const index[3]) {
    List *cells = list_new();
    for (int element = 0; element < field_elements(field); element++)
        list_add(cells, cell_in_slot(visit, field, version, element, ir_member(TRANSFER_DESTINATION), index));
    return ir_array_of(cells);
}

static CellCode transfer_code(Visit *visit, const Transfer *transfer, Expr *values) {
    Program *program = visit->builder->program;
    CellCode code = split_cell(program, visit->builder->kernel->uniforms, ir_array_of(ir_leaves(values)),
                               program->model->real, ROUNDING_FUSED, transfer->span);
    program->blocks.transfers_vary |= (values->varies & (VARIES_VAR | VARIES_QUERY)) != 0;
    return stored_in(transfer->field, code, transfer->span);
}

// Within half a block of a child's part, every cell lies in a leaf or under finer ones. So one launch serves all
// levels.
static void check_interpolation_reach(Program *program, const Transfer *transfer, int reach) {
    int block = program->model->refinement->block;
    if (2 * reach > block)
        diagnose_error(
            program->diagnostics, transfer->span,
            "this transfer reads %d cells away, which is more than half a block of %d; make 'block' at least %d", reach,
            block, 2 * reach);
    program->blocks.depth = MAX(program->blocks.depth, reach);
    program->blocks.reach = MAX(program->blocks.reach, reach);
}

static Kernel *build_prolongation(Program *program) {
    List *body;
    Expr *index[3];
    Visit *visit =
        visit_transfer(program, "prolongation", "fills a halo, or a new leaf, from the level below", &body, index);
    int dims = visit->builder->grid->dims;
    visit->between_steps = may_subcycle(visit->refinement);
    for (int axis = 0; axis < dims; axis++)
        visit->place.index[axis] =
            stmt_define(body, text_format("i%s", axis_names[axis]), in_parent(visit, index, axis));
    load_first(visit, body);
    EACH (Transfer, transfer, visit->refinement->transfers) {
        CellCode code = transfer_code(visit, transfer, transfer->children);
        check_interpolation_reach(program, transfer, radius_of(code));
        List *targets = list_new();
        for (int child = 0; child < 1 << dims; child++) {
            Expr *own[3];
            for (int axis = 0; axis < 3; axis++)
                own[axis] = ir_plus(ir_times(index[axis], 2), child >> axis & 1);
            list_add(targets, taken_cells(visit, transfer->field, KOSHI_DESTINATION, own));
        }
        stmt_set(body, ir_array_of(targets), place_code(&visit->place, code.values));
        place_fault(&visit->place, body, code.fault, ir_bool(true));
    }
    return kernel_end(visit->builder);
}

// Between a level's two steps, its parent's earlier and present values are both the mean that is made then.
static Kernel *build_restriction(Program *program) {
    List *body;
    Expr *index[3], *parent[3];
    Visit *visit =
        visit_transfer(program, "restriction", "fills a halo, or a new leaf, from the level above", &body, index);
    for (int axis = 0; axis < 3; axis++) {
        visit->place.index[axis] = ir_times(index[axis], 2);
        parent[axis] = in_parent(visit, index, axis);
    }
    load_first(visit, body);
    EACH (Transfer, transfer, visit->refinement->transfers) {
        CellCode code = transfer_code(visit, transfer, transfer->parent);
        Expr *values = place_code(&visit->place, code.values),
             *targets = taken_cells(visit, transfer->field, KOSHI_DESTINATION, parent);
        if (may_subcycle(visit->refinement)) {
            targets = IR_ARRAY(targets, taken_cells(visit, transfer->field, KOSHI_DESTINATION_EARLIER, parent));
            values = IR_ARRAY(values, values);
        }
        stmt_set(body, targets, values);
        place_fault(&visit->place, body, code.fault, ir_bool(true));
    }
    return kernel_end(visit->builder);
}

void build_regridding(Program *program) {
    program->blocks.tags = build_tags(program);
    program->blocks.prolongation = build_prolongation(program);
    program->blocks.restriction = build_restriction(program);
}
