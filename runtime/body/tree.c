// Builds the tree of boxes. Triangles are halved along their widest spread, at counts that leave the nodes full.
#include "body/surface.h"

#include <stdlib.h>
#include <sys/mman.h>

typedef struct {
    float middle[3]; // of the triangle's upright box, which is the same for both halves of a long rectangle
    int32_t triangle;
} Item;

// Consecutive items.
typedef struct {
    int32_t first, end;
} Patch;

typedef struct {
    KoshiBody *body;
    Item *items;
    KoshiVector (*corners)[3]; // of each item in radii, once the items are in order
} Builder;

typedef struct {
    KoshiVector axes[3];
    double low[3], high[3];
} Box;

static double lesser(double a, double b) {
    return a < b ? a : b;
}

static double greater(double a, double b) {
    return a > b ? a : b;
}

// ---- The order of the triangles

static float middle_of(double a, double b, double c) {
    return (float)(lesser(a, lesser(b, c)) + greater(a, greater(b, c))) / 2;
}

static Item item_of(const KoshiSurface *surface, int32_t triangle) {
    KoshiVector at[3];
    for (int corner = 0; corner < 3; corner++)
        at[corner] = koshi_in_radii(surface, koshi_corner(surface, triangle, corner));
    return (Item){{middle_of(at[0].x, at[1].x, at[2].x), middle_of(at[0].y, at[1].y, at[2].y),
                   middle_of(at[0].z, at[1].z, at[2].z)},
                  triangle};
}

static int widest_axis(const Item *items, Patch patch) {
    double low[3] = {1, 1, 1}, high[3] = {-1, -1, -1};
    for (int32_t k = patch.first; k < patch.end; k++)
        for (int axis = 0; axis < 3; axis++) {
            low[axis] = lesser(low[axis], items[k].middle[axis]);
            high[axis] = greater(high[axis], items[k].middle[axis]);
        }
    int axis = high[1] - low[1] > high[0] - low[0];
    return high[2] - low[2] > high[axis] - low[axis] ? 2 : axis;
}

// Hoare's selection: no item before `cut` is then further along the axis than any from there on.
static void select_at(Item *items, Patch patch, int axis, int32_t cut) {
    uint64_t draw = 1;
    for (int32_t first = patch.first, last = patch.end - 1; first < last;) {
        draw = draw * 6364136223846793005U + 1;
        float pivot = items[first + (int32_t)((draw >> 33) % (uint64_t)(last - first + 1))].middle[axis];
        int32_t up = first, down = last;
        while (up <= down) {
            while (items[up].middle[axis] < pivot)
                up++;
            while (items[down].middle[axis] > pivot)
                down--;
            if (up > down)
                break;
            Item held = items[up];
            items[up++] = items[down];
            items[down--] = held;
        }
        first = cut > down ? up : first;
        last = cut < up ? down : last;
    }
}

// The triangles in each child of a node but its last.
static int32_t share_of(Patch patch) {
    int32_t share = 1;
    while ((int64_t)share * KOSHI_BRANCHES < patch.end - patch.first)
        share *= KOSHI_BRANCHES;
    return share;
}

static void put_in_order(Item *items, Patch patch) {
    int32_t share = share_of(patch), children = (patch.end - patch.first + share - 1) / share;
    if (share == 1)
        return;
    int32_t cut = patch.first + children / 2 * share;
    select_at(items, patch, widest_axis(items, patch), cut);
    put_in_order(items, (Patch){patch.first, cut});
    put_in_order(items, (Patch){cut, patch.end});
}

// ---- Boxes

// The two faces of a thin plate add up, instead of cancelling.
static KoshiVector mean_normal(const Builder *builder, Patch patch) {
    KoshiVector sum = {0};
    for (int32_t k = patch.first; k < patch.end; k++) {
        const KoshiVector *at = builder->corners[k];
        KoshiVector normal = koshi_cross(koshi_minus(at[1], at[0]), koshi_minus(at[2], at[0]));
        sum = koshi_along(sum, normal, copysign(1, koshi_dot(sum, normal)));
    }
    return koshi_norm(sum) > 1e-100 ? koshi_scaled_by(sum, 1 / koshi_norm(sum)) : (KoshiVector){0, 0, 1};
}

static KoshiVector longest_edge(const KoshiVector at[3]) {
    KoshiVector longest = koshi_minus(at[0], at[2]);
    for (int corner = 0; corner < 2; corner++) {
        KoshiVector edge = koshi_minus(at[corner + 1], at[corner]);
        longest = koshi_dot(edge, edge) > koshi_dot(longest, longest) ? edge : longest;
    }
    return longest;
}

static KoshiVector flattest_axis(KoshiVector normal) {
    double x = fabs(normal.x), y = fabs(normal.y), z = fabs(normal.z);
    return x <= y && x <= z ? (KoshiVector){1, 0, 0} : y <= z ? (KoshiVector){0, 1, 0} : (KoshiVector){0, 0, 1};
}

static Box box_along(const Builder *builder, Patch patch, KoshiVector normal, KoshiVector direction) {
    KoshiVector across = koshi_cross(normal, direction);
    if (koshi_norm(across) <= 1e-3 * koshi_norm(direction))
        across = koshi_cross(normal, flattest_axis(normal));
    across = koshi_scaled_by(across, 1 / koshi_norm(across));
    Box box = {{normal, across, koshi_cross(normal, across)}, {2, 2, 2}, {-2, -2, -2}};
    for (int axis = 0; axis < 3; axis++)
        for (int32_t k = patch.first; k < patch.end; k++) {
            const KoshiVector *at = builder->corners[k], along = box.axes[axis];
            double a = koshi_dot(at[0], along), b = koshi_dot(at[1], along), c = koshi_dot(at[2], along);
            box.low[axis] = lesser(box.low[axis], lesser(a, lesser(b, c)));
            box.high[axis] = greater(box.high[axis], greater(a, greater(b, c)));
        }
    return box;
}

static double footprint(const Box *box) {
    return (box->high[1] - box->low[1]) * (box->high[2] - box->low[2]);
}

// A patch of slivers lies along their edges, and any other along the cuts that made it.
static Box box_round(const Builder *builder, Patch patch) {
    KoshiVector normal = mean_normal(builder, patch);
    Box by_edge = box_along(builder, patch, normal, longest_edge(builder->corners[patch.first]));
    if (patch.end - patch.first == 1)
        return by_edge;
    Box by_cuts = box_along(builder, patch, normal, flattest_axis(normal));
    return footprint(&by_edge) < footprint(&by_cuts) ? by_edge : by_cuts;
}

static void store_box(KoshiBoxes *node, int child, Box box) {
    for (int axis = 0; axis < 3; axis++) {
        node->axes[axis][0][child] = (float)box.axes[axis].x;
        node->axes[axis][1][child] = (float)box.axes[axis].y;
        node->axes[axis][2][child] = (float)box.axes[axis].z;
        node->middles[axis][child] = (float)((box.high[axis] + box.low[axis]) / 2);
        node->halves[axis][child] = (float)((box.high[axis] - box.low[axis]) / 2);
    }
}

static KoshiVector centroid(const KoshiVector at[3]) {
    return koshi_scaled_by(koshi_along(koshi_along(at[0], at[1], 1), at[2], 1), 1.0 / 3);
}

static KoshiVector mark_of(const Builder *builder, Patch patch, const Box *box) {
    KoshiVector middle = {0}, mark = {0};
    double least = INFINITY;
    for (int axis = 0; axis < 3; axis++)
        middle = koshi_along(middle, box->axes[axis], (box->high[axis] + box->low[axis]) / 2);
    for (int32_t k = patch.first; k < patch.end; k++) {
        KoshiVector point = centroid(builder->corners[k]), gap = koshi_minus(point, middle);
        if (koshi_dot(gap, gap) < least) {
            least = koshi_dot(gap, gap);
            mark = point;
        }
    }
    return mark;
}

static void store_mark(KoshiBoxes *node, int child, KoshiVector mark) {
    node->marks[0][child] = (float)mark.x;
    node->marks[1][child] = (float)mark.y;
    node->marks[2][child] = (float)mark.z;
}

// The room that is left in a node is infinitely far from every place.
static int32_t add_node(const Builder *builder, Patch patch, int32_t share) {
    int32_t index = builder->body->node_count++;
    KoshiBoxes *node = &builder->body->nodes[index];
    *node = (KoshiBoxes){0};
    for (int32_t first = patch.first; first < patch.end; first += share, node->count++) {
        Patch part = {first, first + share < patch.end ? first + share : patch.end};
        Box box = box_round(builder, part);
        store_box(node, node->count, box);
        store_mark(node, node->count, mark_of(builder, part, &box));
        node->children[node->count] =
            share == 1 ? builder->items[first].triangle : add_node(builder, part, share / KOSHI_BRANCHES);
    }
    for (int child = node->count; child < KOSHI_BRANCHES; child++)
        node->halves[0][child] = node->marks[0][child] = -INFINITY;
    return index;
}

static void build(const Builder *builder) {
    const KoshiSurface *surface = &builder->body->surface;
    Patch whole = {0, surface->count};
    for (int32_t k = 0; k < surface->count; k++)
        builder->items[k] = item_of(surface, k);
    put_in_order(builder->items, whole);
    for (int32_t k = 0; k < surface->count; k++)
        for (int corner = 0; corner < 3; corner++)
            builder->corners[k][corner] =
                koshi_in_radii(surface, koshi_corner(surface, builder->items[k].triangle, corner));
    for (int32_t share = share_of(whole); share; share /= KOSHI_BRANCHES)
        builder->body->levels++;
    add_node(builder, whole, share_of(whole));
}

// Only the last node of each level has room left. Searches jump among the nodes, so large pages speed them up.
static KoshiBoxes *room_for_nodes(size_t triangles) {
    enum { LARGE_PAGE = 2 << 20 };
    size_t bytes = (triangles / (KOSHI_BRANCHES - 1) + KOSHI_DEEPEST_BOX) * sizeof(KoshiBoxes);
    bytes = (bytes / LARGE_PAGE + 1) * LARGE_PAGE;
    KoshiBoxes *nodes = aligned_alloc(LARGE_PAGE, bytes);
    if (nodes)
        madvise(nodes, bytes, MADV_HUGEPAGE);
    return nodes;
}

bool koshi_build_boxes(KoshiBody *body) {
    size_t count = (size_t)body->surface.count;
    Builder builder = {body, calloc(count, sizeof *builder.items), calloc(count, sizeof *builder.corners)};
    body->nodes = room_for_nodes(count);
    bool has_room = builder.items && builder.corners && body->nodes;
    if (has_room)
        build(&builder);
    free(builder.items);
    free(builder.corners);
    return has_room;
}
