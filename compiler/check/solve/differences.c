// Writes a sum such as u@1 + u@-1 - 2 * u in differences, as (u@1 - u) + (u@-1 - u). Those are exact for a smooth
// field. The first form rounds the values' common part, and on a fine grid the solver would magnify that into a large,
// smooth error.
#include "check/solve/solving.h"
#include "ir/algebra.h"
#include "ir/order.h"

enum { MOST_ADDENDS = 128 };

typedef struct {
    Expr *value;
    double weight;
} Addend;

// A refined grid knows a divergence by its node, so that must stay whole.
static const List *divergences_like(Checker *checker, Expr *value) {
    return checker->model->refinement ? map_get(checker->divergences, unshifted(checker->unshifted, value)) : NULL;
}

static bool is_sum(const Expr *value) {
    return value->type == TYPE_REAL && (value->op == OP_ADD || value->op == OP_SUBTRACT);
}

static bool collect_addends(Checker *checker, List *addends, Expr *value, double weight);

// False if the sum is too long.
static bool collect_operands(Checker *checker, List *addends, const Expr *sum, double weight) {
    return collect_addends(checker, addends, sum->args[0], weight) &&
           collect_addends(checker, addends, sum->args[1], sum->op == OP_ADD ? weight : -weight);
}

static bool collect_addends(Checker *checker, List *addends, Expr *value, double weight) {
    if (is_sum(value) && !divergences_like(checker, value))
        return collect_operands(checker, addends, value, weight);
    if (value->op == OP_NEGATE)
        return collect_addends(checker, addends, value->args[0], -weight);
    for (int k = 0; value->op == OP_MULTIPLY && k < 2; k++)
        if (value->args[k]->op == OP_CONST && value->args[1 - k]->op == OP_LOAD)
            return collect_addends(checker, addends, value->args[1 - k], weight * value->args[k]->real);
    list_add(addends, NEW(Addend, value, weight));
    return list_length(addends) <= MOST_ADDENDS;
}

static bool is_shift_of(const Expr *value, const Expr *load) {
    return value->op == OP_LOAD && value->ref == load->ref && value->integer == load->integer;
}

// A load in the cell itself, whose weights in all cells cancel.
static Expr *find_centre(const List *addends) {
    EACH (Addend, centre, addends) {
        double sum = 0, size = 0, count = 0;
        EACH (Addend, addend, centre->value->op == OP_LOAD && !is_shifted(centre->value) ? addends : NULL)
            if (is_shift_of(addend->value, centre->value)) {
                sum += addend->weight;
                size += fabs(addend->weight);
                count++;
            }
        if (count > 2 && fabs(sum) <= 1e-14 * size)
            return centre->value;
    }
    return NULL;
}

static Expr *with_addend(Expr *sum, double weight, Expr *value) {
    return sum ? plus(sum, times(ir_real(weight), value)) : times(ir_real(weight), value);
}

static Expr *as_differences(Rewriter *rewriter, Expr *expr) {
    List *addends = list_new();
    Expr *centre = is_sum(expr) && collect_operands(rewriter->data, addends, expr, 1) ? find_centre(addends) : NULL;
    Expr *sum = NULL, *rest = NULL;
    EACH (Addend, addend, centre ? addends : NULL)
        if (!is_shift_of(addend->value, centre))
            rest = with_addend(rest, addend->weight, ir_rewrite(rewriter, addend->value));
        else if (addend->value != centre)
            sum = with_addend(sum, addend->weight, minus(addend->value, centre));
    return !sum ? ir_rewrite_arguments(rewriter, expr) : rest ? plus(sum, rest) : sum;
}

static Expr *keeping_divergences(Rewriter *rewriter, Expr *expr) {
    const List *divergences = divergences_like(rewriter->data, expr);
    EACH (Divergence, divergence, divergences)
        if (divergence->value == expr) {
            Expr *value = as_differences(rewriter, expr);
            if (value != expr)
                note_divergence(rewriter->data, value, divergence->fluxes);
            return value;
        }
    return divergences ? expr : as_differences(rewriter, expr);
}

Expr *in_differences(Checker *checker, Expr *residual) {
    return ir_rewrite(&(Rewriter){.visit = keeping_divergences, .data = checker}, residual);
}
