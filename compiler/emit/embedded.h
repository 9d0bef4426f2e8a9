// Fixed code that lives in real files, and is built into the compiler.
#ifndef KOSHI_EMBEDDED_H
#define KOSHI_EMBEDDED_H

#define EMBED(name, path) extern const char(name)[];
#include "emit/embedded.def"
#undef EMBED

#endif
