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

static const double *values_of_leaf(KoshiRun *run, int field, int element, int leaf) {
    KoshiForest *forest = run->forest;
    KoshiType type = run->model->fields[field].type;
    size_t size = koshi_type_size(type) * (size_t)forest->volume;
    size_t at = koshi_block_offset(run, field, koshi_node_row(forest, &forest->nodes, leaf)) + size * (size_t)element;
    double *values = koshi_make_space(run, &forest->scratch, sizeof *values * (size_t)forest->volume);
    koshi_check_cl(
        run,
        clEnqueueReadBuffer(run->queue, run->fields[field].copy[0].buffer, CL_TRUE, at, size, values, 0, NULL, NULL),
        "copying a field");
    for (int k = forest->volume - 1; k >= 0; k--)
        koshi_set_number(values, KOSHI_F64, k, koshi_number_at(values, type, k));
    return values;
}

// A gauge's cell may lie just outside its leaf, and then the nearest one inside stands for it.
static double value_in(KoshiRun *run, int field, int element, KoshiCell cell) {
    const KoshiForest *forest = run->forest;
    const KoshiNode *node = koshi_node_row(forest, &forest->nodes, cell.leaf);
    int64_t at = 0;
    for (int axis = forest->shape.dims - 1; axis >= 0; axis--)
        at = at * forest->block + koshi_clamp_int(cell.index[axis] - node->origin[axis], 0, forest->block - 1);
    return values_of_leaf(run, field, element, cell.leaf)[at];
}

// The mean over each cell of the base grid.
static void get_field(KoshiRun *run, int field, double *values) {
    const KoshiForest *forest = run->forest;
    const KoshiField *described = &run->model->fields[field];
    const int64_t *cells = run->grid->cells, count = koshi_grid_cells(run->grid);
    memset(values, 0, sizeof *values * (size_t)(count * described->elements));
    for (int element = 0; element < described->elements; element++)
        for (int leaf = 0; leaf < run->own_leaves; leaf++) {
            const double *block = values_of_leaf(run, field, element, leaf);
            for (int k = 0; k < forest->volume; k++) {
                KoshiCell cell = koshi_cell_of_leaf(forest, koshi_node_of_own(forest, leaf), k);
                int64_t at = 0;
                for (int axis = 2; axis >= 0; axis--)
                    at = at * cells[axis] + (cell.index[axis] >> cell.level);
                values[element * count + at] += ldexp(block[k], -cell.level * forest->shape.dims);
            }
        }
}

static bool holds(const KoshiRun *run, KoshiCell cell) {
    (void)run;
    return cell.leaf >= 0;
}

const KoshiLayout koshi_forest_layout = {cell_numbered,
                                         first_cell_of_leaf,
                                         holds,
                                         value_in,
                                         get_field,
                                         koshi_launch_on_leaves,
                                         koshi_make_calls,
                                         koshi_release_forest,
                                         number_among_all,
                                         values_of_leaf};
