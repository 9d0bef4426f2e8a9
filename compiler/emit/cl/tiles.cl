// ---- A tile of the plane a work-group. A launch has the tiles of one diagonal, of each bundle.

// Gives the layers to sweep: none, for a group beyond its bundle's diagonal.
KOSHI_INLINE int koshi_open_tile(KoshiWalk *ray, int width, int height) {
    koshi_open_bundle(ray, ray->sweep.first_bundle + get_group_id(1));
    const int *extent = ray->bundle.extent;
    int column = max(ray->sweep.diagonal - (extent[2] - 1) / height, 0) + (int)get_group_id(0),
        row = ray->sweep.diagonal - column;
    ray->tile[0] = width;
    ray->tile[1] = height;
    ray->sweep.places = width * height; // the same, but known when compiling
    ray->at[1] = column * width + (int)get_local_id(0);
    ray->at[2] = row * height + (int)get_local_id(1);
    ray->member = (int)get_local_id(1) * width + (int)get_local_id(0);
    ray->is_inside = row >= 0 && ray->at[1] < extent[1] && ray->at[2] < extent[2];
    return row >= 0 && column * width < extent[1] ? extent[0] : 0;
}

KOSHI_INLINE void koshi_open_layer(KoshiWalk *ray, int layer) {
    ray->at[0] = layer;
    koshi_find_cell(ray);
}

KOSHI_INLINE koshi_real koshi_staged(const KoshiWalk *ray, global const koshi_real *staged, int which) {
    return ray->is_inside ? staged[which * ray->sweep.volume + ray->cell] : 0;
}

// A direction's rays lie in a ring, which turns as they move. So a ray keeps its slot, and one that arrives takes the
// slot of one that has left.
KOSHI_INLINE int koshi_slot_of(const KoshiWalk *ray, int code, int member) {
    int place = code >> KOSHI_PLACE_SHIFT, ring = ray->sweep.places - 1;
    return ((place + member) & ring) | (place & ~ring);
}

KOSHI_INLINE int koshi_slot(const KoshiWalk *ray) {
    return koshi_slot_of(ray, ray->code, ray->member);
}

// Takes this cell's ray from another rank before a segment, or gives it to one after it.
KOSHI_INLINE void koshi_pass_ray(const KoshiWalk *ray, local koshi_real *slot, int slots, global koshi_real *passing,
                                 int scalars, bool leaves) {
    int axis_bit = koshi_gate_of_row(ray, leaves);
    if (!axis_bit || (axis_bit == 2 && ray->at[1] != (leaves ? ray->bundle.extent[1] - 1 : 0)))
        return;
    for (int k = 0; k < scalars; k++) {
        global koshi_real *gate = koshi_gate(ray, passing, leaves) + koshi_in_gate(ray, axis_bit, k, ray->at[1]);
        if (leaves)
            *gate = slot[k * slots];
        else
            slot[k * slots] = *gate;
    }
}

// Every segment of this phase follows a move sideways. For each, the rays that moved off the tile are left for the
// next, and those that the tile before left take their slots. Launches write the two banks in turn, and read the other.
KOSHI_INLINE void koshi_trade_rays(const KoshiWalk *ray, int phase, local koshi_real *waiting, int slots,
                                   global koshi_real *edges, int scalars) {
    int width = ray->tile[0], height = ray->tile[1], longest = max(width, height),
        first = koshi_first_segment(ray, ray->at[0], phase);
    int corner[2] = {ray->at[1] - (int)get_local_id(0), ray->at[2] - (int)get_local_id(1)};
    int count = (koshi_first_segment(ray, ray->at[0], phase + 1) - first) * longest, bank = ray->sweep.diagonal & 1;
    for (int e = ray->member; e < count; e += ray->sweep.places) {
        KoshiSegment segment =
            ((global const KoshiSegment *)(ray->pattern + ray->sweep.segments))[first + (uint)e / longest];
        bool along = segment.code & KOSHI_ENTERS << 1;
        int j = (uint)e % longest, start = along ? corner[1] : corner[0],
            end = along ? ray->bundle.extent[2] : ray->bundle.extent[1];
        int in = start + j, out = along ? start + (j ? j : height) - 1 : in;
        bool has_next = along ? corner[0] + width < ray->bundle.extent[1] : corner[1] + height < ray->bundle.extent[2];
        bool exists = j < (along ? height : width), gets = exists && in < end && (along ? corner[0] : corner[1]) > 0;
        local koshi_real *slot = waiting + koshi_slot_of(ray, segment.code, along ? j * width : j);
        global koshi_real *edge = edges + segment.edge * scalars * ray->sweep.edge_row;
        for (int k = 0; exists && has_next && out < end && k < scalars; k++)
            edge[!bank * ray->sweep.edge_bank + k * ray->sweep.edge_row + out] = slot[k * slots];
        for (int k = 0; gets && k < scalars; k++)
            slot[k * slots] = edge[bank * ray->sweep.edge_bank + k * ray->sweep.edge_row + in];
    }
}
