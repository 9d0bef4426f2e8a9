// Finds a kernel's task, block and cells, and places cell code there.
#include "forest/forest.h"
#include "ir/algebra.h"
#include "koshi_forest.h"

enum { GROUP = 128, MOST_SEQUENCED_CELLS = 1 << 20, MOST_LOADED_FIRST = 128, LONGEST_LOADED_FIRST = 32 };

// On a small base grid, a GPU's time goes to launches and to the latency of memory.
bool has_small_launches(const Program *program, const Region *region) {
    return program->target.kind == TARGET_GPU && !is_plain(&region->schedule) &&
           likely_cells(region->over) <= MOST_SEQUENCED_CELLS;
}

static bool suits_sequences(const Program *program, const Kernel *kernel) {
    const Region *region = kernel->region;
    bool recurs = kernel->launch == KOSHI_BY_TRANSFERS || (region->kind == TASK_ASSIGN && region->repeated &&
                                                           !region->on_demand && kernel->launch != KOSHI_AHEAD);
    return recurs && kernel->steps > 1 && has_small_launches(program, region) &&
           program->target.largest_group >= KOSHI_SEQUENCE_GROUP;
}

Builder *begin_on_blocks(Program *program, const char *name, const char *purpose, Uniforms *uniforms,
                         KoshiLaunch launch) {
    Builder *builder = kernel_begin(program, name, purpose, uniforms);
    builder->kernel->launch = launch;
    builder->kernel->steps = program->model->refinement->deepest + 1;
    builder->kernel->suits_sequences = suits_sequences(program, builder->kernel);
    return builder;
}

static const struct {
    const char *name, *type;
} row_tables[] = {[KOSHI_NODES] = {"nodes", "KoshiNode"},
                  [KOSHI_TRANSFERS] = {"transfers", "KoshiTransfer"},
                  [KOSHI_FACES] = {"faces", "KoshiFace"},
                  [KOSHI_MATCHES] = {"matches", "KoshiMatch"}};

Symbol *rows_argument(Builder *builder, int table) {
    return kernel_argument(builder, (Argument){KOSHI_BUFFER, table, .rows = row_tables[table].type},
                           row_tables[table].name, KOSHI_POINTER);
}

int cube(int size, int dims) {
    return dims ? size * cube(size, dims - 1) : 1;
}

static Preamble preamble_here(List *block) {
    return (Preamble){block, list_length(block), map_new()};
}

// Moves the statement that was just added to where the preamble has come.
static void move_up(Preamble *preamble) {
    void *last = g_ptr_array_steal_index(preamble->block, (guint)list_length(preamble->block) - 1);
    g_ptr_array_insert(preamble->block, preamble->position++, last);
}

static Expr *slot_size(const Visit *visit, const Field *field) {
    return ir_i32(pool_copies(visit->builder->program, field) * field_elements(field) *
                  cube(visit->refinement->block, visit->builder->grid->dims));
}

// The field's pool, from the copy that is meant.
static const Symbol *pool_of(Visit *visit, const Field *field, KoshiVersion version, KoshiAccess access) {
    static const char *const roles[] = {"", "_earlier", "_destination", "_destination_earlier", "_next"};
    const char *name = text_format("%s%s", field->name, roles[version]);
    bool single = pool_copies(visit->builder->program, field) == 1;
    Symbol *pool =
        kernel_argument(visit->builder, (Argument){KOSHI_FIELD, field->index, access, version, .object = field},
                        single ? name : text_format("%s_pool", name), stored_type(visit->builder->program, field));
    if (single)
        return pool;
    if (!map_get(visit->of_task.made, pool)) {
        Expr *copy = IR_CALL(HELPER_COPY, copies_argument(visit->builder, pool, name), visit->node);
        Expr *first = ir_times(copy, slot_size(visit, field)->integer / pool_copies(visit->builder->program, field));
        map_put(visit->of_task.made, pool,
                stmt_point(visit->of_task.block, name, stored_type(visit->builder->program, field),
                           ir_address(ir_element(pool, first)), access == KOSHI_WRITE ? HINT_NONE : HINT_READ_ONLY));
        move_up(&visit->of_task);
        visit->of_cell.position += visit->of_cell.block == visit->of_task.block;
    }
    return map_get(visit->of_task.made, pool);
}

static Expr *element_of(const Visit *visit, const Symbol *pool, Expr *cell, int element) {
    int64_t volume = cube(visit->refinement->block, visit->builder->grid->dims);
    return element_at_indices(pool, 1, (Expr *[]){ir_plus(cell, element * volume)});
}

static Expr *cell_at(const Visit *visit, const Field *field, Expr *x, const int offset[3]) {
    Expr *const *index = visit->place.index;
    return IR_CALL(HELPER_CELL, visit->node, slot_size(visit, field), x, ir_plus(index[1], offset[1]),
                   ir_plus(index[2], offset[2]));
}

// The cell at `offset`, as though the row of the block that lies `beside` this one along x went on without end.
static Expr *along_row(Visit *visit, const Field *field, const int offset[3], int beside) {
    int block = visit->refinement->block;
    Expr *start = cell_at(visit, field, ir_i32(beside * block), offset);
    if (!map_get(visit->of_row.made, start)) {
        map_put(visit->of_row.made, start,
                stmt_define(visit->of_row.block, offset_name("row", (int[]){beside, offset[1], offset[2]}), start));
        move_up(&visit->of_row);
    }
    return ir_plus(plus(map_get(visit->of_row.made, start), visit->place.index[0]), offset[0] - beside * block);
}

// There are too few warps to hide the memory's latency, which each branch or division would expose again.
void load_first(Visit *visit, List *block) {
    if (has_small_launches(visit->builder->program, visit->builder->kernel->region))
        visit->of_cell = preamble_here(block);
}

static Expr *early(Visit *visit, Expr *value, const char *name) {
    Preamble *preamble = &visit->of_cell;
    if (!preamble->block || (!map_get(preamble->made, value) && g_hash_table_size(preamble->made) >= MOST_LOADED_FIRST))
        return ir_named(value, name);
    if (!map_get(preamble->made, value)) {
        map_put(preamble->made, value, stmt_define(preamble->block, name, value));
        move_up(preamble);
    }
    return map_get(preamble->made, value);
}

// In vectors, a load that straddles two blocks is a choice between two whole rows, where a lookup would be a gather.
static Expr *load_element(Visit *visit, const Symbol *pool, const Field *field, int element, const int offset[3]) {
    Expr *x = ir_plus(visit->place.index[0], offset[0]);
    if (!visit->of_row.block)
        return element_of(visit, pool, early(visit, cell_at(visit, field, x, offset), offset_name("cell", offset)),
                          element);
    Expr *own = element_of(visit, pool, along_row(visit, field, offset, 0), element);
    if (!offset[0])
        return own;
    Expr *inside = offset[0] < 0 ? is_at_least(x, ir_i32(0)) : is_below(x, ir_i32(visit->refinement->block));
    return ir_select(inside, own,
                     element_of(visit, pool, along_row(visit, field, offset, offset[0] < 0 ? -1 : 1), element));
}

static const char *early_name(const Expr *load, bool earlier, bool between_steps) {
    bool is_bare = text_equal(load_name(load), load->field->name);
    return text_format("%s%s", load_name(load), earlier ? "_earlier" : between_steps ? "_now" : is_bare ? "_here" : "");
}

static Expr *load_from_pool(const Place *place, const Expr *load) {
    Visit *visit = (Visit *)place->data;
    const Field *field = load->ref;
    KoshiAccess access = visit->wide || is_shifted(load) ? KOSHI_READ_HALO : KOSHI_READ;
    Expr *values[2] = {NULL, NULL};
    for (int earlier = 0; earlier <= (visit->between_steps && field->assigned); earlier++) {
        const Symbol *pool = pool_of(visit, field,
                                     earlier        ? KOSHI_EARLIER
                                     : load->primed ? KOSHI_NEXT
                                                    : KOSHI_PRESENT,
                                     access);
        values[earlier] = load_element(visit, pool, field, (int)load->integer, load->offset);
        if (visit->of_cell.block && field_elements(field) <= LONGEST_LOADED_FIRST) // a longer one is rolled into loops
            values[earlier] = early(visit, values[earlier], early_name(load, earlier, visit->between_steps));
    }
    if (!values[1] || !type_is_real(field->storage))
        return values[1] ? values[1] : values[0];
    Expr *half = ir_intern((Expr){OP_CONST, values[0]->type, .real = 0.5});
    return times(half, plus(values[1], values[0]));
}

Expr *field_cell(Visit *visit, const Field *field, KoshiVersion version, int element) {
    return load_element(visit, pool_of(visit, field, version, KOSHI_WRITE), field, element, (int[3]){0});
}

Expr *cell_in_slot(Visit *visit, const Field *field, KoshiVersion version, int element, Expr *slot,
                   Expr *const index[3]) {
    Expr *cell = IR_CALL(HELPER_IN_SLOT, slot, slot_size(visit, field), index[0], index[1], index[2]);
    return element_of(visit, pool_of(visit, field, version, KOSHI_WRITE), ir_named(cell, "destination"), element);
}

Visit *visit_new(Builder *builder) {
    const Program *program = builder->program;
    Visit *visit = NEW(Visit, builder, program->model->refinement,
                       .serial = program->target.kind == TARGET_CPU && !is_plain(&builder->kernel->region->schedule));
    visit->place = (Place){builder, {ir_i32(0), ir_i32(0), ir_i32(0)}, .load = load_from_pool, .data = visit};
    return visit;
}

Visit *visit_task(Builder *builder, int items) {
    Visit *visit = visit_new(builder);
    Kernel *kernel = builder->kernel;
    int group = kernel->region->schedule.group[0] ? kernel->region->schedule.group[0] : GROUP;
    kernel->tile[0] = visit->serial ? 1 : items;
    kernel->group[0] = visit->serial ? 1 : MIN(group, builder->program->target.largest_group);
    Expr *id = IR_CALL(HELPER_GLOBAL_ID, ir_i32(0)), *count = ir_int(kernel->tile[0]);
    if (kernel->suits_sequences)
        id = IR_CALL(HELPER_SEQUENCED_ID, ir_member(WORK_RECORD));
    visit->task = stmt_define(builder->body, "task", ir_cast(KOSHI_I32, over(id, count)));
    if (kernel->tile[0] > 1)
        visit->item = stmt_define(builder->body, "item", ir_cast(KOSHI_I32, minus(id, times(count, visit->task))));
    Stmt *beyond = stmt_if(builder->body, is_at_least(visit->task, ir_member_at(WORK_COUNT, 0)));
    stmt_add(beyond->body, (Stmt){.kind = STMT_RETURN});
    return visit;
}

Expr *task_row(Visit *visit) {
    return IR_CALL(HELPER_ROW, ir_member(WORK_RECORD), visit->task);
}

static Expr *point_at_row(Visit *visit, List *block, int table, Member name, Expr *row) {
    const Symbol *rows = rows_argument(visit->builder, table);
    stmt_add(block, (Stmt){STMT_POINT, .symbol = member_symbol(name), .value = ir_address(ir_element(rows, row)),
                           .text = row_tables[table].type, .hint = HINT_READ_ONLY});
    return ir_member(name);
}

void take_row(Visit *visit, int table, Member name, Expr *row) {
    point_at_row(visit, visit->builder->body, table, name, row);
}

// From here on, what cell code knows of the box is the block's own.
void take_node(Visit *visit, List *block, Expr *row) {
    Builder *builder = visit->builder;
    visit->node = point_at_row(visit, block, KOSHI_NODES, NODE_POINTER, row);
    visit->of_task = preamble_here(block);
    builder->level = ir_member(NODE_LEVEL);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        Expr *origin = ir_member_at(NODE_ORIGIN, axis);
        Expr *cells = IR_CALL_AS(KOSHI_I32, HELPER_DOUBLED, ir_member_at(BOX_CELLS, axis), builder->level);
        builder->origin[axis] = origin;
        builder->sides[2 * axis] = ir_unary(OP_NEGATE, origin);
        builder->sides[2 * axis + 1] = ir_named(minus(cells, origin), text_format("%s_high", axis_names[axis]));
        builder->table_origin[axis] =
            ir_named(IR_CALL(HELPER_TABLE_ORIGIN, ir_member(BOX_RECORD), visit->node, ir_i32(axis)),
                     text_format("%s_origin", axis_names[axis]));
    }
}

static Expr *part_limit(Member part, const char *which, int axis, int otherwise) {
    return part ? ir_symbol(member_named(member_symbol(part), which, KOSHI_I32, axis)) : ir_i32(otherwise);
}

static List *loop_over_cells(Visit *visit, List *block, int dims, int size, Member part, bool vectors, Expr *index[3]) {
    for (int axis = dims - 1; axis >= 0; axis--) {
        bool whole_row = vectors && axis == 0;
        if (whole_row)
            visit->of_row = preamble_here(block);
        Stmt *loop =
            stmt_for(block, text_format("%c", 'i' + axis), part_limit(whole_row ? NO_MEMBER : part, "first", axis, 0),
                     part_limit(whole_row ? NO_MEMBER : part, "end", axis, size), NULL);
        loop->hint = whole_row ? HINT_INDEPENDENT : HINT_NONE;
        index[axis] = ir_symbol(loop->symbol);
        block = loop->body;
    }
    return block;
}

List *each_cell(Visit *visit, List *block, int dims, int size, Member part, bool vectors, Expr *index[3]) {
    index[0] = index[1] = index[2] = ir_i32(0);
    if (visit->serial)
        return loop_over_cells(visit, block, dims, size, part, vectors, index);
    Expr *inside = ir_bool(true);
    for (int axis = 0; visit->item && axis < dims; axis++) {
        Expr *rest = ir_binary(OP_QUOTIENT, visit->item, ir_i32(cube(size, axis)));
        index[axis] = stmt_define(block, text_format("%c", 'i' + axis),
                                  ir_binary(OP_MODULO, axis ? rest : visit->item, ir_i32(size)));
        if (part)
            inside =
                both(inside, within(index[axis], part_limit(part, "first", axis, 0), part_limit(part, "end", axis, 0)));
    }
    return ir_is(inside, true) ? block : stmt_if(block, inside)->body;
}
