// Messages between ranks. Nothing blocks inside MPI: a rank polls, so that it can give its core to the device's threads
// and hear of another's failure.
#include "ranks/mpi_library.h"
#include "run/run.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum { LONGEST_MESSAGE = 1 << 30 };

static const double eager_seconds = 2e-4, patient_seconds = 0.5;

static void start(KoshiRun *run, int other, char *data, size_t size, bool sends) {
    KoshiRanks *ranks = &run->ranks;
    const KoshiMpi *mpi = koshi_mpi();
    int tag = ranks->failing ? KOSHI_TAG_FAILING : KOSHI_TAG_RUNNING;
    for (size_t done = 0; done < size; done += LONGEST_MESSAGE) {
        if (ranks->request_count == ranks->request_room) {
            ranks->request_room = 2 * ranks->request_room + 64;
            ranks->requests = koshi_need(run, realloc(ranks->requests, sizeof(void *) * (size_t)ranks->request_room));
        }
        int length = (int)koshi_min_int((int64_t)(size - done), LONGEST_MESSAGE);
        void **request = &ranks->requests[ranks->request_count++];
        if (sends)
            mpi->MPI_Isend(data + done, length, mpi->byte, other, tag, mpi->world, request);
        else
            mpi->MPI_Irecv(data + done, length, mpi->byte, other, tag, mpi->world, request);
    }
}

void koshi_send(KoshiRun *run, int to, const void *data, size_t size) {
    run->ranks.costs.messages += size > 0;
    run->ranks.costs.bytes += (int64_t)size;
    start(run, to, (char *)data, size, true);
}

void koshi_receive(KoshiRun *run, int from, void *data, size_t size) {
    start(run, from, data, size, false);
}

void koshi_pause(double since) {
    if (koshi_seconds() - since < eager_seconds)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}

static void hear_alarm(KoshiRun *run) {
    KoshiRanks *ranks = &run->ranks;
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
static void check_on_others(KoshiRun *run, double since) {
    KoshiRanks *ranks = &run->ranks;
    if (ranks->rank == 0 && ranks->alarmed == 0)
        hear_alarm(run);
    bool stuck = koshi_seconds() - fmax(since, ranks->alarmed) > patient_seconds;
    if (stuck && ranks->failing)
        koshi_fail(run, KOSHI_SYSTEM_FAULT, 0, "the other ranks have not failed alike");
    if (stuck && ranks->alarmed > 0) {
        run->error = ranks->alarm;
        longjmp(*run->escape, 1);
    }
    if (stuck && run->stop_is_urgent && ranks->rank == 0) // the rank that it waits for may be dead
        koshi_stop(run);
}

static bool is_complete(cl_event event) {
    cl_int status = CL_COMPLETE;
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status <= CL_COMPLETE;
}

void koshi_complete(KoshiRun *run, cl_event busy) {
    KoshiRanks *ranks = &run->ranks;
    int count = ranks->request_count, done = false;
    double since = koshi_seconds(), idle_since = since;
    ranks->request_count = 0;
    while (count && (koshi_mpi()->MPI_Testall(count, ranks->requests, &done, NULL), !done)) {
        check_on_others(run, since);
        koshi_pause(since);
        idle_since = busy && !is_complete(busy) ? koshi_seconds() : idle_since;
    }
    ranks->costs.waiting += !busy || is_complete(busy) ? koshi_seconds() - idle_since : 0;
}

void *koshi_incoming(KoshiRun *run, size_t size) {
    KoshiRanks *ranks = &run->ranks;
    // After a failure, a message that was never completed may still arrive in the old room.
    if (size > ranks->incoming_size || ranks->failing) {
        if (!ranks->failing)
            free(ranks->incoming);
        ranks->incoming_size = 0;
        ranks->incoming = NULL;
        ranks->incoming = koshi_need(run, malloc(size + 1));
        ranks->incoming_size = size;
    }
    return ranks->incoming;
}

// Up a binomial tree to the first rank, and down it again.
void koshi_combine(KoshiRun *run, void *data, size_t size, KoshiMerge *merge) {
    int rank = run->ranks.rank, count = run->ranks.count, span = 1;
    for (; span < count && !(rank & span); span *= 2)
        if (rank + span < count) {
            void *theirs = koshi_incoming(run, size);
            koshi_receive(run, rank + span, theirs, size);
            koshi_complete(run, NULL);
            merge(run, data, theirs, size);
        }
    if (rank) {
        koshi_send(run, rank - span, data, size);
        koshi_complete(run, NULL);
        koshi_receive(run, rank - span, data, size);
        koshi_complete(run, NULL);
    }
    for (span /= 2; span; span /= 2)
        if (rank + span < count)
            koshi_send(run, rank + span, data, size);
    koshi_complete(run, NULL);
}

void koshi_merge_sums(KoshiRun *run, void *into, const void *from, size_t size) {
    (void)run;
    for (size_t k = 0; k < size / sizeof(uint64_t); k++)
        ((uint64_t *)into)[k] += ((const uint64_t *)from)[k];
}

void koshi_merge_highest(KoshiRun *run, void *into, const void *from, size_t size) {
    (void)run;
    for (size_t k = 0; k < size / sizeof(int64_t); k++)
        ((int64_t *)into)[k] = koshi_max_int(((int64_t *)into)[k], ((const int64_t *)from)[k]);
}

void koshi_merge_bits(KoshiRun *run, void *into, const void *from, size_t size) {
    (void)run;
    for (size_t k = 0; k < size; k++)
        ((unsigned char *)into)[k] |= ((const unsigned char *)from)[k];
}

int64_t koshi_highest_of_ranks(KoshiRun *run, int64_t value) {
    koshi_combine(run, &value, sizeof value, koshi_merge_highest);
    return value;
}

void koshi_charge_to_files(KoshiRun *run, KoshiFileTime before) {
    run->on_files = before.on_files + koshi_seconds() - before.now - (run->building - before.building);
}

void koshi_meet_after_files(KoshiRun *run, KoshiFileTime before) {
    bool stops = koshi_highest_of_ranks(run, run->stop_asked);
    run->at_files = false;
    if (stops)
        koshi_stop(run);
    if (run->ranks.count == 1)
        return;
    koshi_charge_to_files(run, before);
    run->ranks.costs = before.costs;
}

KoshiFileTime koshi_before_files(KoshiRun *run) {
    KoshiFileTime before = {koshi_seconds(), run->on_files, run->building, run->ranks.costs};
    koshi_judge_before_files(run);
    run->at_files = true;
    return before;
}
