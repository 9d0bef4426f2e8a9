// A grid's measures, and how far an expression reads from its cell.
#include "ir/domain.h"

const char *const axis_names[3] = {"x", "y", "z"};
const char *const side_names[SIDES] = {"x.low", "x.high", "y.low", "y.high", "z.low", "z.high"};

Expr *grid_spacing(const Domain *grid, int axis) {
    Expr *length = ir_binary(OP_SUBTRACT, grid->to[axis], grid->from[axis]);
    return ir_named(ir_binary(OP_DIVIDE, length, ir_cast(TYPE_REAL, grid->cells[axis])),
                    text_format("d%s", axis_names[axis]));
}

const char *grid_member(const Domain *grid) {
    return grid->name ? text_format("grid_%s", grid->name) : "grid";
}

bool has_walls(const Domain *grid) {
    for (int axis = 0; axis < grid->dims; axis++)
        if (!grid->periodic[axis])
            return true;
    return false;
}

double likely_cells(const Domain *grid) {
    return (double)grid->likely_size[0] * (double)grid->likely_size[1] * (double)grid->likely_size[2];
}

int reach_radius(Reach reach) {
    int radius = 0;
    for (int axis = 0; axis < 3; axis++)
        radius = MAX(radius, MAX(reach.low[axis], reach.high[axis]));
    return radius;
}

Reach reach_union(Reach a, Reach b) {
    for (int axis = 0; axis < 3; axis++) {
        a.low[axis] = MAX(a.low[axis], b.low[axis]);
        a.high[axis] = MAX(a.high[axis], b.high[axis]);
    }
    return a;
}

Reach reach_shifted(Reach reach, const int offset[3]) {
    for (int axis = 0; axis < 3; axis++) {
        reach.low[axis] -= offset[axis];
        reach.high[axis] += offset[axis];
    }
    return reach;
}

Reach reach_of(Expr *code) {
    Reach reach = {0};
    EACH (Expr, node, ir_nodes(code))
        if (node->op == OP_LOAD || node->op == OP_TABLE)
            reach = reach_union(reach, reach_shifted((Reach){0}, node->offset));
    return reach;
}
