// Turns cell expressions into the terms that the runtime searches for underflow.
#include "plan/watch.h"

#include "ir/algebra.h"
#include "ir/array.h"
#include "ir/refinement.h"

#include <math.h>

enum { LONGEST_SPAN = 64 }; // a longer array that is not constant counts as unknown

typedef struct {
    HostTest host;
    Watch *watch;
    Rewriter plain;
    Map *numbers;     // the text of a term -> 1 + its number
    Map *values;      // a host expression -> 1 + its place
    Map *variables;   // of a ray or a particle -> 1 + the term for all that it has held
    Map *terms_of[2]; // an expression -> 1 + its term, in double and in f32
} Watching;

// A pulse in time counts at its full height, so that a run may end before it comes.
static Expr *at_full_height(Rewriter *rewriter, Expr *expr) {
    (void)rewriter;
    if (!(expr->varies & (VARIES_VAR | VARIES_QUERY)))
        return expr;
    bool pulse = CALLS(expr, "exp", "exp2", "erfc", "cosh") && !is_steady(expr);
    return pulse ? ir_real(1) : NULL;
}

static Watching begin_watching(const Program *program, const Domain *over, KoshiWatchScope scope) {
    return (Watching){host_test(program),
                      NEW(Watch, list_new(), list_new(), list_new(), scope, over),
                      {.visit = at_full_height},
                      map_new_text(),
                      map_new(),
                      map_new(),
                      {map_new(), map_new()}};
}

// Shifted copies of a term come to the same one.
static int add_term(Watching *watching, KoshiTerm term) {
    const char *text = text_format("%d %d %d %d %d", term.kind, term.in_f32, term.a, term.b, term.c);
    if (!map_get(watching->numbers, text)) {
        list_add(watching->watch->terms, arena_copy(&term, sizeof term));
        map_put(watching->numbers, text, GINT_TO_POINTER(list_length(watching->watch->terms)));
    }
    return GPOINTER_TO_INT(map_get(watching->numbers, text)) - 1;
}

static int host_term(Watching *watching, Expr *value, bool in_f32) {
    if (!map_get(watching->values, value)) {
        list_add(watching->watch->values, value);
        map_put(watching->values, value, GINT_TO_POINTER(list_length(watching->watch->values)));
    }
    int place = GPOINTER_TO_INT(map_get(watching->values, value)) - 1;
    return add_term(watching, (KoshiTerm){KOSHI_TERM_HOST, in_f32, .a = place});
}

static int combined(Watching *watching, KoshiTermKind kind, bool in_f32, int a, int b) {
    return add_term(watching, (KoshiTerm){kind, in_f32, a, b, b});
}

static int from_to(Watching *watching, Expr *low, Expr *high) {
    int first = host_term(watching, low, false);
    return combined(watching, KOSHI_TERM_SPAN, false, first, host_term(watching, high, false));
}

static int unknown(Watching *watching) {
    return host_term(watching, ir_real(0), false);
}

static int term_of(Watching *watching, Expr *expr, bool in_f32);

static int any_element(Watching *watching, const Expr *array, bool in_f32) {
    if (array->constant) {
        double low = INFINITY, high = -INFINITY;
        for (int k = 0; k < array->count; k++) {
            double value = type_is_real(array->type) ? array->args[k]->real : (double)array->args[k]->integer;
            low = fmin(low, value);
            high = fmax(high, value);
        }
        int all = from_to(watching, ir_real(low), ir_real(high));
        return combined(watching, KOSHI_TERM_SPAN, in_f32, all, all);
    }
    if (ir_size(array) > LONGEST_SPAN)
        return unknown(watching);
    int all = term_of(watching, array->args[0], in_f32);
    for (int k = 1; k < array->count; k++)
        all = combined(watching, KOSHI_TERM_SPAN, false, all, term_of(watching, array->args[k], in_f32));
    return all;
}

static KoshiTermKind kind_of_function(const Expr *call) {
    static const struct {
        KoshiTermKind kind;
        const char *names[12];
    } kinds[] = {
        {KOSHI_TERM_SINE, {"sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "erf", "expm1", "log1p"}},
        {KOSHI_TERM_LOG, {"log", "log2", "log10", "logb"}},
        {KOSHI_TERM_SPAN, {"hypot", "fmod", "remainder", "nextafter", "floor", "ceil", "trunc", "round", "rint"}},
        {KOSHI_TERM_EXP, {"exp"}},
        {KOSHI_TERM_POWER, {"pow", "sqrt", "cbrt"}},
        {KOSHI_TERM_MIN, {"fmin"}},
        {KOSHI_TERM_MAX, {"fmax"}},
        {KOSHI_TERM_SUBTRACT, {"fdim"}},
        {KOSHI_TERM_ABS, {"copysign"}}};
    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++)
        if (is_function(call, kinds[k].names))
            return kinds[k].kind;
    return KOSHI_TERM_COSINE;
}

static int term_of_function(Watching *watching, const Expr *call, bool in_f32) {
    KoshiTermKind kind = kind_of_function(call);
    int a = term_of(watching, call->args[0], in_f32), b = a;
    if (call->count > 1 && kind != KOSHI_TERM_ABS)
        b = term_of(watching, call->args[1], in_f32);
    else if (kind == KOSHI_TERM_POWER)
        b = host_term(watching, ir_real(CALLS(call, "sqrt") ? 0.5 : 1.0 / 3), false);
    else if (kind == KOSHI_TERM_SPAN)
        b = host_term(watching, ir_real(1), false);
    return combined(watching, kind, in_f32, a, b);
}

static KoshiTermKind kind_of_operation(Op op) {
    switch (op) {
    case OP_NOT: return KOSHI_TERM_NOT;
    case OP_AND: return KOSHI_TERM_AND;
    case OP_OR: return KOSHI_TERM_OR;
    case OP_NEGATE: return KOSHI_TERM_NEGATE;
    case OP_ABS: return KOSHI_TERM_ABS;
    case OP_ADD: return KOSHI_TERM_ADD;
    case OP_SUBTRACT: return KOSHI_TERM_SUBTRACT;
    case OP_MULTIPLY: return KOSHI_TERM_MULTIPLY;
    case OP_DIVIDE: return KOSHI_TERM_DIVIDE;
    case OP_MIN: return KOSHI_TERM_MIN;
    case OP_MAX: return KOSHI_TERM_MAX;
    default: return op >= OP_EQUAL ? KOSHI_TERM_EQUAL : op >= OP_LESS ? KOSHI_TERM_LESS : KOSHI_TERM_SPAN;
    }
}

// A threshold that underflows is as good as 0, so it loses nothing.
static int term_of_arithmetic(Watching *watching, const Expr *operation, bool in_f32) {
    KoshiTermKind kind = kind_of_operation(operation->op);
    bool reversed = operation->op == OP_GREATER || operation->op == OP_GREATER_EQUAL;
    Expr *operands[] = {operation->args[reversed], operation->args[reversed ? 0 : operation->count - 1]};
    if (kind == KOSHI_TERM_DIVIDE && in_f32 && comes_from_host(watching->host, operands[1])) {
        kind = KOSHI_TERM_MULTIPLY;
        operands[1] = ir_binary(OP_DIVIDE, ir_real(1), operands[1]);
    }
    int terms[2];
    for (int k = 0; k < 2; k++)
        terms[k] = term_of(watching, operands[k], in_f32 && !(operation->op >= OP_LESS && is_uniform(operands[k])));
    // A product with a neighbour is no square.
    if (kind == KOSHI_TERM_MULTIPLY && terms[0] == terms[1] && operands[0] != operands[1])
        terms[1] = combined(watching, KOSHI_TERM_SPAN, false, terms[1], terms[1]);
    int term = combined(watching, kind, in_f32, terms[0], terms[1]);
    return operation->op == OP_NOT_EQUAL ? combined(watching, KOSHI_TERM_NOT, false, term, term) : term;
}

static int term_of_three(Watching *watching, const Expr *operation, bool in_f32) {
    int terms[3];
    for (int k = 0; k < 3; k++)
        terms[k] = term_of(watching, operation->args[k], in_f32);
    if (operation->op == OP_SELECT)
        return add_term(watching, (KoshiTerm){KOSHI_TERM_CHOICE, false, terms[0], terms[1], terms[2]});
    return combined(watching, KOSHI_TERM_ADD, in_f32,
                    combined(watching, KOSHI_TERM_MULTIPLY, false, terms[0], terms[1]), terms[2]);
}

// A loop's result is about as large as its first value, or as what one turn adds.
static int term_of_result(Watching *watching, const Expr *result, bool in_f32) {
    const Expr *loop = result->args[0];
    Expr *ends[] = {loop->args[2]->args[result->integer], loop->args[3]->args[result->integer]};
    return any_element(watching, ir_array(2, ends), in_f32);
}

// A ray's length in a cell is about the cell's size. A direction, a share, a draw and the like are of order 1.
static int term_of_variable(Watching *watching, const Expr *variable) {
    if (map_get(watching->variables, variable))
        return GPOINTER_TO_INT(map_get(watching->variables, variable)) - 1;
    return variable == ir_member(RAY_LENGTH) ? from_to(watching, ir_real(0), grid_spacing(watching->watch->over, 0))
                                             : from_to(watching, ir_real(-1), ir_real(1));
}

static int term_in_cell(Watching *watching, const Expr *leaf, KoshiTerm term) {
    int number = add_term(watching, term);
    ((KoshiTerm *)list_at(watching->watch->terms, number))->c |= is_shifted(leaf);
    return number;
}

static int new_term(Watching *watching, Expr *expr, bool in_f32) {
    if (is_uniform(expr))
        return host_term(watching, expr, in_f32);
    if (in_f32 && comes_from_host(watching->host, expr)) {
        int wide = term_of(watching, expr, false);
        return combined(watching, KOSHI_TERM_SPAN, true, wide, wide);
    }
    switch (expr->op) {
    case OP_LOAD:
        return term_in_cell(watching, expr, (KoshiTerm){KOSHI_TERM_FIELD, .a = expr->field->index, (int)expr->integer});
    case OP_INDEX: return term_in_cell(watching, expr, (KoshiTerm){KOSHI_TERM_INDEX, .a = (int)expr->integer});
    case OP_SYMBOL: return term_of_variable(watching, expr);
    case OP_NEAR:
    case OP_RANDOM: return from_to(watching, ir_real(0), ir_real(1));
    case OP_CAST:
    case OP_GUARDED:
    case OP_CHECKED: return term_of(watching, expr->args[0], in_f32);
    case OP_PICK: return any_element(watching, expr->args[0], in_f32);
    case OP_ELEMENT: return any_element(watching, ir_flat(ir_symbol(expr->ref)), in_f32);
    case OP_COUNTER: return any_element(watching, ir_array(2, expr->args), false);
    case OP_RESULT: return term_of_result(watching, expr, in_f32);
    case OP_SELECT:
    case OP_FMA: return term_of_three(watching, expr, in_f32);
    case OP_MATH: return term_of_function(watching, expr, in_f32);
    default: return expr->op > OP_CAST ? term_of_arithmetic(watching, expr, in_f32) : unknown(watching);
    }
}

static int term_of(Watching *watching, Expr *expr, bool in_f32) {
    Map *known = watching->terms_of[in_f32];
    if (!map_get(known, expr))
        map_put(known, expr, GINT_TO_POINTER(1 + new_term(watching, expr, in_f32)));
    return GPOINTER_TO_INT(map_get(known, expr)) - 1;
}

static void add_outcomes(Watching *watching, Outcome outcome, Expr *values, bool in_f32) {
    values = ir_rewrite(&watching->plain, values);
    for (outcome.element = 0; outcome.element < values->count; outcome.element++) {
        outcome.term = term_of(watching, values->args[outcome.element], in_f32);
        list_add(watching->watch->outcomes, arena_copy(&outcome, sizeof outcome));
    }
}

static bool uses_floats(const Model *model) {
    EACH (Field, field, model->real == KOSHI_F32 ? NULL : model->fields)
        if (!field->is_of_solver && (field->storage == KOSHI_F32 || field->storage == KOSHI_F16))
            return true;
    return model->real == KOSHI_F32;
}

Watch *watch_stencil(const Program *program, const Stencil *stencil) {
    if (!uses_floats(program->model) || stencil->is_of_solver)
        return NULL;
    Watching watching = begin_watching(program, stencil_domain(program->model, stencil), KOSHI_EACH_CELL);
    EACH (Assignment, assignment, stencil->assignments)
        add_outcomes(&watching, (Outcome){KOSHI_ASSIGNS, .field = assignment->field, .span = assignment->span},
                     assignment->values, program->model->real == KOSHI_F32);
    return watching.watch;
}

Watch *watch_initial_value(const Program *program, const Assignment *initial) {
    bool is_zero = true;
    EACH (Expr, value, ir_leaves(initial->values))
        is_zero &= ir_is(value, 0);
    if (!uses_floats(program->model) || is_zero)
        return NULL;
    Watching watching = begin_watching(program, initial->field->domain, KOSHI_EACH_CELL);
    add_outcomes(&watching, (Outcome){KOSHI_INITIALISES, .field = initial->field, .span = initial->span},
                 initial->values, false);
    return watching.watch;
}

// Sums and comparisons of fields and plain constants are as large as what is stored.
static bool has_scaled_terms(Expr *values) {
    EACH (Expr, node, ir_nodes(values)) {
        bool scales = node->op == OP_MULTIPLY || node->op == OP_DIVIDE || node->op == OP_FMA || node->op == OP_MATH;
        bool plain = ir_is_array(node) || (node->op == OP_CONST && (node->real == 0 || fabs(node->real) > 1e-30));
        if (node->type == TYPE_REAL && (scales || (is_uniform(node) && !plain)))
            return true;
    }
    return false;
}

Watch *watch_query(const Program *program, const Query *query) {
    if (program->model->real != KOSHI_F32 || query->is_of_solver || !has_scaled_terms(query->values))
        return NULL;
    bool is_total = query->kind == QUERY_SUM || query->kind == QUERY_MAX;
    Watching watching = begin_watching(program, query->over, is_total ? KOSHI_ALL_CELLS : KOSHI_EACH_CELL);
    add_outcomes(&watching, (Outcome){KOSHI_TO_HOST, .span = query->span}, query->values, true);
    return watching.watch;
}

// A variable is taken as anything that it has been given so far.
static void assign(Watching *watching, Expr *variables, Expr *values) {
    List *targets = ir_leaves(variables), *sources = ir_leaves(ir_rewrite(&watching->plain, values));
    int *terms = NEW_ARRAY(int, list_length(targets));
    for (int k = 0; k < list_length(targets); k++)
        terms[k] = term_of(watching, list_at(sources, k), true);
    for (int k = 0; k < list_length(targets); k++) {
        int before = GPOINTER_TO_INT(map_get(watching->variables, list_at(targets, k))) - 1;
        int term = combined(watching, KOSHI_TERM_SPAN, false, before < 0 ? terms[k] : before, terms[k]);
        map_put(watching->variables, list_at(targets, k), GINT_TO_POINTER(1 + term));
    }
    watching->terms_of[true] = map_new();
}

Watch *watch_ray(const Program *program, const Ray *ray) {
    if (program->model->real != KOSHI_F32)
        return NULL;
    Watching watching = begin_watching(program, &program->model->grid, KOSHI_ALONG_PATHS);
    assign(&watching, ray->state, ray->initial);
    assign(&watching, ray->state, ray->next);
    Expr **deposits = ray->deposits->args;
    EACH (Field, field, ray->fields) {
        add_outcomes(&watching, (Outcome){KOSHI_ASSIGNS, .field = field, .span = ray->segment_span},
                     ir_array(field_elements(field), deposits), true);
        deposits += field_elements(field);
    }
    return watching.watch;
}

// A particle may be anywhere in its box, but a side that stands for infinity tells nothing.
static void assign_place(Watching *watching, const Particles *particles) {
    const double farthest_side = 1e25;
    Expr *size = ir_real(0);
    for (int axis = 0; axis < 3; axis++) {
        Expr *side = minus(particles->geometry.to[axis], particles->geometry.from[axis]);
        size = greater(size, ir_select(is_below(side, ir_real(farthest_side)), side, ir_real(1)));
    }
    for (int axis = 0; axis < 3; axis++) {
        Expr *ends[] = {particles->position->args[axis], particles->direction->args[axis]};
        assign(watching, ir_array(2, ends), IR_ARRAY(size, ir_real(1)));
        assign(watching, ir_array(2, ends), IR_ARRAY(opposite(size), ir_real(-1)));
    }
}

// What a collision assigns may dwindle over many of them.
static void follow_block(Watching *watching, const List *block, bool repeats) {
    EACH (Stmt, stmt, stmt_all(block)) {
        if ((stmt->kind != STMT_SET && stmt->kind != STMT_DEFINE) || stmt->value->type != TYPE_REAL)
            continue;
        assign(watching, stmt->kind == STMT_SET ? stmt->target : ir_symbol(stmt->symbol), stmt->value);
        EACH (Expr, target, repeats && stmt->kind == STMT_SET ? ir_leaves(stmt->target) : NULL)
            assign(watching, target, ir_real(0));
    }
}

// Drops the terms that no outcome needs, which are most of a collision's.
static void prune(Watch *watch) {
    int count = list_length(watch->terms), *number = NEW_ARRAY(int, count + 1);
    EACH (Outcome, outcome, watch->outcomes)
        number[outcome->term] = true;
    for (int k = count - 1; k >= 0; k--) {
        const KoshiTerm *term = list_at(watch->terms, k);
        if (number[k] && term->kind > KOSHI_TERM_FIELD)
            number[term->a] = number[term->b] = number[term->c] = true;
    }
    List *terms = list_new(), *values = list_new();
    for (int k = 0; k < count; k++) {
        KoshiTerm *term = list_at(watch->terms, k);
        if (!number[k])
            continue;
        if (term->kind == KOSHI_TERM_HOST) {
            list_add_once(values, list_at(watch->values, term->a));
            term->a = list_find(values, list_at(watch->values, term->a));
        } else if (term->kind > KOSHI_TERM_FIELD) {
            *term = (KoshiTerm){term->kind, term->in_f32, number[term->a], number[term->b], number[term->c]};
        }
        number[k] = list_length(terms);
        list_add(terms, term);
    }
    EACH (Outcome, outcome, watch->outcomes)
        outcome->term = number[outcome->term];
    *watch = (Watch){values, terms, watch->outcomes, watch->scope, watch->over};
}

Watch *watch_particles(const Program *program, const Batches *batches) {
    const Particles *particles = program->model->particles;
    if (program->model->real != KOSHI_F32)
        return NULL;
    Watching watching = begin_watching(program, &program->model->grid, KOSHI_ALONG_PATHS);
    assign_place(&watching, particles);
    follow_block(&watching, batches->source, false);
    follow_block(&watching, particles->birth, false);
    follow_block(&watching, particles->collide, true);
    add_outcomes(&watching, (Outcome){KOSHI_TO_HOST, .span = particles->rate_span}, IR_ARRAY(particles->rate), true);
    EACH (Tally, tally, particles->tallies)
        if (tally->sample)
            add_outcomes(&watching, (Outcome){KOSHI_TO_HOST, .span = tally->span},
                         ir_array(tally->sample->count - SAMPLE_SCORES, tally->sample->args + SAMPLE_SCORES), true);
    prune(watching.watch);
    return watching.watch;
}

static void add_fields_in(Map *fields, Expr *values) {
    EACH (Expr, load, ir_find(values, OP_LOAD))
        map_put(fields, load->ref, load->ref);
}

Map *exposed_fields(const Program *program) {
    const Model *model = program->model;
    Map *exposed = map_new();
    EACH (Field, field, list_length(program->transports) || !model->run ? model->fields : NULL)
        map_put(exposed, field, field);
    EACH (Region, region, program->queries)
        add_fields_in(exposed, ((const Query *)region_body(region))->values);
    if (model->refinement)
        add_fields_in(exposed, model->refinement->target);
    return exposed;
}
