// A `read` on a side of a choice that a cell does not take must do no harm. So the reader marks the cells for which a
// file has nothing, and using such a cell is a fault.
#include "check/values/data.h"
#include "ir/algebra.h"

#include <math.h>

static Expr *guarded_samples(const Input *input, const Field *field, Span span) {
    const char *file =
        input->path->op == OP_CONST ? text_format("the file %s", (const char *)input->path->ref) : "the file";
    Expr *samples = field_value(field, false);
    // The runtime goes on to name the cell.
    const char *outside = text_format("this reads outside %s", file);
    const char *hole = text_format("this needs a stand-in, as in read(..., missing = 0), since %s has no value", file);
    Expr *is_inside = differs(samples, ir_real(-INFINITY));
    Expr *value =
        input->outside ? ir_select(is_inside, samples, input->outside) : ir_guarded(samples, is_inside, outside, span);
    return input->missing ? value : ir_guarded(value, is_equal(samples, samples), hole, span);
}

// Either frame may be the earlier. The blend is exact at both.
Expr *value_of_input(const Input *input, Span span) {
    Expr *even = guarded_samples(input, input->field, span);
    if (!input->time)
        return even;
    Expr *const *held = ir_symbol(input->frame_times)->args;
    Expr *share = over(minus(input->time, held[0]), minus(held[1], held[0]));
    share = ir_named(lesser(greater(share, ir_real(0)), ir_real(1)), "odd_share");
    return plus(times(minus(ir_real(1), share), even), times(share, guarded_samples(input, input->odd_frame, span)));
}

static Input *input_of(const Checker *checker, const Expr *load) {
    return load->op == OP_LOAD && load->field->role == FIELD_SAMPLES ? map_get(checker->inputs, load->ref) : NULL;
}

// Both sides need it, or else the side that params choose does.
static Expr *needed_by_choice(Expr *condition, Expr *then, Expr *otherwise) {
    bool is_known =
        !(condition->varies & ~(unsigned)VARIES_PARAM) && !condition->loops && ir_is(ir_fault(condition), 0);
    return is_known ? ir_select(condition, then, otherwise) : both(then, otherwise);
}

// The condition on params under which every cell of an expression uses one field.
static Expr *need_of(Rewriter *rewriter, Expr *expr) {
    Expr **args = expr->args, *no = ir_bool(false);
    if (expr->count == 0 || !(expr->varies & VARIES_DATA) || expr->op == OP_LOOP)
        return ir_bool(expr->op == OP_LOAD && expr->ref == rewriter->data);
    Expr *need = ir_rewrite(rewriter, args[0]);
    if (expr->op == OP_SELECT)
        return either(need, needed_by_choice(args[0], ir_rewrite(rewriter, args[1]), ir_rewrite(rewriter, args[2])));
    if (expr->op == OP_AND || expr->op == OP_OR) {
        Expr *second = ir_rewrite(rewriter, args[1]);
        return either(need, expr->op == OP_AND ? needed_by_choice(args[0], second, no)
                                               : needed_by_choice(args[0], no, second));
    }
    for (int k = 1; k < expr->count; k++)
        need = either(need, ir_rewrite(rewriter, args[k]));
    return need;
}

static Expr *drop_needless_guard(Rewriter *rewriter, Expr *expr) {
    Expr *samples = expr;
    while (samples->op == OP_GUARDED)
        samples = samples->args[0];
    const Input *input = input_of(rewriter->data, samples);
    return input && ir_is(input->optional, false) ? samples : NULL;
}

Expr *settle_reads(Checker *checker, Expr *value) {
    bool reads = false;
    EACH (Expr, load, ir_find(value, OP_LOAD)) {
        Input *input = input_of(checker, load);
        if (!input || input->outside || input->time)
            continue;
        Expr *need = ir_rewrite(&(Rewriter){.visit = need_of, .data = input->field}, value);
        input->optional = both(input->optional, ir_unary(OP_NOT, need));
        reads = true;
    }
    return reads ? ir_rewrite(&(Rewriter){.visit = drop_needless_guard, .data = checker}, value) : value;
}
