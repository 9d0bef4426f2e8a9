// Questions about a model's materials and geometry.
#include "ir/particles.h"

#include "ir/algebra.h"
#include "ir/array.h"

Expr *material_constant(int number) {
    return ir_constant(KOSHI_MATERIAL, number);
}

Expr *outside_material(const Particles *particles) {
    return material_constant(list_length(particles->materials));
}

static void add_possible(const Particles *particles, List *found, Map *seen, Expr *material) {
    if (!g_hash_table_add(seen, material))
        return;
    if (material->op == OP_CONST) {
        list_add(found, material);
    } else if (material->op == OP_DATA) {
        for (int64_t k = 0; k < ir_size(material); k++)
            add_possible(particles, found, seen, ir_scalar_at(material, ir_int(k)));
    } else if (material->op == OP_SELECT || material->op == OP_PICK || ir_is_array(material)) {
        for (int k = 0; k < material->count; k++)
            if (material->args[k]->type == KOSHI_MATERIAL)
                add_possible(particles, found, seen, material->args[k]);
    } else {
        for (int number = 0; number <= list_length(particles->materials); number++)
            add_possible(particles, found, seen, material_constant(number));
    }
}

List *possible_materials(const Particles *particles, Expr *material) {
    List *found = list_new();
    add_possible(particles, found, map_new(), material);
    return found;
}

// A test of a material moves into its choices, so that those which make no difference drop out of it.
static Expr *test_each_side(Rewriter *rewriter, Expr *choice) {
    return ir_select(choice->args[0], ir_rewrite(rewriter, choice->args[1]), ir_rewrite(rewriter, choice->args[2]));
}

static Expr *test_outside(Rewriter *rewriter, Expr *material) {
    const Particles *particles = rewriter->data;
    if (material->op == OP_SELECT)
        return test_each_side(rewriter, material);
    if (list_find(possible_materials(particles, material), outside_material(particles)) < 0)
        return ir_bool(false);
    return is_equal(material, outside_material(particles));
}

Expr *is_outside(const Particles *particles, Expr *material) {
    return ir_rewrite(&(Rewriter){.visit = test_outside, .data = (void *)particles}, material);
}

static Expr *test_zero(Rewriter *rewriter, Expr *value) {
    if (value->op == OP_CAST || value->op == OP_DIVIDE)
        return ir_rewrite(rewriter, value->args[0]);
    if (value->op == OP_MULTIPLY)
        return either(ir_rewrite(rewriter, value->args[0]), ir_rewrite(rewriter, value->args[1]));
    if (value->op != OP_PICK)
        return ir_bool(ir_is(value, 0));
    Expr *table = value->args[0], *index = value->args[1];
    for (int k = (int)MAX(index->low, 0); k < ir_size(table) && k <= index->high; k++)
        if (ir_is(ir_rewrite(rewriter, ir_scalar_at(table, ir_int(k))), false))
            return ir_bool(false);
    return ir_bool(true);
}

static bool is_zero_in(const Particles *particles, Expr *material, Expr *value) {
    return ir_is(ir_rewrite(&(Rewriter){.visit = test_zero}, ir_substitute(value, particles->matter, material)), true);
}

bool is_zero_everywhere(const Particles *particles, Expr *values) {
    List *leaves = ir_leaves(values);
    EACH (Expr, material, possible_materials(particles, particles->geometry.fill))
        EACH (Expr, leaf, material == outside_material(particles) ? NULL : leaves)
            if (!is_zero_in(particles, material, leaf))
                return false;
    return true;
}

typedef struct {
    const Particles *particles;
    const Tally *tally;
} Scoring;

static Expr *test_scoring(Rewriter *rewriter, Expr *material) {
    if (material->op == OP_SELECT)
        return test_each_side(rewriter, material);
    const Scoring *scoring = rewriter->data;
    const Expr *sample = scoring->tally->sample;
    EACH (Expr, one, possible_materials(scoring->particles, material))
        for (int k = SAMPLE_SCORES; k < sample->count; k++)
            if (one == outside_material(scoring->particles) || !is_zero_in(scoring->particles, one, sample->args[k]))
                return ir_bool(true);
    return ir_bool(false);
}

Expr *may_score(const Particles *particles, const Tally *tally) {
    return ir_rewrite(&(Rewriter){.visit = test_scoring, .data = &(Scoring){particles, tally}},
                      particles->geometry.fill);
}

bool has_endless_void(const Particles *particles) {
    const Geometry *geometry = &particles->geometry;
    if (axis_is_finite(geometry, 0) && axis_is_finite(geometry, 1) && axis_is_finite(geometry, 2))
        return false;
    EACH (Expr, material, possible_materials(particles, geometry->fill))
        if (material != outside_material(particles) && is_zero_in(particles, material, particles->rate))
            return true;
    return false;
}

Expr *longest_side(const Geometry *geometry) {
    Expr *longest = ir_real(0);
    for (int axis = 0; axis < 3; axis++)
        if (axis_is_finite(geometry, axis))
            longest = greater(longest, minus(geometry->to[axis], geometry->from[axis]));
    return longest;
}

Expr *clamp_to_box(const Geometry *geometry, Expr *position) {
    Expr *inside[3];
    for (int axis = 0; axis < 3; axis++) {
        inside[axis] = position->args[axis];
        if (axis_is_finite(geometry, axis))
            inside[axis] = lesser(greater(inside[axis], geometry->from[axis]), geometry->last[axis]);
    }
    return ir_array(3, inside);
}

// After a jump, other than one that ends the particle, nothing is sure to run.
static bool may_read_or_skip(const Stmt *stmt, const Stmt *end, Expr *scalar) {
    EACH (Stmt, part, stmt_all(list_of_one(stmt))) {
        bool skips = part->kind == STMT_JUMP && (end->kind != STMT_LABEL || part->symbol != end->symbol);
        if (skips || part->kind == STMT_BANK || part->kind == STMT_FORK ||
            (part->value && ir_reads(part->value, scalar)) || (part->limit && ir_reads(part->limit, scalar)))
            return true;
    }
    return false;
}

bool overwrites(const List *block, Expr *scalar) {
    EACH (Stmt, stmt, block) {
        if (may_read_or_skip(stmt, list_last(block), scalar))
            return false;
        if (stmt->kind == STMT_SET && ir_reads(stmt->target, scalar))
            return true;
    }
    return false;
}
