// Begins and ends a kernel, and gives it its arguments and the addresses of its cells.
#include "ir/algebra.h"
#include "kernel/roll.h"
#include "kernel/supersteps.h"

enum { LONGEST_NAME = 100 }; // PoCL names files after a kernel

Builder *kernel_begin(Program *program, const char *name, const char *purpose, Uniforms *uniforms) {
    name = text_format("%.*s", LONGEST_NAME, name);
    Kernel *kernel =
        NEW(Kernel, .name = name, .purpose = purpose, .region = program->building, .group = {1, 1}, .tile = {1, 1, 1},
            .steps = 1, .uniforms = uniforms, .arguments = list_new(), .swaps = list_new());
    Builder *builder =
        NEW(Builder, program, program->building->over, kernel, list_new(), list_new(), .local_tables = map_new());
    for (int axis = 0; axis < 3; axis++) {
        builder->origin[axis] = ir_member_at(BOX_ORIGIN, axis);
        builder->extent[axis] = ir_member_at(BOX_EXTENT, axis);
    }
    if (kernel->region->superstep)
        begin_superstep_kernel(builder);
    return builder;
}

// Any order would do, as the runtime is told it. This one gives similar kernels similar parameters.
static int compare_arguments(const void *left, const void *right) {
    const Argument *a = *(Argument *const *)left, *b = *(Argument *const *)right;
    int kinds = (int)MIN(a->kind, KOSHI_BUFFER) - (int)MIN(b->kind, KOSHI_BUFFER),
        versions = (int)a->version - (int)b->version;
    return kinds ? kinds : versions ? versions : a->kind == KOSHI_TABLE ? 0 : a->index - b->index;
}

static double bytes_moved(const Kernel *kernel) {
    double bytes = 0;
    EACH (Argument, argument, kernel->arguments) {
        const Field *field = argument->kind == KOSHI_FIELD ? argument->object : NULL;
        bytes += field ? field_cell_bytes(field) : 0;
    }
    return bytes;
}

void report_fault(Builder *builder, List *block) {
    if (!builder->fault)
        return;
    Symbol *faults = faults_argument(builder);
    stmt_do(block, IR_CALL(HELPER_REPORT_FAULT, ir_symbol(faults), builder->fault, ir_member(WORK_POSITION)));
    builder->fault = NULL;
}

Kernel *kernel_end(Builder *builder) {
    Kernel *kernel = builder->kernel;
    report_fault(builder, builder->body);
    if (!kernel->on_host)
        roll_block(builder, builder->body);
    if (kernel->region->superstep)
        end_superstep_kernel(builder);
    kernel->bytes = kernel->bytes > 0 ? kernel->bytes : bytes_moved(kernel);
    g_ptr_array_sort(kernel->arguments, compare_arguments);
    list_extend(builder->head, builder->body);
    kernel->body = builder->head;
    kernel->index = list_length(builder->program->kernels);
    list_add(builder->program->kernels, kernel);
    return kernel;
}

Expr *kernel_id(HelperId function, int dimension) {
    return ir_cast(KOSHI_I32, IR_CALL(function, ir_i32(dimension)));
}

Expr *grid_side(Builder *builder, int side) {
    if (!builder->sides[side]) {
        Expr *end = side % 2 ? ir_member_at(BOX_CELLS, side / 2) : ir_i32(0);
        builder->sides[side] =
            stmt_define(builder->head, text_format("%s_%s", axis_names[side / 2], side % 2 ? "high" : "low"),
                        minus(end, builder->origin[side / 2]));
    }
    return builder->sides[side];
}

Symbol *kernel_argument(Builder *builder, Argument wanted, const char *name, Type type) {
    EACH (Argument, argument, builder->kernel->arguments)
        if (argument->kind == wanted.kind && argument->index == wanted.index && argument->version == wanted.version) {
            argument->access = MAX(argument->access, wanted.access);
            return argument->symbol;
        }
    wanted.symbol = local_new(name, type, 0);
    list_add(builder->kernel->arguments, arena_copy(&wanted, sizeof wanted));
    return wanted.symbol;
}

Symbol *buffer_argument(Builder *builder, int index, KoshiAccess access, const char *name, Type type) {
    return kernel_argument(builder, (Argument){KOSHI_BUFFER, index, .access = access}, name, type);
}

Symbol *table_argument(Builder *builder, const Table *table) {
    return kernel_argument(builder, (Argument){KOSHI_TABLE, table->index, .object = table}, table->name, table->type);
}

Symbol *faults_argument(Builder *builder) {
    return kernel_argument(builder, (Argument){KOSHI_FAULTS, .access = KOSHI_WRITE}, "faults", KOSHI_I32);
}

void uniforms_argument(Builder *builder) {
    kernel_argument(builder, (Argument){.kind = KOSHI_UNIFORMS}, "given", KOSHI_BOOL);
}

Symbol *field_argument(Builder *builder, const Field *field, bool next, KoshiAccess access) {
    return kernel_argument(
        builder, (Argument){KOSHI_FIELD, field->index, access, next ? KOSHI_NEXT : KOSHI_PRESENT, .object = field},
        next ? text_format("%s_next", field->name) : field->name, field->storage);
}

Expr *copies_argument(Builder *builder, const Symbol *pool, const char *name) {
    Symbol *copies = local_new(text_format("%s_copies", name), KOSHI_I32, 0);
    EACH (Argument, argument, builder->kernel->arguments)
        argument->copies = argument->symbol == pool ? copies : argument->copies;
    return ir_symbol(copies);
}

void kernel_touches(Builder *builder, Reach reach) {
    int *padding = builder->kernel->padding;
    for (int axis = 0; axis < builder->grid->dims; axis++)
        padding[axis] = MAX(padding[axis], MAX(reach.low[axis], reach.high[axis]));
    builder->kernel->overruns_rows |= !builder->wraps_rows && MAX(reach.low[0], reach.high[0]) > 0;
}

KoshiAccess kernel_needs(Builder *builder, Reach reach) {
    KoshiAccess access = KOSHI_READ;
    kernel_touches(builder, reach);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        int depth = MAX(reach.low[axis], reach.high[axis]);
        builder->kernel->halo[axis] = MAX(builder->kernel->halo[axis], depth);
        if (depth > 0)
            access = MAX(access, builder->grid->periodic[axis] ? KOSHI_READ_HALO : KOSHI_READ_BESIDE);
    }
    return access;
}

static Expr *stride_along(int axis) {
    return ir_member(axis == 1 ? BOX_ROW : BOX_PLANE);
}

Expr *cell_address(Builder *builder, Expr *const index[3]) {
    Expr *address = ir_int(0);
    for (int axis = builder->grid->dims - 1; axis > 0; axis--)
        address = plus(address, times(stride_along(axis), index[axis]));
    return ir_is(address, 0) ? ir_cast(KOSHI_I64, index[0]) : plus(address, index[0]);
}

static Expr *plus_strides(Expr *address, Expr *stride, int count) {
    return ir_binary(count < 0 ? OP_SUBTRACT : OP_ADD, address, ir_times(stride, abs(count)));
}

Expr *offset_address(Expr *address, const int offset[3], int element) {
    address = plus_strides(address, ir_member(BOX_VOLUME), element);
    for (int axis = 2; offset && axis > 0; axis--)
        address = plus_strides(address, stride_along(axis), offset[axis]);
    return offset ? ir_plus(address, offset[0]) : address;
}

Expr *element_at_indices(const Symbol *array, int count, Expr **indices) {
    return ir_intern(
        (Expr){OP_ELEMENT, array->type == KOSHI_F16 ? KOSHI_F32 : array->type, count, indices, .ref = array});
}

Expr *within(Expr *index, Expr *first, Expr *end) {
    return both(is_at_least(index, first), is_below(index, end));
}

Type register_type(const Field *field) {
    return field->storage == KOSHI_F16 ? KOSHI_F32 : field->storage;
}

Expr *convert(Type type, Expr *value) {
    if (type == KOSHI_F32 && value->op == OP_CAST && value->type == KOSHI_F64 && value->args[0]->type == type)
        return value->args[0];
    return value->type == type ? value : ir_intern((Expr){OP_CAST, type, 1, .args = &value});
}

Expr *rounded_for(const Field *field, Expr *values) {
    Expr **rounded = NEW_ARRAY(Expr *, values->count);
    for (int k = 0; k < values->count; k++) {
        rounded[k] = convert(register_type(field), values->args[k]);
        if (field->storage == KOSHI_F16)
            rounded[k] = IR_CALL(HELPER_ROUND_TO_HALF, rounded[k]);
    }
    return ir_array(values->count, rounded);
}

Expr *load_from_memory(const Place *place, const Expr *load) {
    Builder *builder = place->builder;
    const Symbol *buffer = field_argument(builder, load->ref, load->primed,
                                          kernel_needs(builder, reach_shifted((Reach){0}, load->offset)));
    return element_at_indices(buffer, 1, (Expr *[]){offset_address(place->address, load->offset, (int)load->integer)});
}

// A local array's address is a constant, so lookups at one index share all their arithmetic.
static const Symbol *nearest_copy(Builder *builder, const Table *table) {
    const Symbol *buffer = table_argument(builder, table);
    int bytes = table->length * type_bytes(table->type) + 8;
    if (!map_get(builder->local_tables, table) && table->axis < 0 && table->length && table->type != KOSHI_BOOL &&
        bytes <= builder->table_room) {
        Symbol *copy = local_new(text_format("%s_local", table->name), table->type, table->length);
        stmt_add(builder->head, (Stmt){STMT_SHARE, .symbol = copy});
        Stmt *loop = stmt_for(builder->head, "k", kernel_id(HELPER_LOCAL_ID, 0), ir_i32(table->length),
                              ir_i32(builder->kernel->group[0]));
        loop->hint = HINT_ROLLED;
        stmt_set(loop->body, ir_element(copy, ir_symbol(loop->symbol)), ir_element(buffer, ir_symbol(loop->symbol)));
        map_put(builder->local_tables, table, copy);
        builder->table_room -= bytes;
    }
    return map_get(builder->local_tables, table) ? map_get(builder->local_tables, table) : buffer;
}

static Expr *place_table(Rewriter *rewriter, const Expr *load) {
    const Place *place = rewriter->data;
    const Table *table = load->ref;
    const Builder *builder = place->builder;
    Expr *index = load->count ? ir_rewrite(rewriter, load->args[0])
                              : ir_plus(place->index[table->axis], load->offset[table->axis]);
    if (load->count && table->axis >= 0)
        index = minus(index, builder->origin[table->axis]);
    if (builder->level)
        index =
            plus(table->axis < 0 ? ir_times(builder->level, table->length) : builder->table_origin[table->axis], index);
    kernel_touches(place->builder, reach_shifted((Reach){0}, load->offset));
    return ir_named(ir_element(nearest_copy(place->builder, table), index), text_format("%s_here", table->name));
}

static Expr *place_near(const Place *place, const Expr *near) {
    int side = (int)near->integer, depth = near->offset[0];
    if (place->interior || (place->clear_row && side >= 2))
        return ir_bool(false);
    Expr *limit = ir_plus(grid_side(place->builder, side), side % 2 ? -depth : depth);
    return ir_named(ir_binary(side % 2 ? OP_GREATER_EQUAL : OP_LESS, place->index[side / 2], limit),
                    text_format("near_%s_%s", axis_names[side / 2], side % 2 ? "high" : "low"));
}

// A steady one comes from the last step, which even a short pass has. A refined grid has levels in place of steps.
static Expr *place_uniform(const Place *place, const Expr *uniform) {
    if (place->builder->given)
        return superstep_uniform(place->builder, uniform->ref);
    int steps = place->builder->kernel->steps;
    bool by_level = place->builder->level && place->builder->kernel->launch != KOSHI_AHEAD;
    Expr *step = by_level                                  ? place->builder->level
                 : ((const Uniform *)uniform->ref)->steady ? ir_i32(steps - 1)
                                                           : place->step;
    uniforms_argument(place->builder);
    return ir_intern((Expr){OP_UNIFORM, uniform->type, steps > 1, &step, .ref = uniform->ref});
}

// The field's bare name is its buffer's.
static Expr *place_load(const Place *place, const Expr *load) {
    const char *name = load_name(load);
    bool is_bare = text_equal(name, load->field->name);
    return convert(load->type, ir_named(place->load(place, load), is_bare ? text_format("%s_here", name) : name));
}

// The cell that a ghost cell reflects is an input of the pass. It comes from memory, wherever the schedule keeps it.
static Expr *place_reflected_load(Rewriter *rewriter, const Expr *load) {
    Builder *builder = ((const Place *)rewriter->data)->builder;
    Expr *index[3];
    Reach reach;
    for (int axis = 0; axis < 3; axis++) {
        reach.low[axis] = reach.high[axis] = (int)load->args[3 + axis]->integer;
        index[axis] = minus(ir_rewrite(rewriter, load->args[axis]), builder->origin[axis]);
        if (builder->grid->periodic[axis])
            index[axis] = IR_CALL(HELPER_WRAPPED, index[axis], builder->extent[axis], ir_member_at(BOX_CELLS, axis));
    }
    const Symbol *buffer =
        field_argument(builder, load->ref, false, MIN(kernel_needs(builder, reach), KOSHI_READ_BESIDE));
    Expr *address = offset_address(ir_named(cell_address(builder, index), "reflected"), NULL, (int)load->integer);
    return convert(load->type, element_at_indices(buffer, 1, &address));
}

// A CPU takes the forms of cl/maths.cl, which it can vectorise. It does so in a GPU's schedules too, for the same bits.
static Expr *place_maths(Rewriter *rewriter, const Expr *call) {
    const Program *program = ((const Place *)rewriter->data)->builder->program;
    for (HelperId id = 0; program->target.runs_on_cpu && id < HELPER_COUNT; id++) {
        if (helpers[id].file != FILE_MATHS || !text_equal(helpers[id].name + strlen("koshi_"), call->function->name))
            continue;
        Expr *args[] = {ir_rewrite(rewriter, call->args[0]), ir_rewrite(rewriter, call->args[call->count - 1])};
        return ir_named(label_like(ir_call(call->type, id, call->count, args), call, NULL), call->name);
    }
    return NULL;
}

// A wall's cases are narrowed one by one, so that the floats of a field are not widened only to be chosen among.
static Expr *place_as_float(Rewriter *rewriter, Expr *value) {
    bool is_at_wall = value->op == OP_SELECT && value->args[0]->op == OP_NEAR;
    if (value->type != KOSHI_F64 || (!is_at_wall && value->op != OP_NEGATE))
        return convert(KOSHI_F32, ir_rewrite(rewriter, value));
    Expr *first = ir_cast(KOSHI_F32, value->args[is_at_wall]);
    return ir_rewrite(rewriter, is_at_wall ? ir_select(value->args[0], first, ir_cast(KOSHI_F32, value->args[2]))
                                           : ir_unary(OP_NEGATE, first));
}

static Expr *place_leaf(Rewriter *rewriter, Expr *expr) {
    const Place *place = rewriter->data;
    Builder *builder = place->builder;
    int axis = (int)expr->integer;
    builder->program->uses_fp64 |= expr->type == KOSHI_F64;
    switch (expr->op) {
    case OP_CAST: return expr->type == KOSHI_F32 ? place_as_float(rewriter, expr->args[0]) : NULL;
    case OP_LOAD: return is_reflected(expr) ? place_reflected_load(rewriter, expr) : place_load(place, expr);
    case OP_TABLE: return place_table(rewriter, expr);
    case OP_MATH: return place_maths(rewriter, expr);
    case OP_NEAR: return place_near(place, expr);
    case OP_INDEX: return ir_plus(plus(builder->origin[axis], place->index[axis]), expr->offset[axis]);
    case OP_UNIFORM: return place_uniform(place, expr);
    default: return NULL;
    }
}

Expr *place_code(const Place *place, Expr *code) {
    return ir_rewrite(&(Rewriter){.visit = place_leaf, .data = (void *)place, .exact = true}, code);
}

// A fault is made of the same terms as the values just assigned, and shares them only within one statement.
static bool can_share(const Stmt *last, Expr *fault) {
    if (!last || last->kind != STMT_SET || list_length(ir_leaves(last->target)) != list_length(ir_leaves(last->value)))
        return false;
    Map *assigned = map_new();
    List *targets = ir_leaves(last->target), *nodes = ir_nodes(fault);
    if (list_length(targets) >= MOST_UNROLLED) // it is to be rolled into loops
        return false;
    EACH (Expr, target, targets)
        map_put(assigned, target->ref, target);
    EACH (Expr, node, nodes)
        if ((node->op == OP_SYMBOL || node->op == OP_ELEMENT) && map_get(assigned, node->ref))
            return false;
    return true;
}

void place_fault(const Place *place, List *block, Expr *fault, Expr *counts) {
    Builder *builder = place->builder;
    fault = place_code(place, fault);
    if (ir_is(fault, 0))
        return;
    if (!builder->fault)
        builder->fault = stmt_variable(builder->head, "fault", KOSHI_I32);
    fault = greater(builder->fault, ir_select(counts, fault, ir_i32(0)));
    Stmt *last = list_last(block);
    if (!can_share(last, fault)) {
        stmt_set(block, builder->fault, fault);
        return;
    }
    last->target = IR_ARRAY(last->target, builder->fault);
    last->value = IR_ARRAY(last->value, fault);
}

static Expr *leave_walls(Rewriter *rewriter, Expr *expr) {
    (void)rewriter;
    return expr->op == OP_NEAR ? ir_bool(false) : NULL;
}

Expr *interior_of(Expr *code) {
    return ir_rewrite(&(Rewriter){.visit = leave_walls, .exact = true}, code);
}
