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
const char *member_text(Printer *printer, Expr *value, const char *absent); // as a member's initialiser
void print_check(Printer *printer, Expr *fault, Expr *values); // stops the run if the values have that fault
// Waits for the queries that `values` needs, and stops the run if evaluating it is an error.
void print_readiness(Printer *printer, Expr *values);

// ---- distance.c
void print_places(Host *host, const Stmt *read); // notes the function's name under the statement's Input

// ---- outputs.c
const Domain *output_domain(const Output *output); // NULL if it has no cells
void print_output(Printer *printer, const Stmt *stmt);

// ---- descriptors.c

// The runtime's names for what differs between the kinds of domain.
typedef struct {
    const char *operations, *serializer, *painter, *writer, *multigrid;
    bool writes_netcdf;
} DomainCode;

const DomainCode *domain_code(const Domain *domain); // values that are on no domain are written as a box's are
// An initialiser with named members, from their names and values in turn. It leaves out those that are zero or NULL.
#define RECORD(...) record_text((const char *[]){__VA_ARGS__, NULL})
const char *record_text(const char *const *pairs);
const char *type_constant(Type type);
const char *shape_text(KoshiShape shape);
void print_descriptors(Host *host);

#endif
