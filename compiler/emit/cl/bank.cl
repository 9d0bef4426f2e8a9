// Between generations: puts the bank in its parents' order, and draws the next source from it.

// Turns each run of KOSHI_SCAN counts into the sums before them, and leaves the run's total in the next level.
kernel void koshi_scan_broods(global int *broods, int first, int count) {
    int run = get_global_id(0), total = 0;
    if (run * KOSHI_SCAN >= count)
        return;
    for (int k = run * KOSHI_SCAN; k < min((run + 1) * KOSHI_SCAN, count); k++) {
        int own = broods[first + k];
        broods[first + k] = total;
        total += own;
    }
    broods[first + count + run] = total;
}

// The comb takes no site twice while there are enough, and repeats all evenly when there are not. Those that it takes
// for other ranks' histories go to `leaving`, in order.
kernel void koshi_resample(const KoshiBatch batch, const KoshiComb comb, global const KoshiTotals *totals,
                           global const int *bank, global const int *broods, global int *source, global int *leaving,
                           int words) {
    int slot = get_global_id(0), segment = get_global_id(1);
    if (slot >= totals->filled[segment * KOSHI_COUNTER_STRIDE])
        return;
    global const int *site = bank + ((long)segment * batch.segment_sites + slot) * (words + 2);
    long place = comb.sites_before + site[1];
    for (int index = site[0], first = 0, count = batch.histories; count > 1; index /= KOSHI_SCAN) {
        place += broods[first + index];
        first += count;
        count = (count + KOSHI_SCAN - 1) / KOSHI_SCAN;
    }
    long end = (place + 1) * comb.teeth - comb.start;
    for (long tooth = (ulong)(end - comb.teeth + comb.sites - 1) / (uint)comb.sites; tooth * comb.sites < end;
         tooth++) {
        long own = tooth - comb.first_own, foreign = tooth - comb.teeth_before - (own < 0 ? 0 : comb.kept);
        global int *to = own >= 0 && own < batch.histories ? source + own * words : leaving + foreign * words;
        for (int k = 0; k < words; k++)
            to[k] = site[k + 2];
    }
}

static inline int koshi_census_bin(const KoshiCensus *mesh, global const int *site) {
    int bin = 0;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        int words[2] = {site[axis * (KOSHI_REAL_BITS / 32)], site[(axis + 1) * (KOSHI_REAL_BITS / 32) - 1]};
        float along = ((float)koshi_unpack(words) - mesh->from[axis]) * mesh->density[axis];
        bin = bin * mesh->bins[axis] + (int)fmin(fmax(along, 0.0f), mesh->bins[axis] - 1.0f);
    }
    return bin;
}

kernel void koshi_take_census(const KoshiBatch batch, const KoshiCensus mesh, global KoshiTotals *totals,
                              global const int *bank, int words) {
    local int counts[KOSHI_CENSUS_BINS];
    koshi_clear_local(counts, KOSHI_CENSUS_BINS);
    barrier(CLK_LOCAL_MEM_FENCE);
    int segment = get_global_id(1),
        sites = min((uint)totals->filled[segment * KOSHI_COUNTER_STRIDE], (uint)batch.segment_sites);
    for (int slot = get_global_id(0); slot < sites; slot += get_global_size(0))
        atomic_inc(
            &counts[koshi_census_bin(&mesh, bank + ((long)segment * batch.segment_sites + slot) * (words + 2) + 2)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = get_local_id(0); bin < KOSHI_CENSUS_BINS; bin += get_local_size(0))
        if (counts[bin])
            atomic_add(&totals->census[bin], counts[bin]);
}
