// random() in a cell expression, and the counts of the host that key it.
#include "check/checker.h"

static Symbol *settings_of_step(Checker *checker) {
    if (!checker->settings_of_step) {
        checker->settings_of_step = host_symbol(checker, "settings_of_step", SYMBOL_VAR, ir_int(0));
        checker->settings_of_step->unsteady = true;
    }
    return checker->settings_of_step;
}

// Only a model that assigns `step` has this count in its checkpoints.
void count_setting_of_step(Checker *checker) {
    Expr *count = ir_symbol(settings_of_step(checker));
    list_add_once(checker->model->counters, settings_of_step(checker));
    stmt_set(checker->at.block, count, ir_plus(count, 1));
}

// Steps that are taken again after `step` has been assigned draw new numbers.
static Expr *unique_step(Checker *checker) {
    return ir_binary(OP_ADD, ir_symbol(checker->model->step),
                     ir_times(ir_symbol(settings_of_step(checker)), INT64_C(1) << 36));
}

// Counts a stencil's calls within one step, so that each draws its own numbers.
static Expr *repeat_count(Checker *checker, Stencil *stencil) {
    Symbol *repeat = map_get(checker->repeats, stencil);
    if (!repeat) {
        repeat = host_symbol(checker, text_format("%s_calls", stencil->name), SYMBOL_VAR, ir_int(0));
        Symbol *last = host_symbol(checker, text_format("%s_called_at", stencil->name), SYMBOL_VAR, ir_int(0));
        repeat->unsteady = true;
        list_add(checker->model->counters, repeat);
        list_add(checker->model->counters, last);
        Expr *step = unique_step(checker), *again = ir_binary(OP_EQUAL, ir_symbol(last), step);
        stmt_set(stencil->prelude, ir_symbol(repeat), ir_select(again, ir_plus(ir_symbol(repeat), 1), ir_int(1)));
        stmt_set(stencil->prelude, ir_symbol(last), step);
        map_put(checker->repeats, stencil, repeat);
    }
    return ir_symbol(repeat);
}

static Expr *turn_count(Checker *checker) {
    checker->draws_in_run++;
    if (!checker->turns) {
        checker->turns = host_symbol(checker, "turns_that_draw", SYMBOL_VAR, ir_int(0));
        checker->turns->unsteady = true;
        list_add(checker->model->counters, checker->turns);
    }
    return ir_symbol(checker->turns);
}

void count_turns(Checker *checker, List *body) {
    Expr *turns = ir_symbol(checker->turns);
    g_ptr_array_insert(body, 0, NEW(Stmt, STMT_SET, .target = turns, .value = ir_plus(turns, 1)));
}

Global *find_seed(Checker *checker) {
    Module *module = checker->at.module;
    checker->at.module = list_last(checker->modules);
    Global *seed = find_global(checker, "seed", (Span){0});
    checker->at.module = module;
    return seed;
}

Expr *model_seed(Checker *checker, Span span) {
    Global *seed = find_seed(checker);
    if (!seed || (seed->node->kind != NODE_CONST && seed->node->kind != NODE_PARAM))
        return ir_int(0);
    if (seed->progress == CHECKING)
        return fail(checker, span, "the seed can't be random");
    return check_global(checker, seed)
               ? conform(checker, seed->node->span, seed->value, TYPE_INT, (KoshiShape){0}, "the seed")
               : NULL;
}

Expr *check_random(Checker *checker, const Node *call) {
    checker->effects++;
    if (!match_arguments(checker, call, (const char *[]){NULL}, 0))
        return NULL;
    if (for_particles(checker))
        return draw_random(checker, call);
    if (!need_grid(checker, call->span))
        return NULL;
    if (checker->at.place == PLACE_RULE || checker->at.place == PLACE_RAY)
        return fail(checker, call->span, "a %s can't be random; draw into a field and read that",
                    checker->at.place == PLACE_RAY ? "ray" : "boundary, transfer or target");
    Expr *seed = model_seed(checker, call->span), *args[6];
    if (!seed)
        return NULL;
    Expr *repeat = checker->at.stencil              ? repeat_count(checker, checker->at.stencil)
                   : checker->at.place == PLACE_RUN ? turn_count(checker)
                                                    : ir_int(0);
    for (int half = 0; half < 2; half++)
        args[half] = ir_named(IR_CALL(HELPER_RANDOM_KEY, seed, unique_step(checker), repeat, ir_int(half)), "key");
    args[2] = ir_int(++checker->draws);
    EACH (Expr, counter, checker->at.counters)
        args[2] = IR_CALL(HELPER_RANDOM_DRAW, args[2], counter);
    for (int axis = 0; axis < 3; axis++)
        args[3 + axis] = axis < grid_here(checker)->dims ? ir_index(axis) : ir_int(0);
    return ir_intern((Expr){OP_RANDOM, TYPE_REAL, 6, args, .integer = checker->model->real});
}
