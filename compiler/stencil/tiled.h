// What the kernels of `tiled` share with the search for their shape.
#ifndef KOSHI_TILED_H
#define KOSHI_TILED_H

#include "stencil/schedules.h"

// Two local arrays a field are enough: a version is read no more once the second after it is computed. Shared terms
// have one, which later terms may take over.
typedef struct LocalTile {
    const Stage *owner; // the first that has it
    Reach rim;
    bool used[2];
    Symbol *arrays[2];
} LocalTile;

static inline int array_number(const Stage *stage) {
    return holds_terms(stage->field) ? 0 : stage->version % 2;
}

// ---- tiled.c

int tile_cells(const int tile[3], Reach rim);
// Does the stage wait for those since the last barrier, which `unfenced` lists?
bool needs_barrier(const Stage *stage, const List *unfenced);
// Gives a LocalTile to each stage that is read and, `with_inputs`, to each input that is read twice. Lists them.
List *assign_local_tiles(Pass *pass, bool with_inputs);
int64_t local_bytes_of(const List *local_tiles, const int tile[3]);

// ---- heavy_tiles.c

// As fit_tiles, for a pass that keeps shared terms. `largest` bounds the tile.
double fit_heavy_tiles(const Program *program, Pass *pass, Schedule *schedule, const int64_t largest[3]);

#endif
