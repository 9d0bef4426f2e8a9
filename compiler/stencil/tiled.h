// What the kernels of `tiled` share with the search for their shape.
#ifndef KOSHI_TILED_H
#define KOSHI_TILED_H

#include "stencil/schedules.h"

// ---- tiled.c

int tile_cells(const int tile[3], Reach rim);
// Does the stage wait for those since the last barrier, which `unfenced` lists?
bool needs_barrier(const Stage *stage, const List *unfenced);
// Gives a LocalTile to each stage that has one, and with `with_inputs` to each input that is read twice.
int64_t assign_local_memory(Pass *pass, const int tile[3], bool with_inputs); // gives their bytes

// ---- heavy_tiles.c

// As fit_tiles, for a pass that keeps shared terms. `largest` bounds the tile.
double fit_heavy_tiles(const Program *program, Pass *pass, Schedule *schedule, const int64_t largest[3]);

#endif
