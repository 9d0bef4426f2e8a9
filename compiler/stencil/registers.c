// Builds the loads, exchanges, stages and stores of a work-item that keeps a patch in registers.
#include "stencil/registers.h"

#include "ir/algebra.h"
#include "kernel/totals.h"

static Patch own_patch(const RegisterTile *registers) {
    return (Patch){{0, 0}, {registers->pipeline->cells[0], registers->pipeline->cells[1]}};
}

// Unrolled loops over a patch, which set `at`. Gives their body.
static List *loop_over(RegisterTile *registers, List *block, Patch patch) {
    for (int k = 1; k >= 0; k--) {
        registers->at[k] = ir_i32(patch.first[k]);
        if (patch.end[k] - patch.first[k] == 1)
            continue;
        Stmt *loop = stmt_for(block, k ? "j" : "i", registers->at[k], ir_i32(patch.end[k]), NULL);
        loop->hint = HINT_UNROLL;
        registers->at[k] = ir_symbol(loop->symbol);
        block = loop->body;
    }
    return block;
}

static Expr *in_window(const RegisterTile *registers, const Stage *stage, int element, int age, int dx, int dy) {
    const Window *window = stage->window;
    Expr *indices[4] = {ir_i32(age)};
    int count = 1;
    if (stage->field->shape.rank)
        indices[count++] = ir_i32(element);
    if (registers->pipeline->axis == 2)
        indices[count++] = ir_plus(registers->at[1], window->rim_low[1] + dy);
    indices[count++] = ir_plus(registers->at[0], window->rim_low[0] + dx);
    return element_at_indices(window->array, count, indices);
}

static void declare_window(const RegisterTile *registers, const Stage *stage) {
    Window *window = stage->window;
    KoshiShape shape = {1, {window->oldest + 1}};
    if (stage->field->shape.rank)
        shape.length[shape.rank++] = field_elements(stage->field);
    for (int k = registers->pipeline->axis - 1; k >= 0; k--)
        shape.length[shape.rank++] = registers->pipeline->cells[k] + window->rim_low[k] + window->rim_high[k];
    window->array = symbol_new(stage_name(registers->pass, stage), SYMBOL_LOCAL, register_type(stage->field), shape);
    stmt_add(registers->builder->body, (Stmt){STMT_DECLARE, .symbol = window->array});
}

// The cell `at`, or `lanes` cells from there, in the plane that is `behind` the front.
static Expr *in_memory(const RegisterTile *registers, const Stage *stage, int element, int behind, int lanes) {
    Builder *builder = registers->builder;
    int offset[3] = {0};
    offset[registers->pipeline->axis] = -behind;
    Expr *address = offset_address(registers->cell, offset, element);
    address = plus(address, times(ir_member(BOX_ROW), registers->at[1]));
    address = plus(address, registers->at[0]);
    const Symbol *buffer =
        stage_buffer(builder, stage, stage->update ? KOSHI_WRITE : kernel_needs(builder, stage->need));
    return ir_intern(
        (Expr){OP_ELEMENT, register_type(stage->field), 1, &address, .integer = lanes > 1 ? lanes : 0, .ref = buffer});
}

// Each row comes as the narrowest aligned vector that holds it.
static void load_patch(RegisterTile *registers, List *block, const Stage *input, int element, int age, Patch patch) {
    int first = patch.first[0], end = patch.end[0], lanes = 1;
    while ((first & -lanes) + lanes < end)
        lanes *= 2;
    patch.first[0] = first & -lanes;
    patch.end[0] = patch.first[0] + 1;
    block = loop_over(registers, block, patch);
    Expr *vector = in_memory(registers, input, element, input->lag + age, lanes);
    List *targets = list_new(), *cells = list_new();
    for (int lane = first - patch.first[0]; lane < end - patch.first[0]; lane++) {
        list_add(targets, in_window(registers, input, element, age, lane, 0));
        list_add(cells, lanes > 1 ? ir_intern((Expr){OP_LANE, vector->type, 1, &vector, .integer = lane}) : vector);
    }
    stmt_set(block, ir_array_of(targets), ir_array_of(cells));
    ir_named(vector, "row");
}

// Does the work-item store the cell `at` of this stage's plane? A compiler would move loads into a needless test, where
// each waits for the one before.
static Expr *is_stored(const RegisterTile *registers, const Stage *stage) {
    const Pipeline *pipeline = registers->pipeline;
    Expr *in_rows =
        pipeline->axis == 2 ? within(registers->at[1], registers->owned_from, registers->owned_to) : ir_bool(true);
    if (pipeline->is_independent)
        return pipeline->cells[1] > 1 ? in_rows : ir_bool(true);
    return both(both(registers->owns, within(ir_plus(registers->front, -stage->lag), registers->start, registers->end)),
                in_rows);
}

List *registers_if_needed(const RegisterTile *registers, List *block) {
    if (!registers->pipeline->is_independent)
        return block;
    Expr *has_rows = registers->pipeline->axis == 2 ? is_below(ir_i32(0), registers->owned_to) : ir_bool(true);
    return stmt_if(block, both(registers->owns, has_rows))->body;
}

static List *only_if(List *block, Expr *condition) {
    return ir_is(condition, true) ? block : stmt_if(block, condition)->body;
}

// The last vector of a row may run into the padding, where other kernels may rely on zeros.
static Expr *row_to_store(const RegisterTile *registers, const Stage *stage, int element) {
    bool may_overrun = !registers->interior || !registers->pass->edge[1];
    List *cells = list_new();
    for (int lane = 0; lane < registers->pipeline->cells[0]; lane++) {
        Expr *cell = in_window(registers, stage, element, 0, lane, 0);
        if (lane && may_overrun && keeps_zeros_after_rows(stage->field))
            cell = ir_select(is_below(ir_plus(registers->first[0], lane), registers->builder->extent[0]), cell,
                             ir_constant(cell->type, 0));
        list_add(cells, cell);
    }
    return ir_array_of(cells);
}

static void store_output(RegisterTile *registers, List *block, const Stage *stage) {
    Patch rows = own_patch(registers);
    int lanes = rows.end[0];
    rows.end[0] = 1;
    block = loop_over(registers, block, rows);
    block = only_if(block, is_stored(registers, stage));
    for (int element = 0; element < field_elements(stage->field); element++)
        stmt_set(block, in_memory(registers, stage, element, stage->lag, lanes),
                 row_to_store(registers, stage, element));
}

static Expr *in_bank(const RegisterTile *registers, int bank, const Fetch *fetch, int from_member) {
    const Pipeline *pipeline = registers->pipeline;
    const Patch *patch = &fetch->cells;
    int size = pipeline->group[0] * pipeline->group[1], width = fetch->pitch;
    Expr *slot = plus(ir_times(registers->at[1], (int64_t)width * size), ir_times(registers->at[0], size));
    int first = (fetch->slot - patch->first[1] * width - patch->first[0]) * size + pipeline->guard + from_member;
    return ir_element(registers->banks[bank][register_type(fetch->source->field)],
                      ir_plus(plus(registers->member, slot), first));
}

// The cell of this work-item that is `at` for the neighbour that fetches it.
static Expr *offered(const RegisterTile *registers, const Fetch *fetch) {
    const int *cells = registers->pipeline->cells;
    return in_window(registers, fetch->source, fetch->element, fetch->age, -fetch->neighbour[0] * cells[0],
                     -fetch->neighbour[1] * cells[1]);
}

static void fetch_cells(RegisterTile *registers, List *block, int bank, const Fetch *fetch) {
    if (fetch->route == FROM_MEMORY) {
        load_patch(registers, block, fetch->source, fetch->element, fetch->age, fetch->cells);
        return;
    }
    block = loop_over(registers, block, fetch->cells);
    Expr *own = offered(registers, fetch);
    HelperId shuffle = own->type == KOSHI_F32   ? HELPER_SHUFFLE_FLOAT
                       : own->type == KOSHI_F64 ? HELPER_SHUFFLE_DOUBLE
                                                : HELPER_SHUFFLE_INT;
    registers->builder->program->uses_shuffles |= fetch->route == FROM_SHUFFLE;
    stmt_set(block, in_window(registers, fetch->source, fetch->element, fetch->age, 0, 0),
             fetch->route == FROM_SHUFFLE
                 ? IR_CALL_AS(own->type, shuffle, own, ir_i32(fetch->neighbour[0]))
                 : in_bank(registers, bank, fetch,
                           fetch->neighbour[0] + fetch->neighbour[1] * registers->pipeline->group[0]));
}

static Expr *load_from_window(const Place *place, const Expr *load) {
    const RegisterTile *registers = place->data;
    return in_window(registers, stage_source(registers->stage, load), (int)load->integer,
                     age_of(registers->pipeline, registers->stage, load), load->offset[0],
                     registers->pipeline->axis == 2 ? load->offset[1] : 0);
}

static Place place_cell(const RegisterTile *registers, bool interior) {
    Place place = {registers->builder,
                   {ir_i32(0), ir_i32(0), ir_i32(0)},
                   NULL,
                   registers->step ? registers->step : ir_i32(registers->stage->step),
                   interior,
                   load_from_window,
                   .data = registers};
    for (int k = 0; k < registers->pipeline->axis; k++)
        place.index[k] = plus(registers->first[k], registers->at[k]);
    place.index[registers->pipeline->axis] = ir_plus(registers->front, -registers->stage->lag);
    return place;
}

static Expr *whole_cell(const RegisterTile *registers, const Stage *stage) {
    List *elements = list_new();
    for (int element = 0; element < field_elements(stage->field); element++)
        list_add(elements, in_window(registers, stage, element, 0, 0, 0));
    return ir_array_of(elements);
}

// Few cells have boundary cases, so they are computed again rather than have every cell pay for them.
static void mend_edges(RegisterTile *registers, List *block, const Stage *stage) {
    int size[3] = {1, 1, 1};
    memcpy(size, registers->pipeline->cells, sizeof(int) * (size_t)registers->pipeline->axis);
    registers->at[0] = registers->at[1] = ir_i32(0);
    Place place = place_cell(registers, false);
    block = stmt_if(block, stage_meets_edge(stage, &place, size))->body;
    if (size[0] * size[1] > 1) {
        block = loop_over(registers, block, own_patch(registers));
        place = place_cell(registers, false);
        block = stmt_if(block, stage_meets_edge(stage, &place, (int[]){1, 1, 1}))->body;
    }
    stmt_set(block, whole_cell(registers, stage), place_code(&place, stage->update->code.values));
}

static Expr *is_in_grid(const Place *place) {
    Builder *builder = place->builder;
    Expr *inside = ir_bool(true);
    for (int axis = 0; axis < builder->grid->dims; axis++)
        if (!builder->grid->periodic[axis])
            inside = both(inside,
                          within(place->index[axis], grid_side(builder, 2 * axis), grid_side(builder, 2 * axis + 1)));
    return inside;
}

// A cell beyond a wall would give wrong values to the ghost cells that it reads.
static void set_ghosts(RegisterTile *registers, List *block, const Stage *stage, bool clear_row) {
    block = loop_over(registers, block, own_patch(registers));
    Place place = place_cell(registers, false);
    place.clear_row = clear_row;
    List *ghosts = list_new(), *values = list_new();
    EACH (Expr, term, stage->wall_terms) {
        Expr *ghost = load_from_window(&place, interior_of(term)), *value = place_code(&place, term);
        if (value != ghost) {
            list_add(ghosts, ghost);
            list_add(values, value);
        }
    }
    if (list_length(ghosts))
        stmt_set(only_if(block, is_in_grid(&place)), ir_array_of(ghosts), ir_array_of(values));
}

// Most work-items that meet a wall meet only an end of their rows, which has far fewer cases.
static void fill_ghosts(RegisterTile *registers, List *block, const Stage *stage) {
    const Pipeline *pipeline = registers->pipeline;
    registers->at[0] = registers->at[1] = ir_i32(0);
    Place place = place_cell(registers, false);
    Expr *clear[3];
    for (int axis = 0; axis < 3; axis++)
        clear[axis] = is_clear(place.builder, registers->pass, axis, place.index[axis],
                               ir_plus(place.index[axis], axis < pipeline->axis ? pipeline->cells[axis] : 1));
    Expr *at_side = ir_unary(OP_NOT, both(clear[1], clear[2])), *at_end = ir_unary(OP_NOT, clear[0]);
    stmt_comment(block, "The values beyond the walls");
    if (!ir_is(at_side, false)) {
        Stmt *branch = stmt_if(block, at_side);
        set_ghosts(registers, branch->body, stage, false);
        block = branch->otherwise;
    }
    if (!ir_is(at_end, false))
        set_ghosts(registers, stmt_if(block, at_end)->body, stage, true);
}

static void compute_stage(RegisterTile *registers, List *block, int bank, const Stage *stage, bool interior) {
    registers->stage = stage;
    describe_stage(block, registers->pass, stage);
    EACH (Fetch, fetch, map_get(registers->pipeline->fetches, stage))
        if (!fetch->carried && (fetch->interior || !interior))
            fetch_cells(registers, block, bank, fetch);
    bool mends = !interior && mends_edges(registers->pipeline, stage);
    bool has_ghosts = !interior && registers->pass->has_ghost_values;
    if (has_ghosts && list_length(stage->wall_terms))
        fill_ghosts(registers, block, stage);
    List *body = loop_over(registers, block, own_patch(registers));
    Place place = place_cell(registers, interior);
    stmt_set(body, whole_cell(registers, stage),
             mends || has_ghosts ? stage_inner_values(stage, &place) : stage_values(stage, &place));
    Expr *in_row = is_below(place.index[0], registers->builder->extent[0]);
    stage_fault(stage, &place, body, both(is_stored(registers, stage), in_row));
    if (mends)
        mend_edges(registers, block, stage);
}

static void run_phase(RegisterTile *registers, List *block, int bank, const Phase *phase, bool interior) {
    EACH (Fetch, fetch, phase->published) {
        List *body = loop_over(registers, block, fetch->cells);
        stmt_set(body, in_bank(registers, bank, fetch, 0), offered(registers, fetch));
    }
    if (list_length(phase->published))
        stmt_add(block, (Stmt){.kind = STMT_BARRIER});
    EACH (Stage, stage, phase->stages)
        compute_stage(registers, block, bank, stage, interior);
}

// Finds the work-item's cells on one axis of the plane. Gives whether the group is clear of boundary cases there.
static Expr *find_cells(RegisterTile *registers, int axis) {
    Builder *builder = registers->builder;
    const Pipeline *pipeline = registers->pipeline;
    const char *name = axis_names[axis];
    int cells = pipeline->cells[axis], low = pipeline->margin_low[axis], high = pipeline->margin_high[axis];
    Expr *extent = builder->extent[axis];
    Expr *corner = stmt_define(builder->body, text_format("tile_%s", name),
                               ir_times(kernel_id(HELPER_GROUP_ID, axis), pipeline->tile[axis]));
    Expr *end = stmt_define(builder->body, text_format("tile_%s_end", name),
                            lesser(ir_plus(corner, pipeline->tile[axis]), extent));
    Expr *first = ir_plus(plus(corner, ir_times(kernel_id(HELPER_LOCAL_ID, axis), cells)), -low);
    // Work-items far beyond the box are held at its rim, where their loads are safe.
    Expr *rim = axis ? ir_plus(extent, high) : ir_times(over(ir_plus(extent, high + cells - 1), ir_i32(cells)), cells);
    first = registers->first[axis] = stmt_define(builder->body, text_format("i%s", name), lesser(first, rim));
    if (axis == 0) {
        registers->owns = stmt_define(builder->body, "owns", within(first, corner, end));
    } else {
        registers->owned_from = stmt_define(builder->body, "first_owned", minus(corner, first));
        registers->owned_to = stmt_define(builder->body, "end_owned", minus(end, first));
    }
    return is_clear(builder, registers->pass, axis, ir_plus(corner, -low),
                    ir_plus(corner, pipeline->tile[axis] + high));
}

static void declare_banks(RegisterTile *registers) {
    const Pipeline *pipeline = registers->pipeline;
    int size = pipeline->group[0] * pipeline->group[1];
    for (int bank = 0; bank < MIN(list_length(pipeline->phases), 2); bank++)
        for (Type type = 0; type < KOSHI_STRING; type++) {
            if (!pipeline->slots[type])
                continue;
            registers->banks[bank][type] =
                local_new("exchange", type, pipeline->slots[type] * size + 2 * pipeline->guard);
            stmt_add(registers->builder->head, (Stmt){STMT_SHARE, .symbol = registers->banks[bank][type]});
        }
    Expr *row = pipeline->axis == 2 ? ir_times(kernel_id(HELPER_LOCAL_ID, 1), pipeline->group[0]) : ir_i32(0);
    if (pipeline->local_bytes)
        registers->member = stmt_define(registers->builder->body, "member", plus(row, kernel_id(HELPER_LOCAL_ID, 0)));
}

Expr *registers_begin(RegisterTile *registers, Builder *builder, Pipeline *pipeline) {
    *registers = (RegisterTile){
        .builder = builder, .pass = pipeline->pass, .pipeline = pipeline, .first = {ir_i32(0), ir_i32(0)}};
    const Reach *reach = &pipeline->pass->reach;
    Reach touched = {0};
    Expr *clear = ir_bool(true);
    declare_banks(registers);
    for (int k = 0; k < pipeline->axis; k++) {
        builder->kernel->group[k] = pipeline->group[k];
        builder->kernel->tile[k] = pipeline->tile[k];
        touched.low[k] = pipeline->margin_low[k] + round_up(reach->low[k], k ? 1 : pipeline->cells[0]);
        touched.high[k] = pipeline->margin_high[k] + (k ? 1 : 2) * pipeline->cells[k] + reach->high[k];
        clear = both(clear, find_cells(registers, k));
    }
    kernel_touches(builder, touched);
    return clear;
}

void registers_declare_windows(const RegisterTile *registers) {
    EACH (Stage, stage, inputs_and_stages(registers->pass))
        declare_window(registers, stage);
}

static void find_plane(RegisterTile *registers, List *block, const char *name) {
    Expr *index[3] = {registers->first[0], registers->first[1], ir_i32(0)};
    index[registers->pipeline->axis] = registers->front;
    registers->cell = stmt_define(block, name, cell_address(registers->builder, index));
}

void registers_fill_windows(RegisterTile *registers, List *block) {
    List *loads = list_new(), *plane = list_new();
    find_plane(registers, plane, "first_cell");
    EACH (Stage, input, registers->pass->inputs)
        for (int element = 0; !input->window->reloaded && element < field_elements(input->field); element++)
            for (int age = input->window->ages[element].oldest; age > input->window->ages[element].newest; age--)
                load_patch(registers, loads, input, element, age, own_patch(registers));
    EACH (Stage, stage, registers->pass->stages)
        EACH (Fetch, fetch, map_get(registers->pipeline->fetches, stage))
            for (int age = fetch->age; age > fetch->age - fetch->carried; age--)
                load_patch(registers, loads, fetch->source, fetch->element, age, fetch->cells);
    if (list_length(loads))
        list_extend(list_extend(block, plane), loads);
}

void registers_load_inputs(RegisterTile *registers, List *block) {
    find_plane(registers, block, "cell");
    EACH (Stage, input, registers->pass->inputs)
        for (int element = 0; !input->window->reloaded && element < field_elements(input->field); element++)
            if (is_held(input, element))
                load_patch(registers, block, input, element, input->window->ages[element].newest, own_patch(registers));
    EACH (Fetch, fetch, registers->pipeline->lasting)
        load_patch(registers, block, fetch->source, fetch->element, 0, fetch->cells);
}

// This hides the rest of memory's latency without a register. Further ahead, lines are evicted before their use.
void registers_prefetch_inputs(RegisterTile *registers, List *block) {
    Expr *end = ir_plus(registers->end, registers->pass->steps == 1 ? registers->pipeline->trail : 0);
    block = stmt_if(block, is_below(ir_plus(registers->front, 1), end))->body;
    block = loop_over(registers, block, (Patch){{0, 0}, {1, registers->pipeline->cells[1]}});
    EACH (Stage, input, registers->pass->inputs)
        for (int element = 0; input->read_inside && element < field_elements(input->field); element++)
            if (is_held(input, element)) {
                int behind = input->lag + input->window->ages[element].newest - 1;
                stmt_do(block, IR_CALL(HELPER_PREFETCH, ir_address(in_memory(registers, input, element, behind, 1))));
            }
}

void registers_run_phases(RegisterTile *registers, List *block, bool interior) {
    int exchanges = 0;
    registers->interior = interior;
    EACH (Phase, phase, registers->pipeline->phases) {
        run_phase(registers, block, exchanges % 2, phase, interior);
        exchanges += list_length(phase->published) > 0;
        if (!registers->step)
            registers_store_outputs(registers, block, phase->stages);
    }
    // Else the next iteration would write the bank that this iteration read last.
    if (exchanges % 2)
        stmt_add(block, (Stmt){.kind = STMT_BARRIER});
}

static void reduce_output(RegisterTile *registers, List *block, const Stage *stage) {
    block = loop_over(registers, block, own_patch(registers));
    Expr *in_row = is_below(plus(registers->first[0], registers->at[0]), registers->builder->extent[0]);
    block = stmt_if(block, both(is_stored(registers, stage), in_row))->body;
    add_to_totals(registers->builder, block, stage->field, whole_cell(registers, stage));
}

void registers_store_outputs(RegisterTile *registers, List *block, const List *stages) {
    EACH (Stage, stage, stages)
        if (stage->field->reduction)
            reduce_output(registers, block, stage);
        else if (stage->output)
            store_output(registers, block, stage);
}

void registers_copy(RegisterTile *registers, List *block, const Stage *to, const Stage *from) {
    block = loop_over(registers, block, own_patch(registers));
    stmt_set(block, whole_cell(registers, to), whole_cell(registers, from));
}
