// ---- A tile of the plane a work-group. A launch has the tiles of one diagonal of each bundle, or else all tiles. Then
// each tile follows a few layers behind the two tiles before it, which are sure to run, as tiles are handed out in
// order.
#define KOSHI_TRAIL 4

// Other groups that see the word also see this group's earlier writes, which they read as volatile.
KOSHI_INLINE void koshi_announce(volatile global int *word, int value) {
#if KOSHI_NVIDIA >= 7
    asm volatile("st.release.gpu.global.s32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    *word = value;
#endif
}

// The number of tiles handed out, and then the layers that each has done.
KOSHI_INLINE volatile global int *koshi_progress(const KoshiWalk *ray, global koshi_real *edges) {
    return (volatile global int *)(edges + 2L * ray->sweep.edge_bank);
}

KOSHI_INLINE int koshi_take_ticket(const KoshiWalk *ray, global koshi_real *edges, local koshi_real *spare) {
    if (ray->member == 0 && ray->sweep.diagonal < 0)
        *spare = koshi_hold_int(atomic_inc(koshi_progress(ray, edges)));
    barrier(CLK_LOCAL_MEM_FENCE);
    int ticket = ray->sweep.diagonal < 0 ? koshi_held_int(*spare) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    return ticket;
}

// Barriers part the waits and the announcements from the exchanges that they concern, so the last work-item speaks for
// the group, as it seldom has rays to exchange.
KOSHI_INLINE bool koshi_keeps_pace(const KoshiWalk *ray) {
    return ray->member == ray->sweep.places - 1 && ray->sweep.diagonal < 0;
}

KOSHI_INLINE void koshi_tell_layers_done(const KoshiWalk *ray, global koshi_real *edges, int layers) {
    if (koshi_keeps_pace(ray))
        koshi_announce(koshi_progress(ray, edges) + 1 + ray->ticket, layers);
}

KOSHI_INLINE void koshi_await_upwind(const KoshiWalk *ray, global koshi_real *edges, int layers) {
    if (!koshi_keeps_pace(ray))
        return;
    volatile global int *done = koshi_progress(ray, edges) + 1 + ray->ticket;
    int bundles = get_num_groups(1), needed = min(layers, ray->bundle.extent[0]);
    while ((ray->at[1] >= ray->tile[0] && done[-bundles] < needed) ||
           (ray->at[2] >= ray->tile[1] && done[-bundles * ray->sweep.tiles[0]] < needed)) {
    }
}

// Gives the layers to sweep: none, for a group beyond its bundle's plane.
KOSHI_INLINE int koshi_open_tile(KoshiWalk *ray, int width, int height, global koshi_real *edges,
                                 local koshi_real *spare) {
    ray->member = (int)get_local_id(1) * width + (int)get_local_id(0);
    ray->ticket = koshi_take_ticket(ray, edges, spare);
    int diagonal = ray->sweep.diagonal, bundles = get_num_groups(1), tile = ray->ticket / bundles;
    koshi_open_bundle(ray, ray->sweep.first_bundle + (diagonal < 0 ? ray->ticket % bundles : (int)get_group_id(1)));
    const int *extent = ray->bundle.extent;
    int column =
        diagonal < 0 ? tile % ray->sweep.tiles[0] : max(diagonal - (extent[2] - 1) / height, 0) + (int)get_group_id(0);
    int row = diagonal < 0 ? tile / ray->sweep.tiles[0] : diagonal - column;
    ray->tile[0] = width;
    ray->tile[1] = height;
    ray->bank = (column + row) & 1;
    ray->sweep.places = width * height; // the same number, but known when compiling
    ray->at[1] = column * width + (int)get_local_id(0);
    ray->at[2] = row * height + (int)get_local_id(1);
    ray->is_inside = row >= 0 && ray->at[1] < extent[1] && ray->at[2] < extent[2];
    // A work-item beyond the plane reads its first cell, so that no load needs a test.
    koshi_find_cell(ray);
    ray->cell = (ray->is_inside ? ray->cell : ray->bundle.first_cell) - ray->bundle.stride[0];
    int layers = row >= 0 && column * width < extent[1] && row * height < extent[2] ? extent[0] : 0;
    if (layers)
        koshi_await_upwind(ray, edges, KOSHI_TRAIL);
    return layers;
}

KOSHI_INLINE void koshi_fill_slots(const KoshiWalk *ray, local koshi_real *waiting, int slots, const koshi_real *inflow,
                                   int scalars) {
    for (int slot = ray->member; slot < slots; slot += ray->sweep.places)
        for (int k = 0; k < scalars; k++)
            waiting[slot + k * slots] = inflow[k];
    barrier(CLK_LOCAL_MEM_FENCE);
}

KOSHI_INLINE void koshi_open_layer(KoshiWalk *ray, int layer) {
    ray->at[0] = layer;
    ray->cell += ray->bundle.stride[0];
}

KOSHI_INLINE koshi_real koshi_staged(const KoshiWalk *ray, global const koshi_real *staged, int which) {
    staged += which * ray->sweep.volume + ray->cell;
    koshi_prefetch(staged + (ray->at[0] + 1 < ray->bundle.extent[0] ? ray->bundle.stride[0] : 0));
    return *staged;
}

// A direction's rays lie in a ring, which turns as they move. So a ray keeps its slot, and a ray that arrives takes the
// slot of a ray that has left.
KOSHI_INLINE int koshi_slot_of(const KoshiWalk *ray, int code, int member) {
    uint turned = (uint)code + ((uint)member << KOSHI_PLACE_SHIFT), ring = (ray->sweep.places - 1) << KOSHI_PLACE_SHIFT;
    return (int)((code ^ ((code ^ turned) & ring)) >> KOSHI_PLACE_SHIFT);
}

KOSHI_INLINE int koshi_slot(const KoshiWalk *ray) {
    return koshi_slot_of(ray, ray->code, ray->member);
}

// Takes this cell's ray from another rank before a segment, or gives it to another rank after it.
KOSHI_INLINE void koshi_pass_ray(const KoshiWalk *ray, local koshi_real *slot, int slots, global koshi_real *passing,
                                 int scalars, bool leaves) {
    int axis_bit = koshi_passing_axis(ray, leaves);
    if (!axis_bit || (axis_bit == 2 && ray->at[1] != (leaves ? ray->bundle.extent[1] - 1 : 0)))
        return;
    for (int k = 0; k < scalars; k++) {
        global koshi_real *passed =
            koshi_passing_rays(ray, passing, leaves) + koshi_passing_offset(ray, axis_bit, k, ray->at[1]);
        if (leaves)
            *passed = slot[k * slots];
        else
            slot[k * slots] = *passed;
    }
}

// A group reads each segment once, so all its warps would wait for the same miss.
KOSHI_INLINE void koshi_prefetch_segments(const KoshiWalk *ray, int first) {
#if KOSHI_NVIDIA
    global const KoshiSegment *segments = (global const KoshiSegment *)(ray->pattern + ray->sweep.segments) + first;
    int lane = ray->sweep.places - 1 - ray->member;
    if (lane < KOSHI_SEGMENTS_AHEAD / 2)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(segments + 2 * lane));
#endif
}

// Every segment of this phase follows a move sideways. The rays that moved off the tile are left for the next tile.
// Their slots go to the rays that the tile before left or, at a side of the box, to new rays. Each diagonal writes one
// of two banks, and reads the other bank.
KOSHI_INLINE void koshi_exchange_rays(const KoshiWalk *ray, int phase, local koshi_real *waiting, int slots,
                                      global koshi_real *edges, const koshi_real *inflow, koshi_real *arriving,
                                      int scalars) {
    int width = ray->tile[0], height = ray->tile[1], longest = max(width, height),
        first = koshi_first_segment(ray, ray->at[0], phase);
    int corner[2] = {ray->at[1] - (int)get_local_id(0), ray->at[2] - (int)get_local_id(1)};
    int count = (koshi_first_segment(ray, ray->at[0], phase + 1) - first) * longest, bank = ray->bank;
    for (int e = ray->member; e < count; e += ray->sweep.places) {
        KoshiSegment segment =
            ((global const KoshiSegment *)(ray->pattern + ray->sweep.segments))[first + (uint)e / longest];
        bool along = segment.code & KOSHI_ENTERS << 1;
        int j = (uint)e % longest, start = along ? corner[1] : corner[0],
            end = along ? ray->bundle.extent[2] : ray->bundle.extent[1];
        int in = start + j, out = along ? start + (j ? j : height) - 1 : in;
        bool has_next = along ? corner[0] + width < ray->bundle.extent[1] : corner[1] + height < ray->bundle.extent[2];
        bool exists = j<(along ? height : width), has_previous = (along ? corner[0] : corner[1])> 0;
        local koshi_real *slot = waiting + koshi_slot_of(ray, segment.code, along ? j * width : j);
        volatile global koshi_real *edge = edges + segment.edge * scalars * ray->sweep.edge_row;
#pragma unroll
        for (int k = 0; k < scalars; k++)
            arriving[k] = inflow[k];
        if (exists && has_previous && in < end)
#pragma unroll
            for (int k = 0; k < scalars; k++)
                arriving[k] = edge[bank * ray->sweep.edge_bank + k * ray->sweep.edge_row + in];
        if (exists && has_next && out < end)
#pragma unroll
            for (int k = 0; k < scalars; k++)
                edge[!bank * ray->sweep.edge_bank + k * ray->sweep.edge_row + out] = slot[k * slots];
        if (exists)
#pragma unroll
            for (int k = 0; k < scalars; k++)
                slot[k * slots] = arriving[k];
    }
}

// What is slow but needs few work-items goes beside an exchange, which leaves most of them idle.
KOSHI_INLINE void koshi_look_ahead(const KoshiWalk *ray, int phase, global koshi_real *edges) {
    int layer = ray->at[0];
    if (phase == 1 && layer % KOSHI_TRAIL == 0)
        koshi_tell_layers_done(ray, edges, layer);
    if (phase == KOSHI_PHASES - 1)
        koshi_prefetch_segments(ray, koshi_first_segment(ray, layer, phase));
    if (phase == KOSHI_PHASES - 1 && (layer + 1) % KOSHI_TRAIL == 0)
        koshi_await_upwind(ray, edges, layer + 1 + KOSHI_TRAIL);
}
