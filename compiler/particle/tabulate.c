#include "particle/tabulate.h"

#include "ir/array.h"
#include "kernel/split.h"

enum {
    MOST_ROWS = 4096,       // more would not stay in a GPU's first cache
    MOST_ENTRIES = 1 << 27, // of a table that spares each particle a long row or a loop
};

struct Tabulator {
    const Model *model;
    double most_rows;
    Map *keys;   // node -> List of the ints that decide it, or NULL
    List *order; // of all keys, so that equal sets give one index
    Rewriter rewriter;
    Tabulator *larger; // for what is worth a table of any size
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
    if (expr->op == OP_STATE)
        return list_new();
    if (expr->count == 0 || expr->op == OP_LOAD || (expr->op == OP_LOOP && !ir_folds_array(expr)))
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
    return rows_for(ordered) <= tabulator->most_rows ? ordered : NULL;
}

static const List *find_keys(Tabulator *tabulator, Expr *expr) {
    if (is_uniform(expr))
        return reads_clock_or_query(tabulator->model, expr) ? NULL : list_new();
    List *keys = keys_of_arguments(tabulator, expr);
    if (keys || ir_is_array(expr) || expr->loops || !type_is_int(expr->type) ||
        !(values_of(expr) <= tabulator->most_rows))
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

static Expr *row_index(Rewriter *rewriter, const List *keys) {
    Expr *index = ir_int(0);
    EACH (Expr, key, keys)
        index = ir_binary(OP_ADD, ir_times(index, (int64_t)values_of(key)),
                          ir_plus(ir_cast(TYPE_INT, ir_rewrite(rewriter, key)), -(int64_t)key->low));
    return index;
}

// The table has the value's scalars for each combination of the keys, the last key fastest.
static Expr *look_up(const List *keys, Expr *value, const char *name, Expr *index) {
    Expr *table = ir_over(value, keys), *known = ir_evaluate(table);
    table = ir_flat(known ? known : table);
    bool differ = table->is_long && table->op != OP_DATA;
    for (int k = 1; k < table->count; k++)
        differ |= table->args[k] != table->args[0];
    return differ ? ir_intern((Expr){OP_PICK, table->type, 2, .args = (Expr *[]){ir_named(table, name), index}})
                  : table->args[0];
}

static Expr *tabulate_row(Rewriter *rewriter, Expr *row, Expr *index) {
    Tabulator *tabulator = rewriter->data;
    const List *keys = row->loops || row->is_long ? NULL : keys_of(tabulator, row);
    if (!keys && !row->loops && !row->is_long && row->count > SHORT_ARRAY)
        keys = keys_of(tabulator->larger, row);
    if (!list_length(keys) || rows_for(keys) * row->count > MOST_ENTRIES)
        return NULL;
    return look_up(keys, row, row->name,
                   ir_binary(OP_ADD, ir_times(row_index(rewriter, keys), row->count), ir_rewrite(rewriter, index)));
}

// NULL unless a table of the value is worth having.
static const List *keys_for_table(Tabulator *tabulator, Expr *expr, List *names) {
    const List *keys = keys_of(tabulator, expr);
    if (keys)
        return list_length(keys) && cost_beyond(keys, map_new(), names, expr) > 2 * list_length(keys) ? keys : NULL;
    bool is_costly = expr->op == OP_RESULT || expr->depth > SHORT_ARRAY;
    keys = is_costly ? keys_of(tabulator->larger, expr) : NULL;
    return keys && (expr->op == OP_RESULT || cost_beyond(keys, map_new(), names, expr) > 4 * SHORT_ARRAY) ? keys : NULL;
}

static Expr *tabulate_node(Rewriter *rewriter, Expr *expr) {
    if (is_uniform(expr))
        return expr;
    Expr *in_row = expr->op == OP_PICK ? tabulate_row(rewriter, expr->args[0], expr->args[1]) : NULL;
    List *names = list_new();
    const List *keys = in_row || ir_is_array(expr) || expr->loops || expr->op == OP_LOOP
                           ? NULL
                           : keys_for_table(rewriter->data, expr, names);
    if (!keys)
        return in_row;
    const char *name = expr->name                 ? expr->name
                       : expr->type == KOSHI_BOOL ? "test"
                       : list_length(names)       ? text_join(names, "_")
                                                  : NULL;
    return look_up(keys, expr, name, row_index(rewriter, keys));
}

Tabulator *tabulator_new(const Model *model) {
    Tabulator *tabulator = NEW(Tabulator, model, MOST_ROWS, map_new(), list_new(),
                               .larger = NEW(Tabulator, model, MOST_ENTRIES, map_new(), .order = list_new()));
    tabulator->rewriter = (Rewriter){.visit = tabulate_node, .data = tabulator};
    return tabulator;
}

Expr *tabulate(Tabulator *tabulator, Expr *values) {
    return ir_rewrite(&tabulator->rewriter, values);
}
