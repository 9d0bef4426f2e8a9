// The halos of a uniform grid that is split among ranks. All of this is collective.
#ifndef KOSHI_HALOS_H
#define KOSHI_HALOS_H

#include "koshi_halo.h"
#include "run/run.h"

typedef struct {
    int rank;
    int64_t first, cells; // among all the messages'
} KoshiMessage;

// What goes one way in an exchange. A rank's message to itself, across a periodic side, comes last.
typedef struct {
    KoshiParcel *parcels;
    KoshiMessage *messages;
    int parcel_count, foreign_parcels, message_count;
    int64_t cells, foreign_cells, largest_parcel;
    cl_mem table, own_table; // of all parcels; of those that stay on this rank
} KoshiPost;

typedef struct KoshiRoutes {
    struct KoshiRoutes *next;
    int depth[3];
    KoshiPost out, in;
} KoshiRoutes;

// ---- routes.c
void koshi_plan_routes(KoshiRun *run, KoshiRoutes *routes); // for its depth

// ---- exchange.c
void koshi_want_halo(KoshiRun *run, int field, KoshiCopy *copy, const int depth[3]); // in the next exchange
bool koshi_begin_exchange(KoshiRun *run);                                            // false if nothing is wanted
void koshi_end_exchange(KoshiRun *run);
void koshi_release_halos(KoshiRun *run);

// ---- overlap.c
// Launches a kernel that has a work-item or a tile for all the box: the interior while its halos travel, then the rest.
void koshi_launch_overlapped(KoshiRun *run, int kernel, const KoshiDispatch *dispatch);

#endif
