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
KOSHI_INLINE int koshi_slot(const KoshiWalk *ray) {
    int place = ray->code >> KOSHI_PLACE_SHIFT, member = (int)get_local_id(1) * ray->tile[0] + (int)get_local_id(0),
        ring = ray->sweep.places - 1;
    return ((place + member) & ring) | (place & ~ring);
}

KOSHI_INLINE bool koshi_enters_tile(const KoshiWalk *ray) {
    return ray->code & (1 | (get_local_id(0) == 0) << 1 | (get_local_id(1) == 0) << 2) * KOSHI_ENTERS;
}

KOSHI_INLINE bool koshi_leaves_for_tile(const KoshiWalk *ray) {
    bool along = get_local_id(0) == ray->tile[0] - 1 && ray->at[1] + 1 < ray->bundle.extent[1];
    bool across = get_local_id(1) == ray->tile[1] - 1 && ray->at[2] + 1 < ray->bundle.extent[2];
    return ray->code & (along << 1 | across << 2) * KOSHI_LEAVES;
}

// Launches write the two banks in turn, and read the other.
KOSHI_INLINE int koshi_edge_place(const KoshiWalk *ray, int scalars, bool leaving) {
    int along_edge = ray->code & (leaving ? KOSHI_LEAVES : KOSHI_ENTERS) << 1 ? ray->at[2] : ray->at[1];
    return ((ray->sweep.diagonal + leaving) & 1) * ray->sweep.edge_bank +
           (ray->edge + leaving) * scalars * ray->sweep.edge_row + along_edge;
}
