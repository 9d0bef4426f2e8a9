// The files that a model reads. They are known by their inodes, so no spelling of a path and no link hides one.
#include "output/ledger.h"

#include <sys/stat.h>

typedef struct KoshiInputFile {
    struct KoshiInputFile *next;
    dev_t device;
    ino_t inode;
    const char *checkpoint; // its path, as `save` gives that another inode; NULL for any other file
} KoshiInputFile;

static void add_input(KoshiRun *run, KoshiInputFile input) {
    input.next = run->inputs;
    run->inputs = memcpy(koshi_keep(run, sizeof input), &input, sizeof input);
}

bool koshi_is_input(const KoshiRun *run, const char *path, bool checkpoints_too) {
    struct stat about;
    if (stat(path, &about) != 0)
        return false;
    for (const KoshiInputFile *input = run->inputs; input; input = input->next)
        if (input->checkpoint ? checkpoints_too && koshi_is_same_file(input->checkpoint, path)
                              : input->device == about.st_dev && input->inode == about.st_ino)
            return true;
    return false;
}

void koshi_note_input(KoshiRun *run, const char *path) {
    struct stat about;
    if (!koshi_is_input(run, path, false) && stat(path, &about) == 0)
        add_input(run, (KoshiInputFile){.device = about.st_dev, .inode = about.st_ino});
}

void koshi_note_loaded_file(KoshiRun *run, const char *path) {
    if (!koshi_is_input(run, path, true))
        add_input(run, (KoshiInputFile){.checkpoint = koshi_keep_text(run, path)});
}

void koshi_note_compiled_inputs(KoshiRun *run) {
    for (int k = 0; k < run->model->input_count; k++)
        koshi_note_input(run, run->model->inputs[k]);
}
