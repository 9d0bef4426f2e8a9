// The arguments of packed kernels. Tables are copied end to end. Fields are moved, once, into a few large banks.
#include "domain/domain.h"

enum { TABLE_ALIGNMENT = 128, USUAL_BANKS = 12 }; // so many leave room for some that the largest buffer cuts short

typedef struct KoshiPack {
    KoshiBuffer *places, *tables;
    uint64_t words[];
} KoshiPack;

// An odd number of units, so that the same cell of each field falls in another set of a cache.
static size_t room_for(const KoshiBuffer *buffer, size_t alignment) {
    return ((buffer->size + alignment - 1) / alignment | 1) * alignment;
}

static const KoshiBuffer *table_of(const KoshiEngine *engine, const KoshiArgument *argument) {
    return argument->kind == KOSHI_TABLE ? engine->tables[argument->index].buffer : NULL;
}

// A table that changes gets a new buffer, so the copies are current while their buffer is the newest.
static void pack_tables(KoshiEngine *engine, const KoshiKernel *kernel, KoshiPack *pack) {
    bool current = pack->tables;
    size_t size = 0;
    for (int k = 0; k < kernel->argument_count; k++) {
        const KoshiBuffer *table = table_of(engine, &kernel->arguments[k]);
        if (!table)
            continue;
        current = current && table->serial < pack->tables->serial;
        pack->words[KOSHI_PLACE_WORDS * k] = size;
        size += room_for(table, TABLE_ALIGNMENT);
    }
    if (current)
        return;
    koshi_upload(engine->queue, &pack->tables, NULL, size + TABLE_ALIGNMENT);
    for (int k = 0; k < kernel->argument_count; k++)
        if (table_of(engine, &kernel->arguments[k]))
            koshi_copy_buffer(pack->tables, pack->words[KOSHI_PLACE_WORDS * k],
                              table_of(engine, &kernel->arguments[k]));
}

// The copies of all fields are numbered in turn. One that shares its buffer with the copy before it has none of its
// own.
static KoshiBuffer *own_buffer(const KoshiEngine *engine, int number) {
    const KoshiCopy *copies = engine->fields[number / 2].copy;
    return number % 2 && copies[1].buffer == copies[0].buffer ? NULL : copies[number % 2].buffer;
}

static size_t room_of_copy(const KoshiEngine *engine, int number) {
    const KoshiBuffer *buffer = own_buffer(engine, number);
    return buffer ? room_for(buffer, (size_t)koshi_max_int(engine->queue->device->alignment, TABLE_ALIGNMENT)) : 0;
}

// Bank by bank, so that little more memory is taken than the fields need.
static void move_fields(KoshiEngine *engine) {
    KoshiBuffer **banks = engine->banks;
    int count = 2 * engine->model->field_count, end = 0;
    size_t total = 0;
    for (int number = 0; number < count; number++)
        total += room_of_copy(engine, number);
    for (int bank = 0; bank < KOSHI_BANKS; bank++)
        koshi_free(&banks[bank]);
    for (int bank = 0; bank < KOSHI_BANKS; bank++) {
        int number = end;
        size_t size = 0;
        while (end < count && (!size || (size <= total / USUAL_BANKS &&
                                         size + room_of_copy(engine, end) <= engine->queue->device->largest_object)))
            size += room_of_copy(engine, end++);
        banks[bank] = size ? koshi_allocate(engine->queue, size, NULL) : NULL;
        for (size_t offset = 0; number < end; offset += room_of_copy(engine, number++))
            if (own_buffer(engine, number))
                koshi_move_into(own_buffer(engine, number), banks[bank], offset);
        koshi_finish(engine->queue);
    }
}

// False if one of the kernel's fields is in no bank.
static bool find_fields(KoshiEngine *engine, const KoshiKernel *kernel, const uint32_t *copies, uint64_t *words) {
    for (int k = 0; k < kernel->argument_count; k++) {
        const KoshiArgument *argument = &kernel->arguments[k];
        if (argument->kind != KOSHI_FIELD)
            continue;
        const KoshiBuffer *buffer =
            engine->fields[argument->index].copy[!copies && argument->version == KOSHI_NEXT].buffer;
        size_t bank = 0;
        while (bank < KOSHI_BANKS && !(engine->banks[bank] && engine->banks[bank]->serial == buffer->whole))
            bank++;
        if (bank == KOSHI_BANKS)
            return false;
        words[KOSHI_PLACE_WORDS * k] = buffer->offset + bank;
        words[KOSHI_PLACE_WORDS * k + 1] = copies ? copies[k] : 0;
    }
    return true;
}

static void pack_fields(KoshiEngine *engine, const KoshiKernel *kernel, const uint32_t *copies, uint64_t *words) {
    if (find_fields(engine, kernel, copies, words))
        return;
    move_fields(engine);
    if (!find_fields(engine, kernel, copies, words))
        koshi_fail(engine->queue->scope, KOSHI_MODEL_FAULT, engine->model->domains[kernel->domain].site,
                   "the fields do not fit in %d buffers of %s", KOSHI_BANKS, engine->queue->device->name);
}

void koshi_pass_packs(KoshiEngine *engine, int index, int place, const KoshiDispatch *dispatch) {
    const KoshiKernel *kernel = &engine->model->kernels[index];
    KoshiKernelState *state = &engine->kernels[index];
    size_t places = sizeof(uint64_t) * KOSHI_PLACE_WORDS * (size_t)kernel->argument_count,
           uniforms = kernel->uniforms * (size_t)kernel->steps;
    if (!state->pack)
        state->pack = koshi_keep(engine->queue->scope, sizeof *state->pack + places + uniforms);
    KoshiPack *pack = state->pack;
    pack_tables(engine, kernel, pack);
    if (kernel->packing == KOSHI_PACKS_FIELDS_TOO)
        pack_fields(engine, kernel, dispatch->copies, pack->words);
    if (uniforms)
        memcpy((char *)pack->words + places, dispatch->uniforms, uniforms);
    // A new buffer, so that launches still queued keep the old one and nothing waits.
    koshi_free(&pack->places);
    pack->places = koshi_allocate(engine->queue, places + uniforms, pack->words);
    koshi_pass(state->loaded, place++, koshi_passed_buffer(pack->places));
    koshi_pass(state->loaded, place++, koshi_passed_buffer(pack->tables));
    for (int bank = 0; kernel->packing == KOSHI_PACKS_FIELDS_TOO && bank < KOSHI_BANKS; bank++)
        koshi_pass(state->loaded, place++, koshi_passed_buffer(engine->banks[bank]));
}
