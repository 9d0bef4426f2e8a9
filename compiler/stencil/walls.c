// Takes boundary rules out of a CPU kernel's rows. Just before a stage reads a plane, it stores each rule's values in
// the ghost cells beyond the wall, so a cell near a wall runs the same code as any other.
#include "ir/algebra.h"
#include "stencil/cpu.h"

// A value that a stage stores beyond a wall. Both expressions are as the outermost cell of the grid sees them.
typedef struct {
    Expr *cell, *value;
    int side;
    int reach; // the stage needs it if it computes a cell among so many nearest the wall
} Ghost;

typedef struct {
    const Pass *pass;
    Stage *stage;
    Map *values; // of each ghost cell, which all stages must agree on, as pieces that overlap fill the same cells
} Finder;

static int outward(int side) {
    return side % 2 ? 1 : -1;
}

static Expr *shift_leaf(Rewriter *rewriter, Expr *expr) {
    bool moves = expr->op == OP_LOAD || expr->op == OP_INDEX || (expr->op == OP_TABLE && !expr->count);
    return moves ? ir_shift(expr, rewriter->data) : NULL;
}

static Expr *shifted(Expr *code, const int offset[3]) {
    return ir_rewrite(&(Rewriter){.visit = shift_leaf, .data = (void *)offset, .exact = true}, code);
}

static bool keeps_its_bits_in(const Field *field, const Expr *value) {
    const Expr *size = value->op == OP_NEGATE ? value->args[0] : value;
    return value->type == field->storage || ir_is(value, 0) || (size->op == OP_LOAD && size->field == field);
}

// All pieces share an input, so its ghosts must not depend on how far a piece has come.
static bool can_store(const Finder *finder, const Ghost *ghost) {
    EACH (Expr, node, ir_nodes(ghost->value))
        if (node->op == OP_NEAR || (node->op == OP_LOAD && stage_source(finder->stage, node)->update &&
                                    !stage_source(finder->stage, ghost->cell)->update))
            return false;
    return keeps_its_bits_in(ghost->cell->field, ghost->value);
}

static Expr *unprime(Rewriter *rewriter, Expr *expr) {
    (void)rewriter;
    if (expr->op != OP_LOAD)
        return NULL;
    Expr load = *expr;
    load.primed = false;
    return ir_intern(load);
}

static bool agrees_with_others(const Finder *finder, const Ghost *ghost) {
    const int *at = ghost->cell->offset;
    Expr *both = shifted(IR_ARRAY(ghost->cell, ghost->value), (int[3]){-at[0], -at[1], -at[2]});
    both = ir_rewrite(&(Rewriter){.visit = unprime, .exact = true}, both);
    Expr *key = IR_ARRAY(both->args[0], ir_i32(ghost->side), ir_i32(at[ghost->side / 2]));
    if (!map_get(finder->values, key))
        map_put(finder->values, key, both);
    return map_get(finder->values, key) == both;
}

static void add_ghost(List *ghosts, Ghost *added) {
    EACH (Ghost, ghost, ghosts)
        if (ghost->cell == added->cell && ghost->side == added->side) {
            ghost->reach = MAX(ghost->reach, added->reach);
            return;
        }
    list_add(ghosts, added);
}

static bool tests_side(const Expr *expr, int side) {
    return expr->op == OP_SELECT && expr->args[0]->op == OP_NEAR && expr->args[0]->integer == side;
}

// The ghosts that make `load` give what a chain of choices on the distance from a wall does. NULL if there are none.
// Only a rule of one cell's depth may read ghosts itself, as a thin piece might not have filled those of a deeper one.
static List *ghosts_for(Rewriter *rewriter, const Expr *choice, Expr *load) {
    const Finder *finder = rewriter->data;
    int side = (int)choice->args[0]->integer, axis = side / 2, depth = load->offset[axis] * outward(side), distance = 0;
    bool is_streamed = axis == streamed_axis(finder->pass->grid);
    List *ghosts = list_new();
    for (; tests_side(choice, side); choice = choice->args[2])
        for (; distance < choice->args[0]->offset[0]; distance++) {
            int offset[3] = {0};
            offset[axis] = -distance * outward(side);
            Expr *value = depth == 1 ? ir_rewrite(rewriter, choice->args[1]) : choice->args[1];
            Ghost *ghost =
                NEW(Ghost, shifted(load, offset), shifted(value, offset), side, is_streamed ? distance + 1 : depth);
            if (distance >= depth || !can_store(finder, ghost) || !agrees_with_others(finder, ghost))
                return NULL;
            list_add(ghosts, ghost);
        }
    return distance == depth ? ghosts : NULL;
}

static Expr *read_ghost(Rewriter *rewriter, Expr *expr) {
    if (expr->op != OP_SELECT || expr->args[0]->op != OP_NEAR)
        return NULL;
    const Finder *finder = rewriter->data;
    Expr *inside = expr;
    while (tests_side(inside, (int)expr->args[0]->integer))
        inside = inside->args[2];
    inside = ir_rewrite(rewriter, inside);
    bool is_stored = inside->op == OP_LOAD && is_models_own(inside->field);
    List *ghosts = is_stored ? ghosts_for(rewriter, expr, inside) : NULL;
    EACH (Ghost, ghost, ghosts)
        add_ghost(finder->stage->wall_values, ghost);
    return ghosts ? inside : NULL;
}

// An update keeps all its loads, as its ghosts make those that its cells do not.
void plan_ghosts(Pass *pass) {
    Finder finder = {pass, .values = map_new()};
    EACH (Stage, stage, pass->stages) {
        const Update *update = stage->update;
        finder.stage = stage;
        stage->wall_values = list_new();
        if (holds_terms(stage->field)) // It is computed in ghost cells itself.
            continue;
        Rewriter rewriter = {.visit = read_ghost, .data = &finder, .exact = true};
        CellCode code = {ir_rewrite(&rewriter, update->code.values), ir_rewrite(&rewriter, update->code.fault)};
        Update *without_rules = update_new(update->field, update->stencil, update->starts_call, code);
        without_rules->loads = update->loads;
        stage->update = without_rules;
    }
    pass_find_edges(pass);
}

bool has_ghosts(const Pass *pass, const Stage *source) {
    EACH (Stage, stage, pass->stages)
        EACH (Ghost, ghost, stage->wall_values)
            if (stage_source(stage, ghost->cell) == source)
                return true;
    return false;
}

bool has_ghosts_along_rows(const Pass *pass) {
    EACH (Stage, stage, pass->stages)
        EACH (Ghost, ghost, stage->wall_values)
            if (ghost->side < 2)
                return true;
    return false;
}

// ---- Filling them

static bool share_a_loop(const Ghost *a, const Ghost *b) {
    bool same = a->side == b->side && a->reach == b->reach;
    for (int axis = a->side / 2 + 1; axis < 3; axis++)
        same &= a->cell->offset[axis] == b->cell->offset[axis];
    return same;
}

// A plane of ghosts is filled for the first plane that reads it. Any earlier, it would take the slot of a ring's plane.
static Expr *is_wanted(const PieceSweep *sweep, const Ghost *ghost, Expr *range[3][2]) {
    int axis = ghost->side / 2;
    Expr *limit = ir_plus(grid_side(sweep->builder, ghost->side), -outward(ghost->side) * ghost->reach);
    if (axis != sweep->wave.axis)
        return ghost->side % 2 ? is_above(range[axis][1], limit) : is_below(range[axis][0], limit);
    return ghost->side % 2 ? is_equal(sweep->index[axis], greater(range[axis][0], limit))
                           : both(is_equal(sweep->index[axis], range[axis][0]), is_below(sweep->index[axis], limit));
}

// A corner belongs to the rule of its last axis.
static Expr *is_no_corner(const Domain *grid, const Ghost *ghost) {
    Expr *inside = ir_bool(true);
    for (int axis = ghost->side / 2 + 1; axis < 3; axis++) {
        int offset = ghost->cell->offset[axis];
        if (offset && !grid->periodic[axis])
            inside = both(inside, opposite(ir_near(2 * axis + (offset > 0), abs(offset))));
    }
    return inside;
}

static void fill_alike(PieceSweep *sweep, List *block, const List *ghosts, Expr *range[3][2]) {
    const Ghost *first = list_at(ghosts, 0);
    int axis = first->side / 2;
    block = sweep->plane_block = stmt_if(block, is_wanted(sweep, first, range))->body;
    sweep->pointers = map_new();
    sweep->index[axis] = ir_plus(grid_side(sweep->builder, first->side), -(first->side % 2));
    List *loops = list_new(), *body = loops, *cells = list_new(), *values = list_new();
    if (sweep->wave.axis == 2 && axis != 1)
        body = loop_over_rows(sweep, body, range[1]);
    Place place = {sweep->builder,
                   {sweep->index[0], sweep->index[1], sweep->index[2]},
                   .step = sweep->step,
                   .load = load_from_plane,
                   .data = sweep};
    Expr *inside = place_code(&place, is_no_corner(sweep->builder->grid, first));
    body = ir_is(inside, true) ? body : stmt_if(body, inside)->body;
    body = axis == 0 ? body : loop_along_row(sweep, body, "ix", range[0][0], range[0][1]);
    place.index[0] = sweep->index[0];
    EACH (Ghost, ghost, ghosts) {
        list_add(cells, load_from_plane(&place, ghost->cell));
        list_add(values, convert(register_type(ghost->cell->field), place_code(&place, ghost->value)));
    }
    stmt_set(body, ir_array_of(cells), ir_array_of(values));
    list_extend(block, loops);
}

// Axis by axis, as a corner's rule reads the ghosts of the axes before it.
static void fill_for_stage(const PieceSweep *sweep, List *block, const Stage *stage, Expr *range[3][2]) {
    List *done = list_new();
    for (int side = 0; side < SIDES; side++)
        EACH (Ghost, first, stage->wall_values) {
            if (first->side != side || list_find(done, first) >= 0)
                continue;
            List *alike = list_new();
            EACH (Ghost, ghost, stage->wall_values)
                if (share_a_loop(first, ghost))
                    list_add(alike, ghost);
            PieceSweep at_wall = *sweep;
            at_wall.stage = stage;
            fill_alike(&at_wall, block, alike, range);
            list_extend(done, alike);
        }
}

void fill_ghosts(const PieceSweep *sweep, List *block, Expr *range[3][2]) {
    EACH (Stage, stage, sweep->group)
        fill_for_stage(sweep, block, stage, range);
}
