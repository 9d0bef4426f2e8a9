// Rolls long runs of similar statements back into loops.
#include "kernel/roll.h"

#include "ir/algebra.h"
#include "ir/merge.h"

enum { SHORTEST_LOOP = 16, MOST_EXCEPTIONS = 8 };
enum { OWN_LEVEL = 30 }; // of loops in expressions: deeper than any of a model's

typedef struct {
    Builder *builder;
    Rewriter shapes, values;
} Roller;

typedef struct {
    Builder *builder;
    List *before; // takes definitions of what the members of a loop have in common; may be NULL
} Rolling;

// Lists of the items that have one shape, in the order of their first members.
static List *classes_of(Roller *roller, const List *items) {
    List *classes = list_new();
    Map *by_shape = map_new();
    EACH (Expr, item, items) {
        Expr *shape = ir_rewrite(&roller->shapes, item);
        if (!map_get(by_shape, shape)) {
            list_add(classes, list_new());
            map_put(by_shape, shape, list_last(classes));
        }
        list_add(map_get(by_shape, shape), item);
    }
    return classes;
}

static bool is_evenly_spaced(const Expr *numbers) {
    for (int k = 2; k < numbers->count; k++)
        if (numbers->args[k]->integer - numbers->args[k - 1]->integer !=
            numbers->args[1]->integer - numbers->args[0]->integer)
            return false;
    return type_is_int(numbers->type);
}

// In a buffer, as a device has little constant memory.
static const Symbol *table_of(Builder *builder, const Expr *numbers) {
    Program *program = builder->program;
    bool whole = type_is_int(numbers->type);
    Table *table = map_get(program->table_for, numbers);
    if (!table) {
        List *values = list_new();
        for (int k = 0; k < numbers->count; k++)
            list_add(values, whole ? ir_int(numbers->args[k]->integer) : ir_real(numbers->args[k]->real));
        table = NEW(Table, .name = "constants", .index = list_length(program->tables), .axis = -1,
                    .length = numbers->count, .type = whole ? KOSHI_I32 : numbers->type,
                    .counter = local_new("i", TYPE_INT, 0), .steady = true, .span = builder->grid->span);
        table->value = ir_pick(ir_array_of(values), ir_symbol(table->counter));
        list_add(program->tables, table);
        map_put(program->table_for, numbers, table);
    }
    return table_argument(builder, table);
}

static Expr *number_at(const Merger *merger, Expr *numbers) {
    if (!is_evenly_spaced(numbers))
        return convert(numbers->type,
                       ir_element(table_of(((const Rolling *)merger->data)->builder, numbers), merger->index));
    int64_t first = numbers->args[0]->integer;
    return ir_plus(ir_times(convert(numbers->type, merger->index), numbers->args[1]->integer - first), first);
}

static Expr *in_common(const Merger *merger, Expr *value) {
    List *before = ((const Rolling *)merger->data)->before;
    bool movable = value->count && !value->loops && !ir_is_array(value) && value->op != OP_LOOP &&
                   value->op != OP_ADDRESS && value->type > KOSHI_BOOL && value->type < KOSHI_VOID;
    return before && movable ? stmt_define(before, label_text(value) ? label_text(value) : "common", value) : value;
}

static Expr *merge_at(Builder *builder, Expr *index, List *before, const List *members) {
    return ir_merge(&(Merger){number_at, in_common, &(Rolling){builder, before}, index, map_new()},
                    ir_array_of(members));
}

// An element is computed when it is picked, in place of an array of them all.
static Expr *roll_pick(Roller *roller, Expr *expr) {
    if (expr->args[0]->constant || expr->args[0]->count <= MOST_UNROLLED)
        return NULL;
    List *items = ir_leaves(ir_rewrite(&roller->values, expr->args[0])), *usual = NULL;
    EACH (List, class, classes_of(roller, items))
        usual = list_length(class) > list_length(usual) ? class : usual;
    if (list_length(items) - list_length(usual) > MOST_EXCEPTIONS)
        return NULL;
    Expr *index = ir_rewrite(&roller->values, expr->args[1]), *exceptions[MOST_EXCEPTIONS][2];
    int count = 0;
    for (int k = 0; k < list_length(items); k++)
        if (k - count == list_length(usual) || list_at(usual, k - count) != list_at(items, k)) {
            exceptions[count][0] = is_equal(index, ir_constant(index->type, k));
            exceptions[count++][1] = list_at(items, k);
            items->pdata[k] = list_at(usual, 0);
        }
    Expr *value = merge_at(roller->builder, index, NULL, items);
    while (count--)
        value = ir_select(exceptions[count][0], exceptions[count][1], value);
    return value;
}

static Expr *joined(const Expr *like, Expr *left, Expr *right) {
    return ir_intern((Expr){like->op, like->type, 2, (Expr *[]){left, right}, .ref = like->ref});
}

static Expr *maximum_in_loop(Roller *roller, const Expr *like, Expr *start, const List *class) {
    Expr *ends[] = {ir_i32(0), ir_i32(list_length(class))};
    Expr *counter = ir_intern((Expr){OP_COUNTER, KOSHI_I32, 2, ends, .integer = OWN_LEVEL, .ref = "k"});
    Expr *state = ir_intern((Expr){OP_STATE, like->type, .integer = OWN_LEVEL, .ref = "largest"});
    Expr *next = joined(like, state, merge_at(roller->builder, counter, NULL, class));
    Expr *loop =
        ir_intern((Expr){OP_LOOP, KOSHI_BOOL, 4, (Expr *[]){ends[0], ends[1], ir_array(1, &start), ir_array(1, &next)},
                         .integer = OWN_LEVEL});
    return ir_intern((Expr){OP_RESULT, like->type, 1, .args = &loop});
}

// The check that a field can hold its values takes the largest of their magnitudes, which no order changes.
static Expr *roll_maximum(Roller *roller, Expr *chain) {
    List *items = list_new();
    Expr *value = chain;
    for (; value->op == chain->op && value->ref == chain->ref && value->args[1]->op == OP_ABS; value = value->args[0])
        list_add(items, value->args[1]);
    if (list_length(items) <= MOST_UNROLLED)
        return NULL;
    if (chain->loops || list_length(ir_find(chain, OP_LOOP)))
        return chain;
    EACH (List, class, classes_of(roller, items)) {
        if (list_length(class) >= SHORTEST_LOOP)
            value = maximum_in_loop(roller, chain, value, class);
        EACH (Expr, item, list_length(class) < SHORTEST_LOOP ? class : NULL)
            value = joined(chain, value, item);
    }
    return value;
}

static Expr *roll_value(Rewriter *values, Expr *expr) {
    if (expr->op == OP_PICK)
        return roll_pick(values->data, expr);
    bool maximum =
        expr->op == OP_MATH ? expr->ref == math_function("fmax") : expr->op == OP_MAX && type_is_int(expr->type);
    return maximum ? roll_maximum(values->data, expr) : NULL;
}

// Gives the loop's body, and the one item that stands for the class there.
static List *loop_over(Roller *roller, List *block, const List *class, bool moves_common, Expr **item) {
    List *own = list_new();
    Stmt *loop = stmt_for(own, "k", ir_i32(0), ir_i32(list_length(class)), NULL);
    loop->hint = HINT_ROLLED;
    *item = merge_at(roller->builder, ir_symbol(loop->symbol), moves_common ? block : NULL, class);
    list_add(block, loop);
    return loop->body;
}

// Its stores may come in any order if they go to arrays that it does not read.
static bool can_roll(const Stmt *set, const List *targets) {
    if (list_length(targets) <= MOST_UNROLLED)
        return false;
    Map *written = map_new();
    EACH (Expr, target, targets) {
        if (target->op != OP_ELEMENT || target->integer)
            return false;
        map_put(written, target->ref, target);
    }
    EACH (Expr, load, ir_find(set->value, OP_ELEMENT))
        if (map_get(written, load->ref))
            return false;
    return true;
}

static void roll_set(Roller *roller, List *block, const Stmt *set) {
    List *targets = ir_leaves(set->target), *values = ir_leaves(set->value), *pairs = list_new();
    for (int k = 0; k < list_length(targets); k++)
        list_add(pairs, IR_ARRAY(list_at(targets, k), list_at(values, k)));
    List *rest = list_new();
    EACH (List, class, classes_of(roller, pairs)) {
        Expr *pair;
        if (list_length(class) < SHORTEST_LOOP) {
            list_extend(rest, class);
            continue;
        }
        List *body = loop_over(roller, block, class, true, &pair);
        stmt_set(body, pair->args[0], pair->args[1]);
    }
    if (list_length(rest))
        stmt_set(block, arguments_at(ir_array_of(rest), 0), arguments_at(ir_array_of(rest), 1));
}

// The terms of a greatest int, each under the conditions that guard it.
static void add_terms(List *terms, Map *seen, Expr *guard, Expr *value) {
    if (!g_hash_table_add(seen, IR_ARRAY(guard, value)))
        return;
    if (value->op == OP_MAX) {
        add_terms(terms, seen, guard, value->args[0]);
        add_terms(terms, seen, guard, value->args[1]);
    } else if (value->op == OP_SELECT && value->args[1]->op == OP_MAX && ir_is(value->args[2], 0)) {
        add_terms(terms, seen, both(guard, value->args[0]), value->args[1]);
    } else {
        list_add(terms, ir_select(guard, value, ir_i32(0)));
    }
}

// A wide assignment may have a fault for each element. False, with nothing added, for any other statement.
static bool roll_faults(Roller *roller, List *block, const Stmt *set) {
    Expr *fault = set->target;
    if (set->kind != STMT_SET || fault->type != KOSHI_I32 || set->value->op != OP_MAX || set->value->args[0] != fault ||
        !text_equal(fault->symbol->name, "fault"))
        return false;
    List *terms = list_new();
    add_terms(terms, map_new(), ir_bool(true), set->value->args[1]);
    if (list_length(terms) <= MOST_UNROLLED)
        return false;
    Expr *rest = fault;
    EACH (List, class, classes_of(roller, terms)) {
        EACH (Expr, term, list_length(class) < SHORTEST_LOOP ? class : NULL)
            rest = greater(rest, term);
        if (list_length(class) < SHORTEST_LOOP)
            continue;
        Expr *term;
        List *body = loop_over(roller, block, class, true, &term);
        stmt_set(body, fault, greater(fault, term));
    }
    if (rest != fault)
        stmt_set(block, fault, rest);
    return true;
}

// The calls from `first` on that have its shape. They keep their order, and nothing moves out of their loop.
static List *like_calls(Roller *roller, const List *block, int first) {
    List *calls = list_new();
    for (int k = first; k < list_length(block); k++) {
        const Stmt *stmt = list_at(block, k);
        if (stmt->kind != STMT_DO ||
            (k > first && ir_rewrite(&roller->shapes, stmt->value) != ir_rewrite(&roller->shapes, list_at(calls, 0))))
            break;
        list_add(calls, stmt->value);
    }
    return calls;
}

static void roll_statements(Roller *roller, List *block) {
    List *rolled = list_new();
    for (int k = 0; k < list_length(block); k++) {
        Stmt *stmt = list_at(block, k);
        List *calls = like_calls(roller, block, k);
        if (stmt->kind == STMT_SET)
            stmt->value = ir_rewrite(&roller->values, stmt->value);
        if (list_length(calls) > MOST_UNROLLED) {
            Expr *call;
            List *body = loop_over(roller, rolled, calls, false, &call);
            stmt_do(body, call);
            k += list_length(calls) - 1;
        } else if (stmt->kind == STMT_SET && can_roll(stmt, ir_leaves(stmt->target))) {
            roll_set(roller, rolled, stmt);
        } else if (!roll_faults(roller, rolled, stmt)) {
            list_add(rolled, stmt);
        }
        if (stmt->body)
            roll_statements(roller, stmt->body);
        if (stmt->otherwise)
            roll_statements(roller, stmt->otherwise);
    }
    list_truncate(block, 0);
    list_extend(block, rolled);
}

void roll_block(Builder *builder, List *block) {
    Roller roller = {builder, {.visit = blank_numbers}, {.visit = roll_value, .data = &roller, .exact = true}};
    roll_statements(&roller, block);
}
