// Calls, and the built-in functions.
#include "check/checker.h"

static int word_index(const char *const *words, const char *word) {
    for (int k = 0; words[k]; k++) {
        meter_spend(STEPS_OF_A_LINK);
        if (text_equal(words[k], word))
            return k;
    }
    return -1;
}

static const char *usage(const Node *call, const char *const *names) {
    return text_format("%s(%s)", span_text(node_child(call, 0)->span), text_join(list_of(names), ", "));
}

Node **match_arguments(Checker *checker, const Node *call, const char *const *names, int required) {
    int count = (int)g_strv_length((char **)names);
    Node **values = NEW_ARRAY(Node *, count);
    for (int k = 1; k < node_count(call); k++) {
        Node *argument = node_child(call, k);
        bool labelled = argument->kind == NODE_LABEL;
        int slot = labelled ? word_index(names, argument->text) : k - 1;
        if (slot < 0)
            return fail(checker, argument->text_span, "%s has no argument '%s'%s", usage(call, names), argument->text,
                        suggestion(argument->text, list_of(names)));
        if (slot >= count)
            return fail(checker, argument->span, "too many arguments for %s", usage(call, names));
        if (values[slot])
            return fail(checker, argument->span, "'%s' is given twice", names[slot]);
        values[slot] = labelled ? node_child(argument, 0) : argument;
    }
    for (int k = 0; k < required; k++)
        if (!values[k])
            return fail(checker, call->span, "%s lacks its argument '%s'", usage(call, names), names[k]);
    return values;
}

const char *check_word(Checker *checker, const Node *node, const char *const *words) {
    const char *word = node->kind == NODE_NAME || node->kind == NODE_STRING ? node->text : NULL;
    if (word_index(words, word) < 0 && (!word || (node->kind == NODE_NAME && is_declared(checker, node)))) {
        Expr *text = constant(checker, node->span, expect(checker, node, KOSHI_STRING, "this"), "this word");
        if (!text)
            return NULL;
        word = text->ref;
    }
    if (word_index(words, word) < 0)
        return fail(checker, node->span, "expected one of %s, but found '%s'", text_join(list_of(words), ", "), word);
    return word;
}

// The values of a built-in that takes `count` numbers.
static Expr **numbers(Checker *checker, const Node *call, int count) {
    const char *names[] = {"a", "b", "c", NULL};
    names[count] = NULL;
    Node **arguments = match_arguments(checker, call, names, count);
    Expr **values = NEW_ARRAY(Expr *, 3);
    bool sound = arguments;
    for (int k = 0; arguments && k < count; k++) {
        values[k] = check_value(checker, arguments[k]);
        if (values[k] && !is_number(values[k]))
            values[k] = fail(checker, arguments[k]->span, "%s needs a number, but this is %s",
                             node_child(call, 0)->text, describe(values[k]));
        sound &= values[k] != NULL;
    }
    return sound ? values : NULL;
}

static bool gives_int(const char *name) {
    return word_index((const char *[]){"floor", "ceil", "trunc", "round", NULL}, name) >= 0;
}

typedef struct {
    const char *name;
    Span span;
} MathCall;

static Expr *apply_math(const void *data, Expr *a, Expr *b) {
    const MathCall *call = data;
    Expr *result = ir_located(ir_math(call->name, a, b), call->span);
    return gives_int(call->name) ? ir_located(ir_cast(TYPE_INT, result), call->span) : result;
}

static Expr *call_math(Checker *checker, const Node *call, const MathFunction *function) {
    Expr **values = numbers(checker, call, function->arity);
    if (!values || (values[0]->type == TYPE_INT && gives_int(function->name)))
        return values ? values[0] : NULL;
    Expr *first = widen(values[0], TYPE_REAL);
    MathCall math = {function->name, call->span};
    return function->arity == 1 ? map_one(apply_math, &math, first)
                                : map_two(checker, call->span, apply_math, &math, first, widen(values[1], TYPE_REAL));
}

static Expr *absolute(const void *unused, Expr *a, Expr *b) {
    (void)unused, (void)b;
    return ir_unary(OP_ABS, a);
}

static Expr *call_abs(Checker *checker, const Node *call) {
    Expr **values = numbers(checker, call, 1);
    return values ? map_one(absolute, NULL, values[0]) : NULL;
}

static Expr *classify(const void *name, Expr *a, Expr *unused) {
    (void)unused;
    if (text_equal(name, "isnan"))
        return ir_binary(OP_NOT_EQUAL, a, a);
    return ir_binary(text_equal(name, "isinf") ? OP_EQUAL : OP_LESS, ir_unary(OP_ABS, a), ir_real(__builtin_inf()));
}

static Expr *call_classify(Checker *checker, const Node *call) {
    Expr **values = numbers(checker, call, 1);
    return values ? map_one(classify, node_child(call, 0)->text, widen(values[0], TYPE_REAL)) : NULL;
}

static Expr *fuse(const void *unused, Expr *const *scalars) {
    (void)unused;
    return ir_simplify((Expr){OP_FMA, TYPE_REAL, 3, .args = (Expr *[]){scalars[0], scalars[1], scalars[2]}});
}

static Expr *call_fma(Checker *checker, const Node *call) {
    Expr **values = numbers(checker, call, 3);
    for (int k = 0; values && k < 3; k++) {
        Expr *next = values[(k + 1) % 3];
        if (!shapes_match(values[k], next))
            return fail(checker, call->span, "the shapes don't match: %s and %s", describe(values[k]), describe(next));
        values[k] = widen(values[k], TYPE_REAL);
    }
    return values ? ir_map(fuse, NULL, 3, values) : NULL;
}

// OpenCL lacks nearbyint, which is rint in the one rounding mode that a model has.
static Expr *call_nearbyint(Checker *checker, const Node *call) {
    return call_math(checker, call, math_function("rint"));
}

static Expr *call_fold(Checker *checker, const Node *call) {
    static const char *const names[] = {"sum", "all", "any", "min", "max", NULL};
    static const Op ops[] = {OP_ADD, OP_AND, OP_OR, OP_MIN, OP_MAX};
    const char *name = node_child(call, 0)->text;
    Op op = ops[CLAMP(word_index(names, name), 0, 4)];
    if (node_count(call) > 2 && (op == OP_MIN || op == OP_MAX)) {
        Expr *result = check_value(checker, node_child(call, 1));
        for (int k = 2; k < node_count(call); k++)
            result = apply_op(checker, call->span, op, result, check_value(checker, node_child(call, k)));
        return result;
    }
    Node **arguments = match_arguments(checker, call, (const char *[]){"array", NULL}, 1);
    return arguments ? check_fold(checker, arguments[0], op, name) : NULL;
}

static Expr *dot(Checker *checker, Span span, Expr *a, Expr *b) {
    if (!ir_is_array(a) || !ir_is_array(b) || ir_length(a) != ir_length(b))
        return fail(checker, span, "this needs arrays of one length, but has %s and %s", describe(a), describe(b));
    return fold_array(checker, span, apply_op(checker, span, OP_MULTIPLY, a, b), OP_ADD, "dot");
}

static Expr *call_dot(Checker *checker, const Node *call) {
    Expr **values = numbers(checker, call, 2);
    return values ? dot(checker, call->span, values[0], values[1]) : NULL;
}

static Expr *call_norm(Checker *checker, const Node *call) {
    Expr **values = numbers(checker, call, 1);
    Expr *vector = values ? widen(values[0], TYPE_REAL) : NULL;
    return vector ? apply_binary(checker, call->span, "^", dot(checker, call->span, vector, vector), ir_real(0.5))
                  : NULL;
}

static Expr *call_cross(Checker *checker, const Node *call) {
    Expr **values = numbers(checker, call, 2), *result[3];
    if (!values)
        return NULL;
    Expr *a = values[0], *b = values[1];
    if (!same_shape(ir_shape(a), (KoshiShape){1, {3}}) || !same_shape(ir_shape(a), ir_shape(b)))
        return fail(checker, call->span, "cross needs two arrays of 3 numbers, but has %s and %s", describe(a),
                    describe(b));
    for (int k = 0; k < 3; k++) {
        int i = (k + 1) % 3, j = (k + 2) % 3;
        result[k] = apply_op(checker, call->span, OP_SUBTRACT,
                             apply_op(checker, call->span, OP_MULTIPLY, a->args[i], b->args[j]),
                             apply_op(checker, call->span, OP_MULTIPLY, a->args[j], b->args[i]));
        if (!result[k])
            return NULL;
    }
    return ir_array(3, result);
}

static Expr *call_len(Checker *checker, const Node *call) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"array", NULL}, 1);
    int cell_values = checker->cell_values;
    Expr *array = arguments ? check_value(checker, arguments[0]) : NULL;
    checker->cell_values = cell_values;
    if (array && !ir_is_array(array))
        return fail(checker, arguments[0]->span, "len needs an array, but this is %s", describe(array));
    return array ? ir_int(ir_length(array)) : NULL;
}

static Expr *call_unit(Checker *checker, const Node *call) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"axis", NULL}, 1);
    if (!arguments || !need_grid(checker, call->span))
        return NULL;
    int dims = grid_here(checker)->dims;
    Expr *axis = check_index(checker, arguments[0], dims), *steps[3];
    for (int k = 0; axis && k < dims; k++)
        steps[k] = widen(ir_binary(OP_EQUAL, axis, ir_int(k)), TYPE_INT);
    return axis ? ir_array(dims, steps) : NULL;
}

static Expr *net_outflow(Checker *checker, Span span, const Expr *fluxes) {
    Expr *total = ir_real(0);
    for (int axis = 0; axis < fluxes->count; axis++) {
        int back[3] = {-(axis == 0), -(axis == 1), -(axis == 2)};
        Expr *flux = fluxes->args[axis];
        Expr *net = apply_op(checker, span, OP_SUBTRACT, flux, shift_at(checker, span, flux, back));
        total = apply_op(checker, span, OP_ADD, total,
                         apply_op(checker, span, OP_DIVIDE, net, grid_spacing(grid_here(checker), axis)));
    }
    return total;
}

// `as` is another form of the same value, which a uniform grid computes without a thought for the flux.
static Expr *call_divergence(Checker *checker, const Node *call) {
    Node **arguments = match_arguments(checker, call, (const char *[]){"a", "as", NULL}, 1);
    if (!arguments || !need_grid(checker, call->span))
        return NULL;
    Expr *given = arguments[1] ? check_expression(checker, arguments[1]) : NULL;
    if (arguments[1] && (!given || !checker->model->refinement))
        return given;
    int dims = grid_here(checker)->dims;
    Expr *fluxes = check_expression(checker, arguments[0]);
    if (fluxes && (!is_number(fluxes) || !ir_is_array(fluxes) || fluxes->count != dims))
        return fail(checker, call->span, "divergence needs a flux for each of the %d axes, but has %s", dims,
                    describe(fluxes));
    Expr *total = !fluxes ? NULL
                  : given ? conform(checker, arguments[1]->span, given, TYPE_REAL, ir_shape(fluxes->args[0]), "'as'")
                          : net_outflow(checker, call->span, fluxes);
    if (total)
        note_divergence(checker, total, fluxes);
    return total;
}

static const struct {
    const char *name;
    Expr *(*check)(Checker *, const Node *);
} builtins[] = {
    {"sum", call_fold},       {"all", call_fold},       {"any", call_fold},
    {"min", call_fold},       {"max", call_fold},       {"abs", call_abs},
    {"fabs", call_abs},       {"fma", call_fma},        {"nearbyint", call_nearbyint},
    {"isnan", call_classify}, {"isinf", call_classify}, {"isfinite", call_classify},
    {"dot", call_dot},        {"cross", call_cross},    {"norm", call_norm},
    {"len", call_len},        {"unit", call_unit},      {"read", check_read},
    {"random", check_random}, {"choose", check_choose}, {"divergence", call_divergence},
    {"solve", check_solve},   {"sample", check_sample}, {"distance_to", check_distance_to},
};

static const char *const statements[] = {"advance",    "every",        "report", "record", "write", "plot", "require",
                                         "eigenvalue", "fixed_source", "regrid", "save",   "load",  NULL};

void add_builtin_names(List *names) {
    list_extend(names, list_of((const char *[]){"t", "dt", "step", "pi", "epsilon", "grid", "periodic", "finest_level",
                                                "block_cells", NULL}));
    list_extend(names, list_of(grid_names));
    list_extend(names, list_of(statements));
    for (size_t k = 0; k < G_N_ELEMENTS(builtins); k++)
        list_add(names, builtins[k].name);
    for (const MathFunction *function = math_functions; function->name; function++)
        list_add(names, function->name);
}

bool is_builtin_function(const char *name) {
    bool found = math_function(name);
    for (size_t k = 0; k < G_N_ELEMENTS(builtins); k++)
        found |= text_equal(name, builtins[k].name);
    return found;
}

// A parameter may stand for a built-in function, which looks at the name that it is called by.
static const Node *with_callee(const Node *call, const char *name) {
    if (text_equal(node_child(call, 0)->text, name))
        return call;
    Node *renamed = arena_copy(call, sizeof *call), *callee = arena_copy(node_child(call, 0), sizeof *callee);
    callee->text = name;
    renamed->children = list_copy(call->children);
    renamed->children->pdata[0] = callee;
    return renamed;
}

Expr *check_call(Checker *checker, const Node *call) {
    const Node *callee = node_child(call, 0);
    if (is_query(checker, callee))
        return check_query(checker, call);
    if (callee->kind != NODE_NAME)
        return fail(checker, callee->span, "this is not a function; a product needs its '*'");
    Global *global = find_callee(checker, callee);
    if (!for_particles(checker) && checker->at.place != PLACE_RAY && runs_things(checker, global))
        return procedure_value(checker, global, call);
    if (is_declared_function(global))
        return inline_function(checker, global, call);
    call = with_callee(call, callee_name(checker, callee));
    callee = node_child(call, 0);
    if (is_action(callee->text))
        return can_have_effects(checker, call)
                   ? fail(checker, callee->span, "%s gives no value; it stands on a line of its own", callee->text)
                   : NULL;
    if (is_kernel(global) || word_index(statements, callee->text) >= 0)
        return fail(checker, callee->span, "'%s' gives no value; it is a statement of the run block", callee->text);
    for (size_t k = 0; k < G_N_ELEMENTS(builtins); k++)
        if (text_equal(callee->text, builtins[k].name))
            return builtins[k].check(checker, call);
    if (math_function(callee->text))
        return call_math(checker, call, math_function(callee->text));
    if (checker->solver)
        return check_solver_call(checker, call);
    if (is_declared(checker, callee) || is_grid_name(callee->text))
        return fail(checker, callee->span, "'%s' is not a function; an element is %s[k], and a product needs its '*'",
                    callee->text, callee->text);
    return unknown_name(checker, callee, "function");
}
