// Merges neighbouring totals of a reduction that keeps some axes, so that the host has fewer to read. They are `length`
// long on one axis, with `inner` totals between neighbours along it, and every `most` of them become one.
kernel void koshi_merge_bricks(global const KoshiTotal *restrict bricks, global KoshiTotal *restrict merged, int kind,
                               int count, int inner, int length, int most) {
    const int item = get_global_id(0), pieces = (length + most - 1) / most, first = item / inner % pieces * most;
    if (item >= count)
        return;
    bricks += (item / inner / pieces * length + first) * inner + item % inner;
    KoshiTotal total = bricks[0];
    for (int k = 1; k < min(most, length - first); k++)
        koshi_total_merge(&total, bricks[k * inner], kind);
    merged[item] = total;
}
