// Tables are copied end to end. Fields are moved, once, into a few large banks, and their buffers become parts of
// those.
#include "run/packs.h"

enum { TABLE_ALIGNMENT = 128, USUAL_BANKS = 12 }; // so many leave room for some that the largest buffer cuts short

typedef struct {
    uint64_t *words;
    cl_mem places, tables;
    cl_mem *copied; // by argument: the table's buffer, retained so that no later one can have its handle
} Pack;

typedef struct KoshiPacks {
    cl_mem banks[KOSHI_BANKS];
    Pack of_kernel[];
} KoshiPacks;

static size_t property_of(cl_mem buffer, cl_mem_info name) {
    size_t value = 0;
    clGetMemObjectInfo(buffer, name, sizeof value, &value, NULL);
    return value;
}

// An odd number of units, so that the same cell of each field falls in another set of a cache.
static size_t room_for(cl_mem buffer, size_t alignment) {
    return ((property_of(buffer, CL_MEM_SIZE) + alignment - 1) / alignment | 1) * alignment;
}

static void copy_into(KoshiRun *run, cl_mem whole, size_t offset, cl_mem part) {
    koshi_check_cl(
        run, clEnqueueCopyBuffer(run->queue, part, whole, 0, offset, property_of(part, CL_MEM_SIZE), 0, NULL, NULL),
        "packing a kernel's arguments");
}

static void pack_tables(KoshiRun *run, const KoshiKernel *kernel, Pack *pack) {
    bool current = pack->tables;
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind == KOSHI_TABLE)
            current &= pack->copied[k] == run->tables[kernel->arguments[k].index].buffer;
    if (current)
        return;
    size_t size = 0;
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind == KOSHI_TABLE) {
            koshi_release_buffer(&pack->copied[k]);
            clRetainMemObject(pack->copied[k] = run->tables[kernel->arguments[k].index].buffer);
            pack->words[KOSHI_PLACE_WORDS * k] = size;
            size += room_for(pack->copied[k], TABLE_ALIGNMENT);
        }
    koshi_release_buffer(&pack->tables);
    pack->tables = koshi_buffer(run, size + TABLE_ALIGNMENT, NULL);
    for (int k = 0; k < kernel->argument_count; k++)
        if (pack->copied[k])
            copy_into(run, pack->tables, pack->words[KOSHI_PLACE_WORDS * k], pack->copied[k]);
}

// The copies of all fields are numbered in turn. One that shares its buffer with the copy before it has none of its
// own.
static cl_mem own_buffer(const KoshiRun *run, int number) {
    const KoshiCopy *copies = run->fields[number / 2].copy;
    return number % 2 && copies[1].buffer == copies[0].buffer ? NULL : copies[number % 2].buffer;
}

static void move_into(KoshiRun *run, cl_mem bank, size_t offset, int number) {
    cl_mem old = own_buffer(run, number);
    cl_int code;
    copy_into(run, bank, offset, old);
    cl_mem part = clCreateSubBuffer(bank, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){offset, property_of(old, CL_MEM_SIZE)}, &code);
    koshi_check_cl(run, code, "packing a kernel's arguments");
    KoshiCopy *copies = run->fields[number / 2].copy;
    for (int which = 0; which < 2; which++)
        if (copies[which].buffer == old) {
            koshi_release_buffer(&copies[which].buffer);
            clRetainMemObject(copies[which].buffer = part);
        }
    clReleaseMemObject(part);
}

static size_t room_of_copy(const KoshiRun *run, int number) {
    cl_mem buffer = own_buffer(run, number);
    return buffer ? room_for(buffer, (size_t)koshi_max_int(run->device.alignment, TABLE_ALIGNMENT)) : 0;
}

// Bank by bank, so that little more memory is taken than the fields need.
static void move_fields(KoshiRun *run, cl_mem banks[KOSHI_BANKS]) {
    int count = 2 * run->model->field_count, end = 0;
    size_t total = 0;
    for (int number = 0; number < count; number++)
        total += room_of_copy(run, number);
    for (int bank = 0; bank < KOSHI_BANKS; bank++)
        koshi_release_buffer(&banks[bank]);
    for (int bank = 0; bank < KOSHI_BANKS; bank++) {
        int number = end;
        size_t size = 0;
        while (end < count &&
               (!size || (size <= total / USUAL_BANKS && size + room_of_copy(run, end) <= run->device.largest_buffer)))
            size += room_of_copy(run, end++);
        banks[bank] = size ? koshi_buffer(run, size, NULL) : NULL;
        for (size_t offset = 0; number < end; offset += room_of_copy(run, number++))
            if (own_buffer(run, number))
                move_into(run, banks[bank], offset, number);
        koshi_check_cl(run, clFinish(run->queue), "packing a kernel's arguments");
    }
}

// False if one of the kernel's fields is in no bank.
static bool find_fields(KoshiRun *run, const KoshiKernel *kernel, const uint32_t *copies, uint64_t *words) {
    for (int k = 0; k < kernel->argument_count; k++) {
        const KoshiArgument *argument = &kernel->arguments[k];
        if (argument->kind > KOSHI_NEXT)
            continue;
        cl_mem buffer = run->fields[argument->index].copy[!copies && argument->kind == KOSHI_NEXT].buffer, whole = NULL;
        clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &whole, NULL);
        size_t bank = 0;
        while (bank < KOSHI_BANKS && run->packs->banks[bank] != whole)
            bank++;
        if (!whole || bank == KOSHI_BANKS)
            return false;
        words[KOSHI_PLACE_WORDS * k] = property_of(buffer, CL_MEM_OFFSET) + bank;
        words[KOSHI_PLACE_WORDS * k + 1] = copies ? copies[k] : 0;
    }
    return true;
}

static void pack_fields(KoshiRun *run, const KoshiKernel *kernel, const uint32_t *copies, uint64_t *words) {
    if (find_fields(run, kernel, copies, words))
        return;
    move_fields(run, run->packs->banks);
    if (!find_fields(run, kernel, copies, words))
        koshi_fail(run, KOSHI_MODEL_FAULT, run->model->grid_site, "the fields do not fit in %d buffers of %s",
                   KOSHI_BANKS, run->device.name);
}

int koshi_pack(KoshiRun *run, int kernel, const KoshiDispatch *dispatch, cl_mem packs[KOSHI_MOST_PACKS]) {
    const KoshiKernel *described = &run->model->kernels[kernel];
    if (!run->packs)
        run->packs = koshi_keep(run, sizeof *run->packs + sizeof(Pack) * (size_t)run->model->kernel_count);
    Pack *pack = &run->packs->of_kernel[kernel];
    size_t count = (size_t)described->argument_count, places = sizeof(uint64_t) * KOSHI_PLACE_WORDS * count,
           uniforms = described->uniforms * (size_t)described->steps;
    if (!pack->words) {
        pack->copied = koshi_keep(run, sizeof(cl_mem) * count);
        pack->words = koshi_keep(run, places + uniforms);
    }
    pack_tables(run, described, pack);
    int used = described->packing == KOSHI_PACKS_FIELDS_TOO ? KOSHI_MOST_PACKS : 2;
    if (described->packing == KOSHI_PACKS_FIELDS_TOO)
        pack_fields(run, described, dispatch->copies, pack->words);
    if (uniforms)
        memcpy((char *)pack->words + places, dispatch->uniforms, uniforms);
    // A new buffer, so that launches still queued keep the old one and nothing waits.
    koshi_release_buffer(&pack->places);
    packs[0] = pack->places = koshi_buffer(run, places + uniforms, pack->words);
    packs[1] = pack->tables;
    memcpy(packs + 2, run->packs->banks, sizeof run->packs->banks);
    return used;
}

void koshi_release_packs(KoshiRun *run) {
    for (int bank = 0; run->packs && bank < KOSHI_BANKS; bank++)
        koshi_release_buffer(&run->packs->banks[bank]);
    for (int kernel = 0; run->packs && kernel < run->model->kernel_count; kernel++) {
        Pack *pack = &run->packs->of_kernel[kernel];
        koshi_release_buffer(&pack->places);
        koshi_release_buffer(&pack->tables);
        for (int k = 0; pack->copied && k < run->model->kernels[kernel].argument_count; k++)
            koshi_release_buffer(&pack->copied[k]);
    }
}
