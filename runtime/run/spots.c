// Chooses the spots, and reads fields there. Calls that are still queued are left so, to keep a pass whole.
#include "run/spots.h"

// A uniform grid gives its evenly spread spots in one strided copy. A refined one takes a copy for each, as does an
// extreme.
enum {
    MOST_SPOTS = 2048,
    SPOTS_ON_A_LARGE_GRID = 128,
    MOST_SPOTS_ON_LEAVES = 32,
    MOST_EXTREMES = 24,
    STRIDES_TRIED = 32
};

static KoshiCell cell_at_offset(const KoshiBox *box, int64_t offset) {
    int64_t rest = offset % box->plane, index[3] = {rest % box->row, rest / box->row, offset / box->plane};
    KoshiCell cell = {0};
    for (int axis = 0; axis < 3; axis++) {
        cell.index[axis] = box->origin[axis] + index[axis];
        cell.leaf = index[axis] < box->extent[axis] ? cell.leaf : -1;
    }
    return cell;
}

// The least distance between two spots, as a share of the box.
static double spacing_of(const KoshiBox *box, int64_t stride, int64_t span) {
    double least = 1;
    for (int64_t offset = stride; offset < span && offset < span / 8 + box->plane; offset += stride) {
        double x = remainder((double)offset, (double)box->row), rows = (double)offset - x;
        double y = remainder(rows, (double)box->plane), z = (rows - y) / (double)box->plane;
        least = fmin(least, fmax(fmax(fabs(x) / box->extent[0], fabs(y) / (double)box->row / box->extent[1]),
                                 z / box->extent[2]));
    }
    return least;
}

// A stride that nearly divides a row would put all the spots in a few columns.
static int64_t even_stride(const KoshiBox *box, int64_t span, int64_t most) {
    int64_t least = (span + most - 1) / most, best = least;
    double widest = 0;
    for (int64_t k = 0; least > 1 && k < koshi_min_int(STRIDES_TRIED, least); k++) {
        int64_t stride = least + k + k * k * (least / (4L * STRIDES_TRIED * STRIDES_TRIED));
        double spacing = spacing_of(box, stride, span);
        best = spacing > widest ? stride : best;
        widest = fmax(widest, spacing);
    }
    return best;
}

// A spot stays in its place when the mesh changes.
static KoshiCell cell_on_leaf(const KoshiRun *run, KoshiCell before) {
    double place[3] = {0};
    for (int axis = 0; axis < run->grid->dims && axis < 3; axis++)
        place[axis] = ldexp((double)before.index[axis] + 0.5, -before.level) / (double)run->grid->cells[axis];
    KoshiCell cell = run->layout->first_cell_of_leaf(run, place);
    for (int axis = 0; axis < 3; axis++)
        cell.index[axis] = (int64_t)ldexp(place[axis] * (double)run->grid->cells[axis], cell.level);
    return cell;
}

// Multiples of irrational numbers fill a cube evenly.
static KoshiCell scattered_cell(const KoshiRun *run, int spot) {
    const double turns[3] = {1.0 / MOST_SPOTS_ON_LEAVES, (sqrt(5) - 1) / 2, sqrt(2) - 1};
    KoshiCell cell = {0};
    for (int axis = 0; axis < 3; axis++)
        cell.index[axis] = (int64_t)(fmod((spot + 0.5) * turns[axis], 1) * (double)run->grid->cells[axis]);
    return cell;
}

static void spread_spots(KoshiRun *run, KoshiSpots *spots) {
    const KoshiBox *box = &run->box;
    int64_t span = (box->extent[2] - 1) * box->plane + (box->extent[1] - 1) * box->row + box->extent[0];
    spots->is_large = !run->model->refinement && span >= KOSHI_SMALL_GRID;
    spots->stride =
        run->model->refinement ? 0 : even_stride(box, span, spots->is_large ? SPOTS_ON_A_LARGE_GRID : MOST_SPOTS);
    spots->count = spots->spread = spots->stride ? (int)koshi_max_int(span / spots->stride, 1) : MOST_SPOTS_ON_LEAVES;
    spots->room = spots->spread + MOST_EXTREMES;
    spots->fields = koshi_keep(run, sizeof(KoshiSpotValues *) * (size_t)run->model->field_count);
    spots->cells = koshi_keep(run, sizeof(KoshiCell) * (size_t)spots->room);
    for (int spot = 0; spot < spots->spread; spot++)
        spots->cells[spot] = spots->stride ? cell_at_offset(box, spot * spots->stride) : scattered_cell(run, spot);
}

void koshi_place_spots(KoshiRun *run, KoshiSpots *spots) {
    if (!spots->fields)
        spread_spots(run, spots);
    for (int spot = 0; run->model->refinement && spot < spots->count; spot++)
        spots->cells[spot] = cell_on_leaf(run, spots->cells[spot]);
}

KoshiSpotValues *koshi_spot_values(KoshiRun *run, KoshiSpots *spots, int field, int element) {
    if (!spots->fields[field])
        spots->fields[field] = koshi_keep(run, sizeof(KoshiSpotValues) * (size_t)run->model->fields[field].elements);
    KoshiSpotValues *own = &spots->fields[field][element];
    if (!own->values) {
        size_t count = (size_t)spots->room;
        double *all = koshi_keep(run, 4 * count * sizeof *all);
        *own = (KoshiSpotValues){all, all + count, all + 2 * count, .stated = all + 3 * count};
    }
    return own;
}

static void read_strided(KoshiRun *run, const KoshiSpots *spots, int field, int element, double *values) {
    const KoshiCopy *copy = &run->fields[field].copy[0];
    const KoshiBox box = koshi_box_of(run, copy);
    KoshiType type = run->model->fields[field].type;
    size_t size = koshi_type_size(type), pitch = size * (size_t)spots->stride;
    size_t at = size * (size_t)(box.first + element * box.volume), origin[3] = {at % pitch, at / pitch, 0};
    koshi_check_cl(run,
                   clEnqueueReadBufferRect(run->queue, copy->buffer, CL_TRUE, origin, (size_t[3]){0},
                                           (size_t[3]){size, (size_t)spots->spread, 1}, pitch, 0, 0, 0, values, 0, NULL,
                                           NULL),
                   "copying a field");
    for (int spot = spots->spread - 1; spot >= 0; spot--)
        koshi_set_number(values, KOSHI_F64, spot, koshi_number_at(values, type, spot));
}

void koshi_read_spots(KoshiRun *run, KoshiSpots *spots, int field, int element) {
    KoshiSpotValues *own = koshi_spot_values(run, spots, field, element);
    own->has_whole = false;
    if (!run->fields[field].copy[0].buffer)
        return;
    if (!run->model->refinement)
        read_strided(run, spots, field, element, own->values);
    for (int spot = 0; spot < spots->count; spot++) {
        if (spots->cells[spot].leaf < 0)
            continue;
        if (run->model->refinement || spot >= spots->spread)
            own->values[spot] = run->layout->value_in(run, field, element, spots->cells[spot]);
        own->peaks[spot] = fmax(own->peaks[spot], fabs(own->values[spot]));
    }
}

// One copy of a small grid takes less time than a few dozen of single cells.
static double value_in_whole(KoshiRun *run, KoshiSpotValues *own, const KoshiTerm *field, KoshiCell cell) {
    const KoshiBox *box = &run->box;
    KoshiWindow all = {{box->origin[0], box->origin[1], box->origin[2]},
                       {box->extent[0], box->extent[1], box->extent[2]}};
    KoshiType type = run->model->fields[field->a].type;
    if (!own->whole)
        own->whole = koshi_keep(run, koshi_type_size(type) * (size_t)koshi_window_cells(&all));
    if (!own->has_whole)
        koshi_copy_window(run, field->a, field->b, &all, own->whole, false);
    own->has_whole = true;
    int64_t at = 0;
    for (int axis = 2; axis >= 0; axis--)
        at = at * all.count[axis] + cell.index[axis] - all.first[axis];
    return koshi_number_at(own->whole, type, at);
}

double koshi_value_beside(KoshiRun *run, KoshiSpots *spots, int spot, const KoshiTerm *field, int axis, int step) {
    KoshiCell cell = spots->cells[spot];
    cell.index[axis] += step;
    bool inside = cell.index[axis] >= 0 && cell.index[axis] < run->grid->cells[axis] << cell.level;
    KoshiSpotValues *own = koshi_spot_values(run, spots, field->a, field->b);
    if (!inside || !run->layout->holds(run, cell) || !run->fields[field->a].copy[0].buffer)
        return own->values[spot];
    return run->model->refinement || spots->is_large ? run->layout->value_in(run, field->a, field->b, cell)
                                                     : value_in_whole(run, own, field, cell);
}
