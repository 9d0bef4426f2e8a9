// ---- A bundle a core. Its scratch holds the sums and the values of the rows in hand, then the rays of the whole
// plane. Each row is mirrored, and has room before it for the ray that moves off its start.
enum { KOSHI_ROW_MARGIN = 16 };

KOSHI_INLINE void koshi_open_rows(KoshiWalk *ray, global koshi_real *scratch, int values, int deposits, int scalars) {
    ray->scratch = scratch + get_global_id(0) * ray->sweep.scratch + KOSHI_ROW_MARGIN;
    ray->values = values;
    ray->deposits = deposits;
    ray->scalars = scalars;
}

KOSHI_INLINE long koshi_reals_in_hand(const KoshiWalk *ray, int a_cell) {
    return (long)ray->sweep.rows_at_once * ray->sweep.pitch * a_cell;
}

KOSHI_INLINE global long *koshi_row_sums(const KoshiWalk *ray) {
    return (global long *)ray->scratch + (long)(ray->at[2] - ray->first_row) * ray->deposits * ray->sweep.pitch;
}

KOSHI_INLINE global koshi_real *koshi_row_cells(const KoshiWalk *ray) {
    return ray->scratch + koshi_reals_in_hand(ray, ray->deposits * 64 / KOSHI_REAL_BITS) +
           (long)(ray->at[2] - ray->first_row) * ray->values * ray->sweep.pitch;
}

// A direction's rows of rays lie in a ring, which turns as they move across.
KOSHI_INLINE global koshi_real *koshi_row_rays(const KoshiWalk *ray) {
    int ring = ray->bundle.open & KOSHI_ENTERS << 2 ? ray->sweep.places : ray->bundle.extent[2],
        row = ray->edge + ray->at[2];
    long place = (ray->code >> KOSHI_PLACE_SHIFT) + (row < ring ? row : row - ring);
    return ray->scratch + koshi_reals_in_hand(ray, ray->deposits * 64 / KOSHI_REAL_BITS + ray->values) +
           place * ray->scalars * ray->sweep.pitch;
}

// Goes on to the next rows, layer or bundle, and copies their values. Rays come only from the rows before, so one row
// is enough, unless they come round from the last row.
KOSHI_INLINE bool koshi_take_rows(KoshiWalk *ray, global int *peaks, global const koshi_real *staged) {
    const int *extent = ray->bundle.extent;
    ray->first_row = ray->end_row < extent[2] ? ray->end_row : 0;
    if (ray->first_row == 0 && ++ray->at[0] >= extent[0]) {
        int number = atomic_inc(peaks + ray->deposits + KOSHI_TAKEN);
        if (number >= ray->sweep.count)
            return false;
        koshi_open_bundle(ray, number);
        ray->at[0] = 0;
    }
    ray->end_row = ray->bundle.open & KOSHI_ENTERS << 2 ? ray->first_row + 1 : extent[2];
    ray->at[1] = extent[1] - 1;
    for (ray->at[2] = ray->first_row; ray->at[2] < ray->end_row; ray->at[2]++) {
        koshi_find_cell(ray);
        for (int k = 0; k < ray->values; k++)
            for (int i = 0; i < extent[1]; i++)
                koshi_row_cells(ray)[k * ray->sweep.pitch + i] =
                    staged[k * ray->sweep.volume + ray->cell - i * ray->bundle.stride[1]];
    }
    return true;
}

KOSHI_INLINE void koshi_locate_column(KoshiWalk *ray, int column) {
    ray->at[1] = ray->bundle.extent[1] - 1 - column;
    koshi_locate(ray);
}

// Gives the first of the columns whose rays enter the grid in this segment.
KOSHI_INLINE int koshi_first_fresh(const KoshiWalk *ray) {
    int enters = ray->code & koshi_outer_sides(ray);
    return enters & (1 | (ray->at[2] == 0) << 2) * KOSHI_ENTERS
               ? 0
               : ray->bundle.extent[1] - ((enters & KOSHI_ENTERS << 1) != 0);
}

KOSHI_INLINE int koshi_moves_along_row(const KoshiWalk *ray) {
    return (ray->code & KOSHI_LEAVES << 1) != 0;
}

KOSHI_INLINE void koshi_wrap_row(const KoshiWalk *ray) {
    global koshi_real *rays = koshi_row_rays(ray);
    for (int k = 0; ray->code & ~ray->bundle.open & KOSHI_LEAVES << 1 && k < ray->scalars; k++)
        rays[k * ray->sweep.pitch + ray->bundle.extent[1] - 1] = rays[k * ray->sweep.pitch - 1];
}

// Takes this row's rays from another rank before a segment, or gives them to another rank after it.
KOSHI_INLINE void koshi_pass_row(const KoshiWalk *ray, global koshi_real *passing, bool leaves) {
    int axis_bit = koshi_passing_axis(ray, leaves), width = ray->bundle.extent[1];
    if (!axis_bit)
        return;
    global koshi_real *rays = koshi_row_rays(ray) + (axis_bit != 2 ? 0 : leaves ? -1 : width - 1);
    for (int k = 0; k < ray->scalars; k++) {
        global koshi_real *passed =
                              koshi_passing_rays(ray, passing, leaves) + koshi_passing_offset(ray, axis_bit, k, 0),
                          *row = rays + k * ray->sweep.pitch;
        for (int i = 0; i < (axis_bit == 2 ? 1 : width); i++)
            (leaves ? passed : row)[i] = (leaves ? row : passed)[i];
    }
}

KOSHI_INLINE void koshi_hand_in_rows(KoshiWalk *ray, global long *totals) {
    for (ray->at[2] = ray->first_row; ray->at[2] < ray->end_row; ray->at[2]++)
        for (int k = 0; k < ray->deposits; k++) {
            global long *sums = koshi_row_sums(ray) + k * ray->sweep.pitch;
            ray->at[1] = ray->bundle.extent[1] - 1;
            koshi_find_cell(ray);
            for (int i = 0; i < ray->bundle.extent[1]; i++, ray->cell -= ray->bundle.stride[1]) {
                koshi_deposit(ray, totals, k, sums[i]);
                sums[i] = 0;
            }
        }
}
