// An initial value is computed in double. Where it is then rounded to fewer bits, its slowest functions take quicker
// forms, which are as accurate but may differ in the double's last bit.
#include "kernel/overflow.h"

static Expr *pair_call(Rewriter *rewriter, Expr *expr) {
    if (expr->type != KOSHI_F64 || !CALLS(expr, "atan", "atan2", "log"))
        return NULL;
    Expr *args[2];
    for (int k = 0; k < expr->count; k++)
        args[k] = ir_rewrite(rewriter, expr->args[k]);
    HelperId helper = CALLS(expr, "log") ? HELPER_PAIRED_LOG
                      : expr->count == 1 ? HELPER_PAIRED_ATAN
                                         : HELPER_PAIRED_ATAN2;
    return ir_named(ir_call(KOSHI_F64, helper, expr->count, args), expr->name);
}

CellCode initial_value_in(const Field *field, CellCode code, Span span) {
    Rewriter pairing = {.visit = pair_call, .exact = true};
    code = stored_in(field, code, span);
    if (field->storage != KOSHI_F32 && field->storage != KOSHI_F16)
        return code;
    return (CellCode){ir_rewrite(&pairing, code.values), ir_rewrite(&pairing, code.fault)};
}
