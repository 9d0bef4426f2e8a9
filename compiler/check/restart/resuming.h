// The passes that ready a checked model to be stopped, resumed and run again.
#ifndef KOSHI_RESUMING_H
#define KOSHI_RESUMING_H

#include "check/checker.h"
#include "ir/provenance.h"

// ---- checkpoints.c
bool is_saved(const Model *model, const Symbol *var);

// ---- provenance.c
void note_compiled_file(Checker *checker, const char *path);
bool is_of_library(const Checker *checker, const Module *module);
void trace_provenance(Checker *checker); // runs the passes below, once the model is checked
// The file that a statement writes, saves or loads, in its one spelling, if a constant names it; else NULL.
const char *file_of(const Model *model, const Stmt *stmt);

// ---- definitions.c
// The definitions and their uses of each other, while they are being listed.
typedef struct {
    Checker *checker;
    List *all;
    List *untraced;  // the Globals whose uses are yet to be added
    Map *of_globals; // Global -> Definition
    Map *of_locals;  // a name that the run block declares before its load -> Definition
    Map *names;      // a name -> how many definitions have it
    Map *reads;      // the text of a `read` of a grid -> its Stmt
    Definition *dt;
    bool is_in_run;
    Definition *acting; // uses all that still acts once a run has loaded; it is not one of `all`
} DefinitionGraph;

Definition *add_definition(DefinitionGraph *graph, const char *name, KoshiDefinitionKind kind);
Definition *definition_of(DefinitionGraph *graph, Global *global);
void add_uses(DefinitionGraph *graph, Definition *user,
              const Node *node); // the node is in the checker's present module
void trace_globals(DefinitionGraph *graph);
uint64_t digest_syntax(const DefinitionGraph *graph, uint64_t digest, const Node *node);
// `start` and the definitions that it leads to. The walk stops at evolving definitions unless `through_evolving`.
List *used_from(Definition *start, bool through_evolving);
List *list_definitions(Checker *checker);

// ---- preamble.c
bool trace_run_block(DefinitionGraph *graph); // gives whether the block computes after the place where it loads

// ---- non_finite.c
void find_expected_non_finite(Checker *checker, const List *definitions);

// ---- stops.c
void add_saves_on_stop(Model *model);

#endif
