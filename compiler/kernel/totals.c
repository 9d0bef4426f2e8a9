// Declares a work-item's totals, and adds to them.
#include "kernel/totals.h"

#include "koshi_helm.h"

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

const List *totals_of(Builder *builder, const Field *field) {
    builder->totals = builder->totals ? builder->totals : map_new();
    if (!map_get(builder->totals, field)) {
        List *totals = list_new();
        for (int element = 0; element < field_elements(field); element++)
            list_add(totals, declare_total(builder->head, total_kind(field->reduction->kind)));
        map_put(builder->totals, field, totals);
    }
    return map_get(builder->totals, field);
}

// Cells have no numbers here: the reduction's own kernel finds a cell that is not finite.
void add_to_totals(Builder *builder, List *block, const Field *field, Expr *values) {
    Expr *held = ir_symbol(stmt_declare(block, "value", values->type, values->count));
    stmt_set(block, held, values);
    for (int k = 0; k < values->count; k++)
        stmt_do(block, add_to_total(list_at(totals_of(builder, field), k), total_kind(field->reduction->kind),
                                    held->args[k], ir_int(0)));
}

void add_row_to_totals(Builder *builder, List *block, const Field *field, Expr *first, Expr *count) {
    HelperId adder = first->type == KOSHI_I32   ? HELPER_TOTAL_ADD_INT_ROW
                     : first->type == KOSHI_F32 ? HELPER_TOTAL_ADD_FLOAT_ROW
                                                : HELPER_TOTAL_ADD_DOUBLE_ROW;
    for (int k = 0; k < first->count; k++)
        stmt_do(block, IR_CALL(adder, list_at(totals_of(builder, field), k), total_kind(field->reduction->kind),
                               ir_address(first->args[k]), count, ir_int(0)));
}

void merge_in_group(Builder *builder, Expr *total, Expr *kind) {
    if (builder->kernel->group[0] * builder->kernel->group[1] == 1)
        return;
    Symbol *words = local_new("words", KOSHI_I32, KOSHI_GROUP_WORDS);
    stmt_add(builder->head, (Stmt){STMT_SHARE, .symbol = words, .text = "uint"});
    stmt_do(builder->body, IR_CALL(HELPER_TOTAL_MERGE_GROUP, total, kind, ir_address(ir_element(words, ir_i32(0)))));
}
