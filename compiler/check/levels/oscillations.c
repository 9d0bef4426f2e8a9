// Finds the schemes that gain energy where levels take steps of different lengths: waves that nothing damps, and
// methods that reach back to earlier steps. Both are two values that move one another on.
#include "check/levels/levels.h"

#include <math.h>

enum { MOST_ELEMENTS = 16 }; // only so many elements of a field are looked at, as the work is quadratic

typedef struct {
    List *assignments;
    Map *by_field;           // Field -> its assignments
    Map *states, *histories; // the carried fields that last as dt goes to 0, and the fields that recall an earlier step
    Map *powers[2];          // value -> expression -> a result of `power_in`, anywhere and beside
    Orders orders;
} Step;

// The last elements of a wide field count as one.
static Expr *value_at(const Field *field, int64_t element) {
    return field_load(field, (int)MIN(element, MOST_ELEMENTS), NULL, false);
}

static bool leads_to(Map *inputs, Expr *from, const Expr *value, Map *seen) {
    EACH (Expr, load, g_hash_table_add(seen, from) ? map_get(inputs, from) : NULL) {
        Expr *input = value_at(load->ref, load->integer);
        if (input == value || leads_to(inputs, input, value, seen))
            return true;
    }
    return false;
}

Map *lasting_fields(const Model *model, const List *calls) {
    Map *inputs = map_new(), *lasting = map_new();
    List *values = list_new();
    EACH (Assignment, assignment, assignments_in(calls)) {
        const Expr *at_rest = without_dt(model, assignment->written);
        for (int k = 0; k < MIN(at_rest->count, MOST_ELEMENTS + 1); k++) {
            Expr *value = value_at(assignment->field, k);
            if (list_add_once(values, value))
                map_put(inputs, value, list_new());
            Expr *updates = ir_array(k < MOST_ELEMENTS ? 1 : at_rest->count - k, at_rest->args + k);
            list_extend(map_get(inputs, value), ir_find(updates, OP_LOAD));
        }
    }
    EACH (Expr, value, values)
        if (!map_get(lasting, value->ref) && leads_to(inputs, value, value, map_new()))
            map_put(lasting, value->ref, value);
    return lasting;
}

static double power_in(Step *step, Expr *expr, Expr *value, bool beside);

static double power_in_update(Step *step, const Expr *updated, Expr *value, bool beside) {
    double power = INFINITY;
    EACH (Assignment, assignment, map_get(step->by_field, updated->ref))
        power = fmin(power, power_in(step, assignment->written->args[updated->integer], value, beside));
    return power;
}

static bool is_state(const Step *step, const Expr *load) {
    return map_get(step->states, load->ref) && !map_get(step->histories, load->ref);
}

// A stage, a rate or a copy stands for what it was made from.
static double derive_power(Step *step, Expr *expr, Expr *value, bool beside) {
    if (expr->op == OP_LOAD) {
        beside &= !is_shifted(expr);
        if (!beside && expr->ref == value->ref && expr->integer == value->integer)
            return 0;
        return is_state(step, expr) ? INFINITY : power_in_update(step, expr, value, beside);
    }
    double power = INFINITY;
    for (int k = 0; k < expr->count; k++) {
        double factor = expr->op == OP_MULTIPLY           ? order_of(&step->orders, expr->args[!k]).time
                        : expr->op == OP_DIVIDE && k == 0 ? -order_of(&step->orders, expr->args[1]).time
                        : expr->op == OP_DIVIDE           ? order_of(&step->orders, expr).time
                                                          : 0;
        power = fmin(power, power_in(step, expr->args[k], value, beside) + factor);
    }
    return power;
}

// The lowest power of dt with which an expression takes a value, anywhere or only in other cells. Infinite if none.
static double power_in(Step *step, Expr *expr, Expr *value, bool beside) {
    if (!(expr->varies & VARIES_DATA))
        return INFINITY;
    if (!map_get(step->powers[beside], value))
        map_put(step->powers[beside], value, map_new());
    Map *known = map_get(step->powers[beside], value);
    double *power = map_get(known, expr);
    if (!power) {
        map_put(known, expr, power = NEW(double, INFINITY));
        *power = derive_power(step, expr, value, beside);
    }
    return *power;
}

// A field that is made from a state before the step moves that on is a step old when it is next read.
static void find_histories(Step *step, const List *calls) {
    Map *fresh = map_new(), *writes = uses_of_calls(step->orders.model, calls).writes;
    EACH (Assignment, assignment, step->assignments) {
        const Field *field = assignment->field;
        bool is_old = false;
        EACH (Expr, load, ir_find(assignment->written, OP_LOAD)) {
            const Stencil *mover = map_get(fresh, load->ref);
            is_old |= map_get(writes, load->ref) &&
                      (!mover || (!load->primed && list_find(mover->assignments, assignment) >= 0));
        }
        if (field->lags || (is_old && field->carried && !map_get(step->states, field)))
            map_put(step->histories, field, field);
        EACH (Stmt, call, !is_old || map_get(step->states, field) ? calls : NULL)
            if (list_find(call->stencil->assignments, assignment) >= 0)
                map_put(fresh, field, call->ref);
    }
}

static Step step_new(const Model *model, const List *calls) {
    Step step = {assignments_in(calls), map_new(), map_new(), map_new(), {map_new(), map_new()}, orders_new(model)};
    EACH (Assignment, assignment, step.assignments)
        map_put(step.by_field, assignment->field,
                list_extend(list_of_one(assignment), map_get(step.by_field, assignment->field)));
    Map *lasting = lasting_fields(model, calls);
    EACH (Field, field, model->fields)
        if (field->carried && map_get(lasting, field))
            map_put(step.states, field, field);
    find_histories(&step, calls);
    return step;
}

// `a` takes a difference of `b`. One of them has no diffusion or upwinding, which would make it read its own
// neighbours.
static bool make_wave(Step *step, Expr *a, Expr *b) {
    double there = power_in_update(step, a, b, true), back = power_in_update(step, b, a, false);
    return there > 0 && back > 0 && isfinite(there + back) &&
           fmax(power_in_update(step, a, a, true), power_in_update(step, b, b, true)) > 1;
}

// A viscosity gives a velocity differences of itself times dt. Runge-Kutta stages give them times a higher power.
static bool is_velocity(Step *step, Expr *a, Expr *b) {
    double own = power_in_update(step, a, a, true);
    return (isinf(own) || own <= 1) && isinf(power_in_update(step, b, a, true));
}

static bool recalls(Step *step, Expr *state, Expr *history) {
    return isfinite(power_in_update(step, state, history, false) + power_in_update(step, history, state, false) +
                    power_in_update(step, state, state, true));
}

// The values that an update reads, itself or through stages. No others can make a pair with its value.
static Map *with_inputs(const Step *step, const Expr *updated, Map *inputs) {
    EACH (Assignment, assignment, map_get(step->by_field, updated->ref))
        EACH (Expr, load, ir_find(assignment->written->args[updated->integer], OP_LOAD))
            if (g_hash_table_add(inputs, field_load(load->ref, (int)load->integer, NULL, false)) &&
                !is_state(step, load))
                with_inputs(step, load, inputs);
    return inputs;
}

static void find_in_step(const Model *model, const List *calls, Oscillations *found) {
    Step step = step_new(model, calls);
    List *states = list_new(), *histories = list_new();
    EACH (Field, field, model->fields) {
        List *kind = map_get(step.histories, field) ? histories : map_get(step.states, field) ? states : NULL;
        for (int k = 0; kind && field->type == TYPE_REAL && k < MIN(field_elements(field), MOST_ELEMENTS); k++)
            list_add(kind, field_load(field, k, NULL, false));
    }
    EACH (Expr, a, states) {
        Map *inputs = with_inputs(&step, a, map_new());
        EACH (Expr, b, states)
            if (a != b && map_get(inputs, b) && make_wave(&step, a, b)) {
                list_add_once(found->waves, a->ref);
                list_add_once(found->waves, b->ref);
                if (is_velocity(&step, a, b))
                    list_add_once(found->velocities, a->ref);
            }
        EACH (Expr, history, histories)
            if (map_get(inputs, history) && recalls(&step, a, history))
                list_add_once(found->multistep, a->ref);
    }
}

Oscillations find_oscillations(const Model *model) {
    Oscillations found = {list_new(), list_new(), list_new()};
    EACH (List, calls, steps_of(model))
        find_in_step(model, calls, &found);
    return found;
}
