// The fields of a uniform grid in a checkpoint. They go a window of one rank's box at a time.
#include "checkpoint/checkpoint.h"
#include "domain/box/box.h"

typedef struct {
    int field, element;
    KoshiWindow window;
} Cells;

static void copy_cells(KoshiRun *run, const void *place, void *values, bool to_device) {
    const Cells *cells = place;
    koshi_copy_window(koshi_domain_of(run->engine, cells->field), cells->field, cells->element, &cells->window, values,
                      to_device);
}

static void serialize_box(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, Cells cells, int owner) {
    const KoshiDomain *domain = koshi_domain_of(checkpoint->run->engine, cells.field);
    int64_t most = KOSHI_PIECE_BYTES / (int64_t)koshi_type_size(entry->type);
    while (koshi_next_window(koshi_window_of_rank(domain, owner), most, &cells.window)) {
        KoshiSlab slab = {{(size_t)cells.element}, {1}};
        for (int axis = 0; axis < domain->grid->dims && axis < 3; axis++) {
            slab.first[entry->rank - 1 - axis] = (size_t)cells.window.first[axis];
            slab.count[entry->rank - 1 - axis] = (size_t)cells.window.count[axis];
        }
        koshi_serialize_device(checkpoint, entry, &slab, owner, copy_cells, &cells);
    }
}

static void serialize_field(KoshiCheckpoint *checkpoint, int field) {
    KoshiDomain *domain = koshi_domain_of(checkpoint->run->engine, field);
    KoshiRun *run = checkpoint->run;
    KoshiEntry entry = koshi_field_entry(run, field);
    koshi_add_elements(run, field, &entry);
    for (int axis = domain->grid->dims - 1; axis >= 0; axis--)
        koshi_add_dimension(&entry, koshi_numbered(koshi_named("%c", 'x' + axis), run->model->fields[field].domain),
                            domain->grid->cells[axis]);
    koshi_declare(checkpoint, &entry);
    checkpoint->treatment = koshi_treatment_of(checkpoint, KOSHI_OF_FIELD, field);
    checkpoint->differs = false;
    for (Cells cells = {.field = field}; cells.element < run->model->fields[field].elements; cells.element++)
        for (int rank = 0; rank < (domain->split ? run->ranks->count : 1); rank++)
            serialize_box(checkpoint, &entry, cells, domain->split ? rank : koshi_owner_of_whole(checkpoint));
    if (checkpoint->treatment != KOSHI_RESTORE && koshi_highest_of_ranks(run->ranks, checkpoint->differs))
        koshi_note_difference(checkpoint, KOSHI_OF_FIELD, field);
    checkpoint->treatment = KOSHI_RESTORE;
    if (checkpoint->phase == KOSHI_LOADING)
        memset(run->engine->fields[field].copy[0].halo, 0, sizeof(int[3]));
}

void koshi_serialize_cells(KoshiCheckpoint *checkpoint) {
    const KoshiModel *model = checkpoint->run->model;
    for (int k = 0; k < model->field_count; k++)
        if (model->fields[k].role == KOSHI_DECLARED)
            serialize_field(checkpoint, k);
}
