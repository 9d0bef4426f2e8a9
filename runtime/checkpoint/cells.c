// The fields of a uniform grid in a checkpoint. They go a window of one rank's box at a time.
#include "checkpoint/checkpoint.h"

typedef struct {
    int field, element;
    KoshiWindow window;
} Cells;

static void copy_cells(KoshiRun *run, const void *place, void *values, bool upward) {
    const Cells *cells = place;
    koshi_copy_window(run, cells->field, cells->element, &cells->window, values, upward);
}

static KoshiWindow box_of(const KoshiRun *run, int rank) {
    const int64_t *cells = run->grid->cells;
    KoshiWindow box = {.count = {cells[0], cells[1], cells[2]}};
    for (int axis = 0; run->ranks.split && axis < 3; rank /= run->ranks.parts[axis++]) {
        int place = rank % run->ranks.parts[axis];
        box.first[axis] = koshi_part_first(run, axis, place);
        box.count[axis] = koshi_part_first(run, axis, place + 1) - box.first[axis];
    }
    return box;
}

static void carry_box(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, Cells cells, int holder) {
    KoshiWindow box = box_of(checkpoint->run, holder);
    const KoshiGrid extent = {.cells = {box.count[0], box.count[1], box.count[2]}};
    int64_t most = KOSHI_PIECE_BYTES / (int64_t)koshi_type_size(entry->type);
    for (KoshiWindow part = {0}; koshi_next_window(&extent, most, &part);) {
        KoshiSlab slab = {{(size_t)cells.element}, {1}};
        cells.window = part;
        for (int axis = 0; axis < checkpoint->run->grid->dims && axis < 3; axis++) {
            cells.window.first[axis] += box.first[axis];
            slab.first[entry->rank - 1 - axis] = (size_t)cells.window.first[axis];
            slab.count[entry->rank - 1 - axis] = (size_t)part.count[axis];
        }
        koshi_carry_held(checkpoint, entry, &slab, holder, copy_cells, &cells);
    }
}

static void carry_field(KoshiCheckpoint *checkpoint, int field) {
    KoshiRun *run = checkpoint->run;
    KoshiEntry entry = koshi_field_entry(run, field);
    koshi_add_elements(run, field, &entry);
    for (int axis = run->grid->dims - 1; axis >= 0; axis--)
        koshi_add_dimension(&entry, koshi_named("%c", 'x' + axis), run->grid->cells[axis]);
    koshi_declare(checkpoint, &entry);
    checkpoint->treatment = koshi_treatment_of(checkpoint, KOSHI_OF_FIELD, field);
    checkpoint->differs = false;
    for (Cells cells = {.field = field}; cells.element < run->model->fields[field].elements; cells.element++)
        for (int rank = 0; rank < (run->ranks.split ? run->ranks.count : 1); rank++)
            carry_box(checkpoint, &entry, cells, run->ranks.split ? rank : koshi_holder_of_whole(checkpoint));
    if (checkpoint->treatment != KOSHI_RESTORE && koshi_highest_of_ranks(run, checkpoint->differs))
        koshi_note_difference(checkpoint, KOSHI_OF_FIELD, field);
    checkpoint->treatment = KOSHI_RESTORE;
    if (checkpoint->phase == KOSHI_LOADING)
        memset(run->fields[field].copy[0].halo, 0, sizeof(int[3]));
}

void koshi_carry_cells(KoshiCheckpoint *checkpoint) {
    const KoshiModel *model = checkpoint->run->model;
    for (int k = 0; k < model->field_count; k++)
        if (model->fields[k].role == KOSHI_DECLARED)
            carry_field(checkpoint, k);
}
