// The tables by which the runtime watches for underflow, and the calls that consult them.
#ifndef KOSHI_WATCHES_H
#define KOSHI_WATCHES_H

#include "emit/printer.h"

void print_watches(Printer *printer, const Stmt *stmt);            // after the host's statement; most kinds have none
void print_output_watches(Printer *printer, const Output *output); // before it is written

#endif
