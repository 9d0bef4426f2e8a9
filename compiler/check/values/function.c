// Inlines a function by running its body on expressions: a var is rebound, and an `if` becomes selects.
#include "check/checker.h"
#include "ir/algebra.h"
#include "ir/label.h"

// What return, break and continue leave behind is held in vars with names that no model can write.
typedef struct {
    Binding *result, *returned; // no result outside a function
    Binding *broken, *skipping; // of the innermost loop
} Flow;

static bool run_block(Checker *checker, Flow *flow, const Node *block);

static Binding *bind_flag(Checker *checker, const char *name) {
    Binding *flag = bind_name(checker, name, ir_bool(false));
    flag->assignable = true;
    return flag;
}

// As generated code may call it.
static const char *var_name(const Binding *var) {
    return var->name + (var->name[0] == '#');
}

static Expr *jumped(const Flow *flow) {
    return flow->broken ? either(flow->broken->value, flow->skipping->value) : ir_bool(false);
}

static Expr *stopped(const Flow *flow) {
    return either(flow->returned->value, jumped(flow));
}

const Node *assignment_root(const Node *target) {
    while (target->kind == NODE_INDEX)
        target = node_child(target, 0);
    return target;
}

Expr *assigned_value(Checker *checker, const Node *assignment, Expr *old) {
    const Node *written = node_child(assignment, 1);
    Expr *value = check_value(checker, written);
    if (assignment->text[1])
        value = apply_binary(checker, assignment->span, (char[]){assignment->text[0], '\0'}, old, value);
    if (old && value && value->type == old->type && same_shape(ir_shape(value), ir_shape(old)))
        return value;
    const char *what = text_format("a value for '%s'", span_text(node_child(assignment, 0)->span));
    return old ? conform_like(checker, written->span, value, old, what) : NULL;
}

Expr *with_element(Checker *checker, const Node *target, Expr *value) {
    if (!value || target->kind != NODE_INDEX)
        return value;
    Expr *array = check_expression(checker, node_child(target, 0));
    Expr *index = array ? check_index(checker, node_child(target, 1), array->count) : NULL;
    if (!index)
        return NULL;
    value = ir_spelt(value);
    Expr **elements = NEW_ARRAY(Expr *, array->count);
    for (int k = 0; k < array->count; k++)
        elements[k] = index->op == OP_CONST
                          ? (index->integer == k ? value : array->args[k])
                          : apply_choice(checker, target->span, is_equal(index, ir_int(k)), value, array->args[k]);
    return with_element(checker, node_child(target, 0), ir_array(array->count, elements));
}

static const char *assigned_name(const Node *root) {
    return root->kind == NODE_PRIME ? deposit_name(root) : root->kind == NODE_NAME ? root->text : NULL;
}

// The target's value, or with `value` its whole var's once it has that one.
static Expr *through_target(Checker *checker, const Node *target, Expr *value) {
    checker->at.depositing = true;
    value = value ? with_element(checker, target, value) : check_value(checker, target);
    checker->at.depositing = false;
    return value;
}

static bool run_assignment(Checker *checker, const Flow *flow, const Node *node) {
    const Node *target = node_child(node, 0), *root = assignment_root(target);
    Binding *binding = find_binding(checker, assigned_name(root));
    if (root->kind == NODE_NAME && !is_declared(checker, root) && !is_particle_name(checker, root->text) &&
        !is_ray_name(checker, root->text))
        return unknown_name(checker, root, "name");
    if (!binding || !binding->assignable)
        return fail(
            checker, root->span,
            flow->result
                ? "a function can assign only to its own vars"
                : "a segment can assign only to its own and its ray's vars; it deposits into a field as in J' += e");
    Expr *value = assigned_value(checker, node, through_target(checker, target, NULL));
    value = value ? through_target(checker, target, value) : NULL;
    if (!ir_is(stopped(flow), false))
        value = apply_choice(checker, node->span, stopped(flow), binding->value, value);
    binding->value = value ? ir_named(value, var_name(binding)) : NULL;
    return value;
}

bool has_value(Checker *checker, const Node *return_statement) {
    return node_count(return_statement) || fail(checker, return_statement->span, "this return needs a value");
}

static bool run_return(Checker *checker, const Flow *flow, const Node *node) {
    if (!flow->result)
        return fail(checker, node->span, "only a function returns");
    Expr *value = check_value(checker, node_child(node, 0)), *stop = stopped(flow);
    flow->result->value =
        flow->result->value ? apply_choice(checker, node->span, stop, flow->result->value, value) : value;
    flow->returned->value = either(flow->returned->value, ir_unary(OP_NOT, jumped(flow)));
    return flow->result->value;
}

static bool run_jump(Checker *checker, const Flow *flow, const Node *node) {
    Binding *flag = node->kind == NODE_BREAK ? flow->broken : flow->skipping;
    if (!flag)
        return fail(checker, node->span, "there is no loop here to leave");
    flag->value = ir_select(stopped(flow), flag->value, ir_bool(true));
    return true;
}

typedef struct {
    Binding *binding;
    Expr *value;
} Saved;

static List *save_vars(const Checker *checker) {
    meter_spend(checker->at.bindings ? STEPS_OF_A_LINK * checker->at.bindings->depth : 0);
    List *saved = list_new();
    for (Binding *binding = checker->at.bindings; binding; binding = binding->next)
        if (binding->assignable)
            list_add(saved, NEW(Saved, binding, binding->value));
    return saved;
}

static void restore_vars(const List *saved) {
    EACH (Saved, var, saved)
        var->binding->value = var->value;
}

static bool run_branch(Checker *checker, Flow *flow, const Node *block, Expr *taken) {
    Expr *guard = guard_with(checker, taken);
    bool sound = !block || ir_is(taken, false) || run_block(checker, flow, block);
    checker->at.guard = guard;
    return sound;
}

// What follows a return, break or continue is not evaluated, so its faults must not count.
static Expr *unless_stopped(const Flow *flow, Expr *value) {
    return !value || value->op == OP_CONST ? value : ir_select(stopped(flow), ir_constant(value->type, 0), value);
}

static bool run_if(Checker *checker, Flow *flow, const Node *node) {
    Expr *condition = unless_stopped(flow, expect(checker, node_child(node, 0), KOSHI_BOOL, "a condition"));
    List *before = save_vars(checker);
    if (!condition || !run_branch(checker, flow, node_child(node, 1), condition))
        return false;
    List *then = save_vars(checker);
    restore_vars(before);
    if (!run_branch(checker, flow, node_count(node) > 2 ? node_child(node, 2) : NULL, ir_unary(OP_NOT, condition)))
        return false;
    EACH (Saved, var, then) {
        Expr **value = &var->binding->value;
        if (!var->value || *value == var->value)
            continue;
        *value = *value ? apply_choice(checker, node->span, condition, var->value, *value) : var->value;
        if (!*value)
            return false;
    }
    return true;
}

static bool run_iteration(Checker *checker, Flow *flow, const Node *loop, Expr *counter) {
    Binding *outer = checker->at.bindings;
    bind_name(checker, loop->text, counter);
    bool sound = run_block(checker, flow, node_child(loop, 1));
    checker->at.bindings = outer;
    flow->skipping->value = ir_bool(false);
    return sound;
}

static bool changes(const Node *node, const Flow *flow, const Binding *var) {
    if (node->kind == NODE_BREAK)
        return var == flow->broken;
    if (node->kind == NODE_RETURN)
        return var == flow->broken || var == flow->returned || var == flow->result;
    if (node->kind == NODE_ASSIGN)
        return text_equal(assigned_name(assignment_root(node_child(node, 0))), var->name);
    EACH (Node, child, node->children)
        if (changes(child, flow, var))
            return true;
    return false;
}

typedef struct {
    Flow *flow;
    const Node *node;
    const Sequence *sequence;
    List *states; // Saved: the vars that the body changes, with their values before it
} Loop;

static const char *state_name(const Flow *flow, const Binding *var) {
    return var == flow->broken ? "done" : var_name(var);
}

// One pass of the body, on the loop's states. Gives their next values, and in `result` that of the function.
static Expr *run_on_states(Checker *checker, const Loop *loop, Expr *counter, Expr **result) {
    Flow *flow = loop->flow;
    List *next = list_new(), *before = save_vars(checker);
    int first = 0;
    EACH (Saved, state, loop->states)
        if (state->value) {
            state->binding->value = loop_state(counter, state_name(flow, state->binding), state->value, first);
            first += list_length(ir_leaves(state->value));
        }
    bool sound = run_iteration(checker, flow, loop->node,
                               loop->sequence->elements ? ir_item(loop->sequence->elements, counter) : counter);
    flow->broken->value = stopped(flow);
    EACH (Saved, state, sound ? loop->states : NULL)
        if (state->value)
            list_extend(next, ir_leaves(state->binding->value));
    *result = flow->result ? flow->result->value : NULL;
    restore_vars(before);
    return sound ? ir_array_of(next) : NULL;
}

static Expr *zero_like(const void *unused, Expr *like, Expr *other) {
    (void)unused, (void)other;
    return like->type == KOSHI_STRING ? ir_string("", NULL) : ir_constant(like->type, 0);
}

static Expr *build_for(Checker *checker, Expr *counter, void *data) {
    const Loop *loop = data;
    Expr *result, *next = run_on_states(checker, loop, counter, &result);
    List *first = list_new();
    int done = -1;
    EACH (Saved, state, loop->states) {
        // Only the body can tell the type of what it returns, so that state takes a second pass.
        Expr *old = state->value;
        if (next && result && state->binding == loop->flow->result &&
            (!old || old->type != result->type || !same_shape(ir_shape(old), ir_shape(result)))) {
            state->value = old ? conform(checker, loop->node->span, old, result->type, ir_shape(result), "the result")
                               : map_one(zero_like, NULL, result);
            next = state->value ? run_on_states(checker, loop, counter, &result) : NULL;
        }
        done = state->binding == loop->flow->broken ? list_length(first) : done;
        if (state->value)
            list_extend(first, ir_leaves(state->value));
    }
    return next ? loop_new(counter, ir_array_of(first), next, done) : NULL;
}

static bool unroll(Checker *checker, Flow *flow, const Node *node, const Sequence *sequence, int length) {
    Unrolling outer = begin_unrolling(checker, node_child(node, 0), length);
    bool sound = true;
    for (int k = 0; sound && k < length && !ir_is(stopped(flow), true); k++)
        sound = run_iteration(checker, flow, node, sequence_at(sequence, ir_int(k)));
    checker->at.longest = outer;
    return sound;
}

static bool run_loop(Checker *checker, Flow *flow, const Node *node, const Sequence *sequence) {
    Loop state = {flow, node, sequence, list_new()};
    EACH (Saved, var, save_vars(checker))
        if ((var->value || var->binding == flow->result) && changes(node, flow, var->binding))
            list_add(state.states, var);
    // A loop's states are scalars, so a few turns on a long array are better as a chain of formulas.
    bool failed = false, unrolls = false;
    EACH (Saved, var, sequence->start->constant && sequence->end->constant ? state.states : NULL)
        unrolls |= var->value && ir_size(var->value) > LONGEST_IN_CELLS;
    Expr *loop = unrolls ? NULL : try_loop(checker, node, sequence, build_for, &state, &failed);
    int first = 0;
    EACH (Saved, var, loop ? state.states : NULL)
        if (var->value) {
            var->binding->value = loop_result(loop, var->value, first);
            first += list_length(ir_leaves(var->value));
        }
    int length = loop ? 0 : failed ? -1 : sequence_length(checker, node_child(node, 0), sequence);
    return length >= 0 && unroll(checker, flow, node, sequence, length);
}

static bool run_for(Checker *checker, const Flow *flow, const Node *node) {
    Sequence sequence;
    if (!check_sequence(checker, node_child(node, 0), &sequence))
        return false;
    sequence.start = unless_stopped(flow, sequence.start);
    sequence.end = unless_stopped(flow, sequence.end);
    Binding *outer = checker->at.bindings;
    Flow inner = *flow;
    inner.broken = bind_flag(checker, "#broken");
    inner.skipping = bind_flag(checker, "#skipping");
    inner.broken->value = jumped(flow);
    bool sound = run_loop(checker, &inner, node, &sequence);
    checker->at.bindings = outer;
    return sound;
}

static bool run_statement(Checker *checker, Flow *flow, const Node *node, const Binding *scope) {
    switch (node->kind) {
    case NODE_LET:
    case NODE_VAR: return bind_new(checker, node, check_value(checker, node_child(node, 0)), scope)->value;
    case NODE_ASSIGN: return run_assignment(checker, flow, node);
    case NODE_RETURN: return has_value(checker, node) && run_return(checker, flow, node);
    case NODE_BREAK:
    case NODE_CONTINUE: return run_jump(checker, flow, node);
    case NODE_IF: return run_if(checker, flow, node);
    case NODE_FOR: return run_for(checker, flow, node);
    case NODE_WHILE:
        return fail(checker, node->span,
                    "only the run block and a particle can hold 'while', which might never end; use 'for' and 'break'");
    default:
        if (is_require(node))
            return check_require(checker, node);
        if (node->kind == NODE_CALL && is_action(node_child(node, 0)->text))
            return can_have_effects(checker, node);
        return fail(checker, node->span,
                    flow->result ? "a function holds let, var, assignments, if, for, require and return"
                                 : "a segment holds let, var, assignments, deposits, if and for");
    }
}

static bool run_block(Checker *checker, Flow *flow, const Node *block) {
    Binding *outer = checker->at.bindings;
    Expr *guard = checker->at.guard;
    bool sound = true;
    for (int k = 0; k < node_count(block) && !ir_is(stopped(flow), true); k++) {
        checker->at.guard = guard;
        guard_with(checker, ir_unary(OP_NOT, stopped(flow)));
        sound &= run_statement(checker, flow, node_child(block, k), outer);
        // What follows a requirement may fail only because that does.
        if (!sound && is_require(node_child(block, k)))
            break;
    }
    checker->at.bindings = outer;
    checker->at.guard = guard;
    return sound;
}

bool run_statements(Checker *checker, const Node *block) {
    return run_block(checker, &(Flow){.returned = bind_flag(checker, "#returned")}, block);
}

static Expr *run_body(Checker *checker, const Node *function) {
    const Node *body = node_child(function, 1);
    if (body->kind != NODE_LIST)
        return check_value(checker, body);
    Flow flow = {.result = bind_flag(checker, "#result")};
    flow.returned = bind_flag(checker, "#returned");
    flow.result->value = NULL;
    if (!run_block(checker, &flow, body))
        return NULL;
    if (!ir_is(flow.returned->value, true))
        return fail(checker, function->text_span, "'%s' can reach its end without a return", function->text);
    return flow.result->value;
}

Expr *inline_function(Checker *checker, Global *function, const Node *call) {
    if (is_recursive(checker, function, call))
        return NULL;
    bool in_expression = checker->at.in_expression;
    checker->at.in_expression = true;
    Domain *outer = follow_arguments(checker, call), *inner = grid_here(checker);
    Expr *arguments = check_arguments(checker, function->node, call);
    checker->at.in_expression = in_expression;
    Expr *value = arguments ? apply_function(checker, function, call->span, arguments) : NULL;
    checker->at.grid = outer;
    return value && (value->varies & VARIES_CELL) && !is_on_grid_here(checker, call, inner) ? NULL : value;
}

Expr *apply_function(Checker *checker, Global *function, Span span, Expr *arguments) {
    Map **results = &function->results[point_of_view(checker)];
    *results = *results ? *results : map_new();
    bool acts = checker->at.event && (!checker->at.in_expression || has_effects(checker, function));
    for (int k = 0; checker->at.event && k < arguments->count; k++)
        acts |= is_callable(arguments->args[k]);
    Expr *result = acts ? NULL : map_get(*results, arguments);
    if (result && (checker->at.place != PLACE_CONST || ir_is_constant(result)))
        return result;
    Context outer = checker->at;
    int effects = checker->effects, cell_values = checker->cell_values;
    enter_call(checker, function, span, arguments);
    result = acts ? run_with_effects(checker, function->node) : run_body(checker, function->node);
    checker->at = outer;
    if (result)
        label_result(result, function->node->text);
    if (result && effects == checker->effects && !lost_its_cells(checker, cell_values, result))
        map_put(*results, arguments, result);
    return result;
}
