// random, choose, kill, bank and split, as a particle's statements.
#include "check/checker.h"
#include "ir/algebra.h"

#include <math.h>

enum { LONGEST_SCAN = 4, MOST_COPIES = 1 << 20 };

bool is_action(const char *name) {
    return text_equal(name, "kill") || text_equal(name, "bank") || text_equal(name, "split");
}

bool is_effect(const char *name) {
    return is_action(name) || text_equal(name, "random") || text_equal(name, "choose");
}

bool can_have_effects(Checker *checker, const Node *call) {
    const char *name = call->kind == NODE_CALL ? node_child(call, 0)->text : call->text;
    checker->effects++;
    if (!checker->at.event)
        return fail(checker, call->span, "%s belongs in a source, in birth or collide, or in a function that they call",
                    name);
    if (list_length(checker->at.counters))
        return fail(checker, call->span, "%s can't be repeated in a fold whose length is not constant; use 'for'",
                    name);
    return true;
}

Expr *draw_random(Checker *checker, const Node *call) {
    return can_have_effects(checker, call) ? stmt_draw(checker->at.block, "draw") : NULL;
}

static Expr *step_if(Expr *index, Expr *condition, int step) {
    return plus(index, ir_select(condition, ir_int(step), ir_int(0)));
}

// How many of the rising limits the draw has reached, by a table of them that ones pad to a power of two.
static Expr *count_by_halves(Expr *table, int count, Expr *draw) {
    Expr *index = ir_int(0);
    for (int step = ir_length(table) / 2; step > 0; step /= 2)
        index =
            step_if(index, is_at_least(draw, ir_pick(ir_named(table, "cumulative"), ir_plus(index, step - 1))), step);
    return lesser(index, ir_int(count - 1));
}

static int padded_length(int count) {
    return 1 << g_bit_storage((gulong)count - 1);
}

// The last limit is never reached.
static Expr *count_reached(List *limits, Expr *draw, bool by_halves) {
    int count = list_length(limits);
    Expr *index = ir_int(0);
    for (int k = 0; !by_halves && k + 1 < count; k++)
        index = step_if(index, is_at_least(draw, list_at(limits, k)), 1);
    while (by_halves && list_length(limits) < padded_length(count))
        list_add(limits, ir_real(1));
    return by_halves ? count_by_halves(ir_array_of(limits), count, draw) : index;
}

// NULL unless the weights are data, and sound.
static Expr *cumulative_data(Expr *weights) {
    const Data *data = weights->op == OP_DATA ? weights->ref : NULL;
    int count = ir_length(weights), length = data ? padded_length(count) : 0;
    Datum *limits = NEW_ARRAY(Datum, length);
    double total = 0;
    for (int k = 0; data && k < count; k++)
        limits[k].real = total += data->values[k].real >= 0 ? data->values[k].real : NAN;
    for (int k = 0; k < length; k++)
        limits[k].real = k < count ? limits[k].real / total : 1;
    return total > 0 && isfinite(total) ? ir_data(TYPE_REAL, (KoshiShape){1, {length}}, limits) : NULL;
}

Expr *check_choose(Checker *checker, const Node *call) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"weights", NULL}, 1);
    Expr *weights = arguments ? check_value(checker, arguments[0]) : NULL;
    if (!weights || !can_have_effects(checker, call))
        return NULL;
    if (!is_number(weights) || ir_shape(weights).rank != 1)
        return fail(checker, arguments[0]->span, "choose needs a row of weights, but this is %s", describe(weights));
    weights = widen(weights, TYPE_REAL);
    Expr *table = weights->varies ? NULL : cumulative_data(packed(weights));
    if (table)
        return count_by_halves(table, ir_length(weights), stmt_draw(checker->at.block, "draw"));
    if (!(weights = spelt(checker, arguments[0]->span, weights)))
        return NULL;
    List *sums = list_new(), *limits = list_new();
    Expr *total = ir_real(0), *sound = ir_bool(true);
    for (int k = 0; k < weights->count; k++) {
        list_add(sums, total = plus(total, weights->args[k]));
        sound = both(sound, is_at_least(weights->args[k], ir_real(0)));
    }
    sound = both(sound, is_below(total, ir_real(INFINITY)));
    stmt_require(checker->at.block, call->span, sound, "a weight given to choose is negative, infinite or NaN");
    stmt_require(checker->at.block, call->span, is_above(total, ir_real(0)),
                 "the weights given to choose are all zero");
    if (weights->count == 1)
        return ir_int(0);
    Expr *draw = stmt_draw(checker->at.block, "draw");
    bool tabulated = can_be_tabulated(weights);
    EACH (Expr, sum, sums)
        list_add(limits, tabulated ? ir_named(over(sum, total), "cumulative") : sum);
    return count_reached(limits, tabulated ? draw : times(draw, total), tabulated && weights->count > LONGEST_SCAN);
}

static void add_kill(Checker *checker, List *block) {
    Event *event = checker->at.event;
    event->end = event->end ? event->end : local_new("ended", KOSHI_BOOL, 0);
    stmt_set(block, checker->model->particles->alive, ir_bool(false));
    stmt_add(block, (Stmt){STMT_JUMP, .symbol = event->end});
}

// The copies part at the end of the event. Until then this particle stands for them all.
static void add_split(Checker *checker, Span span, Expr *mean) {
    Event *event = checker->at.event;
    List *block = checker->at.block;
    Expr *weight = checker->model->particles->weight;
    bool is_again = event->multiplicity;
    event->multiplicity = event->multiplicity ? event->multiplicity : local_new("twins", TYPE_REAL, 0);
    // Compared, not added and floored: a sum would round away a small chance of survival.
    Expr *whole = ir_math("floor", mean, NULL), *draw = stmt_draw(block, "draw");
    Expr *one_more = is_below(draw, minus(mean, whole));
    Expr *copies = stmt_define(block, "copies", ir_select(one_more, plus(whole, ir_real(1)), whole));
    add_kill(checker, stmt_if(block, is_equal(copies, ir_real(0)))->body);
    stmt_set(block, weight, over(weight, mean));
    stmt_set(block, ir_symbol(event->multiplicity), times(ir_symbol(event->multiplicity), copies));
    if (is_again)
        stmt_require(block, span, is_at_most(ir_symbol(event->multiplicity), ir_real(MOST_COPIES)),
                     text_format("with the splits before it, this makes more than %d copies", MOST_COPIES));
}

bool check_action(Checker *checker, const Node *call) {
    const char *name = node_child(call, 0)->text;
    bool kills = text_equal(name, "kill");
    Node **arguments = match_arguments(checker, call, (const char *[]){kills ? NULL : "copies", NULL}, !kills);
    Expr *mean = arguments && !kills ? expect(checker, arguments[0], TYPE_REAL, "a number of copies") : NULL;
    if (!arguments || (!kills && !mean) || !can_have_effects(checker, call))
        return false;
    List *block = checker->at.block;
    if (kills) {
        add_kill(checker, block);
        return true;
    }
    mean = stmt_define(block, "mean_copies", mean);
    stmt_require(block, call->span, both(is_at_least(mean, ir_real(0)), is_at_most(mean, ir_real(MOST_COPIES))),
                 text_format("the copies asked of %s are negative, NaN or more than %d", name, MOST_COPIES));
    if (text_equal(name, "split")) {
        add_split(checker, call->span, mean);
        return true;
    }
    if (checker->at.event->moved)
        add_relocation(checker, call->span);
    stmt_add(block, (Stmt){STMT_BANK, call->span, .value = mean});
    return true;
}

static void fork_copies(List *block, Symbol *symbol) {
    Expr *multiplicity = ir_symbol(symbol);
    EACH (Stmt, stmt, stmt_find(block, STMT_BANK))
        stmt->value = times(stmt->value, multiplicity);
    g_ptr_array_insert(block, 0, NEW(Stmt, STMT_DECLARE, .symbol = symbol));
    g_ptr_array_insert(block, 1, NEW(Stmt, STMT_SET, .target = multiplicity, .value = ir_real(1)));
    stmt_add(stmt_if(block, is_above(multiplicity, ir_real(1)))->body,
             (Stmt){STMT_FORK, .value = ir_plus(ir_cast(TYPE_INT, multiplicity), -1)});
}

void end_event(Checker *checker, Span span) {
    const double tolerance = 1e-3;
    const Event *event = checker->at.event;
    List *block = checker->at.block;
    Expr *direction = checker->model->particles->direction, *excess = ir_real(-1);
    for (int axis = 0; axis < 3; axis++)
        excess = plus(excess, times(direction->args[axis], direction->args[axis]));
    if (event->turned)
        stmt_require(block, span, is_below(ir_unary(OP_ABS, excess), ir_real(tolerance)),
                     "this leaves a particle with a direction that is NaN, or not of unit length");
    if (event->moved)
        add_relocation(checker, span);
    if (event->multiplicity)
        fork_copies(block, event->multiplicity);
    if (event->end)
        stmt_add(block, (Stmt){STMT_LABEL, .symbol = event->end});
}
