// The attributes that say how a netCDF variable is packed, and which of its numbers are holes.
#include "files/netcdf_input.h"
#include "files/number.h"

#include <string.h>
#include <strings.h>

typedef struct {
    const char *path;
    int file, variable;
    nc_type type;
    KoshiError *error;
    bool is_sound;
} Reader;

// Takes "0.5", "-9999.f" or "[0, 100]". Returns -1 for anything else.
static int parse_numbers(const char *text, double *numbers, int room) {
    static const char BETWEEN[] = " \t,;[]{}()";
    int count = 0;
    for (char *end; *(text += strspn(text, BETWEEN)); text = end) {
        double number = koshi_parse_real(text, &end);
        if (end == text || count == room)
            return -1;
        numbers[count++] = number;
        end += strspn(end, "fFdDlLsSbB") == 1;
        if (!strchr(BETWEEN, *end))
            return -1;
    }
    return count;
}

static nc_type attribute_type(const Reader *reader, const char *attribute) {
    nc_type type = NC_NAT;
    nc_inq_atttype(reader->file, reader->variable, attribute, &type);
    return type;
}

static bool is_text(nc_type type) {
    return type == NC_CHAR || type == NC_STRING;
}

// Gives how many numbers the attribute has, from `fewest` to `room`, or 0 if it is absent or blank.
static int get_numbers(Reader *reader, const char *attribute, double *numbers, int fewest, int room) {
    size_t length;
    if (nc_inq_attlen(reader->file, reader->variable, attribute, &length) != NC_NOERR || length == 0)
        return 0;
    int count = -1;
    if (is_text(attribute_type(reader, attribute)))
        count = parse_numbers(koshi_nc_text(reader->file, reader->variable, attribute).text, numbers, room);
    else if (length <= (size_t)room &&
             nc_get_att_double(reader->file, reader->variable, attribute, numbers) == NC_NOERR)
        count = (int)length;
    if (count == 0 || count >= fewest)
        return count;
    reader->is_sound = koshi_bad_data(reader->error, "%s: the %s of '%s' should be %s; set it with `ncatted`",
                                      reader->path, attribute, koshi_nc_name(reader->file, reader->variable).text,
                                      room == 1   ? "one number"
                                      : room == 2 ? "two numbers"
                                                  : "one number, or a few");
    return 0;
}

// As get_numbers, for an attribute that marks holes, in which a word such as "none" names no number.
static int get_marks(Reader *reader, const char *attribute, double *numbers, int fewest, int room) {
    KoshiNcText text = koshi_nc_text(reader->file, reader->variable, attribute);
    return *text.text && !strpbrk(text.text, "0123456789") ? 0 : get_numbers(reader, attribute, numbers, fewest, room);
}

// An element that was never written holds this value. Bytes have no such value, as all 256 are commonly used.
static double default_fill(nc_type type) {
    switch (type) {
    case NC_SHORT: return NC_FILL_SHORT;
    case NC_USHORT: return NC_FILL_USHORT;
    case NC_INT: return NC_FILL_INT;
    case NC_UINT: return NC_FILL_UINT;
    case NC_INT64: return (double)NC_FILL_INT64;
    case NC_UINT64: return (double)NC_FILL_UINT64;
    case NC_FLOAT: return NC_FILL_FLOAT;
    case NC_DOUBLE: return NC_FILL_DOUBLE;
    default: return NAN;
    }
}

static bool is_whole(nc_type type) {
    return type != NC_FLOAT && type != NC_DOUBLE;
}

static void add_fills(Reader *reader, const char *attribute, KoshiPacking *packing) {
    KoshiNcText text = koshi_nc_text(reader->file, reader->variable, attribute);
    const char *comma = strchr(text.text, ',');
    int room = comma && comma[1] != ' ' && comma[1] != '-' ? 1 : KOSHI_MAX_FILLS / 2; // That may be a decimal comma.
    double *fills = packing->fills + packing->fill_count;
    int count = get_marks(reader, attribute, fills, 1, room);
    // A float variable often comes with a double missing_value, such as -1e34, that no float equals.
    for (int k = 0; k < count; k++)
        fills[k] = reader->type == NC_FLOAT ? (float)fills[k] : koshi_unwrap(packing, fills[k]);
    packing->fill_count += count;
}

static double wrap_of(Reader *reader) {
    KoshiNcText marked = koshi_nc_text(reader->file, reader->variable, "_Unsigned");
    nc_type type = reader->type;
    double range[2] = {0};
    if (strcasecmp(marked.text, "false") == 0)
        return type == NC_UBYTE ? -0x1p8 : type == NC_USHORT ? -0x1p16 : type == NC_UINT ? -0x1p32 : 0;
    if (strcasecmp(marked.text, "true") == 0)
        return type == NC_BYTE    ? 0x1p8
               : type == NC_SHORT ? 0x1p16
               : type == NC_INT   ? 0x1p32
               : type == NC_INT64 ? 0x1p64
                                  : 0;
    // Before _Unsigned, netCDF's guide had a range such as 0 to 255 mark unsigned bytes.
    bool has_range = type == NC_BYTE && is_whole(attribute_type(reader, "valid_range")) &&
                     get_marks(reader, "valid_range", range, 2, 2);
    return has_range && range[0] >= 0 && (range[1] < 0 || (range[1] > 127 && range[1] < 256)) ? 0x1p8 : 0;
}

// CF gives limits as stored numbers. A file that gives unpacked limits for packed ints gives them the scale's type.
static void narrow(const Reader *reader, const char *attribute, double least, double most, KoshiPacking *packing) {
    nc_type type = attribute_type(reader, attribute);
    double ends[2] = {least, most}, margin = 0;
    bool is_unpacked = koshi_is_packed(packing) && is_whole(reader->type) && !is_whole(type) &&
                       (type == attribute_type(reader, "scale_factor") || least != floor(least) || most != floor(most));
    for (int k = 0; k < 2; k++) {
        if (is_unpacked) {
            ends[k] = (ends[k] - packing->offset) / packing->scale;
            margin = 0.5;
        } else {
            ends[k] = reader->type == NC_FLOAT ? (float)ends[k]
                      : type == reader->type   ? koshi_unwrap(packing, ends[k])
                                               : ends[k];
        }
    }
    if (isnan(ends[0]) || isnan(ends[1]))
        return;
    packing->least = fmax(packing->least, fmin(ends[0], ends[1]) - margin);
    packing->most = fmin(packing->most, fmax(ends[0], ends[1]) + margin);
}

static void add_limits(Reader *reader, KoshiPacking *packing) {
    double limits[2];
    if (get_marks(reader, "valid_range", limits, 2, 2))
        narrow(reader, "valid_range", limits[0], limits[1], packing);
    if (get_marks(reader, "valid_min", limits, 1, 1))
        narrow(reader, "valid_min", limits[0], INFINITY, packing);
    if (get_marks(reader, "valid_max", limits, 1, 1))
        narrow(reader, "valid_max", -INFINITY, limits[0], packing);
}

bool koshi_nc_packing(const char *path, int file, int variable, KoshiPacking *packing, KoshiError *error) {
    Reader reader = {path, file, variable, koshi_nc_type(file, variable), error, true};
    *packing = KOSHI_PLAIN_PACKING;
    get_numbers(&reader, "scale_factor", &packing->scale, 1, 1);
    get_numbers(&reader, "add_offset", &packing->offset, 1, 1);
    packing->wrap = wrap_of(&reader);
    add_fills(&reader, "_FillValue", packing);
    if (packing->fill_count == 0)
        packing->fills[packing->fill_count++] = koshi_unwrap(packing, default_fill(reader.type));
    add_fills(&reader, "missing_value", packing);
    add_limits(&reader, packing);
    return reader.is_sound && (isfinite(packing->scale + packing->offset) ||
                               koshi_bad_data(error, "%s: the scale_factor or the add_offset of '%s' is not finite",
                                              path, koshi_nc_name(file, variable).text));
}
