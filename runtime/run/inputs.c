// The files that a model reads. They are compared by their inodes, so no spelling of a path and no link hides one.
// Those are looked up each time, as an editor that saves a file gives it another inode and frees the old one.
#include "run/inputs.h"
#include "core/path.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct KoshiInputFile {
    struct KoshiInputFile *next;
    const char *path;
    bool is_checkpoint;
} KoshiInputFile;

bool koshi_is_input(const KoshiRun *run, const char *path, bool checkpoints_too) {
    for (const KoshiInputFile *input = access(path, F_OK) == 0 ? run->inputs->files : NULL; input; input = input->next)
        if ((checkpoints_too || !input->is_checkpoint) && koshi_is_same_file(input->path, path))
            return true;
    return false;
}

void koshi_note_input(KoshiRun *run, const char *path, bool is_checkpoint) {
    char resolved[PATH_MAX];
    if (koshi_is_input(run, path, is_checkpoint) || !realpath(path, resolved))
        return;
    KoshiInputFile *input = koshi_keep(run->scope, sizeof *input);
    *input = (KoshiInputFile){run->inputs->files, koshi_keep_text(run->scope, resolved), is_checkpoint};
    run->inputs->files = input;
}
