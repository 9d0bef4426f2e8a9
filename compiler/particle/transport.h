// The transport kernel: lanes that each follow one particle at a time. The fixed parts of it are in cl/transport.cl.
#ifndef KOSHI_TRANSPORT_H
#define KOSHI_TRANSPORT_H

#include "kernel/builder.h"
#include "particle/ints.h"
#include "particle/tabulate.h"

// The options of `refill` alone.
enum {
    LANE_COUNT,   // the lanes that follow particles on one compute unit
    IDLE_LANES,   // how many lanes of a warp must be idle before they start new particles
    TALLY_MEMORY, // where tallies with bins are summed
    TALLY_COPIES, // copies of those tallies, to spread the atomic additions
};
enum { TALLY_LOCAL = 1, TALLY_GLOBAL };

// Where a work-item adds a tally's scores.
typedef struct {
    enum { IN_REGISTERS, IN_LOCAL_MEMORY, IN_GLOBAL_MEMORY } place;
    Symbol *sums;
    Symbol *slots; // in global memory, if a lane holds back its latest sums: where those belong
    int copies;    // in local memory
} TallyStore;

typedef struct {
    Builder *builder;
    const Particles *particles;
    Transport *transport;
    Ranges *ranges;
    ParticleInts *ints;
    Tabulator *tabulator;
    Expr *lane; // the address of the work-item's KoshiLane
    bool banks;
    bool starting;      // is this the code of a source or of birth?
    List *site;         // the part of the state that goes in the bank
    TallyStore *stores; // by tally
    struct Pack *pack;  // while the flight of a pack of lanes is being lowered
} Lane;

// ---- transport.c
bool lower_flight(Program *program, Region *region); // false if it has errors, or an earlier region has its kernel

Expr *lane_variable(Lane *lane, const Expr *scalar);
void start_particle(Lane *lane, List *block);
void fly(Lane *lane, const List *flight, List *block);
void close_lane(Lane *lane, List *block);

// ---- pack.c: on a CPU, a work-item flies a pack of lanes in vectors
enum { WIDEST_PACK = 32 };
bool can_be_packed(const List *flight);
void build_pack_loop(Lane *lane, const List *flight, List *block);

// Work that vectors can't do is deferred until after the flight. Gives the block for that work, and replaces `values`
// by copies that last until then. Outside a pack it gives `block` itself.
List *defer(Lane *lane, List *block, int count, Expr **values);
void add_after_flight(Lane *lane, List *block, Expr *slot, Expr *fixed); // to a tally in global memory

// ---- flatten.c: a pack's flight, in the kernel's statements, without branches
bool can_be_flattened(const List *flight);
void flatten_flight(const List *flight, List *into);

// ---- lower.c: from the checker's statements to the kernel's
void lower_block(Lane *lane, const List *block, List *into);
Expr *lower_values(Lane *lane, Expr *values, Span span); // without looking for faults
int record_words(const Lane *lane, const List *scalars);
void unpack_record(Lane *lane, List *block, const Symbol *record, const List *scalars);

// ---- tallies.c
void lay_out_tallies(Program *program);
void open_tallies(Lane *lane, List *block);
void add_to_tally(Lane *lane, List *block, const Tally *tally, Expr *sample);
void miss_tally(Lane *lane, List *block, const Tally *tally); // with a score outside its bins
void close_tallies(Lane *lane, List *block);

#endif
