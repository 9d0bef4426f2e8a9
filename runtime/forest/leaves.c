// The cells of leaves, as queries and the C interface find them.
#include "forest/mesh.h"

// The cell's leaf is a row of this rank's table, or -1 if another rank has it.
KoshiCell koshi_cell_of_leaf(const KoshiForest *forest, int node, int64_t number) {
    const KoshiTreeNode *leaf = &forest->tree.nodes[node];
    KoshiCell cell = {.level = leaf->level, .leaf = leaf->owner == forest->rank ? leaf->row : -1};
    for (int axis = 0; axis < 3; number /= forest->block, axis++)
        cell.index[axis] = (int64_t)leaf->at[axis] * forest->block + number % forest->block;
    return cell;
}

static KoshiCell cell_numbered(const KoshiRun *run, int64_t number) {
    const KoshiForest *forest = run->forest;
    return koshi_cell_of_leaf(forest, ((const int32_t *)forest->leaves.data)[number / forest->volume],
                              number % forest->volume);
}

static int64_t number_among_all(const KoshiRun *run, int64_t number) {
    const KoshiForest *forest = run->forest;
    return (int64_t)((const int32_t *)forest->own.data)[number / forest->volume] * forest->volume +
           number % forest->volume;
}

static KoshiCell first_cell_of_leaf(const KoshiRun *run, const double place[3]) {
    const KoshiTree *tree = &run->forest->tree;
    return koshi_cell_of_leaf(run->forest, (int)(koshi_tree_find(tree, place) - tree->nodes), 0);
}

static const void *read_leaf(KoshiRun *run, int field, int leaf) {
    KoshiForest *forest = run->forest;
    const KoshiField *described = &run->model->fields[field];
    size_t size = koshi_type_size(described->type) * (size_t)described->elements * (size_t)forest->volume;
    koshi_check_cl(run,
                   clEnqueueReadBuffer(run->queue, run->fields[field].copy[0].buffer, CL_TRUE,
                                       koshi_block_offset(run, field, koshi_node_row(forest, &forest->nodes, leaf)),
                                       size, koshi_make_space(run, &forest->scratch, size), 0, NULL, NULL),
                   "copying a field");
    return forest->scratch.data;
}

// A gauge's cell may lie just outside its leaf, and then the nearest one inside stands for it.
static double value_in(KoshiRun *run, int field, int element, KoshiCell cell) {
    const KoshiForest *forest = run->forest;
    const KoshiNode *node = koshi_node_row(forest, &forest->nodes, cell.leaf);
    int64_t at = element;
    for (int axis = forest->shape.dims - 1; axis >= 0; axis--)
        at = at * forest->block + koshi_clamp_int(cell.index[axis] - node->origin[axis], 0, forest->block - 1);
    return koshi_number_at(read_leaf(run, field, cell.leaf), run->model->fields[field].type, at);
}

// The mean over each cell of the base grid.
static void get_field(KoshiRun *run, int field, double *values) {
    const KoshiForest *forest = run->forest;
    const KoshiField *described = &run->model->fields[field];
    const int64_t *cells = run->grid->cells, count = koshi_grid_cells(run->grid);
    memset(values, 0, sizeof *values * (size_t)(count * described->elements));
    for (int leaf = 0; leaf < run->own_leaves; leaf++) {
        const void *block = read_leaf(run, field, leaf);
        for (int k = 0; k < forest->volume; k++) {
            KoshiCell cell = koshi_cell_of_leaf(forest, koshi_node_of_own(forest, leaf), k);
            int64_t at = 0;
            for (int axis = 2; axis >= 0; axis--)
                at = at * cells[axis] + (cell.index[axis] >> cell.level);
            for (int64_t element = 0; element < described->elements; element++)
                values[element * count + at] +=
                    ldexp(koshi_number_at(block, described->type, element * forest->volume + k),
                          -cell.level * forest->shape.dims);
        }
    }
}

static bool holds(const KoshiRun *run, KoshiCell cell) {
    (void)run;
    return cell.leaf >= 0;
}

const KoshiLayout koshi_forest_layout = {
    cell_numbered,    first_cell_of_leaf,   holds,           value_in, get_field, koshi_launch_on_leaves,
    koshi_make_calls, koshi_release_forest, number_among_all};
