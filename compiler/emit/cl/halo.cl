// Packs a field's boxes for other ranks, or unpacks theirs. A cell takes `cell_bytes` for all the fields that travel,
// and `bytes_before` for the fields before this field.
kernel void koshi_pack_halos(const KoshiBox box, global const KoshiHaloBox *boxes, global uchar *field,
                             global uchar *messages, int elements, int width, int cell_bytes, int bytes_before,
                             int packs) {
    const KoshiHaloBox halo = boxes[get_global_id(1)];
    const int cells = halo.count[0] * halo.count[1] * halo.count[2];
    messages += halo.message_first * cell_bytes + halo.message_cells * bytes_before;
    for (int k = get_global_id(0); k < cells; k += get_global_size(0)) {
        const int row = k / halo.count[0], plane = row / halo.count[1];
        const long cell = box.first + halo.first + k - row * halo.count[0] + (row - plane * halo.count[1]) * box.row +
                          plane * box.plane;
        for (int element = 0; element < elements; element++) {
            global uchar *stored = field + (cell + element * box.volume) * width;
            global uchar *packed = messages + (halo.before * elements + (long)element * cells + k) * width;
            global uchar *to = packs ? packed : stored, *from = packs ? stored : packed;
            if (width == 4)
                *(global uint *)to = *(global uint *)from;
            else if (width == 8)
                *(global ulong *)to = *(global ulong *)from;
            else if (width == 2)
                *(global ushort *)to = *(global ushort *)from;
            else
                *to = *from;
        }
    }
}
