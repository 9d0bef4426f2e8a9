// Messages between ranks. Nothing blocks inside MPI: a rank polls, so that it can give its core to the device's threads
// and hear of another's failure.
#include "ranks/mpi_library.h"
#include "ranks/ranks.h"

#include <sched.h>

#include <time.h>

enum { LONGEST_MESSAGE = 1 << 30 };

static const double eager_seconds = 2e-4, patient_seconds = 0.5;

static void start(KoshiRanks *ranks, int other, char *data, size_t size, bool sends) {
    const KoshiMpi *mpi = koshi_mpi();
    int tag = ranks->failing ? KOSHI_TAG_FAILING : KOSHI_TAG_RUNNING;
    for (size_t done = 0; done < size; done += LONGEST_MESSAGE) {
        void **requests =
            koshi_reserve(ranks->scope, &ranks->requests, sizeof(void *) * (size_t)(ranks->request_count + 1));
        int length = (int)koshi_min_int((int64_t)(size - done), LONGEST_MESSAGE);
        void **request = &requests[ranks->request_count++];
        if (sends)
            mpi->MPI_Isend(data + done, length, mpi->byte, other, tag, mpi->world, request);
        else
            mpi->MPI_Irecv(data + done, length, mpi->byte, other, tag, mpi->world, request);
    }
}

void koshi_send(KoshiRanks *ranks, int to, const void *data, size_t size) {
    ranks->costs.messages += size > 0;
    ranks->costs.bytes += (int64_t)size;
    start(ranks, to, (char *)data, size, true);
}

void koshi_receive(KoshiRanks *ranks, int from, void *data, size_t size) {
    start(ranks, from, data, size, false);
}

// In a loop that has polled since then.
static void pause_polling(double since) {
    if (koshi_seconds() - since < eager_seconds)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}

static void hear_alarm(KoshiRanks *ranks) {
    const KoshiMpi *mpi = koshi_mpi();
    int came = false;
    void *request;
    mpi->MPI_Iprobe(KOSHI_MPI_ANY_SOURCE, KOSHI_TAG_ALARM, mpi->world, &came, NULL);
    if (!came)
        return;
    mpi->MPI_Irecv(&ranks->alarm, sizeof ranks->alarm, mpi->byte, KOSHI_MPI_ANY_SOURCE, KOSHI_TAG_ALARM, mpi->world,
                   &request);
    for (came = false; !came;)
        mpi->MPI_Testall(1, &request, &came, NULL);
    ranks->alarmed = koshi_seconds();
}

// The first rank goes on after an alarm for as long as it can, so that it writes what one rank would have.
static void check_on_others(KoshiRanks *ranks, double since) {
    if (ranks->rank == 0 && ranks->alarmed == 0)
        hear_alarm(ranks);
    bool stuck = koshi_seconds() - fmax(since, ranks->alarmed) > patient_seconds;
    if (stuck && ranks->failing)
        koshi_fail(ranks->scope, KOSHI_SYSTEM_FAULT, 0, "the other ranks have not failed alike");
    if (stuck && ranks->alarmed > 0) {
        ranks->scope->error = ranks->alarm;
        koshi_unwind(ranks->scope);
    }
    if (stuck && ranks->stop_is_urgent && ranks->rank == 0) // the rank that it waits for may be dead
        koshi_fail_as_stopped(ranks->scope);
}

void koshi_complete(KoshiRanks *ranks, KoshiMarker busy) {
    int count = ranks->request_count, done = false;
    double since = koshi_seconds(), idle_since = since;
    ranks->request_count = 0;
    while (count && (koshi_mpi()->MPI_Testall(count, ranks->requests.data, &done, NULL), !done)) {
        check_on_others(ranks, since);
        pause_polling(since);
        idle_since = koshi_has_passed(ranks->queue, busy) ? idle_since : koshi_seconds();
    }
    ranks->costs.waiting += koshi_has_passed(ranks->queue, busy) ? koshi_seconds() - idle_since : 0;
}

void *koshi_incoming(KoshiRanks *ranks, size_t size) {
    if (ranks->failing) // a message that was never completed may still arrive in the old memory
        ranks->incoming = (KoshiHostBuffer){0};
    return koshi_reserve(ranks->scope, &ranks->incoming, size);
}

// Up a binomial tree to the first rank, and down it again.
// Down the tree that koshi_combine goes up.
void koshi_broadcast(KoshiRanks *ranks, void *data, size_t size) {
    int rank = ranks->rank, span = 1;
    while (span < ranks->count && !(rank & span))
        span *= 2;
    if (rank) {
        koshi_receive(ranks, rank - span, data, size);
        koshi_complete(ranks, 0);
    }
    for (span /= 2; span; span /= 2)
        if (rank + span < ranks->count)
            koshi_send(ranks, rank + span, data, size);
    koshi_complete(ranks, 0);
}

void koshi_combine(KoshiRanks *ranks, void *data, size_t size, KoshiMerge *merge, const void *context) {
    int rank = ranks->rank, count = ranks->count, span = 1;
    for (; span < count && !(rank & span); span *= 2)
        if (rank + span < count) {
            void *theirs = koshi_incoming(ranks, size);
            koshi_receive(ranks, rank + span, theirs, size);
            koshi_complete(ranks, 0);
            merge(context, data, theirs, size);
        }
    if (rank) {
        koshi_send(ranks, rank - span, data, size);
        koshi_complete(ranks, 0);
    }
    koshi_broadcast(ranks, data, size);
}

void koshi_merge_sums(const void *context, void *into, const void *from, size_t size) {
    (void)context;
    for (size_t k = 0; k < size / sizeof(uint64_t); k++)
        ((uint64_t *)into)[k] += ((const uint64_t *)from)[k];
}

void koshi_merge_highest(const void *context, void *into, const void *from, size_t size) {
    (void)context;
    for (size_t k = 0; k < size / sizeof(int64_t); k++)
        ((int64_t *)into)[k] = koshi_max_int(((int64_t *)into)[k], ((const int64_t *)from)[k]);
}

void koshi_merge_bits(const void *context, void *into, const void *from, size_t size) {
    (void)context;
    for (size_t k = 0; k < size; k++)
        ((unsigned char *)into)[k] |= ((const unsigned char *)from)[k];
}

int64_t koshi_highest_of_ranks(KoshiRanks *ranks, int64_t value) {
    koshi_combine(ranks, &value, sizeof value, koshi_merge_highest, NULL);
    return value;
}
