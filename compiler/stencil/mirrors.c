// A read that reaches n cells beyond a wall is a chain of n choices on the distance from it, and a diagonal read is a
// product of such chains. Each step from the wall moves the mirror cell by two, so where loads come from memory one
// choice and a computed address can stand for a chain.
#include "stencil/mirrors.h"

#include "ir/algebra.h"

enum { SHORTEST_CHAIN = 3 };

typedef struct {
    int axis, cells;
    Expr *address;
} Move;

// A load's argument, if it has one, is added to its address.
static Expr *move_load(Rewriter *rewriter, Expr *expr) {
    const Move *move = rewriter->data;
    if (expr->op != OP_LOAD)
        return NULL;
    Expr load = *expr, *address = !move->address ? NULL
                                  : load.count   ? plus(load.args[0], move->address)
                                                 : move->address;
    load.offset[move->axis] += move->cells;
    load.count = address ? 1 : load.count;
    load.args = address ? &address : load.args;
    return ir_intern(load);
}

static Expr *with_loads_moved(Expr *code, Move move) {
    return ir_rewrite(&(Rewriter){.visit = move_load, .data = &move, .exact = true}, code);
}

static bool chooses_on(const Expr *expr, int side, int depth) {
    return expr->op == OP_SELECT && expr->args[0] == ir_near(side, depth);
}

// Cells further than `depth` from the wall get the mirror cell of the last that is not, as they may load it in vain.
static Expr *way_to_mirror(const Place *place, int side, int depth) {
    Expr *index = place->index[side / 2], *wall = grid_side(place->builder, side);
    Expr *distance = side % 2 ? ir_plus(minus(wall, index), -1) : minus(index, wall);
    Expr *cells = ir_cast(KOSHI_I64, ir_times(lesser(distance, ir_i32(depth - 1)), side % 2 ? 2 : -2));
    return side < 2 ? cells : times(cells, ir_member(side < 4 ? BOX_ROW : BOX_PLANE));
}

static Expr *fold_chain(Rewriter *rewriter, Expr *expr) {
    if (expr->op != OP_SELECT || expr->args[0]->op != OP_NEAR)
        return NULL;
    int side = (int)expr->args[0]->integer, depth = 0;
    Expr *rule = expr->args[1], *rest = expr;
    for (; chooses_on(rest, side, depth + 1); depth++, rest = rest->args[2])
        if (rest->args[1] != with_loads_moved(rule, (Move){side / 2, .cells = side % 2 ? 2 * depth : -2 * depth}))
            break;
    if (depth < SHORTEST_CHAIN)
        return NULL;
    Move to_mirror = {.address = way_to_mirror(rewriter->data, side, depth)};
    return ir_select(ir_near(side, depth), with_loads_moved(ir_rewrite(rewriter, rule), to_mirror),
                     ir_rewrite(rewriter, rest));
}

static Expr *load_moved(const Place *place, const Expr *load) {
    Place moved = *place;
    moved.address = load->count ? plus(place->address, load->args[0]) : place->address;
    return load_from_memory(&moved, load);
}

Expr *place_with_mirrors(const Place *place, Expr *code) {
    Place reader = *place;
    reader.load = load_moved;
    EACH (Expr, load, ir_find(code, OP_LOAD)) // so that the kernel declares all that it may read
        load_from_memory(place, load);
    return place_code(&reader, ir_rewrite(&(Rewriter){.visit = fold_chain, .data = &reader, .exact = true}, code));
}
