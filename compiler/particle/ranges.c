// Widens the bounds of each int variable until they hold all that is assigned to it.
#include "particle/ranges.h"

#include "kernel/split.h"

#include <math.h>

// A bound that still grows after this many passes is taken to grow for ever.
enum { PATIENCE = 8 };

struct Ranges {
    Type real;
    Map *symbols;
    Rewriter rewriter;
};

// Every int starts as 0, as its declaration leaves it.
Symbol *ranged_symbol(Ranges *ranges, const Symbol *symbol) {
    if (!map_get(ranges->symbols, symbol)) {
        Symbol *ranged = arena_copy(symbol, sizeof *symbol);
        ranged->type = narrowed_type(symbol->type, ranges->real);
        ranged->bounded = type_is_int(symbol->type);
        map_put(ranges->symbols, symbol, ranged);
    }
    return map_get(ranges->symbols, symbol);
}

static Expr *decide_comparison(Expr *expr) {
    if (expr->op < OP_LESS || expr->op > OP_NOT_EQUAL || !type_is_int(expr->args[0]->type))
        return expr;
    const Expr *a = expr->args[0], *b = expr->args[1];
    bool less = a != b && a->low < b->high, equal = a->low <= b->high && b->low <= a->high,
         more = a != b && a->high > b->low;
    bool if_less = expr->op <= OP_LESS_EQUAL || expr->op == OP_NOT_EQUAL;
    bool if_equal = expr->op == OP_LESS_EQUAL || expr->op == OP_GREATER_EQUAL || expr->op == OP_EQUAL;
    bool if_more = expr->op == OP_GREATER || expr->op == OP_GREATER_EQUAL || expr->op == OP_NOT_EQUAL;
    bool may_hold = (less && if_less) || (equal && if_equal) || (more && if_more);
    bool may_fail = (less && !if_less) || (equal && !if_equal) || (more && !if_more);
    return may_hold == may_fail ? expr : ir_bool(may_hold);
}

static Expr *bind_node(Rewriter *rewriter, Expr *expr) {
    if (expr->op == OP_GUARDED)
        return ir_rewrite(rewriter, expr->args[0]);
    if (expr->constant)
        return expr;
    if (expr->op == OP_SYMBOL && expr->symbol->kind == SYMBOL_LOCAL)
        return ir_intern((Expr){OP_SYMBOL, expr->type, .ref = ranged_symbol(rewriter->data, expr->ref)});
    return decide_comparison(ir_rewrite_arguments(rewriter, expr));
}

Expr *with_ranges(Ranges *ranges, Expr *expr) {
    return ir_rewrite(&ranges->rewriter, expr);
}

// Nodes keep the bounds that they were made with, so wider bounds need a new symbol.
static bool widen_to(Ranges *ranges, const Symbol *symbol, Expr *value, bool for_ever) {
    if (!type_is_int(symbol->type))
        return false;
    Symbol wider = *ranged_symbol(ranges, symbol);
    value = with_ranges(ranges, value);
    if (value->low >= wider.low && value->high <= wider.high)
        return false;
    wider.low = value->low < wider.low ? (for_ever ? -INFINITY : value->low) : wider.low;
    wider.high = value->high > wider.high ? (for_ever ? INFINITY : value->high) : wider.high;
    map_put(ranges->symbols, symbol, arena_copy(&wider, sizeof wider));
    ranges->rewriter.memo = NULL;
    return true;
}

static bool widen_for(Ranges *ranges, const Stmt *stmt, bool for_ever) {
    bool grew = false;
    if (stmt->kind == STMT_DEFINE || stmt->kind == STMT_FOR)
        grew = widen_to(ranges, stmt->symbol, stmt->value, for_ever);
    if (stmt->kind == STMT_FOR)
        grew |= widen_to(ranges, stmt->symbol, ir_plus(stmt->limit, -1), for_ever);
    List *targets = stmt->kind == STMT_SET ? ir_leaves(stmt->target) : NULL,
         *values = targets ? ir_leaves(stmt->value) : NULL;
    for (int k = 0; k < list_length(targets); k++)
        grew |= widen_to(ranges, ((const Expr *)list_at(targets, k))->ref, list_at(values, k), for_ever);
    return grew;
}

Ranges *find_ranges(const List *statements, Type real) {
    Ranges *ranges = NEW(Ranges, real, .symbols = map_new());
    ranges->rewriter = (Rewriter){.visit = bind_node, .data = ranges};
    List *all = stmt_all(statements);
    for (int pass = 0, grew = true; grew; pass++) {
        grew = false;
        EACH (Stmt, stmt, all)
            grew |= widen_for(ranges, stmt, pass >= PATIENCE);
    }
    return ranges;
}
