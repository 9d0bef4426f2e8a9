// A run on several processes. Every rank runs the whole host program, with the same values, and so makes the same calls
// in the same order. Whatever is called *collective* here must be reached by all of them: never decide on one by the
// time or by what only one rank knows. On one rank these calls do nothing.
#ifndef KOSHI_RANKS_H
#define KOSHI_RANKS_H

#include "device/devices.h"
#include "koshi.h"

typedef enum { KOSHI_BY_CURVE, KOSHI_BY_TREES, KOSHI_BY_EIGHTHS } KoshiPartition;

typedef struct {
    double computing, most_computing, waiting, exchanging;
    int64_t messages, bytes;
} KoshiRankCosts;

typedef struct {
    int rank, count;
    int local_rank, local_count; // on this node
    bool joined, failing;

    int parts[3], place[3]; // of a uniform grid along each axis, 0 until chosen; and which is this rank's
    bool split;             // does each rank hold only some of the cells?
    KoshiPartition partition;
    bool partition_given;

    void **requests;
    int request_count, request_room;
    void *incoming;
    size_t incoming_size;
    double alarmed; // when the first rank heard that another had failed
    KoshiError alarm;

    struct KoshiHalos *halos;
    KoshiRankCosts costs; // this rank's own, until koshi_sum_costs
} KoshiRanks;

// ---- team.c

void koshi_join_ranks(KoshiRun *run); // if mpirun or srun has started several
// After a failure this returns only on the rank that is to print it, and koshi_abort_ranks must follow.
void koshi_leave_ranks(KoshiRun *run, KoshiStatus status);
void koshi_abort_ranks(const KoshiRun *run, KoshiStatus status);
void koshi_share_devices(KoshiRun *run); // collective: gives each rank its own, of the kind that was chosen
void koshi_sum_costs(KoshiRun *run);     // collective

double koshi_imbalance(const KoshiRanks *ranks); // then: how much longer than the mean the busiest rank computed

// ---- messages.c

// These only start. Messages between two ranks arrive in order, and must be received with the size that was sent.
void koshi_send(KoshiRun *run, int to, const void *data, size_t size);
void koshi_receive(KoshiRun *run, int from, void *data, size_t size);
// Waits for all that were started. The time counts as waiting, once any event `busy` is complete.
void koshi_complete(KoshiRun *run, cl_event busy);
void *koshi_incoming(KoshiRun *run, size_t size); // room for a message, until the next call or collective
void koshi_pause(double since);                   // in a loop that has polled since then

// Collective: merges all ranks' data, and leaves each with the result. The order of merging must not matter.
typedef void KoshiMerge(KoshiRun *run, void *into, const void *from, size_t size);
void koshi_combine(KoshiRun *run, void *data, size_t size, KoshiMerge *merge);
KoshiMerge koshi_merge_sums, koshi_merge_highest; // of int64_t
KoshiMerge koshi_merge_bits;                      // of bytes that only one rank has set
int64_t koshi_highest_of_ranks(KoshiRun *run, int64_t value);

// While the first rank writes a file the others wait. None of that is a cost of computing.
typedef struct {
    double now, on_files, building;
    KoshiRankCosts costs;
} KoshiFileTime;

KoshiFileTime koshi_before_files(KoshiRun *run); // collective; fails if underflow has spoilt the results
void koshi_charge_to_files(KoshiRun *run, KoshiFileTime before);  // all the time since, less that of building kernels
void koshi_meet_after_files(KoshiRun *run, KoshiFileTime before); // collective; the run may stop there

// ---- split.c

void koshi_split_grid(KoshiRun *run); // sets the box's origin and extent
int koshi_rank_at(const KoshiRanks *ranks, const int place[3]);
int64_t koshi_part_first(const KoshiRun *run, int axis, int part); // its first cell; that of the next is its end
int koshi_part_holding(const KoshiRun *run, int axis, int64_t index);
int64_t koshi_largest_part(const KoshiRun *run); // in cells

#endif
