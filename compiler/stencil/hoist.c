// Stores what a stencil would compute again, the same, in every step. The same operations give the same bits once
// as every time, so this is a schedule's choice: it trades memory traffic for arithmetic.
#include "stencil/schedules.h"

enum { MOST_HOISTED = 12 };

typedef struct {
    Program *program;
    Uniforms *uniforms;
    const List *updates;
    int threshold, count;
    Map *changes;
} Hoisting;

static bool leaf_changes(const Hoisting *hoisting, const Expr *expr) {
    if (expr->op == OP_UNIFORM)
        return !is_steady(((const Uniform *)expr->ref)->value);
    if (expr->op == OP_TABLE)
        return !((const Table *)expr->ref)->steady;
    if (expr->op != OP_LOAD)
        return false;
    EACH (Update, update, hoisting->updates)
        if (update->field == expr->ref)
            return true;
    return ((const Field *)expr->ref)->unsteady;
}

static bool changes(Hoisting *hoisting, const Expr *expr) {
    if (!map_get(hoisting->changes, expr)) {
        bool changing = leaf_changes(hoisting, expr);
        for (int k = 0; k < expr->count && !changing; k++)
            changing = changes(hoisting, expr->args[k]);
        map_put(hoisting->changes, expr, GINT_TO_POINTER(1 + changing));
    }
    return GPOINTER_TO_INT(map_get(hoisting->changes, expr)) == 2;
}

static uint64_t input_triggers(Program *program, Expr *value) {
    uint64_t triggers = TRIGGER_OUTSIDE;
    List *nodes = ir_nodes(value);
    EACH (Expr, node, nodes) {
        if (node->op == OP_LOAD)
            triggers |= new_trigger(program, &((Field *)node->ref)->trigger);
        else if (node->op == OP_TABLE)
            triggers |= ((const Table *)node->ref)->triggers;
        else if (node->op == OP_UNIFORM)
            triggers |= triggers_of(program, ((const Uniform *)node->ref)->value);
    }
    return triggers;
}

static Expr *store_in_field(Hoisting *hoisting, Expr *value) {
    Program *program = hoisting->program;
    const char *name = text_format("%s_hoisted", value->name ? value->name : "term");
    Field *field = model_add_field(program->model, (Field){.name = name,
                                                           .role = FIELD_HOISTED,
                                                           .type = value->type,
                                                           .storage = value->type,
                                                           .triggers = input_triggers(program, value)});
    Builder *builder = kernel_begin(program, text_format("compute_%s", name), "a term that does not change in time",
                                    hoisting->uniforms);
    field->kernel = build_plain(builder, field, false, (CellCode){ir_array(1, &value), ir_i32(0)});
    hoisting->count++;
    return field_load(field, 0, NULL, false);
}

static Expr *hoist_node(Rewriter *rewriter, Expr *expr) {
    Hoisting *hoisting = rewriter->data;
    bool edges_cost = hoisting->program->target.kind == TARGET_FPGA; // as much as the interior: they are hardware
    if (!ir_is_array(expr) && expr->op != OP_LOOP && !expr->loops && !changes(hoisting, expr)) {
        bool pays =
            hoisting->count < MOST_HOISTED && ir_cost(edges_cost ? expr : interior_of(expr)) >= hoisting->threshold;
        return pays ? store_in_field(hoisting, expr) : expr;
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

List *hoist_invariants(Program *program, Uniforms *uniforms, const List *updates, int threshold) {
    Hoisting hoisting = {program, uniforms, updates, threshold, .changes = map_new()};
    Rewriter rewriter = {.visit = hoist_node, .data = &hoisting, .exact = true};
    List *hoisted = list_new();
    EACH (Update, update, updates) {
        CellCode code = {ir_rewrite(&rewriter, update->code.values), update->code.fault};
        list_add(hoisted, update_new(update->field, update->stencil, update->starts_call, code));
    }
    return hoisted;
}
