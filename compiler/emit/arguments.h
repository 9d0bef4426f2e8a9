// A kernel's parameters, which are packed if the device would not take so many.
#ifndef KOSHI_ARGUMENTS_H
#define KOSHI_ARGUMENTS_H

#include "emit/printer.h"

KoshiArgumentPacking kernel_packing(const Program *program, const Kernel *kernel);
const char *parameters_text(Printer *printer, const Kernel *kernel);
// These two calls print at the two ends of the kernel's body.
void begin_unpacking(Printer *printer, const Kernel *kernel);
void end_unpacking(Printer *printer, const Kernel *kernel);

const char *given_type(const Printer *printer, const Kernel *kernel); // the tag of the struct of its uniforms
const char *parameter_text(Printer *printer, const Kernel *kernel, const Argument *argument); // and declares it

#endif
