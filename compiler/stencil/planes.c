// Where a CPU's kernel finds a cell: in a field, or in a ring of the latest planes of a stage.
#include "ir/algebra.h"
#include "kernel/totals.h"
#include "stencil/cpu.h"

// A plane of a field or of a ring, indexed as the box is.
typedef struct {
    const char *name;
    Expr *outermost,
        *step; // if `outermost` holds, the plane is in the field of `ends`; else in `step`'s ring of `kept`
    const Stage *ends, *kept; // the first step reads the fields themselves, and the last writes them
    int offset;
} Plane;

static Expr *in_ring(const PieceSweep *sweep, const Stage *stage, Expr *step, Expr *plane, int element) {
    g_assert(stage);
    const Ring *ring = stage->ring;
    Expr *slot = ring->depths[element] > 1 ? ir_binary(OP_MODULO, plane, ir_i32(ring->depths[element])) : ir_i32(0);
    slot = plus(ir_times(step, ring->depth), slot);
    Expr *start = ir_times(ir_cast(KOSHI_I64, slot), (int64_t)sweep->ring_plane * field_elements(stage->field));
    return ir_address(ir_element(ring->memory, plus(start, sweep->ring_origin)));
}

static Expr *in_field(const PieceSweep *sweep, const Stage *stage, Expr *plane) {
    Builder *builder = sweep->builder;
    KoshiAccess access =
        stage->update ? KOSHI_WRITE : kernel_needs(builder, whole_margin(&sweep->wave, stage->need, sweep->steps));
    Expr *stride = ir_member(sweep->wave.axis == 2 ? BOX_PLANE : BOX_ROW);
    const Symbol *buffer = sweep->skew ? buffer_at_step(sweep, stage, access) : stage_buffer(builder, stage, access);
    EACH (Argument, argument, builder->kernel->arguments)
        argument->has_ghosts |= argument->symbol == buffer && has_ghosts(sweep->pass, stage);
    return ir_address(ir_element(buffer, times(stride, plane)));
}

static Symbol *point_at(const PieceSweep *sweep, const Plane *plane, int element) {
    Expr *index = ir_plus(sweep->index[sweep->wave.axis], plane->offset);
    Expr *field = ir_is(plane->outermost, false) ? NULL : in_field(sweep, plane->ends, index);
    Expr *ring = ir_is(plane->outermost, true) ? NULL : in_ring(sweep, plane->kept, plane->step, index, element);
    Expr *address = field && ring ? ir_select(plane->outermost, field, ring) : field ? field : ring;
    Hint hint = plane->ends == sweep->stage || has_ghosts(sweep->pass, plane->ends) ? HINT_NONE : HINT_READ_ONLY;
    Expr *key = IR_ARRAY(address, ir_i32(hint));
    if (!map_get(sweep->pointers, key))
        map_put(sweep->pointers, key,
                stmt_point(sweep->plane_block, plane->name, plane->ends->field->storage, address, hint));
    return map_get(sweep->pointers, key);
}

static Expr *in_plane(const PieceSweep *sweep, const Plane *plane, int element, const int offset[3]) {
    Expr *volume = ir_select(plane->outermost, ir_member(BOX_VOLUME), ir_int(sweep->ring_plane));
    Expr *address = ir_times(volume, element);
    if (sweep->wave.axis == 2) {
        Expr *row = ir_select(plane->outermost, ir_member(BOX_ROW), sweep->ring_row);
        address = plus(address, times(row, ir_plus(sweep->index[1], offset[1])));
    }
    address = plus(address, ir_cast(KOSHI_I64, sweep->index[0]));
    return element_at_indices(point_at(sweep, plane, element), 1, (Expr *[]){ir_plus(address, offset[0])});
}

Expr *read_key(const Stage *stage, const Expr *load) {
    const Stage *source = stage_source(stage, load);
    return IR_ARRAY(field_load(source->field, (int)load->integer, load->offset, false), ir_i32(source->version));
}

Expr *load_from_plane(const Place *place, const Expr *load) {
    const PieceSweep *sweep = place->data;
    const Symbol *lanes = map_get(sweep->shifted, read_key(sweep->stage, load));
    if (lanes)
        return ir_element(lanes, sweep->lane);
    const Stage *source = stage_source(sweep->stage, load),
                *kept = source->update ? source : pass_output(sweep->pass, source->field);
    int offset = load->offset[sweep->wave.axis];
    int shift[3] = {0};
    shift[sweep->wave.axis] = offset;
    const char *name = offset_name(stage_name(sweep->pass, source), shift);
    Expr *outermost = sweep->skew      ? ir_bool(true)
                      : source->update ? ir_bool(needs_no_ring(source, sweep->steps))
                      : kept           ? sweep->is_first
                                       : ir_bool(true);
    Plane plane = {name, outermost, ir_plus(sweep->step, source->update ? 0 : -1), source, kept, offset};
    return in_plane(sweep, &plane, (int)load->integer, load->offset);
}

static Expr *cell_of_plane(const PieceSweep *sweep, const Plane *plane) {
    List *elements = list_new();
    for (int element = 0; element < field_elements(sweep->stage->field); element++)
        list_add(elements, in_plane(sweep, plane, element, (int[3]){0}));
    return ir_array_of(elements);
}

static bool goes_by_ring(const PieceSweep *sweep) {
    return !sweep->skew && (!sweep->stage->output || sweep->stage->ring->read_within_step);
}

static const Plane *computed_plane(const PieceSweep *sweep) {
    const Stage *stage = sweep->stage;
    Expr *outermost = sweep->skew ? ir_bool(true) : goes_by_ring(sweep) ? ir_bool(false) : sweep->is_last;
    return NEW(Plane, text_format("%s_out", stage->field->name), outermost, sweep->step, stage, stage, 0);
}

Expr *computed_cell(const PieceSweep *sweep) {
    return cell_of_plane(sweep, computed_plane(sweep));
}

// A field that later stages of the same step read from its ring goes there first, and from there to memory.
static void copy_out(PieceSweep *sweep, List *block, const Plane *ring) {
    Expr *own = sweep->is_last;
    for (int axis = 1; axis <= sweep->wave.axis; axis++)
        own = both(own, within(sweep->index[axis], sweep->first[axis], sweep->end[axis]));
    const Plane *field = &(Plane){"stored", ir_bool(true), .ends = sweep->stage};
    block = stmt_if(block, own)->body;
    if (sweep->stage->field->reduction) {
        sweep->index[0] = sweep->first[0];
        add_row_to_totals(sweep->builder, block, sweep->stage->field, cell_of_plane(sweep, ring),
                          minus(sweep->end[0], sweep->first[0]));
        return;
    }
    List *cells = loop_along_row(sweep, block, "ix", sweep->first[0], sweep->end[0]);
    stmt_set(cells, cell_of_plane(sweep, field), cell_of_plane(sweep, ring));
}

static void wrap_cell(PieceSweep *sweep, List *block, const Plane *ring, int element, Expr *to, Expr *from) {
    sweep->index[0] = from;
    Expr *value = in_plane(sweep, ring, element, (int[3]){0});
    sweep->index[0] = to;
    stmt_set(block, in_plane(sweep, ring, element, (int[3]){0}), value);
}

// Copying the few cells that are read beyond each end costs far less than computing a vector of them.
static void wrap_row(PieceSweep *sweep, List *block, const Plane *out) {
    const Stage *stage = sweep->stage;
    Expr *length = sweep->end[0];
    List *copies = list_new();
    for (int element = 0; element < field_elements(stage->field); element++) {
        Reach reach = sweep->skew ? reach_of_readers(sweep->pass, stage, element) : stage->ring->reaches[element];
        for (int k = 1; k <= reach.low[0]; k++)
            wrap_cell(sweep, copies, out, element, ir_i32(-k), ir_plus(length, -k));
        for (int k = 0; k < reach.high[0]; k++)
            wrap_cell(sweep, copies, out, element, ir_plus(length, k), ir_i32(k));
    }
    if (list_length(copies))
        stmt_if(block, sweep->skew ? sweep->wraps : both(sweep->wraps, opposite(out->outermost)))->body = copies;
}

void finish_row(PieceSweep *sweep, List *block) {
    if (!ir_is(sweep->wraps, false))
        wrap_row(sweep, block, computed_plane(sweep));
    if (sweep->stage->output && goes_by_ring(sweep))
        copy_out(sweep, block, computed_plane(sweep));
}
