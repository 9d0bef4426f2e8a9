// The pools and their slots. A block keeps its slot for as long as it needs one, so a regrid moves no cell that stays.
#include "domain/forest/forest.h"

// The first slot and the last hold no block. They take the loads that run past either end of a row.
enum { END_SLOTS = 2 };
static const double headroom = 1.2;

size_t koshi_block_bytes(const KoshiForest *forest, int field) {
    return koshi_cell_bytes(&forest->model->fields[field]) * (size_t)forest->volume;
}

static size_t slot_bytes(const KoshiForest *forest, int field) {
    return koshi_block_bytes(forest, field) * (size_t)forest->model->fields[field].copies;
}

KoshiPoolShape koshi_pool_shape(const KoshiForest *forest, int field) {
    const KoshiField *described = &forest->model->fields[field];
    return (KoshiPoolShape){(int)koshi_type_size(described->type), described->elements, forest->volume,
                            described->copies, forest->copies[field].present};
}

size_t koshi_block_offset(const KoshiForest *forest, int field, const KoshiNode *node) {
    size_t slot = (size_t)node->near[forest->shape.directions / 2];
    return slot * slot_bytes(forest, field) +
           (forest->copies[field].present >> 2 * node->level & 3) * koshi_block_bytes(forest, field);
}

typedef struct {
    double all, largest; // bytes a slot: in all the pools, and in one
    double growing;      // bytes: the largest pool is held twice while it grows
} Sizes;

static Sizes sizes_of(const KoshiForest *forest) {
    Sizes sizes = {0};
    for (int k = 0; k < forest->model->field_count; k++) {
        sizes.all += (double)slot_bytes(forest, k);
        sizes.largest = fmax(sizes.largest, (double)slot_bytes(forest, k));
    }
    sizes.growing = sizes.largest * forest->slots;
    return sizes;
}

static double most_slots(const KoshiForest *forest) {
    Sizes sizes = sizes_of(forest);
    return floor(fmin(fmin(((double)forest->domain->device->memory - sizes.growing) / sizes.all,
                           (double)forest->domain->device->largest_buffer / sizes.largest),
                      INT32_MAX / 4.0));
}

void koshi_check_room(KoshiForest *forest, double slots) {
    if (slots + END_SLOTS <= most_slots(forest))
        return;
    char needed[32], offered[32];
    double bytes = sizes_of(forest).all;
    koshi_fail(forest->scope, KOSHI_MODEL_FAULT, forest->described->site,
               "at step %lld the mesh has outgrown the device: %.0f blocks of %d cells need %s%s, but the memory of %s "
               "has room for %s of them; "
               "use fewer levels or base cells, a stricter target or a smaller margin",
               (long long)forest->engine->clock->step, slots, forest->volume, koshi_size_text(slots * bytes, needed),
               forest->domain->split ? " on one rank" : "", forest->domain->device->name,
               koshi_size_text(fmax(most_slots(forest), 0) * bytes, offered));
}

static void grow_pool(KoshiForest *forest, int field, int slots) {
    KoshiBuffer **pool = &forest->engine->fields[field].copy[0].buffer,
                *larger = koshi_allocate(forest->domain->queue, slot_bytes(forest, field) * (size_t)slots, NULL);
    if (*pool)
        koshi_copy_buffer(larger, 0, *pool);
    koshi_finish(forest->domain->queue);
    koshi_free(pool);
    *pool = larger;
}

static void make_room(KoshiForest *forest, int blocks) {
    if (blocks + END_SLOTS <= forest->slots)
        return;
    koshi_check_room(forest, blocks);
    int slots = (int)fmin((forest->slots ? headroom : 1) * blocks + END_SLOTS, most_slots(forest));
    Sizes sizes = sizes_of(forest);
    forest->engine->field_bytes = sizes.all * slots + sizes.growing;
    for (int k = 0; k < forest->model->field_count; k++)
        grow_pool(forest, k, slots);
    forest->slots = slots;
}

bool koshi_have_spare_slots(KoshiForest *forest, int count) {
    int blocks = forest->slots_used + count - forest->free_count;
    if (blocks + END_SLOTS > fmax(most_slots(forest), forest->slots))
        return false;
    make_room(forest, blocks);
    return true;
}

int koshi_spare_slot(const KoshiForest *forest, int which) {
    return which < forest->free_count ? ((const int32_t *)forest->free_slots.data)[which]
                                      : forest->slots_used + 1 + which - forest->free_count;
}

static int32_t slot_before(const KoshiForest *forest, const KoshiTreeNode *node) {
    return node->before < 0 ? 0 : forest->before.nodes[node->before].slot;
}

void koshi_take_slots(KoshiForest *forest) {
    const int32_t *free_slots = forest->free_slots.data;
    int32_t *slot_of =
        koshi_reserve(forest->scope, &forest->slot_of, sizeof *slot_of * ((size_t)forest->tree.count + 1));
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
    make_room(forest, forest->slots_used);
}

void koshi_free_slots(KoshiForest *forest) {
    int32_t *free_slots =
        koshi_reserve(forest->scope, &forest->free_slots, sizeof *free_slots * (size_t)forest->slots_used);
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
