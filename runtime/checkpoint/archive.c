// A checkpoint's file. It is written beside the last checkpoint, and replaces that only once it is whole on the disk.
#include "checkpoint/checkpoint.h"
#include "core/digest.h"
#include "files/netcdf_path.h"
#include "output/backlog.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <unistd.h>

static const char version_attribute[] = "koshi_checkpoint";

static bool cannot_save(const char *path, const char *cause, KoshiError *error) {
    return koshi_error(error, KOSHI_SYSTEM_FAULT,
                       "cannot save %s: %s; any earlier checkpoint of that name is unchanged", path, cause);
}

void koshi_refuse(const KoshiCheckpoint *checkpoint, const char *format, ...) {
    char cause[1000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (checkpoint->phase == KOSHI_LOADING)
        koshi_fail(checkpoint->run->scope, KOSHI_MODEL_FAULT, checkpoint->site, "cannot load %s: %s", checkpoint->path,
                   cause);
    KoshiError error;
    cannot_save(checkpoint->path, cause, &error);
    koshi_fail_with(checkpoint->run->scope, checkpoint->site, &error);
}

void koshi_check_archive(const KoshiCheckpoint *checkpoint, int status) {
    if (status != NC_NOERR)
        koshi_refuse(checkpoint, "%s", nc_strerror(status));
}

static void check_system(const KoshiCheckpoint *checkpoint, bool done) {
    if (!done)
        koshi_refuse(checkpoint, "%s", strerror(errno));
}

static void annotate(const KoshiCheckpoint *checkpoint, const char *name, const char *text) {
    koshi_check_archive(checkpoint, nc_put_att_text(checkpoint->file, NC_GLOBAL, name, strlen(text), text));
}

void koshi_create_archive(KoshiCheckpoint *checkpoint) {
    int file, old_fill;
    koshi_make_directory_for(checkpoint->run, checkpoint->path);
    snprintf(checkpoint->partial, sizeof checkpoint->partial, "%s.part", checkpoint->path);
    unlink(checkpoint->partial);
    int descriptor = open(checkpoint->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    check_system(checkpoint, descriptor >= 0 && close(descriptor) == 0);
    koshi_check_archive(checkpoint, koshi_nc_create_path(checkpoint->partial, NC_64BIT_DATA, &file));
    checkpoint->file = file;
    koshi_check_archive(checkpoint, nc_set_fill(file, NC_NOFILL, &old_fill));
    koshi_check_archive(
        checkpoint, nc_put_att_int(file, NC_GLOBAL, version_attribute, NC_INT, 1, &(int){KOSHI_CHECKPOINT_VERSION}));
    annotate(checkpoint, "model", checkpoint->run->model->name);
    annotate(checkpoint, "source", "Koshi " KOSHI_VERSION);
}

void koshi_end_definitions(KoshiCheckpoint *checkpoint) {
    koshi_serialize(checkpoint, koshi_named("checksum"), KOSHI_I64, NULL);
    if (checkpoint->file >= 0)
        koshi_check_archive(checkpoint, nc_enddef(checkpoint->file));
    checkpoint->phase = KOSHI_SAVING;
}

// The last variable is a digest of all the bytes before it. libnetcdf may have left spare bytes after that.
static bool append_checksum(const char *path, int64_t size) {
    uint64_t checksum;
    int64_t offset = size - (int64_t)sizeof checksum;
    return truncate(path, size) == 0 && koshi_digest_file(path, 0, offset, &checksum) &&
           koshi_write_at(path, offset, &(uint64_t){htobe64(checksum)}, sizeof checksum) && koshi_sync_to_disk(path);
}

// Gives the size of the file.
static int64_t close_archive(KoshiCheckpoint *checkpoint) {
    KoshiInput written;
    koshi_serialize(checkpoint, koshi_named("checksum"), KOSHI_I64, &(int64_t){0});
    koshi_check_archive(checkpoint, nc_sync(checkpoint->file));
    check_system(checkpoint, realpath(checkpoint->partial, written.resolved));
    int64_t size = koshi_nc_classic_size(checkpoint->file, &written);
    int status = nc_close(checkpoint->file);
    checkpoint->file = -1;
    koshi_check_archive(checkpoint, status);
    return size;
}

// Clears `partial` once that file is gone.
static bool take_place(char *partial, const char *path) {
    if (rename(partial, path) != 0)
        return false;
    koshi_sync_to_disk(dirname(partial)); // which not every file system allows
    *partial = '\0';
    return true;
}

void koshi_finish_archive(KoshiCheckpoint *checkpoint) {
    check_system(checkpoint, append_checksum(checkpoint->partial, close_archive(checkpoint)));
}

void koshi_commit_archive(KoshiCheckpoint *checkpoint) {
    check_system(checkpoint, take_place(checkpoint->partial, checkpoint->path));
}

// A job of the backlog, which does what those two functions do.
typedef struct {
    int64_t size;
    char path[PATH_MAX], partial[sizeof((KoshiCheckpoint){0}.partial)];
} Commit;

static bool store_commit(void *data, KoshiError *error) {
    Commit *commit = data;
    return (append_checksum(commit->partial, commit->size) && take_place(commit->partial, commit->path)) ||
           cannot_save(commit->path, strerror(errno), error);
}

static void release_commit(void *data) {
    const Commit *commit = data;
    if (*commit->partial)
        unlink(commit->partial);
}

void koshi_submit_archive(KoshiCheckpoint *checkpoint) {
    static const KoshiJobKind commits = {.store = store_commit, .release = release_commit};
    int64_t size = close_archive(checkpoint);
    Commit *commit = koshi_begin_job(checkpoint->run, &commits, checkpoint->site, sizeof *commit);
    commit->size = size;
    memcpy(commit->path, checkpoint->path, sizeof commit->path);
    memcpy(commit->partial, checkpoint->partial, sizeof commit->partial);
    koshi_submit_job(checkpoint->run);
    *checkpoint->partial = '\0';
}

static void check_identity(const KoshiCheckpoint *checkpoint) {
    double version = koshi_nc_number(checkpoint->file, NC_GLOBAL, version_attribute, 0);
    const char *own = checkpoint->run->model->name;
    KoshiNcText model = koshi_nc_text(checkpoint->file, NC_GLOBAL, "model");
    if (!(version >= 1))
        koshi_refuse(checkpoint, "it is not a checkpoint");
    if (version > KOSHI_CHECKPOINT_VERSION)
        koshi_refuse(checkpoint, "it is of version %g, and Koshi %s reads up to version %d", version, KOSHI_VERSION,
                     KOSHI_CHECKPOINT_VERSION);
    if (strcmp(model.text, own) != 0)
        koshi_refuse(checkpoint, "it belongs to the model '%s', not to '%s'", model.text, own);
}

// Before libnetcdf sees the file, as a damaged header can crash it.
static void check_checksum(const KoshiCheckpoint *checkpoint, const KoshiInput *input) {
    uint64_t checksum = KOSHI_FIRST_DIGEST, stored = 0;
    int64_t offset = input->size - (int64_t)sizeof stored;
    check_system(checkpoint, offset < 0 || (koshi_digest_file(input->resolved, 0, offset, &checksum) &&
                                            koshi_read_at(input->resolved, offset, &stored, sizeof stored)));
    if (be64toh(stored) != checksum)
        koshi_refuse(checkpoint, "its checksum is wrong, so it has been cut short, damaged or changed since it was "
                                 "saved, or it is not a checkpoint");
}

void koshi_open_archive(KoshiCheckpoint *checkpoint) {
    KoshiInput input;
    KoshiError error;
    int file;
    if (!koshi_input_find(checkpoint->path, &input, &error))
        koshi_fail_with(checkpoint->run->scope, checkpoint->site, &error);
    if (input.kind != KOSHI_FILE_CLASSIC)
        koshi_refuse(checkpoint, "it is not a checkpoint, or is cut short");
    if (checkpoint->run->ranks->rank == 0)
        check_checksum(checkpoint, &input);
    if (!koshi_nc_open(checkpoint->path, &input, &file, &error))
        koshi_fail_with(checkpoint->run->scope, checkpoint->site, &error);
    checkpoint->file = file;
    check_identity(checkpoint);
    nc_inq_nvars(file, &checkpoint->variables);
    checkpoint->taken =
        koshi_keep_in(checkpoint->run->scope, &checkpoint->arena, sizeof(bool) * ((size_t)checkpoint->variables + 1));
}

void koshi_drop_archive(KoshiCheckpoint *checkpoint) {
    if (checkpoint->file >= 0)
        nc_abort(checkpoint->file);
    if (*checkpoint->partial)
        unlink(checkpoint->partial);
    koshi_free_arena(&checkpoint->arena);
    *checkpoint = (KoshiCheckpoint){checkpoint->run, .file = -1};
}
