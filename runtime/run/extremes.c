// Searches a whole field for the cells where it is least, 0 or largest, since evenly spread spots miss a small region.
#include "run/spots.h"

enum { LEAST, ZERO, LARGEST, EXTREMES };

typedef struct {
    double rank;  // the lowest is the most extreme; infinite until a cell is found
    int flatness; // how many neighbours have the same value, which picks the inside of a region
    KoshiCell cell;
} Extreme;

static double rank_as(int kind, double value) {
    double size = fabs(value);
    return kind == ZERO ? (size == 0 ? 0 : INFINITY) : !(size > 0) ? INFINITY : kind == LEAST ? size : 1 / size;
}

static Extreme candidate(const double *values, int64_t at, KoshiCell cell, const int64_t count[3], double rank) {
    int flatness = 0;
    for (int64_t axis = 0, stride = 1; axis < 3; stride *= count[axis++]) {
        int64_t index = at / stride % count[axis];
        flatness += count[axis] == 1 || (index > 0 && values[at - stride] == values[at]);
        flatness += count[axis] == 1 || (index + 1 < count[axis] && values[at + stride] == values[at]);
        cell.index[axis] += index;
    }
    return (Extreme){rank, flatness, cell};
}

static inline void offer(Extreme *best, double rank, const double *values, int64_t at, KoshiCell corner,
                         const int64_t count[3]) {
    enum { NEIGHBOURS = 6 };
    if (rank > best->rank || (rank == best->rank && best->flatness == NEIGHBOURS))
        return;
    Extreme next = candidate(values, at, corner, count, rank);
    if (rank < best->rank || next.flatness > best->flatness)
        *best = next;
}

static void search_box(Extreme *found, const double *values, KoshiCell corner, const int64_t count[3]) {
    for (int64_t at = 0, cells = count[0] * count[1] * count[2]; at < cells; at++) {
        double size = fabs(values[at]);
        if (size == 0) {
            offer(&found[ZERO], 0, values, at, corner, count);
        } else if (isfinite(size)) {
            offer(&found[LEAST], size, values, at, corner, count);
            offer(&found[LARGEST], 1 / size, values, at, corner, count);
        }
    }
}

static bool is_sampled(const KoshiSpots *spots, const double *values, int kind, double rank) {
    for (int spot = 0; spot < spots->count; spot++)
        if (spots->cells[spot].leaf >= 0 && rank_as(kind, values[spot]) <= rank)
            return true;
    return false;
}

void koshi_add_extreme_spots(KoshiDomain *domain, KoshiSpots *spots, int field, int element, double unlike) {
    Extreme found[EXTREMES] = {{.rank = INFINITY}, {.rank = INFINITY}, {.rank = INFINITY}};
    koshi_place_spots(domain, spots);
    if (spots->count == spots->room || !domain->engine->fields[field].copy[0].buffer)
        return;
    for (KoshiScan scan = {0}; domain->operations->scan(domain, field, element, &scan);) {
        const int64_t *first = scan.window.first;
        search_box(found, scan.values, (KoshiCell){{first[0], first[1], first[2]}, scan.level, scan.leaf},
                   scan.window.count);
    }
    koshi_read_spots(domain, spots, field, element);
    const double *values = koshi_spot_values(domain, spots, field, element)->values;
    KoshiSpots before = *spots;
    for (int kind = 0; kind < EXTREMES && spots->count < spots->room; kind++)
        if (isfinite(found[kind].rank) && !is_sampled(&before, values, kind, unlike * found[kind].rank))
            spots->cells[spots->count++] = found[kind].cell;
}
