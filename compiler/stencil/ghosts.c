// A shared term that is read beyond a wall is computed there, in ghost cells, from the fields' boundary rules. Only the
// first stage meets the walls. It finds the reflected cell by arithmetic, and reads that straight from memory, so its
// code has a case for each side and not for each distance from each corner.
#include "ir/algebra.h"
#include "stencil/shared.h"

// A cell whose axes from `axis` on have been reflected into the grid.
typedef struct {
    const Walls *walls;
    int axis;
    Expr *index[3];
    int reach[3]; // how far from its ghost's box the cell may lie
} Reflection;

static Expr *own_index(int axis) {
    return ir_intern((Expr){OP_INDEX, KOSHI_I32, .integer = axis});
}

static bool meets_wall(const Walls *walls, int axis) {
    return !walls->grid->periodic[axis] && walls->depth[axis] > 0;
}

// A rule that reads along its wall may lead to any other rule.
static bool has_simple_rules(const Field *field, List *seen) {
    for (int side = 0; side < SIDES; side++)
        EACH (Expr, load, ir_find(field->rules[side], OP_LOAD)) {
            if (load->offset[(side / 2 + 1) % 3] || load->offset[(side / 2 + 2) % 3])
                return false;
            if (list_add_once(seen, load->ref) && !has_simple_rules(load->ref, seen))
                return false;
        }
    return true;
}

bool has_ghost_cells(const Walls *walls) {
    return meets_wall(walls, 0) || meets_wall(walls, 1) || meets_wall(walls, 2);
}

bool can_make_ghosts(Expr *code) {
    List *seen = list_new();
    EACH (Expr, load, ir_find(code, OP_LOAD))
        if (list_add_once(seen, load->ref) && !has_simple_rules(load->ref, seen))
            return false;
    return true;
}

static Expr *reflected_value(Reflection cell, const Expr *load);

typedef struct {
    Reflection cell;
    const Expr *ruled;
} Application;

// On the axes still to be reflected, and on the rule's own, coordinates are the ghost cell's.
static Expr *place_rule(Rewriter *rewriter, Expr *expr) {
    const Application *rule = rewriter->data;
    Reflection cell = rule->cell;
    int axis = expr->op == OP_INDEX ? (int)expr->integer : expr->op == OP_TABLE ? expr->table->axis : -1;
    if (axis > cell.axis) {
        Expr *index = ir_plus(cell.index[axis], expr->offset[axis]);
        return expr->op == OP_INDEX ? index : ir_intern((Expr){OP_TABLE, expr->type, 1, &index, .ref = expr->ref});
    }
    if (expr->op != OP_LOAD)
        return NULL;
    cell.index[cell.axis] = ir_plus(cell.index[cell.axis], expr->offset[cell.axis]);
    cell.reach[cell.axis] += abs(expr->offset[cell.axis]);
    Expr load = *expr;
    load.primed = rule_sees_new(cell.walls->assigned, rule->ruled, load.ref);
    return reflected_value(cell, &load);
}

static Expr *reflected_value(Reflection cell, const Expr *load) {
    const Walls *walls = cell.walls;
    if (cell.axis == 0) {
        Expr *args[] = {cell.index[0],         cell.index[1],         cell.index[2],
                        ir_i32(cell.reach[0]), ir_i32(cell.reach[1]), ir_i32(cell.reach[2])};
        return ir_intern((Expr){OP_LOAD, load->type, 6, args, load->integer, .ref = load->ref, .primed = load->primed});
    }
    int axis = --cell.axis;
    if (!meets_wall(walls, axis))
        return reflected_value(cell, load);
    // A schedule may compute cells further out than any that is read, and those must stay in the buffer too.
    Expr *index = own_index(axis), *cells = ir_member_at(BOX_CELLS, axis), *deepest = ir_i32(walls->depth[axis] - 1);
    Expr *beyond[] = {is_below(index, ir_i32(0)), is_at_least(index, cells)};
    Expr *low = lesser(minus(ir_i32(-1), index), deepest);
    Expr *high = minus(ir_plus(cells, -1), lesser(minus(index, cells), deepest));
    cell.index[axis] = ir_named(ir_select(beyond[0], low, ir_select(beyond[1], high, index)),
                                text_format("reflected_%s", axis_names[axis]));
    Expr *value = reflected_value(cell, load);
    Rewriter placing = {.visit = place_rule, .data = &(Application){cell, load}, .exact = true};
    for (int high_side = 0; high_side < 2; high_side++) {
        Expr *rule = load->field->rules[2 * axis + high_side];
        if (rule)
            value = ir_select(beyond[high_side],
                              ir_rewrite(&placing, ir_rewrite(walls->rounding, rule)->args[load->integer]), value);
    }
    return value;
}

static Expr *extend_load(Rewriter *rewriter, Expr *expr) {
    const Walls *walls = rewriter->data;
    if (expr->op != OP_LOAD)
        return NULL;
    Reflection cell = {walls, .axis = walls->grid->dims};
    Expr *near = ir_bool(false);
    for (int axis = 0; axis < 3; axis++) {
        cell.index[axis] = axis < walls->grid->dims ? own_index(axis) : ir_i32(0);
        cell.reach[axis] = walls->depth[axis];
        if (meets_wall(walls, axis))
            near = either(near, either(ir_near(2 * axis, 1), ir_near(2 * axis + 1, 1)));
    }
    return ir_select(ir_named(near, "at_wall"), reflected_value(cell, expr), expr);
}

Expr *with_ghost_cells(const Walls *walls, Expr *code) {
    return ir_rewrite(&(Rewriter){.visit = extend_load, .data = (void *)walls, .exact = true}, code);
}

int steps_with_ghosts(const List *updates, int most) {
    if (!keeps_terms(updates))
        return most;
    const Domain *grid = ((const Update *)list_last(updates))->field->domain;
    const Pass *pass = pass_new(grid, updates, 1);
    EACH (Stage, stage, pass->stages)
        EACH (Expr, load, stage->update->loads) {
            if (is_scratch(stage->field) && !is_scratch(((const Stage *)list_last(pass->stages))->field))
                return 0;
            if (is_reflected(load) && stage_source(stage, load)->update)
                return 0;
            if (is_reflected(load) && pass_output(pass, load->ref))
                most = 1;
        }
    return most;
}
