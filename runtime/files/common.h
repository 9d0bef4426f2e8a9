// What every format needs: local paths, the usual failures, and names for messages and array elements.
#ifndef KOSHI_FILES_COMMON_H
#define KOSHI_FILES_COMMON_H

#include "files/files.h"

#include <limits.h>

typedef enum { KOSHI_FILE_OTHER, KOSHI_FILE_CLASSIC, KOSHI_FILE_HDF5 } KoshiFileKind;

typedef struct {
    char resolved[PATH_MAX]; // absolute, so that no library takes it for a URL
    int64_t size;
    KoshiFileKind kind;
} KoshiInput;

// The path that this thread is reading, or NULL, for the message of a crash.
extern _Thread_local const char *koshi_file_being_read;

// Checks that `path` is a local file with something in it, and tells its kind from its first bytes.
bool koshi_input_find(const char *path, KoshiInput *input, KoshiError *error);

// Bad data is the model's fault. Like koshi_error, all these failures give false.
#define koshi_bad_data(error, ...) koshi_error(error, KOSHI_MODEL_FAULT, __VA_ARGS__)
bool koshi_bad_line(KoshiError *error, const char *path, int64_t line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
bool koshi_files_no_memory(const char *path, KoshiError *error);
bool koshi_files_cannot_read(const char *path, const char *cause, KoshiError *error);
bool koshi_files_cannot_write(const char *path, const char *cause, KoshiError *error);

// These leave the cause of a failure in errno.
bool koshi_read_at(const char *path, int64_t offset, void *bytes, size_t size);
bool koshi_write_all(int file, int64_t offset, const void *bytes, size_t size);
bool koshi_write_at(const char *path, int64_t offset, const void *bytes, size_t size);
bool koshi_sync_to_disk(const char *path);
bool koshi_digest_file(const char *path, int64_t first, int64_t end, uint64_t *digest);

static inline double koshi_cell_centre(const KoshiGrid *grid, int axis, int64_t cell) {
    return grid->from[axis] + ((double)cell + 0.5) * (grid->to[axis] - grid->from[axis]) / (double)grid->cells[axis];
}

// `words` are separated by spaces. Letter case makes no difference.
bool koshi_is_among(const char *word, const char *words);

// Names joined with commas, and cut short with "..." where there are too many for a message.
typedef struct {
    char text[1024];
    int count;
} KoshiNameList;

void koshi_name_list_add(KoshiNameList *list, const char *name);

// `name`, `name_2` or `name_2_0`, for the caller to free. NULL if memory runs out.
char *koshi_element_name(const KoshiVariable *variable, int64_t element);

#endif
