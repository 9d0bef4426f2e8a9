// A finer level takes twice the steps, so what a step adds must halve there, by dt or by the cell's size. This refuses
// a step that is sized by a number which is the same on all levels.
#include "check/levels/levels.h"
#include "ir/boundary.h"

#include <math.h>

static Expr *hide_coordinate(Rewriter *rewriter, Expr *expr) {
    (void)rewriter;
    return expr->op == OP_MULTIPLY && is_centre_index(expr->args[0]) ? expr->args[0] : NULL;
}

bool reads_cell_size(const Model *model, Expr *values) {
    return ir_reads(ir_rewrite(&(Rewriter){.visit = hide_coordinate}, values),
                    IR_ARRAY(ir_symbol(model->refinement->doublings), ir_symbol(model->refinement->level)));
}

// One of the terms that an assignment adds up, on any side of its choices.
typedef struct {
    Expr *value;
    Order order;
    bool has_divergence;
} Addend;

static bool is_sum(const Assignment *assignment, const Expr *expr) {
    EACH (Divergence, divergence, assignment->divergences)
        if (expr == divergence->value)
            return false;
    return expr->op == OP_ADD || expr->op == OP_SUBTRACT || expr->op == OP_SELECT;
}

static void add_addends(Orders *orders, const Assignment *assignment, Expr *sum, Map *seen, List *addends) {
    bool has_divergence = false, has_terms = is_sum(assignment, sum);
    if (!g_hash_table_add(seen, sum))
        return;
    for (int k = sum->count - 2; has_terms && k < sum->count; k++)
        add_addends(orders, assignment, sum->args[k], seen, addends);
    EACH (Divergence, divergence, has_terms ? NULL : assignment->divergences)
        has_divergence |= ir_reads(sum, divergence->value);
    if (!has_terms)
        list_add(addends, NEW(Addend, sum, order_of(orders, sum), has_divergence));
}

static List *addends_of(const Model *model, const Assignment *assignment) {
    Orders orders = orders_new(model);
    List *addends = list_new();
    know_divergences(&orders, assignment->divergences);
    add_addends(&orders, assignment, assignment->written->args[0], map_new(), addends);
    return addends;
}

bool takes_cell_crossing_step(const Model *model, const Assignment *assignment) {
    EACH (Addend, addend, addends_of(model, assignment))
        if ((addend->has_divergence || reads_neighbours(addend->value)) && addend->order.time == 0 &&
            addend->order.space == 1)
            return true;
    return false;
}

static const Symbol *step_var_in(const Model *model, const Addend *addend, const List *vars) {
    Expr *lasting = without_dt(model, addend->value);
    EACH (Expr, var, vars)
        if (ir_reads(lasting, var))
            return ir_first(var)->ref;
    return NULL;
}

// A divergence that only a map or a statistic takes moves nothing.
static bool acts_back(const Model *model, const Assignment *assignment) {
    EACH (Divergence, divergence, assignment->divergences)
        if (ir_reads(divergence->fluxes, field_value(assignment->field, false)))
            return true;
    EACH (Assignment, other, all_assignments(model))
        if (other->field != assignment->field && reads_field(other, assignment->field))
            return true;
    return false;
}

// A var that multiplies a bare difference is a Courant number, which subcycling keeps. A rate without dt may be a stage
// that dt multiplies later, unless it is added straight to a state.
static void check_step_size(Checker *checker, const Assignment *assignment, const List *vars, bool has_dt) {
    const Model *model = checker->model;
    List *addends = reads_field(assignment, assignment->field) ? addends_of(model, assignment) : NULL;
    bool has_courant_number = false, may_be_stage = has_dt;
    EACH (Addend, addend, addends) {
        has_courant_number |= addend->order.space == 1 && step_var_in(model, addend, vars);
        may_be_stage &= ir_reads(assignment->written, ir_symbol(model->dt)) || !assignment->field->carried ||
                        addend->value != field_load(assignment->field, 0, NULL, false);
    }
    EACH (Addend, addend, addends) {
        if (addend->order.time != 0 || addend->order.space > 0)
            continue;
        const Symbol *var = has_courant_number ? NULL : step_var_in(model, addend, vars);
        if (!var && (may_be_stage || !addend->has_divergence || addend->order.mixed || !acts_back(model, assignment)))
            continue;
        const char *cause = var ? text_format("the var '%s', which goes with dt but is the same on all levels; make "
                                              "it a top-level let of dt",
                                              var->name)
                                : "a flux that has no dt in it; multiply by dt, which each level halves";
        forbid_on_levels(checker, model->refinement->subcycle, assignment->span,
                         text_format("subcycled levels would run too fast, as this steps '%s' by %s, or set subcycle "
                                     "= false",
                                     assignment->field->name, cause));
        return;
    }
}

void refuse_fixed_step_sizes(Checker *checker) {
    const Model *model = checker->model;
    List *vars = time_step_vars(model);
    EACH (Stmt, advance, stmt_find(model->run, STMT_ADVANCE)) {
        bool has_dt = map_get(uses_of_calls(model, advance->body).reads, model->dt);
        EACH (Assignment, assignment, assignments_in(timed_calls(advance->body)))
            check_step_size(checker, assignment, vars, has_dt);
    }
}

static Expr *hide_sizes(Rewriter *rewriter, Expr *expr) {
    EACH (Divergence, divergence, ((const Assignment *)rewriter->data)->divergences)
        if (expr == divergence->value)
            return ir_constant(expr->type, 1);
    return expr->varies & VARIES_CELL ? hide_coordinate(rewriter, expr) : expr->type == TYPE_REAL ? ir_real(1) : NULL;
}

// Is it a plain power of dx, times divergences or values of the cell? The order of anything else may be misjudged.
static bool is_power_of_cell(Orders *orders, const Assignment *assignment, Expr *term) {
    Order order = order_of(orders, term);
    if (order.time != 0 || order.space < 1 || order.space != rint(order.space) || order.mixed)
        return false;
    Expr *rest = ir_rewrite(&(Rewriter){.visit = hide_sizes, .data = (void *)assignment}, term);
    return !reads_neighbours(rest) && !reads_cell_size(orders->model, rest);
}

typedef struct {
    Orders orders;
    const Assignment *assignment;
    Expr *share;
} Shortening;

static Expr *shorten_term(Rewriter *rewriter, Expr *expr) {
    Shortening *shortening = rewriter->data;
    if (expr->type != TYPE_REAL)
        return expr;
    if (expr->op == OP_ARRAY || is_sum(shortening->assignment, expr))
        return NULL;
    bool shortens = is_power_of_cell(&shortening->orders, shortening->assignment, expr);
    for (int power = shortens ? (int)order_of(&shortening->orders, expr).space : 0; power > 0; power--)
        expr = ir_binary(OP_MULTIPLY, shortening->share, expr);
    return expr;
}

Stencil *with_shorter_steps(Checker *checker, Stencil *stencil, Expr *share, bool only_lags) {
    Model *model = checker->model;
    Stencil *copy = NEW(Stencil, stencil->name, stencil->span, list_new(), .prelude = stencil->prelude);
    bool changes = false;
    EACH (Assignment, assignment, stencil->assignments) {
        const Field *field = assignment->field;
        Shortening shortening = {orders_new(model), assignment, share};
        Assignment *shorter = arena_copy(assignment, sizeof *assignment);
        know_divergences(&shortening.orders, assignment->divergences);
        if (only_lags ? field->lags : field->carried && reads_field(assignment, field))
            shorter->written = ir_rewrite(&(Rewriter){.visit = shorten_term, .data = &shortening}, assignment->written);
        if (shorter->written != assignment->written)
            shorter->values = lower_boundaries(&model->grid, shorter->written, copy->assignments, assignment->span,
                                               checker->at.diagnostics);
        changes |= shorter->written != assignment->written;
        list_add(copy->assignments, shorter);
    }
    return changes ? copy : stencil;
}

// It takes divergences of its own field alone, by amounts that shrink with the cell and not with dt.
static bool only_smooths(const Model *model, const Assignment *assignment) {
    List *addends = addends_of(model, assignment);
    EACH (Expr, load, ir_find(assignment->written, OP_LOAD))
        if (load->ref != assignment->field && load->field->assigned)
            return false;
    EACH (Addend, addend, addends)
        if (addend->has_divergence && addend->order.space <= 0)
            return false;
    return !ir_reads(assignment->written, ir_symbol(model->dt));
}

static Expr *put_dt_for_field(Rewriter *rewriter, Expr *expr) {
    return expr->op == OP_LOAD && expr->field->assigned ? rewriter->data : NULL;
}

// Is any of the values other than 0 where the assigned fields are 0?
static bool has_source(const Model *model, Expr *values) {
    Rewriter rewriter = {.visit = put_dt_for_field, .data = ir_symbol(model->dt)};
    EACH (Expr, value, values ? ir_leaves(without_dt(model, ir_rewrite(&rewriter, values))) : NULL)
        if (!ir_is(value, 0))
            return true;
    return false;
}

static bool is_driven(const Model *model, const List *assignments, const Field *field) {
    bool driven = false;
    for (int side = 0; side < SIDES; side++)
        driven |= has_source(model, field->rules[side]);
    EACH (Assignment, assignment, assignments)
        driven |=
            assignment->field == field && (!only_smooths(model, assignment) || has_source(model, assignment->written));
    return driven;
}

// A relaxation looks the same, but no time moves its field, and a source or a wall gives it a steady state to keep.
void find_filters(const Model *model) {
    List *assignments = assignments_in(model->run);
    Map *moved = fields_moved_by_dt(model, model->run);
    EACH (Assignment, assignment, assignments) {
        bool filters = list_length(assignment->divergences) && only_smooths(model, assignment) &&
                       (map_get(moved, assignment->field) || !is_driven(model, assignments, assignment->field));
        for (int k = 0; filters && k < list_length(assignment->divergences); k++) {
            Divergence *divergence = arena_copy(list_at(assignment->divergences, k), sizeof *divergence);
            divergence->filters = true;
            assignment->divergences->pdata[k] = divergence;
        }
    }
}
