// The one exchange between ranks, for halos, blocks, particles and rays. Its plan lists the bytes to copy to each other
// rank, and from each. Both ends of a message must plan it, with the same size.
#ifndef KOSHI_EXCHANGE_H
#define KOSHI_EXCHANGE_H

#include "ranks/ranks.h"

typedef struct {
    int rank;
    size_t offset, size;
} KoshiMessage;

// The messages that go one way. Their offsets are in `buffer` or, if that is NULL, in `memory`.
typedef struct {
    const KoshiBuffer *buffer;
    char *memory;
    KoshiHostBuffer list, staged;
    int count;
    size_t bytes;
} KoshiMessages;

typedef struct KoshiExchange {
    KoshiRanks *ranks;
    KoshiMessages out, in;
    void (*pack)(void *data,
                 bool packs); // launches the kernels that fill the outgoing buffer, or empty the incoming one
    void *data;
} KoshiExchange;

// Gives an empty plan, which replaces the last one.
KoshiExchange *koshi_plan_exchange(KoshiRanks *ranks, const KoshiBuffer *from, const KoshiBuffer *to);
void koshi_add_message(KoshiExchange *plan, bool sends, KoshiMessage message); // unless it is empty
void koshi_exchange(KoshiExchange *plan);

// An exchange in halves. The kernels that are launched between them run while the messages travel.
void koshi_begin_exchange(KoshiExchange *plan);
void koshi_end_exchange(KoshiExchange *plan, bool overlaps);

// Waits for the device, and reads a clock that stands still while ranks wait or kernels are built.
double koshi_busy_seconds(const KoshiRanks *ranks);

#endif
