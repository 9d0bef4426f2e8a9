// A planned program as the files of a build directory.
#ifndef KOSHI_EMIT_H
#define KOSHI_EMIT_H

#include "kernel/program.h"

typedef struct {
    const char *name, *text;
} EmittedFile;

// Where the generated Makefile finds Koshi.
typedef struct {
    const char *headers, *archive;
} RuntimePaths;

List *emit_program(const Program *program, RuntimePaths runtime);

#endif
