// write, on a refined grid: frames of a VTK collection. Leaves are joined into boxes, as each box is a file.
#include "forest/mesh.h"

typedef struct {
    KoshiRun *run;
    const KoshiOutput *output;
    KoshiVariable *variables;
    const void **values; // of each item: all of one that is on the host, or else one box's cells
    char **cells;        // of each item on the grid: leaf by leaf, then element by element
    int32_t *members;    // the leaves of one box, with x fastest
    bool *taken;         // has each leaf been put in a box?
    int count[3];        // of the box's leaves
} Frame;

static size_t leaf_bytes(const Frame *frame, int item) {
    const KoshiVariable *variable = &frame->variables[item];
    return variable->on_grid ? koshi_type_size(variable->type) * (size_t)koshi_shape_count(&variable->shape) *
                                   (size_t)frame->run->forest->volume
                             : 0;
}

static void sample_item(const Frame *frame, int item) {
    KoshiRun *run = frame->run;
    const KoshiQuery *query = &run->model->queries[frame->output->items[item].query];
    int leaves = koshi_leaf_count(run->forest), most = koshi_leaves_a_slab(run, query);
    size_t size = leaf_bytes(frame, item) / (size_t)query->elements;
    for (int first = 0; first < leaves; first += most) {
        size_t count = (size_t)koshi_min_int(most, leaves - first), elements = (size_t)query->elements;
        const char *values = koshi_sample_leaves(run, query, first, (int)count);
        for (size_t k = 0; k < count * elements; k++)
            memcpy(frame->cells[item] + (((size_t)first + k % count) * elements + k / count) * size, values + k * size,
                   size);
    }
}

// Every item is sampled before a byte is written, so that a NaN never leaves half a frame.
static void sample_items(Frame *frame) {
    KoshiForest *forest = frame->run->forest;
    size_t leaves = (size_t)koshi_leaf_count(forest), size = leaves * (sizeof(int32_t) + sizeof(bool));
    for (int k = 0; k < frame->output->count; k++)
        size += leaves * leaf_bytes(frame, k);
    frame->members = koshi_make_space(frame->run, &forest->frame, size);
    frame->taken = memset(frame->members + leaves, 0, leaves);
    char *next = (char *)(frame->taken + leaves);
    for (int k = 0; k < frame->output->count; next += leaves * leaf_bytes(frame, k++)) {
        frame->cells[k] = next;
        if (frame->variables[k].on_grid)
            sample_item(frame, k);
    }
}

// The free leaf above one along an axis, short of a periodic side; or -1.
static int32_t leaf_above(const Frame *frame, int leaf, int axis) {
    static const int strides[3] = {1, 3, 9};
    const KoshiForest *forest = frame->run->forest;
    const KoshiTreeNode *nodes = forest->tree.nodes;
    int node = ((const int32_t *)forest->leaves.data)[leaf];
    int above = koshi_tree_near(&forest->tree, node)[forest->shape.directions / 2 + strides[axis]];
    bool joins = above >= 0 && nodes[above].role == KOSHI_LEAF && nodes[above].at[axis] > nodes[node].at[axis];
    return joins && !frame->taken[nodes[above].row] ? nodes[above].row : -1;
}

// Adds a layer of leaves to the box, if all of it is there.
static bool extend(Frame *frame, int axis) {
    int used = frame->count[0] * frame->count[1] * frame->count[2], layer = used / frame->count[axis];
    for (int k = used - layer; k < used; k++)
        if (leaf_above(frame, frame->members[k], axis) < 0)
            return false;
    for (int k = used - layer; k < used; k++)
        frame->taken[frame->members[k + layer] = leaf_above(frame, frame->members[k], axis)] = true;
    frame->count[axis]++;
    return true;
}

static void gather_item(const Frame *frame, int item, const KoshiWindow *window, char *out) {
    const KoshiForest *forest = frame->run->forest;
    const KoshiVariable *variable = &frame->variables[item];
    size_t size = koshi_type_size(variable->type), elements = (size_t)koshi_shape_count(&variable->shape);
    size_t stride = size * (size_t)koshi_collection_components(variable, forest->shape.dims);
    int64_t block = forest->block;
    for (int64_t row = 0; row < window->count[1] * window->count[2]; row++) {
        int64_t j = row % window->count[1], k = row / window->count[1];
        const int32_t *members = frame->members + (k / block * frame->count[1] + j / block) * frame->count[0];
        for (int64_t i = 0; i < window->count[0]; i++, out += stride) {
            const char *cell = frame->cells[item] + leaf_bytes(frame, item) * (size_t)members[i / block] +
                               size * (size_t)((k % block * block + j % block) * block + i % block);
            memset(out, 0, stride);
            for (size_t element = 0; element < elements; element++)
                memcpy(out + element * size, cell + element * size * (size_t)forest->volume, size);
        }
    }
}

static KoshiPiece gather_box(Frame *frame, int first) {
    KoshiForest *forest = frame->run->forest;
    const KoshiNode *leaf = koshi_node_row(forest, &forest->nodes, first);
    KoshiPiece piece = {koshi_grid_at_level(frame->run->grid, leaf->level), .values = frame->values};
    frame->count[0] = frame->count[1] = frame->count[2] = 1;
    frame->taken[frame->members[0] = first] = true;
    for (int axis = 0; axis < 3; axis++) {
        while (axis < forest->shape.dims && extend(frame, axis))
            continue;
        piece.window.first[axis] = leaf->origin[axis];
        piece.window.count[axis] = axis < forest->shape.dims ? frame->count[axis] * forest->block : 1;
    }
    size_t room = 2 * (size_t)(frame->count[0] * frame->count[1] * frame->count[2]), size = 0; // as vectors are padded
    for (int k = 0; k < frame->output->count; k++)
        size += room * leaf_bytes(frame, k);
    char *next = koshi_make_space(frame->run, &forest->boxes, size);
    for (int k = 0; k < frame->output->count; next += room * leaf_bytes(frame, k++))
        if (frame->variables[k].on_grid) {
            gather_item(frame, k, &piece.window, next);
            frame->values[k] = next;
        }
    return piece;
}

// What an open collection keeps from frame to frame.
typedef struct {
    KoshiCollection *collection;
    Frame frame;
} Series;

static bool close_series(void *series, KoshiError *error) {
    (void)error;
    koshi_collection_close(((Series *)series)->collection);
    return true;
}

static Series *open_series(KoshiRun *run, const KoshiOutput *output, const char *name) {
    KoshiOpenFile *file = koshi_output_file(run, output, name, ".pvd");
    if (file->handle)
        return file->handle;
    KoshiError error;
    Series *series = koshi_keep(run, sizeof *series);
    series->frame = (Frame){run, output, koshi_output_variables(run, output),
                            koshi_keep(run, sizeof(void *) * (size_t)output->count),
                            .cells = koshi_keep(run, sizeof(char *) * (size_t)output->count)};
    series->collection = koshi_collection_create(file->path, series->frame.variables, output->count, &error);
    if (!series->collection)
        koshi_fail_with(run, output->site, &error);
    file->close = close_series;
    return file->handle = series;
}

void koshi_write_blocks(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values) {
    koshi_settle_device(run);
    koshi_check_items(run, output, values);
    Series *series = open_series(run, output, name);
    Frame *frame = &series->frame;
    frame->output = output;
    memcpy(frame->values, values, sizeof *values * (size_t)output->count);
    sample_items(frame);
    double since = koshi_seconds();
    KoshiError error;
    bool done = true;
    for (int leaf = 0; done && leaf < koshi_leaf_count(run->forest); leaf++)
        if (!frame->taken[leaf]) {
            KoshiPiece piece = gather_box(frame, leaf);
            done = koshi_collection_put(series->collection, &piece, &error);
        }
    if (!done || !koshi_collection_end_frame(series->collection, run->clock->t, &error))
        koshi_fail_with(run, output->site, &error);
    run->on_files += koshi_seconds() - since;
}
