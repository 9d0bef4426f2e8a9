// NAME.c: the model's host variables, its program, and the tables that describe it to the runtime.
#ifndef KOSHI_HOST_H
#define KOSHI_HOST_H

#include "emit/printer.h"

// The file's sections each have a printer. They share their names, and their tables of constants.
typedef struct {
    const Program *program;
    const Model *model;
    Printer *state;   // the members of KoshiState
    Printer *outputs; // what the statements turn out to need
    Printer *types, *code, *watches;
    Map *functions;         // a part of the program -> the name of its function, table or constant
    const char *step_label; // where `continue` goes in the body of an advance
    bool continued;
    int watch_count;
} Host;

// ---- host.c
const char *emit_host(Shared *shared);
const char *member_name(const Printer *printer, const Symbol *symbol); // in KoshiState

// ---- run_block.c
void print_host_statement(Printer *printer, const Stmt *stmt);
// Waits for the queries that `values` needs, and stops the run if evaluating it is an error.
void print_readiness(Printer *printer, Expr *values);

const char *layout_suffix(const Printer *printer); // of the runtime's calls that differ on a refined grid

// ---- outputs.c
void print_output(Printer *printer, const Stmt *stmt);

// ---- descriptors.c
const char *type_constant(Type type);
const char *shape_text(KoshiShape shape);
void print_descriptors(Host *host);

#endif
