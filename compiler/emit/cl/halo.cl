// Packs a field's parcels for other ranks, or unpacks theirs. A cell takes `cell_bytes` for all the fields that travel,
// and `bytes_before` for the fields before this field.
kernel void koshi_copy_parcels(const KoshiBox box, global const KoshiParcel *parcels, global uchar *field,
                               global uchar *messages, int elements, int width, int cell_bytes, int bytes_before,
                               int packs) {
    const KoshiParcel parcel = parcels[get_global_id(1)];
    const int cells = parcel.count[0] * parcel.count[1] * parcel.count[2];
    messages += parcel.message_first * cell_bytes + parcel.message_cells * bytes_before;
    for (int k = get_global_id(0); k < cells; k += get_global_size(0)) {
        const int row = k / parcel.count[0], plane = row / parcel.count[1];
        const long cell = box.first + parcel.first + k - row * parcel.count[0] +
                          (row - plane * parcel.count[1]) * box.row + plane * box.plane;
        for (int element = 0; element < elements; element++) {
            global uchar *stored = field + (cell + element * box.volume) * width;
            global uchar *packed = messages + (parcel.before * elements + (long)element * cells + k) * width;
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
