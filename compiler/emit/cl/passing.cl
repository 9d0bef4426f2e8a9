// ---- Rays that pass between ranks. Without KOSHI_SPLIT none of this is left in a kernel.

#if KOSHI_SPLIT
kernel void koshi_built_for_ranks(void) {
}
#endif

// A plain kernel's work-item takes up one ray, and puts it back where the box ends.

KOSHI_INLINE global koshi_real *koshi_carried(KoshiWalk *ray, global koshi_real *passing, int scalars) {
    passing += get_global_id(0) * (sizeof(KoshiRelayed) / sizeof(koshi_real) + 1 + scalars);
    ray->relayed = (global KoshiRelayed *)passing;
    return (global koshi_real *)(ray->relayed + 1) + 1;
}

KOSHI_INLINE bool koshi_take_over(KoshiWalk *ray, bool from_origin) {
    if (!KOSHI_SPLIT)
        return false;
    if (get_global_id(0) >= ray->sweep.count) {
        ray->code = KOSHI_LEAVES;
        return false;
    }
    global const KoshiRelayed *relayed = ray->relayed;
    ray->which = relayed->which;
    ray->number = relayed->number;
    ray->leaving = -1;
    ray->flown = *(global const koshi_real *)(relayed + 1);
#pragma unroll
    for (int k = 0; k < 3; k++) {
        ray->passed[k] = relayed->at[k];
        ray->at[k] = !from_origin      ? relayed->at[k]
                     : ray->number < 0 ? (int)koshi_fan(ray)[KOSHI_FAN_CELL + k]
                                       : relayed->cell[k];
    }
    if (!from_origin) {
        koshi_open_bundle(ray, ray->which);
        ray->number = ray->number < 0 ? koshi_first_segment(ray, 0, 0) - 1 : ray->number;
    }
    return true;
}

// Gives whether the ray goes on. A parallel ray has taken its next segment already, and the next rank takes it again.
KOSHI_INLINE bool koshi_hand_on(const KoshiWalk *ray, bool from_origin) {
    if (!KOSHI_SPLIT || get_global_id(0) >= ray->sweep.count)
        return false;
    global KoshiRelayed *relayed = ray->relayed;
    relayed->which = ray->goes_on ? ray->which : -1;
    relayed->number = ray->number - !from_origin;
    *(global koshi_real *)(relayed + 1) = ray->flown;
#pragma unroll
    for (int k = 0; k < 3; k++) {
        relayed->cell[k] = from_origin ? ray->at[k] : ray->index[k];
        relayed->at[k] = from_origin ? ray->passed[k] : ray->at[k];
    }
    return ray->goes_on;
}

// Bundled rays pass a face of the box all at once. They lie at their segment's offset, one scalar after another.

KOSHI_INLINE global koshi_real *koshi_passing_rays(const KoshiWalk *ray, global koshi_real *passing, bool leaves) {
    return passing + ((global const long *)(ray->pattern + ray->sweep.offsets))[2 * ray->number + leaves];
}

// The bit of the axis by which a segment in this row enters or leaves for another rank, if any of its rays do.
KOSHI_INLINE int koshi_passing_axis(const KoshiWalk *ray, bool leaves) {
    int axes = (ray->code & ray->bundle.shared) / (leaves ? KOSHI_LEAVES : KOSHI_ENTERS);
    return KOSHI_SPLIT ? axes & (3 | (ray->at[2] == (leaves ? ray->bundle.extent[2] - 1 : 0)) << 2) : 0;
}

KOSHI_INLINE long koshi_passing_offset(const KoshiWalk *ray, int axis_bit, int scalar, int column) {
    long width = axis_bit & 2 ? 1 : ray->bundle.extent[1], height = axis_bit & 4 ? 1 : ray->bundle.extent[2];
    return (scalar * height + (axis_bit & 4 ? 0 : ray->at[2])) * width + (axis_bit & 2 ? 0 : column);
}
