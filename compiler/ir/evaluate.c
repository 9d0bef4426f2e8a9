// Evaluates constant loops and formulas without making a node of each result.
#include "ir/array.h"
#include "ir/scalar.h"

enum { STEPS_OF_AN_EVALUATION = 10, SAMPLED_STEPS = 20000000 };

// A node, with what it last came to.
typedef struct Term {
    const Expr *expr;
    struct Term **operands;
    int level;     // 1 + that of the innermost loop that it reads, or 0
    uint64_t turn; // of that loop
    Scalar value;
    Scalar *states; // of a loop
    Datum *stored;  // of a long array
} Term;

typedef struct {
    uint64_t turn; // no two turns have the same number
    int64_t counter;
    const Scalar *states;
} Level;

typedef struct {
    Map *terms;
    Level levels[33];
    uint64_t turns;
} Evaluator;

static const Scalar unknown;

static Term *term_of(Evaluator *evaluator, const Expr *expr) {
    Term *term = map_get(evaluator->terms, expr);
    if (!term)
        map_put(evaluator->terms, expr,
                term = NEW(Term, expr, NEW_ARRAY(Term *, expr->count),
                           .level = expr->loops ? (int)g_bit_storage(expr->loops) : 0));
    return term;
}

static Term *operand(Evaluator *evaluator, Term *term, int64_t k) {
    return term->operands[k] ? term->operands[k] : (term->operands[k] = term_of(evaluator, term->expr->args[k]));
}

static Scalar compute(Evaluator *evaluator, Term *term);

static Scalar evaluate(Evaluator *evaluator, Term *term) {
    uint64_t turn = evaluator->levels[term->level].turn;
    if (term->turn != turn) {
        meter_count(STEPS_OF_AN_EVALUATION);
        term->value = compute(evaluator, term);
        term->turn = turn;
    }
    return term->value;
}

static Scalar argument(Evaluator *evaluator, Term *term, int64_t k) {
    return evaluate(evaluator, operand(evaluator, term, k));
}

// The first turns of a loop show whether it would run far past the budget, which then ends at once.
static void begin_turn(Evaluator *evaluator, const Expr *loop, Level level, int64_t end, int64_t *steps_before) {
    level.turn = ++evaluator->turns;
    evaluator->levels[loop->integer + 1] = level;
    *steps_before = level.counter == 1 ? meter.steps : *steps_before;
    int64_t spent = meter.steps - *steps_before;
    bool is_sample =
        level.counter > 2 && *steps_before && spent > SAMPLED_STEPS && !(loop->op == OP_LOOP && loop->offset[0]);
    double to_come = is_sample ? (double)spent / (double)(level.counter - 1) * (double)(end - level.counter) : 0;
    meter_spend(to_come > 4 * (double)meter.limit ? meter.limit : STEPS_OF_AN_EVALUATION);
}

// Stores the scalars of a value, and gives the place after them; or NULL if one has no value.
static Datum *store(Evaluator *evaluator, Term *term, Datum *place) {
    const Expr *expr = term->expr;
    if (expr->op == OP_DATA)
        return mempcpy(place, ((const Data *)expr->ref)->values, sizeof *place * ir_size(expr));
    if (!ir_is_array(expr)) {
        Scalar value = evaluate(evaluator, term);
        place->integer = value.integer;
        return value.known ? place + 1 : NULL;
    }
    Level outer = evaluator->levels[expr->integer + 1];
    for (int64_t k = 0, steps = 0; place && k < ir_length(expr); k++) {
        if (expr->op == OP_FORMULA)
            begin_turn(evaluator, expr, (Level){.counter = k}, ir_length(expr), &steps);
        place = store(evaluator, operand(evaluator, term, expr->op == OP_FORMULA ? 0 : k), place);
    }
    evaluator->levels[expr->integer + 1] = outer;
    return place;
}

static Scalar store_array(Evaluator *evaluator, Term *term) {
    int64_t size = ir_size(term->expr);
    meter_allow(size);
    term->stored = term->stored ? term->stored : NEW_ARRAY(Datum, size);
    return (Scalar){store(evaluator, term, term->stored) != NULL, TYPE_INT, .integer = size};
}

// A long loop that the model wrote is left for the run.
static Scalar run_loop(Evaluator *evaluator, Term *term) {
    const Expr *loop = term->expr;
    Scalar start = argument(evaluator, term, 0), end = argument(evaluator, term, 1);
    int count = loop->args[2]->count;
    bool known = start.known && end.known &&
                 (ir_folds_array(loop) || (double)end.integer - (double)start.integer <= LONGEST_FOLDED);
    meter_allow(known ? end.integer - start.integer : 0);
    term->states = term->states ? term->states : NEW_ARRAY(Scalar, 2 * count);
    Scalar *states = term->states, *next = states + count;
    for (int k = 0; k < count; k++)
        known &= (states[k] = argument(evaluator, operand(evaluator, term, 2), k)).known;
    Level outer = evaluator->levels[loop->integer + 1];
    for (int64_t turn = start.integer, steps = 0;
         known && turn < end.integer && !(loop->offset[0] && states[loop->offset[0] - 1].integer); turn++) {
        begin_turn(evaluator, loop, (Level){0, turn, states}, end.integer, &steps);
        for (int k = 0; k < count; k++)
            known &= (next[k] = argument(evaluator, operand(evaluator, term, 3), k)).known;
        memcpy(states, next, sizeof *states * count);
    }
    evaluator->levels[loop->integer + 1] = outer;
    return (Scalar){.known = known};
}

static Scalar pick(Evaluator *evaluator, Term *term) {
    Term *array = operand(evaluator, term, 0);
    Scalar index = argument(evaluator, term, 1), size = evaluate(evaluator, array);
    if (!index.known || !size.known)
        return unknown;
    int64_t at = CLAMP(index.integer, 0, size.integer - 1);
    const Datum *values = array->expr->op == OP_DATA ? ((const Data *)array->expr->ref)->values : array->stored;
    return values ? (Scalar){true, term->expr->type, .integer = values[at].integer} : argument(evaluator, array, at);
}

static Scalar arithmetic(Evaluator *evaluator, Term *term) {
    Scalar operands[MOST_OPERANDS];
    if (term->expr->op < OP_CAST)
        return unknown;
    for (int k = 0; k < term->expr->count; k++)
        operands[k] = argument(evaluator, term, k);
    bool overflows = term->expr->type == TYPE_INT && term->expr->count == 2 &&
                     int_overflows(term->expr->op, operands[0].integer, operands[1].integer);
    return overflows ? unknown : scalar_fold(term->expr, operands);
}

// Of a node that looks at its first argument before any other.
static Scalar decide(Evaluator *evaluator, Term *term, Scalar first) {
    const Expr *expr = term->expr;
    switch (expr->op) {
    case OP_RESULT: return term->operands[0]->states[expr->integer];
    case OP_CHECKED: return first.integer >= 0 && first.integer < expr->integer ? first : unknown;
    case OP_SELECT: return argument(evaluator, term, first.integer ? 1 : 2);
    default: return first.integer == (expr->op == OP_OR) ? first : argument(evaluator, term, 1);
    }
}

// An array gives its size. Equal strings have one address.
static Scalar compute(Evaluator *evaluator, Term *term) {
    const Expr *expr = term->expr;
    const Level *level = &evaluator->levels[term->level];
    switch (expr->op) {
    case OP_CONST:
        return expr->type == KOSHI_STRING ? (Scalar){true, TYPE_INT, .integer = (intptr_t)expr->ref} : scalar_of(expr);
    case OP_COUNTER: return (Scalar){true, TYPE_INT, .integer = level->counter};
    case OP_STATE: return level->states ? level->states[expr->offset[0]] : unknown;
    case OP_DATA:
    case OP_ARRAY:
    case OP_FORMULA:
        return expr->is_long && expr->op != OP_DATA ? store_array(evaluator, term)
                                                    : (Scalar){true, TYPE_INT, .integer = ir_size(expr)};
    case OP_PICK: return pick(evaluator, term);
    case OP_LOOP: return run_loop(evaluator, term);
    case OP_RESULT:
    case OP_CHECKED:
    case OP_SELECT:
    case OP_AND:
    case OP_OR: return argument(evaluator, term, 0).known ? decide(evaluator, term, term->operands[0]->value) : unknown;
    default: return arithmetic(evaluator, term);
    }
}

Expr *ir_evaluate(Expr *value) {
    if (value->varies || value->loops || value->type == KOSHI_STRING)
        return NULL;
    if (value->op == OP_DATA || value->evaluated)
        return value->evaluated ? value->evaluated : value;
    Evaluator evaluator = {map_new(), {{.turn = 1}}, 1};
    Term *term = term_of(&evaluator, value);
    if (store_array(&evaluator, term).known)
        value->evaluated = ir_named(ir_data(value->type, ir_shape(value), term->stored), value->name);
    return value->evaluated;
}
