// Overlapped tiles in local memory (Tanida et al. 2012). A work-group computes each stage on its tile and as much
// of a rim as later stages read, so a whole pass is one kernel and only its last values reach global memory.
#include "stencil/tiled.h"

#include "ir/algebra.h"
#include "kernel/totals.h"
#include "stencil/shared.h"

#include <math.h>

typedef struct {
    Builder *builder;
    Pass *pass;
    const int *tile;
    const TileHome *home; // NULL in a box
    Reach overhang;       // of the cells that it stores, beyond the box
    Expr *corner[3], *interior;
    int first_item; // which takes the stage's first cell
    const Stage *stage;
    Expr *local[3]; // the cell, counted from the corner
} Tiling;

static bool is_read_twice(const Pass *pass, const Stage *input) {
    Map *offsets = map_new();
    EACH (Stage, stage, pass->stages)
        EACH (Expr, load, stage_loads(stage, true)) {
            const Expr *other = stage_source(stage, load) == input ? map_get(offsets, ir_int(load->integer)) : load;
            if (other && other != load)
                return true;
            if (!other)
                map_put(offsets, ir_int(load->integer), load);
        }
    return false;
}

int tile_cells(const int tile[3], Reach rim) {
    int cells = 1;
    for (int axis = 0; axis < 3; axis++)
        cells = (int)MIN((int64_t)cells * (tile[axis] + rim.low[axis] + rim.high[axis]), 1 << 24);
    return cells;
}

static bool can_hold(const LocalTile *local_tile, const Stage *stage) {
    const Field *own = local_tile->owner->field, *field = stage->field;
    Reach both = reach_union(local_tile->rim, stage->need);
    return holds_terms(own) && own->storage == field->storage && own->shape.rank == field->shape.rank &&
           field_elements(own) >= field_elements(field) && !memcmp(&both, &local_tile->rim, sizeof both);
}

// The smallest that suits the terms, and that no stage from `first` on reads or writes.
static LocalTile *spare_tile(const Pass *pass, const List *local_tiles, const Stage *stage, const Stage *first) {
    List *busy = list_new();
    for (int k = MAX(list_find(pass->stages, first), 0); k < list_length(pass->stages); k++) {
        const Stage *later = list_at(pass->stages, k);
        list_add(busy, later->local_tile);
        EACH (Expr, load, stage_loads(later, false))
            list_add_once(busy, stage_source(later, load)->local_tile);
    }
    LocalTile *spare = NULL;
    EACH (LocalTile, local_tile, local_tiles)
        if (can_hold(local_tile, stage) && list_find(busy, local_tile) < 0 &&
            (!spare || field_elements(local_tile->owner->field) < field_elements(spare->owner->field)))
            spare = local_tile;
    return spare;
}

List *assign_local_tiles(Pass *pass, bool with_inputs) {
    Map *by_field = map_new();
    List *local_tiles = list_new(), *unfenced = list_new();
    EACH (Stage, stage, inputs_and_stages(pass))
        stage->local_tile = NULL;
    EACH (Stage, stage, inputs_and_stages(pass)) {
        if (stage->update && needs_barrier(stage, unfenced))
            list_truncate(unfenced, 0);
        if (stage->update)
            list_add(unfenced, stage);
        if (stage->update ? !stage->read : !with_inputs || !is_read_twice(pass, stage))
            continue;
        LocalTile *local_tile = holds_terms(stage->field) ? spare_tile(pass, local_tiles, stage, list_at(unfenced, 0))
                                                          : map_get(by_field, stage->field);
        if (!local_tile)
            list_add(local_tiles, local_tile = NEW(LocalTile, .owner = stage));
        map_put(by_field, stage->field, stage->local_tile = local_tile);
        local_tile->rim = reach_union(local_tile->rim, stage->need);
        local_tile->used[array_number(stage)] = true;
    }
    return local_tiles;
}

int64_t local_bytes_of(const List *local_tiles, const int tile[3]) {
    int64_t bytes = 0;
    EACH (LocalTile, local_tile, local_tiles) {
        const Field *field = local_tile->owner->field;
        bytes += (int64_t)(local_tile->used[0] + local_tile->used[1]) * tile_cells(tile, local_tile->rim) *
                     field_elements(field) * type_bytes(register_type(field)) +
                 32;
    }
    return bytes;
}

static bool fits_local_memory(Pass *pass, const int tile[3], int limit) {
    return local_bytes_of(assign_local_tiles(pass, true), tile) <= limit ||
           local_bytes_of(assign_local_tiles(pass, false), tile) <= limit;
}

bool halve_longest(int tile[3]) {
    int axis = tile[2] > 1 && tile[2] >= tile[1] ? 2 : tile[1] * 2 >= tile[0] && tile[1] > 1 ? 1 : 0;
    bool can = tile[axis] > 1;
    tile[axis] = MAX(tile[axis] / 2, 1);
    return can;
}

static bool computes_rims(const Pass *pass) {
    return pass->steps > 1 || tile_cells((int[]){1, 1, 1}, pass_margin(pass, false)) > 1;
}

// Most of a rim comes from the cache, as a neighbour reads it at about the same time. A row ends in a partial sector.
static double bytes_for_rims(const Pass *pass, const int tile[3]) {
    enum { SECTOR = 32 };
    Reach rim = pass_margin(pass, false), across = rim;
    across.low[0] = across.high[0] = 0;
    double bytes = 0, rows = (double)tile_cells(tile, across) / tile_cells(tile, (Reach){0});
    EACH (Stage, input, computes_rims(pass) ? pass->inputs : NULL) {
        double size = type_bytes(input->field->storage), row = size * (tile[0] + rim.low[0] + rim.high[0]) + SECTOR;
        bytes += 0.3 * field_elements(input->field) * (rows * row / tile[0] - size);
    }
    return bytes;
}

static double tiled_seconds(const Program *program, const Pass *pass, const int tile[3]) {
    enum { INDEXING = 14, ACCESS = 3 }; // instructions; an access to local memory or the cache takes several slots
    double own = tile_cells(tile, (Reach){0}), instructions = 0;
    EACH (Stage, stage, pass->stages)
        instructions += (stage->update->operations * issuing_factor(stage->update->operations) + INDEXING +
                         ACCESS * (list_length(stage_loads(stage, true)) + field_elements(stage->field))) *
                        (tile_cells(tile, stage->need) / own);
    double waste = pass->steps > 1 ? 1.15 : 1.05; // of the memory's bandwidth
    EACH (Stage, input, pass->inputs)
        if (input->local_tile) {
            waste = pass->steps > 1 ? 1.15 : 1.25;
            instructions +=
                (INDEXING + 2 * ACCESS * field_elements(input->field)) * (tile_cells(tile, input->need) / own);
        }
    // Only the large levels of a refined grid take passes.
    double cells = pass->grid->kind == DOMAIN_FOREST ? 1e7 : likely_cells(pass->grid);
    double busy = fmin(cells / own / (2 * program->target.units), 1);
    // While the later stages of a pass compute, a group has no loads in flight.
    double unhidden = gpu_seconds(program, 0, 0.2 * instructions * cells, busy) - gpu_seconds(program, 0, 0, busy);
    double seconds =
        gpu_seconds(program, waste * (pass->bytes + bytes_for_rims(pass, tile)) * cells, instructions * cells, busy);
    double starting = pass->grid->kind == DOMAIN_BOX ? seconds_to_start(program, cells / own) : 0;
    return fmax(seconds + (computes_rims(pass) ? unhidden : 0), starting) / cells / pass->steps;
}

// Long rows suit memory, unless they overhang the grid or put most tiles at a wall.
static int row_width(const Pass *pass, int group) {
    int64_t cells = pass->grid->likely_size[0], width = group, least = pass->edge[0] || pass->edge[1] ? 8 : 1;
    while (width > 32 && width % 2 == 0 && (least * width > cells || 32 * ((width - cells % width) % width) > cells))
        width /= 2;
    return (int)width;
}

double fit_tiles(const Program *program, Pass *pass, Schedule *schedule) {
    static const int shapes[3][3] = {{1024, 1, 1}, {64, 16, 1}, {32, 8, 4}};
    int dims = pass->grid->dims, *tile = schedule->tile, limit = program->target.local_bytes;
    bool fixed = tile[0], has_group = schedule->group[0];
    schedule->group[0] =
        schedule->group[0] ? schedule->group[0] * MAX(schedule->group[1], 1) : MIN(256, program->target.largest_group);
    schedule->group[1] = 0;
    for (int axis = 0; axis < 3; axis++)
        tile[axis] = axis < dims && tile[axis] ? tile[axis] : shapes[dims - 1][axis];
    // With nothing to share, a cell a work-item keeps the most loads in flight.
    if (!fixed && !list_length(assign_local_tiles(pass, true))) {
        tile[0] = dims == 1 ? schedule->group[0] : row_width(pass, schedule->group[0]);
        tile[1] = MAX(schedule->group[0] / tile[0], 1);
        tile[2] = 1;
    } else if (!fixed && dims == 3 && pass_margin(pass, true).low[1] > 2) {
        tile[1] *= 2; // so wide a rim outweighs the tile, even if only the cache can then hold it
    }
    while (!fits_local_memory(pass, tile, limit))
        if (fixed || !halve_longest(tile))
            return INFINITY;
    // A grid with too few tiles to fill the device gets its warps from larger groups.
    bool has_few_tiles = likely_cells(pass->grid) <= 2.0 * program->target.units * tile_cells(tile, (Reach){0});
    if (!has_group && has_few_tiles && pass->grid->kind == DOMAIN_BOX && tile_cells(tile, (Reach){0}) >= 1024)
        schedule->group[0] = MIN(512, program->target.largest_group);
    return schedule->group[0] > program->target.largest_group ? INFINITY : tiled_seconds(program, pass, tile);
}

static Expr *in_local_memory(const Tiling *tiling, const Stage *stage, int element, const int offset[3]) {
    const LocalTile *local_tile = stage->local_tile;
    Expr *indices[4];
    int count = 0;
    if (stage->field->shape.rank)
        indices[count++] = ir_i32(element);
    for (int axis = tiling->builder->grid->dims - 1; axis >= 0; axis--)
        indices[count++] = ir_plus(tiling->local[axis], local_tile->rim.low[axis] + (offset ? offset[axis] : 0));
    return element_at_indices(local_tile->arrays[array_number(stage)], count, indices);
}

// Tiles with nothing to share are long rows, which would all lie at a side. Wrapping only x costs little.
static bool wraps_everywhere(const Tiling *tiling, int axis) {
    return axis == 0 && tiling->pass->steps == 1;
}

static Reach beyond_box(const Tiling *tiling, Reach beyond_tile) {
    return grown_by_steps(beyond_tile, tiling->overhang, 2);
}

static bool wraps(const Tiling *tiling, Reach reach, int axis) {
    return !tiling->home && tiling->builder->grid->periodic[axis] && (reach.low[axis] > 0 || reach.high[axis] > 0);
}

// A load beyond a periodic side goes to the far side itself. Filling the halo along x would cost a sector a value.
static Expr *input_address(const Place *place, int element, const int offset[3]) {
    const Tiling *tiling = place->data;
    Reach reach = offset ? reach_shifted(beyond_box(tiling, tiling->stage->need), offset)
                         : beyond_box(tiling, tiling->stage->need);
    Builder *builder = place->builder;
    Expr *index[3];
    int rest[3] = {0};
    for (int axis = 0; axis < 3; axis++) {
        int by = offset ? offset[axis] : 0;
        bool wrapped = wraps(tiling, reach, axis) && (!place->interior || wraps_everywhere(tiling, axis));
        rest[axis] = wrapped ? 0 : by;
        index[axis] = wrapped ? ir_named(IR_CALL(HELPER_WRAPPED, ir_plus(place->index[axis], by), builder->extent[axis],
                                                 ir_member_at(BOX_CELLS, axis)),
                                         text_format("wrapped_%s", axis_names[axis]))
                              : place->index[axis];
    }
    bool moved = memcmp(index, place->index, sizeof index) != 0;
    return offset_address(moved ? cell_address(builder, index) : place->address, rest, element);
}

static Expr *in_memory(const Place *place, const Stage *stage, int element, const int offset[3]) {
    const Tiling *tiling = place->data;
    if (tiling->home)
        return tiling->home->cell(place, stage, element, offset, tiling->home->data);
    Builder *builder = place->builder;
    const Symbol *buffer = stage_buffer(
        builder, stage,
        stage->update ? KOSHI_WRITE : MIN(kernel_needs(builder, beyond_box(tiling, stage->need)), KOSHI_READ_BESIDE));
    Expr *address =
        stage->update ? offset_address(place->address, offset, element) : input_address(place, element, offset);
    return element_at_indices(buffer, 1, &address);
}

static bool reads_across_a_period(const Tiling *tiling, const Stage *stage) {
    EACH (Expr, load, stage_loads(stage, false)) {
        const Stage *source = stage_source(stage, load);
        for (int axis = 0; !source->local_tile && axis < 3; axis++)
            if (wraps(tiling, beyond_box(tiling, source->need), axis) && !wraps_everywhere(tiling, axis))
                return true;
    }
    return false;
}

static Expr *load_in_tile(const Place *place, const Expr *load) {
    const Tiling *tiling = place->data;
    const Stage *source = stage_source(tiling->stage, load);
    return source->local_tile ? in_local_memory(tiling, source, (int)load->integer, load->offset)
                              : in_memory(place, source, (int)load->integer, load->offset);
}

static Expr *all_elements(const Place *place, const Stage *stage, bool in_tile) {
    List *elements = list_new();
    for (int element = 0; element < field_elements(stage->field); element++)
        list_add(elements,
                 in_tile ? in_local_memory(place->data, stage, element, NULL) : in_memory(place, stage, element, NULL));
    return ir_array_of(elements);
}

// The group's work-items share out the cells of the tile and the stage's rim. Gives the block for one cell.
static List *loop_over_tile(Tiling *tiling, List *block, Place *place, Expr **own) {
    Builder *builder = tiling->builder;
    Reach rim = tiling->stage->need;
    Expr *first = kernel_id(HELPER_LOCAL_ID, 0), *group = ir_i32(builder->kernel->group[0]);
    if (tiling->first_item)
        first = ir_binary(OP_MODULO, ir_plus(first, group->integer - tiling->first_item), group);
    Stmt *loop = stmt_for(block, "slot", first, ir_i32(tile_cells(tiling->tile, rim)), group);
    Expr *rest = ir_symbol(loop->symbol), *needed = ir_bool(true);
    *own = ir_bool(true);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        int width = tiling->tile[axis] + rim.low[axis] + rim.high[axis];
        Expr *above = axis + 1 < builder->grid->dims ? over(rest, ir_i32(width)) : ir_i32(0);
        Expr *local = ir_plus(minus(rest, ir_times(above, width)), -rim.low[axis]);
        local = tiling->local[axis] = stmt_define(loop->body, text_format("%c", 'i' + axis), local);
        place->index[axis] =
            stmt_define(loop->body, text_format("i%s", axis_names[axis]), plus(tiling->corner[axis], local));
        Expr *extent = ir_plus(builder->extent[axis], tiling->overhang.high[axis]);
        needed = both(needed, is_below(place->index[axis], ir_plus(extent, rim.high[axis])));
        if (rim.low[axis] || rim.high[axis])
            *own = both(
                *own, both(within(local, ir_i32(0), ir_i32(tiling->tile[axis])), is_below(place->index[axis], extent)));
        rest = above;
    }
    List *body = stmt_if(loop->body, needed)->body;
    place->address = tiling->home ? NULL : stmt_define(body, "cell", cell_address(builder, place->index));
    return body;
}

static void build_stage(Tiling *tiling, List *block, bool interior) {
    const Stage *stage = tiling->stage;
    Place place = {
        tiling->builder, {ir_i32(0), ir_i32(0), ir_i32(0)}, NULL, ir_i32(stage->step), interior, load_in_tile,
        .data = tiling};
    Expr *own;
    List *body = loop_over_tile(tiling, block, &place, &own);
    if (!stage->update) {
        stmt_set(body, all_elements(&place, stage, true), all_elements(&place, stage, false));
        return;
    }
    Builder *builder = tiling->builder;
    // A fault that is kept until the kernel ends costs a large stencil a quarter more registers.
    if (!ir_is(stage->update->code.fault, 0))
        builder->fault = stmt_variable(body, "fault", KOSHI_I32);
    Expr *counts = tiling->home ? both(own, tiling->home->is_right) : own;
    if (stage->overwrites) // The fault may read what is overwritten.
        stage_fault(stage, &place, body, counts);
    if (stage->field->reduction)
        add_to_totals(builder, body, stage->field, stage_values(stage, &place));
    else if (stage->local_tile || stage->output)
        stmt_set(body, all_elements(&place, stage, stage->local_tile), stage_values(stage, &place));
    if (!stage->overwrites)
        stage_fault(stage, &place, body, counts);
    if (stage->local_tile && stage->output)
        stmt_set(stmt_if(body, own)->body, all_elements(&place, stage, false), all_elements(&place, stage, true));
    report_fault(builder, body);
}

static void declare_arrays(const Tiling *tiling, const Stage *stage) {
    LocalTile *local_tile = stage->local_tile;
    if (!local_tile || local_tile->arrays[array_number(stage)])
        return;
    KoshiShape shape = {0};
    if (stage->field->shape.rank)
        shape.length[shape.rank++] = field_elements(stage->field);
    for (int axis = tiling->builder->grid->dims - 1; axis >= 0; axis--)
        shape.length[shape.rank++] = tiling->tile[axis] + local_tile->rim.low[axis] + local_tile->rim.high[axis];
    const char *parity = holds_terms(stage->field) ? "" : stage->version % 2 ? "_odd" : "_even";
    const char *name = text_format("%s%s", stage->field->name, parity);
    local_tile->arrays[array_number(stage)] = symbol_new(name, SYMBOL_LOCAL, register_type(stage->field), shape);
    stmt_add(tiling->builder->head, (Stmt){STMT_SHARE, .symbol = local_tile->arrays[array_number(stage)]});
}

// A box that is only part of an axis has a halo there.
static Expr *stays_unwrapped(const Tiling *tiling, int axis, Reach read) {
    Expr *extent = tiling->builder->extent[axis];
    return either(is_below(extent, ir_member_at(BOX_CELLS, axis)),
                  within(tiling->corner[axis], ir_i32(read.low[axis]),
                         ir_plus(extent, 1 - tiling->tile[axis] - read.high[axis])));
}

static void find_tile(Tiling *tiling) {
    Builder *builder = tiling->builder;
    Reach rim = pass_margin(tiling->pass, false), farthest = beyond_box(tiling, rim),
          read = pass_margin(tiling->pass, true);
    Expr *clear = tiling->pass->steps > 1 ? is_equal(ir_member(WORK_FIRST_STEP), ir_i32(0)) : ir_bool(true);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        Expr *corner =
            stmt_define(builder->body, text_format("%s0", axis_names[axis]),
                        tiling->home ? tiling->home->corner[axis]
                                     : ir_plus(ir_times(kernel_id(HELPER_GROUP_ID, axis), tiling->tile[axis]),
                                               -tiling->overhang.low[axis]));
        tiling->corner[axis] = corner;
        clear = both(clear, is_clear(builder, tiling->pass, axis, ir_plus(corner, -rim.low[axis]),
                                     ir_plus(corner, tiling->tile[axis] + rim.high[axis])));
        if (wraps(tiling, beyond_box(tiling, read), axis) && !wraps_everywhere(tiling, axis))
            clear = both(clear, stays_unwrapped(tiling, axis, read));
        farthest.low[axis] += tiling->pass->reach.low[axis];
        farthest.high[axis] += tiling->pass->reach.high[axis];
    }
    kernel_touches(builder, farthest);
    tiling->interior = stmt_define(builder->body, "interior", clear);
}

// Only terms skip a barrier, as an assignment may store over what an earlier stage reads.
bool needs_barrier(const Stage *stage, const List *unfenced) {
    EACH (Stage, earlier, unfenced)
        if (!holds_terms(stage->field) || earlier->step != stage->step)
            return true;
    EACH (Expr, load, stage_loads(stage, false))
        if (list_find(unfenced, stage_source(stage, load)) >= 0)
            return true;
    return false;
}

// Between barriers, each stage starts at the warp after the one that took the last cell of the stage before.
static void take_turn(Tiling *tiling, List *unfenced, const Stage *stage) {
    int items = 0;
    EACH (Stage, earlier, holds_terms(stage->field) ? unfenced : NULL)
        items += round_up(tile_cells(tiling->tile, earlier->need), WARP);
    tiling->first_item = items % tiling->builder->kernel->group[0];
    list_add(unfenced, stage);
    declare_arrays(tiling, tiling->stage = stage);
}

void build_tiles_in(Builder *builder, Pass *pass, const Schedule *schedule, const TileHome *home) {
    Tiling tiling = {.builder = builder, .pass = pass, .tile = schedule->tile, .home = home};
    EACH (Stage, stage, pass->stages)
        tiling.overhang = reach_union(tiling.overhang, stage->field->rim);
    for (int axis = 0; axis < 3; axis++)
        builder->kernel->overhang[axis] = tiling.overhang.low[axis] + tiling.overhang.high[axis];
    builder->kernel->group[0] = schedule->group[0];
    builder->wraps_rows =
        !home && builder->grid->periodic[0] && wraps_everywhere(&tiling, 0) && !builder->kernel->overhang[0];
    fits_local_memory(pass, schedule->tile, builder->program->target.local_bytes);
    find_tile(&tiling);
    List *unfenced = list_new();
    EACH (Stage, input, pass->inputs)
        if (input->local_tile) {
            take_turn(&tiling, unfenced, input);
            build_stage(&tiling, builder->body, false);
        }
    bool shares = list_length(unfenced);
    EACH (Stage, stage, pass->stages) {
        if (shares && needs_barrier(stage, unfenced)) {
            stmt_add(builder->body, (Stmt){.kind = STMT_BARRIER});
            list_truncate(unfenced, 0);
        }
        take_turn(&tiling, unfenced, stage);
        describe_stage(builder->body, pass, stage);
        bool differs = stage->skippable || stage->update->has_edge_values || reads_across_a_period(&tiling, stage);
        Stmt *branch = differs && tiling.interior->op != OP_CONST ? stmt_if(builder->body, tiling.interior) : NULL;
        if (branch)
            build_stage(&tiling, branch->body, true);
        build_stage(&tiling, branch ? branch->otherwise : builder->body, false);
        shares |= stage->local_tile != NULL;
    }
}

static Pass *tiled_pass(const Region *region, const Schedule *schedule) {
    Pass *pass = pass_new(region->over, region->updates, schedule->steps);
    read_zeros_from_padding(pass, schedule);
    if (schedule->inplace != NO) {
        trade_buffers(pass);
        plan_overwriting(pass, reads_before_storing);
    }
    return pass;
}

static double fit_tiled(const Program *program, const Region *region, Schedule *schedule) {
    Pass *pass = tiled_pass(region, schedule);
    return keeps_terms(region->updates) ? fit_heavy_tiles(program, pass, schedule, region->over->likely_size)
                                        : fit_tiles(program, pass, schedule);
}

static Kernel *build_tiled(Program *program, Region *region, const Schedule *schedule) {
    Pass *pass = tiled_pass(region, schedule);
    Builder *builder = begin_fused(program, region, pass, schedule);
    memcpy(builder->kernel->tile, schedule->tile, sizeof schedule->tile);
    build_tiles_in(builder, pass, schedule, NULL);
    return kernel_end(builder);
}

static const Option options[] = {{OPTION_STEPS},   {OPTION_TILE},    {OPTION_GROUP},
                                 {OPTION_HOIST},   {OPTION_TERMS},   {OPTION_FISSION},
                                 {OPTION_INPLACE}, {OPTION_INITIAL}, {0}};

const Scheduler tiled_scheduler = {"tiled",        1 << TASK_ASSIGN,   DOMAIN_BOX,       ON_GPU,
                                   options,        fit_tiled,          build_tiled,      report_gpu_misfit,
                                   STEPS_UNROLLED, .hoist = GPU_HOIST, .overhangs = true};
