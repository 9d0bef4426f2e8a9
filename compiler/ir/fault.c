// Run-time errors as values. Keeping them out of the expression itself lets a schedule compute cells twice, or
// outside the grid, and still report only the faults of real cells.
#include "ir/algebra.h"
#include "ir/array.h"

Expr *ir_either_fault(Expr *a, Expr *b) {
    return ir_is(a, 0) ? b : ir_is(b, 0) ? a : greater(a, b);
}

Expr *ir_fault_if(Expr *condition, Type type, Span span, const char *message) {
    // The place is part of a site's identity.
    Expr site = {OP_SITE,
                 type,
                 .integer = (intptr_t)span.source,
                 .ref = g_intern_string(message),
                 .offset = {(int)span.begin, (int)span.end},
                 .span = span};
    return ir_select(condition, ir_intern(site), ir_constant(type, 0));
}

static Expr *fault_if(Expr *condition, const Expr *where, const char *message) {
    return ir_fault_if(condition, TYPE_INT, where->span, message);
}

Expr *ir_cast_fault(const Expr *cast) {
    Expr *fits = is_below(ir_unary(OP_ABS, cast->args[0]), ir_real(0x1p63));
    return fault_if(ir_unary(OP_NOT, fits), cast, "this is NaN, infinite or too large for an int");
}

Expr *ir_own_fault(Expr *expr) {
    Expr *a = expr->args[0];
    if (expr->op == OP_CHECKED) {
        const char *message = text_format("this index is outside 0..%" G_GINT64_FORMAT, expr->integer);
        return fault_if(differs(a, expr), expr, message);
    }
    if (expr->op == OP_GUARDED)
        return fault_if(ir_unary(OP_NOT, expr->args[1]), expr, expr->ref);
    if ((expr->op == OP_QUOTIENT || expr->op == OP_MODULO) && expr->args[1]->low <= 0 && expr->args[1]->high >= 0)
        return fault_if(is_equal(expr->args[1], ir_int(0)), expr, "integer division by zero");
    if (expr->op == OP_CAST && type_is_real(a->type) && type_is_int(expr->type) &&
        !(a->varies & (VARIES_CELL | VARIES_STATE)))
        return ir_cast_fault(expr);
    return ir_int(0);
}

// The loop again, with one more state that remembers a fault of its body.
static Expr *loop_fault(Rewriter *rewriter, Expr *loop) {
    Expr *before =
        ir_either_fault(ir_either_fault(ir_rewrite(rewriter, loop->args[0]), ir_rewrite(rewriter, loop->args[1])),
                        ir_rewrite(rewriter, loop->args[2]));
    Expr *body = ir_rewrite(rewriter, loop->args[3]);
    if (ir_is(body, 0))
        return before;
    int which = loop->args[2]->count;
    Expr *state = ir_intern((Expr){OP_STATE, TYPE_INT, .integer = loop->integer, .offset = {which}, .ref = "fault"});
    List *first = ir_leaves(loop->args[2]), *next = ir_leaves(loop->args[3]);
    list_add(first, before);
    list_add(next, ir_either_fault(state, body));
    Expr watching = *loop;
    watching.args = (Expr *[]){loop->args[0], loop->args[1], ir_array_of(first), ir_array_of(next)};
    Expr *watched = ir_intern(watching);
    return ir_intern((Expr){OP_RESULT, TYPE_INT, 1, &watched, .integer = which});
}

typedef struct {
    FaultRule *rule;
    void *data;
} FaultSearch;

// By halves, so that a long array makes no deep expression.
static Expr *any_fault(Rewriter *rewriter, Expr **args, int count) {
    if (count == 1)
        return ir_rewrite(rewriter, args[0]);
    Expr *first = any_fault(rewriter, args, count / 2);
    return ir_either_fault(first, any_fault(rewriter, args + count / 2, count - count / 2));
}

static Expr *fault_of(Rewriter *rewriter, Expr *expr) {
    if (expr->count == 0 || expr->constant || expr->op == OP_COUNTER)
        return ir_int(0);
    if (expr->op == OP_LOOP)
        return loop_fault(rewriter, expr);
    Expr **args = expr->args, *fault = ir_rewrite(rewriter, args[0]);
    if (expr->op == OP_FORMULA) {
        Expr faults = *expr;
        faults.type = fault->type;
        faults.args = &fault;
        return fault->loops >> expr->integer ? ir_fold_array(OP_MAX, ir_intern(faults), "fault") : fault;
    }
    if (expr->op == OP_SELECT)
        return ir_either_fault(fault, ir_select(args[0], ir_rewrite(rewriter, args[1]), ir_rewrite(rewriter, args[2])));
    if (expr->op == OP_AND || expr->op == OP_OR) {
        Expr *goes_on = expr->op == OP_AND ? args[0] : ir_unary(OP_NOT, args[0]);
        return ir_either_fault(fault, ir_select(goes_on, ir_rewrite(rewriter, args[1]), ir_int(0)));
    }
    const FaultSearch *search = rewriter->data;
    return ir_either_fault(any_fault(rewriter, args, expr->count), search->rule(search->data, expr));
}

Expr *ir_fault_by(Expr *expr, FaultRule *rule, void *data) {
    return ir_rewrite(&(Rewriter){.visit = fault_of, .data = &(FaultSearch){rule, data}}, expr);
}

static Expr *usual_rule(void *unused, Expr *operation) {
    (void)unused;
    return ir_own_fault(operation);
}

Expr *ir_fault(Expr *expr) {
    return ir_fault_by(expr, usual_rule, NULL);
}
