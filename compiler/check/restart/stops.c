// A signal that stops a run makes the present loop's `save` first. This adds that save to the loop, at a place from
// which a resumed run goes on as an unbroken one would.
#include "check/restart/candidates.h"
#include "check/run/stepping.h"
#include "ir/algebra.h"
#include "ir/uses.h"

Expr *runtime_call(HelperId helper, Expr *argument) {
    return ir_call(helpers[helper].result, helper, argument ? 2 : 1, (Expr *[]){ir_member(STATE_RUN), argument});
}

Stmt *runtime_statement(HelperId helper, Expr *argument) {
    return NEW(Stmt, STMT_DO, .value = runtime_call(helper, argument), .hint = HINT_UNCHECKED);
}

static bool takes_turns(const Stmt *stmt) {
    return stmt->kind == STMT_ADVANCE || stmt->kind == STMT_BATCHES;
}

static bool computes(const Stmt *loop) {
    return stmt_holds(loop, STMT_STENCIL) || stmt_holds(loop, STMT_SWEEP) || stmt_holds(loop, STMT_BATCHES) ||
           stmt_holds(loop, STMT_ADVANCE);
}

// The statements of `before`, then those of `block` from `first` up to `end`, then those of `after`.
static List *joined(const List *before, const List *block, int first, int end, const List *after) {
    List *all = list_copy(before);
    for (int k = first; k < end; k++)
        list_add(all, list_at(block, k));
    return list_extend(all, after);
}

static Stmt *stop_statement(const LoopScope *scope, Expr *condition, const List *candidates) {
    Stmt *stop = stmt_if(list_new(), both(condition, runtime_call(HELPER_MUST_STOP, NULL)));
    add_best_saves(scope, candidates, stop->body);
    list_add(stop->body, runtime_statement(HELPER_STOP_AFTER_SAVES, NULL));
    return stop;
}

static void add_to_turns(const LoopScope *scope, Stmt *loop, const List *candidates) {
    loop->otherwise = loop->otherwise ? loop->otherwise : list_new();
    list_add(loop->otherwise, stop_statement(scope, ir_bool(true), candidates));
}

// Would skipping the statement leave the state as it is?
static bool leaves_state_alone(const Model *model, const Stmt *stmt) {
    EACH (Stmt, inner, stmt_all(list_of_one(stmt)))
        if (is_saved(model, assigned_by(inner)) || inner->kind == STMT_STENCIL || inner->kind == STMT_SWEEP ||
            inner->kind == STMT_REGRID || inner->kind == STMT_LOAD || stmt_is_loop(inner))
            return false;
    return true;
}

// A `for` or a `while` can be resumed only from the place of its own save. If the save's branch also changes the
// state, a stop waits for that branch, unless the run's settings rule the branch out.
static void add_within(const LoopScope *scope, List *block) {
    for (int k = list_length(block) - 1; k >= 0; k--) {
        Stmt *stmt = list_at(block, k);
        if (!stmt_holds(stmt, STMT_SAVE))
            continue;
        if (takes_turns(stmt)) {
            LoopScope turns = scope_of(scope->model, list_of_one(stmt));
            add_to_turns(&turns, stmt, candidates_in(&turns, list_of_one(stmt), NULL));
            continue;
        }
        List *candidates = candidates_in(scope, list_of_one(stmt), NULL);
        bool is_forced = leaves_state_alone(scope->model, stmt);
        Expr *stops = is_forced ? ir_bool(true) : ir_unary(OP_NOT, any_candidate_holds(candidates));
        if (!ir_is(stops, false))
            g_ptr_array_insert(block, k + 1,
                               stop_statement(scope, stops, is_forced && stmt->kind != STMT_SAVE ? candidates : NULL));
        if (!is_forced) {
            add_within(scope, stmt->body);
            add_within(scope, stmt->otherwise);
        }
    }
}

// Where a block that is in no loop stands in the run block.
typedef struct {
    const Model *model;
    const List *before, *after; // the statements that a run passes on its way there, and on from there
    Expr *condition;            // an array of the conditions that enclose the block
    bool *stop_may_wait;        // some earlier loop lets a stop wait
} Surroundings;

// The place in a turn of a `for` or a `while` where a stop saves: its start, or just after the test of a `while`.
static int start_of_turn(const Stmt *loop) {
    int k = 0;
    while (loop->kind == STMT_WHILE && k < list_length(loop->body) &&
           ((const Stmt *)list_at(loop->body, k))->kind == STMT_QUERY)
        k++;
    const Stmt *test = loop->kind == STMT_WHILE && k < list_length(loop->body) ? list_at(loop->body, k) : NULL;
    return test && test->kind == STMT_IF && list_length(test->body) == 1 && stmt_any(test->body, STMT_BREAK) ? k + 1
                                                                                                             : 0;
}

// Does a run that comes to the loop again end it where the first run would have?
static bool has_fixed_end(const LoopScope *before, const Stmt *loop) {
    Expr *end = loop->kind == STMT_ADVANCE ? without_lets(before, loop->value) : NULL;
    const Symbol *clock = loop->timed ? before->model->t : before->model->step;
    return end ? ir_reads(end, ir_symbol(clock)) != loop->timed : loop->kind == STMT_BATCHES;
}

static bool is_read_in(const Model *model, const Stmt *stmt, const Symbol *var) {
    Stmt reading = *stmt;
    reading.target = stmt->kind == STMT_SET && stmt->target == ir_symbol(var) ? ir_symbol(model->t) : stmt->target;
    Uses uses = uses_of_one(model, &reading);
    return map_get(uses.reads, var) || stmt_holds(stmt, STMT_SWEEP) || stmt_holds(stmt, STMT_BATCHES);
}

// Does each turn of a `for` or a `while` assign the var before it reads it?
static bool is_made_afresh(const Model *model, const Stmt *loop, const Symbol *var) {
    for (int k = start_of_turn(loop); !takes_turns(loop) && k < list_length(loop->body); k++) {
        const Stmt *stmt = list_at(loop->body, k);
        if (is_read_in(model, stmt, var))
            return false;
        if (stmt->kind == STMT_SET && stmt->target == ir_symbol(var))
            return true;
    }
    return false;
}

// `reset` has the vars that a resumed run assigns between its load and the loop.
static bool changes_unsaved_var(const LoopScope *before, Map *reset, const Stmt *loop) {
    EACH (Stmt, stmt, stmt_all(list_of_one(loop))) {
        const Symbol *var = assigned_by(stmt);
        if (var && stmt->hint != HINT_UNCHECKED && map_get(before->changing, var) &&
            (!is_saved(before->model, var) || (!takes_turns(loop) && map_get(reset, var))) &&
            !is_made_afresh(before->model, loop, var))
            return true;
    }
    return false;
}

// The condition under which the `for`, if it began afresh now, would take just the turns that it has left.
static Expr *has_turns_left(const LoopScope *before, const Stmt *loop) {
    Expr *first = without_lets(before, loop->value), *limit = without_lets(before, loop->limit);
    Expr *counter = ir_symbol(loop->symbol), *range = IR_ARRAY(first, limit);
    if (!(range->varies & VARIES_VAR) || (range->varies & VARIES_QUERY))
        return ir_bool(false);
    bool is_counted = false;
    EACH (Stmt, stmt, loop->body)
        is_counted |= is_read_in(before->model, stmt, loop->symbol);
    return both(is_counted ? is_equal(first, counter) : ir_bool(true),
                is_equal(minus(limit, first), minus(loop->limit, counter)));
}

// The condition under which a resumed run that comes to the loop finishes it as an unbroken run does.
static Expr *resumes_correctly(const LoopScope *before, const Stmt *loop) {
    return loop->kind == STMT_FOR
               ? has_turns_left(before, loop)
               : ir_bool(loop->kind == STMT_WHILE ? start_of_turn(loop) : has_fixed_end(before, loop));
}

static bool loads_file_of(const Model *model, const List *block, const Stmt *save) {
    EACH (Stmt, load, stmt_find(block, STMT_LOAD))
        if (!file_of(model, load) || text_equal(file_of(model, load), file_of(model, save)))
            return true;
    return false;
}

static bool shares_a_param(Expr *a, Expr *b) {
    EACH (Expr, symbol, ir_find(a, OP_SYMBOL))
        if ((symbol->varies & VARIES_PARAM) && ir_reads(b, symbol))
            return true;
    return false;
}

// The condition under which a resumed run would load this save's file, repeat nothing on its way to the loop, and
// finish the loop.
static Expr *resumes_within(const Surroundings *outer, const Stmt *loop, const Stmt *save) {
    LoopScope before = scope_of(outer->model, outer->before);
    Map *reset = map_new();
    for (int k = list_length(outer->before) - 1; k >= 0; k--) {
        const Stmt *stmt = list_at(outer->before, k);
        if (loads_file_of(outer->model, list_of_one(stmt), save)) {
            bool is_lost = stmt_holds(loop, STMT_LOAD) ||
                           (stmt->kind == STMT_IF && shares_a_param(stmt->value, outer->condition)) ||
                           changes_unsaved_var(&before, reset, loop);
            return is_lost ? ir_bool(false) : resumes_correctly(&before, loop);
        }
        if (stmt->kind == STMT_STENCIL || stmt->kind == STMT_BATCHES ||
            (stmt_is_loop(stmt) && !has_fixed_end(&before, stmt)))
            break;
        map_put(reset, assigned_by(stmt), stmt);
    }
    return ir_bool(false);
}

// The place in `after` of the next statement that saves; -1 if there is none, or a load comes first.
static int next_save(const List *after) {
    for (int k = 0; k < list_length(after) && !stmt_holds(list_at(after, k), STMT_LOAD); k++)
        if (stmt_holds(list_at(after, k), STMT_SAVE))
            return k;
    return -1;
}

// A save under a condition such as `grid.max(u) > limit` is no restart file if the model loads only other files.
static void demote_dumps(const Model *model, const List *candidates) {
    EACH (SaveCandidate, candidate, stmt_any(model->run, STMT_LOAD) ? candidates : NULL)
        if (candidate->timing == AT_TIMES && file_of(model, candidate->save) &&
            !loads_file_of(model, model->run, candidate->save))
            candidate->timing = AT_ONE_MOMENT;
}

// Gives the candidates of `next`, which follows the loop. Each holds only if no candidate in the loop is as good.
static List *borrowed_candidates(const Surroundings *outer, const LoopScope *scope, const Stmt *loop, const List *own,
                                 const Stmt *next) {
    List *candidates = candidates_in(scope, list_of_one(next), NULL), *borrowed = list_new();
    EACH (SaveCandidate, candidate,
          candidates) { // The list may grow, by a candidate for when a `for` can't be resumed.
        Expr *resumes = resumes_within(outer, loop, candidate->save);
        if (ir_is(resumes, false) || !is_invariant(scope, without_lets(scope, candidate->save->value))) {
            candidate->timing = AT_ONE_MOMENT;
        } else if (!ir_is(resumes, true) && candidate->timing > AT_ONE_MOMENT) {
            list_add(candidates, NEW(SaveCandidate, candidate->save, candidate->condition, .timing = AT_ONE_MOMENT));
            candidate->condition = both(candidate->condition, resumes);
        }
        EACH (SaveCandidate, rival, own)
            if (rival->timing > AT_ONE_MOMENT || candidate->timing == AT_ONE_MOMENT)
                candidate->condition = rival->condition == candidate->condition
                                           ? ir_bool(false)
                                           : both(candidate->condition, ir_unary(OP_NOT, rival->condition));
        if (!ir_is(candidate->condition, false))
            list_add(borrowed, candidate);
    }
    return borrowed;
}

// A state that no run will resume from need not wait for the end of a turn, so the loops inside may stop too.
static void add_to_starts(const LoopScope *scope, Stmt *loop, const List *candidates) {
    bool may_resume = false;
    EACH (SaveCandidate, candidate, candidates)
        may_resume |= candidate->timing > AT_ONE_MOMENT;
    EACH (Stmt, inner, may_resume ? list_of_one(loop) : stmt_all(list_of_one(loop)))
        if (takes_turns(inner))
            add_to_turns(scope, inner, candidates);
        else if (stmt_is_loop(inner) && computes(inner))
            g_ptr_array_insert(inner->body, start_of_turn(inner), stop_statement(scope, ir_bool(true), candidates));
}

// Gives whether the loop saves when it is stopped. A loop without a save of its own takes the next save after it.
static bool add_to_loop(const Surroundings *outer, Stmt *loop) {
    LoopScope scope = scope_of(outer->model, list_of_one(loop));
    if (!takes_turns(loop) && (stmt_holds(loop, STMT_SAVE) || !computes(loop))) {
        add_within(&scope, list_of_one(loop));
        return stmt_holds(loop, STMT_SAVE);
    }
    List *candidates = candidates_in(&scope, list_of_one(loop), NULL);
    demote_dumps(outer->model, candidates);
    int next = next_save(outer->after);
    if (next >= 0) {
        scope = scope_of(outer->model, joined(list_of_one(loop), outer->after, 0, next + 1, NULL));
        list_extend(candidates, borrowed_candidates(outer, &scope, loop, candidates, list_at(outer->after, next)));
    }
    if (list_length(candidates) && takes_turns(loop))
        add_to_turns(&scope, loop, candidates);
    else if (list_length(candidates))
        add_to_starts(&scope, loop, candidates);
    return list_length(candidates);
}

// After a loop that saves, a stop goes on waiting until the next loop begins. So a run that has only its last outputs
// to write finishes.
static void add_to_block(const Surroundings *outer, List *block) {
    for (int k = 0; k < list_length(block); k++) {
        Stmt *stmt = list_at(block, k);
        if (!stmt_is_loop(stmt) && stmt->kind != STMT_IF)
            continue;
        Surroundings here = *outer;
        here.before = joined(outer->before, block, 0, k, NULL);
        here.after = joined(NULL, block, k + 1, list_length(block), outer->after);
        if (stmt->kind == STMT_IF) {
            here.condition = IR_ARRAY(outer->condition, stmt->value);
            add_to_block(&here, stmt->body);
            add_to_block(&here, stmt->otherwise);
            continue;
        }
        bool waits = add_to_loop(&here, stmt);
        *outer->stop_may_wait |= waits;
        if (*outer->stop_may_wait)
            g_ptr_array_insert(block, k++, runtime_statement(HELPER_LET_STOP_WAIT, ir_bool(waits)));
    }
}

void add_saves_on_stop(Model *model) {
    add_to_block(&(Surroundings){model, .condition = ir_bool(true), .stop_may_wait = &(bool){false}}, model->run);
}
