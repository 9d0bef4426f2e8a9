// A GPU issues both sides of a short choice, such as a series for thin cells and an exponential for thick ones. So all
// of a segment's choices take their cheap sides, and one branch mends them if any should not have.
#include "ray/sweep.h"

enum { SPECIAL_COST = 10 }; // of a division

typedef struct {
    Expr *choice, *is_cheap, *cheap, *costly;
} Shortcut;

static int special_functions(Expr *expr) {
    int count = 0;
    EACH (Expr, node, ir_nodes(expr))
        count += node->op == OP_CALL || ir_own_cost(node) >= SPECIAL_COST;
    return count;
}

static Expr *assuming(Expr *choice, bool holds) {
    return with_replaced(choice, ir_leaves(choice->args[0]), ir_leaves(ir_bool(holds)));
}

// Only the outermost choices count, as an inner choice may not be reached at all.
static void add_shortcuts(List *found, Map *seen, Expr *expr) {
    if (expr->op == OP_LOOP || !g_hash_table_add(seen, expr))
        return;
    for (int k = 0; expr->op != OP_SELECT && k < expr->count; k++)
        add_shortcuts(found, seen, expr->args[k]);
    if (expr->op != OP_SELECT || !type_is_real(expr->type))
        return;
    Expr *test = expr->args[0], *sides[] = {assuming(expr, true), assuming(expr, false)};
    int anyway = special_functions(test);
    bool costly[2];
    for (int k = 0; k < 2; k++)
        costly[k] = special_functions(IR_ARRAY(test, sides[k])) > anyway;
    if (costly[0] != costly[1])
        list_add(found,
                 NEW(Shortcut, expr, costly[0] ? ir_unary(OP_NOT, test) : test, sides[costly[0]], sides[costly[1]]));
}

// What the tests look at is read again by both sides, and mostly by the rest too.
static Expr *define_tested(List *block, Expr *values, const List *shortcuts) {
    List *tested = list_new(), *constants = list_new();
    EACH (Shortcut, shortcut, shortcuts) {
        EACH (Expr, node, ir_nodes(shortcut->is_cheap))
            if (node->name && node->count && !node->loops && type_is_real(node->type) && !ir_is_array(node) &&
                node->op != OP_LOOP && list_find(tested, node) < 0) {
                Expr *constant = stmt_define(block, node->name, with_replaced(node, tested, constants));
                list_add(tested, node);
                list_add(constants, constant);
            }
    }
    return with_replaced(values, tested, constants);
}

static List *shortcuts_in(Expr *values) {
    List *found = list_new();
    add_shortcuts(found, map_new(), values);
    return found;
}

static bool spares_work(Expr *values, const List *shortcuts) {
    List *choices = list_new(), *cheap = list_new();
    EACH (Shortcut, shortcut, shortcuts) {
        list_add(choices, shortcut->choice);
        list_add(cheap, shortcut->cheap);
    }
    return special_functions(with_replaced(values, choices, cheap)) < special_functions(values);
}

Expr *take_shortcuts(List *block, Expr *values) {
    if (!spares_work(values, shortcuts_in(values)))
        return values;
    values = define_tested(block, values, shortcuts_in(values));
    List *choices = list_new(), *variables = list_new(), *cheap = list_new(), *mended = list_new();
    Expr *all_cheap = ir_bool(true);
    Map *tests = map_new();
    EACH (Shortcut, shortcut, shortcuts_in(values)) {
        const Expr *choice = shortcut->choice;
        Expr *variable = stmt_variable(block, label_text(choice) ? label_text(choice) : "choice", choice->type);
        list_add(choices, choice);
        list_add(variables, variable);
        list_add(cheap, shortcut->cheap);
        list_add(mended, ir_select(shortcut->is_cheap, variable, shortcut->costly));
        if (g_hash_table_add(tests, shortcut->is_cheap))
            all_cheap = ir_binary(OP_AND, all_cheap, shortcut->is_cheap);
    }
    stmt_set(block, ir_array_of(variables), ir_array_of(cheap));
    stmt_set(stmt_if(block, ir_unary(OP_NOT, all_cheap))->body, ir_array_of(variables), ir_array_of(mended));
    return with_replaced(values, choices, variables);
}
