// What the host program does to fields: its calls of stencils and rays, its own assignments, and its scratch fields.
#include "check/run/nest.h"
#include "core/blocks.h"
#include "ir/algebra.h"

void note_effects(Checker *checker, const List *block, Nest nest) {
    if (!map_get(checker->unwritten, nest.statement))
        map_put(checker->unwritten, nest.statement, list_new());
    list_extend(map_get(checker->unwritten, nest.statement), block);
}

static List *if_on_base_level(Checker *checker, const Stmt *call) {
    return stmt_if(checker->at.block, both(is_at_most(call->value, ir_int(0)), is_above(call->limit, ir_int(0))))->body;
}

static Stmt new_call(Span span, Nest nest) {
    return (Stmt){STMT_STENCIL, span, .timed = nest.in_loop && !nest.in_every};
}

static void add_call(Checker *checker, Stmt call, Stencil *stencil, Nest nest) {
    EACH (Assignment, assignment, stencil->assignments) {
        assignment->field->unsteady |= nest.in_loop;
        if (!nest.needs_dt->source && ir_reads(assignment->values, ir_symbol(checker->model->dt)))
            *nest.needs_dt = call.span;
    }
    call.stencil = stencil;
    List *block = call.value && !checker->model->refinement ? if_on_base_level(checker, &call) : checker->at.block;
    const Stmt *added = stmt_add(block, call);
    if (stencil->is_private && !nest.frame)
        note_effects(checker, list_of_one(added), nest);
}

void call_on_all_levels(Checker *checker, Span span, Stencil *stencil, Nest nest) {
    Stmt call = new_call(span, nest);
    if (checker->model->refinement)
        call = (Stmt){STMT_STENCIL, span, .value = ir_int(0), .limit = ir_int(KOSHI_DEEPEST_LEVEL + 1)};
    add_call(checker, call, stencil, nest);
}

static bool has_parameter(const Node *stencil, const char *name) {
    EACH (Node, parameter, parameters_of(stencil))
        if (text_equal(parameter->text, name))
            return true;
    return false;
}

// Gives the call without its `levels`, or NULL after an error.
static const Node *take_levels(Checker *checker, const Node *call, const Node *stencil, Stmt *stmt) {
    Node *rest = node_new(NODE_CALL, call->span, NULL, NULL, NULL);
    EACH (Node, child, call->children) {
        if (child->kind != NODE_LABEL || !text_equal(child->text, "levels") || has_parameter(stencil, "levels"))
            node_append(rest, child);
        else if (!check_levels(checker, node_child(child, 0), stmt))
            return NULL;
    }
    return rest;
}

// A kernel can't wait for a reduction, so the host first stores those that the value holds. It does that before the
// calls that have just been made, which can then be fused with the next.
Expr *with_results_stored(Checker *checker, Expr *value) {
    List *block = checker->at.block, *calls = list_new();
    while (list_length(block) && ((const Stmt *)list_last(block))->kind == STMT_STENCIL)
        g_ptr_array_insert(calls, 0, g_ptr_array_steal_index(block, block->len - 1));
    value = with_copies_of(checker, value, SYMBOL_QUERY);
    list_extend(block, calls);
    return value;
}

static Stencil *stencil_for(Checker *checker, Global *global, const Node *call) {
    if (!list_length(parameters_of(global->node)) && node_count(call) == 1)
        return check_global(checker, global) ? global->stencil : NULL;
    Expr *arguments = check_arguments(checker, global->node, call);
    return arguments ? stencil_with(checker, global, call->span, with_results_stored(checker, arguments)) : NULL;
}

void check_kernel_call(Checker *checker, const Node *call, Global *kernel, Nest nest) {
    if (is_block(kernel->node, "stencil")) {
        Stmt stmt = new_call(call->span, nest);
        call = take_levels(checker, call, kernel->node, &stmt);
        Stencil *stencil = call ? stencil_for(checker, kernel, call) : NULL;
        if (stencil)
            add_call(checker, stmt, stencil, nest);
    } else if (node_count(call) > 1) {
        fail(checker, node_child(call, 1)->span, "a ray takes no arguments; it can read top-level vars");
    } else if (check_global(checker, kernel)) {
        stmt_add(checker->at.block, (Stmt){STMT_SWEEP, call->span, .ref = kernel->ray});
    }
    checker->stencil_calls++;
}

static void assign_field(Checker *checker, Field *field, Span target, Span written, Expr *value, Nest nest) {
    Stencil *stencil =
        value ? stencil_of_one(checker, field, target, written, with_results_stored(checker, value)) : NULL;
    if (stencil)
        add_call(checker, new_call(target, nest), stencil, nest);
    checker->stencil_calls++;
}

void check_field_assignment(Checker *checker, const Node *node, Nest nest) {
    const Node *written = node_child(node, 1);
    Field *field = assigned_field(checker, node);
    Expr *value = check_expression(checker, written);
    if (field)
        assign_field(checker, field, node_child(node, 0)->span, written->span, value, nest);
}

static bool is_given_rules(const Node *block, const Node *declaration) {
    EACH (Node, node, block->children)
        if (node->kind == NODE_BOUNDARY && text_equal(node->text, declaration->text))
            return true;
    return false;
}

// No function calls itself, so its calls can share a scratch field. One with rules may have other rules in each call.
static Field *scratch_field(Checker *checker, const Node *node, Expr *value, const Node *block) {
    Field field = {node->text, node->text_span, FIELD_LOCAL, value->type, .shape = ir_shape(value)};
    if (!check_field_type(checker, node, &field))
        return NULL;
    EACH (Field, earlier, is_given_rules(block, node) ? NULL : checker->model->fields) {
        const Global *owner = map_get(checker->fields, earlier);
        if (owner && owner->node == node && earlier->domain == grid_here(checker) && earlier->type == field.type &&
            same_shape(earlier->shape, field.shape))
            return earlier;
    }
    Global *owner = NEW(Global, (Node *)node, checker->at.module, .progress = CHECKED);
    Expr *zeros = conform(checker, node->span, ir_constant(field.type, 0), field.type, field.shape, "0");
    add_field(checker, owner, field, flatten(zeros));
    return owner->field;
}

void check_scratch_field(Checker *checker, const Node *node, const Binding *scope, Nest nest) {
    const Node *written = node_child(node, 0);
    Expr *value =
        move_to_grid(checker, node) && need_grid(checker, node->text_span) ? check_expression(checker, written) : NULL;
    Field *field = value ? scratch_field(checker, node, value, nest.block) : NULL;
    if (field)
        assign_field(checker, field, node->text_span, written->span, value, nest);
    bind_new(checker, node, NULL, scope)->value = field ? field_value(field, false) : NULL;
    checker->at.bindings->scratch = field;
    checker->at.scratch = field ? field : checker->at.scratch;
}

void check_scratch_boundary(Checker *checker, const Node *node, const Binding *scope) {
    const Binding *binding = find_binding(checker, node->text);
    if (binding && !binding->value)
        return;
    Global *owner = binding && binding->scratch ? map_get(checker->fields, binding->scratch) : NULL;
    if (!owner || (scope && binding->depth <= scope->depth)) {
        fail(checker, node->text_span, "a boundary stands beside its field, and this block declares no field '%s'",
             node->text);
    } else if (owner->boundary) {
        fail(checker, node->text_span, "'%s' has two boundaries", node->text);
    } else {
        Context outer = checker->at;
        checker->at.place = PLACE_RULE;
        checker->at.block = NULL;
        bool is_sound = check_rules(checker, owner->field, node_child(node, 0));
        checker->at = outer;
        for (int side = 0; side < SIDES; side++)
            if (owner->field->rules[side])
                owner->field->rules[side] = with_results_stored(checker, owner->field->rules[side]);
        owner->boundary = NEW(Global, (Node *)node, checker->at.module, .progress = is_sound ? CHECKED : FAILED);
    }
}

// These stencils read the host program's own lets, each of which changes if a loop holds it.
void settle_arguments(Checker *checker) {
    Map *read = map_new();
    EACH (Stencil, stencil, checker->model->stencils)
        EACH (Assignment, assignment, stencil->is_private ? stencil->assignments : NULL)
            EACH (Expr, node, ir_nodes(assignment->values))
                map_put(read, symbol_in(node), symbol_in(node));
    EACH (Stmt, loop, stmt_all(checker->model->run))
        EACH (Stmt, stmt, stmt_is_loop(loop) ? stmt_all(list_of_one(loop)) : NULL) {
            Symbol *symbol = map_get(read, assigned_by(stmt));
            if (symbol)
                symbol->unsteady = true;
        }
}
