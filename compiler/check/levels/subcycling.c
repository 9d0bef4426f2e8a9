// A finer level takes two whole steps for its parent's one, so the calls that make a step must stand side by side. The
// statements between them move before the step or after it. Where none of that keeps the model's meaning, the calls
// stay apart if each side is a scheme of its own, and are refused if they are stages of one.
#include "check/levels/levels.h"
#include "check/run/stepping.h"

enum { MOST_STAGES = 8, MOST_CHOICES = 4 };

// A statement of the loop's body, with the `if`s and short loops round its calls opened up.
typedef struct {
    Stmt *stmt;
    Expr *guard; // under which it runs, made of flags
    bool is_call;
} Item;

// Calls that are subcycled together.
typedef struct {
    const List *calls;
    const Stencil *first;
    Span parted_by; // the statement before it
} Part;

typedef struct {
    Checker *checker;
    List *block;           // what is settled so far
    List *calls, *waiting; // Items: the open step, and the statements that will follow it
    List *parts, *all_calls;
    Span parted_by;
} Gathering;

static Stmt *copy_statement(const Stmt *stmt) {
    return list_at(stmt_copy(list_of_one(stmt)), 0);
}

static bool holds_steps(const Stmt *stmt) {
    return list_length(timed_calls(stmt->body)) || list_length(timed_calls(stmt->otherwise));
}

// ---- Opening the body up

static void add_item(List *items, const Stmt *stmt, Expr *guard, bool is_call) {
    list_add(items, NEW(Item, copy_statement(stmt), guard, is_call));
}

// A coefficient or a source may lag by a step of the base grid, and so may a value that is derived in its own cell.
static bool may_lag(const Model *model, const Assignment *assignment, const Field *field) {
    bool is_state = reads_field(assignment, assignment->field), spreads = reads_neighbours(assignment->written);
    Assignment at_rest = {.written = without_dt(model, assignment->written)};
    if (!is_state)
        return !spreads;
    return !reads_field(&at_rest, field) && (!spreads || reads_beside(assignment->written, assignment->field));
}

// Does a part need a field that another assigns and it does not, and feed that field in turn? Then a finer level can't
// take two steps of one before a step of the other.
static bool needs_in_turn(const Gathering *gathering, const List *calls, const List *others) {
    const Model *model = gathering->checker->model;
    Uses part = uses_of_calls(model, calls), other = uses_of_calls(model, others);
    Map *fed = fields_fed_by(part.writes, assignments_in(gathering->all_calls));
    EACH (Field, field, model->fields) {
        bool is_frozen = map_get(part.reads, field) && !map_get(part.writes, field) && map_get(other.writes, field);
        EACH (Assignment, assignment, is_frozen && map_get(fed, field) ? assignments_in(calls) : NULL)
            if (reads_field(assignment, field) && !may_lag(model, assignment, field))
                return true;
    }
    return false;
}

static bool need_each_other(const Gathering *gathering, const List *a, const List *b) {
    return needs_in_turn(gathering, a, b) || needs_in_turn(gathering, b, a);
}

// The turns of a short loop are stages of the step if they differ by what it assigns, or part calls that need each
// other.
static bool is_loop_of_stages(const Gathering *gathering, const Stmt *loop) {
    const Model *model = gathering->checker->model;
    if (loop->kind != STMT_FOR || loop->value->op != OP_CONST || loop->limit->op != OP_CONST ||
        loop->limit->high - loop->value->low > MOST_STAGES || uses_of(model, loop->body).is_fixed)
        return false;
    List *inside = calls_in(loop->body), *before = list_new(), *after = list_new();
    bool is_past = false;
    EACH (Stmt, call, gathering->all_calls) {
        is_past |= list_find(inside, call) >= 0;
        if (call->timed && list_find(inside, call) < 0)
            list_add(is_past ? after : before, call);
    }
    return stmt_any(loop->body, STMT_SET) || stmt_any(loop->body, STMT_IF) ||
           need_each_other(gathering, before, after) || need_each_other(gathering, before, inside) ||
           need_each_other(gathering, inside, after);
}

static void open_block(const Gathering *gathering, const List *block, Expr *guard, List *items);

static void open_choice(const Gathering *gathering, const Stmt *choice, Expr *guard, List *items) {
    Expr *flag = choice->value->op == OP_CONST ? choice->value : hidden_var(gathering->checker, "taken", choice->value);
    if (flag != choice->value)
        add_item(items, &(Stmt){STMT_SET, choice->span, .target = flag, .value = choice->value}, guard, false);
    open_block(gathering, choice->body, ir_binary(OP_AND, guard, flag), items);
    open_block(gathering, choice->otherwise, ir_binary(OP_AND, guard, ir_unary(OP_NOT, flag)), items);
}

// The counts that key a stencil's random numbers become statements like any others.
static void open_call(const Stmt *call, Expr *guard, List *items) {
    Stmt bare = *call;
    const Stencil *stencil = call->ref;
    EACH (Stmt, count, stencil->prelude)
        add_item(items, count, guard, false);
    if (list_length(stencil->prelude))
        bare.ref = NEW(Stencil, stencil->name, stencil->span, stencil->assignments, .prelude = list_new());
    add_item(items, &bare, guard, true);
}

static void open_block(const Gathering *gathering, const List *block, Expr *guard, List *items) {
    EACH (Stmt, stmt, ir_is(guard, false) ? NULL : block) {
        if (stmt->kind == STMT_STENCIL && stmt->timed) {
            open_call(stmt, guard, items);
        } else if (stmt->kind == STMT_IF && holds_steps(stmt)) {
            open_choice(gathering, stmt, guard, items);
        } else if (holds_steps(stmt) && is_loop_of_stages(gathering, stmt)) {
            for (int64_t k = stmt->value->integer; k < stmt->limit->integer; k++) {
                add_item(items, &(Stmt){STMT_SET, stmt->span, .target = ir_symbol(stmt->symbol), .value = ir_int(k)},
                         guard, false);
                open_block(gathering, stmt->body, guard, items);
            }
        } else {
            add_item(items, stmt, guard, false);
        }
    }
}

// ---- Putting it together again

static Stmt *guarded(const Item *item) {
    if (ir_is(item->guard, true))
        return item->stmt;
    Stmt *branch = stmt_if(list_new(), item->guard);
    list_add(branch->body, item->stmt);
    return branch;
}

static List *statements_of(const List *items) {
    List *block = list_new();
    EACH (Item, item, items)
        list_add(block, guarded(item));
    return block;
}

// Each way that the flags can fall gets a step of its own.
static void add_step(Checker *checker, const List *calls, List *block) {
    Expr *flag = NULL;
    EACH (Item, call, calls)
        flag = !flag && call->guard->op != OP_CONST ? list_at(ir_find(call->guard, OP_SYMBOL), 0) : flag;
    Stmt *branch = flag ? stmt_if(block, flag) : NULL;
    for (int taken = 0; branch && taken < 2; taken++) {
        List *rest = list_new();
        EACH (Item, call, calls)
            list_add(rest, NEW(Item, call->stmt, ir_substitute(call->guard, flag, ir_bool(taken)), true));
        add_step(checker, rest, taken ? branch->body : branch->otherwise);
    }
    List *step = list_new();
    EACH (Item, call, branch ? NULL : calls)
        if (ir_is(call->guard, true))
            list_add(step, call->stmt);
    if (checker->model->refinement->lockstep && list_length(step))
        add_finest_steps(checker, step, block);
    else
        for (int k = 0; k < list_length(step); k++)
            stmt_add(block, *(Stmt *)list_at(step, k))->hint = k ? HINT_SAME_STEP : HINT_NONE;
}

static void add_part(Gathering *gathering, const List *calls) {
    list_add(gathering->parts, NEW(Part, calls, ((const Stmt *)list_at(calls, 0))->ref, gathering->parted_by));
}

static void end_step(Gathering *gathering) {
    if (list_length(gathering->calls))
        add_part(gathering, calls_in(statements_of(gathering->calls)));
    add_step(gathering->checker, gathering->calls, gathering->block);
    list_extend(gathering->block, statements_of(gathering->waiting));
    gathering->calls = list_new();
    gathering->waiting = list_new();
}

// A regrid, or an occasional kick to the state, may as well come at the end of the step.
static bool can_wait(const Item *item) {
    if (item->stmt->kind == STMT_STENCIL && ir_is(item->guard, true))
        return false;
    EACH (Stmt, stmt, stmt_all(list_of_one(item->stmt))) {
        if (stmt->kind != STMT_IF && stmt->kind != STMT_REGRID && (stmt->kind != STMT_STENCIL || stmt->value))
            return false;
        EACH (Assignment, assignment, assignments_of(stmt))
            if (!assignment->field->carried)
                return false;
    }
    return true;
}

// The waiting statements that must run before a call, with the statements that they need in turn.
static List *needed_before(const Gathering *gathering, const Item *call) {
    const Model *model = gathering->checker->model;
    List *needed = list_new();
    Uses of_call = uses_of_one(model, guarded(call));
    for (int k = list_length(gathering->waiting) - 1; k >= 0; k--) {
        Item *item = list_at(gathering->waiting, k);
        Uses uses = uses_of_one(model, guarded(item));
        if ((uses_conflict(uses, of_call) && !can_wait(item)) ||
            (list_length(needed) && uses_conflict(uses, uses_of(model, statements_of(needed)))))
            g_ptr_array_insert(needed, 0, item);
    }
    return needed;
}

// Calls that only derive fields from other fields can also be made beforehand, for a statement that reads them.
static bool can_pass(const Model *model, Uses step, Uses statement) {
    if (statement.is_fixed || (map_get(statement.writes, model->dt) && map_get(step.reads, model->dt)))
        return false;
    EACH (Field, field, model->fields)
        if (map_get(statement.writes, field) && (map_get(step.reads, field) || map_get(step.writes, field)))
            return false;
    return !sets_meet(statement.reads, step.writes) || !sets_meet(step.reads, step.writes);
}

// The calls so far go on seeing the vars as they were before a statement that passes them.
static void keep_vars(Gathering *gathering, Uses step, Uses statement) {
    Checker *checker = gathering->checker;
    Map *copies = map_new();
    for (int k = 0, count = list_length(checker->model->symbols); k < count; k++) {
        const Symbol *var = list_at(checker->model->symbols, k);
        if (!map_get(statement.writes, var) || !map_get(step.reads, var))
            continue;
        Expr *copy = hidden_var(checker, text_format("%s_then", var->name), ir_symbol(var));
        stmt_set(gathering->block, copy, ir_symbol(var));
        map_put(copies, var, list_last(checker->model->symbols));
    }
    Rewriter rewriter = {.visit = use_copies, .data = copies};
    EACH (Item, call, g_hash_table_size(copies) ? gathering->calls : NULL)
        call->stmt->ref = rewritten_stencil(checker->model, call->stmt->ref, &rewriter, NULL);
}

static void move_before_step(Gathering *gathering, const List *items, Uses step, Uses moved) {
    EACH (Item, call, sets_meet(moved.reads, step.writes) ? gathering->calls : NULL) {
        Item once = {copy_statement(call->stmt), call->guard, true};
        once.stmt->timed = false;
        list_add(gathering->block, guarded(&once));
    }
    keep_vars(gathering, step, moved);
    EACH (Item, item, items) {
        list_add(gathering->block, guarded(item));
        g_ptr_array_remove(gathering->waiting, item);
    }
}

static int count_flags(const List *calls, const Item *next) {
    Expr *guards = next->guard;
    EACH (Item, call, calls)
        guards = ir_binary(OP_AND, guards, call->guard);
    return list_length(calls) ? list_length(ir_find(guards, OP_SYMBOL)) : 0;
}

static void add_call(Gathering *gathering, Item *call) {
    const Model *model = gathering->checker->model;
    List *needed = needed_before(gathering, call);
    Uses step = uses_of_calls(model, statements_of(gathering->calls)), moved = uses_of(model, statements_of(needed));
    if (can_pass(model, step, moved) && count_flags(gathering->calls, call) <= MOST_CHOICES) {
        move_before_step(gathering, needed, step, moved);
    } else {
        end_step(gathering);
        gathering->parted_by = call->stmt->span;
        EACH (Item, item, needed)
            if (item->stmt->span.source && !can_pass(model, step, uses_of_one(model, item->stmt)))
                gathering->parted_by = item->stmt->span;
    }
    list_add(gathering->calls, call);
}

static void check_parts(const Gathering *gathering) {
    Checker *checker = gathering->checker;
    for (int k = 1; k < list_length(gathering->parts); k++)
        for (int earlier = 0; earlier < k; earlier++) {
            const Part *a = list_at(gathering->parts, earlier), *b = list_at(gathering->parts, k);
            if (!need_each_other(gathering, a->calls, b->calls))
                continue;
            forbid_on_levels(checker, checker->model->refinement->subcycle, b->parted_by,
                             text_format("'%s' and '%s' need each other's results, so they must be subcycled as one "
                                         "step, and this keeps them apart; put their calls side by side, or set "
                                         "subcycle = false",
                                         a->first->name, b->first->name));
            return;
        }
}

static void gather_in(Checker *checker, List *block, bool in_advance);

// Each turn of a loop within a step is subcycled by itself, which is right only if the turns are alike.
static void add_inner_loop(Gathering *gathering, Item *loop, bool in_advance) {
    Checker *checker = gathering->checker;
    List *calls = timed_calls(loop->stmt->body);
    Uses uses = uses_of_calls(checker->model, calls), all = uses_of(checker->model, loop->stmt->body);
    EACH (Symbol, var, in_advance ? checker->model->symbols : NULL)
        if (map_get(uses.reads, var) && map_get(all.writes, var) && list_find(checker->model->globals, var) >= 0)
            forbid_on_levels(
                checker, checker->model->refinement->subcycle, loop->stmt->span,
                text_format("the turns of this loop differ in '%s', so they must be subcycled as one "
                            "step; make it a 'for' of at most %d turns that consts fix, or set subcycle = false",
                            var->name, MOST_STAGES));
    end_step(gathering);
    gathering->parted_by = loop->stmt->span;
    add_part(gathering, calls);
    gather_in(checker, loop->stmt->body, in_advance);
    list_add(gathering->block, guarded(loop));
}

// The `if` that holds all of a block's calls, and so a whole step in each branch; or NULL.
static const Stmt *choice_of_steps(const List *block) {
    const Stmt *choice = NULL;
    EACH (Stmt, stmt, block) {
        if (!holds_steps(stmt) && !(stmt->kind == STMT_STENCIL && stmt->timed))
            continue;
        if (choice || stmt->kind != STMT_IF)
            return NULL;
        choice = stmt;
    }
    return choice;
}

static void gather_in(Checker *checker, List *block, bool in_advance) {
    const Stmt *choice = choice_of_steps(block);
    if (choice) {
        gather_in(checker, choice->body, in_advance);
        gather_in(checker, choice->otherwise, in_advance);
        return;
    }
    Gathering gathering = {checker,    list_new(),          list_new(),
                           list_new(), .parts = list_new(), .all_calls = calls_in(block)};
    List *items = list_new();
    open_block(&gathering, block, ir_bool(true), items);
    EACH (Item, item, items) {
        if (item->is_call)
            add_call(&gathering, item);
        else if (holds_steps(item->stmt))
            add_inner_loop(&gathering, item, in_advance);
        else if (list_length(gathering.calls))
            list_add(gathering.waiting, item);
        else
            list_add(gathering.block, guarded(item));
    }
    end_step(&gathering);
    check_parts(&gathering);
    list_truncate(block, 0);
    list_extend(block, gathering.block);
}

// If a param decides whether to subcycle, the body is also kept as it was written.
static void gather_body(Checker *checker, List *block, bool in_advance) {
    Expr *subcycle = checker->model->refinement->subcycle;
    bool nested = stmt_any(block, STMT_FOR) || stmt_any(block, STMT_WHILE);
    if (list_length(timed_calls(block)) < (nested || checker->model->refinement->lockstep ? 1 : 2))
        return;
    List *written = stmt_copy(block);
    gather_in(checker, block, in_advance);
    if (subcycle->op == OP_CONST)
        return;
    Stmt choice = {STMT_IF, .value = subcycle, .body = stmt_copy(block), .otherwise = written};
    list_truncate(block, 0);
    stmt_add(block, choice);
}

static void gather_loops(Checker *checker, const List *block) {
    EACH (Stmt, stmt, block) {
        if ((stmt_is_loop(stmt) && !stmt_any(stmt->body, STMT_ADVANCE)) || stmt->kind == STMT_EVERY)
            gather_body(checker, stmt->body, stmt->kind == STMT_ADVANCE || stmt->kind == STMT_EVERY);
        else
            gather_loops(checker, stmt->body);
        gather_loops(checker, stmt->otherwise);
    }
}

void gather_steps(Checker *checker) {
    gather_loops(checker, checker->model->run);
}
