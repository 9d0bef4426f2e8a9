// What generated code calls a value. A label, unlike a name, has no say in whether the value gets a line of its own.
#ifndef KOSHI_LABEL_H
#define KOSHI_LABEL_H

#include "ir/expr.h"

// Calls the result of a function after that function, and each element after its index too, unless it has a name.
void label_result(Expr *result, const char *function);

// Hands the name or label of `original` on to what a rewrite made of it, `shift` cells away if that is not NULL.
Expr *label_like(Expr *rewritten, const Expr *original, const int shift[3]);

const char *label_stem(const Expr *expr);                       // as in flux_0
const char *label_text(const Expr *expr);                       // as in flux_0_xp1; NULL if it has no name or label
const char *load_name(const Expr *load);                        // as in f3_new_ym1
const char *offset_name(const char *noun, const int offset[3]); // as in cell_xm1_yp2

#endif
