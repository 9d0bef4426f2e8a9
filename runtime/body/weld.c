// STL repeats a vertex in each triangle that has it. This finds the corners that are one vertex.
#include "body/surface.h"
#include "core/digest.h"

#include <stdlib.h>

// Corners are one vertex if they are this many radii apart, and the surface would be open otherwise.
static const double widest_seam = 2e-6;

// A slot holds 1 more than the index of its vertex. Adding 0 turns -0 into 0.
static int32_t vertex_at(KoshiSurface *surface, int32_t *slots, int bits, const double corner[3]) {
    KoshiVector place = {corner[0] + 0.0, corner[1] + 0.0, corner[2] + 0.0};
    size_t slot = koshi_hash_slot(koshi_digest_bytes(KOSHI_FIRST_DIGEST, &place, sizeof place), bits);
    for (; slots[slot]; slot = (slot + 1) & (((size_t)1 << bits) - 1)) {
        KoshiVector known = surface->vertices[slots[slot] - 1];
        if (known.x == place.x && known.y == place.y && known.z == place.z)
            return slots[slot] - 1;
    }
    surface->vertices[surface->vertex_count] = place;
    slots[slot] = ++surface->vertex_count;
    return slots[slot] - 1;
}

// A triangle with a vertex twice has no area, and its edges cancel.
static void add_triangle(KoshiSurface *surface, KoshiTriangle triangle) {
    const int32_t *corners = triangle.corners;
    if (corners[0] != corners[1] && corners[1] != corners[2] && corners[2] != corners[0])
        surface->triangles[surface->count++] = triangle;
}

static void enclose(KoshiSurface *surface) {
    KoshiVector low = {INFINITY, INFINITY, INFINITY}, high = koshi_scaled_by(low, -1);
    for (int32_t k = 0; k < 3 * surface->count; k++) {
        KoshiVector at = koshi_corner(surface, k / 3, k);
        low = (KoshiVector){fmin(low.x, at.x), fmin(low.y, at.y), fmin(low.z, at.z)};
        high = (KoshiVector){fmax(high.x, at.x), fmax(high.y, at.y), fmax(high.z, at.z)};
    }
    surface->centre = koshi_along(low, koshi_minus(high, low), 0.5);
    surface->radius = koshi_norm(koshi_minus(high, low)) / 2;
}

bool koshi_weld_corners(const KoshiStl *stl, KoshiSurface *surface) {
    int bits = koshi_hash_bits(stl->count);
    int32_t *slots = calloc((size_t)1 << bits, sizeof *slots);
    surface->vertices = calloc(3 * (size_t)stl->count + 1, sizeof *surface->vertices);
    surface->triangles = calloc((size_t)stl->count + 1, sizeof *surface->triangles);
    bool has_room = slots && surface->vertices && surface->triangles;
    for (int32_t k = 0; has_room && k < stl->count; k++) {
        KoshiTriangle triangle = {.number = k + 1};
        for (int corner = 0; corner < 3; corner++)
            triangle.corners[corner] = vertex_at(surface, slots, bits, stl->corners[3 * k + corner]);
        add_triangle(surface, triangle);
    }
    free(slots);
    if (has_room)
        enclose(surface);
    return has_room;
}

typedef struct {
    double height;
    int32_t vertex;
} RimVertex;

static int by_height(const void *first, const void *second) {
    const RimVertex *a = first, *b = second;
    return a->height != b->height ? (a->height > b->height) - (a->height < b->height) : a->vertex - b->vertex;
}

// Heights are along a direction that no seam is likely to be square to, so few vertices have about the same.
static void match_rims(const KoshiSurface *surface, const bool *is_on_rim, RimVertex *rim, int32_t *matches) {
    const KoshiVector slant = {0.4364, 0.5271, 0.7291}, *vertices = surface->vertices;
    double width = widest_seam * surface->radius;
    int32_t count = 0;
    for (int32_t k = 0; k < surface->vertex_count; k++) {
        matches[k] = k;
        if (is_on_rim[k])
            rim[count++] = (RimVertex){koshi_dot(vertices[k], slant), k};
    }
    qsort(rim, (size_t)count, sizeof *rim, by_height);
    for (int32_t k = 0; k < count; k++)
        for (int32_t j = k - 1; j >= 0 && rim[k].height - rim[j].height <= width; j--)
            if (koshi_norm(koshi_minus(vertices[rim[k].vertex], vertices[rim[j].vertex])) <= width) {
                matches[rim[k].vertex] = matches[rim[j].vertex];
                break;
            }
}

// Tools round the two sides of a seam apart, as where one has sin(0) and the other sin(2 pi).
bool koshi_weld_seams(KoshiSurface *surface, const bool *is_on_rim) {
    RimVertex *rim = calloc((size_t)surface->vertex_count, sizeof *rim);
    int32_t *matches = calloc((size_t)surface->vertex_count, sizeof *matches), count = surface->count;
    bool has_room = rim && matches;
    if (has_room) {
        match_rims(surface, is_on_rim, rim, matches);
        surface->count = 0;
        for (int32_t k = 0; k < count; k++) {
            const int32_t *old = surface->triangles[k].corners;
            add_triangle(surface, (KoshiTriangle){{matches[old[0]], matches[old[1]], matches[old[2]]},
                                                  surface->triangles[k].number});
        }
    }
    free(rim);
    free(matches);
    return has_room;
}
