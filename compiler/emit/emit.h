// A planned program as the files of a build directory.
#ifndef KOSHI_EMIT_H
#define KOSHI_EMIT_H

#include "kernel/program.h"

typedef struct {
    const char *name, *text;
    size_t bytes; // of a file that is not text; else 0
} EmittedFile;

static inline size_t file_bytes(const EmittedFile *file) {
    return file->bytes ? file->bytes : strlen(file->text);
}

// Where the generated Makefile finds Koshi.
typedef struct {
    const char *headers, *archive;
} RuntimePaths;

List *emit_program(const Program *program, RuntimePaths runtime); // NULL after an error

// Comments quote the model's lines, so images and cached kernels are told apart by the rest of the text.
const char *without_comments(const char *kernels);

#endif
