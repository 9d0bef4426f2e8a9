// Whether an operator is symmetric once its rows are divided by their scales, so that conjugate gradients can solve
// with it. Its coefficients are compared for random values of all that they read. A wrong verdict could only slow the
// solver or stop it, since it ends by the residual itself.
#include "check/solve/solving.h"
#include "ir/algebra.h"

enum { TRIALS = 24, FAR_FROM_WALLS = 8 };

typedef struct {
    const Domain *grid;
    Map *numbers; // of the fields and variables, in the order in which they are met
    uint32_t trial;
    int cell[3];
} Probe;

static uint32_t mixed(uint32_t hash, uint32_t word) {
    hash = (hash ^ word) * 0x9E3779B1U;
    return (hash ^ hash >> 15) * 0x85EBCA6BU >> 1 ^ hash << 7;
}

static uint32_t number_of(const Probe *probe, const void *object) {
    if (!map_get(probe->numbers, object))
        map_put(probe->numbers, object, GUINT_TO_POINTER(g_hash_table_size(probe->numbers) + 1));
    return mixed(mixed(1, probe->trial), GPOINTER_TO_UINT(map_get(probe->numbers, object)));
}

static Expr *random_value(Type type, uint32_t hash) {
    hash = mixed(hash, 0) >> 8;
    return type_is_real(type) ? ir_real(0.5 + hash / 0x1p24) : ir_constant(type, hash & 1);
}

static uint32_t hash_of(const Expr *constant) {
    float value = (float)(type_is_real(constant->type) ? constant->real : (double)constant->integer);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return mixed(7, bits);
}

// The operands of a comparison might always fall on one side, so it is made to go either way.
static Expr *either_way(Rewriter *rewriter, Expr *comparison) {
    const Probe *probe = rewriter->data;
    Expr *a = ir_rewrite(rewriter, comparison->args[0]), *b = ir_rewrite(rewriter, comparison->args[1]);
    Expr *truth = ir_binary(comparison->op, a, b);
    bool flips = truth->op == OP_CONST && !(mixed(probe->trial, hash_of(a) + hash_of(b)) >> 12 & 3);
    return flips ? opposite(truth) : truth;
}

static Expr *in_cell(Rewriter *rewriter, Expr *expr) {
    const Probe *probe = rewriter->data;
    int axis = (int)expr->integer / (expr->op == OP_NEAR ? 2 : 1);
    if (expr->op == OP_INDEX)
        return ir_int(probe->cell[axis] + expr->offset[axis]);
    if (expr->op == OP_NEAR)
        return ir_bool((expr->integer % 2 ? probe->grid->likely_size[axis] - 1 - probe->cell[axis]
                                          : probe->cell[axis]) < expr->offset[0]);
    if (expr->op == OP_LOAD) {
        uint32_t hash = mixed(number_of(probe, expr->ref), (uint32_t)expr->integer);
        for (int k = 0; k < 3; k++)
            hash = mixed(hash, (uint32_t)(probe->cell[k] + expr->offset[k]));
        return random_value(expr->type, hash);
    }
    if (symbol_in(expr) && expr->type != KOSHI_STRING && (is_uniform(expr) || expr->op == OP_SYMBOL))
        return type_is_int(expr->type) && likely_value(expr)->op == OP_CONST
                   ? likely_value(expr)
                   : random_value(expr->type, number_of(probe, expr));
    return expr->op >= OP_LESS && expr->op <= OP_NOT_EQUAL ? either_way(rewriter, expr) : NULL;
}

// A row of the operator in one cell, with the sign that makes its diagonal positive.
typedef struct {
    Rewriter rewriter;
    double weight;
    bool is_coupled;
} Row;

static double number_in(Row *row, Expr *value) {
    value = ir_rewrite(&row->rewriter, value);
    return value->op == OP_CONST ? value->real : NAN;
}

static Row row_in(Probe *probe, const List *coefficients, Expr *scales, int element) {
    Row row = {.rewriter = {.visit = in_cell, .data = probe}};
    double diagonal = 0;
    EACH (Coefficient, coefficient, coefficients) {
        double value = coefficient->row == element ? number_in(&row, coefficient->value) : 0;
        diagonal += is_diagonal(coefficient) ? value : 0;
        row.is_coupled |= !is_diagonal(coefficient) && value != 0;
    }
    row.weight = diagonal != 0 ? copysign(1 / number_in(&row, scales->args[element]), diagonal) : NAN;
    return row;
}

static Expr *transposed(const List *coefficients, const Coefficient *of) {
    const int *offset = of->load->offset, back[3] = {-offset[0], -offset[1], -offset[2]};
    const Expr *load = field_load(of->load->field, of->row, back, false);
    EACH (Coefficient, coefficient, coefficients)
        if (coefficient->row == of->load->integer && coefficient->load == load)
            return coefficient->value;
    return ir_real(0);
}

// A cell that depends on no other is solved beforehand, so what others take from it does not count.
static bool has_its_transpose(Probe here, const List *coefficients, Expr *scales, const Coefficient *coefficient) {
    Probe there = here;
    for (int axis = 0; axis < here.grid->dims; axis++) {
        there.cell[axis] += coefficient->load->offset[axis];
        if (!here.grid->periodic[axis] && (there.cell[axis] < 0 || there.cell[axis] >= here.grid->likely_size[axis]))
            return true;
    }
    Row own = row_in(&here, coefficients, scales, coefficient->row);
    Row other = row_in(&there, coefficients, scales, (int)coefficient->load->integer);
    double forth = own.weight * number_in(&own, coefficient->value);
    double back = other.weight * number_in(&other, transposed(coefficients, coefficient));
    return !own.is_coupled || !other.is_coupled || fabs(forth - back) <= 1e-9 * fabs(forth);
}

// The first trials keep away from walls, and the rest come near them at random.
static void choose_cell(Probe *probe) {
    for (int axis = 0; axis < probe->grid->dims; axis++) {
        int cells = (int)probe->grid->likely_size[axis];
        uint32_t hash = mixed(mixed(3, probe->trial), (uint32_t)axis) >> 8;
        int distance = probe->trial < TRIALS / 4 ? FAR_FROM_WALLS + (int)(hash >> 1 & 15) : (int)(hash >> 1) % 3;
        probe->cell[axis] = CLAMP(hash & 1 ? distance : cells - 1 - distance, 0, cells - 1);
    }
}

bool is_symmetric(const Domain *grid, const List *coefficients, Expr *scales) {
    enum { MOST_COEFFICIENTS = 300 }; // as the test takes their square
    bool holds = list_length(coefficients) <= MOST_COEFFICIENTS;
    for (Probe probe = {grid, .numbers = map_new()}; holds && probe.trial < TRIALS; probe.trial++) {
        choose_cell(&probe);
        EACH (Coefficient, coefficient, coefficients)
            holds = holds && (is_diagonal(coefficient) || has_its_transpose(probe, coefficients, scales, coefficient));
    }
    return holds;
}
