// Opens a netCDF file for reading, and reads its attributes.
#include "files/netcdf_input.h"

#include "files/netcdf_path.h"
#include "files/number.h"

#include <stdio.h>
#include <string.h>

bool koshi_nc_check(int status, const char *path, KoshiError *error) {
    if (status == NC_ENOMEM)
        return koshi_files_no_memory(path, error);
    return status == NC_NOERR ||
           koshi_bad_data(error, "cannot read %s: it is damaged, cut short or still being written (%s)", path,
                          nc_strerror(status));
}

bool koshi_nc_open(const char *path, const KoshiInput *input, int *file, KoshiError *error) {
    return (input->kind != KOSHI_FILE_CLASSIC || koshi_nc_check_classic(path, input, error)) &&
           koshi_nc_check(koshi_nc_open_path(input->resolved, NC_NOWRITE, file), path, error);
}

KoshiNcText koshi_nc_name(int file, int variable) {
    KoshiNcText name = {""};
    nc_inq_varname(file, variable, name.text);
    return name;
}

void koshi_nc_long_text(int file, int variable, const char *attribute, char *text, size_t size) {
    nc_type type;
    size_t length;
    char *string = NULL;
    *text = '\0';
    if (nc_inq_att(file, variable, attribute, &type, &length) != NC_NOERR)
        return;
    if (type == NC_CHAR && length < size && nc_get_att_text(file, variable, attribute, text) == NC_NOERR) {
        text[length] = '\0';
    } else if (type == NC_STRING && length == 1 && nc_get_att_string(file, variable, attribute, &string) == NC_NOERR) {
        snprintf(text, size, "%s", string && strlen(string) < size ? string : "");
        nc_free_string(1, &string);
    }
    const char *start = text + strspn(text, " "); // Fortran pads its strings.
    memmove(text, start, strlen(start) + 1);
    for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--)
        text[end - 1] = '\0';
}

KoshiNcText koshi_nc_text(int file, int variable, const char *attribute) {
    KoshiNcText value;
    koshi_nc_long_text(file, variable, attribute, value.text, sizeof value.text);
    return value;
}

double koshi_nc_number(int file, int variable, const char *attribute, double otherwise) {
    KoshiNcText text = koshi_nc_text(file, variable, attribute);
    char *end;
    size_t length;
    double number = koshi_parse_real(text.text, &end);
    if (end > text.text && !*end)
        return number;
    bool is_number = nc_inq_attlen(file, variable, attribute, &length) == NC_NOERR && length == 1 &&
                     nc_get_att_double(file, variable, attribute, &number) == NC_NOERR;
    return is_number ? number : otherwise;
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
