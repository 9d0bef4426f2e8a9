// The run block: the host program.
#include "check/run/nest.h"
#include "check/values/data.h"
#include "ir/algebra.h"

static void add_set(Checker *checker, Span span, Expr *target, Expr *value) {
    stmt_add(checker->at.block, (Stmt){STMT_SET, span, .target = target, .value = value});
}

Symbol *store_on_host(Checker *checker, const char *name, Span span, Expr *value) {
    Symbol *symbol = host_symbol(checker, name, SYMBOL_VAR, value);
    add_set(checker, span, ir_symbol(symbol), value);
    return symbol;
}

Expr *with_copies_of(Checker *checker, Expr *value, SymbolKind kind) {
    Map *copies = map_new();
    EACH (Expr, node, ir_nodes(value)) {
        const Symbol *var = symbol_in(node);
        if (var && var->kind == kind && !map_get(copies, var))
            map_put(copies, var, store_on_host(checker, text_format("%s_then", var->name), node->span, ir_symbol(var)));
    }
    return ir_rewrite(&(Rewriter){.visit = use_copies, .data = copies}, value);
}

Expr *with_vars_as_now(Checker *checker, Expr *value) {
    return with_copies_of(checker, value, SYMBOL_VAR);
}

static bool is_of_cells(const Model *model, Expr *value) {
    return (value->varies & VARIES_CELL) || (model->refinement && ir_reads(value, ir_symbol(model->refinement->level)));
}

// A let that holds a reduction or a cell expression is evaluated where it is used, from copies of the vars that it
// reads. So the host waits for the device only when it needs a value. So is a spelt int, which keeps its spelling.
static void check_local(Checker *checker, const Node *node, const Binding *scope) {
    const Node *written = node_child(node, 0);
    Expr *value = check_value(checker, written);
    if (value && node->kind == NODE_VAR)
        value = first_value_of_var(checker, node, value);
    Symbol *symbol = NULL;
    bool of_cells = value && node->kind == NODE_LET && is_of_cells(checker->model, value);
    if (!of_cells)
        value = on_host(checker, written->span, value, "a var");
    if (of_cells ||
        (value && node->kind == NODE_LET && ((value->varies & VARIES_QUERY) || as_written(value) != value))) {
        value = with_vars_as_now(checker, value);
    } else if (value && (node->kind == NODE_VAR || !ir_is_constant(value))) {
        symbol = store_on_host(checker, node->text, written->span, value);
        value = ir_symbol(symbol);
    }
    Binding *binding = bind_new(checker, node, value, scope);
    binding->symbol = symbol;
    if (value && list_length(ir_find(value, OP_LOAD)))
        binding->stencil_calls = checker->stencil_calls;
}

static Symbol *assignable_symbol(Checker *checker, const Node *root) {
    if (root->kind != NODE_NAME)
        return fail(checker, root->span, "only a var, an element of one, t, dt or step can be assigned");
    const Binding *binding = find_binding(checker, root->text);
    const Global *global = binding ? NULL : find_global(checker, root->text, root->span);
    if (!check_name(checker, root))
        return NULL;
    if (binding ? binding->assignable : global && global->node->kind == NODE_VAR)
        return binding ? binding->symbol : global->symbol;
    Symbol *const clock[] = {checker->model->t, checker->model->dt, checker->model->step};
    for (size_t k = 0; k < G_N_ELEMENTS(clock) && !binding && !global; k++)
        if (text_equal(root->text, clock[k]->name))
            return clock[k];
    const char *why = (binding  ? binding->scratch
                       : global ? global->field
                                : NULL)
                          ? text_format("a field gets its new value as %s'", root->text)
                      : !binding && !global ? "it is built in"
                                            : "only a var can";
    return fail(checker, root->span, "'%s' can't be assigned here: %s", root->text, why);
}

bool is_field_assignment(const Node *node) {
    return node->kind == NODE_ASSIGN && assignment_root(node_child(node, 0))->kind == NODE_PRIME;
}

static void check_assignment(Checker *checker, const Node *node, Nest nest) {
    Symbol *symbol = assignable_symbol(checker, assignment_root(node_child(node, 0)));
    Expr *target = symbol ? check_value(checker, node_child(node, 0)) : NULL;
    Expr *value =
        on_host(checker, node_child(node, 1)->span, assigned_value(checker, node, target), "a value of the run block");
    *nest.sets_dt |= symbol == checker->model->dt;
    if (!symbol || !value || !on_host(checker, node->span, target, "an index of the run block"))
        return;
    if ((symbol == checker->model->t || symbol == checker->model->step) && nest.advance) {
        fail(checker, node->span, "advance moves %s itself, so assign that before or after it", symbol->name);
        return;
    }
    if (symbol == checker->model->step)
        count_setting_of_step(checker);
    symbol->unsteady |= nest.in_loop;
    if (symbol == checker->model->dt && nest.advance)
        nest.advance->hint = HINT_SETS_DT;
    add_set(checker, node->span, target, value);
}

static Expr *host_value(Checker *checker, const Node *node, Type type, const char *what) {
    Expr *value = on_host(checker, node->span, expect(checker, node, type, what), what);
    return value ? value : ir_constant(type, 0);
}

static void check_if(Checker *checker, const Node *node, Nest nest) {
    Stmt *branch = stmt_if(checker->at.block, host_value(checker, node_child(node, 0), KOSHI_BOOL, "a condition"));
    branch->span = node_child(node, 0)->span;
    for (int k = 1; k < node_count(node); k++) {
        // As with ?:, a branch that constants rule out need not be sound.
        Diagnostics *diagnostics = checker->at.diagnostics;
        bool dead = ir_is(branch->value, k == 2);
        checker->at.diagnostics = dead ? diagnostics_new() : diagnostics;
        check_statements(checker, node_child(node, k),
                         dead     ? list_new()
                         : k == 1 ? branch->body
                                  : branch->otherwise,
                         nest);
        checker->at.diagnostics = diagnostics;
    }
}

static bool calls_stencil(Checker *checker, const Node *node) {
    meter_count(STEPS_OF_A_LOOKUP);
    const Node *callee = node->kind == NODE_CALL ? node_child(node, 0) : NULL;
    Global *global = callee ? find_callee(checker, &(Node){callee->kind, .text = callee->text}) : NULL;
    if (is_kernel(global) || runs_things(checker, global) || is_field_assignment(node) || is_batches_call(node) ||
        is_load(node) || is_solve(checker, node))
        return true;
    EACH (Node, child, node->children)
        if (calls_stencil(checker, child))
            return true;
    return false;
}

static Nest within_loop(const Checker *checker, Nest nest) {
    nest.in_loop = nest.can_leave = true;
    nest.carried = checker->at.scratch;
    return nest;
}

static void check_loop_body(Checker *checker, const Node *block, List *into, Nest nest) {
    check_statements(checker, block, into, within_loop(checker, nest));
}

static void check_for(Checker *checker, const Node *node, Nest nest) {
    const Node *written = node_child(node, 0);
    Sequence sequence;
    Binding *outer = checker->at.bindings;
    Stmt loop = {STMT_FOR, written->span, host_symbol(checker, node->text, SYMBOL_VAR, ir_int(0)), .body = list_new()};
    Expr *counter = NULL;
    loop.symbol->unsteady = true;
    if (check_sequence(checker, written, &sequence) &&
        on_host(checker, written->span, sequence.elements ? sequence.elements : is_below(sequence.start, sequence.end),
                "this range")) {
        loop.value = sequence.start;
        loop.limit =
            sequence.end->varies & ~(unsigned)VARIES_PARAM
                ? ir_symbol(store_on_host(checker, text_format("%s_end", node->text), written->span, sequence.end))
                : sequence.end;
        counter = ir_symbol(loop.symbol);
        if (sequence.elements) {
            Expr *all = ir_is_constant(sequence.elements)
                            ? sequence.elements
                            : ir_symbol(store_on_host(checker, "items", written->span, sequence.elements));
            counter = ir_item(all, counter);
        }
        stmt_add(checker->at.block, loop);
    }
    bind_name(checker, node->text, counter);
    check_loop_body(checker, node_child(node, 1), loop.body, nest);
    checker->at.bindings = outer;
}

static void check_while(Checker *checker, const Node *node, Nest nest) {
    List *outer = checker->at.block;
    Stmt *loop = stmt_add(outer, (Stmt){STMT_WHILE, node->span, .body = list_new()});
    Nest inside = within_loop(checker, nest);
    checker->at.block = loop->body;
    checker->at.nest = &inside;
    Stmt *test =
        stmt_if(loop->body, ir_unary(OP_NOT, host_value(checker, node_child(node, 0), KOSHI_BOOL, "a condition")));
    checker->at.nest = NULL;
    test->span = node_child(node, 0)->span;
    stmt_add(test->body, (Stmt){.kind = STMT_BREAK});
    checker->at.block = outer;
    check_loop_body(checker, node_child(node, 1), loop->body, nest);
}

// Fills in the one argument of advance or every: a number of steps, or a time.
static void check_interval(Checker *checker, const Node *call, const char *time_label, Stmt *stmt, Nest nest) {
    const char *name = node_child(call, 0)->text;
    Node **arguments = match_arguments(checker, call, (const char *[]){"steps", time_label, NULL}, 0);
    stmt->value = ir_int(1);
    if (arguments && (node_count(call) != 2 || node_child(call, 1)->kind != NODE_LABEL))
        arguments = fail(checker, call->span, "write %s(steps = n) or %s(%s = T)", name, name, time_label);
    if (!arguments)
        return;
    stmt->timed = arguments[1];
    stmt->value = host_value(checker, arguments[stmt->timed], stmt->timed ? TYPE_REAL : TYPE_INT,
                             text_format("'%s'", stmt->timed ? time_label : "steps"));
    if (stmt->timed && !nest.needs_dt->source)
        *nest.needs_dt = call->span;
}

static void check_advance(Checker *checker, const Node *node, Nest nest) {
    const Node *call = node_child(node, 0);
    Stmt advance = {STMT_ADVANCE, call->span, .body = list_new(), .otherwise = list_new()};
    if (nest.advance)
        fail(checker, call->span, "one advance can't hold another: there is one clock; repeat with 'for'");
    check_interval(checker, call, "until", &advance, nest);
    nest.advance = stmt_add(checker->at.block, advance);
    nest.depth = 0;
    check_loop_body(checker, node_child(node, 1), advance.body, nest);
}

// The body runs after the step. If it stands in an `if`, a flag remembers whether the step came by.
static void check_every(Checker *checker, const Node *node, Nest nest) {
    const Node *call = node_child(node, 0);
    if (!nest.advance || nest.in_every) {
        fail(checker, call->span, "every belongs in an advance, and not in another every");
        return;
    }
    List *outer = checker->at.block, *after = nest.advance->otherwise;
    if (nest.depth > 1) {
        Expr *reached = ir_symbol(store_on_host(checker, "reached", call->span, ir_bool(true)));
        after = stmt_if(after, reached)->body;
        stmt_set(after, reached, ir_bool(false));
    }
    Stmt every = {STMT_EVERY, call->span, .body = list_new()};
    checker->at.block = after;
    check_interval(checker, call, "time", &every, nest);
    checker->at.block = outer;
    stmt_add(after, every);
    nest.in_every = true;
    check_statements(checker, node_child(node, 1), every.body, nest);
}

static void check_batches_statement(Checker *checker, const Node *call, const Node *body, Nest nest) {
    checker->stencil_calls++;
    if (nest.in_batches)
        fail(checker, call->span, "one run of particles can't hold another: there is one bank");
    Stmt batches = {STMT_BATCHES, call->span, .body = list_new(), .ref = check_batches(checker, call)};
    if (batches.ref)
        stmt_add(checker->at.block, batches);
    nest.in_batches = true;
    if (body)
        check_loop_body(checker, body, batches.body, nest);
}

// What a resumed run repeats is told from the run block's own text.
static void check_save_or_load(Checker *checker, const Node *call, Nest nest) {
    if (is_load(call) && nest.frame)
        fail(checker, call->span, "load belongs in the run block itself, and not in a function");
    else if (!is_load(call) && nest.carried)
        fail(checker, call->span,
             "a checkpoint does not keep the scratch field '%s', so this loop could not be resumed; declare that at "
             "top level, or within the loop",
             nest.carried->name);
    else
        check_checkpoint(checker, call, nest.advance || nest.in_batches);
}

static void check_call_statement(Checker *checker, const Node *call, Nest nest) {
    const Node *callee = node_child(call, 0);
    Global *global = find_callee(checker, callee);
    if (is_kernel(global))
        check_kernel_call(checker, call, global, nest);
    else if (runs_things(checker, global))
        inline_procedure(checker, global, call, &(Expr *){NULL});
    else if (is_batches_call(call))
        check_batches_statement(checker, call, NULL, nest);
    else if (is_solve(checker, call) || checker->solver)
        check_expression(checker, call);
    else if (node_is_name(callee, "regrid"))
        check_regrid(checker, call);
    else if (node_is_name(callee, "save") || is_load(call))
        check_save_or_load(checker, call, nest);
    else if (node_is_name(callee, "require"))
        check_require(checker, call);
    else if (node_is_name(callee, "advance") || node_is_name(callee, "every"))
        fail(checker, call->span, "%s needs a body in { }, starting on this line", callee->text);
    else if (!check_output(checker, call, nest.in_loop) && check_expression(checker, call))
        fail(checker, call->span, "this value is not used; report(name = e) prints one");
}

static void check_block_statement(Checker *checker, const Node *node, Nest nest) {
    const Node *head = node_child(node, 0), *callee = head->kind == NODE_CALL ? node_child(head, 0) : head;
    if (head != callee && node_is_name(callee, "advance"))
        check_advance(checker, node, nest);
    else if (head != callee && node_is_name(callee, "every"))
        check_every(checker, node, nest);
    else if (is_batches_call(head))
        check_batches_statement(checker, head, node_child(node, 1), nest);
    else
        fail(checker, callee->span,
             "in the run block, only advance, every, eigenvalue and fixed_source take a body, not '%s'%s",
             span_text(callee->span),
             suggestion(span_text(callee->span),
                        list_of((const char *[]){"advance", "every", "eigenvalue", "fixed_source", NULL})));
}

static void check_statement(Checker *checker, const Node *node, const Binding *scope, Nest nest) {
    // The top of a loop also comes after the calls that the loop holds.
    if (node->kind == NODE_FOR || node->kind == NODE_WHILE || node->kind == NODE_BLOCK)
        checker->stencil_calls += calls_stencil(checker, node);
    int draws = checker->draws_in_run;
    nest.statement = nest.frame ? nest.statement : node;
    checker->at.nest = &nest;
    bool has_body =
        node->kind == NODE_IF || node->kind == NODE_FOR || node->kind == NODE_WHILE || node->kind == NODE_BLOCK;
    Domain *outer = has_body ? checker->at.grid : follow_fields(checker, node);
    switch (node->kind) {
    case NODE_LET:
    case NODE_VAR: check_local(checker, node, scope); break;
    case NODE_FIELD: check_scratch_field(checker, node, scope, nest); break;
    case NODE_BOUNDARY: check_scratch_boundary(checker, node, scope); break;
    case NODE_RETURN: check_return(checker, node, nest); break;
    case NODE_ASSIGN:
        (is_field_assignment(node) ? check_field_assignment : check_assignment)(checker, node, nest);
        break;
    case NODE_IF: check_if(checker, node, nest); break;
    case NODE_FOR: check_for(checker, node, nest); break;
    case NODE_WHILE: check_while(checker, node, nest); break;
    case NODE_CALL: check_call_statement(checker, node, nest); break;
    case NODE_BLOCK: check_block_statement(checker, node, nest); break;
    case NODE_BREAK:
    case NODE_CONTINUE:
        if (!nest.can_leave)
            fail(checker, node->span, "there is no loop here to leave");
        stmt_add(checker->at.block, (Stmt){.kind = node->kind == NODE_BREAK ? STMT_BREAK : STMT_CONTINUE});
        break;
    case NODE_NAME:
        if (check_name(checker, node))
            fail(checker, node->span, "this value is not used");
        break;
    default: fail(checker, node->span, "this can't stand in the run block; declarations belong at top level");
    }
    checker->at.nest = NULL;
    checker->at.grid = outer;
    // The turns of an advance differ in their step.
    const Stmt *last = list_last(checker->at.block);
    if (draws != checker->draws_in_run && last && stmt_is_loop(last) && last->kind != STMT_ADVANCE)
        count_turns(checker, last->body);
}

void check_statements(Checker *checker, const Node *block, List *into, Nest nest) {
    Context outer = checker->at;
    checker->at.block = into;
    nest.depth++;
    nest.block = block;
    EACH (Node, node, block->children) {
        int returns = nest.frame ? nest.frame->returns : 0;
        check_statement(checker, node, outer.bindings, nest);
        if (nest.frame && nest.frame->returns > returns)
            skip_if_returned(checker, node, nest);
    }
    checker->at = outer;
}

bool check_run(Checker *checker, Global *global) {
    Span needs_dt = {0};
    bool sets_dt = false;
    checker->model->run = list_new();
    check_statements(checker, node_child(global->node, 1), checker->model->run,
                     (Nest){.needs_dt = &needs_dt, .sets_dt = &sets_dt});
    if (needs_dt.source && !sets_dt)
        fail(checker, needs_dt, "this needs a time step, but the run block never sets dt");
    if (diagnostics_status(checker->at.diagnostics) != KOSHI_OK)
        return true;
    settle_arguments(checker);
    review_checkpoints(checker);
    return true;
}
