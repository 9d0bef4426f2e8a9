// Replaces values that depend only on a few small ints by lookups in tables.
#include "particle/tabulate.h"

#include "ir/array.h"
#include "kernel/split.h"

enum {
    MOST_ROWS = 4096,         // more would not stay in a GPU's first cache
    MOST_ENTRIES = 1 << 20,   // where the only other way is to compute a whole row for each particle
    WORTH_A_LARGE_TABLE = 64, // operations
};

struct Tabulator {
    const Model *model;
    double most_rows;
    Map *keys;   // node -> List of the ints that decide it, or NULL
    List *order; // of all keys, so that equal sets give one index
    Rewriter rewriter;
    Tabulator *larger; // takes what is left, with any number of rows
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

// A table may be about as large as the largest that it is made from.
static bool may_have(const List *keys, Expr *value) {
    double entries = rows_for(keys) * (double)ir_size(value), most = rows_for(keys) <= MOST_ROWS ? MOST_ENTRIES : 0;
    EACH (Expr, pick, entries > most ? ir_find(value, OP_PICK) : NULL)
        most = MAX(most, 2 * (double)ir_size(pick->args[0]));
    return list_length(keys) && entries <= most;
}

static Expr *tabulate_row(Rewriter *rewriter, Expr *row, Expr *index) {
    Tabulator *tabulator = rewriter->data;
    if (row->loops || row->is_long || !tabulator->larger)
        return NULL;
    const List *keys = keys_of(tabulator, row);
    keys = keys || row->count <= SHORT_ARRAY ? keys : keys_of(tabulator->larger, row);
    if (!may_have(keys, row))
        return NULL;
    return look_up(keys, row, row->name,
                   ir_binary(OP_ADD, ir_times(row_index(rewriter, keys), row->count), ir_rewrite(rewriter, index)));
}

static Expr *tabulate_node(Rewriter *rewriter, Expr *expr) {
    if (is_uniform(expr))
        return expr;
    Tabulator *tabulator = rewriter->data;
    Expr *in_row = expr->op == OP_PICK ? tabulate_row(rewriter, expr->args[0], expr->args[1]) : NULL;
    bool is_value = !in_row && !ir_is_array(expr) && !expr->loops && expr->op != OP_LOOP;
    const List *keys = is_value ? keys_of(tabulator, expr) : NULL;
    List *names = list_new();
    int least_cost = tabulator->larger ? 2 * list_length(keys) : WORTH_A_LARGE_TABLE;
    if (!keys || cost_beyond(keys, map_new(), names, expr) <= least_cost || !may_have(keys, expr))
        return in_row;
    const char *name = expr->name                 ? expr->name
                       : expr->type == KOSHI_BOOL ? "test"
                       : list_length(names)       ? text_join(names, "_")
                                                  : NULL;
    return look_up(keys, expr, name, row_index(rewriter, keys));
}

static Tabulator *tabulator_up_to(const Model *model, double most_rows, Tabulator *larger) {
    Tabulator *tabulator = NEW(Tabulator, model, most_rows, map_new(), list_new(), .larger = larger);
    tabulator->rewriter = (Rewriter){.visit = tabulate_node, .data = tabulator};
    return tabulator;
}

Tabulator *tabulator_new(const Model *model) {
    return tabulator_up_to(model, MOST_ROWS, tabulator_up_to(model, INT32_MAX, NULL));
}

Expr *tabulate(Tabulator *tabulator, Expr *values) {
    return ir_rewrite(&tabulator->larger->rewriter, ir_rewrite(&tabulator->rewriter, values));
}
