// A forest's table of operations, and those of them that find the cells of leaves.
#include "domain/forest/forest.h"

enum { MOST_KEPT_BYTES = 40 << 10 };

// The cell's leaf is a row of this rank's table, or -1 if another rank has it.
static KoshiCell cell_of_leaf(const KoshiForest *forest, int node, int64_t number) {
    const KoshiTreeNode *leaf = &forest->tree.nodes[node];
    KoshiCell cell = {.level = leaf->level, .leaf = leaf->owner == forest->rank ? leaf->row : -1};
    for (int axis = 0; axis < 3; number /= forest->block, axis++)
        cell.index[axis] = (int64_t)leaf->at[axis] * forest->block + number % forest->block;
    return cell;
}

static KoshiDispatch cut_reduction(const KoshiDomain *domain, const int group[2], int64_t most_groups) {
    size_t groups = (size_t)koshi_clamp_int(domain->forest->leaf_count / group[1], 1, most_groups);
    return (KoshiDispatch){.work.count = {domain->forest->own_leaves}, .groups = {1, groups, 1}};
}

static KoshiCell cell_numbered(const KoshiDomain *domain, int64_t number) {
    const KoshiForest *forest = domain->forest;
    return cell_of_leaf(forest, ((const int32_t *)forest->leaves.data)[number / forest->volume],
                        number % forest->volume);
}

static int64_t number_among_all(const KoshiDomain *domain, int64_t number) {
    const KoshiForest *forest = domain->forest;
    return (int64_t)((const int32_t *)forest->own.data)[number / forest->volume] * forest->volume +
           number % forest->volume;
}

static KoshiCell first_cell_of_leaf(const KoshiDomain *domain, const double place[3]) {
    const KoshiTree *tree = &domain->forest->tree;
    return cell_of_leaf(domain->forest, (int)(koshi_tree_find(tree, place) - tree->nodes), 0);
}

static bool holds(const KoshiDomain *domain, KoshiCell cell) {
    (void)domain;
    return cell.leaf >= 0;
}

KoshiSamples koshi_samples_of_leaves(const KoshiForest *forest, const KoshiQuery *query, const int32_t *leaves,
                                     int count) {
    size_t most =
        forest->domain->slab_size / (koshi_type_size(query->type) * (size_t)query->elements * (size_t)forest->volume);
    return (KoshiSamples){.window.count = {forest->volume, koshi_min_int(count, (int64_t)most), 1}, .leaves = leaves};
}

static int64_t sample(KoshiDomain *domain, int kernel, const KoshiSamples *samples) {
    KoshiForest *forest = domain->forest;
    KoshiRows *rows = &forest->sampled;
    koshi_clear_rows(rows);
    for (int k = 0; k < samples->window.count[1]; k++)
        if (forest->tree.nodes[samples->leaves[k]].owner == forest->rank)
            koshi_add_node(forest, rows, samples->leaves[k], KOSHI_LEVELS);
    koshi_send_rows(forest, rows);
    koshi_fill_halos(forest);
    koshi_launch_tasks(forest, kernel, (KoshiTasks){rows, .count = {rows->count}}, domain->staging);
    return (int64_t)rows->count * forest->volume;
}

static KoshiStretch stretch_from(const KoshiDomain *domain, const KoshiSamples *samples, int64_t first) {
    const KoshiForest *forest = domain->forest;
    return (KoshiStretch){forest->tree.nodes[samples->leaves[first / forest->volume]].owner, forest->volume};
}

static KoshiCell sampled_cell(const KoshiDomain *domain, const KoshiSamples *samples, int64_t number) {
    const KoshiForest *forest = domain->forest;
    return cell_of_leaf(forest, samples->leaves[number / forest->volume], number % forest->volume);
}

static double *block_of_doubles(KoshiForest *forest) {
    return koshi_reserve(forest->scope, &forest->scratch, sizeof(double) * (size_t)forest->volume);
}

// A copy costs the same for any small size, and inspections come back to a few blocks for each element.
static const char *kept_block(KoshiForest *forest, int field, const KoshiNode *leaf) {
    KoshiKeptBlocks *kept = &forest->kept;
    int slot = leaf->near[forest->shape.directions / 2], k = 0;
    while (k < kept->count && (kept->blocks[k].field != field || kept->blocks[k].slot != slot))
        k++;
    if (k < kept->count)
        return (const char *)kept->values.data + (size_t)k * MOST_KEPT_BYTES;
    k %= KOSHI_BLOCKS_KEPT;
    char *values = (char *)koshi_reserve(forest->scope, &kept->values, (size_t)(k + 1) * MOST_KEPT_BYTES) +
                   (size_t)k * MOST_KEPT_BYTES;
    kept->count = k;
    koshi_read_buffer(forest->engine->fields[field].copy[0].buffer, koshi_block_offset(forest, field, leaf),
                      koshi_block_bytes(forest, field), values);
    kept->blocks[kept->count].field = field;
    kept->blocks[kept->count++].slot = slot;
    return values;
}

static const double *values_of_leaf(KoshiForest *forest, int field, int element, const KoshiNode *leaf) {
    KoshiType type = forest->model->fields[field].type;
    size_t size = koshi_type_size(type) * (size_t)forest->volume, first = size * (size_t)element;
    double *values = block_of_doubles(forest);
    if (koshi_block_bytes(forest, field) <= MOST_KEPT_BYTES)
        memcpy(values, kept_block(forest, field, leaf) + first, size);
    else
        koshi_read_buffer(forest->engine->fields[field].copy[0].buffer, koshi_block_offset(forest, field, leaf) + first,
                          size, values);
    koshi_widen(values, type, forest->volume);
    return values;
}

// A gauge's cell may lie just outside its leaf, and then the nearest one inside stands for it.
static double value_in(KoshiDomain *domain, int field, int element, KoshiCell cell) {
    KoshiForest *forest = domain->forest;
    const KoshiNode *leaf = koshi_node_row(forest, &forest->nodes, cell.leaf);
    int64_t at = 0;
    for (int axis = forest->shape.dims - 1; axis >= 0; axis--)
        at = at * forest->block + koshi_clamp_int(cell.index[axis] - leaf->origin[axis], 0, forest->block - 1);
    return values_of_leaf(forest, field, element, leaf)[at];
}

// A copy for each leaf would be slow, so the pool comes a slab of slots at a time: one element of each of their copies.
static bool scan_leaves(KoshiDomain *domain, int field, int element, KoshiScan *scan) {
    KoshiForest *forest = domain->forest;
    const KoshiField *described = &domain->model->fields[field];
    size_t size = koshi_type_size(described->type) * (size_t)forest->volume, pitch = koshi_block_bytes(forest, field);
    size_t copies = (size_t)described->copies, most = domain->slab_size / (size * copies) + 1;
    char *slots = koshi_reserve(forest->scope, &forest->scanned, size * copies * most);
    for (int row = scan->values ? scan->leaf + 1 : 0; scan->first_slot < forest->slots;
         scan->first_slot += (int)most, row = 0) {
        size_t first = copies * (size_t)scan->first_slot,
               count = copies * (size_t)koshi_min_int((int64_t)most, forest->slots - scan->first_slot);
        if (row == 0)
            koshi_copy_rows(domain->engine->fields[field].copy[0].buffer, pitch * first + size * (size_t)element, pitch,
                            size, count, slots, false);
        for (; row < forest->own_leaves; row++) {
            const KoshiNode *leaf = koshi_node_row(forest, &forest->nodes, row);
            size_t copy = koshi_block_offset(forest, field, leaf) / pitch;
            if (copy < first || copy >= first + count)
                continue;
            double *values = memcpy(block_of_doubles(forest), slots + size * (copy - first), size);
            koshi_widen(values, described->type, forest->volume);
            *scan = (KoshiScan){koshi_window_of_block(forest, leaf), leaf->level, row, values, scan->first_slot};
            return true;
        }
    }
    return false;
}

// The mean over each cell of the base grid. Leaves are summed in the tree's order, which no history of slots changes.
static void get_field(KoshiDomain *domain, int field, double *values) {
    KoshiForest *forest = domain->forest;
    const int64_t *cells = domain->grid->cells, count = koshi_grid_cells(domain->grid);
    for (int element = 0; element < domain->model->fields[field].elements; element++, values += count) {
        memset(values, 0, sizeof *values * (size_t)count);
        for (int leaf = 0; leaf < forest->own_leaves; leaf++) {
            const double *block = values_of_leaf(forest, field, element, koshi_node_row(forest, &forest->nodes, leaf));
            for (int k = 0; k < forest->volume; k++) {
                KoshiCell cell = cell_of_leaf(forest, koshi_node_of_own(forest, leaf), k);
                int64_t at = 0;
                for (int axis = 2; axis >= 0; axis--)
                    at = at * cells[axis] + (cell.index[axis] >> cell.level);
                values[at] += ldexp(block[k], -cell.level * forest->shape.dims);
            }
        }
    }
}

const KoshiDomainOperations koshi_forest_operations = {
    .lay_out = koshi_lay_out_forest,
    .open = koshi_plant_forest,
    .initialise = koshi_initialise_forest,
    .read = koshi_feed_forest,
    .settle = koshi_settle_forest,
    .note_call = koshi_note_forest_call,
    .make_calls = koshi_make_calls,
    .launch = koshi_launch_on_leaves,
    .fill_table = koshi_fill_level_of_table,
    .cut_reduction = cut_reduction,
    .number_among_all = number_among_all,
    .cell_numbered = cell_numbered,
    .first_cell_of_leaf = first_cell_of_leaf,
    .holds = holds,
    .wraps_gauges = true,
    .sample = sample,
    .stretch_from = stretch_from,
    .sampled_cell = sampled_cell,
    .value_in = value_in,
    .scan = scan_leaves,
    .get_field = get_field,
};
