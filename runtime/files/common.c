// Finds input files, words the usual failures, and makes the names that messages and files show.
#include "files/common.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

_Thread_local const char *koshi_file_being_read;

static KoshiFileKind kind_of(int file, int64_t size) {
    char magic[8];
    if (pread(file, magic, 4, 0) == 4 && memcmp(magic, "CDF", 3) == 0 && magic[3] <= 5)
        return KOSHI_FILE_CLASSIC;
    // HDF5 may follow a user block of 512, 1024, ... bytes, as in MATLAB's files.
    for (int64_t at = 0; at < size; at = at ? 2 * at : 512)
        if (pread(file, magic, 8, at) == 8 && memcmp(magic, "\x89HDF\r\n\x1a\n", 8) == 0)
            return KOSHI_FILE_HDF5;
    return KOSHI_FILE_OTHER;
}

bool koshi_files_cannot_read(const char *path, const char *cause, KoshiError *error) {
    return koshi_bad_data(error, "cannot read %s: %s", path, cause);
}

static const char *why_absent(const char *path) {
    if (strstr(path, "://"))
        return "only local files are read; download it first";
    return errno == ENOENT && strchr(path, '\\')
               ? "there is no such file; a path has / between directories, and a backslash is part of a name"
               : strerror(errno);
}

bool koshi_input_find(const char *path, KoshiInput *input, KoshiError *error) {
    struct stat about;
    if (!realpath(path, input->resolved) || stat(input->resolved, &about) != 0)
        return koshi_files_cannot_read(path, why_absent(path), error);
    if (!S_ISREG(about.st_mode))
        return koshi_files_cannot_read(path, S_ISDIR(about.st_mode) ? "it is a directory" : "it is not a plain file",
                                       error);
    if (about.st_size == 0)
        return koshi_files_cannot_read(path, "it is empty", error);
    int file = open(input->resolved, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return koshi_files_cannot_read(path, strerror(errno), error);
    input->size = about.st_size;
    input->kind = kind_of(file, input->size);
    close(file);
    return true;
}

bool koshi_bad_line(KoshiError *error, const char *path, int64_t line, const char *format, ...) {
    char cause[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return koshi_bad_data(error, "%s, line %" PRId64 ": %s", path, line, cause);
}

bool koshi_files_no_memory(const char *path, KoshiError *error) {
    return koshi_error(error, KOSHI_SYSTEM_FAULT, "%s: out of memory", path);
}

bool koshi_files_cannot_write(const char *path, const char *cause, KoshiError *error) {
    return koshi_error(error, KOSHI_SYSTEM_FAULT, "cannot write %s: %s", path, cause);
}

bool koshi_is_among(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; length > 0 && !strchr(word, ' ') && (at = strcasestr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

void koshi_name_list_add(KoshiNameList *list, const char *name) {
    size_t used = strlen(list->text), room = sizeof list->text - used;
    if (used >= 3 && strcmp(list->text + used - 3, "...") == 0)
        name = NULL;
    else if (strlen(name) + sizeof ", , ..." > room)
        name = "...";
    if (name)
        snprintf(list->text + used, room, "%s%s", list->count ? ", " : "", name);
    list->count++;
}

char *koshi_element_name(const KoshiVariable *variable, int64_t element) {
    size_t size = strlen(variable->name) + KOSHI_MAX_RANK * KOSHI_NUMBER_TEXT;
    char *name = malloc(size);
    if (!name)
        return NULL;
    size_t used = snprintf(name, size, "%s", variable->name);
    int64_t stride = koshi_shape_count(&variable->shape);
    for (int k = 0; k < variable->shape.rank; k++) {
        stride /= variable->shape.length[k];
        used += snprintf(name + used, size - used, "_%" PRId64, element / stride % variable->shape.length[k]);
    }
    return name;
}
