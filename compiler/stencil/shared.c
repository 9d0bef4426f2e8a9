// Finds a stencil's shared terms. Shifts lie on the loads, so it first sorts the nodes into patterns, each of which is
// one expression at any offset. Then it goes down from the results, and keeps what is wanted at several offsets.
#include "stencil/shared.h"

#include "kernel/digits.h"

enum {
    EXCHANGE = 2,      // operations to read a kept value in another cell
    LEAST_GAIN = 4,    // of a term
    LEAST_SAVING = 20, // of a stencil, and also a quarter of its work
    DEAR = 200,        // a cost that need not be counted further
};

// The nodes that differ only by a shift. A node's offset is the middle of the cells that it reads.
typedef struct Pattern {
    Expr *example;
    int offset[3], width[3], after; // of the example; the last two are as in SharedTerm
    bool may_keep, is_kept;
    int cost;
    Map *wants; // the packed offsets at which it is computed, each with the stage that does so
    SharedTerm *term;
} Pattern;

// A node that reads fields.
typedef struct {
    Pattern *pattern;
    int offset[3];
} Copy;

typedef struct {
    const Stencil *stencil;
    const Domain *grid;
    Cancellation *cancellation; // NULL in double
    Map *copies, *by_key;
    List *patterns; // operands first
    Map *rebuilt;
    List *terms;
} Finder;

// An offset within a stage, which is known by the width of its terms. Nested shifts may pass a single shift's limit.
typedef struct {
    int offset[3];
    const Expr *stage;
} Want;

static Expr *offset_key(const int offset[3]) {
    return ir_int(offset[0] + offset[1] * ((int64_t)1 << 20) + offset[2] * ((int64_t)1 << 40));
}

int assignments_needed(const Stencil *stencil, const Expr *load) {
    return load->primed ? 1 + assignment_index(stencil->assignments, load->ref) : 0;
}

// Finds the cells that the node reads. False if it reads none.
static bool measure(const Finder *finder, const Expr *node, Pattern *found) {
    int low[3] = {INT_MAX, INT_MAX, INT_MAX}, high[3] = {INT_MIN, INT_MIN, INT_MIN};
    if (node->op == OP_LOAD) {
        memcpy(found->offset, node->offset, sizeof node->offset);
        found->after = assignments_needed(finder->stencil, node);
        return true;
    }
    for (int k = 0; k < node->count; k++) {
        const Copy *copy = map_get(finder->copies, node->args[k]);
        for (int axis = 0; copy && axis < 3; axis++) {
            int first = copy->offset[axis] - copy->pattern->width[axis] / 2;
            low[axis] = MIN(low[axis], first);
            high[axis] = MAX(high[axis], first + copy->pattern->width[axis]);
            found->after = MAX(found->after, copy->pattern->after);
        }
    }
    for (int axis = 0; low[0] <= high[0] && axis < 3; axis++) {
        found->width[axis] = high[axis] - low[axis];
        found->offset[axis] = low[axis] + found->width[axis] / 2;
    }
    return low[0] <= high[0];
}

static Expr *pattern_key(const Finder *finder, const Expr *node, const int offset[3]) {
    const int back[3] = {-offset[0], -offset[1], -offset[2]};
    if (node->op == OP_LOAD)
        return field_load(node->ref, (int)node->integer, NULL, node->primed);
    Expr key = *node;
    key.name = NULL;
    key.args = NEW_ARRAY(Expr *, node->count);
    for (int k = 0; k < node->count; k++) {
        const Copy *copy = map_get(finder->copies, node->args[k]);
        key.args[k] = copy ? ir_intern((Expr){OP_TUPLE, TYPE_REAL, .ref = copy->pattern,
                                              .offset = {copy->offset[0] + back[0], copy->offset[1] + back[1],
                                                         copy->offset[2] + back[2]}})
                           : ir_shift(node->args[k], back);
    }
    return ir_intern(key);
}

// A kept value has only a float's digits.
static bool may_keep(const Finder *finder, Expr *node) {
    return node->type == TYPE_REAL && node->op != OP_LOAD && node->op != OP_LOOP && !ir_is_array(node) &&
           !node->loops && !(finder->cancellation && has_low_part(finder->cancellation, node));
}

static void sort_node(Finder *finder, Expr *node) {
    Pattern found = {.example = node};
    if (!measure(finder, node, &found))
        return;
    Expr *key = pattern_key(finder, node, found.offset);
    Pattern *pattern = map_get(finder->by_key, key);
    if (!pattern) {
        found.may_keep = may_keep(finder, node);
        map_put(finder->by_key, key, pattern = arena_copy(&found, sizeof found));
        list_add(finder->patterns, pattern);
    }
    map_put(finder->copies, node, NEW(Copy, pattern, {found.offset[0], found.offset[1], found.offset[2]}));
    for (int k = 0; k < node->count; k++) {
        const Copy *operand = map_get(finder->copies, node->args[k]);
        if (operand && is_truly_divided(node, node->args[k]))
            operand->pattern->may_keep = false;
    }
}

static void want_operands(const Finder *finder, const Pattern *pattern, const Want *want) {
    for (int k = 0; k < pattern->example->count; k++) {
        const Copy *operand = map_get(finder->copies, pattern->example->args[k]);
        if (!operand)
            continue;
        Want moved = *want;
        for (int axis = 0; axis < 3; axis++)
            moved.offset[axis] += operand->offset[axis] - pattern->offset[axis];
        Expr *key = IR_ARRAY(offset_key(moved.offset), (Expr *)moved.stage);
        if (!map_get(operand->pattern->wants, key))
            map_put(operand->pattern->wants, key, arena_copy(&moved, sizeof moved));
    }
}

// A kept pattern is computed once, so that it wants its operands at fewer offsets.
static void choose_patterns(const Finder *finder, bool (*pays)(const Pattern *pattern, int repeats)) {
    EACH (Pattern, pattern, finder->patterns)
        pattern->wants = map_new();
    const Pattern *results = list_last(finder->patterns);
    const int *at = results->offset;
    map_put(results->wants, results, NEW(Want, {at[0], at[1], at[2]}, ir_int(-1)));
    for (int k = list_length(finder->patterns) - 1; k >= 0; k--) {
        Pattern *pattern = list_at(finder->patterns, k);
        pattern->is_kept = pattern->may_keep && pays(pattern, (int)g_hash_table_size(pattern->wants) - 1);
        if (pattern->is_kept) {
            want_operands(finder, pattern, &(Want){.stage = offset_key(pattern->width)});
            continue;
        }
        GHashTableIter wants;
        void *want;
        for (g_hash_table_iter_init(&wants, pattern->wants); g_hash_table_iter_next(&wants, NULL, &want);)
            want_operands(finder, pattern, want);
    }
}

static bool is_repeated(const Pattern *pattern, int repeats) {
    (void)pattern;
    return repeats > 0;
}

static bool gains(const Pattern *pattern, int repeats) {
    return repeats * (pattern->cost - EXCHANGE) >= LEAST_GAIN;
}

// Adds the work from the node down to what is kept.
static void add_cost(const Finder *finder, Map *seen, const Expr *node, int *cost) {
    *cost += ir_own_cost(node);
    for (int k = 0; k < node->count && *cost < DEAR; k++) {
        const Copy *operand = map_get(finder->copies, node->args[k]);
        if (operand && !operand->pattern->is_kept && g_hash_table_add(seen, node->args[k]))
            add_cost(finder, seen, node->args[k], cost);
    }
}

static void find_costs(const Finder *finder, bool only_kept) {
    EACH (Pattern, pattern, finder->patterns)
        if (pattern->is_kept || !only_kept) {
            pattern->cost = 0;
            add_cost(finder, map_new(), pattern->example, &pattern->cost);
        }
}

static Expr *rebuild(Finder *finder, Pattern *pattern, const int offset[3], const Pattern *stage);

static Expr *spell_out(Finder *finder, const Pattern *pattern, const int offset[3], const Pattern *stage) {
    Expr *example = pattern->example, copy = *example;
    int shift[3];
    for (int axis = 0; axis < 3; axis++)
        shift[axis] = offset[axis] - pattern->offset[axis];
    if (example->op == OP_LOAD)
        return ir_shift(example, shift);
    copy.name = shift[0] || shift[1] || shift[2] ? NULL : copy.name;
    copy.args = NEW_ARRAY(Expr *, example->count);
    for (int k = 0; k < example->count; k++) {
        const Copy *operand = map_get(finder->copies, example->args[k]);
        const int *at = operand ? operand->offset : NULL;
        copy.args[k] =
            at ? rebuild(finder, operand->pattern, (int[]){at[0] + shift[0], at[1] + shift[1], at[2] + shift[2]}, stage)
               : ir_shift(example->args[k], shift);
    }
    return label_like(ir_intern(copy), example, shift);
}

static SharedTerm *term_of(Finder *finder, Pattern *pattern) {
    if (!pattern->term) {
        Expr *value = spell_out(finder, pattern, (int[3]){0}, pattern);
        Field field = {label_stem(value) ? label_stem(value) : "term", .role = FIELD_SHARED, .type = TYPE_REAL,
                       .domain = finder->grid};
        pattern->term = NEW(SharedTerm, field, value, pattern->cost * ((int)g_hash_table_size(pattern->wants) - 1),
                            .after = pattern->after);
        memcpy(pattern->term->width, pattern->width, sizeof pattern->width);
        list_add(finder->terms, pattern->term);
    }
    return pattern->term;
}

// The pattern at an offset, for a term of the same stage as `stage`, or for the results if that is NULL.
static Expr *rebuild(Finder *finder, Pattern *pattern, const int offset[3], const Pattern *stage) {
    bool is_own = stage && stage->after == pattern->after && !memcmp(stage->width, pattern->width, sizeof stage->width);
    if (pattern->is_kept && !is_own)
        return field_load(&term_of(finder, pattern)->field, 0, offset, true);
    Expr *key =
        ir_intern((Expr){OP_TUPLE, .integer = is_own, .ref = pattern, .offset = {offset[0], offset[1], offset[2]}});
    if (!map_get(finder->rebuilt, key))
        map_put(finder->rebuilt, key, spell_out(finder, pattern, offset, stage));
    return map_get(finder->rebuilt, key);
}

// The work of a cell, less what the host does.
static int cell_cost(const Program *program, Expr *code) {
    HostTest host = host_test(program);
    int64_t cost = 0;
    EACH (Expr, node, ir_nodes(code))
        cost += node->op == OP_LOOP || !comes_from_host(host, node) ? MIN(ir_own_cost(node), 1 << 12) : 0;
    return (int)MIN(cost, INT_MAX / 4);
}

Expr *find_shared_terms(const Program *program, const Stencil *stencil, Expr *code, List *terms) {
    const Domain *grid = program->building->over;
    int before = cell_cost(program, code);
    if (before < LEAST_SAVING || !reads_beside(code, NULL))
        return NULL;
    Cancellation *cancellation = program->model->real == KOSHI_F32 ? cancellation_new(grid, host_test(program)) : NULL;
    Finder finder = {stencil, grid, cancellation, map_new(), map_new(), list_new(), map_new(), terms};
    EACH (Expr, node, ir_nodes(code))
        sort_node(&finder, node);
    // What a pattern costs depends on what is kept below it, so the first choice keeps all that it can.
    choose_patterns(&finder, is_repeated);
    find_costs(&finder, false);
    choose_patterns(&finder, gains);
    find_costs(&finder, true);
    const Copy *results = map_get(finder.copies, code);
    code = rebuild(&finder, results->pattern, results->offset, NULL);
    List *all = list_of_one(code);
    EACH (SharedTerm, term, terms)
        list_add(all, term->value);
    int saving = before - cell_cost(program, ir_array_of(all)) - EXCHANGE * list_length(terms);
    return saving >= MAX(LEAST_SAVING, before / 4) ? code : NULL;
}
