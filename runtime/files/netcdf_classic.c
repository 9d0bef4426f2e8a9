// How long a classic netCDF file should be. libnetcdf tells everything in the header but where each variable
// begins, so this adds up the header's entries to find those offsets, and reads only them.
#include "files/netcdf_input.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { TAG_BYTES = 4 }; // the magic number, a list's tag, or a type

typedef struct {
    int file, descriptor;
    int count_bytes, offset_bytes; // 4 or 8, by the format's version
    int record_dimension;
} Header;

static int64_t padded(int64_t bytes) {
    return (bytes + 3) / 4 * 4;
}

static int64_t type_bytes(const Header *header, nc_type type) {
    size_t bytes = 0;
    nc_inq_type(header->file, type, NULL, &bytes);
    return (int64_t)bytes;
}

static int64_t name_bytes(const Header *header, const char *name) {
    return header->count_bytes + padded((int64_t)strlen(name));
}

static int64_t dimension_list_bytes(const Header *header) {
    int count = 0;
    nc_inq_ndims(header->file, &count);
    int64_t bytes = TAG_BYTES + header->count_bytes;
    for (int k = 0; k < count; k++) {
        KoshiNcText name = {""};
        nc_inq_dimname(header->file, k, name.text);
        bytes += name_bytes(header, name.text) + header->count_bytes;
    }
    return bytes;
}

static int64_t attribute_list_bytes(const Header *header, int variable) {
    int count = 0;
    nc_inq_varnatts(header->file, variable, &count);
    int64_t bytes = TAG_BYTES + header->count_bytes;
    for (int k = 0; k < count; k++) {
        KoshiNcText name = {""};
        nc_type type = NC_CHAR;
        size_t length = 0;
        nc_inq_attname(header->file, variable, k, name.text);
        nc_inq_att(header->file, variable, name.text, &type, &length);
        bytes += name_bytes(header, name.text) + TAG_BYTES + header->count_bytes +
                 padded((int64_t)length * type_bytes(header, type));
    }
    return bytes;
}

static int64_t variable_entry_bytes(const Header *header, int variable) {
    int rank = 0;
    nc_inq_varndims(header->file, variable, &rank);
    return name_bytes(header, koshi_nc_name(header->file, variable).text) + (1 + rank) * header->count_bytes +
           attribute_list_bytes(header, variable) + TAG_BYTES + header->count_bytes + header->offset_bytes;
}

// Of one record, for a variable that has records. In floating point, as a damaged header can overflow any integer.
static double data_bytes(const Header *header, int variable, bool *has_records) {
    int rank = 0, dimensions[NC_MAX_VAR_DIMS];
    nc_inq_var(header->file, variable, NULL, NULL, &rank, dimensions, NULL);
    *has_records = rank > 0 && dimensions[0] == header->record_dimension;
    double bytes = (double)type_bytes(header, koshi_nc_type(header->file, variable));
    for (int k = *has_records; k < rank; k++) {
        size_t length = 0;
        nc_inq_dimlen(header->file, dimensions[k], &length);
        bytes *= (double)length;
    }
    return bytes;
}

// From the start of the first record to the start of the last.
static double record_span(const Header *header, int variables, size_t records) {
    double stride = 0, last = 0;
    int members = 0;
    for (int variable = 0; variable < variables; variable++) {
        bool has_records;
        double bytes = data_bytes(header, variable, &has_records);
        if (has_records) {
            members++;
            last = bytes;
            stride += 4 * ceil(bytes / 4);
        }
    }
    return ((double)records - 1) * (members == 1 ? last : stride); // a lone variable's records are not padded
}

static double offset_ending_at(const Header *header, int64_t end) {
    unsigned char bytes[8] = {0};
    double offset = 0;
    if (pread(header->descriptor, bytes, header->offset_bytes, end - header->offset_bytes) == header->offset_bytes)
        for (int k = 0; k < header->offset_bytes; k++)
            offset = 256 * offset + bytes[k];
    return offset;
}

int64_t koshi_nc_classic_size(int file, const KoshiInput *input) {
    int format = 0, variables = 0;
    size_t records = 0;
    nc_inq_format(file, &format);
    Header header = {file, open(input->resolved, O_RDONLY | O_CLOEXEC), format == NC_FORMAT_CDF5 ? 8 : 4,
                     format == NC_FORMAT_CLASSIC ? 4 : 8, -1};
    nc_inq(file, NULL, &variables, NULL, &header.record_dimension);
    nc_inq_dimlen(file, header.record_dimension, &records);
    int64_t at =
        2 * (TAG_BYTES + header.count_bytes) + dimension_list_bytes(&header) + attribute_list_bytes(&header, NC_GLOBAL);
    double size = 0, span = record_span(&header, variables, records);
    for (int variable = 0; variable < variables; variable++) {
        bool has_records;
        at += variable_entry_bytes(&header, variable);
        double end = offset_ending_at(&header, at) + data_bytes(&header, variable, &has_records);
        if (!has_records || records > 0)
            size = fmax(size, has_records ? end + span : end);
    }
    if (header.descriptor >= 0)
        close(header.descriptor);
    return (int64_t)fmin(fmax(size, (double)at), 0x1p62);
}
