// The linear operator of a residual: its coefficients, and its action on a change in the unknown.
#include "check/solve/solving.h"
#include "ir/algebra.h"
#include "ir/derivative.h"

static Expr *one_load(const void *load, const Expr *other) {
    return other == load ? ir_real(1) : NULL;
}

List *coefficients_of(Expr *residual, const Field *unknown) {
    List *coefficients = list_new();
    for (int row = 0; row < residual->count; row++)
        EACH (Expr, load, ir_find(residual->args[row], OP_LOAD)) {
            Expr *value = load->ref == unknown
                              ? derivative_along(&(Direction){one_load, .data = load}, residual->args[row])
                              : NULL;
            if (value && !ir_is(value, 0))
                list_add(coefficients, NEW(Coefficient, row, load, value));
        }
    return coefficients;
}

bool is_diagonal(const Coefficient *coefficient) {
    return coefficient->load->integer == coefficient->row && !is_shifted(coefficient->load);
}

typedef struct {
    const Field *unknown;
    Expr *change;
    int element;
} Change;

static Expr *shifted_change(const void *data, const Expr *load) {
    const Change *change = data;
    bool changes = load->ref == change->unknown && (change->element < 0 || change->element == load->integer);
    return changes ? ir_shift(change->change->args[load->integer], load->offset) : NULL;
}

Expr *linearised(Expr *values, const Field *unknown, Expr *change, int element) {
    return derivative_along(&(Direction){shifted_change, .data = &(Change){unknown, change, element}}, values);
}

// A refined grid matches the fluxes of the change between levels, as it does the residual's own.
Expr *linearised_residual(Checker *checker, const Solver *solver, Expr *change) {
    Direction direction = {shifted_change, .data = &(Change){solver->unknown, change, -1}};
    EACH (Divergence, divergence, solver->equation->divergences)
        note_divergence(checker, derivative_along(&direction, divergence->value),
                        derivative_along(&direction, divergence->fluxes));
    return derivative_along(&direction, solver->equation->written);
}

Expr *within_components(const Solver *solver, Expr *change) {
    List *rows = ir_leaves(solver->equation->written);
    for (int row = 0; row < list_length(rows); row++)
        rows->pdata[row] = linearised(list_at(rows, row), solver->unknown, change, row);
    return ir_array_of(rows);
}

void find_interior_coefficients(Solver *solver) {
    solver->interior = coefficients_of(solver->equation->written, solver->unknown);
    solver->varying = list_new();
    EACH (Coefficient, coefficient, solver->interior)
        if (!is_uniform(coefficient->value))
            list_add_once(solver->varying, coefficient->value);
}

// The loads that have one coefficient are added up first.
Expr *collected(const Solver *solver, Expr *factors, Expr *stored, Expr *change) {
    List *rows = list_new();
    for (int row = 0; row < change->count; row++) {
        List *distinct = list_new();
        Map *sums = map_new();
        EACH (Coefficient, coefficient, solver->interior) {
            if (coefficient->row != row)
                continue;
            Expr *load = shifted_change(&(Change){solver->unknown, change, -1}, coefficient->load);
            bool is_first = list_add_once(distinct, coefficient->value);
            map_put(sums, coefficient->value, is_first ? load : plus(map_get(sums, coefficient->value), load));
        }
        Expr *sum = ir_real(0);
        EACH (Expr, value, distinct) {
            int place = MIN(list_find(solver->varying, value), stored->count - 1);
            sum = plus(sum,
                       times(place < 0 ? times(factors->args[row], value) : stored->args[place], map_get(sums, value)));
        }
        list_add(rows, sum);
    }
    return ir_array_of(rows);
}

// The solver also looks at sides that the residual does not reach, and finds 0 there.
void give_linearised_rules(const Solver *solver, Field *field) {
    Expr *change = flatten(field_value(field, false));
    for (int side = 0; change->count == field_elements(solver->unknown) && side < SIDES; side++) {
        Expr *rule = solver->unknown->rules[side];
        field->rules[side] = linearised(rule ? rule : change, solver->unknown, change, -1);
    }
}
