// The transport kernel: lanes that each follow one particle at a time. The fixed parts of it are in cl/transport.cl.
#ifndef KOSHI_TRANSPORT_H
#define KOSHI_TRANSPORT_H

#include "particle/ranges.h"
#include "particle/tabulate.h"
#include "stencil/kernel.h"

// Where a work-item adds a tally's scores.
typedef struct {
    enum { IN_REGISTERS, IN_LOCAL_MEMORY, IN_GLOBAL_MEMORY } place;
    Symbol *sums;
    int copies; // in local memory
} TallyStore;

typedef struct {
    Builder *builder;
    const Particles *particles;
    Transport *transport;
    Ranges *ranges;
    Tabulator *tabulator;
    Expr *lane;         // the address of the work-item's KoshiLane
    List *site;         // the part of the state that goes in the bank
    TallyStore *stores; // by tally
} Lane;

#define LANE_CALL(lane_, type, name, ...) IR_CALL(type, name, (lane_)->lane, __VA_ARGS__)

// ---- transport.c
void plan_transport(Program *program, Batches *batches);

// ---- lower.c: from the checker's statements to the kernel's
void lower_block(Lane *lane, const List *block, List *into);
Expr *lower_values(Lane *lane, Expr *values, Span span); // without looking for faults
int record_words(const Lane *lane, const List *scalars);
void unpack_record(Lane *lane, List *block, const Symbol *record, const List *scalars);

// ---- tallies.c
void lay_out_tallies(Program *program);
void open_tallies(Lane *lane, List *block);
void add_to_tally(Lane *lane, List *block, const Tally *tally, Expr *sample);
void close_tallies(Lane *lane, List *block);

#endif
