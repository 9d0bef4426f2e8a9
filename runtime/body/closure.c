// A surface is closed if an even number of triangles meet at every edge. How they are wound makes no difference.
#include "body/surface.h"
#include "files/common.h"
#include "files/number.h"

#include <stdlib.h>
#include <string.h>

// A hash table. A slot has an edge's two vertices, and its lowest bit says whether the edge is odd.
typedef struct {
    KoshiSurface *surface;
    uint64_t *slots;
    int bits;
    int64_t odd_count;
} Edges;

static uint64_t *slot_of(const Edges *edges, int32_t triangle, int corner) {
    const int32_t *corners = edges->surface->triangles[triangle].corners;
    uint64_t a = (uint64_t)corners[corner], b = (uint64_t)corners[(corner + 1) % 3];
    uint64_t key = a < b ? a << 33 | b << 1 : b << 33 | a << 1;
    size_t slot = koshi_hash_slot(key, edges->bits);
    while (edges->slots[slot] && edges->slots[slot] >> 1 != key >> 1)
        slot = (slot + 1) & (((size_t)1 << edges->bits) - 1);
    edges->slots[slot] |= key;
    return &edges->slots[slot];
}

static bool is_odd(const Edges *edges, int32_t triangle, int corner) {
    return *slot_of(edges, triangle, corner) & 1;
}

static int odd_edges_of(const Edges *edges, int32_t triangle) {
    return is_odd(edges, triangle, 0) + is_odd(edges, triangle, 1) + is_odd(edges, triangle, 2);
}

static void flip_edges_of(Edges *edges, int32_t triangle) {
    for (int corner = 0; corner < 3; corner++)
        edges->odd_count += (*slot_of(edges, triangle, corner) ^= 1) & 1 ? 1 : -1;
}

static void count_edges(Edges *edges) {
    memset(edges->slots, 0, sizeof *edges->slots << edges->bits);
    edges->odd_count = 0;
    for (int32_t k = 0; k < edges->surface->count; k++)
        flip_edges_of(edges, k);
}

static bool weld_rims(Edges *edges) {
    KoshiSurface *surface = edges->surface;
    bool *is_on_rim = calloc((size_t)surface->vertex_count, sizeof *is_on_rim);
    for (int32_t k = 0; is_on_rim && k < surface->count; k++)
        for (int corner = 0; corner < 3; corner++)
            is_on_rim[surface->triangles[k].corners[corner]] |=
                is_odd(edges, k, corner) || is_odd(edges, k, (corner + 2) % 3);
    bool has_room = is_on_rim && koshi_weld_seams(surface, is_on_rim);
    free(is_on_rim);
    count_edges(edges);
    return has_room;
}

// Do its corners lie in a line, as nearly as a file's digits can put them?
static bool is_flat(const KoshiSurface *surface, int32_t triangle) {
    KoshiVector first = koshi_edge(surface, triangle, 0), second = koshi_edge(surface, triangle, 1);
    return koshi_norm(koshi_cross(first, second)) <= 1e-6 * surface->radius * (koshi_norm(first) + koshi_norm(second));
}

// A flat triangle may close the crack where two edges meet one. Any other is a stray, which only opens the surface.
static void drop_strays(Edges *edges) {
    KoshiSurface *surface = edges->surface;
    for (int32_t before = 0; edges->odd_count && before != surface->count;) {
        before = surface->count;
        surface->count = 0;
        for (int32_t k = 0; k < before; k++)
            if (is_flat(surface, k) && odd_edges_of(edges, k) > 1)
                flip_edges_of(edges, k);
            else
                surface->triangles[surface->count++] = surface->triangles[k];
    }
}

static int triangles_at(const Edges *edges, const uint64_t *slot) {
    int count = 0;
    for (int32_t k = 0; k < 3 * edges->surface->count; k++)
        count += slot_of(edges, k / 3, k % 3) == slot;
    return count;
}

// The triangle with the most odd edges is the likeliest to be the damaged one.
static bool refuse_as_open(const Edges *edges, const char *path, KoshiError *error) {
    const KoshiSurface *surface = edges->surface;
    int32_t worst = 0;
    for (int32_t k = 1; k < surface->count; k++)
        worst = odd_edges_of(edges, k) > odd_edges_of(edges, worst) ? k : worst;
    int corner = is_odd(edges, worst, 0) ? 0 : is_odd(edges, worst, 1) ? 1 : 2;
    KoshiVector a = koshi_corner(surface, worst, corner), b = koshi_corner(surface, worst, corner + 1);
    return koshi_bad_data(error,
                          "%s is not a closed surface: triangle %d has %s at its edge from (%s, %s, %s) to (%s, %s, "
                          "%s), one of %lld open edges; repair the mesh, or export it as a solid",
                          path, surface->triangles[worst].number,
                          triangles_at(edges, slot_of(edges, worst, corner)) == 1 ? "no neighbour"
                                                                                  : "a neighbour too many",
                          KOSHI_BRIEF(a.x), KOSHI_BRIEF(a.y), KOSHI_BRIEF(a.z), KOSHI_BRIEF(b.x), KOSHI_BRIEF(b.y),
                          KOSHI_BRIEF(b.z), (long long)edges->odd_count);
}

static bool close_edges(Edges *edges, const char *path, KoshiError *error) {
    count_edges(edges);
    if (edges->odd_count && !weld_rims(edges))
        return koshi_files_no_memory(path, error);
    drop_strays(edges);
    if (edges->odd_count)
        return refuse_as_open(edges, path, error);
    return edges->surface->count || koshi_bad_data(error, "%s has no triangles with an area", path);
}

bool koshi_close_surface(KoshiSurface *surface, const char *path, KoshiError *error) {
    Edges edges = {surface, .bits = koshi_hash_bits(surface->count)};
    edges.slots = malloc(sizeof *edges.slots << edges.bits);
    bool is_closed = edges.slots ? close_edges(&edges, path, error) : koshi_files_no_memory(path, error);
    free(edges.slots);
    return is_closed;
}
