// The values of a cell expression on some leaves, for a frame or a plot.
#include "forest/mesh.h"

typedef struct {
    const KoshiQuery *query;
    const int32_t *leaves; // nodes
    int count;
} Wanted;

int koshi_leaves_a_slab(const KoshiRun *run, const KoshiQuery *query) {
    return (int)(koshi_slab_size(run) /
                 (koshi_type_size(query->type) * (size_t)query->elements * (size_t)run->forest->volume));
}

static int owner_of(const KoshiForest *forest, const Wanted *wanted, int place) {
    return forest->tree.nodes[wanted->leaves[place]].owner;
}

static int count_owned(const KoshiForest *forest, const Wanted *wanted, int rank) {
    int count = 0;
    for (int k = 0; k < wanted->count; k++)
        count += owner_of(forest, wanted, k) == rank;
    return count;
}

// Gives the place of the first value that is not finite, among those of this rank's leaves; or -1.
static int64_t sample_own(KoshiRun *run, const Wanted *wanted) {
    KoshiForest *forest = run->forest;
    KoshiRows *rows = &forest->sampled;
    koshi_clear_rows(rows);
    for (int k = 0; k < wanted->count; k++)
        if (owner_of(forest, wanted, k) == forest->rank)
            koshi_add_node(run, rows, wanted->leaves[k], KOSHI_LEVELS);
    koshi_send_rows(run, rows);
    koshi_fill_halos(run);
    koshi_launch_tasks(run, wanted->query->kernel, (KoshiTasks){rows, .count = {rows->count}}, run->staging);
    return koshi_fetch_samples(run, wanted->query, (int64_t)rows->count * forest->volume);
}

// From an index among the values of this rank's leaves to one among those of all that are wanted.
static int64_t among_all(const KoshiForest *forest, const Wanted *wanted, int64_t index) {
    int64_t block = index / forest->volume;
    int place = -1;
    for (int64_t left = block % forest->sampled.count; left >= 0;)
        left -= owner_of(forest, wanted, ++place) == forest->rank;
    return (block / forest->sampled.count * wanted->count + place) * forest->volume + index % forest->volume;
}

void koshi_check_leaves(KoshiRun *run, const KoshiQuery *query, const int32_t *leaves, int count) {
    const KoshiForest *forest = run->forest;
    const Wanted wanted = {query, leaves, count};
    int64_t own = sample_own(run, &wanted);
    // Twice the first bad value's place, plus 1 for an infinity.
    int64_t bad = -koshi_highest_of_ranks(
        run, own < 0 ? -INT64_MAX
                     : -(2 * among_all(forest, &wanted, own) + !isnan(koshi_number_at(run->slab, query->type, own))));
    if (bad != INT64_MAX)
        koshi_fail_in_cell(
            run, query, koshi_cell_of_leaf(forest, leaves[bad / 2 / forest->volume % count], bad / 2 % forest->volume),
            bad % 2 ? INFINITY : NAN, *run->clock);
}

// One rank after another, so that the first never holds more than two slabs.
static void gather(KoshiRun *run, const Wanted *wanted, size_t block_bytes) {
    for (int rank = 0; rank < run->ranks.count; rank++) {
        size_t size = block_bytes * (size_t)wanted->query->elements * (size_t)count_owned(run->forest, wanted, rank);
        char *values = koshi_incoming(run, size);
        if (rank)
            koshi_receive(run, rank, values, size);
        else
            memcpy(values, run->slab, size);
        koshi_complete(run, NULL);
        for (int k = 0; size && k < wanted->count * wanted->query->elements; k++)
            if (owner_of(run->forest, wanted, k % wanted->count) == rank) {
                memcpy((char *)run->slab + block_bytes * (size_t)k, values, block_bytes);
                values += block_bytes;
            }
    }
}

const void *koshi_sample_leaves(KoshiRun *run, const KoshiQuery *query, const int32_t *leaves, int count) {
    size_t block_bytes = koshi_type_size(query->type) * (size_t)run->forest->volume;
    koshi_check_leaves(run, query, leaves, count);
    if (run->ranks.split && run->ranks.rank == 0) {
        gather(run, &(Wanted){query, leaves, count}, block_bytes);
    } else if (run->ranks.split) {
        koshi_send(run, 0, run->slab, block_bytes * (size_t)query->elements * (size_t)run->forest->sampled.count);
        koshi_complete(run, NULL);
    }
    return run->slab;
}
