// The pools and their slots. A block keeps its slot for as long as it needs one, so a regrid moves no cell that stays.
#include "forest/mesh.h"

// The first slot and the last hold no block. They take the loads that run past either end of a row.
enum { END_SLOTS = 2 };
static const double headroom = 1.2;

static size_t copy_bytes(const KoshiRun *run, int field) {
    const KoshiField *described = &run->model->fields[field];
    return koshi_type_size(described->type) * (size_t)described->elements * (size_t)run->forest->volume;
}

static size_t slot_bytes(const KoshiRun *run, int field) {
    return copy_bytes(run, field) * (size_t)run->model->fields[field].copies;
}

KoshiPoolShape koshi_pool_shape(const KoshiRun *run, int field) {
    const KoshiField *described = &run->model->fields[field];
    return (KoshiPoolShape){(int)koshi_type_size(described->type), described->elements, run->forest->volume,
                            described->copies, run->forest->copies[field].present};
}

size_t koshi_block_offset(const KoshiRun *run, int field, const KoshiNode *node) {
    size_t slot = (size_t)node->near[run->forest->shape.directions / 2];
    return slot * slot_bytes(run, field) +
           (run->forest->copies[field].present >> 2 * node->level & 3) * copy_bytes(run, field);
}

typedef struct {
    double all, largest; // bytes a slot: in all the pools, and in one
    double growing;      // bytes: the largest pool is held twice while it grows
} Sizes;

static Sizes sizes_of(const KoshiRun *run) {
    Sizes sizes = {0};
    for (int k = 0; k < run->model->field_count; k++) {
        sizes.all += (double)slot_bytes(run, k);
        sizes.largest = fmax(sizes.largest, (double)slot_bytes(run, k));
    }
    sizes.growing = sizes.largest * run->forest->slots;
    return sizes;
}

static double most_slots(const KoshiRun *run) {
    Sizes sizes = sizes_of(run);
    return floor(fmin(fmin(((double)run->device.memory - sizes.growing) / sizes.all,
                           (double)run->device.largest_buffer / sizes.largest),
                      INT32_MAX / 4.0));
}

void koshi_check_room(KoshiRun *run, double slots) {
    if (slots + END_SLOTS <= most_slots(run))
        return;
    char needed[32], offered[32];
    double bytes = sizes_of(run).all;
    koshi_fail(run, KOSHI_MODEL_FAULT, run->forest->described->site,
               "at step %lld the mesh has outgrown the device: %.0f blocks of %d cells need %s%s, but the memory of %s "
               "has room for %s of them; "
               "use fewer levels or base cells, a stricter target or a smaller margin",
               (long long)run->clock->step, slots, run->forest->volume, koshi_size_text(slots * bytes, needed),
               run->ranks.split ? " on one rank" : "", run->device.name,
               koshi_size_text(fmax(most_slots(run), 0) * bytes, offered));
}

static void grow_pool(KoshiRun *run, int field, int slots) {
    cl_mem *pool = &run->fields[field].copy[0].buffer,
           larger = koshi_buffer(run, slot_bytes(run, field) * (size_t)slots, NULL);
    cl_int code = !*pool ? CL_SUCCESS
                         : clEnqueueCopyBuffer(run->queue, *pool, larger, 0, 0,
                                               slot_bytes(run, field) * (size_t)run->forest->slots, 0, NULL, NULL);
    code = code == CL_SUCCESS ? clFinish(run->queue) : code;
    koshi_release_buffer(pool);
    *pool = larger;
    koshi_check_cl(run, code, "making room for more blocks");
}

static void make_room(KoshiRun *run, int blocks) {
    KoshiForest *forest = run->forest;
    if (blocks + END_SLOTS <= forest->slots)
        return;
    koshi_check_room(run, blocks);
    int slots = (int)fmin((forest->slots ? headroom : 1) * blocks + END_SLOTS, most_slots(run));
    Sizes sizes = sizes_of(run);
    run->field_bytes = sizes.all * slots + sizes.growing;
    for (int k = 0; k < run->model->field_count; k++)
        grow_pool(run, k, slots);
    forest->slots = slots;
}

bool koshi_have_spare_slots(KoshiRun *run, int count) {
    int blocks = run->forest->slots_used + count - run->forest->free_count;
    if (blocks + END_SLOTS > fmax(most_slots(run), run->forest->slots))
        return false;
    make_room(run, blocks);
    return true;
}

int koshi_spare_slot(const KoshiForest *forest, int which) {
    return which < forest->free_count ? ((const int32_t *)forest->free_slots.data)[which]
                                      : forest->slots_used + 1 + which - forest->free_count;
}

static int32_t slot_before(const KoshiForest *forest, const KoshiTreeNode *node) {
    return node->before < 0 ? 0 : forest->before.nodes[node->before].slot;
}

void koshi_take_slots(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    const int32_t *free_slots = forest->free_slots.data;
    int32_t *slot_of = koshi_make_space(run, &forest->slot_of, sizeof *slot_of * ((size_t)forest->tree.count + 1));
    slot_of[0] = 0;
    for (int k = 0; k < forest->tree.count; k++) {
        KoshiTreeNode *node = &forest->tree.nodes[k];
        const KoshiNeed *need = koshi_need_of(forest, k);
        if (need->held || need->leaves)
            node->slot = slot_before(forest, node) ? slot_before(forest, node)
                         : forest->free_count      ? free_slots[--forest->free_count]
                                                   : ++forest->slots_used;
        slot_of[k + 1] = need->held ? node->slot : 0;
    }
    make_room(run, forest->slots_used);
}

void koshi_free_slots(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    int32_t *free_slots = koshi_make_space(run, &forest->free_slots, sizeof *free_slots * (size_t)forest->slots_used);
    for (int k = 0; k < forest->tree.count; k++) {
        KoshiTreeNode *node = &forest->tree.nodes[k];
        if (node->slot && node->before >= 0)
            forest->before.nodes[node->before].slot = 0;
        if (node->slot && !koshi_need_of(forest, k)->held) {
            free_slots[forest->free_count++] = node->slot;
            node->slot = 0;
        }
    }
    for (int k = forest->before.count - 1; k >= 0; k--)
        if (forest->before.nodes[k].slot)
            free_slots[forest->free_count++] = forest->before.nodes[k].slot;
}
