#include "plan/reroll.h"

enum { SHORTEST_LOOP = 12, DEEPEST_LEVEL = 8, MOST_FAMILIES = 32 };

// One expression of `counter` that gives each of a column of expressions in turn.
typedef struct {
    Expr *counter;
    Map *memo;
} Merging;

static bool same_kind(const Expr *a, const Expr *b) {
    if (a->op == OP_CONST)
        return b->op == OP_CONST && a->type == b->type;
    return a->op == b->op && a->type == b->type && a->count == b->count && a->ref == b->ref &&
           a->integer == b->integer && (a->count || a == b) && a->op != OP_LOOP;
}

static Expr *merge_constants(const Merging *merging, Expr *column) {
    Expr **values = column->args;
    bool affine = column->type == TYPE_INT && column->low > INT32_MIN && column->high < INT32_MAX;
    int64_t stride = affine ? values[1]->integer - values[0]->integer : 0;
    for (int k = 2; affine && k < column->count; k++)
        affine = values[k]->integer == values[0]->integer + k * stride;
    return affine ? ir_plus(ir_times(merging->counter, stride), values[0]->integer) : ir_pick(column, merging->counter);
}

static Expr *merge(const Merging *merging, Expr *column);

static Expr *merge_arguments(const Merging *merging, const Expr *column) {
    Expr merged = *column->args[0], **below = NEW_ARRAY(Expr *, column->count);
    merged.args = NEW_ARRAY(Expr *, merged.count);
    merged.name = NULL;
    for (int j = 0; j < merged.count; j++) {
        for (int k = 0; k < column->count; k++)
            below[k] = column->args[k]->args[j];
        if (!(merged.args[j] = merge(merging, ir_array(column->count, below))))
            return NULL;
    }
    return ir_intern(merged);
}

// NULL if they differ in more than their constants.
static Expr *merge(const Merging *merging, Expr *column) {
    bool equal = true, alike = true;
    for (int k = 1; k < column->count; k++) {
        equal &= column->args[k] == column->args[0];
        alike &= same_kind(column->args[0], column->args[k]);
    }
    if (equal || !alike)
        return equal ? column->args[0] : NULL;
    if (!map_get(merging->memo, column))
        map_put(merging->memo, column,
                column->args[0]->op == OP_CONST ? merge_constants(merging, column) : merge_arguments(merging, column));
    return map_get(merging->memo, column);
}

static bool same_form(Expr *a, Expr *b) {
    return merge(&(Merging){ir_int(0), map_new()}, ir_array(2, (Expr *[]){a, b}));
}

static Expr *roll_folds(Expr *expr, int level);

// A chain such as ((first + a[0]) + a[1]) + ..., as far back as its terms are of one form.
static Expr *roll_fold(Rewriter *rewriter, Expr *expr) {
    int level = *(const int *)rewriter->data;
    if (expr->op == OP_LOOP || expr->constant)
        return expr;
    if (expr->op != OP_ADD && expr->op != OP_MIN && expr->op != OP_MAX)
        return NULL;
    int length = 0;
    for (const Expr *link = expr; link->op == expr->op && length < SHORTEST_LOOP; link = link->args[0])
        length++;
    List *terms = list_new();
    Expr *first = expr;
    for (; length == SHORTEST_LOOP && first->op == expr->op && same_form(first->args[1], expr->args[1]);
         first = first->args[0])
        g_ptr_array_insert(terms, 0, first->args[1]);
    Expr *start = ir_int(0), *end = ir_int(list_length(terms));
    Expr *counter = ir_intern((Expr){OP_COUNTER, TYPE_INT, 2, (Expr *[]){start, end}, .integer = level, .ref = "k"});
    Expr *term = list_length(terms) >= SHORTEST_LOOP ? merge(&(Merging){counter, map_new()}, ir_array_of(terms)) : NULL;
    // A loop within a term has this level already.
    if (!term || list_length(ir_find(term, OP_LOOP)))
        return NULL;
    Expr *state =
        ir_intern((Expr){OP_STATE, expr->type, .integer = level, .ref = expr->op == OP_ADD ? "sum" : "extreme"});
    Expr *next = ir_binary(expr->op, state, roll_folds(term, level + 1));
    first = ir_rewrite(rewriter, first);
    Expr *loop = ir_intern((Expr){OP_LOOP, KOSHI_BOOL, 4,
                                  (Expr *[]){start, end, ir_array(1, &first), ir_array(1, &next)}, .integer = level});
    return ir_intern((Expr){OP_RESULT, expr->type, 1, .args = &loop});
}

static Expr *roll_folds(Expr *expr, int level) {
    return level > DEEPEST_LEVEL ? expr : ir_rewrite(&(Rewriter){.visit = roll_fold, .data = &level}, expr);
}

static Symbol *new_temporary(List *symbols, const char *name, Expr *like) {
    Symbol *symbol = symbol_new(name, SYMBOL_VAR, like->type, ir_shape(like));
    list_add(symbols, symbol);
    return symbol;
}

// What the loop would compute again in each turn is computed before it.
typedef struct {
    List *symbols;
    List *block;
    Span span;
} Hoisting;

static Expr *hoist_costly(Rewriter *rewriter, Expr *expr) {
    const Hoisting *hoisting = rewriter->data;
    if (expr->varies & VARIES_CELL || ir_is_array(expr))
        return NULL;
    if (expr->depth < SHORTEST_LOOP || expr->loops || !ir_is(ir_fault(expr), 0))
        return expr;
    Expr *kept = ir_symbol(new_temporary(hoisting->symbols, expr->name ? expr->name : "factor", expr));
    stmt_add(hoisting->block, (Stmt){STMT_SET, hoisting->span, .target = kept, .value = roll_folds(expr, 0)});
    return kept;
}

static bool is_worth_a_loop(Expr *value) {
    List *leaves = ir_leaves(value);
    bool computed = false;
    EACH (Expr, leaf, leaves)
        computed |= leaf->op >= OP_CAST;
    return computed && list_length(leaves) >= SHORTEST_LOOP && !(value->varies & (VARIES_CELL | VARIES_QUERY));
}

// Elements of an array that have one form, and their places in it.
typedef struct {
    List *values, *places;
} Family;

// Those that find no family among the first few stay on their own.
static List *sort_by_form(const List *leaves) {
    List *families = list_new();
    for (int place = 0; place < list_length(leaves); place++) {
        Expr *leaf = list_at(leaves, place);
        Family *home = NULL;
        for (int k = 0; !home && k < MIN(list_length(families), MOST_FAMILIES); k++) {
            Family *family = list_at(families, k);
            home = same_form(list_at(family->values, 0), leaf) ? family : NULL;
        }
        if (!home)
            list_add(families, home = NEW(Family, list_new(), list_new()));
        list_add(home->values, leaf);
        list_add(home->places, ir_int(place));
    }
    return families;
}

static void set_element(List *block, Span span, const Symbol *array, Expr *place, Expr *value) {
    stmt_add(block, (Stmt){STMT_SET, span, .target = ir_element(array, place), .value = roll_folds(value, 0)});
}

static void fill_family(Hoisting *hoisting, const Symbol *array, const Family *family) {
    Symbol *counter = local_new("i", TYPE_INT, 0);
    Merging merging = {ir_symbol(counter), map_new()};
    int count = list_length(family->values);
    Expr *element = count >= SHORTEST_LOOP ? merge(&merging, ir_array_of(family->values)) : NULL;
    for (int k = 0; !element && k < count; k++)
        set_element(hoisting->block, hoisting->span, array, list_at(family->places, k), list_at(family->values, k));
    if (!element)
        return;
    element = ir_rewrite(&(Rewriter){.visit = hoist_costly, .data = hoisting}, element);
    Stmt *loop = stmt_add(hoisting->block, (Stmt){STMT_FOR, hoisting->span, counter, .value = ir_int(0),
                                                  .limit = ir_int(count), .body = list_new()});
    set_element(loop->body, hoisting->span, array, merge(&merging, ir_array_of(family->places)), element);
}

// The same values, from a variable that loops have filled, where that saves much.
static Expr *reroll(List *symbols, List *block, Span span, const char *name, Expr *value) {
    if (value->varies & VARIES_CELL)
        return value;
    List *leaves = ir_leaves(value), *families = is_worth_a_loop(value) ? sort_by_form(leaves) : NULL;
    if (!families || list_length(families) * SHORTEST_LOOP > list_length(leaves))
        return roll_folds(value, 0);
    Symbol *values = new_temporary(symbols, text_format("%s_values", name), value);
    EACH (Family, family, families)
        fill_family(&(Hoisting){symbols, block, span}, values, family);
    return ir_symbol(values);
}

static Output *reroll_output(List *symbols, List *block, Output output) {
    List *items = output.items;
    output.items = list_new();
    EACH (OutputItem, item, items)
        list_add(output.items, item->cells ? item
                                           : NEW(OutputItem, item->name, item->span,
                                                 .value = reroll(symbols, block, item->span, item->name, item->value)));
    return arena_copy(&output, sizeof output);
}

void reroll_host_code(List *symbols, List *block) {
    List *rolled = list_new();
    EACH (Stmt, stmt, block) {
        if (stmt->kind == STMT_SET) {
            const Symbol *target = assigned_by(stmt);
            stmt->value = reroll(symbols, rolled, stmt->span, target->name, stmt->value);
        }
        if (stmt->kind == STMT_OUTPUT)
            stmt->ref = reroll_output(symbols, rolled, *(const Output *)stmt->ref);
        reroll_host_code(symbols, stmt->body);
        reroll_host_code(symbols, stmt->otherwise);
        list_add(rolled, stmt);
    }
    if (block) {
        g_ptr_array_set_size(block, 0);
        g_ptr_array_extend(block, rolled, NULL, NULL);
    }
}
