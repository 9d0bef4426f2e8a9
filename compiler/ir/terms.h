// Like terms in sums.
#ifndef KOSHI_TERMS_H
#define KOSHI_TERMS_H

#include "ir/expr.h"

// Adds up, on the host, the factors of a term that a short sum has twice. In a mix of far points, such as
// (1 - u) * a + u * b, the factors are large and cancel.
Expr *with_like_terms_joined(Expr *sum);

#endif
