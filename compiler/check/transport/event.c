// A particle's code. Its effects have an order, so here statements stay statements, where other functions become
// expressions.
#include "check/checker.h"

enum { LONGEST_UNROLLED = 16 };

// The function or event whose statements these are.
typedef struct {
    const Node *last; // the statement that ends it
    bool is_function, in_loop;
    bool may_assign_state;
    Expr *result;      // of the last statement, or the variable that earlier returns set
    Symbol *end;       // their label
    List *top;         // takes that variable
    bool returns_real; // a later return gives a real, where the first gives an int
} CallFrame;

static bool run_block(Checker *checker, CallFrame *frame, const Node *block, List *into);

static bool holds(const Node *node, NodeKind kind) {
    bool found = node->kind == kind;
    EACH (Node, child, node->children)
        found = found || holds(child, kind);
    return found;
}

static bool node_has_effects(Checker *checker, const Node *node, bool is_statement) {
    if (node->kind == NODE_WHILE || (node->kind == NODE_CALL && is_statement))
        return true;
    Global *global = node->kind == NODE_NAME ? find_global(checker, node->text, (Span){0}) : NULL;
    if (global && (global->node->kind == NODE_FUNCTION || global->node->kind == NODE_LET))
        return has_effects(checker, global);
    bool found = node->kind == NODE_NAME && is_effect(node->text);
    EACH (Node, child, node->children)
        found = found || node_has_effects(checker, child, node->kind == NODE_LIST);
    return found;
}

bool has_effects(Checker *checker, Global *function) {
    if (function->effects == EFFECTS_UNKNOWN) {
        Module *module = checker->at.module;
        checker->at.module = function->module;
        function->effects = EFFECTS_NONE; // a cycle is reported when it is inlined
        function->effects =
            node_has_effects(checker, list_last(function->node->children), false) ? EFFECTS_SOME : EFFECTS_NONE;
        checker->at.module = module;
    }
    return function->effects == EFFECTS_SOME;
}

static Expr *declare_like(List *block, const char *name, Expr *like) {
    Expr *variable = scalars_like(name, like);
    EACH (Expr, leaf, ir_leaves(variable))
        stmt_add(block, (Stmt){STMT_DECLARE, .symbol = (Symbol *)leaf->ref});
    return variable;
}

static void add_set(Checker *checker, Span span, Expr *target, Expr *value) {
    List *targets = ir_leaves(target), *values = ir_leaves(value), *changed[2] = {list_new(), list_new()};
    for (int k = 0; k < list_length(targets); k++)
        if (list_at(targets, k) != list_at(values, k)) {
            list_add(changed[0], list_at(targets, k));
            list_add(changed[1], list_at(values, k));
        }
    if (list_length(changed[0]))
        stmt_add(checker->at.block,
                 (Stmt){STMT_SET, span, .target = ir_array_of(changed[0]), .value = ir_array_of(changed[1])});
}

// The value as it is now, whatever is assigned later.
static Expr *freeze(Checker *checker, const char *name, Span span, Expr *value) {
    if (!value || !(value->varies & VARIES_CELL))
        return value;
    List *leaves = ir_leaves(value), *frozen = list_new();
    for (int k = 0; k < list_length(leaves); k++) {
        Expr *leaf = list_at(leaves, k);
        const Stmt *last = list_last(checker->at.block);
        if (last && last->kind == STMT_DRAW && last->symbol == leaf->ref && !ir_is_array(value)) {
            last->symbol->name = name;
        } else if (leaf->varies & VARIES_CELL) {
            Symbol *symbol = local_new(ir_is_array(value) ? text_format("%s_%d", name, k) : name, leaf->type, 0);
            stmt_add(checker->at.block, (Stmt){STMT_DEFINE, span, symbol, .value = leaf});
            leaf = ir_symbol(symbol);
        }
        list_add(frozen, leaf);
    }
    return ir_reshape(frozen, 0, ir_shape(value));
}

Expr *under_condition(Checker *checker, Expr *condition, List *effects, Expr *value) {
    if (ir_is(condition, false))
        return value;
    if (ir_is_array(condition) || ir_is(condition, true)) {
        list_extend(checker->at.block, effects);
        return value;
    }
    Expr *chosen = value->varies & VARIES_CELL ? declare_like(checker->at.block, "chosen", value) : value;
    if (chosen != value)
        stmt_set(effects, chosen, value);
    stmt_if(checker->at.block, condition)->body = effects;
    return chosen;
}

static bool run_declaration(Checker *checker, const Node *node, const Binding *scope) {
    Span span = node_child(node, 0)->span;
    Expr *value = check_value(checker, node_child(node, 0));
    if (value && node->kind == NODE_VAR && value->type == KOSHI_STRING)
        value = fail(checker, span, "strings exist only on the host, so a particle can't hold one");
    Expr *variable = value && node->kind == NODE_VAR ? declare_like(checker->at.block, node->text, value) : NULL;
    if (variable)
        add_set(checker, span, variable, value);
    return bind_new(checker, node, variable ? variable : freeze(checker, node->text, span, value), scope)->value;
}

static Expr *assignable(Checker *checker, const CallFrame *frame, const Node *root) {
    if (root->kind != NODE_NAME)
        return fail(checker, root->span,
                    root->kind == NODE_PRIME ? "a particle can't assign a field; a tally can score into one"
                                             : "only a var, or an element of one, can be assigned");
    const Binding *binding = find_binding(checker, root->text);
    Expr *variable = check_name(checker, root);
    if (!variable || (binding && binding->assignable))
        return variable;
    if (binding || !find_state(checker, root->text))
        return fail(checker, root->span, "'%s' can't be assigned here: only a var and the particle's own state can",
                    root->text);
    if (!frame->may_assign_state)
        return fail(checker, root->span,
                    "a function can assign the particle's '%s' only if it is called on a line of its own", root->text);
    return variable;
}

static bool run_assignment(Checker *checker, const CallFrame *frame, const Node *node) {
    const Particles *particles = checker->model->particles;
    const Node *target = node_child(node, 0);
    Expr *variable = assignable(checker, frame, assignment_root(target));
    if (!variable)
        return false;
    int effects = list_length(checker->at.block);
    Expr *old = check_expression(checker, target);
    if (list_length(checker->at.block) > effects)
        return fail(checker, target->span, "an index with effects can't be assigned to; name it with let first");
    Expr *value = with_element(checker, target, assigned_value(checker, node, old));
    if (value)
        add_set(checker, node->span, variable, value);
    checker->at.event->moved |= ir_reads(variable, particles->position);
    checker->at.event->turned |= ir_reads(variable, particles->direction);
    return value;
}

static bool run_return(Checker *checker, CallFrame *frame, const Node *node) {
    if (!frame->is_function)
        return fail(checker, node->span, "only a function returns; kill() ends a particle");
    Expr *value = check_expression(checker, node_child(node, 0));
    if (!value || (node == frame->last && !frame->end))
        return (frame->result = value);
    if (!frame->end) {
        frame->end = local_new("returned", KOSHI_BOOL, 0);
        frame->result = declare_like(frame->top, "result", frame->returns_real ? widen(value, TYPE_REAL) : value);
    }
    if (frame->result->type == TYPE_INT && value->type == TYPE_REAL)
        return frame->returns_real = true;
    value = conform(checker, node_child(node, 0)->span, value, frame->result->type, ir_shape(frame->result),
                    "this result, like the first,");
    if (value)
        add_set(checker, node->span, frame->result, value);
    if (node != frame->last)
        stmt_add(checker->at.block, (Stmt){STMT_JUMP, .symbol = frame->end});
    return value;
}

static bool run_if(Checker *checker, CallFrame *frame, const Node *node) {
    Expr *condition = expect(checker, node_child(node, 0), KOSHI_BOOL, "a condition");
    const Node *otherwise = node_count(node) > 2 ? node_child(node, 2) : NULL;
    if (!condition)
        return false;
    if (condition->op == OP_CONST)
        return run_block(checker, frame, condition->integer ? node_child(node, 1) : otherwise, checker->at.block);
    Stmt *branch = stmt_if(checker->at.block, condition);
    branch->span = node_child(node, 0)->span;
    bool sound = run_block(checker, frame, node_child(node, 1), branch->body);
    return run_block(checker, frame, otherwise, branch->otherwise) && sound;
}

// What is assigned late in a loop is also assigned before the start of its next turn.
static bool run_loop_body(Checker *checker, CallFrame *frame, const Node *block, List *into) {
    bool in_loop = frame->in_loop;
    frame->in_loop = true;
    bool moved = checker->at.event->moved, sound = run_block(checker, frame, block, into);
    if (sound && checker->at.event->moved != moved) {
        list_truncate(into, 0);
        sound = run_block(checker, frame, block, into);
    }
    frame->in_loop = in_loop;
    return sound;
}

static bool run_for(Checker *checker, CallFrame *frame, const Node *node) {
    const Node *written = node_child(node, 0), *body = node_child(node, 1);
    Sequence sequence;
    if (!check_sequence(checker, written, &sequence))
        return false;
    Binding *outer = checker->at.bindings, *counter = bind_name(checker, node->text, NULL);
    sequence.elements = freeze(checker, "items", written->span, sequence.elements);
    bool sound = true, fixed = sequence.start->op == OP_CONST && sequence.end->op == OP_CONST;
    if (fixed && sequence.end->high - sequence.start->low <= LONGEST_UNROLLED && !holds(body, NODE_BREAK) &&
        !holds(body, NODE_CONTINUE)) {
        for (int k = 0; sound && sequence.start->integer + k < sequence.end->integer; k++) {
            counter->value = sequence_at(&sequence, ir_int(k));
            sound = run_block(checker, frame, body, checker->at.block);
        }
    } else {
        Expr *end = freeze(checker, "end", written->span, sequence.end);
        Stmt *loop = stmt_for(checker->at.block, node->text, sequence.start, end, NULL);
        counter->value =
            sequence.elements ? ir_item(sequence.elements, ir_symbol(loop->symbol)) : ir_symbol(loop->symbol);
        sound = run_loop_body(checker, frame, body, loop->body);
    }
    checker->at.bindings = outer;
    return sound;
}

// Each turn counts as an event, so max_events ends one that would never end.
static bool run_while(Checker *checker, CallFrame *frame, const Node *node) {
    Node *leave = node_new(NODE_LIST, node->span, node_new(NODE_BREAK, node->span, NULL, NULL, NULL), NULL, NULL);
    Node *test =
        node_new(NODE_IF, node->span, node_child(node, 0), node_new(NODE_LIST, node->span, NULL, NULL, NULL), leave);
    Stmt *loop = stmt_add(checker->at.block, (Stmt){STMT_WHILE, node->span, .body = list_new()});
    bool sound =
        run_loop_body(checker, frame, node_new(NODE_LIST, node->span, test, node_child(node, 1), NULL), loop->body);
    g_ptr_array_insert(loop->body, 0, NEW(Stmt, STMT_TICK, .span = node->span));
    return sound;
}

static bool run_call(Checker *checker, const CallFrame *frame, const Node *call) {
    const Node *callee = node_child(call, 0);
    Global *global = find_callee(checker, callee);
    if (is_declared_function(global)) {
        checker->at.in_expression = !frame->may_assign_state;
        bool sound = inline_function(checker, global, call);
        checker->at.in_expression = true;
        return sound;
    }
    if (node_is_name(callee, "require"))
        return check_require(checker, call);
    if (callee->kind == NODE_NAME && is_action(callee->text))
        return check_action(checker, call);
    return check_expression(checker, call) && fail(checker, call->span, "this value is not used");
}

static bool run_statement(Checker *checker, CallFrame *frame, const Node *node, const Binding *scope) {
    switch (node->kind) {
    case NODE_LET:
    case NODE_VAR: return run_declaration(checker, node, scope);
    case NODE_ASSIGN: return run_assignment(checker, frame, node);
    case NODE_RETURN: return has_value(checker, node) && run_return(checker, frame, node);
    case NODE_IF: return run_if(checker, frame, node);
    case NODE_FOR: return run_for(checker, frame, node);
    case NODE_WHILE: return run_while(checker, frame, node);
    case NODE_CALL: return run_call(checker, frame, node);
    case NODE_LIST: return run_block(checker, frame, node, checker->at.block);
    case NODE_BREAK:
    case NODE_CONTINUE:
        if (!frame->in_loop)
            return fail(checker, node->span, "there is no loop here to leave");
        return stmt_add(checker->at.block, (Stmt){.kind = node->kind == NODE_BREAK ? STMT_BREAK : STMT_CONTINUE});
    default:
        return fail(checker, node->span, "a particle's code holds let, var, assignments, if, for, while and calls");
    }
}

static bool run_block(Checker *checker, CallFrame *frame, const Node *block, List *into) {
    meter_spend(STEPS_OF_A_LOOKUP);
    Context outer = checker->at;
    bool sound = true;
    checker->at.block = into;
    checker->at.in_expression = true;
    EACH (Node, node, block ? block->children : NULL)
        sound &= run_statement(checker, frame, node, outer.bindings);
    checker->at = outer;
    return sound;
}

// The type of the result is known only after the last return, so a body may have to be taken twice.
static List *run_function_body(Checker *checker, CallFrame *frame, const Node *body) {
    CallFrame first = *frame;
    int declared = list_length(frame->top);
    List *statements = list_new();
    if (!run_block(checker, frame, body, statements))
        return NULL;
    if (frame->returns_real == first.returns_real)
        return statements;
    *frame = first;
    frame->returns_real = true;
    list_truncate(frame->top, declared);
    return run_function_body(checker, frame, body);
}

// Its parameters are bound. Called on a line of its own, it needs no result.
Expr *run_with_effects(Checker *checker, const Node *function) {
    const Node *body = node_child(function, 1);
    if (!can_have_effects(checker, function))
        return NULL;
    for (Binding *argument = checker->at.bindings; argument; argument = argument->next)
        argument->value = freeze(checker, argument->name, checker->at.call->span, argument->value);
    CallFrame frame = {list_last(body->children), true, .may_assign_state = !checker->at.in_expression,
                       .top = checker->at.block};
    if (body->kind == NODE_CALL && frame.may_assign_state)
        return run_call(checker, &frame, body) ? ir_bool(true) : NULL;
    checker->at.in_expression = true;
    if (body->kind != NODE_LIST)
        return check_expression(checker, body);
    List *statements = run_function_body(checker, &frame, body);
    if (!statements)
        return NULL;
    if (!frame.may_assign_state && !always_returns(body) && holds(body, NODE_RETURN))
        return fail(checker, function->text_span, "'%s' can reach its end without a return", function->text);
    list_extend(checker->at.block, statements);
    if (frame.end)
        stmt_add(checker->at.block, (Stmt){STMT_LABEL, .symbol = frame.end});
    return frame.result ? frame.result : ir_bool(true);
}

List *check_event(Checker *checker, const Node *block, bool moved) {
    Context outer = checker->at;
    List *statements = checker->at.block = list_new();
    checker->at.event = NEW(Event, .moved = moved);
    bool sound = run_block(checker, &(CallFrame){.may_assign_state = true}, block, statements);
    if (sound)
        end_event(checker, block->text_span.source ? block->text_span : block->span);
    checker->at = outer;
    return sound ? statements : NULL;
}
