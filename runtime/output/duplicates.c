// A rerun that makes the very files that were put aside has lost nothing, so it leaves no second copy of them.
#include "output/ledger.h"
#include "run/inputs.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BYTES_AT_ONCE = 1 << 16, NEARBY_FOLDERS = 8 };

// Two reports are alike if only their timings differ, and those come last.
static size_t without_timings(const char *report, size_t size) {
    static const char timings[] = "}, \"seconds\": {\"total\": ";
    const char *found = memmem(report, size, timings, strlen(timings));
    return found ? (size_t)(found - report) : size;
}

static bool hold_the_same(FILE *a, FILE *b, bool are_reports) {
    char left[BYTES_AT_ONCE], right[BYTES_AT_ONCE];
    for (size_t size = BYTES_AT_ONCE; size == BYTES_AT_ONCE;) {
        size = fread(left, 1, BYTES_AT_ONCE, a);
        size_t other = fread(right, 1, BYTES_AT_ONCE, b);
        if (are_reports) {
            size = without_timings(left, size);
            other = without_timings(right, other);
        }
        if (size != other || memcmp(left, right, size) != 0 || ferror(a) || ferror(b))
            return false;
    }
    return true;
}

// A link or a read-only file is there by the user's wish, and a ledger shows that a run has worked in the folder.
static bool is_duplicate(const KoshiRun *run, const char *path, const char *name) {
    char original[2 * PATH_MAX];
    struct stat about;
    snprintf(original, sizeof original, "%s/%s", run->outputs->directory, name);
    if (lstat(path, &about) != 0 || !S_ISREG(about.st_mode) || !(about.st_mode & S_IWUSR) ||
        strcmp(name, KOSHI_LEDGER_FILE) == 0 || lstat(original, &about) != 0 || !S_ISREG(about.st_mode) ||
        koshi_is_input(run, path, true))
        return false;
    FILE *a = fopen(path, "rbe"), *b = fopen(original, "rbe");
    bool same = a && b && hold_the_same(a, b, strcmp(name, "report.json") == 0);
    if (a)
        fclose(a);
    if (b)
        fclose(b);
    return same;
}

// Gives whether the tree at `path` holds files, each a duplicate of a file in the output directory. Their names begin
// at `path + root`. With `removes`, it compares nothing and removes the tree.
static bool visit_tree(const KoshiRun *run, const char *path, size_t root, bool removes) {
    struct stat about;
    if (lstat(path, &about) != 0 || !S_ISDIR(about.st_mode))
        return strlen(path) > root && (removes ? unlink(path) == 0 : is_duplicate(run, path, path + root));
    DIR *directory = opendir(path);
    bool any = false, all = directory;
    for (const struct dirent *entry; all && (entry = readdir(directory));) {
        char inner[PATH_MAX];
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        any = true;
        all = snprintf(inner, sizeof inner, "%s/%s", path, entry->d_name) < PATH_MAX &&
              visit_tree(run, inner, root, removes);
    }
    if (directory)
        closedir(directory);
    return any && all && (!removes || rmdir(path) == 0);
}

// The ledger lists a folder's files only while their checkpoint may still call them back.
static bool is_listed(const KoshiLedger *ledger, int folder) {
    const KoshiLedgerEntry *entry = ledger->entries;
    while (entry && entry->folder != folder)
        entry = entry->next;
    return entry;
}

static void drop_if_duplicate(KoshiRun *run, int folder) {
    char path[PATH_MAX];
    koshi_entry_path(run, "", folder, path);
    size_t root = strlen(path);
    path[root - 1] = '\0';
    if (!is_listed(run->outputs->ledger, folder) && visit_tree(run, path, root, false) &&
        visit_tree(run, path, root, true))
        koshi_note(run, "%s: removed %s, as this run has made the same files again", run->model->name, path);
}

// Several models may take turns in a directory, and each then puts another's report in the lowest free folder. So a run
// that has made a folder also looks at the nearby folders.
void koshi_drop_duplicate_folders(KoshiRun *run) {
    int own = run->outputs->ledger ? run->outputs->ledger->folder : 0;
    for (int folder = (int)koshi_max_int(own - NEARBY_FOLDERS, 1); own && folder <= own + NEARBY_FOLDERS; folder++)
        drop_if_duplicate(run, folder);
}
