// Rasters in NumPy's .npy files, which hold one array and no coordinates.
#include "core/values.h"
#include "files/raster.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEADER = 4096 };
static const char magic[] = "\x93NUMPY";

typedef struct {
    FILE *file;
    int64_t start; // of the values
    char order, kind;
    int size; // of a value
} Npy;

bool koshi_is_npy(const KoshiInput *input) {
    char first[sizeof magic] = "";
    FILE *file = fopen(input->resolved, "rb");
    bool is_read = file && fread(first, 1, sizeof magic - 1, file);
    if (file)
        fclose(file);
    return is_read && strcmp(first, magic) == 0;
}

static void release(void *format) {
    Npy *npy = format;
    if (npy->file)
        fclose(npy->file);
    free(npy);
}

static double number_in(const Npy *npy, const unsigned char *bytes) {
    uint64_t bits = 0;
    for (int k = 0; k < npy->size; k++)
        bits = bits << 8 | bytes[npy->order == '>' ? k : npy->size - 1 - k];
    if (npy->kind == 'f')
        return npy->size == 8   ? koshi_number_at(&bits, KOSHI_F64, 0)
               : npy->size == 4 ? koshi_number_at(&(uint32_t){(uint32_t)bits}, KOSHI_F32, 0)
                                : koshi_number_at(&(uint16_t){(uint16_t)bits}, KOSHI_F16, 0);
    uint64_t sign = npy->kind == 'i' ? UINT64_C(1) << (8 * npy->size - 1) : 0;
    return bits & sign ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
}

// A row is read into the start of its own doubles, and widened from its end.
static bool read_box(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    const Npy *npy = raster->format;
    const int fast = raster->order[0], middle = raster->order[1], slow = raster->order[2];
    const int64_t length = box->count[fast];
    for (int64_t k = box->first[slow]; k < box->first[slow] + box->count[slow]; k++)
        for (int64_t j = box->first[middle]; j < box->first[middle] + box->count[middle]; j++, stored += length) {
            int64_t first = (k * raster->axes[middle].count + j) * raster->axes[fast].count + box->first[fast];
            if (fseeko(npy->file, npy->start + first * npy->size, SEEK_SET) != 0 ||
                fread(stored, (size_t)npy->size, (size_t)length, npy->file) != (size_t)length)
                return koshi_bad_data(error, "%s is cut short", raster->path);
            for (int64_t i = length - 1; i >= 0; i--)
                stored[i] = number_in(npy, (const unsigned char *)stored + i * npy->size);
        }
    return true;
}

static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), ": ") : "";
}

static bool read_type(const char *path, const char *header, Npy *npy, KoshiError *error) {
    const char *type = value_of(header, "'descr'");
    bool is_simple = strlen(type) > 4 && type[0] == '\'' && type[4] == '\'';
    if (is_simple)
        *npy = (Npy){npy->file, npy->start, type[1], type[2], type[3] - '0'};
    return (is_simple && strchr("fiub", npy->kind) && strchr(npy->kind == 'f' ? "248" : "1248", type[3])) ||
           koshi_bad_data(error, "%s holds %.*s, but read takes floats, ints or bools", path, (int)strcspn(type, ","),
                          type);
}

// The last index is x. Those of length 1 are ignored, as in a netCDF file.
static bool read_shape(KoshiRaster *raster, const char *header, KoshiError *error) {
    int64_t lengths[4];
    int rank = 0;
    const char *next = value_of(header, "'shape'");
    for (char *end; rank < 4 && (*next == '(' || *next == ','); next = end) {
        int64_t length = strtoll(next + 1, &end, 10);
        if (end == next + 1)
            break;
        if (length != 1)
            lengths[rank++] = length;
    }
    if (rank < 1 || rank > 3)
        return koshi_bad_data(error, "%s is not a grid of numbers along one to three axes", raster->path);
    bool is_fortran = strncmp(value_of(header, "'fortran_order'"), "True", 4) == 0;
    raster->dims = rank;
    for (int d = 0; d < rank; d++) {
        raster->axes[d].count = lengths[rank - 1 - d];
        raster->order[d] = is_fortran ? rank - 1 - d : d;
    }
    return true;
}

// Version 1 gives the header's length in two bytes, and later ones in four.
static bool read_header(Npy *npy, char header[LONGEST_HEADER]) {
    unsigned char lead[12] = {0};
    if (fread(lead, 1, 10, npy->file) != 10 || (lead[6] > 1 && fread(lead + 10, 1, 2, npy->file) != 2))
        return false;
    size_t length = lead[8] | (size_t)lead[9] << 8 | (size_t)lead[10] << 16 | (size_t)lead[11] << 24;
    npy->start = (lead[6] > 1 ? 12 : 10) + (int64_t)length;
    return length < LONGEST_HEADER && fread(header, 1, length, npy->file) == length;
}

bool koshi_raster_open_npy(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    Npy *npy = raster->format = calloc(1, sizeof *npy);
    if (!npy)
        return koshi_files_no_memory(raster->path, error);
    raster->release = release;
    raster->read = read_box;
    raster->has_no_coordinates = true;
    char header[LONGEST_HEADER] = "";
    if (variable)
        return koshi_bad_data(error, "%s holds one array, which has no name; leave '%s' out", raster->path, variable);
    if (!(npy->file = fopen(input->resolved, "rb")) || !read_header(npy, header))
        return koshi_bad_data(error, "%s has a damaged header", raster->path);
    return read_type(raster->path, header, npy, error) && read_shape(raster, header, error);
}
