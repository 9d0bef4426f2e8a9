// A run on several processes. Every rank runs the whole host program, with the same values, and so makes the same calls
// in the same order. Whatever is called *collective* here must be reached by all of them: never decide on one by the
// time or by what only one rank knows. On one rank these calls do nothing.
#ifndef KOSHI_RANKS_H
#define KOSHI_RANKS_H

#include "device/queue.h"

#include <signal.h>

typedef enum { KOSHI_BY_CURVE, KOSHI_BY_TREES, KOSHI_BY_EIGHTHS } KoshiPartition;

typedef struct {
    double computing, most_computing, waiting, exchanging;
    int64_t messages, bytes;
    double field_bytes; // the most that any rank has
} KoshiRankCosts;

typedef struct {
    KoshiScope *scope;
    KoshiQueue *queue;
    int rank, count;
    int local_rank, local_count; // on this node
    bool joined, failing;
    volatile sig_atomic_t stop_is_urgent; // as a launcher is about to kill the ranks

    // What the command line asks for
    int asked_parts[3]; // or zeros
    KoshiPartition partition;
    bool partition_given;

    KoshiHostBuffer requests, incoming;
    int request_count;
    double alarmed; // when the first rank heard that another had failed
    KoshiError alarm;

    struct KoshiExchange *exchange;
    KoshiRankCosts costs; // this rank's own, until koshi_sum_costs
} KoshiRanks;

// ---- team.c

void koshi_join_ranks(KoshiRanks *ranks); // if mpirun or srun has started several
// After a failure this returns only on the rank that is to print it, and koshi_abort_ranks must follow.
void koshi_leave_ranks(KoshiRanks *ranks, KoshiStatus status);
void koshi_abort_ranks(const KoshiRanks *ranks, KoshiStatus status);
// Collective: gives each rank a device of its own, of the kind that `text` has chosen.
void koshi_share_devices(KoshiRanks *ranks, const char *text, KoshiDevice *device);
void koshi_sum_costs(KoshiRanks *ranks, double seconds,
                     double field_bytes);        // collective; the seconds include waits and exchanges
double koshi_imbalance(const KoshiRanks *ranks); // then: how much longer than the mean the busiest rank computed

// ---- messages.c

// These only start. Messages between two ranks arrive in order, and must be received with the size that was sent.
void koshi_send(KoshiRanks *ranks, int to, const void *data, size_t size);
void koshi_receive(KoshiRanks *ranks, int from, void *data, size_t size);
// Waits for all the messages that were started. The time counts as waiting once the device has passed `busy`.
void koshi_complete(KoshiRanks *ranks, KoshiMarker busy);
void *koshi_incoming(KoshiRanks *ranks, size_t size); // room for a message, until the next call or collective

void koshi_broadcast(KoshiRanks *ranks, void *data, size_t size); // collective, from the first rank

// Collective: merges all ranks' data, and leaves each with the result. The order of merging must not matter.
typedef void KoshiMerge(const void *context, void *into, const void *from, size_t size);
void koshi_combine(KoshiRanks *ranks, void *data, size_t size, KoshiMerge *merge, const void *context);
KoshiMerge koshi_merge_sums, koshi_merge_highest; // of int64_t
KoshiMerge koshi_merge_bits;                      // of bytes that only one rank has set
int64_t koshi_highest_of_ranks(KoshiRanks *ranks, int64_t value);

#endif
