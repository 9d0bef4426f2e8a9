// The vars that stand for dt, and the step that each of them means. One may equal the step, as after `h = dt` or
// `dt = h`; be made from it, as `r = kappa * dt / dx^2` is; or be a factor that dt is made from.
#include "check/run/stepping.h"

bool sets_dt(const Model *model, const Stmt *stmt) {
    return stmt->kind == STMT_SET && stmt->target == ir_symbol(model->dt);
}

bool reads_any(Expr *value, const List *vars) {
    EACH (Expr, var, vars)
        if (ir_reads(value, var))
            return true;
    return false;
}

Expr *assigned_var(const Stmt *set) {
    return ir_symbol(assigned_by(set));
}

static List *with_factors(Expr *product, List *vars) {
    if (product->op == OP_SYMBOL && (product->varies & VARIES_VAR) && product->type == TYPE_REAL &&
        !product->symbol->identifier)
        list_add_once(vars, product);
    if (product->op == OP_MULTIPLY || product->op == OP_DIVIDE)
        with_factors(product->args[0], vars);
    if (product->op == OP_MULTIPLY && product->args[1] != product->args[0])
        with_factors(product->args[1], vars);
    return vars;
}

static bool is_at_most(const Expr *value, const Expr *bound) {
    return value == bound ||
           (value->op == OP_MIN && (is_at_most(value->args[0], bound) || is_at_most(value->args[1], bound)));
}

// As in h = dt, or in h = min(dt, end - t).
static bool copies_dt(const Model *model, const Stmt *set) {
    Expr *dt = ir_symbol(model->dt);
    return set->value == dt || (is_at_most(set->value, dt) && ir_reads(set->value, ir_symbol(model->t)));
}

static List *with_bounds(Expr *least, List *vars) {
    if (least->op == OP_MIN)
        return with_bounds(least->args[1], with_bounds(least->args[0], vars));
    return least->op == OP_SYMBOL ? with_factors(least, vars) : vars;
}

// The vars h of dt = h and dt = min(h, ...), and those that are assigned the same formula as dt.
static List *vars_given_to_dt(const Model *model) {
    List *vars = list_new(), *formulas = list_new(), *all = stmt_all(model->run);
    EACH (Stmt, stmt, all) {
        if (sets_dt(model, stmt))
            with_bounds(stmt->value, vars);
        if (sets_dt(model, stmt) && (stmt->value->varies & VARIES_VAR) && stmt->value->op != OP_SYMBOL &&
            !ir_reads(stmt->value, stmt->target))
            list_add(formulas, stmt->value);
    }
    EACH (Stmt, stmt, all)
        if (stmt->kind == STMT_SET && stmt->target->op == OP_SYMBOL && list_find(formulas, stmt->value) >= 0)
            with_factors(stmt->target, vars);
    return vars;
}

// A var that adds to itself, or reads the clock, follows the time and not the step.
List *time_step_vars(const Model *model) {
    List *vars = list_extend(list_of_one(ir_symbol(model->dt)), vars_given_to_dt(model)), *all = stmt_all(model->run);
    EACH (Stmt, stmt, all)
        if (sets_dt(model, stmt))
            with_factors(stmt->value, vars);
    EACH (Stmt, stmt, all)
        if (stmt->kind == STMT_SET && reads_any(stmt->value, vars) && !ir_reads(stmt->value, stmt->target) &&
            (copies_dt(model, stmt) ||
             (!ir_reads(stmt->value, ir_symbol(model->t)) && !ir_reads(stmt->value, ir_symbol(model->step)))))
            list_add_once(vars, assigned_var(stmt));
    return vars;
}

StandIns stand_ins_of(Checker *checker) {
    const Model *model = checker->model;
    return (StandIns){checker, time_step_vars(model), vars_given_to_dt(model), stmt_find(model->run, STMT_SET),
                      map_new()};
}

static Expr *dt_of(const StandIns *stand_ins) {
    return list_at(stand_ins->vars, 0);
}

Expr *source_of(const StandIns *stand_ins, const Stmt *set) {
    EACH (Expr, var, stand_ins->vars)
        if (var != assigned_var(set) && ir_reads(set->value, var))
            return var;
    return NULL;
}

bool is_given_to_dt(const StandIns *stand_ins, const Expr *var) {
    return list_find(stand_ins->given, var) >= 0;
}

static bool makes_dt_from(const StandIns *stand_ins, const Stmt *set, const Expr *var) {
    return set->target == dt_of(stand_ins) && list_find(with_factors(set->value, list_new()), var) >= 0;
}

// A copy of dt that is changed afterwards may be a stage's share of the step, unless dt is made from it in turn.
bool equals_step(const StandIns *stand_ins, Expr *var) {
    bool is_copied = false, is_changed = false, makes_dt = false;
    EACH (Stmt, set, stand_ins->sets) {
        if (assigned_var(set) == var)
            *(copies_dt(stand_ins->checker->model, set) ? &is_copied : &is_changed) = true;
        makes_dt |= makes_dt_from(stand_ins, set, var);
    }
    return var == dt_of(stand_ins) || is_given_to_dt(stand_ins, var) ||
           (is_copied && !ir_is_array(var) && (makes_dt || !is_changed));
}

static bool is_derived(const StandIns *stand_ins, const Expr *var) {
    EACH (Stmt, set, stand_ins->sets)
        if (assigned_var(set) == var && source_of(stand_ins, set))
            return true;
    return false;
}

// The one formula that makes dt from a var after a loop assigns that, if nothing else in it changes; or else 0.
static Expr *formula_for_dt(const StandIns *stand_ins, Expr *var) {
    Expr *formula = NULL;
    bool is_assigned = false;
    EACH (Stmt, set, stand_ins->sets) {
        is_assigned |= set->target == var && assigned_by(set)->unsteady;
        if (!makes_dt_from(stand_ins, set, var))
            continue;
        if (!is_assigned || (formula && formula != set->value) ||
            (ir_substitute(set->value, var, ir_real(1))->varies & ~(unsigned)VARIES_PARAM))
            return ir_real(0);
        formula = set->value;
    }
    return formula ? formula : ir_real(0);
}

Expr *step_of(StandIns *stand_ins, Expr *var) {
    if (equals_step(stand_ins, var))
        return var;
    if (!is_derived(stand_ins, var))
        return formula_for_dt(stand_ins, var);
    if (map_get(stand_ins->shadow, var))
        return map_get(stand_ins->shadow, var);
    const Symbol *symbol = ir_first(var)->ref;
    map_put(stand_ins->shadow, var, hidden_var(stand_ins->checker, text_format("dt_of_%s", symbol->name), ir_real(0)));
    EACH (Stmt, set, stand_ins->sets)
        if (assigned_var(set) == var && source_of(stand_ins, set))
            step_of(stand_ins, source_of(stand_ins, set));
    return map_get(stand_ins->shadow, var);
}

// What a shadow becomes in a statement, or NULL if it stays. A checkpoint has no shadows.
static Expr *shadow_after(StandIns *stand_ins, const Stmt *stmt, const Expr *var) {
    if (stmt->kind != STMT_SET || assigned_var(stmt) != var)
        return stmt->kind == STMT_LOAD ? ir_real(0) : NULL;
    Expr *source = source_of(stand_ins, stmt);
    return source ? step_of(stand_ins, source) : ir_reads(stmt->value, stmt->target) ? NULL : ir_real(0);
}

void add_shadows(StandIns *stand_ins) {
    List *run = stand_ins->checker->model->run;
    EACH (Stmt, stmt, stmt_all(run))
        EACH (Expr, var, stmt->hint == HINT_UNCHECKED ? NULL : stand_ins->vars) {
            Expr *shadow = map_get(stand_ins->shadow, var), *value = shadow ? shadow_after(stand_ins, stmt, var) : NULL;
            if (value)
                stmt_surround(run, stmt, NULL, list_of_one(hidden_set(shadow, value)));
        }
}

typedef struct {
    const StandIns *stand_ins;
    Map *seen, *has_dt, *has_t;
    List *found;
} StepSearch;

// Does the value vanish with dt? A host value that has dt in it, such as (dt + dt_before) / 2, counts as well.
static bool is_share_of_dt(const StepSearch *search, const Expr *value) {
    if (is_uniform(value) && map_get(search->has_dt, value))
        return true;
    return (value->op == OP_MULTIPLY && is_share_of_dt(search, value->args[1])) ||
           ((value->op == OP_MULTIPLY || value->op == OP_DIVIDE || value->op == OP_NEGATE) &&
            is_share_of_dt(search, value->args[0]));
}

// Is the argument a condition, a coefficient, a bound or the step of a rate, and so no step that the value takes?
static bool is_aside(const StepSearch *search, const Expr *value, int argument) {
    Expr *part = value->args[argument];
    if (part->type == KOSHI_BOOL)
        return true;
    if (!is_uniform(part) || map_get(search->has_dt, part) || value->op == OP_ADD || value->op == OP_SUBTRACT)
        return false;
    if (value->op == OP_DIVIDE && argument == 1 && list_length(with_factors(part, list_new())))
        return true;
    return map_get(search->has_dt, value) && value->op != OP_ARRAY && value->op != OP_SELECT;
}

static void search_terms(StepSearch *search, Expr *value) {
    if (!(value->varies & VARIES_VAR) || !g_hash_table_add(search->seen, value))
        return;
    bool is_sum = value->op == OP_ADD || value->op == OP_SUBTRACT || value->op == OP_ARRAY;
    if (!is_sum && is_share_of_dt(search, value)) {
        list_add_once(search->found, dt_of(search->stand_ins));
        return;
    }
    if (symbol_in(value) && list_find(search->stand_ins->vars, ir_symbol(value->ref)) >= 0)
        list_add_once(search->found, ir_symbol(value->ref));
    for (int k = 0; k < value->count; k++)
        if (!is_aside(search, value, k) && !(value->op == OP_MATH && map_get(search->has_t, value)))
            search_terms(search, value->args[k]);
}

Map *readers_of(Expr *values, const Expr *symbol) {
    Map *readers = map_new();
    map_put(readers, symbol, symbol);
    EACH (Expr, node, ir_nodes(values))
        for (int k = 0; k < node->count; k++)
            if (map_get(readers, node->args[k]))
                map_put(readers, node, node);
    return readers;
}

// A function of t, such as a pulse that lasts so many steps, is a source and no step.
List *vars_that_step(const StandIns *stand_ins, Expr *values) {
    StepSearch search = {stand_ins, map_new(), readers_of(values, dt_of(stand_ins)),
                         readers_of(values, ir_symbol(stand_ins->checker->model->t)), list_new()};
    search_terms(&search, values);
    if (map_get(search.has_dt, values))
        list_add_once(search.found, dt_of(stand_ins));
    return search.found;
}
