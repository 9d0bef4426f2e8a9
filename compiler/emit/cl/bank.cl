// Between generations: puts the bank in its parents' order, and draws the next source from it.

// Turns each run of KOSHI_SCAN counts into the sums before them, and leaves the run's total in the next level.
// A level is padded to whole runs. What lies there reaches only the last run's total, which nothing needs.
kernel void koshi_scan_offspring(global uint *offspring, int first, int runs) {
    int run = get_global_id(0);
    if (run >= runs)
        return;
    global uint4 *counts = (global uint4 *)(offspring + first + run * KOSHI_SCAN);
    uint4 own[KOSHI_SCAN / 4];
    uint total = 0;
#pragma unroll
    for (int k = 0; k < KOSHI_SCAN / 4; k++)
        own[k] = counts[k];
#pragma unroll
    for (int k = 0; k < KOSHI_SCAN / 4; k++) {
        counts[k] = total + (uint4)(0, own[k].x, own[k].x + own[k].y, own[k].x + own[k].y + own[k].z);
        total += own[k].x + own[k].y + own[k].z + own[k].w;
    }
    offspring[first + runs * KOSHI_SCAN + run] = total;
}

static inline void koshi_copy_site(global int *to, global const int *from, int words) {
    for (int k = 0; words % 4 == 0 && k < words / 4; k++)
        ((global int4 *)to)[k] = vload4(k, from);
    for (int k = 0; words % 4 && k < words; k++)
        to[k] = from[k];
}

// Systematic resampling takes no site twice while there are enough, and repeats all evenly when there are not. The
// sites that it takes for other ranks' histories go to `leaving`, in order.
kernel void koshi_resample(const KoshiBatch batch, const KoshiResampling resampling, global const KoshiTotals *totals,
                           global const int *bank, global const int *offspring, global int *source, global int *leaving,
                           int words) {
    int slot = get_global_id(0), segment = get_global_id(1);
    if (slot >= totals->filled[segment * KOSHI_COUNTER_STRIDE])
        return;
    global const int *site = bank + ((long)segment * batch.segment_sites + slot) * (words + 2);
    long place = resampling.sites_before + site[1];
    for (int index = site[0], first = 0, count = batch.histories; count > 1; index /= KOSHI_SCAN) {
        place += offspring[first + index];
        count = (count + KOSHI_SCAN - 1) / KOSHI_SCAN;
        first += count * KOSHI_SCAN;
    }
    long end = (place + 1) * resampling.picks - resampling.start;
    for (long pick = (ulong)(end - resampling.picks + resampling.sites - 1) / (uint)resampling.sites;
         pick * resampling.sites < end; pick++) {
        long own = pick - resampling.first_own,
             foreign = pick - resampling.picks_before - (own < 0 ? 0 : resampling.kept);
        global int *to = own >= 0 && own < batch.histories ? source + own * words : leaving + foreign * words;
        koshi_copy_site(to, site + 2, words);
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
