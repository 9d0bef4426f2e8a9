// The literals of --set.
#ifndef KOSHI_LITERAL_H
#define KOSHI_LITERAL_H

#include "core/error.h"

// Reads a literal of this type and shape into `values`. Strings end up in `scratch`, which is as long as `text`.
bool koshi_literal_parse(const char *text, KoshiType type, const KoshiShape *shape, void *values, char *scratch,
                         KoshiError *error);

#endif
