#include "core/path.h"

#include <stdbool.h>

void koshi_tidy_path(char *path) {
    char *end = path;
    for (const char *next = path; *next; next++) {
        bool starts_name = end == path || end[-1] == '/';
        if (!starts_name || !(*next == '/' || (*next == '.' && next[1] == '/')))
            *end++ = *next;
    }
    *end = '\0';
}
