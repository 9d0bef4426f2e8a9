// The kernel that makes many of a refined grid's small launches as one, and the kernels whose work it can do.
#ifndef KOSHI_EMIT_SEQUENCE_H
#define KOSHI_EMIT_SEQUENCE_H

#include "emit/printer.h"

int sequence_bytes(const Program *program); // 0 if the program has no sequences
bool is_sequenced(const Program *program, const Kernel *kernel);

// Prints a function with these parameters for the kernel's body, and then the kernel, which calls it.
void print_sequenced_kernel(Printer *printer, const Kernel *kernel, const char *parameters);
void print_sequence_kernel(Printer *printer);

#endif
