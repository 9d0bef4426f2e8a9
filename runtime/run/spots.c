// Chooses the spots, and reads fields there. Calls that are still queued are left so, to keep a pass whole.
#include "run/spots.h"

// A uniform grid gives its evenly spread spots in one strided copy. A refined one takes a copy for each, as does an
// extreme.
enum {
    MOST_SPOTS = 2048,
    MOST_VALUES_AT_SPOTS = 1 << 20,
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
static KoshiCell cell_on_leaf(const KoshiDomain *domain, KoshiCell before) {
    double place[3] = {0};
    for (int axis = 0; axis < domain->grid->dims && axis < 3; axis++)
        place[axis] = ldexp((double)before.index[axis] + 0.5, -before.level) / (double)domain->grid->cells[axis];
    KoshiCell cell = domain->operations->first_cell_of_leaf(domain, place);
    for (int axis = 0; axis < 3; axis++)
        cell.index[axis] = (int64_t)ldexp(place[axis] * (double)domain->grid->cells[axis], cell.level);
    return cell;
}

// Multiples of irrational numbers fill a cube evenly.
static KoshiCell scattered_cell(const KoshiDomain *domain, int spot) {
    const double turns[3] = {1.0 / MOST_SPOTS_ON_LEAVES, (sqrt(5) - 1) / 2, sqrt(2) - 1};
    KoshiCell cell = {0};
    for (int axis = 0; axis < 3; axis++)
        cell.index[axis] = (int64_t)(fmod((spot + 0.5) * turns[axis], 1) * (double)domain->grid->cells[axis]);
    return cell;
}

static void spread_spots(KoshiDomain *domain, KoshiSpots *spots) {
    const KoshiBox *box = &domain->box;
    int64_t span = (box->extent[2] - 1) * box->plane + (box->extent[1] - 1) * box->row + box->extent[0];
    bool is_array = domain->operations->read_strided;
    spots->is_large = is_array && span >= KOSHI_SMALL_GRID;
    int64_t values = 1;
    for (int field = 0; field < domain->model->field_count; field++)
        values += domain->model->fields[field].elements;
    int64_t most = koshi_clamp_int(MOST_VALUES_AT_SPOTS / values, SPOTS_ON_A_LARGE_GRID, MOST_SPOTS);
    spots->stride = !is_array ? 0 : even_stride(box, span, spots->is_large ? SPOTS_ON_A_LARGE_GRID : most);
    spots->count = spots->spread = spots->stride ? (int)koshi_max_int(span / spots->stride, 1) : MOST_SPOTS_ON_LEAVES;
    spots->room = spots->spread + MOST_EXTREMES;
    spots->fields = koshi_keep(domain->scope, sizeof(KoshiSpotValues *) * (size_t)domain->model->field_count);
    spots->cells = koshi_keep(domain->scope, sizeof(KoshiCell) * (size_t)spots->room);
    for (int spot = 0; spot < spots->spread; spot++)
        spots->cells[spot] = spots->stride ? cell_at_offset(box, spot * spots->stride) : scattered_cell(domain, spot);
}

void koshi_place_spots(KoshiDomain *domain, KoshiSpots *spots) {
    if (!spots->fields)
        spread_spots(domain, spots);
    for (int spot = 0; !spots->stride && spot < spots->count; spot++)
        spots->cells[spot] = cell_on_leaf(domain, spots->cells[spot]);
}

KoshiSpotValues *koshi_spot_values(KoshiDomain *domain, KoshiSpots *spots, int field, int element) {
    if (!spots->fields[field])
        spots->fields[field] =
            koshi_keep(domain->scope, sizeof(KoshiSpotValues) * (size_t)domain->model->fields[field].elements);
    KoshiSpotValues *own = &spots->fields[field][element];
    if (!own->values) {
        size_t count = (size_t)spots->room;
        double *all = koshi_keep(domain->scope, 4 * count * sizeof *all);
        *own = (KoshiSpotValues){all, all + count, all + 2 * count, .stated = all + 3 * count};
    }
    return own;
}

void koshi_read_spots(KoshiDomain *domain, KoshiSpots *spots, int field, int element) {
    KoshiSpotValues *own = koshi_spot_values(domain, spots, field, element);
    own->has_whole = false;
    if (!domain->engine->fields[field].copy[0].buffer)
        return;
    if (spots->stride)
        domain->operations->read_strided(domain, field, element, spots->stride, spots->spread, own->values);
    for (int spot = 0; spot < spots->count; spot++) {
        if (spots->cells[spot].leaf < 0)
            continue;
        if (!spots->stride || spot >= spots->spread)
            own->values[spot] = domain->operations->value_in(domain, field, element, spots->cells[spot]);
        own->peaks[spot] = fmax(own->peaks[spot], fabs(own->values[spot]));
    }
}

// One copy of a small grid takes less time than a few dozen of single cells.
static double value_in_whole(KoshiDomain *domain, KoshiSpotValues *own, const KoshiTerm *field, KoshiCell cell) {
    const KoshiBox *box = &domain->box;
    size_t size = sizeof *own->whole * (size_t)box->extent[0] * (size_t)box->extent[1] * (size_t)box->extent[2];
    KoshiScan scan = {0};
    if (!own->whole)
        own->whole = koshi_keep(domain->scope, size);
    if (!own->has_whole && domain->operations->scan(domain, field->a, field->b, &scan))
        memcpy(own->whole, scan.values, size);
    own->has_whole = true;
    int64_t at = 0;
    for (int axis = 2; axis >= 0; axis--)
        at = at * box->extent[axis] + cell.index[axis] - box->origin[axis];
    return own->whole[at];
}

double koshi_value_beside(KoshiDomain *domain, KoshiSpots *spots, int spot, const KoshiTerm *field, int axis,
                          int step) {
    KoshiCell cell = spots->cells[spot];
    cell.index[axis] += step;
    bool inside = cell.index[axis] >= 0 && cell.index[axis] < domain->grid->cells[axis] << cell.level;
    KoshiSpotValues *own = koshi_spot_values(domain, spots, field->a, field->b);
    if (!inside || !domain->operations->holds(domain, cell) || !domain->engine->fields[field->a].copy[0].buffer)
        return own->values[spot];
    return !spots->stride || spots->is_large ? domain->operations->value_in(domain, field->a, field->b, cell)
                                             : value_in_whole(domain, own, field, cell);
}
