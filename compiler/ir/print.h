// The IR as text, for people who work on the compiler. A value that is used twice gets a number, as in %3.
#ifndef KOSHI_PRINT_H
#define KOSHI_PRINT_H

#include "ir/stmt.h"

const char *ir_type_name(Type type);
const char *ir_op_name(Op op);
void ir_print_value(GString *out, const char *label, Expr *value);
void ir_print_block(GString *out, const List *block);

#endif
