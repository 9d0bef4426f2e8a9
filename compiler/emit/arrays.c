// Arrays on the host: where their scalars lie, and the loops that store them.
#include "emit/host.h"
#include "ir/array.h"

enum { SHORTEST_COPY = 9 };

// The first of the scalars, if they are all neighbours in one variable.
static Expr *first_of_stretch(Expr *value) {
    Expr *first = ir_first(value);
    if (value->op == OP_SYMBOL || value->is_long)
        return value == first || (ir_is_view(value) && first->op == OP_ELEMENT) ? first : NULL;
    List *leaves = ir_leaves(value);
    for (int k = 0; k < list_length(leaves); k++) {
        const Expr *leaf = list_at(leaves, k);
        if (leaf->op != OP_ELEMENT || leaf->ref != first->ref || leaf->args[0]->op != OP_CONST ||
            leaf->args[0]->integer != first->args[0]->integer + k)
            return NULL;
    }
    return first;
}

static void print_copy(Printer *printer, const char *place, Expr *value) {
    const char *source = array_pointer(printer, value);
    print_line(printer, "memmove(%s, %s, %d * sizeof(%s));", place, source, (int)ir_size(value),
               type_name(printer, value->type));
}

static const char *index_sum(const char *index, const char *term) {
    return text_equal(index, "0") ? term : text_equal(term, "0") ? index : text_format("%s + %s", index, term);
}

static void print_stores(Printer *printer, const char *array, const char *index, Expr *value) {
    int stride = ir_is_array(value) ? (int)ir_size(value->args[0]) : 0;
    if (value->op == OP_DATA || (stride && is_defined(printer, value))) {
        print_copy(printer, text_format("&%s[%s]", array, index), value);
    } else if (value->op == OP_FORMULA) {
        const char *counter = open_formula(printer, value);
        print_stores(printer, array, index_sum(index, stride > 1 ? text_format("%d * %s", stride, counter) : counter),
                     value->args[0]);
        end_values(printer);
        close_block(printer, "");
    } else if (value->op == OP_ARRAY) {
        for (int k = 0; k < value->count; k++)
            print_stores(printer, array, index_sum(index, text_format("%d", k * stride)), value->args[k]);
    } else {
        const char *text = value_text(printer, value, CHOICE);
        print_line(printer, "%s[%s] = %s;", array, index, text);
    }
}

// What is too long for the stack is a member of the state.
const char *store_long_array(Printer *printer, Expr *value, const char *wanted) {
    const Host *host = printer->data;
    bool on_stack = ir_size(value) <= LONGEST_PICKED;
    Printer *home = on_stack ? printer : host->state;
    const char *name = namer_claim(home->namer, wanted);
    print_line(home, "%s %s[%d];", type_name(printer, value->type), name, (int)ir_size(value));
    name = on_stack ? name : text_format("m->%s", name);
    print_stores(printer, name, "0", value);
    return name;
}

const char *array_pointer(Printer *printer, Expr *value) {
    Expr *first = first_of_stretch(value);
    if (first)
        return text_format("&%s", place_text(printer, first));
    if (value->constant && ir_size(value) >= SHORTEST_COPY)
        return constant_table(printer, ir_flat(value));
    if (value->is_long)
        return value_text(printer, value, ATOM);
    List *leaves = ir_leaves(value);
    return text_format("(%s[]){%s}", type_name(printer, value->type),
                       list_text(printer, (Expr **)leaves->pdata, list_length(leaves)));
}

bool print_array_assignment(Printer *printer, Expr *target, Expr *value) {
    Expr *first = ir_size(target) >= SHORTEST_COPY ? first_of_stretch(target) : NULL;
    if (!first)
        return false;
    begin_values(printer, IR_ARRAY(value, first->args[0]));
    if (value->is_long && !value->constant && !first_of_stretch(value) && !ir_reads(value, target))
        print_stores(printer, symbol_name(printer, first->ref), value_text(printer, first->args[0], SUM), value);
    else
        print_copy(printer, array_pointer(printer, target), value);
    end_values(printer);
    return true;
}
