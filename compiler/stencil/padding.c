// The padding around a field holds zeros, so a load from memory needs no test for a rule that gives zero. A row's
// last vector may run into the padding, so a field with such a rule there has those zeros put back.
#include "stencil/schedules.h"

enum { X_HIGH = 1 };

typedef struct {
    const Stage *stage;
    const Schedule *schedule;
    List *anchored;
} Reader;

bool keeps_zeros_after_rows(const Field *field) {
    const Expr *rule = field->rules[X_HIGH];
    for (int element = 0; rule && element < rule->count; element++)
        if (rule->args[element] == ir_constant(rule->args[element]->type, 0))
            return true;
    return false;
}

// Later steps of a pass read an assigned field from their rings, and a field that slides runs over its padding.
static bool is_padded(const Reader *reader, const Expr *load, int side) {
    const Field *field = load->ref;
    return is_models_own(field) && !stage_source(reader->stage, load)->update &&
           (side != X_HIGH || keeps_zeros_after_rows(field)) &&
           (!field->assigned || (reader->schedule->steps == 1 && !may_slide(field, reader->schedule)));
}

static bool is_zero_near(const Reader *reader, const Expr *value, const Expr *near) {
    int side = (int)near->integer;
    switch (value->op) {
    case OP_CONST: return value == ir_constant(value->type, 0);
    case OP_SELECT: return is_zero_near(reader, value->args[1], near) && is_zero_near(reader, value->args[2], near);
    case OP_LOAD:
        return value->offset[side / 2] * (side % 2 ? 1 : -1) >= near->offset[0] && is_padded(reader, value, side);
    default: return false;
    }
}

static Expr *drop_test(Rewriter *rewriter, Expr *expr) {
    if (expr->op != OP_SELECT)
        return NULL;
    const Reader *reader = rewriter->data;
    Expr *near = expr->args[0], *rule = expr->args[1], *inside = expr->args[2];
    if (near->op != OP_NEAR || rule != ir_constant(rule->type, 0) || !is_zero_near(reader, inside, near))
        return NULL;
    EACH (Expr, load, ir_find(inside, OP_LOAD))
        list_add(reader->anchored, load->ref);
    return ir_rewrite(rewriter, inside);
}

void read_zeros_from_padding(Pass *pass, const Schedule *schedule) {
    EACH (Stage, stage, pass->stages) {
        const Update *update = stage->update;
        Rewriter rewriter = {.visit = drop_test, .data = &(Reader){stage, schedule, pass->anchored}, .exact = true};
        CellCode code = {ir_rewrite(&rewriter, update->code.values), ir_rewrite(&rewriter, update->code.fault)};
        stage->update = update_new(update->field, update->stencil, update->starts_call, code);
    }
    pass_find_edges(pass);
}
