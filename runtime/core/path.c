// Tidies and tests the paths of outputs.
#include "core/path.h"

#include <string.h>
#include <sys/stat.h>

void koshi_tidy_path(char *path) {
    char *end = path;
    for (const char *next = path; *next; next++) {
        bool starts_name = end == path || end[-1] == '/';
        if (!starts_name || !(*next == '/' || (*next == '.' && next[1] == '/')))
            *end++ = *next;
    }
    *end = '\0';
}

bool koshi_is_within_directory(const char *file) {
    return *file && file[0] != '/' && strncmp(file, "../", 3) != 0 && !strstr(file, "/../");
}

bool koshi_has_extension(const char *file, const char *extension) {
    size_t length = strlen(file), tail = strlen(extension);
    return length > tail && strcmp(file + length - tail, extension) == 0;
}

bool koshi_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && S_ISREG(first.st_mode) && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
