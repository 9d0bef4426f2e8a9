// The distance to the nearest triangle.
#include "body/surface.h"

typedef struct {
    const KoshiBody *body;
    KoshiVector place;
    float in_radii[3];
    double slack;
    int32_t guess, nearest;
    double square; // of the distance to that
    float reach;   // the square, in radii, beyond which a box holds nothing nearer
} Search;

static double square_to_edge(KoshiVector offset, KoshiVector edge) {
    double along = koshi_dot(offset, edge), whole = koshi_dot(edge, edge);
    KoshiVector gap = koshi_along(offset, edge, along <= 0 ? 0 : along >= whole ? -1 : -along / whole);
    return koshi_dot(gap, gap);
}

// The nearest point is on an edge that the place lies beyond, or else on the face. The normal of a triangle without
// area is only rounding, so there all edges count.
static double square_to_triangle(const KoshiSurface *surface, int32_t triangle, KoshiVector place) {
    KoshiVector at[3] = {koshi_corner(surface, triangle, 0), koshi_corner(surface, triangle, 1),
                         koshi_corner(surface, triangle, 2)};
    KoshiVector edges[3] = {koshi_minus(at[1], at[0]), koshi_minus(at[2], at[1]), koshi_minus(at[0], at[2])};
    KoshiVector normal = koshi_cross(edges[0], edges[1]);
    double area = koshi_dot(normal, normal), size = koshi_dot(edges[0], edges[0]) + koshi_dot(edges[1], edges[1]);
    double least = INFINITY;
    bool is_flat = area <= 1e-20 * size * size;
    for (int corner = 0; corner < 3; corner++) {
        KoshiVector offset = koshi_minus(place, at[corner]);
        if (is_flat || koshi_dot(koshi_cross(edges[corner], offset), normal) < 0) {
            double square = square_to_edge(offset, edges[corner]);
            least = square < least ? square : least;
        }
    }
    double height = koshi_dot(koshi_minus(place, at[0]), normal);
    return least < INFINITY ? least : height * height / area;
}

static void try_triangle(Search *search, int32_t triangle) {
    double square = square_to_triangle(&search->body->surface, triangle, search->place);
    if (square >= search->square)
        return;
    double reach = sqrt(square) / search->body->surface.radius + search->slack;
    search->nearest = triangle;
    search->square = square;
    search->reach = (float)(reach * reach);
}

// This has no branch, so that the compiler takes the children as a vector.
static inline float gap_along(const KoshiBoxes *node, int axis, int child, const float place[3]) {
    float along = node->axes[axis][0][child] * place[0] + node->axes[axis][1][child] * place[1] +
                  (node->axes[axis][2][child] * place[2] - node->middles[axis][child]);
    float gap = fabsf(along) - node->halves[axis][child];
    return gap + fabsf(gap);
}

static void squares_to_boxes(const KoshiBoxes *node, const float place[3], float *restrict squares) {
    for (int child = 0; child < KOSHI_BRANCHES; child++) {
        float a = gap_along(node, 0, child, place), b = gap_along(node, 1, child, place),
              c = gap_along(node, 2, child, place);
        squares[child] = (a * a + b * b + c * c) / 4;
    }
}

static int nearest_of(const float *squares, unsigned children) {
    int nearest = __builtin_ctz(children);
    while (children &= children - 1)
        nearest = squares[__builtin_ctz(children)] < squares[nearest] ? __builtin_ctz(children) : nearest;
    return nearest;
}

static void search_node(Search *search, const KoshiBoxes *node) {
    float squares[KOSHI_BRANCHES];
    unsigned children = 0;
    squares_to_boxes(node, search->in_radii, squares);
#pragma GCC unroll 8
    for (int child = 0; child < KOSHI_BRANCHES; child++)
        children |= (unsigned)(squares[child] <= search->reach) << child;
    for (children &= (1U << node->count) - 1; children;) {
        int child = nearest_of(squares, children);
        if (squares[child] > search->reach)
            return;
        children &= ~(1U << child);
        if (node->children[child] >= 0)
            search_node(search, &search->body->nodes[node->children[child]]);
        else if (~node->children[child] != search->guess)
            try_triangle(search, ~node->children[child]);
    }
}

double koshi_unsigned_distance(const KoshiBody *body, KoshiVector place, int32_t *nearest) {
    KoshiVector scaled = koshi_in_radii(&body->surface, place);
    Search search = {body,
                     place,
                     {(float)scaled.x, (float)scaled.y, (float)scaled.z},
                     koshi_box_slack(scaled),
                     *nearest,
                     *nearest,
                     INFINITY,
                     INFINITY};
    try_triangle(&search, search.guess);
    search_node(&search, body->nodes);
    *nearest = search.nearest;
    return sqrt(search.square);
}
