#include "files/netcdf_input.h"

#include "files/netcdf_path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool koshi_nc_check(int status, const char *path, KoshiError *error) {
    if (status == NC_ENOMEM)
        return koshi_files_no_memory(path, error);
    return status == NC_NOERR ||
           koshi_error(error, KOSHI_MODEL_FAULT, "cannot read %s: it is damaged, cut short or still being written (%s)",
                       path, nc_strerror(status));
}

bool koshi_nc_open(const char *path, const KoshiInput *input, int *file, KoshiError *error) {
    if (!koshi_nc_check(koshi_nc_open_path(input->resolved, NC_NOWRITE, file), path, error))
        return false;
    int64_t promised = input->kind == KOSHI_FILE_CLASSIC ? koshi_nc_classic_size(*file, input) : 0;
    if (promised <= input->size)
        return true;
    nc_close(*file);
    return koshi_error(error, KOSHI_MODEL_FAULT,
                       "%s is cut short: it has %" PRId64 " bytes and needs %" PRId64 "; copy or download it again",
                       path, input->size, promised);
}

KoshiNcText koshi_nc_name(int file, int variable) {
    KoshiNcText name = {""};
    nc_inq_varname(file, variable, name.text);
    return name;
}

KoshiNcText koshi_nc_text(int file, int variable, const char *attribute) {
    KoshiNcText value = {""};
    nc_type type;
    size_t length;
    char *text = NULL;
    if (nc_inq_att(file, variable, attribute, &type, &length) != NC_NOERR)
        return value;
    if (type == NC_CHAR && length < sizeof value.text) {
        nc_get_att_text(file, variable, attribute, value.text);
    } else if (type == NC_STRING && length == 1 && nc_get_att_string(file, variable, attribute, &text) == NC_NOERR) {
        snprintf(value.text, sizeof value.text, "%s", text ? text : "");
        nc_free_string(1, &text);
    }
    for (size_t end = strlen(value.text); end > 0 && value.text[end - 1] == ' '; end--)
        value.text[end - 1] = '\0'; // Fortran pads its strings
    return value;
}

static int get_numbers(int file, int variable, const char *attribute, double *numbers, size_t room) {
    size_t length;
    if (nc_inq_attlen(file, variable, attribute, &length) != NC_NOERR || length > room)
        return 0;
    return nc_get_att_double(file, variable, attribute, numbers) == NC_NOERR ? (int)length : 0;
}

double koshi_nc_number(int file, int variable, const char *attribute, double otherwise) {
    double number = otherwise;
    return get_numbers(file, variable, attribute, &number, 1) ? number : otherwise;
}

nc_type koshi_nc_type(int file, int variable) {
    nc_type type = NC_NAT;
    nc_inq_vartype(file, variable, &type);
    return type;
}

bool koshi_nc_is_numeric(int file, int variable) {
    nc_type type = koshi_nc_type(file, variable);
    return type >= NC_BYTE && type <= NC_UINT64 && type != NC_CHAR;
}

// What was never written holds this. Bytes have no such value, as all 256 are commonly used.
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

KoshiPacking koshi_nc_packing(int file, int variable) {
    nc_type type = koshi_nc_type(file, variable);
    KoshiPacking packing = {.scale = koshi_nc_number(file, variable, "scale_factor", 1),
                            .offset = koshi_nc_number(file, variable, "add_offset", 0),
                            .fills = {koshi_nc_number(file, variable, "_FillValue", default_fill(type))}};
    packing.fill_count = 1 + get_numbers(file, variable, "missing_value", packing.fills + 1, KOSHI_MAX_FILLS - 1);
    // A float variable often comes with a double missing_value, such as -1e34, that no float equals.
    for (int k = 0; k < packing.fill_count && type == NC_FLOAT; k++)
        packing.fills[k] = (float)packing.fills[k];
    if (strcasecmp(koshi_nc_text(file, variable, "_Unsigned").text, "true") == 0)
        packing.unsigned_span = type == NC_BYTE ? 0x1p8 : type == NC_SHORT ? 0x1p16 : type == NC_INT ? 0x1p32 : 0;
    return packing;
}

void koshi_nc_list_variables(int file, KoshiNameList *list) {
    int count = 0;
    nc_inq_nvars(file, &count);
    for (int variable = 0; variable < count; variable++)
        koshi_name_list_add(list, koshi_nc_name(file, variable).text);
}
