// write, on a refined grid: frames of a VTK collection. Leaves are joined into boxes, as each box is a file. The boxes
// follow from the tree alone, so they are the same on any number of ranks, and the first rank holds a batch at a time.
#include "domain/forest/forest.h"
#include "output/backlog.h"
#include "output/ledger.h"
#include "run/queries.h"
#include "run/turns.h"

enum { BATCH_BYTES = 16 << 20 };

// What an open collection keeps from frame to frame.
typedef struct {
    KoshiCollection *collection;
    KoshiVariable *variables;
    const char *path;
} OpenCollection;

// A job of the backlog: one box.
typedef struct {
    KoshiCollection *collection;
    KoshiPiece piece;
    const void *values[]; // for each item; what they point to follows
} BoxJob;

// The job that finishes a frame.
typedef struct {
    KoshiCollection *collection;
    double t;
} Ending;

typedef struct {
    int first;    // among the members
    int count[3]; // of leaves
} Box;

typedef struct {
    KoshiRun *run;
    KoshiForest *forest;
    const KoshiOutput *output;
    const void *const *values; // of the host items
    OpenCollection *series;    // NULL on all ranks but the first
    Box *boxes;
    int box_count;
    int32_t *members; // the leaves, box by box, and in each with x fastest
    bool *taken;      // has each node been put in a box?
    int most;         // leaves in a batch
    int first;        // the present batch's first member
    char *cells;      // of that batch: item by item, then leaf by leaf, then element by element
} Frame;

static const KoshiQuery *query_of(const Frame *frame, int item) {
    int query = frame->output->items[item].query;
    return query < 0 ? NULL : &frame->run->model->queries[query];
}

static size_t leaf_bytes(const Frame *frame, int item) {
    const KoshiQuery *query = query_of(frame, item);
    return query ? koshi_type_size(query->type) * (size_t)query->elements * (size_t)frame->forest->volume : 0;
}

static size_t leaf_bytes_before(const Frame *frame, int item) {
    size_t bytes = 0;
    for (int k = 0; k < item; k++)
        bytes += leaf_bytes(frame, k);
    return bytes;
}

static char *cells_of(const Frame *frame, int item, int member) {
    return frame->cells + leaf_bytes_before(frame, item) * (size_t)frame->most +
           leaf_bytes(frame, item) * (size_t)(member - frame->first);
}

static int end_of(const Box *box) {
    return box->first + box->count[0] * box->count[1] * box->count[2];
}

// The free leaf above `leaf` along an axis, short of a periodic side; or -1.
static int32_t leaf_above(const Frame *frame, int leaf, int axis) {
    static const int strides[3] = {1, 3, 9};
    const KoshiForest *forest = frame->forest;
    const KoshiTreeNode *nodes = forest->tree.nodes;
    int above = koshi_tree_near(&forest->tree, leaf)[forest->shape.directions / 2 + strides[axis]];
    bool joins = above >= 0 && nodes[above].role == KOSHI_LEAF && nodes[above].at[axis] > nodes[leaf].at[axis];
    return joins && !frame->taken[above] ? above : -1;
}

// Adds a layer of leaves to the box, if all of it is there and a batch would still hold the box.
static bool extend(Frame *frame, Box *box, int axis) {
    int end = end_of(box), layer = (end - box->first) / box->count[axis];
    if (end - box->first + layer > frame->most)
        return false;
    for (int k = end - layer; k < end; k++)
        if (leaf_above(frame, frame->members[k], axis) < 0)
            return false;
    for (int k = end - layer; k < end; k++)
        frame->taken[frame->members[k + layer] = leaf_above(frame, frame->members[k], axis)] = true;
    box->count[axis]++;
    return true;
}

static void join_leaves(Frame *frame) {
    const KoshiForest *forest = frame->forest;
    const int32_t *leaves = forest->leaves.data;
    for (int k = 0, joined = 0; k < frame->forest->leaf_count; k++) {
        if (frame->taken[leaves[k]])
            continue;
        Box *box = &frame->boxes[frame->box_count++];
        *box = (Box){joined, {1, 1, 1}};
        frame->taken[frame->members[joined] = leaves[k]] = true;
        for (int axis = 0; axis < forest->shape.dims; axis++)
            while (extend(frame, box, axis))
                continue;
        joined = end_of(box);
    }
}

static void plan_frame(Frame *frame) {
    KoshiRun *run = frame->run;
    KoshiForest *forest = frame->forest;
    size_t leaves = (size_t)forest->leaf_count, nodes = (size_t)forest->tree.count,
           bytes = leaf_bytes_before(frame, frame->output->count);
    frame->most = (int)koshi_clamp_int(BATCH_BYTES / koshi_max_int((int64_t)bytes, 1), 1, forest->leaf_count);
    size_t batch = frame->series ? bytes * (size_t)frame->most : 0;
    frame->boxes = koshi_reserve(run->scope, &forest->frame, leaves * (sizeof(Box) + sizeof(int32_t)) + nodes + batch);
    frame->members = (int32_t *)(frame->boxes + leaves);
    frame->taken = memset(frame->members + leaves, 0, nodes);
    frame->cells = (char *)(frame->taken + nodes);
    join_leaves(frame);
}

// So that a NaN never leaves half a frame. A frame of one batch is sampled before a byte is written anyway.
static void check_item(const Frame *frame, const KoshiQuery *query) {
    for (int first = 0, end = frame->forest->leaf_count; first < end;) {
        KoshiSamples samples = koshi_samples_of_leaves(frame->forest, query, frame->members + first, end - first);
        koshi_check_samples(frame->run, query, &samples);
        first += (int)samples.window.count[1];
    }
}

static void sample_item(const Frame *frame, int item, int end) {
    const KoshiQuery *query = query_of(frame, item);
    size_t elements = (size_t)query->elements, size = leaf_bytes(frame, item) / elements;
    for (int first = frame->first; first < end;) {
        KoshiSamples samples = koshi_samples_of_leaves(frame->forest, query, frame->members + first, end - first);
        size_t count = (size_t)samples.window.count[1];
        const char *values = koshi_sample(frame->run, query, &samples);
        char *cells = frame->series ? cells_of(frame, item, first) : NULL;
        for (size_t k = 0; cells && k < count * elements; k++)
            memcpy(cells + (k % count * elements + k / count) * size, values + k * size, size);
        first += (int)count;
    }
}

// A row of one leaf. Each cell's elements come together, and any further components are zeros.
static void interleave(char *out, size_t stride, const char *cells, size_t count, size_t size, size_t elements,
                       size_t volume) {
    if (stride == size) {
        memcpy(out, cells, count * size);
        return;
    }
    memset(out, 0, count * stride);
    for (size_t element = 0; element < elements; element++)
        for (size_t i = 0; i < count; i++)
            memcpy(out + i * stride + element * size, cells + (element * volume + i) * size, size);
}

static void arrange_item(const Frame *frame, int item, const Box *box, const KoshiWindow *window, char *out) {
    const KoshiForest *forest = frame->forest;
    const KoshiVariable *variable = &frame->series->variables[item];
    const char *cells = cells_of(frame, item, box->first);
    size_t size = koshi_type_size(variable->type), elements = (size_t)koshi_shape_count(&variable->shape);
    size_t stride = size * (size_t)koshi_collection_components(variable, forest->shape.dims),
           bytes = leaf_bytes(frame, item);
    int64_t block = forest->block;
    for (int64_t row = 0; row < window->count[1] * window->count[2]; row++) {
        int64_t j = row % window->count[1], k = row / window->count[1];
        int64_t first_leaf = (k / block * box->count[1] + j / block) * box->count[0];
        const char *first_row =
            cells + bytes * (size_t)first_leaf + size * (size_t)((k % block * block + j % block) * block);
        for (int leaf = 0; leaf < box->count[0]; leaf++, out += stride * (size_t)block)
            interleave(out, stride, first_row + bytes * (size_t)leaf, (size_t)block, size, elements,
                       (size_t)forest->volume);
    }
}

static bool store_box(void *data, KoshiError *error) {
    const BoxJob *job = data;
    return koshi_collection_put(job->collection, &job->piece, error);
}

static bool store_ending(void *data, KoshiError *error) {
    const Ending *ending = data;
    return koshi_collection_end_frame(ending->collection, ending->t, error);
}

static const KoshiJobKind boxes = {.store = store_box}, endings = {.store = store_ending};

static size_t bytes_in_box(const Frame *frame, int item, const KoshiPiece *piece) {
    const KoshiVariable *variable = &frame->series->variables[item];
    int64_t cells = variable->on_grid ? koshi_window_cells(&piece->window) : 1;
    return koshi_type_size(variable->type) * (size_t)(cells * koshi_collection_components(variable, piece->grid.dims));
}

static void put_box(const Frame *frame, const Box *box) {
    KoshiRun *run = frame->run;
    KoshiForest *forest = run->domain->forest;
    double since = koshi_seconds();
    const KoshiTreeNode *leaf = &forest->tree.nodes[frame->members[box->first]];
    KoshiPiece piece = {koshi_grid_at_level(run->domain->grid, leaf->level), .values = NULL};
    for (int axis = 0; axis < 3; axis++) {
        piece.window.first[axis] = (int64_t)leaf->at[axis] * forest->block;
        piece.window.count[axis] = (int64_t)box->count[axis] * forest->whole.end[axis];
    }
    int items = frame->output->count;
    size_t size = sizeof(BoxJob) + sizeof(void *) * (size_t)items;
    for (int k = 0; k < items; k++)
        size += bytes_in_box(frame, k, &piece);
    BoxJob *job = koshi_begin_job(run, &boxes, frame->output->site, size);
    piece.values = job->values;
    *job = (BoxJob){frame->series->collection, piece};
    char *next = (char *)(job->values + items);
    for (int k = 0; k < items; next += bytes_in_box(frame, k++, &piece)) {
        job->values[k] = next;
        if (query_of(frame, k))
            arrange_item(frame, k, box, &piece.window, next);
        else
            memcpy(next, frame->values[k], bytes_in_box(frame, k, &piece));
    }
    koshi_submit_job(run);
    run->meter->on_files += koshi_seconds() - since;
}

// Gives the first box that it had no room for.
static const Box *put_batch(Frame *frame, const Box *box) {
    const Box *end = box + 1;
    frame->first = box->first;
    while (end < frame->boxes + frame->box_count && end_of(end) - frame->first <= frame->most)
        end++;
    for (int k = 0; k < frame->output->count; k++)
        if (query_of(frame, k))
            sample_item(frame, k, end_of(end - 1));
    while (frame->series && box < end)
        put_box(frame, box++);
    return end;
}

static bool close_series(void *series, KoshiError *error) {
    (void)error;
    koshi_collection_close(((OpenCollection *)series)->collection);
    return true;
}

static OpenCollection *open_series(KoshiRun *run, const KoshiOutput *output, KoshiOpenFile *file) {
    KoshiError error;
    OpenCollection *series = koshi_keep(run->scope, sizeof *series);
    series->variables = koshi_output_variables(run, output);
    series->path = file->path;
    series->collection =
        file->extent.bytes
            ? koshi_collection_continue(file->path, series->variables, output->count, file->extent, &error)
            : koshi_collection_create(file->path, series->variables, output->count, &error);
    if (!series->collection)
        koshi_fail_with(run->scope, output->site, &error);
    file->close = close_series;
    file->closing_bytes = koshi_collection_closing_bytes();
    return series;
}

static OpenCollection *begin_frame(KoshiRun *run, const KoshiOutput *output, const char *name) {
    KoshiOpenFile *file = koshi_output_file(run, output, name, ".pvd");
    if (!file->handle)
        file->handle = open_series(run, output, file);
    koshi_claim_numbered(run, file, output->site, (char[PATH_MAX]){0});
    return file->handle;
}

static void end_frame(const Frame *frame) {
    KoshiRun *run = frame->run;
    double since = koshi_seconds();
    *(Ending *)koshi_begin_job(run, &endings, frame->output->site, sizeof(Ending)) =
        (Ending){frame->series->collection, run->clock->t};
    koshi_job_creates(run, frame->series->path);
    koshi_submit_job(run);
    run->meter->on_files += koshi_seconds() - since;
}

void koshi_write_vtk(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values) {
    KoshiFileTime before = koshi_before_files(run);
    Frame frame = {run, run->domain->forest, output, values,
                   .series = run->ranks->rank ? NULL : begin_frame(run, output, name)};
    plan_frame(&frame);
    for (int k = 0; frame.most < frame.forest->leaf_count && k < output->count; k++)
        if (query_of(&frame, k))
            check_item(&frame, query_of(&frame, k));
    for (const Box *box = frame.boxes; box < frame.boxes + frame.box_count;)
        box = put_batch(&frame, box);
    if (frame.series)
        end_frame(&frame);
    koshi_meet_after_files(run, before);
}
