// Results that nothing has waited for yet. Queries and the records that follow them stand in one line, in program
// order, and a single read brings back what all of them need.
#include "run/queries.h"
#include "run/turns.h"

#include <stdlib.h>

enum { MOST_PENDING_BYTES = 16 << 20 };

KoshiPending *koshi_add_pending(KoshiRun *run, size_t data_size, size_t result_size) {
    if (run->engine->results_used + result_size + 16 > run->results->size ||
        run->results->pending_bytes > MOST_PENDING_BYTES)
        koshi_wait(run);
    KoshiPending *pending = koshi_need(run->scope, calloc(1, sizeof *pending + data_size));
    pending->clock = *run->clock;
    pending->result = run->engine->results_used;
    run->engine->results_used += (result_size / 16 + 1) * 16;
    run->results->pending_bytes += sizeof *pending + data_size;
    *run->results->pending_end = pending;
    run->results->pending_end = &pending->next;
    return pending;
}

static void free_line(KoshiPending **line) {
    while (*line) {
        KoshiPending *first = *line;
        *line = first->next;
        free(first);
    }
}

static void start_line(KoshiRun *run) {
    run->results->pending = NULL;
    run->results->pending_end = &run->results->pending;
    run->results->pending_bytes = 0;
    run->engine->results_used = KOSHI_FIRST_RESULT;
    run->engine->may_have_faulted = false;
}

void koshi_drop_pending(KoshiRun *run) {
    free_line(&run->results->pending);
    free_line(&run->results->finishing);
    start_line(run);
}

// A kernel notes how far the results had come when it faulted, so the rows from before are kept and no later ones.
static void check_fault(KoshiRun *run, size_t position, int64_t step) {
    int32_t fault[2];
    memcpy(fault, run->results->copy, sizeof fault);
    if (fault[0] && (size_t)(INT32_MAX - fault[1]) <= position)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, fault[0], "%s in some cell, at or before step %lld",
                   run->model->sites[fault[0]].message, (long long)step);
}

static void merge_results(const void *line, void *into, const void *from, size_t size) {
    (void)size;
    for (int k = 0; k <= KOSHI_BAD_SAMPLE; k++) // after a fault's site and its place
        ((int32_t *)into)[k] = (int32_t)koshi_max_int(((int32_t *)into)[k], ((const int32_t *)from)[k]);
    for (const KoshiPending *pending = line; pending; pending = pending->next)
        if (pending->merge)
            pending->merge(pending, (unsigned char *)into + pending->result,
                           (const unsigned char *)from + pending->result);
}

static void share_results(KoshiRun *run, size_t used) {
    int64_t range[] = {(int64_t)used, -(int64_t)used};
    if (run->ranks->failing)
        koshi_combine(run->ranks, range, sizeof range, koshi_merge_highest, NULL);
    if (range[0] != -range[1])
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "the ranks have failed at different places");
    bool is_split = run->engine->domains[run->model->domain_count - 1].split; // all grids are, or none
    KoshiPending *line = is_split ? run->results->finishing : NULL;
    for (KoshiPending *pending = line; pending; pending = pending->next)
        if (pending->share)
            pending->share(run, pending);
    koshi_combine(run->ranks, run->results->copy, is_split ? used : KOSHI_FIRST_RESULT, merge_results, line);
}

// Collective. A rank that had no part in a launch can't tell whether it may have faulted, so ranks always look.
void koshi_wait(KoshiRun *run) {
    if (run->results->finishing || (!run->results->pending && !run->engine->may_have_faulted && run->ranks->count == 1))
        return;
    size_t used = run->engine->results_used;
    run->results->finishing = run->results->pending;
    start_line(run);
    koshi_read_buffer(run->engine->results, 0, used, run->results->copy);
    if (run->ranks->count > 1)
        share_results(run, used);
    for (KoshiPending *pending = run->results->finishing; pending; pending = pending->next) {
        check_fault(run, pending->result, pending->clock.step);
        pending->finish(run, pending);
    }
    free_line(&run->results->finishing);
    check_fault(run, used, run->clock->step);
}

// Exchanges the state's present values with those that the record kept.
static void swap_kept(KoshiRun *run, KoshiPending *pending) {
    const KoshiSlice *slices = (const KoshiSlice *)pending->data;
    unsigned char *kept = pending->data + sizeof *slices * (size_t)pending->count;
    koshi_swap_bytes((unsigned char *)run->clock, (unsigned char *)&pending->clock, sizeof pending->clock);
    for (int k = 0; k < pending->count; kept += slices[k++].size)
        koshi_swap_bytes(slices[k].address, kept, slices[k].size);
}

static void finish_later(KoshiRun *run, KoshiPending *pending) {
    swap_kept(run, pending);
    pending->then(run->state);
    swap_kept(run, pending);
}

void koshi_later(KoshiRun *run, void (*then)(KoshiState *m), int count, const KoshiSlice *kept) {
    if (!run->results->pending) {
        then(run->state);
        koshi_stop_if_asked(run); // a loop of the host alone may call nothing else
        return;
    }
    size_t size = sizeof *kept * (size_t)count, used = size;
    for (int k = 0; k < count; k++)
        size += kept[k].size;
    KoshiPending *pending = koshi_add_pending(run, size, 0);
    pending->finish = finish_later;
    pending->then = then;
    pending->count = count;
    for (int k = 0; k < count; used += kept[k++].size) {
        memcpy(pending->data + sizeof *kept * (size_t)k, &kept[k], sizeof *kept);
        memcpy(pending->data + used, kept[k].address, kept[k].size);
    }
}
