// Blocks store no halo. A cell beyond a block's side is read from the block that lies there.

#if KOSHI_BLOCK % 16
#undef KOSHI_LANES
#define KOSHI_LANES (KOSHI_BLOCK % 8 ? 4 : 8)
#endif

#define KOSHI_FACE_CELLS ((KOSHI_DIMS > 1 ? KOSHI_BLOCK : 1) * (KOSHI_DIMS > 2 ? KOSHI_BLOCK : 1))

// A launch has two ranges of a table's rows, one after the other.
KOSHI_INLINE int koshi_row(KoshiWork work, int task) {
    return task < work.size[0] ? work.first[0] + task : work.first[1] + task - work.size[0];
}

// In a sequence, a work-group stands in for one after another of a launch's own.
KOSHI_INLINE long koshi_sequenced_id(KoshiWork work) {
    return (int)get_global_id(0) + work.first[2];
}

// Which of a slot's copies of a field is meant differs from level to level, as they step apart.
KOSHI_INLINE int koshi_copy(uint copies, global const KoshiNode *node) {
    return copies >> 2 * node->level & 3;
}

KOSHI_INLINE long koshi_in_slot(int slot, int slot_size, int ix, int iy, int iz) {
    return (long)slot * slot_size + ((iz * KOSHI_BLOCK + iy) * KOSHI_BLOCK + ix);
}

// The indices may be up to a block outside.
KOSHI_INLINE long koshi_cell(global const KoshiNode *node, int slot_size, int ix, int iy, int iz) {
    uint x = ix + KOSHI_BLOCK, y = KOSHI_DIMS > 1 ? iy + KOSHI_BLOCK : 0, z = KOSHI_DIMS > 2 ? iz + KOSHI_BLOCK : 0;
    int slot = node->near[x / KOSHI_BLOCK + 3 * (y / KOSHI_BLOCK) + 9 * (z / KOSHI_BLOCK)];
    return koshi_in_slot(slot, slot_size, x % KOSHI_BLOCK, y % KOSHI_BLOCK, z % KOSHI_BLOCK);
}

KOSHI_INLINE int koshi_doubled(int cells, int level) {
    return cells << level;
}

// A table along an axis holds each level's values in turn, with a margin at both ends.
KOSHI_INLINE long koshi_table_origin(KoshiBox box, global const KoshiNode *node, int axis) {
    return ((long)box.cells[axis] << node->level) - box.cells[axis] + (2 * node->level + 1) * box.table_first[axis] +
           node->origin[axis];
}

// The mask of the blocks that lie within `reach` of a cell, given the mask for the earlier axes.
KOSHI_INLINE int koshi_spread(int mask, int stride, int index, int reach) {
    return (index < reach ? mask : 0) | mask << stride | (index >= KOSHI_BLOCK - reach ? mask << 2 * stride : 0);
}

// One lane of a warp speaks for all that have the same word and bits.
KOSHI_INLINE void koshi_add_bits(global int *word, int bits) {
#if KOSHI_NVIDIA >= 8
    uint peers;
    asm volatile("{ .reg .b32 on; activemask.b32 on; match.any.sync.b64 %0, %1, on; }"
                 : "=r"(peers)
                 : "l"((ulong)word << 30 | bits));
    if (peers >> get_local_id(0) % 32 != 1)
        return;
#endif
    atomic_or(word, bits);
}

// The margin is in cells of the level that is wanted.
KOSHI_INLINE void koshi_tag(global int *tags, global const KoshiNode *node, int target, int margin, int ix, int iy,
                            int iz) {
    int which = min(target - node->level + 1, KOSHI_TAG_WORDS - 1);
    if (target <= 0 || which < 0)
        return;
    int reach = (2 * margin + (1 << which) - 1) >> which, mask = koshi_spread(1, 1, ix, reach);
    mask = KOSHI_DIMS > 1 ? koshi_spread(mask, 3, iy, reach) : mask;
    koshi_add_bits(tags + which, KOSHI_DIMS > 2 ? koshi_spread(mask, 9, iz, reach) : mask);
}

KOSHI_INLINE long koshi_on_face(int face, int columns, int column, int u, int v) {
    return ((long)face * columns + column) * KOSHI_FACE_CELLS + v * KOSHI_BLOCK + u;
}

// Each side of a face keeps what its flux adds to its own cell's divergence. This is the finer side's, by volume.
KOSHI_INLINE KOSHI_FLUX koshi_finer_flux(global const KoshiFace *faces, global const KOSHI_FLUX *fluxes, int face,
                                         int columns, int column, int u, int v) {
    int finer = faces[face].finer[2 * u / KOSHI_BLOCK + 2 * (2 * v / KOSHI_BLOCK)];
    KOSHI_FLUX sum = 0;
    for (int k = 0; k < 1 << (KOSHI_DIMS - 1); k++)
        sum += fluxes[koshi_on_face(finer, columns, column, 2 * u % KOSHI_BLOCK + k % 2, 2 * v % KOSHI_BLOCK + k / 2)];
    return sum / (1 << KOSHI_DIMS);
}

// The face of a leaf that a cell lies on, if finer leaves are across it; else -1.
KOSHI_INLINE int koshi_face_at(global const KoshiMatch *match, int side, int ix, int iy, int iz) {
    int index = side < 2 ? ix : side < 4 ? iy : iz;
    return index == side % 2 * (KOSHI_BLOCK - 1) ? match->faces[side] : -1;
}

KOSHI_INLINE bool koshi_meets_finer(global const KoshiMatch *match, int ix, int iy, int iz) {
    bool meets = false;
    for (int side = 0; side < 2 * KOSHI_DIMS; side++)
        meets |= koshi_face_at(match, side, ix, iy, iz) >= 0;
    return meets;
}

KOSHI_INLINE void koshi_copy_value(global uchar *to, global const uchar *from, int width) {
    if (width == 4)
        *(global uint *)to = *(global const uint *)from;
    else if (width == 8)
        *(global ulong *)to = *(global const ulong *)from;
    else if (width == 2)
        *(global ushort *)to = *(global const ushort *)from;
    else
        *to = *from;
}

// Packs a pool's boxes for other ranks, or unpacks theirs, with a work-group for each.
kernel void koshi_pack_blocks(const KoshiBlockPacking order, const KoshiPoolShape shape,
                              global const KoshiBlockBox *boxes, global uchar *pool, global uchar *messages) {
    global const KoshiBlockBox *box = boxes + order.first_row + get_group_id(0);
    if (box->level < order.first_level || box->level >= order.end_level)
        return;
    global const uchar *first = box->part.first, *end = box->part.end;
    const int nx = end[0] - first[0], ny = end[1] - first[1], cells = nx * ny * (end[2] - first[2]);
    const long copy = (long)box->slot * shape.copies + (shape.present >> 2 * box->level & 3);
    pool += (copy * shape.elements * shape.volume + koshi_in_slot(0, 0, first[0], first[1], first[2])) * shape.width;
    messages += box->before * order.cell_bytes + (long)KOSHI_PADDED_CELLS(cells) * order.bytes_before;
    for (int k = get_local_id(0); k < cells; k += get_local_size(0)) {
        const int row = k / nx, plane = row / ny;
        const long cell = koshi_in_slot(0, 0, k - row * nx, row - plane * ny, plane);
        for (long element = 0; element < shape.elements; element++) {
            global uchar *stored = pool + (element * shape.volume + cell) * shape.width;
            global uchar *packed = messages + (element * cells + k) * shape.width;
            koshi_copy_value(order.packs ? packed : stored, order.packs ? stored : packed, shape.width);
        }
    }
}

// The slot that takes a leaf's values after a pass of several steps.
KOSHI_INLINE int koshi_slot_ahead(global const KoshiNode *node, int spare) {
    return spare ? spare : node->near[KOSHI_NEAR / 2];
}

// Ends a pass in a leaf of the rim, with a work-group for each. Its corners at the level's edge were stepped singly.
kernel void koshi_rejoin(const KoshiPoolShape shape, uint ahead, int level, int first_row,
                         global const KoshiJoin *joins, global uchar *pool) {
    const KoshiJoin join = joins[first_row + get_group_id(0)];
    const long size = (long)shape.elements * shape.volume * shape.width;
    global uchar *joined = pool + ((long)join.slot * shape.copies + (ahead >> 2 * level & 3)) * size;
    global const uchar *early = joined + (long)(join.spare - join.slot) * shape.copies * size;
    global const uchar *stepped = pool + ((long)join.slot * shape.copies + (shape.present >> 2 * level & 3)) * size;
    for (int cell = get_local_id(0); cell < shape.volume; cell += get_local_size(0)) {
        int corner = 0;
        for (int axis = 0, rest = cell; axis < KOSHI_DIMS; axis++, rest /= KOSHI_BLOCK)
            corner |= rest % KOSHI_BLOCK / (KOSHI_BLOCK / 2) << axis;
        global const uchar *right = join.corners >> corner & 1 ? stepped : early;
        for (long at = (long)cell * shape.width; at < size; at += (long)shape.volume * shape.width)
            koshi_copy_value(joined + at, right + at, shape.width);
    }
}
