// The files that a model reads. They are compared by their inodes, so no spelling of a path and no link hides one.
// Those are looked up each time, as an editor that saves a file gives it another inode and frees the old one.
#include "output/ledger.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct KoshiInputFile {
    struct KoshiInputFile *next;
    const char *path;
    bool is_checkpoint;
} KoshiInputFile;

bool koshi_is_input(const KoshiRun *run, const char *path, bool checkpoints_too) {
    for (const KoshiInputFile *input = access(path, F_OK) == 0 ? run->inputs : NULL; input; input = input->next)
        if ((checkpoints_too || !input->is_checkpoint) && koshi_is_same_file(input->path, path))
            return true;
    return false;
}

static void add_input(KoshiRun *run, const char *path, bool is_checkpoint) {
    char resolved[PATH_MAX];
    if (koshi_is_input(run, path, is_checkpoint) || !realpath(path, resolved))
        return;
    KoshiInputFile *input = koshi_keep(run, sizeof *input);
    *input = (KoshiInputFile){run->inputs, koshi_keep_text(run, resolved), is_checkpoint};
    run->inputs = input;
}

void koshi_note_input(KoshiRun *run, const char *path) {
    add_input(run, path, false);
}

void koshi_note_loaded_file(KoshiRun *run, const char *path) {
    add_input(run, path, true);
}

void koshi_note_compiled_inputs(KoshiRun *run) {
    for (int k = 0; k < run->model->input_count; k++)
        koshi_note_input(run, run->model->inputs[k]);
}
