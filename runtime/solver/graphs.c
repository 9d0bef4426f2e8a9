// Builds the nodes and edges of a refined grid's coarse grids.
#include "solver/graphs.h"

void *koshi_graph_array(KoshiMultigrid *multigrid, size_t count, size_t size) {
    return koshi_keep_in(multigrid->domain->scope, &multigrid->graphs->arena, (count + 1) * size);
}

static int32_t *new_ints(KoshiMultigrid *multigrid, int64_t count) {
    return koshi_graph_array(multigrid, (size_t)count, sizeof(int32_t));
}

float koshi_cube_width(const KoshiGraphs *graphs, KoshiCube cube, int axis) {
    int64_t side = (int64_t)1 << cube.size;
    return (float)koshi_clamp_int(graphs->finest_cells[axis] - cube.at[axis] * side, 0, side);
}

static void make_room_for_edges(KoshiMultigrid *multigrid, KoshiGraph *graph, int64_t most) {
    graph->edges = new_ints(multigrid, graph->nodes + 1);
    graph->neighbours = new_ints(multigrid, most);
    graph->sides = koshi_graph_array(multigrid, (size_t)most, 1);
}

// The last node's edges end the list. Gives the edge's place, or -1 if it would lead to its own node.
static int32_t edge_to(KoshiGraph *graph, int32_t node, int32_t neighbour, int side) {
    int32_t edge = graph->edges[node];
    while (edge < graph->edges[node + 1] && (graph->neighbours[edge] != neighbour || graph->sides[edge] != side))
        edge++;
    if (neighbour == node || edge < graph->edges[node + 1])
        return neighbour == node ? -1 : edge;
    graph->neighbours[edge] = neighbour;
    graph->sides[edge] = (uint8_t)side;
    return graph->edges[node + 1]++;
}

static void find_reverses(KoshiMultigrid *multigrid, KoshiGraph *graph) {
    graph->reverses = new_ints(multigrid, graph->edges[graph->nodes]);
    for (int32_t node = 0; node < graph->nodes; node++)
        for (int32_t edge = graph->edges[node]; edge < graph->edges[node + 1]; edge++) {
            int32_t back = graph->edges[graph->neighbours[edge]];
            while (graph->neighbours[back] != node || graph->sides[back] != (graph->sides[edge] ^ 1))
                back++;
            graph->reverses[edge] = back;
        }
}

// ---- Level 1

typedef struct {
    const KoshiForest *forest;
    KoshiGraph *graph;
    const int32_t *leaf_of; // each tree node's place among the leaves
    int pairs, block_nodes; // along a block's side, and in all
} Pairing;

// Adds the edges to all that covers a pair of a block of the tree, whose place is counted across that block's level.
static void add_edges_to(const Pairing *pairing, int32_t node, int side, int block, const int32_t at[3]) {
    const KoshiTreeNode *nodes = pairing->forest->tree.nodes, *there = &nodes[block];
    int pairs = pairing->pairs;
    if (there->role == KOSHI_GHOST)
        add_edges_to(pairing, node, side, there->parent, (int32_t[]){at[0] / 2, at[1] / 2, at[2] / 2});
    if (there->role == KOSHI_LEAF)
        edge_to(pairing->graph, node,
                pairing->leaf_of[block] * pairing->block_nodes + at[0] % pairs +
                    pairs * (at[1] % pairs + pairs * (at[2] % pairs)),
                side);
    for (int half = 0; there->role == KOSHI_PARENT && half < pairing->forest->shape.family; half++) {
        int32_t finer[3], child = 0;
        for (int axis = 0; axis < 3; axis++) {
            finer[axis] = 2 * at[axis] + (half >> axis & 1);
            child |= (finer[axis] / pairs & 1) << axis;
        }
        if ((half >> side / 2 & 1) != side % 2)
            add_edges_to(pairing, node, side, there->children + child, finer);
    }
}

static void add_edges_of(const Pairing *pairing, int32_t node, int block) {
    static const int directions_apart[] = {1, 3, 9};
    const KoshiForest *forest = pairing->forest;
    pairing->graph->edges[node + 1] = pairing->graph->edges[node];
    for (int side = 0; side < 2 * forest->shape.dims; side++) {
        int axis = side / 2, way = side % 2 ? 1 : -1, pairs = pairing->pairs;
        KoshiCube next = pairing->graph->cubes[node];
        int within = next.at[axis] % pairs + way, near = block;
        if (within < 0 || within == pairs)
            near = koshi_tree_near(&forest->tree, block)[forest->shape.directions / 2 + way * directions_apart[axis]];
        if (near < 0)
            continue;
        next.at[axis] = forest->tree.nodes[near].at[axis] * pairs + (within + pairs) % pairs;
        add_edges_to(pairing, node, side, near, next.at);
    }
}

static void pair_cells(KoshiMultigrid *multigrid, KoshiGraph *graph) {
    const KoshiForest *forest = multigrid->domain->forest;
    const int32_t *leaves = forest->leaves.data;
    int32_t *leaf_of = new_ints(multigrid, forest->tree.count);
    Pairing pairing = {forest, graph, leaf_of, forest->block / 2, multigrid->graphs->block_nodes};
    *graph = (KoshiGraph){.nodes = forest->leaf_count * pairing.block_nodes};
    graph->cubes = koshi_graph_array(multigrid, (size_t)graph->nodes, sizeof *graph->cubes);
    for (int32_t node = 0; node < graph->nodes; node++) {
        const KoshiTreeNode *leaf = &forest->tree.nodes[leaves[node / pairing.block_nodes]];
        leaf_of[leaves[node / pairing.block_nodes]] = node / pairing.block_nodes;
        graph->cubes[node].size = forest->tree.levels - leaf->level;
        for (int axis = 0, rest = node % pairing.block_nodes; axis < 3; axis++, rest /= pairing.pairs)
            graph->cubes[node].at[axis] = leaf->at[axis] * pairing.pairs + rest % pairing.pairs;
    }
    // A face between two sizes has an edge each way for each of the smaller nodes.
    make_room_for_edges(multigrid, graph, 4L * forest->shape.dims * graph->nodes);
    for (int32_t node = 0; node < graph->nodes; node++)
        add_edges_of(&pairing, node, leaves[node / pairing.block_nodes]);
}

// ---- Further levels

typedef struct {
    KoshiCube cube;
    int32_t members, node; // the second from 1
} Family;

static KoshiCube parent_of(KoshiCube cube) {
    return (KoshiCube){{cube.at[0] / 2, cube.at[1] / 2, cube.at[2] / 2}, cube.size + 1};
}

static Family *family_of(Family *table, size_t room, KoshiCube child) {
    KoshiCube cube = parent_of(child);
    uint64_t hash = (uint64_t)cube.size;
    for (int axis = 2; axis > 0; axis--)
        hash = (hash + (uint64_t)cube.at[axis]) * 0x9E3779B97F4A7C15U;
    size_t place = ((hash >> 32) + (size_t)cube.at[0]) & (room - 1);
    while (table[place].members && memcmp(&table[place].cube, &cube, sizeof cube) != 0)
        place = (place + 1) & (room - 1);
    table[place].cube = cube;
    return &table[place];
}

// A family at the grid's edge may have fewer members.
static bool is_whole(const KoshiGraphs *graphs, const Family *family) {
    int members = 1;
    for (int axis = 0; axis < 3; axis++)
        members *= koshi_cube_width(graphs, family->cube, axis) > ldexpf(0.5F, family->cube.size) ? 2 : 1;
    return family->members == members;
}

static void merge_families(KoshiMultigrid *multigrid, KoshiGraph *fine, KoshiGraph *coarse) {
    size_t room = (size_t)1 << (64 - __builtin_clzl((unsigned long)fine->nodes));
    Family *table = koshi_graph_array(multigrid, room, sizeof *table);
    int32_t *places = fine->parents = new_ints(multigrid, fine->nodes);
    *coarse = (KoshiGraph){.cubes = koshi_graph_array(multigrid, (size_t)fine->nodes, sizeof(KoshiCube))};
    for (int32_t node = 0; node < fine->nodes; node++) {
        places[node] = (int32_t)(family_of(table, room, fine->cubes[node]) - table);
        table[places[node]].members++;
    }
    for (int32_t node = 0; node < fine->nodes; node++) {
        Family *family = &table[places[node]];
        bool merges = family->node || is_whole(multigrid->graphs, family);
        if (!family->node)
            coarse->cubes[coarse->nodes++] = merges ? family->cube : fine->cubes[node];
        family->node = merges && !family->node ? coarse->nodes : family->node;
        fine->parents[node] = (merges ? family->node : coarse->nodes) - 1;
    }
}

static void list_children(KoshiMultigrid *multigrid, const KoshiGraph *fine, KoshiGraph *coarse) {
    coarse->starts = new_ints(multigrid, coarse->nodes + 2);
    coarse->children = new_ints(multigrid, fine->nodes);
    for (int32_t node = 0; node < fine->nodes; node++)
        coarse->starts[fine->parents[node] + 2]++;
    for (int32_t node = 0; node < coarse->nodes; node++)
        coarse->starts[node + 2] += coarse->starts[node + 1];
    for (int32_t node = 0; node < fine->nodes; node++)
        coarse->children[coarse->starts[fine->parents[node] + 1]++] = node;
}

static void join_edges(KoshiMultigrid *multigrid, KoshiGraph *fine, KoshiGraph *coarse) {
    make_room_for_edges(multigrid, coarse, fine->edges[fine->nodes]);
    fine->joined = new_ints(multigrid, fine->edges[fine->nodes]);
    for (int32_t node = 0; node < coarse->nodes; node++) {
        coarse->edges[node + 1] = coarse->edges[node];
        for (const int32_t *child = coarse->children + coarse->starts[node];
             child < coarse->children + coarse->starts[node + 1]; child++)
            for (int32_t edge = fine->edges[*child]; edge < fine->edges[*child + 1]; edge++)
                fine->joined[edge] = edge_to(coarse, node, fine->parents[fine->neighbours[edge]], fine->sides[edge]);
    }
}

void koshi_build_graphs(KoshiMultigrid *multigrid) {
    KoshiGraphs *graphs = multigrid->graphs;
    const KoshiForest *forest = multigrid->domain->forest;
    koshi_free_arena(&graphs->arena);
    graphs->block_nodes = forest->volume / forest->shape.family;
    if ((int64_t)forest->leaf_count * graphs->block_nodes > INT32_MAX / 32)
        koshi_fail(forest->scope, KOSHI_MODEL_FAULT, multigrid->described->site,
                   "this mesh has too many cells for solve, which takes up to %lld",
                   (long long)(INT32_MAX / 32) * forest->shape.family);
    for (int axis = 0; axis < 3; axis++)
        graphs->finest_cells[axis] =
            axis < forest->shape.dims ? multigrid->domain->grid->cells[axis] << (forest->tree.levels - 1) : 1;
    KoshiGraph *graph = &graphs->graphs[1];
    pair_cells(multigrid, graph);
    for (; graph->nodes > 1; graph++) {
        find_reverses(multigrid, graph);
        merge_families(multigrid, graph, graph + 1);
        list_children(multigrid, graph, graph + 1);
        join_edges(multigrid, graph, graph + 1);
    }
    multigrid->launch.levels = (int)(graph + 1 - graphs->graphs);
}
