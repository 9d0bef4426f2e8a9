// Comprehensions and folds, and the choice between unrolling them and keeping a loop.
#include "check/values/data.h"

enum {
    ALWAYS_UNROLLED = 4,
    LONG_LOOP = 64,
    LONGEST_OF_PARTICLES = 1024, // unrolled, so that surfaces can be derived from it
    UNROLL_BUDGET = 2000,        // nodes
    NODES_FOR_A_CHOICE = 32,     // that cost a C compiler as much
    DEEPEST_LOOPS = 30,
    LONGEST_EXACT = 1 << 17, // up to this size, a constant is what its elements or turns give one by one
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
    Expr *array = check_value(checker, node);
    if (array && !ir_is_array(array))
        array = fail(checker, node->span, "expected a range a..b or an array, but this is %s", describe(array));
    if (array)
        *sequence = (Sequence){ir_int(0), ir_int(ir_length(array)), array};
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
    fail(checker, users_span(checker, node->span), "this range is too long: the limit is %d", LONGEST_ARRAY);
    return -1;
}

Expr *sequence_at(const Sequence *sequence, Expr *index) {
    return sequence->elements ? ir_item(sequence->elements, index) : ir_plus(index, sequence->start->integer);
}

static Expr *element_with(Checker *checker, const Node *comprehension, Expr *counter) {
    Binding *outer = checker->at.bindings;
    bind_name(checker, comprehension->text, counter);
    Expr *element = check_value(checker, node_child(comprehension, 0));
    checker->at.bindings = outer;
    return element;
}

static int nodes_in_loop(Expr *expr, int64_t level) {
    int count = 0;
    EACH (Expr, node, ir_nodes(expr))
        count += node->loops >> level & 1;
    return count;
}

static Expr *counter_for(const Checker *checker, const Node *loop, const Sequence *sequence) {
    return ir_intern((Expr){OP_COUNTER, TYPE_INT, 2, (Expr *[]){sequence->start, sequence->end},
                            .integer = list_length(checker->at.counters), .ref = g_intern_string(loop->text)});
}

// Checks an element aside. It must draw no number, and add no statement but queries, which go to `queries`.
static Expr *try_element(Checker *checker, const Node *comprehension, const Sequence *sequence, Expr *index,
                         List *queries) {
    Context outer = checker->at;
    int draws = checker->draws, level = list_length(outer.counters);
    checker->at.diagnostics = diagnostics_new();
    checker->at.block = outer.block ? queries : NULL;
    if (index->op == OP_COUNTER) {
        list_add(outer.counters, index);
        checker->at.formulas++;
    }
    Expr *element = element_with(checker, comprehension, sequence_at(sequence, index));
    bool sound = element && !list_length(checker->at.diagnostics->list) && draws == checker->draws;
    EACH (Stmt, stmt, queries)
        sound &= stmt->kind == STMT_QUERY || (stmt->kind == STMT_IF && !outer.event);
    list_truncate(outer.counters, level);
    checker->at = outer;
    checker->draws = draws;
    return sound ? element : NULL;
}

// A whole power is a product, a spelt int keeps its text, and the ends may show a fault or a narrower type.
static bool differs_from_elements(Checker *checker, const Node *comprehension, const Sequence *sequence, Expr *element,
                                  int length) {
    EACH (Expr, call, ir_find(element, OP_MATH))
        if (CALLS(call, "pow") && call->args[1]->loops && !call->args[1]->varies)
            return true;
    if (element->varies & VARIES_QUERY)
        return false;
    Expr *first = try_element(checker, comprehension, sequence, ir_int(0), list_new());
    Expr *last = try_element(checker, comprehension, sequence, ir_int(length - 1), list_new());
    return !first || !last || (first->type != element->type && last->type != element->type) ||
           !same_shape(ir_shape(first), ir_shape(element)) || as_written(element) != element;
}

// The array, from one check of its element. NULL if its elements must be checked one by one, as any error is found.
static Expr *as_formula(Checker *checker, const Node *comprehension, const Sequence *sequence, int length) {
    int level = list_length(checker->at.counters);
    if (length <= SHORT_ARRAY || level == DEEPEST_LOOPS)
        return NULL;
    List *queries = list_new();
    Expr *counter = ir_counter((1U << level) - 1, length, comprehension->text);
    Expr *element = try_element(checker, comprehension, sequence, counter, queries);
    if (!element || ir_shape(element).rank == KOSHI_MAX_RANK)
        return NULL;
    Expr *array = ir_formula(counter, element);
    bool has_fault = !array->varies && !array->loops && !array->constant && ir_size(array) <= LONGEST_FOLDED;
    if (has_fault || must_be_spelt(checker, array) ||
        (ir_size(array) <= LONGEST_EXACT && differs_from_elements(checker, comprehension, sequence, element, length)))
        return NULL;
    if (checker->at.block)
        list_extend(checker->at.block, queries);
    return array;
}

static List *check_elements(Checker *checker, const Node *comprehension, const Sequence *sequence, int length,
                            bool makes_array) {
    List *elements = list_new();
    for (int k = 0; k < length; k++) {
        Expr *element = element_with(checker, comprehension, sequence_at(sequence, ir_int(k)));
        if (!element || (k == 0 && makes_array && !fits_in_array(checker, comprehension->span, element, length)))
            return NULL;
        list_add(elements, element);
    }
    return elements;
}

// Gives the array or, unless `makes_array`, may give elements that are unlike or none.
static Expr *expand(Checker *checker, const Node *comprehension, const Sequence *sequence, bool makes_array) {
    int length = sequence_length(checker, node_child(comprehension, 1), sequence);
    Unrolling outer = begin_unrolling(checker, node_child(comprehension, 1), length);
    Expr *array = as_formula(checker, comprehension, sequence, length);
    List *elements = array || length < 0 ? NULL : check_elements(checker, comprehension, sequence, length, makes_array);
    checker->at.longest = outer;
    if (array)
        return !makes_array || fits_in_array(checker, comprehension->span, ir_item(array, ir_int(0)), length) ? array
                                                                                                              : NULL;
    return !elements ? NULL : makes_array ? make_array(checker, comprehension->span, elements) : ir_array_of(elements);
}

Expr *check_comprehension(Checker *checker, const Node *node) {
    Sequence sequence;
    return check_sequence(checker, node_child(node, 1), &sequence) ? expand(checker, node, &sequence, true) : NULL;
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
        list_add(results, ir_simplify((Expr){OP_RESULT, like->type, 1, &loop, .integer = first + k}));
    return ir_reshape(results, 0, shape);
}

// An unrolled power may be a product, and an unrolled kernel leaves parts of its arithmetic to the host.
static bool rounds_as_unrolled(Expr *loop) {
    EACH (Expr, node, ir_nodes(loop)) {
        bool rounds = node->type == TYPE_REAL && node->op >= OP_ADD && node->op <= OP_MATH && node->loops;
        if (rounds && ((loop->varies & VARIES_CELL) || CALLS(node, "pow")))
            return false;
    }
    return true;
}

static bool is_search(const Expr *loop) {
    return loop->offset[0] && (loop->args[3]->args[loop->offset[0] - 1]->varies & ~VARIES_STATE);
}

// A turn that assigns one element chooses a value for every element, unless it is unrolled and so knows the index.
static bool is_smaller_unrolled(const Expr *loop, double length, int size) {
    int choices = 0;
    for (int k = 0; k < loop->args[3]->count; k++) {
        const Expr *next = loop->args[3]->args[k];
        choices += next->op == OP_SELECT && !next->args[0]->varies && next->args[0]->loops == 1U << loop->integer;
    }
    // Each choice is three nodes: the state, the test and the choice itself.
    return choices > LONG_LOOP && length * MAX(size - 3 * choices, 1) < (double)NODES_FOR_A_CHOICE * choices;
}

// Unrolling folds constants and keeps a cell's arrays in registers; a loop keeps long or heavy code small.
static bool worth_a_loop(Expr *loop, double length) {
    if (!loop->varies && !loop->loops)
        return length > LONGEST_FOLDED;
    int size = nodes_in_loop(loop, loop->integer);
    if (!(loop->varies & VARIES_CELL) && is_smaller_unrolled(loop, length, size) && rounds_as_unrolled(loop))
        return false;
    bool indexes_cells = false;
    EACH (Expr, node, ir_nodes(loop))
        indexes_cells |= node->op == OP_PICK && (node->args[0]->varies & (VARIES_CELL | VARIES_STATE));
    return length > LONG_LOOP || (length * size > UNROLL_BUDGET && !indexes_cells);
}

Expr *try_loop(Checker *checker, const Node *node, const Sequence *sequence, LoopBuilder *build, void *data,
               bool *failed) {
    bool fixed = sequence->start->op == OP_CONST && sequence->end->op == OP_CONST;
    int level = list_length(checker->at.counters);
    *failed = false;
    int unrolled = for_particles(checker) && !checker->at.event ? LONGEST_OF_PARTICLES : ALWAYS_UNROLLED;
    bool in_const = checker->at.place == PLACE_CONST;
    // C compilers take minutes over an unrolled search of a long array.
    bool may_search = sequence->elements && sequence->elements->is_long && node->kind == NODE_FOR && !in_const &&
                      constant_length(sequence) > MAX(unrolled, LONG_LOOP);
    // A fold of an array, or one in a const, has a loop of its own.
    if (sequence->elements || in_const)
        unrolled = node->kind == NODE_COMPREHENSION ? LONGEST_ARRAY : in_const ? LONGEST_EXACT : LONGEST_IN_CELLS;
    bool is_short = fixed && constant_length(sequence) <= unrolled;
    if (level == DEEPEST_LOOPS || (is_short && !may_search))
        return NULL;
    int draws = checker->draws;
    Context outer = checker->at;
    Expr *counter = counter_for(checker, node, sequence);
    checker->at.diagnostics = fixed ? diagnostics_new() : outer.diagnostics;
    list_add(outer.counters, counter);
    Expr *loop = build(checker, counter, data);
    list_truncate(outer.counters, level);
    checker->at = outer;
    *failed = !loop && !fixed;
    if (is_short && !(loop && draws == checker->draws && is_search(loop) && rounds_as_unrolled(loop))) {
        checker->draws = draws;
        return NULL;
    }
    if (loop && fixed && in_const) {
        Expr folding = *loop;
        folding.offset[1] = true;
        return constant_length(sequence) <= LONGEST_ARRAY ? ir_intern(folding) : NULL;
    }
    return loop && (!fixed || worth_a_loop(loop, constant_length(sequence))) ? loop : NULL;
}

typedef struct {
    const Node *node; // of a comprehension
    Span span;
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
        return fail(checker, fold->span, "%s needs %s, but an element here is %s", fold->name,
                    logical ? "bools" : "numbers", describe(element));
    return element;
}

static Expr *identity(const void *op, Expr *like, Expr *unused) {
    (void)unused;
    return ir_identity(*(const Op *)op, like);
}

static Expr *build_fold(Checker *checker, Expr *counter, void *data) {
    Fold *fold = data;
    fold->element = fold_operand(checker, fold, element_with(checker, fold->node, counter));
    if (!fold->element ||
        (fold->element->is_long && ir_size(fold->element) > LONGEST_PICKED && counter->args[1]->constant))
        return NULL;
    Expr *state = loop_state(counter, fold->name, fold->element, 0);
    Expr *next = apply_op(checker, fold->span, fold->op, state, fold->element);
    return next ? loop_new(counter, flatten(map_one(identity, &fold->op, fold->element)), flatten(next), -1) : NULL;
}

Expr *fold_array(Checker *checker, Span span, Expr *array, Op op, const char *name) {
    if (!array)
        return NULL;
    if (!ir_length(array) && (op == OP_MIN || op == OP_MAX))
        return fail(checker, span, "%s needs at least one element", name);
    if (!ir_length(array))
        return op == OP_ADD ? ir_int(0) : ir_bool(op == OP_AND);
    Fold fold = {NULL, span, op, name, NULL};
    array = array->op != OP_ARRAY && must_be_spelt(checker, array) ? ir_spelt(array) : array;
    Expr *result = fold_operand(checker, &fold, ir_item(array, ir_int(0)));
    if (result && array->op != OP_ARRAY)
        return ir_fold_array(op, widen(array, result->type), name);
    for (int k = 1; result && k < array->count; k++)
        result = apply_op(checker, span, op, result, fold_operand(checker, &fold, array->args[k]));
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
    return fold_array(checker, fold->span, expand(checker, fold->node, &sequence, false), fold->op, fold->name);
}

Expr *check_fold(Checker *checker, const Node *argument, Op op, const char *name) {
    if (argument->kind == NODE_COMPREHENSION)
        return fold_comprehension(checker, &(Fold){argument, argument->span, op, name, NULL});
    Expr *array = check_value(checker, argument);
    if (array && !ir_is_array(array))
        return fail(checker, argument->span, "%s folds an array, but this is %s%s", name, describe(array),
                    array->varies & VARIES_CELL ? text_format("; over the cells it is grid.%s", name) : "");
    return fold_array(checker, argument->span, array, op, name);
}
