// A place is inside if a ray from it along x crosses the surface an odd number of times.
//
// The plane of the place's z cuts the surface into polygons. Triangles that share an edge cut it at the same point, bit
// for bit, so the polygons are closed whatever the rounding, and a ray through an edge or a vertex counts once.
#include "body/surface.h"

static KoshiVector cut_of_edge(KoshiVector below, KoshiVector above, double z) {
    return koshi_along(below, koshi_minus(above, below), (z - below.z) / (above.z - below.z));
}

static bool crosses_triangle(const KoshiSurface *surface, int32_t triangle, KoshiVector place) {
    KoshiVector cuts[3];
    int count = 0;
    for (int corner = 0; corner < 3; corner++) {
        KoshiVector a = koshi_corner(surface, triangle, corner), b = koshi_corner(surface, triangle, corner + 1);
        if ((a.z > place.z) != (b.z > place.z))
            cuts[count++] = a.z < b.z ? cut_of_edge(a, b, place.z) : cut_of_edge(b, a, place.z);
    }
    if (count < 2 || (cuts[0].y > place.y) == (cuts[1].y > place.y))
        return false;
    return cuts[0].x + (cuts[1].x - cuts[0].x) * ((place.y - cuts[0].y) / (cuts[1].y - cuts[0].y)) > place.x;
}

static bool meets_box(const KoshiBoxes *node, int child, KoshiVector from, double slack) {
    double enters = 0, leaves = INFINITY;
    for (int axis = 0; axis < 3 && enters <= leaves; axis++) {
        KoshiVector along = {node->axes[axis][0][child], node->axes[axis][1][child], node->axes[axis][2][child]};
        double ahead = node->middles[axis][child] - koshi_dot(along, from), half = node->halves[axis][child] + slack;
        if (along.x == 0 && fabs(ahead) > half)
            return false;
        if (along.x == 0)
            continue;
        double first = (ahead - copysign(half, along.x)) / along.x, last = (ahead + copysign(half, along.x)) / along.x;
        enters = first > enters ? first : enters;
        leaves = last < leaves ? last : leaves;
    }
    return enters <= leaves;
}

static bool crosses_oddly(const KoshiBody *body, const KoshiBoxes *node, int level, KoshiVector place) {
    KoshiVector from = koshi_in_radii(&body->surface, place);
    double slack = koshi_box_slack(from);
    bool is_odd = false;
    for (int child = 0; child < node->count; child++) {
        int32_t index = node->children[child];
        if (meets_box(node, child, from, slack))
            is_odd ^= level == body->levels ? crosses_triangle(&body->surface, index, place)
                                            : crosses_oddly(body, &body->nodes[index], level + 1, place);
    }
    return is_odd;
}

bool koshi_is_inside(const KoshiBody *body, KoshiVector place) {
    return crosses_oddly(body, body->nodes, 1, place);
}
