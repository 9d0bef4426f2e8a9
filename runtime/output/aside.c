// Removes, moves or copies all the files of one output. Files that are kept go to the folders earlier-1, earlier-2, ...
#include "output/ledger.h"
#include "run/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SENT_AT_ONCE = 1 << 30 };

void koshi_entry_path(KoshiRun *run, const char *name, int folder, char path[PATH_MAX]) {
    char aside[PATH_MAX + 32];
    if (folder)
        snprintf(aside, sizeof aside, "earlier-%d/%s", folder, name);
    koshi_path_from_directory(run, folder ? aside : name, "", 0, path);
}

static bool is_collection(const char *path) {
    return koshi_has_extension(path, ".pvd");
}

static void path_with_number(KoshiRun *run, const char *path, int64_t number, const char *ending, char out[PATH_MAX]) {
    int stem = (int)koshi_max_int((int64_t)strlen(path) - (int64_t)strlen(".png"), 0);
    if (snprintf(out, PATH_MAX, "%.*s_%04lld%s", stem, path, (long long)number, ending) >= PATH_MAX)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, 0, "the path '%.200s' is too long", path);
}

void koshi_numbered_path(KoshiRun *run, const char *path, int64_t number, char numbered[PATH_MAX]) {
    path_with_number(run, path, number, is_collection(path) ? ".vtm" : ".png", numbered);
}

int64_t koshi_count_numbered(KoshiRun *run, const char *name) {
    char path[PATH_MAX], numbered[PATH_MAX];
    koshi_entry_path(run, name, 0, path);
    for (int64_t count = 0;; count++) {
        koshi_numbered_path(run, path, count, numbered);
        if (access(numbered, F_OK) != 0)
            return count;
    }
}

static int make_folder(KoshiRun *run) {
    char path[PATH_MAX];
    for (int folder = 1;; folder++) {
        koshi_entry_path(run, "", folder, path);
        if (mkdir(path, 0777) == 0)
            return folder;
        if (errno != EEXIST)
            koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "cannot make '%s': %s", path, strerror(errno));
    }
}

static bool has_room(KoshiRun *run, int folder, const KoshiLedgerEntry *entry) {
    char path[PATH_MAX], numbered[PATH_MAX];
    struct stat about;
    koshi_entry_path(run, entry->name, folder, path);
    koshi_numbered_path(run, path, 0, numbered);
    return folder && lstat(path, &about) != 0 && (!entry->numbered || lstat(numbered, &about) != 0);
}

// The files of one checkpoint gather in one folder, even if several runs move them.
int koshi_folder_for(KoshiRun *run, const KoshiLedgerEntry *entry) {
    KoshiLedger *ledger = run->outputs->ledger;
    for (const KoshiLedgerEntry *other = ledger->entries; other && *entry->checkpoint; other = other->next)
        if (other->folder && strcmp(other->checkpoint, entry->checkpoint) == 0 && has_room(run, other->folder, entry))
            return other->folder;
    if (!has_room(run, ledger->folder, entry))
        ledger->folder = make_folder(run);
    return ledger->folder;
}

static bool copy_file(const char *from, const char *to) {
    int source = open(from, O_RDONLY | O_CLOEXEC), copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    ssize_t sent = source < 0 || copy < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(copy, source, NULL, MOST_SENT_AT_ONCE);
    if (source >= 0)
        close(source);
    return copy >= 0 && close(copy) == 0 && sent == 0;
}

// A relative link would dangle in another folder, and a linked folder may lie on another file system.
static bool move_file(const char *from, const char *to, bool is_link) {
    char resolved[PATH_MAX];
    if (is_link && realpath(from, resolved))
        return symlink(resolved, to) == 0 && unlink(from) == 0;
    return rename(from, to) == 0 || (errno == EXDEV && copy_file(from, to) && unlink(from) == 0);
}

static bool is_spared(const KoshiRun *run, const char *path, KoshiDisposal disposal) {
    return disposal != KOSHI_COPY && (koshi_is_input(run, path, false) || koshi_has_written(run, path));
}

// Gives whether the file was there.
static bool dispose_of_file(KoshiRun *run, const char *path, char *target, KoshiDisposal disposal) {
    struct stat about;
    if (lstat(path, &about) != 0)
        return false;
    if (is_spared(run, path, disposal))
        return true;
    if (disposal != KOSHI_REMOVE)
        koshi_make_directory_for(run, target);
    bool done = disposal == KOSHI_REMOVE ? !S_ISREG(about.st_mode) || unlink(path) == 0
                : disposal == KOSHI_MOVE ? move_file(path, target, S_ISLNK(about.st_mode))
                                         : copy_file(path, target);
    if (!done)
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "cannot %s the earlier '%s': %s",
                   disposal == KOSHI_REMOVE ? "replace" : "keep", path, strerror(errno));
    return true;
}

// Whatever else the frame's folder holds stays in it.
static void dispose_of_boxes(KoshiRun *run, const char *path, const char *target, int64_t frame,
                             KoshiDisposal disposal) {
    char from[PATH_MAX], to[PATH_MAX], ending[32];
    int box = 0;
    do {
        snprintf(ending, sizeof ending, "/%d.vti", box++);
        path_with_number(run, path, frame, ending, from);
        path_with_number(run, target, frame, ending, to);
    } while (dispose_of_file(run, from, to, disposal));
    path_with_number(run, path, frame, "", from);
    rmdir(from);
}

void koshi_dispose_of_numbered(KoshiRun *run, const KoshiLedgerEntry *entry, int64_t first, KoshiDisposal disposal,
                               int folder) {
    char path[PATH_MAX], target[PATH_MAX], from[PATH_MAX], to[PATH_MAX];
    koshi_entry_path(run, entry->name, entry->folder, path);
    koshi_entry_path(run, entry->name, folder, target);
    for (int64_t k = first; k < entry->numbered; k++) {
        koshi_numbered_path(run, path, k, from);
        koshi_numbered_path(run, target, k, to);
        if (!koshi_find_entry(run->outputs->ledger, koshi_name_in_directory(run, from),
                              0)) // a listed file is an output of its own
            dispose_of_file(run, from, to, disposal);
        if (is_collection(path))
            dispose_of_boxes(run, path, target, k, disposal);
    }
}

void koshi_dispose_of(KoshiRun *run, const KoshiLedgerEntry *entry, KoshiDisposal disposal, int folder) {
    char path[PATH_MAX], target[PATH_MAX];
    koshi_entry_path(run, entry->name, entry->folder, path);
    koshi_entry_path(run, entry->name, folder, target);
    dispose_of_file(run, path, target, disposal);
    koshi_dispose_of_numbered(run, entry, 0, disposal, folder);
}
