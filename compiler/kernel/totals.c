// Declares a work-item's totals, and adds to them.
#include "kernel/totals.h"

Expr *total_kind(QueryKind query) {
    return ir_member((Member[]){TOTAL_SUM, TOTAL_MIN, TOTAL_MAX}[query]);
}

Expr *declare_total(List *block, Expr *kind) {
    Symbol *total = local_new("total", KOSHI_RECORD, 0);
    Expr *address = ir_address(ir_symbol(total));
    stmt_add(block, (Stmt){STMT_DECLARE, .symbol = total, .text = "KoshiTotal"});
    stmt_do(block, IR_CALL(HELPER_TOTAL_CLEAR, address, kind));
    return address;
}

Expr *add_to_total(Expr *total, Expr *kind, Expr *value, Expr *cell_number) {
    if (value->type == KOSHI_I32)
        return IR_CALL(HELPER_TOTAL_ADD_INT, total, kind, value);
    HelperId adder = value->type == KOSHI_F32 ? HELPER_TOTAL_ADD_FLOAT : HELPER_TOTAL_ADD_DOUBLE;
    return IR_CALL(adder, total, kind, value, cell_number);
}

// What a work-item keeps of one element: a KoshiTotal, or else a KoshiShare and its group's total.
typedef struct {
    Expr *own, *group;
} Running;

static Running *declare_share(List *block) {
    Symbol *share = local_new("share", KOSHI_RECORD, 0), *group = local_new("group_total", KOSHI_RECORD, 0);
    Running *running = NEW(Running, ir_address(ir_symbol(share)), ir_address(ir_symbol(group)));
    stmt_add(block, (Stmt){STMT_DECLARE, .symbol = share, .text = "KoshiShare"});
    stmt_do(block, IR_CALL(HELPER_SHARE_CLEAR, running->own));
    stmt_add(block, (Stmt){STMT_SHARE, .symbol = group, .text = "KoshiGridTotal"});
    stmt_do(block, IR_CALL(HELPER_GROUP_TOTAL_CLEAR, running->group));
    return running;
}

static const Running *running_total(Builder *builder, const Field *field, int element, bool by_rows) {
    Expr *key = field_load(field, element, NULL, false);
    builder->totals = builder->totals ? builder->totals : map_new();
    if (!map_get(builder->totals, key))
        map_put(builder->totals, key,
                by_rows ? NEW(Running, .own = declare_total(builder->head, total_kind(field->reduction->kind)))
                        : declare_share(builder->head));
    return map_get(builder->totals, key);
}

void add_to_totals(Builder *builder, List *block, const Field *field, Expr *values) {
    HelperId adder = values->type == KOSHI_I32   ? HELPER_SHARE_ADD_INT
                     : values->type == KOSHI_F32 ? HELPER_SHARE_ADD_FLOAT
                                                 : HELPER_SHARE_ADD_DOUBLE;
    if (values->count > 1) { // so that they share their terms
        Expr *held = ir_symbol(stmt_declare(block, "value", values->type, values->count));
        stmt_set(block, held, values);
        values = held;
    }
    for (int k = 0; k < values->count; k++) {
        const Running *running = running_total(builder, field, k, false);
        stmt_do(block,
                IR_CALL(adder, running->own, total_kind(field->reduction->kind), running->group, values->args[k]));
    }
}

// Cells have no numbers here: the reduction's own kernel finds a cell that is not finite.
void add_row_to_totals(Builder *builder, List *block, const Field *field, Expr *first, Expr *count) {
    HelperId adder = first->type == KOSHI_I32   ? HELPER_TOTAL_ADD_INT_ROW
                     : first->type == KOSHI_F32 ? HELPER_TOTAL_ADD_FLOAT_ROW
                                                : HELPER_TOTAL_ADD_DOUBLE_ROW;
    for (int k = 0; k < first->count; k++)
        stmt_do(block, IR_CALL(adder, running_total(builder, field, k, true)->own, total_kind(field->reduction->kind),
                               ir_address(first->args[k]), count, ir_int(0)));
}

Expr *total_of_group(Builder *builder, List *first, const Field *field, int element) {
    const Running *running = running_total(builder, field, element, false);
    if (!running->group)
        return running->own;
    Expr *kind = total_kind(field->reduction->kind), *of_doubles = ir_bool(field->storage == KOSHI_F64);
    stmt_do(builder->body, IR_CALL(HELPER_SHARE_LEAVE, running->own, kind, running->group,
                                   ir_bool(field->storage == KOSHI_I32), of_doubles));
    Expr *total = declare_total(first, kind);
    stmt_do(first, IR_CALL(HELPER_TOTAL_OF_GROUP, total, kind, running->group, of_doubles));
    return total;
}
