// What the rest of the checker needs to know about paths, and about values that came from data files.
#ifndef KOSHI_CHECK_DATA_H
#define KOSHI_CHECK_DATA_H

#include "check/checker.h"

// An int from a table's column such as 007, 012, which keeps its spelling because it may be a name.
Expr *spelt_int(int64_t value, const char *spelling);
// The strings that such ints were read from. Any other value, or NULL, comes back unchanged.
Expr *as_written(Expr *value);
// A var of the run block has one type. It takes such a cell as a string, unless some use of it could need an int.
Expr *first_value_of_var(Checker *checker, const Node *declaration, Expr *value);

// What a `read` gives in a cell. It is a fault where the file has nothing, but only if the cell uses it.
Expr *value_of_input(const Input *input, Span span);
// Leaves it to the runtime's reader, which can say more, to refuse a file that every cell of this value needs.
Expr *settle_reads(Checker *checker, Expr *value);

// Refuses a path in which a backslash has made a newline or a tab. A NULL path passes.
bool check_escapes(Checker *checker, Span span, Expr *path);

#endif
