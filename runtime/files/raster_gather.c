// Reads the points of a lattice in a few bounded boxes, and skips the rows between them.
#include "files/number.h"
#include "files/raster.h"
#include "files/units.h"

#include <stdlib.h>

enum { BOX_VALUES = 1 << 20 };

// Places `begin` to `end` in the lattice's list for one axis, which one read covers.
typedef struct {
    int64_t begin, end;
} Run;

typedef struct {
    KoshiRaster *raster;
    const KoshiSource *source;
    KoshiLattice *lattice;
    KoshiError *error;
    int64_t span[3]; // the most cells that a read covers along each axis
    Run runs[3];
    double factor; // to the source's sign and units
    double *stored;
} Gather;

static int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t stored_index(const Gather *gather, int d, int64_t place) {
    const KoshiAxis *axis = &gather->raster->axes[d];
    int64_t index = gather->lattice->indices[d][place];
    return axis->descending ? axis->count - 1 - index : index;
}

// Along the fastest axis, reading through a gap is cheaper than another read.
static Run run_from(const Gather *gather, int d, int64_t begin) {
    const int64_t *indices = gather->lattice->indices[d];
    int64_t longest_step = d == gather->raster->order[0] ? gather->span[d] : 1;
    int64_t end = begin + 1;
    while (end < gather->lattice->count[d] && indices[end] > indices[end - 1] &&
           indices[end] - indices[end - 1] <= longest_step && indices[end] - indices[begin] < gather->span[d])
        end++;
    return (Run){begin, end};
}

static bool report_missing(const Gather *gather, const int64_t place[3]) {
    KoshiNameList point = {0};
    for (int d = 0; d < gather->raster->dims && d < 3; d++)
        koshi_name_list_add(&point,
                            KOSHI_BRIEF(gather->raster->axes[d].centres[gather->lattice->indices[d][place[d]]]));
    return koshi_bad_data(gather->error,
                          "%s has no value at (%s), which the grid needs; "
                          "say what stands for missing values, as in read(..., missing = 0)",
                          gather->raster->path, point.text);
}

// Decodes the run along x at place[1] and place[2]. The file's point i of that row is stored[start + i * stride].
static bool decode_row(const Gather *gather, const int64_t place[3], int64_t start, int64_t stride) {
    const KoshiSource *source = gather->source;
    const KoshiLattice *lattice = gather->lattice;
    const KoshiAxis *axis = &gather->raster->axes[0];
    const KoshiPacking packing = gather->raster->packing; // This copy can stay in registers, as no store may change it.
    const double factor = gather->factor, *first = gather->stored;
    const int64_t *indices = lattice->indices[0], end = gather->runs[0].end;
    double *row = lattice->values + (place[2] * lattice->count[1] + place[1]) * lattice->count[0];
    start += axis->descending ? (axis->count - 1) * stride : 0;
    stride = axis->descending ? -stride : stride;
    for (int64_t i = gather->runs[0].begin; i < end; i++) {
        double stored = first[start + indices[i] * stride];
        if (!koshi_is_missing(&packing, stored)) {
            double value = koshi_unpack(&packing, stored);
            row[i] = factor == 1 ? value : factor * value + 0; // The sum turns -0 into 0.
        } else if (source->replace_missing || source->is_optional) {
            row[i] = source->replace_missing ? source->missing : NAN;
        } else {
            return report_missing(gather, (int64_t[]){i, place[1], place[2]});
        }
    }
    return true;
}

static bool read_box(const Gather *gather) {
    const Run *runs = gather->runs;
    KoshiWindow box = {0};
    int64_t stride[3] = {0}, size = 1, origin = 0, place[3];
    for (int k = 0; k < 3; k++) {
        int d = gather->raster->order[k];
        int64_t first = stored_index(gather, d, runs[d].begin), last = stored_index(gather, d, runs[d].end - 1);
        box.first[d] = lesser(first, last);
        box.count[d] = llabs(last - first) + 1;
        stride[d] = size;
        origin -= box.first[d] * size;
        size *= box.count[d];
    }
    koshi_file_being_read = gather->raster->path;
    bool is_read = gather->raster->read(gather->raster, &box, gather->stored, gather->error);
    koshi_file_being_read = NULL;
    if (!is_read)
        return false;
    for (place[2] = runs[2].begin; place[2] < runs[2].end; place[2]++)
        for (place[1] = runs[1].begin; place[1] < runs[1].end; place[1]++) {
            int64_t row = stored_index(gather, 2, place[2]) * stride[2] + stored_index(gather, 1, place[1]) * stride[1];
            if (!decode_row(gather, place, origin + row, stride[0]))
                return false;
        }
    return true;
}

// The file's fastest axis is the outermost loop, which makes the strips.
static bool read_runs(Gather *gather, int depth) {
    if (depth == 3)
        return read_box(gather);
    int d = gather->raster->order[depth];
    for (int64_t begin = 0; begin < gather->lattice->count[d]; begin = gather->runs[d].end) {
        gather->runs[d] = run_from(gather, d, begin);
        if (!read_runs(gather, depth + 1))
            return false;
    }
    return true;
}

static bool find_factor(Gather *gather) {
    const KoshiRaster *raster = gather->raster;
    const KoshiSource *source = gather->source;
    bool flips = raster->positive != KOSHI_AS_STORED && source->positive != KOSHI_AS_STORED &&
                 raster->positive != source->positive;
    gather->factor = flips ? -1 : 1;
    KoshiUnit stored = koshi_unit(raster->units), wanted = koshi_unit(source->units);
    if (!source->units || stored.kind == KOSHI_OTHER_UNIT)
        return true;
    gather->factor *= stored.size / wanted.size;
    return stored.kind == wanted.kind ||
           koshi_bad_data(gather->error, "%s gives its values in '%s', which can't be converted to '%s'", raster->path,
                          raster->units, source->units);
}

bool koshi_raster_gather(KoshiRaster *raster, const KoshiSource *source, KoshiLattice *lattice, KoshiError *error) {
    Gather gather = {.raster = raster, .source = source, .lattice = lattice, .error = error};
    if (!find_factor(&gather))
        return false;
    int64_t strip = raster->block_span > KOSHI_RASTER_STRIP ? raster->block_span : KOSHI_RASTER_STRIP, size = 1;
    for (int k = 0; k < 3; k++) {
        int d = raster->order[k];
        gather.span[d] = lesser(lesser(raster->axes[d].count, BOX_VALUES / size), k == 0 ? strip : lattice->count[d]);
        size *= gather.span[d];
    }
    double *stored = gather.stored = malloc(size * sizeof(double));
    bool ok = stored ? read_runs(&gather, 0) : koshi_files_no_memory(raster->path, error);
    free(stored);
    return ok;
}
