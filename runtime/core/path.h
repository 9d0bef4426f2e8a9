// The rules for the name of an output, which the compiler and the runtime share.
#ifndef KOSHI_PATH_H
#define KOSHI_PATH_H

#include <stdbool.h>

// Drops each `./` and each repeated `/` of a relative path, in place.
void koshi_tidy_path(char *path);
bool koshi_is_within_directory(const char *file);
bool koshi_has_extension(const char *file, const char *extension);
bool koshi_is_same_file(const char *a, const char *b); // false for a pipe or a device

#endif
