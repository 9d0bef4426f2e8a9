#include "particle/tabulate.h"

#include "kernel/split.h"

enum {
    MOST_ROWS = 4096,       // more would not stay in a GPU's first cache
    MOST_ENTRIES = 1 << 20, // where the only other way is to compute a whole row for each particle
};

struct Tabulator {
    const Model *model;
    Map *keys;   // node -> List of the ints that decide it, or NULL
    List *order; // of all keys, so that equal sets give one index
    Rewriter rewriter;
};

static double values_of(const Expr *key) {
    return key->high - key->low + 1;
}

static double rows_for(const List *keys) {
    double rows = 1;
    EACH (Expr, key, keys)
        rows *= values_of(key);
    return rows;
}

static const List *keys_of(Tabulator *tabulator, Expr *expr);

static List *keys_of_arguments(Tabulator *tabulator, const Expr *expr) {
    if (expr->count == 0 || expr->op == OP_LOAD || expr->op == OP_RESULT || expr->loops)
        return NULL;
    List *found = list_new(), *ordered = list_new();
    for (int k = 0; k < expr->count; k++) {
        const List *keys = keys_of(tabulator, expr->args[k]);
        if (!keys)
            return NULL;
        EACH (Expr, key, keys)
            list_add_once(found, key);
    }
    EACH (Expr, key, tabulator->order)
        if (list_find(found, key) >= 0)
            list_add(ordered, key);
    return rows_for(ordered) <= MOST_ROWS ? ordered : NULL;
}

static const List *find_keys(Tabulator *tabulator, Expr *expr) {
    if (is_uniform(expr))
        return reads_clock_or_query(tabulator->model, expr) ? NULL : list_new();
    List *keys = keys_of_arguments(tabulator, expr);
    if (keys || ir_is_array(expr) || expr->loops || !type_is_int(expr->type) || !(values_of(expr) <= MOST_ROWS))
        return keys;
    list_add(tabulator->order, expr);
    list_add(keys = list_new(), expr);
    return keys;
}

static const List *keys_of(Tabulator *tabulator, Expr *expr) {
    if (!g_hash_table_contains(tabulator->keys, expr))
        map_put(tabulator->keys, expr, find_keys(tabulator, expr));
    return map_get(tabulator->keys, expr);
}

// What the particle would compute without a table. Notes the names of the arrays that it would pick from.
static int cost_beyond(const List *keys, Map *seen, List *names, Expr *expr) {
    if (is_uniform(expr) || list_find(keys, expr) >= 0 || !g_hash_table_add(seen, expr))
        return 0;
    if (expr->op == OP_PICK && expr->args[0]->name && list_length(names) < 2)
        list_add_once(names, expr->args[0]->name);
    int cost = expr->op == OP_ELEMENT ? 4 : expr->op == OP_CAST && type_is_int(expr->type) ? 0 : ir_own_cost(expr);
    for (int k = 0; k < expr->count; k++)
        cost += cost_beyond(keys, seen, names, expr->args[k]);
    return cost;
}

// The value's scalars for each combination of the keys, the last key fastest.
static Expr *all_entries(const List *keys, Expr *value) {
    List *entries = list_new();
    Expr *old = ir_array_of(keys), **known = NEW_ARRAY(Expr *, list_length(keys));
    for (int row = 0, rows = (int)rows_for(keys); row < rows; row++) {
        for (int k = list_length(keys) - 1, rest = row; k >= 0; k--) {
            const Expr *key = list_at(keys, k);
            known[k] = ir_constant(key->type, (int64_t)key->low + rest % (int)values_of(key));
            rest /= (int)values_of(key);
        }
        g_ptr_array_extend(entries, ir_leaves(ir_substitute(value, old, ir_array(list_length(keys), known))), NULL,
                           NULL);
    }
    return ir_array_of(entries);
}

static Expr *row_index(Rewriter *rewriter, const List *keys) {
    Expr *index = ir_int(0);
    EACH (Expr, key, keys)
        index = ir_binary(OP_ADD, ir_times(index, (int64_t)values_of(key)),
                          ir_plus(ir_cast(TYPE_INT, ir_rewrite(rewriter, key)), -(int64_t)key->low));
    return index;
}

static Expr *look_up(Expr *entries, const char *name, Expr *index) {
    for (int k = 1; k < entries->count; k++)
        if (entries->args[k] != entries->args[0])
            return ir_intern((Expr){OP_PICK, entries->type, 2, .args = (Expr *[]){ir_named(entries, name), index}});
    return entries->args[0];
}

static Expr *tabulate_row(Rewriter *rewriter, Expr *row, Expr *index) {
    const List *keys = keys_of(rewriter->data, row);
    if (!list_length(keys) || rows_for(keys) * row->count > MOST_ENTRIES)
        return NULL;
    return look_up(all_entries(keys, row), row->name,
                   ir_binary(OP_ADD, ir_times(row_index(rewriter, keys), row->count), ir_rewrite(rewriter, index)));
}

static Expr *tabulate_node(Rewriter *rewriter, Expr *expr) {
    if (is_uniform(expr))
        return expr;
    Expr *in_row = expr->op == OP_PICK ? tabulate_row(rewriter, expr->args[0], expr->args[1]) : NULL;
    const List *keys = in_row || ir_is_array(expr) ? NULL : keys_of(rewriter->data, expr);
    List *names = list_new();
    if (!keys || cost_beyond(keys, map_new(), names, expr) <= 2 * list_length(keys))
        return in_row;
    const char *name = expr->name                 ? expr->name
                       : expr->type == KOSHI_BOOL ? "test"
                       : list_length(names)       ? text_join(names, "_")
                                                  : NULL;
    return look_up(all_entries(keys, expr), name, row_index(rewriter, keys));
}

Tabulator *tabulator_new(const Model *model) {
    Tabulator *tabulator = NEW(Tabulator, model, map_new(), .order = list_new());
    tabulator->rewriter = (Rewriter){.visit = tabulate_node, .data = tabulator};
    return tabulator;
}

Expr *tabulate(Tabulator *tabulator, Expr *values) {
    return ir_rewrite(&tabulator->rewriter, values);
}
