// Stores what a stencil would compute again, the same, in every step. The same operations give the same bits once
// as every time, so this is a schedule's choice: it trades memory traffic for arithmetic.
#include "ir/algebra.h"
#include "stencil/shared.h"

enum { MOST_HOISTED = 12 };

typedef struct {
    const Program *program;
    const List *updates;
    int threshold;
    List *terms;
    Map *changes;
    bool has_ghosts; // the update in hand is computed beyond the walls too
} Hoister;

static bool leaf_changes(const Hoister *hoister, const Expr *expr) {
    if (expr->op == OP_UNIFORM)
        return !is_steady(((const Uniform *)expr->ref)->value);
    if (expr->op == OP_TABLE)
        return !expr->table->steady;
    if (expr->op != OP_LOAD)
        return false;
    EACH (Update, update, hoister->updates)
        if (update->field == expr->ref)
            return true;
    return expr->field->unsteady;
}

static bool changes(Hoister *hoister, const Expr *expr) {
    if (!map_get(hoister->changes, expr)) {
        bool changing = leaf_changes(hoister, expr);
        for (int k = 0; k < expr->count && !changing; k++)
            changing = changes(hoister, expr->args[k]);
        map_put(hoister->changes, expr, GINT_TO_POINTER(1 + changing));
    }
    return GPOINTER_TO_INT(map_get(hoister->changes, expr)) == 2;
}

static uint64_t input_triggers(Program *program, Expr *value) {
    uint64_t triggers = TRIGGER_OUTSIDE;
    EACH (Expr, node, ir_nodes(value)) {
        if (node->op == OP_LOAD)
            triggers |= new_trigger(program, node->ref);
        else if (node->op == OP_TABLE)
            triggers |= node->table->triggers;
        else if (node->op == OP_UNIFORM)
            triggers |= triggers_of(program, ((const Uniform *)node->ref)->value);
    }
    return triggers;
}

static Expr *store_in_field(Hoister *hoister, Expr *value) {
    Field *field = NEW(Field, text_format("%s_hoisted", label_text(value) ? label_text(value) : "term"),
                       .role = FIELD_HOISTED, .type = value->type, .storage = value->type,
                       .domain = ((const Update *)list_last(hoister->updates))->field->domain,
                       .index = list_length(hoister->program->fields) + list_length(hoister->terms));
    list_add(hoister->terms, NEW(Assignment, field, .values = ir_array(1, &value)));
    return field_load(field, 0, NULL, false);
}

// A stored term has no ghost cells, so cells at a wall still compute it.
static Expr *store_interior(Hoister *hoister, Expr *value) {
    Expr *at_wall = ir_bool(false);
    EACH (Expr, near, ir_find(value, OP_NEAR))
        at_wall = either(at_wall, near);
    return ir_is(at_wall, false) ? value : ir_select(at_wall, value, store_in_field(hoister, interior_of(value)));
}

static Expr *hoist_node(Rewriter *rewriter, Expr *expr) {
    Hoister *hoister = rewriter->data;
    bool edges_cost = hoister->program->target.kind == TARGET_FPGA; // as much as the interior: they are hardware
    if (!ir_is_array(expr) && expr->op != OP_LOOP && !expr->loops && !changes(hoister, expr)) {
        bool pays = list_length(hoister->terms) < MOST_HOISTED &&
                    ir_cost(edges_cost ? expr : interior_of(expr)) >= hoister->threshold;
        return !pays ? expr : hoister->has_ghosts ? store_interior(hoister, expr) : store_in_field(hoister, expr);
    }
    // What only boundary cells compute is not worth a field.
    const Expr *inside =
        !edges_cost && expr->op == OP_SELECT && expr->args[0]->depth < 8 ? interior_of(expr->args[0]) : NULL;
    if (!inside || inside->op != OP_CONST)
        return NULL;
    Expr *then = expr->args[1], *otherwise = expr->args[2];
    return ir_select(expr->args[0], inside->integer ? ir_rewrite(rewriter, then) : then,
                     inside->integer ? otherwise : ir_rewrite(rewriter, otherwise));
}

Hoisting find_invariants(const Program *program, const List *updates, int threshold) {
    if (!threshold)
        return (Hoisting){updates, NULL};
    Hoister hoister = {program, updates, threshold, list_new(), .changes = map_new()};
    Rewriter usual = {.visit = hoist_node, .data = &hoister, .exact = true}, with_ghosts = usual;
    List *hoisted = list_new();
    EACH (Update, update, updates) {
        // A solver stores what it needs once, for all its kernels.
        if (update->stencil && update->stencil->is_of_solver) {
            list_add(hoisted, update);
            continue;
        }
        hoister.has_ghosts =
            (holds_terms(update->field) || is_scratch(update->field)) && has_walls(update->field->domain);
        CellCode code = {ir_rewrite(hoister.has_ghosts ? &with_ghosts : &usual, update->code.values),
                         update->code.fault};
        list_add(hoisted, update_new(update->field, update->stencil, update->starts_call, code));
    }
    return (Hoisting){hoisted, hoister.terms};
}

const List *store_invariants(Program *program, const Region *region, Hoisting hoisting) {
    EACH (Assignment, term, hoisting.terms) {
        uint64_t triggers = input_triggers(program, term->values);
        Builder *builder = kernel_begin(program, text_format("compute_%s", term->field->name),
                                        "a term that does not change in time", region->uniforms);
        Kernel *kernel = build_plain(builder, term->field, false, (CellCode){term->values, ir_i32(0)});
        list_add(program->fields, term->field);
        map_put(program->hoisted, term->field, NEW(Refresh, kernel, triggers));
    }
    return hoisting.updates;
}
