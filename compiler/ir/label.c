// Derives the labels of values, and the names that they print as.
#include "ir/label.h"

#include "ir/model.h"

typedef struct Label {
    const char *stem;
    int offset[3];
} Label;

void label_result(Expr *result, const char *function) {
    if (result->name || result->constant || !result->count)
        return;
    result->label = NEW(Label, .stem = function);
    for (int k = 0; ir_is_array(result) && k < result->count; k++)
        label_result(result->args[k], result->op == OP_ARRAY ? text_format("%s_%d", function, k) : function);
}

static const char *load_stem(const Expr *load) {
    const Field *field = load->ref;
    const char *element = field->shape.rank ? text_format("%d", (int)load->integer) : "";
    return text_format("%s%s%s", field->name, element, load->primed && field->role != FIELD_SHARED ? "_new" : "");
}

Expr *label_like(Expr *rewritten, const Expr *original, const int shift[3]) {
    bool is_taken = rewritten->label || (rewritten->name && rewritten->name != original->name);
    if (rewritten == original || !rewritten->count || rewritten->constant || is_taken)
        return rewritten;
    Label label = original->label ? *original->label : (Label){.stem = original->name};
    if (original->op == OP_LOAD)
        label = (Label){load_stem(original), {original->offset[0], original->offset[1], original->offset[2]}};
    for (int axis = 0; shift && axis < 3; axis++)
        label.offset[axis] += shift[axis];
    if (label.stem)
        rewritten->label = original->label && !shift ? original->label : arena_copy(&label, sizeof label);
    return rewritten;
}

const char *label_stem(const Expr *expr) {
    return expr->label ? expr->label->stem : expr->name;
}

const char *label_text(const Expr *expr) {
    return expr->label ? offset_name(expr->label->stem, expr->label->offset) : expr->name;
}

const char *load_name(const Expr *load) {
    return offset_name(load_stem(load), load->offset);
}

const char *offset_name(const char *noun, const int offset[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (offset[axis])
            noun = text_format("%s_%s%c%d", noun, axis_names[axis], offset[axis] < 0 ? 'm' : 'p', abs(offset[axis]));
    return noun;
}
