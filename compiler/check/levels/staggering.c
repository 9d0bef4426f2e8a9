// Finds the fields that a scheme puts on faces, which a transfer would move between levels as though at centres.
//
// If u's update reads v in cells that centre half a cell ahead, and v's reads u half a cell behind, the two lie half a
// cell apart. An upwind scheme also reads to one side, but it reads each field itself to one side too, which damps it
// unless the flow is far slower than the waves.
#include "check/levels/levels.h"

#include <math.h>

// The lowest and highest offsets at which a value is read, on each axis.
typedef struct {
    int low[3], high[3];
} Footprint;

// How one value's update reads another. Values are elements of fields, named by their plain loads.
typedef struct {
    Expr *reader, *read;
    const Assignment *assignment;
    Footprint footprint;
    unsigned sides[3]; // BEHIND, AHEAD or both, of the differences that it takes along each axis
} Reading;

enum { BEHIND = 1, AHEAD = 2 };
enum { MOST_ELEMENTS = 64 }; // only so many elements of a field are looked at, as the work is quadratic

typedef struct {
    const Model *model;
    Map *unshifted;
    Map *by_pair;
    List *readings;
    Map *sources;                 // a value that is not carried -> the Readings of carried values that last made it
    Map *read_whole, *read_later; // the values that are read outside any difference, and by a later call
} Scheme;

static Expr *value_of(const Expr *load) {
    return field_load(load->ref, (int)load->integer, NULL, false);
}

static bool is_carried(const Expr *value) {
    return value->field->carried;
}

static Reading *find_reading(const Scheme *scheme, Expr *reader, Expr *read) {
    return map_get(scheme->by_pair, IR_ARRAY(reader, read));
}

static void widen_footprint(Footprint *footprint, const Footprint *more, const int offset[3]) {
    for (int axis = 0; axis < 3; axis++) {
        footprint->low[axis] = MIN(footprint->low[axis], more->low[axis] + offset[axis]);
        footprint->high[axis] = MAX(footprint->high[axis], more->high[axis] + offset[axis]);
    }
}

static const Footprint nowhere = {{INT_MAX / 2, INT_MAX / 2, INT_MAX / 2}, {INT_MIN / 2, INT_MIN / 2, INT_MIN / 2}};

static Reading *reading_for(Scheme *scheme, const Assignment *assignment, Expr *reader, Expr *read) {
    Reading *reading = find_reading(scheme, reader, read);
    if (!reading) {
        list_add(scheme->readings, reading = NEW(Reading, reader, read, assignment, .footprint = nowhere));
        map_put(scheme->by_pair, IR_ARRAY(reader, read), reading);
    }
    return reading;
}

static unsigned side_of_centre(const Footprint *footprint, int axis) {
    int twice = footprint->low[axis] + footprint->high[axis];
    return twice == 1 ? AHEAD : twice == -1 ? BEHIND : 0;
}

// Only the outermost differences count, as inner differences are a limiter's slopes.
static void note_differences(Scheme *scheme, const Assignment *assignment, Expr *reader, Expr *expr, Map *seen) {
    if (!(expr->varies & VARIES_DATA) || !g_hash_table_add(seen, expr))
        return;
    if (expr->op == OP_LOAD)
        g_hash_table_add(scheme->read_whole, value_of(expr));
    if (!is_difference(scheme->unshifted, expr)) {
        for (int k = 0; k < expr->count; k++)
            note_differences(scheme, assignment, reader, expr->args[k], seen);
        return;
    }
    List *loads = ir_find(expr, OP_LOAD);
    Map *footprints = map_new();
    EACH (Expr, load, loads) {
        if (!map_get(footprints, value_of(load)))
            map_put(footprints, value_of(load), arena_copy(&nowhere, sizeof nowhere));
        widen_footprint(map_get(footprints, value_of(load)), &(Footprint){0}, load->offset);
    }
    EACH (Expr, load, loads)
        for (int axis = 0; axis < 3; axis++)
            reading_for(scheme, assignment, reader, value_of(load))->sides[axis] |=
                side_of_centre(map_get(footprints, value_of(load)), axis);
}

// A stage or a flux that is stored within the step stands for the carried values that it was made from.
static void note_update(Scheme *scheme, const Assignment *assignment, int element) {
    Expr *reader = field_load(assignment->field, element, NULL, false), *value = assignment->written->args[element];
    List *sources = list_new();
    EACH (Expr, load, ir_find(value, OP_LOAD)) {
        Reading *direct = reading_for(scheme, assignment, reader, value_of(load));
        widen_footprint(&direct->footprint, &(Footprint){0}, load->offset);
        if (!load->primed)
            g_hash_table_add(scheme->read_later, direct->read);
        if (is_carried(load))
            list_add_once(sources, direct);
        EACH (Reading, source, map_get(scheme->sources, direct->read)) {
            Reading *indirect = reading_for(scheme, assignment, reader, source->read);
            Footprint footprint = source->footprint;
            widen_footprint(&indirect->footprint, &footprint, load->offset);
            list_add_once(sources, indirect);
        }
    }
    note_differences(scheme, assignment, reader, value, map_new());
    if (!is_carried(reader))
        map_put(scheme->sources, reader, sources);
}

static unsigned side_of(const Reading *reading, int axis) {
    unsigned side = reading ? side_of_centre(&reading->footprint, axis) : 0;
    return side || !reading || reading->sides[axis] == (BEHIND | AHEAD) ? side : reading->sides[axis];
}

// How much an update changes with the neighbour that it leans to, in the initial state. NaN if that is not known.
static double gain_of(const Scheme *scheme, const Reading *reading, int axis, double place) {
    int offset[3] = {0};
    offset[axis] = side_of(reading, axis) == AHEAD ? 1 : -1;
    double start = value_at_start(scheme->model, reading->read, place), nudge = 1e-6 * (start == 0 ? 1 : start);
    Expr *update = reading->assignment->written->args[reading->reader->integer], *nudged = update;
    for (int primed = 0; primed < 2; primed++)
        nudged = ir_substitute(nudged, field_load(reading->read->ref, (int)reading->read->integer, offset, primed),
                               ir_real(start + nudge));
    return nudged == update ? NAN
                            : value_at_start(scheme->model, ir_binary(OP_SUBTRACT, nudged, update), place) / nudge;
}

static bool are_upwinded(const Scheme *scheme, const Reading *there, const Reading *back, int axis) {
    enum { PLACES = 16 };
    const double least_speed = 0.03; // of the flow, over that of the waves
    const Reading *a = find_reading(scheme, there->reader, there->reader),
                  *b = find_reading(scheme, back->reader, back->reader);
    for (int k = 0; side_of(a, axis) && side_of(b, axis) && k < PLACES; k++) {
        double place = (k + 0.5) / PLACES, flow = gain_of(scheme, a, axis, place) * gain_of(scheme, b, axis, place);
        double waves = gain_of(scheme, there, axis, place) * gain_of(scheme, back, axis, place);
        if (!(fabs(flow) < least_speed * least_speed * fabs(waves)))
            return true;
    }
    return false;
}

static bool lie_apart(const Scheme *scheme, const Reading *reading, int axis) {
    const Reading *back = find_reading(scheme, reading->read, reading->reader);
    return side_of(reading, axis) + side_of(back, axis) == BEHIND + AHEAD && !are_upwinded(scheme, reading, back, axis);
}

static const char *name_of(const Expr *value) {
    const Field *field = value->ref;
    return field->shape.rank == 1 ? text_format("%s[%d]", field->name, (int)value->integer) : field->name;
}

// A value in the centre lies apart from others on more axes than a value on a face does. A tie chooses the high
// faces, as `divergence` has them.
static int centrality(const Scheme *scheme, const Reading *of, int axis) {
    unsigned axes = 0;
    EACH (Reading, reading, scheme->readings)
        for (int other = 0; reading->reader == of->reader && other < 3; other++)
            axes |= (unsigned)lie_apart(scheme, reading, other) << other;
    return 2 * __builtin_popcount(axes) + (side_of(of, axis) == BEHIND);
}

static void refuse_state(Checker *checker, const Scheme *scheme, const Reading *reading, int axis) {
    const Reading *back = find_reading(scheme, reading->read, reading->reader);
    const Reading *face = centrality(scheme, reading, axis) < centrality(scheme, back, axis) ? reading : back;
    forbid_on_levels(checker, ir_bool(true), face->assignment->span,
                     text_format("'%s' is staggered: it lies on faces, half a cell along %s from '%s', and a refined "
                                 "grid can move only values at centres between levels; keep all fields at centres, as "
                                 "a finite-volume scheme does, or remove the refine block",
                                 name_of(face->reader), axis_names[axis], name_of(face->read)));
}

static bool assigns(const Model *model, const Stmt *stmt, const Field *field) {
    return stmt->kind == STMT_STENCIL && map_get(uses_of_one(model, stmt).writes, field);
}

static bool can_precede(const Stmt *earlier, const Stmt *call) {
    return earlier->kind == STMT_STENCIL && earlier->timed == call->timed && earlier->value == call->value &&
           earlier->limit == call->limit && earlier->ref != call->ref;
}

// Calls the writer of a flux again, just before the reader at `at`, if it would give the same values there.
static bool repeat_writer(const Model *model, List *block, int at, const Field *flux) {
    Stmt *reader = list_at(block, at);
    List *between = list_new();
    for (int k = at - 1; k >= 0; k--) {
        const Stmt *stmt = list_at(block, k);
        if (!assigns(model, stmt, flux)) {
            g_ptr_array_insert(between, 0, (Stmt *)stmt);
            continue;
        }
        Uses writer = uses_of_one(model, stmt), others = uses_of(model, between);
        if (!can_precede(stmt, reader) || list_length(stmt->stencil->prelude) || others.is_fixed ||
            sets_meet(writer.reads, writer.writes) || sets_meet(writer.reads, others.writes) ||
            sets_meet(writer.writes, others.writes))
            return false;
        Stmt *again = arena_copy(stmt, sizeof *stmt);
        again->hint = reader->hint;
        reader->hint = HINT_SAME_STEP;
        g_ptr_array_insert(block, at, again);
        return true;
    }
    return false;
}

// Within one step a flux is computed in the halos too, so it is never moved. False if a call that reads it can't be
// joined to the call that assigns it.
static bool join_to_writers(const Model *model, List *block, const Field *flux) {
    bool joined = true;
    for (int k = 0; k < list_length(block); k++) {
        const Stmt *stmt = list_at(block, k);
        joined &= join_to_writers(model, stmt->body, flux);
        joined &= join_to_writers(model, stmt->otherwise, flux);
        bool found = stmt->kind != STMT_STENCIL || !map_get(uses_of_one(model, stmt).reads, flux);
        for (int at = k; !found && at > 0 && can_precede(list_at(block, at - 1), stmt); at--) {
            ((Stmt *)list_at(block, at))->hint = HINT_SAME_STEP;
            found = assigns(model, list_at(block, at - 1), flux);
        }
        joined &= found || repeat_writer(model, block, k, flux);
    }
    return joined;
}

// Subcycling joins the calls of a step anyway.
static void keep_flux_in_step(Checker *checker, const Reading *reading, int axis) {
    const Model *model = checker->model;
    if (ir_is(steps_by_level(model->refinement), true) ||
        (model->run && join_to_writers(model, model->run, reading->reader->ref)))
        return;
    forbid_on_levels(checker, ir_unary(OP_NOT, steps_by_level(model->refinement)), reading->assignment->span,
                     text_format("'%s' lies on faces, half a cell along %s from '%s', and a refined grid can move only "
                                 "values at centres between levels; assign it in the stencil that reads it, or in the "
                                 "call just before that",
                                 name_of(reading->reader), axis_names[axis], name_of(reading->read)));
}

static bool is_stored_flux(const Scheme *scheme, Expr *value) {
    return !is_carried(value) && map_get(scheme->read_later, value) && !map_get(scheme->read_whole, value);
}

void refuse_fields_on_faces(Checker *checker) {
    const Model *model = checker->model;
    Scheme scheme = {model, map_new(), map_new(), list_new(), map_new(), map_new(), map_new()};
    EACH (Assignment, assignment, model->run ? assignments_in(model->run) : all_assignments(model))
        for (int element = 0; element < MIN(assignment->written->count, MOST_ELEMENTS); element++)
            note_update(&scheme, assignment, element);
    Map *fluxes = map_new();
    EACH (Reading, reading, scheme.readings)
        for (int axis = 0; is_carried(reading->read) && axis < model->grid.dims; axis++) {
            if (!lie_apart(&scheme, reading, axis))
                continue;
            if (is_carried(reading->reader)) {
                refuse_state(checker, &scheme, reading, axis);
                return;
            }
            if (is_stored_flux(&scheme, reading->reader) && g_hash_table_add(fluxes, (void *)reading->reader->ref))
                keep_flux_in_step(checker, reading, axis);
        }
}
