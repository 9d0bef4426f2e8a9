// Flights keep the position and the direction finite, so the cells of lattices and meshes need no check. A value is
// *suspect*, and is checked, if it is made from fields, the model's own variables or a function that can give a NaN.
#include "particle/ints.h"

#include "ir/algebra.h"
#include "ir/roots.h"
#include "kernel/overflow.h"

struct ParticleInts {
    IntChecks *checks;
    Map *suspect; // expression -> 1 + whether it is suspect
};

static bool can_make_nan(const Expr *operation) {
    static const char *const total[] = {"sin", "cos", "atan2", "hypot", "fabs", "fmin", "fmax", NULL};
    if (operation->op == OP_DIVIDE || is_function(operation, remainder_functions))
        return !is_uniform(operation->args[1]);
    if (is_square_root(operation))
        return !list_length(squared_terms(operation));
    return operation->op == OP_LOAD ||
           (operation->op == OP_MATH && !is_function(operation, total) && !is_function(operation, rounding_functions));
}

static bool is_suspect(Map *suspect, Expr *value) {
    if (is_uniform(value) || isfinite(value->high - value->low))
        return false;
    if (!map_get(suspect, value)) {
        bool found = can_make_nan(value) || value->op == OP_STATE;
        for (int k = value->op == OP_SELECT; k < value->count && !found; k++)
            found = is_suspect(suspect, value->args[k]);
        map_put(suspect, value, GINT_TO_POINTER(1 + found));
    }
    return GPOINTER_TO_INT(map_get(suspect, value)) == 2;
}

bool may_be_nan_by_itself(Expr *value) {
    return is_suspect(map_new(), value);
}

static void note_variable(ParticleInts *ints, Ranges *ranges, Expr *variable, Expr *value) {
    const Expr *ranged = with_ranges(ranges, variable);
    map_put(ints->suspect, variable, GINT_TO_POINTER(2));
    if (variable->type == TYPE_INT)
        assume_assigned(ints->checks, variable, (IntRange){ranged->low, ranged->high}, value);
}

ParticleInts *particle_ints_new(const Program *program, const Batches *batches, Ranges *ranges) {
    const Particles *particles = program->model->particles;
    ParticleInts *ints = NEW(ParticleInts, int_checks_new(program), map_new());
    EACH (Stmt, stmt, event_statements(particles, batches)) {
        if (stmt->kind == STMT_DEFINE || stmt->kind == STMT_FOR)
            note_variable(ints, ranges, ir_symbol(stmt->symbol), stmt->value);
        List *targets = stmt->kind == STMT_SET ? ir_leaves(stmt->target) : NULL,
             *values = targets ? ir_leaves(stmt->value) : NULL;
        for (int k = 0; k < list_length(targets); k++)
            note_variable(ints, ranges, list_at(targets, k), list_at(values, k));
    }
    for (int axis = 0; axis < 3; axis++) {
        g_hash_table_remove(ints->suspect, particles->position->args[axis]);
        g_hash_table_remove(ints->suspect, particles->direction->args[axis]);
    }
    return ints;
}

typedef struct {
    ParticleInts *ints;
    Span span;
} FaultContext;

// A variable may hold a saturated int, so an array of values that are only assigned is not checked.
static Expr *particle_rule(void *data, Expr *operation) {
    const FaultContext *context = data;
    bool is_checked = false;
    for (int k = 0; k < operation->count && !ir_is_array(operation); k++)
        is_checked |= is_suspect(context->ints->suspect, operation->args[k]);
    if (!is_checked)
        return ir_own_fault(operation);
    return kernel_int_fault(context->ints->checks, operation, context->span.source ? context->span : operation->span);
}

Expr *particle_fault(ParticleInts *ints, Expr *values, Span span) {
    return ir_fault_by(values, particle_rule, &(FaultContext){ints, span});
}
