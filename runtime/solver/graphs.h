// The coarse grids of a refined grid. Level 1 pairs the cells of every leaf along each axis. Each further level merges
// all the whole families of equal nodes that it finds, so its nodes differ in size, and it is kept as a graph. The host
// builds the graphs, and every rank has all of them.
#ifndef KOSHI_SOLVER_GRAPHS_H
#define KOSHI_SOLVER_GRAPHS_H

#include "domain/forest/forest.h"
#include "solver/multigrid.h"

enum { KOSHI_MOST_GRAPHS = 64 };

// A cube of a power of two of the finest cells, less what lies beyond the grid.
typedef struct {
    int32_t at[3]; // among those of its size
    int32_t size;  // the exponent
} KoshiCube;

typedef struct {
    int nodes;
    KoshiCube *cubes;
    int32_t *edges, *neighbours; // each node's first edge; and the node at each edge's end
    uint8_t *sides;              // of its node, that each edge leaves by
    int32_t *reverses;           // of each edge
    int32_t *parents, *joined;   // on the next level: each node's, and each edge's, or -1 within a node
    int32_t *starts, *children;  // each node's first place in the list of its nodes on the level before
} KoshiGraph;

typedef struct KoshiGraphs {
    KoshiGraph graphs[KOSHI_MOST_GRAPHS]; // from 1
    KoshiGraphLevel levels[KOSHI_MOST_GRAPHS];
    KoshiArena arena; // of the present mesh's
    int64_t mesh;     // that they are for
    bool is_built;
    int block_nodes;
    int64_t finest_cells[3];
    float *parts;  // of level 1, as they come: for each side and for the cell itself, by component and node
    float *values; // in the device's order, with room for its type
    size_t value_count;
} KoshiGraphs;

// ---- graphs.c
void koshi_build_graphs(KoshiMultigrid *multigrid);
void *koshi_graph_array(KoshiMultigrid *multigrid, size_t count, size_t size); // zeroed, until the mesh changes
float koshi_cube_width(const KoshiGraphs *graphs, KoshiCube cube, int axis);

// ---- graph_values.c
void koshi_gather_part(KoshiMultigrid *multigrid,
                       int part); // from the leaves' defect: a side's, or last the cell's own
void koshi_fill_graphs(KoshiMultigrid *multigrid);

#endif
