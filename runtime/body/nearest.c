// The distance to the nearest triangle. The tree is searched a level at a time, which leaves the processor few branches
// to guess. No triangle is nearer than its box, and the nearest is no further than any patch's mark.
#include "body/surface.h"

// The loops here are written for vectors. Wider ones give the same bits, as no product is fused.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WITH_WIDE_VECTORS __attribute__((target_clones("avx2", "default"), flatten))
#else
#define WITH_WIDE_VECTORS
#endif

enum { TRIANGLES_AT_ONCE = 4, NODES_AT_ONCE = 32, BOXES_AT_ONCE = NODES_AT_ONCE * KOSHI_BRANCHES };

typedef struct {
    const KoshiBody *body;
    KoshiVector place;
    int32_t nearest;
    double square; // of the distance to that triangle

    // In radii
    float from[3];
    float reach;     // the square beyond which a box can't hold the nearest triangle
    float allowance; // for the rounding of floats, in such a square
} Search;

static inline double lesser(double a, double b) {
    return a < b ? a : b;
}

static inline float lesser_float(float a, float b) {
    return a < b ? a : b;
}

// The tiny term here and below keeps 0 / 0 away without a branch.
static inline double square_to_edge(KoshiVector offset, KoshiVector edge) {
    double along = koshi_dot(offset, edge), whole = koshi_dot(edge, edge) + 1e-300;
    along = lesser((along + fabs(along)) / 2, whole);
    KoshiVector gap = koshi_along(offset, edge, -along / whole);
    return koshi_dot(gap, gap);
}

// The nearest point is on the face if the place lies over it, and else on an edge. The normal of a triangle without
// area is only rounding, so that has no face.
static inline double square_to_triangle(KoshiVector place, KoshiVector a, KoshiVector b, KoshiVector c) {
    KoshiVector ab = koshi_minus(b, a), bc = koshi_minus(c, b), ca = koshi_minus(a, c), offset = koshi_minus(place, a);
    KoshiVector normal = koshi_cross(ab, bc), turn = koshi_cross(offset, normal);
    double area = koshi_dot(normal, normal), size = koshi_dot(ab, ab) + koshi_dot(bc, bc);
    double u = koshi_dot(ab, turn), v = koshi_dot(ca, turn), height = koshi_dot(offset, normal);
    double margin = lesser(lesser(u, v), lesser(area - u - v, area - 1e-20 * size * size));
    double to_face = height * height / (area + 1e-300) + (margin > 0 ? 0 : INFINITY);
    return lesser(lesser(to_face, square_to_edge(offset, ab)),
                  lesser(square_to_edge(koshi_minus(place, b), bc), square_to_edge(koshi_minus(place, c), ca)));
}

typedef struct {
    double x[TRIANGLES_AT_ONCE], y[TRIANGLES_AT_ONCE], z[TRIANGLES_AT_ONCE];
} Corners;

static inline KoshiVector corner_in(const Corners *corners, int k) {
    return (KoshiVector){corners->x[k], corners->y[k], corners->z[k]};
}

static inline void gather_corners(const KoshiSurface *surface, const int32_t *triangles, int corner, Corners *corners) {
#pragma GCC unroll 4
    for (int k = 0; k < TRIANGLES_AT_ONCE; k++) {
        const KoshiVector *at = &surface->vertices[surface->triangles[triangles[k]].corners[corner]];
        corners->x[k] = at->x;
        corners->y[k] = at->y;
        corners->z[k] = at->z;
    }
}

static inline void try_batch(Search *search, const int32_t triangles[TRIANGLES_AT_ONCE]) {
    Corners a, b, c;
    double squares[TRIANGLES_AT_ONCE];
    gather_corners(&search->body->surface, triangles, 0, &a);
    gather_corners(&search->body->surface, triangles, 1, &b);
    gather_corners(&search->body->surface, triangles, 2, &c);
    for (int k = 0; k < TRIANGLES_AT_ONCE; k++)
        squares[k] = square_to_triangle(search->place, corner_in(&a, k), corner_in(&b, k), corner_in(&c, k));
#pragma GCC unroll 4
    for (int k = 0; k < TRIANGLES_AT_ONCE; k++) {
        search->nearest ^= (search->nearest ^ triangles[k]) & -(squares[k] < search->square);
        search->square = lesser(squares[k], search->square);
    }
}

// The list has room to fill its last batch.
WITH_WIDE_VECTORS static void try_triangles(Search *search, int32_t *triangles, int count) {
    for (int k = 0; k < TRIANGLES_AT_ONCE; k++)
        triangles[count + k] = search->nearest;
    for (int k = 0; k < count; k += TRIANGLES_AT_ONCE)
        try_batch(search, triangles + k);
}

// Twice the gap, or 0 between the box's sides.
static inline float gap_along(const KoshiBoxes *node, int axis, int child, const float from[3]) {
    float along = node->axes[axis][0][child] * from[0] + node->axes[axis][1][child] * from[1] +
                  (node->axes[axis][2][child] * from[2] - node->middles[axis][child]);
    float gap = fabsf(along) - node->halves[axis][child];
    return gap + fabsf(gap);
}

static inline void measure_boxes(const KoshiBoxes *node, const float from[3], float *restrict to_boxes,
                                 float *restrict to_marks) {
    for (int child = 0; child < KOSHI_BRANCHES; child++) {
        float a = gap_along(node, 0, child, from), b = gap_along(node, 1, child, from),
              c = gap_along(node, 2, child, from);
        float x = node->marks[0][child] - from[0], y = node->marks[1][child] - from[1],
              z = node->marks[2][child] - from[2];
        to_boxes[child] = (a * a + b * b + c * c) / 4;
        to_marks[child] = lesser_float(x * x + y * y + z * z, to_marks[child]);
    }
}

static inline float least_of_four(const float *values) {
    return lesser_float(lesser_float(values[0], values[1]), lesser_float(values[2], values[3]));
}

// Lists the children of some nodes that may hold the nearest triangle, and gives their number.
WITH_WIDE_VECTORS static int children_in_reach(Search *search, const int32_t *nodes, int count,
                                               int32_t *restrict children) {
    const KoshiBoxes *all = search->body->nodes;
    float to_boxes[NODES_AT_ONCE][KOSHI_BRANCHES], to_marks[KOSHI_BRANCHES];
    for (int child = 0; child < KOSHI_BRANCHES; child++)
        to_marks[child] = INFINITY;
    for (int k = 0; k < count; k++)
        measure_boxes(&all[nodes[k]], search->from, to_boxes[k], to_marks);
    float to_mark = lesser_float(least_of_four(to_marks), least_of_four(to_marks + 4));
    float reach = search->reach = lesser_float(search->reach, to_mark + search->allowance);
    size_t kept = 0;
    for (int k = 0; k < count; k++)
#pragma GCC unroll 8
        for (int child = 0; child < KOSHI_BRANCHES; child++) {
            children[kept] = all[nodes[k]].children[child];
            kept += to_boxes[k][child] < reach;
        }
    return (int)kept;
}

static void search_nodes(Search *search, const int32_t *nodes, int count, int level) {
    int32_t children[BOXES_AT_ONCE + TRIANGLES_AT_ONCE];
    int kept = children_in_reach(search, nodes, count, children);
    if (level == search->body->levels)
        try_triangles(search, children, kept);
    else
        for (int k = 0; k < kept; k += NODES_AT_ONCE)
            search_nodes(search, children + k, kept - k < NODES_AT_ONCE ? kept - k : NODES_AT_ONCE, level + 1);
}

double koshi_unsigned_distance(const KoshiBody *body, KoshiVector place, int32_t *nearest) {
    const KoshiSurface *surface = &body->surface;
    KoshiVector from = koshi_in_radii(surface, place);
    Search search = {body, place, *nearest, .from = {(float)from.x, (float)from.y, (float)from.z}};
    search.square = square_to_triangle(place, koshi_corner(surface, *nearest, 0), koshi_corner(surface, *nearest, 1),
                                       koshi_corner(surface, *nearest, 2));
    double radii = sqrt(search.square) / surface->radius, slack = koshi_box_slack(from);
    search.allowance = (float)(slack * (2 * radii + slack));
    search.reach = (float)(radii * radii) + search.allowance;
    search_nodes(&search, (int32_t[]){0}, 1, 1);
    *nearest = search.nearest;
    return sqrt(search.square);
}
