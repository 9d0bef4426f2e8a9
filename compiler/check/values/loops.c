// Comprehensions and folds, and the choice between unrolling them and keeping a loop.
#include "check/checker.h"

enum {
    ALWAYS_UNROLLED = 4,
    LONG_LOOP = 64,
    LONGEST_FOLDED = 1 << 16,    // a constant loop up to this long is evaluated when compiling
    LONGEST_OF_PARTICLES = 1024, // unrolled, so that surfaces can be derived from it
    UNROLL_BUDGET = 2000,        // nodes
    DEEPEST_LOOPS = 30,
    SHORTEST_TABLE = 32,         // a constant comprehension this long is checked once, and then evaluated
    STEPS_OF_AN_EVALUATION = 15, // of a node
};

bool check_sequence(Checker *checker, const Node *node, Sequence *sequence) {
    *sequence = (Sequence){0};
    if (node->kind == NODE_RANGE) {
        sequence->start = expect(checker, node_child(node, 0), TYPE_INT, "the start of a range");
        sequence->end = expect(checker, node_child(node, 1), TYPE_INT, "the end of a range");
        if (checker->at.place == PLACE_CONST)
            *sequence = (Sequence){on_base_grid(checker->model, sequence->start),
                                   on_base_grid(checker->model, sequence->end), NULL};
        return sequence->start && sequence->end;
    }
    Expr *array = check_expression(checker, node);
    if (array && !ir_is_array(array))
        array = fail(checker, node->span, "expected a range a..b or an array, but this is %s", describe(array));
    if (array)
        *sequence = (Sequence){ir_int(0), ir_int(array->count), array};
    return array;
}

static double constant_length(const Sequence *sequence) {
    return MAX((double)sequence->end->integer - (double)sequence->start->integer, 0);
}

int sequence_length(Checker *checker, const Node *node, const Sequence *sequence) {
    if (!constant(checker, node->span, sequence->start, "the start of this range") ||
        !constant(checker, node->span, sequence->end, "the length of an array"))
        return -1;
    if (sequence->start->op != OP_CONST || sequence->end->op != OP_CONST) {
        fail(checker, node->span, "the length of an array can't differ from level to level; keep it in a const");
        return -1;
    }
    if (constant_length(sequence) <= LONGEST_ARRAY)
        return (int)constant_length(sequence);
    fail(checker, node->span, "this range is too long to expand: the limit is %d", LONGEST_ARRAY);
    return -1;
}

Expr *sequence_at(const Sequence *sequence, int index) {
    return sequence->elements ? sequence->elements->args[index] : ir_int(sequence->start->integer + index);
}

static Expr *element_with(Checker *checker, const Node *comprehension, Expr *counter) {
    Binding *outer = checker->at.bindings;
    bind_name(checker, comprehension->text, counter);
    Expr *element = check_expression(checker, node_child(comprehension, 0));
    checker->at.bindings = outer;
    return element;
}

static int nodes_in_loop(Expr *expr, int64_t level) {
    int count = 0;
    List *nodes = ir_nodes(expr);
    EACH (Expr, node, nodes)
        count += node->loops >> level & 1;
    return count;
}

static Expr *counter_for(const Checker *checker, const Node *loop, const Sequence *sequence) {
    return ir_intern((Expr){OP_COUNTER, TYPE_INT, 2, (Expr *[]){sequence->start, sequence->end},
                            .integer = list_length(checker->at.counters), .ref = g_intern_string(loop->text)});
}

static List *evaluate_all(Expr *element, const Expr *counter) {
    int64_t steps = (int64_t)STEPS_OF_AN_EVALUATION * nodes_in_loop(element, counter->integer);
    Evaluator *evaluator = evaluator_new(element, counter);
    List *values = list_new();
    for (int64_t k = counter->args[0]->integer; k < counter->args[1]->integer; k++) {
        meter_spend(steps);
        Expr *value = evaluate_at(evaluator, k);
        if (!value)
            return NULL;
        list_add(values, value);
    }
    return values;
}

// Gives all the elements, or NULL if they must be checked one by one, as they must for any error to be reported.
static List *tabulate(Checker *checker, const Node *comprehension, const Sequence *sequence, const Expr *first) {
    int level = list_length(checker->at.counters), effects = checker->effects, draws = checker->draws;
    if (!first->constant || sequence->elements || checker->at.event || level == DEEPEST_LOOPS)
        return NULL;
    Context outer = checker->at;
    Expr *counter = counter_for(checker, comprehension, sequence);
    checker->at.diagnostics = diagnostics_new();
    list_add(outer.counters, counter);
    Expr *element = element_with(checker, comprehension, counter);
    bool sound = element && effects == checker->effects && !list_length(checker->at.diagnostics->list);
    g_ptr_array_set_size(outer.counters, level);
    checker->at = outer;
    checker->draws = draws; // a trial leaves the random streams as they were
    List *elements = sound ? evaluate_all(element, counter) : NULL;
    return elements && list_at(elements, 0) == first ? elements : NULL;
}

static List *check_elements(Checker *checker, const Node *comprehension, const Sequence *sequence, int length,
                            bool makes_array) {
    List *elements = list_new();
    for (int k = 0; k < length; k++) {
        Expr *element = element_with(checker, comprehension, sequence_at(sequence, k));
        if (!element || (k == 0 && makes_array && !fits_in_array(checker, comprehension->span, element, length)))
            return NULL;
        List *table = k == 0 && length >= SHORTEST_TABLE ? tabulate(checker, comprehension, sequence, element) : NULL;
        if (table)
            return table;
        list_add(elements, element);
    }
    return elements;
}

static List *expand(Checker *checker, const Node *comprehension, const Sequence *sequence, bool makes_array) {
    int length = sequence_length(checker, node_child(comprehension, 1), sequence);
    Unrolling outer = begin_unrolling(checker, node_child(comprehension, 1), length);
    List *elements = length < 0 ? NULL : check_elements(checker, comprehension, sequence, length, makes_array);
    checker->at.longest = outer;
    return elements;
}

Expr *check_comprehension(Checker *checker, const Node *node) {
    Sequence sequence;
    List *elements =
        check_sequence(checker, node_child(node, 1), &sequence) ? expand(checker, node, &sequence, true) : NULL;
    return elements ? make_array(checker, node->span, elements) : NULL;
}

Expr *loop_state(const Expr *counter, const char *name, Expr *like, int first) {
    KoshiShape shape = ir_shape(like);
    List *states = list_new();
    for (int k = 0; k < koshi_shape_count(&shape); k++)
        list_add(states, ir_intern((Expr){OP_STATE, like->type, .integer = counter->integer, .offset = {first + k},
                                          .ref = g_intern_string(name)}));
    return ir_reshape(states, 0, shape);
}

Expr *loop_new(const Expr *counter, Expr *first, Expr *next, int done) {
    return ir_intern((Expr){OP_LOOP, KOSHI_BOOL, 4, (Expr *[]){counter->args[0], counter->args[1], first, next},
                            .integer = counter->integer, .offset = {done + 1}});
}

Expr *loop_result(Expr *loop, Expr *like, int first) {
    KoshiShape shape = ir_shape(like);
    List *results = list_new();
    for (int k = 0; k < koshi_shape_count(&shape); k++)
        list_add(results, ir_intern((Expr){OP_RESULT, like->type, 1, &loop, .integer = first + k}));
    return ir_reshape(results, 0, shape);
}

// Unrolling folds constants and keeps a cell's arrays in registers; a loop keeps long or heavy code small.
static bool worth_a_loop(Expr *loop, double length) {
    if (!loop->varies && !loop->loops)
        return length > LONGEST_FOLDED;
    int size = nodes_in_loop(loop, loop->integer);
    bool indexes_cells = false;
    List *nodes = ir_nodes(loop);
    EACH (Expr, node, nodes)
        indexes_cells |= node->op == OP_PICK && (node->args[0]->varies & (VARIES_CELL | VARIES_STATE));
    return length > LONG_LOOP || (length * size > UNROLL_BUDGET && !indexes_cells);
}

Expr *try_loop(Checker *checker, const Node *node, const Sequence *sequence, LoopBuilder *build, void *data,
               bool *failed) {
    bool fixed = sequence->start->op == OP_CONST && sequence->end->op == OP_CONST;
    int level = list_length(checker->at.counters);
    *failed = false;
    int unrolled = for_particles(checker) && !checker->at.event ? LONGEST_OF_PARTICLES : ALWAYS_UNROLLED;
    if (sequence->elements || level == DEEPEST_LOOPS ||
        (fixed && (constant_length(sequence) <= unrolled || checker->at.place == PLACE_CONST)))
        return NULL;
    Context outer = checker->at;
    Expr *counter = counter_for(checker, node, sequence);
    checker->at.diagnostics = fixed ? diagnostics_new() : outer.diagnostics;
    list_add(outer.counters, counter);
    Expr *loop = build(checker, counter, data);
    g_ptr_array_set_size(outer.counters, level);
    checker->at = outer;
    *failed = !loop && !fixed;
    return loop && (!fixed || worth_a_loop(loop, constant_length(sequence))) ? loop : NULL;
}

typedef struct {
    const Node *node;
    Op op;
    const char *name;
    Expr *element;
} Fold;

static Expr *fold_operand(Checker *checker, const Fold *fold, Expr *element) {
    if (!element)
        return NULL;
    if (fold->op == OP_ADD && element->type == KOSHI_BOOL)
        return widen(element, TYPE_INT);
    bool logical = fold->op == OP_AND || fold->op == OP_OR;
    if (logical ? element->type != KOSHI_BOOL : !is_number(element))
        return fail(checker, fold->node->span, "%s needs %s, but an element here is %s", fold->name,
                    logical ? "bools" : "numbers", describe(element));
    return element;
}

static Expr *identity(const void *op, Expr *like, Expr *unused) {
    (void)unused;
    bool lowest = *(const Op *)op == OP_MAX;
    if (!lowest && *(const Op *)op != OP_MIN)
        return ir_constant(like->type, *(const Op *)op == OP_AND);
    if (like->type == TYPE_REAL)
        return ir_real(lowest ? -__builtin_inf() : __builtin_inf());
    return ir_int(like->varies & VARIES_CELL ? (lowest ? INT32_MIN : INT32_MAX) : lowest ? -INT64_MAX : INT64_MAX);
}

static Expr *build_fold(Checker *checker, Expr *counter, void *data) {
    Fold *fold = data;
    fold->element = fold_operand(checker, fold, element_with(checker, fold->node, counter));
    if (!fold->element)
        return NULL;
    Expr *state = loop_state(counter, fold->name, fold->element, 0);
    Expr *next = apply_op(checker, fold->node->span, fold->op, state, fold->element);
    return next ? loop_new(counter, flatten(map_one(identity, &fold->op, fold->element)), flatten(next), -1) : NULL;
}

static Expr *fold_elements(Checker *checker, const Fold *fold, const List *elements) {
    if (!list_length(elements) && (fold->op == OP_MIN || fold->op == OP_MAX))
        return fail(checker, fold->node->span, "%s needs at least one element", fold->name);
    if (!list_length(elements))
        return fold->op == OP_ADD ? ir_int(0) : ir_bool(fold->op == OP_AND);
    Expr *result = fold_operand(checker, fold, list_at(elements, 0));
    for (int k = 1; result && k < list_length(elements); k++)
        result =
            apply_op(checker, fold->node->span, fold->op, result, fold_operand(checker, fold, list_at(elements, k)));
    return result;
}

static Expr *fold_comprehension(Checker *checker, Fold *fold) {
    Sequence sequence;
    bool failed;
    if (!check_sequence(checker, node_child(fold->node, 1), &sequence))
        return NULL;
    Expr *loop = try_loop(checker, fold->node, &sequence, build_fold, fold, &failed);
    if (loop || failed)
        return loop ? loop_result(loop, fold->element, 0) : NULL;
    List *elements = expand(checker, fold->node, &sequence, false);
    return elements ? fold_elements(checker, fold, elements) : NULL;
}

Expr *check_fold(Checker *checker, const Node *argument, Op op, const char *name) {
    Fold fold = {argument, op, name, NULL};
    if (argument->kind == NODE_COMPREHENSION)
        return fold_comprehension(checker, &fold);
    Expr *array = check_expression(checker, argument);
    if (!array)
        return NULL;
    if (!ir_is_array(array))
        return fail(checker, argument->span, "%s folds an array, but this is %s%s", name, describe(array),
                    array->varies & VARIES_CELL ? text_format("; over the cells it is grid.%s", name) : "");
    List *elements = list_new();
    for (int k = 0; k < array->count; k++)
        list_add(elements, array->args[k]);
    return fold_elements(checker, &fold, elements);
}
