// Plans an exchange between ranks, and sends and receives its messages.
#include "ranks/exchange.h"

KoshiExchange *koshi_plan_exchange(KoshiRanks *ranks, const KoshiBuffer *from, const KoshiBuffer *to) {
    KoshiExchange *plan = ranks->exchange = ranks->exchange ? ranks->exchange : koshi_keep(ranks->scope, sizeof *plan);
    *plan = (KoshiExchange){ranks, .out = {from, .list = plan->out.list, .staged = plan->out.staged},
                            .in = {to, .list = plan->in.list, .staged = plan->in.staged}};
    return plan;
}

void koshi_add_message(KoshiExchange *plan, bool sends, KoshiMessage message) {
    KoshiMessages *messages = sends ? &plan->out : &plan->in;
    if (!message.size)
        return;
    KoshiMessage *list =
        koshi_reserve(plan->ranks->scope, &messages->list, sizeof message * (size_t)(messages->count + 1));
    list[messages->count++] = message;
    messages->bytes += message.size;
}

// Messages lie end to end on the host. Those that also adjoin in the buffer take one copy together.
static void stage(KoshiRanks *ranks, KoshiMessages *messages, bool to_device) {
    const KoshiMessage *list = messages->list.data;
    char *host = koshi_reserve(ranks->scope, &messages->staged, messages->buffer ? messages->bytes : 0);
    for (int k = 0; messages->buffer && k < messages->count;) {
        size_t offset = list[k].offset, size = 0;
        while (k < messages->count && list[k].offset == offset + size)
            size += list[k++].size;
        koshi_start_copy(messages->buffer, offset, size, host, to_device);
        host += size;
    }
}

static void start_messages(KoshiRanks *ranks, KoshiMessages *messages, bool sends) {
    const KoshiMessage *list = messages->list.data;
    char *staged = koshi_reserve(ranks->scope, &messages->staged, messages->buffer ? messages->bytes : 0);
    for (int k = 0; k < messages->count; k++) {
        char *data = messages->buffer ? staged : messages->memory + list[k].offset;
        if (sends)
            koshi_send(ranks, list[k].rank, data, list[k].size);
        else
            koshi_receive(ranks, list[k].rank, data, list[k].size);
        staged += messages->buffer ? list[k].size : 0;
    }
}

double koshi_busy_seconds(const KoshiRanks *ranks) {
    koshi_finish(ranks->queue);
    return koshi_seconds() - ranks->queue->building - ranks->costs.waiting;
}

void koshi_begin_exchange(KoshiExchange *plan) {
    KoshiRanks *ranks = plan->ranks;
    start_messages(ranks, &plan->in, false);
    double since = koshi_busy_seconds(ranks);
    if (plan->pack)
        plan->pack(plan->data, true);
    stage(ranks, &plan->out, false);
    ranks->costs.exchanging += koshi_busy_seconds(ranks) - since;
    start_messages(ranks, &plan->out, true);
}

void koshi_end_exchange(KoshiExchange *plan, bool overlaps) {
    KoshiRanks *ranks = plan->ranks;
    KoshiMarker busy = overlaps ? koshi_mark(ranks->queue) : 0;
    koshi_submit(ranks->queue);
    koshi_complete(ranks, busy);
    double since = koshi_busy_seconds(ranks);
    stage(ranks, &plan->in, true);
    if (plan->pack)
        plan->pack(plan->data, false);
    ranks->costs.exchanging += koshi_busy_seconds(ranks) - since;
}

void koshi_exchange(KoshiExchange *plan) {
    koshi_begin_exchange(plan);
    koshi_end_exchange(plan, false);
}
