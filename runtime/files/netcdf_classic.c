// Checks a classic netCDF file before libnetcdf sees it. The library trusts the counts in a header, so a damaged
// header can crash it, and it reads zeros past the end of a file that is cut short.
#include "files/netcdf_input.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_BYTES = 4, DIMENSION_TAG = 10, VARIABLE_TAG = 11, ATTRIBUTE_TAG = 12 };

// Sizes are in floating point, as a damaged header can overflow any integer.
typedef struct {
    FILE *file;
    int64_t at, size;
    int count_bytes, offset_bytes; // 4 or 8, by the format's version
    bool is_sound;
    int64_t dimensions;
    double *lengths;
    int64_t *starts, wanted_starts; // the offsets of the first few variables
    int record_variables;
    double fixed_end, first_record_end, record_bytes, lone_record_bytes;
} Header;

// Gives 0 once the header is found to be damaged, which ends every loop.
static int64_t number(Header *header, int bytes, int64_t most) {
    uint64_t value = 0;
    header->is_sound &= header->at + bytes <= header->size;
    for (int k = 0; k < bytes && header->is_sound; k++, header->at++)
        value = value << 8 | (unsigned char)getc_unlocked(header->file);
    header->is_sound &= most >= 0 && value <= (uint64_t)most;
    return header->is_sound ? (int64_t)value : 0;
}

static void skip_padded(Header *header, int64_t bytes) {
    header->at += (bytes + 3) / 4 * 4;
    header->is_sound &= fseeko(header->file, header->at, SEEK_SET) == 0;
}

static void skip_name(Header *header) {
    skip_padded(header, number(header, header->count_bytes, NC_MAX_NAME));
}

static int64_t list_length(Header *header, int tag) {
    int64_t found = number(header, WORD_BYTES, tag), length = number(header, header->count_bytes, header->size / 8);
    header->is_sound &= found == tag || (found == 0 && length == 0);
    return header->is_sound ? length : 0;
}

static int type_bytes(Header *header) {
    static const int BYTES[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    int bytes = BYTES[number(header, WORD_BYTES, header->count_bytes == 8 ? NC_UINT64 : NC_DOUBLE)];
    header->is_sound &= bytes > 0;
    return bytes;
}

static void skip_attributes(Header *header) {
    for (int64_t left = list_length(header, ATTRIBUTE_TAG); left > 0 && header->is_sound; left--) {
        skip_name(header);
        int bytes = type_bytes(header);
        skip_padded(header, bytes * number(header, header->count_bytes, header->size));
    }
}

static void add_variable(Header *header, int64_t id) {
    double bytes = 1;
    bool has_records = false;
    skip_name(header);
    for (int64_t k = 0, rank = number(header, header->count_bytes, NC_MAX_VAR_DIMS); k < rank; k++) {
        double length = header->lengths[number(header, header->count_bytes, header->dimensions - 1)];
        has_records |= length == 0;
        bytes *= fmax(length, 1);
    }
    skip_attributes(header);
    bytes *= type_bytes(header);
    skip_padded(header, header->count_bytes); // the size as stored, which overflows for a large variable
    double *end = has_records ? &header->first_record_end : &header->fixed_end;
    int64_t start = number(header, header->offset_bytes, INT64_MAX);
    if (id < header->wanted_starts)
        header->starts[id] = start;
    *end = fmax(*end, (double)start + bytes);
    header->is_sound &= bytes < 0x1p62;
    if (has_records) {
        header->record_variables++;
        header->record_bytes += 4 * ceil(bytes / 4);
        header->lone_record_bytes = bytes; // The records of a lone variable are not padded.
    }
}

// Gives the size that the header promises, or -1 if memory runs out.
static double walk(Header *header) {
    int64_t version = number(header, WORD_BYTES, INT64_MAX) & 255;
    header->count_bytes = version == 5 ? 8 : 4;
    header->offset_bytes = version == 1 ? 4 : 8;
    double records = (double)number(header, header->count_bytes, INT64_MAX);
    header->dimensions = list_length(header, DIMENSION_TAG);
    header->lengths = calloc(header->dimensions + 1, sizeof *header->lengths);
    if (!header->lengths)
        return -1;
    for (int64_t k = 0; k < header->dimensions && header->is_sound; k++) {
        skip_name(header);
        header->lengths[k] = (double)number(header, header->count_bytes, INT64_MAX);
    }
    skip_attributes(header);
    for (int64_t id = 0, count = list_length(header, VARIABLE_TAG); id < count && header->is_sound; id++)
        add_variable(header, id);
    free(header->lengths);
    double stride = header->record_variables == 1 ? header->lone_record_bytes : header->record_bytes;
    return fmax(header->fixed_end, records > 0 ? header->first_record_end + (records - 1) * stride : 0);
}

// Gives -1 if the header can't be read.
static int64_t walk_written(int file, const char *path, Header *header) {
    header->size = INT32_MAX;
    header->is_sound = nc_sync(file) == NC_NOERR;
    header->file = fopen(path, "re");
    if (!header->file)
        return -1;
    double promised = walk(header);
    fclose(header->file);
    return header->is_sound ? (int64_t)promised : -1;
}

int64_t koshi_nc_classic_size(int file, const KoshiInput *input) {
    return walk_written(file, input->resolved, &(Header){0});
}

int64_t koshi_nc_classic_records(int file, const char *path, int variables, int64_t *starts) {
    Header header = {.wanted_starts = variables};
    header.starts = starts;
    return walk_written(file, path, &header) < 0 ? -1 : (int64_t)header.record_bytes;
}

bool koshi_nc_check_classic(const char *path, const KoshiInput *input, KoshiError *error) {
    Header header = {.file = fopen(input->resolved, "re"), .size = input->size, .is_sound = true};
    if (!header.file)
        return koshi_files_cannot_read(path, strerror(errno), error);
    double promised = walk(&header);
    fclose(header.file);
    if (promised < 0)
        return koshi_files_no_memory(path, error);
    if (!header.is_sound)
        return koshi_bad_data(error,
                              "cannot read %s: it is damaged, cut short or still being written (its header breaks off "
                              "at byte %" PRId64 ")",
                              path, header.at < header.size ? header.at : header.size);
    return promised <= (double)input->size ||
           koshi_bad_data(error, "%s is cut short: it has %" PRId64 " bytes and needs %.0f; copy or download it again",
                          path, input->size, promised);
}
