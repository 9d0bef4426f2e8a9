// A body's surface, and the tree of boxes round its triangles.
#ifndef KOSHI_SURFACE_H
#define KOSHI_SURFACE_H

#include "body/body.h"
#include "files/stl.h"

#include <math.h>

typedef struct {
    double x, y, z;
} KoshiVector;

typedef struct {
    int32_t corners[3];
    int32_t number; // in the file, from 1
} KoshiTriangle;

typedef struct {
    KoshiVector *vertices;
    KoshiTriangle *triangles;
    int32_t vertex_count, count;
    KoshiVector centre; // of a sphere that holds it
    double radius;
} KoshiSurface;

enum { KOSHI_BRANCHES = 8, KOSHI_DEEPEST_BOX = 12 };

// The boxes of a node's children, side by side so that they are tested as vectors. Each is turned to lie along its
// patch of the surface: from far away, hundreds of upright boxes would seem as near as the nearest triangle. Lengths
// are in radii, from the surface's centre.
typedef struct {
    _Alignas(64) float axes[3][3][KOSHI_BRANCHES];
    float middles[3][KOSHI_BRANCHES], halves[3][KOSHI_BRANCHES]; // along each of those axes
    float marks[3][KOSHI_BRANCHES];                              // a point of each patch, near its middle
    int32_t children[KOSHI_BRANCHES];                            // nodes, or on the last level triangles
    int32_t count;
} KoshiBoxes;

struct KoshiBody {
    KoshiSurface surface;
    KoshiBoxes *nodes; // the root is the first
    int32_t node_count, levels;
};

// ---- weld.c: these give false if memory runs out
bool koshi_weld_corners(const KoshiStl *stl, KoshiSurface *surface);
bool koshi_weld_seams(KoshiSurface *surface, const bool *is_on_rim); // of each vertex

// ---- closure.c
bool koshi_close_surface(KoshiSurface *surface, const char *path, KoshiError *error);

// ---- tree.c
bool koshi_build_boxes(KoshiBody *body); // false if memory runs out

// ---- nearest.c
double koshi_unsigned_distance(const KoshiBody *body, KoshiVector place, int32_t *nearest); // which starts as a guess

// ---- inside.c
bool koshi_is_inside(const KoshiBody *body, KoshiVector place);

static inline KoshiVector koshi_minus(KoshiVector a, KoshiVector b) {
    return (KoshiVector){a.x - b.x, a.y - b.y, a.z - b.z};
}

static inline KoshiVector koshi_scaled_by(KoshiVector a, double factor) {
    return (KoshiVector){a.x * factor, a.y * factor, a.z * factor};
}

static inline KoshiVector koshi_along(KoshiVector from, KoshiVector step, double times) {
    return (KoshiVector){from.x + step.x * times, from.y + step.y * times, from.z + step.z * times};
}

static inline double koshi_dot(KoshiVector a, KoshiVector b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline KoshiVector koshi_cross(KoshiVector a, KoshiVector b) {
    return (KoshiVector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline double koshi_norm(KoshiVector a) {
    return sqrt(koshi_dot(a, a));
}

static inline KoshiVector koshi_corner(const KoshiSurface *surface, int32_t triangle, int corner) {
    return surface->vertices[surface->triangles[triangle].corners[corner % 3]];
}

static inline KoshiVector koshi_edge(const KoshiSurface *surface, int32_t triangle, int corner) {
    return koshi_minus(koshi_corner(surface, triangle, corner + 1), koshi_corner(surface, triangle, corner));
}

static inline KoshiVector koshi_in_radii(const KoshiSurface *surface, KoshiVector place) {
    return koshi_scaled_by(koshi_minus(place, surface->centre), 1 / surface->radius);
}

// How far the rounding of floats may move a box, as it is seen from a place. Both are in radii.
static inline double koshi_box_slack(KoshiVector place) {
    return 1e-6 * (koshi_norm(place) + 1);
}

// The first slot to try in a hash table of 2^bits.
static inline size_t koshi_hash_slot(uint64_t key, int bits) {
    return (size_t)((key ^ key >> 29) * 0x9E3779B97F4A7C15U >> (64 - bits));
}

// Of a table with room to spare, even if no two triangles share anything.
static inline int koshi_hash_bits(int32_t triangles) {
    return 64 - __builtin_clzll(4 * (uint64_t)triangles + 1);
}

#endif
