// VTK's XML formats: an ImageData file a box, a multi-block file a frame, and a collection of those in time.
#include "files/common.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct KoshiCollection {
    char stem[PATH_MAX]; // the path without .pvd
    const KoshiVariable *variables;
    int count;
    FILE *index; // a stream in memory: the text that NAME.pvd still lacks
    char *index_text;
    size_t index_bytes;
    int64_t listed_bytes; // of NAME.pvd, up to the end of the last frame's line; 0 until this run has made the file
    int frames, pieces;   // the frames that are whole, and the pieces of the present frame
};

enum { LONGEST_PATH = PATH_MAX + 64 };

#define END_OF_FILE "</VTKFile>\n"

static const char end_of_index[] = "</Collection>\n" END_OF_FILE;

static KoshiCollection *allocate(const char *path, const KoshiVariable *variables, int count, KoshiError *error) {
    KoshiCollection *collection = calloc(1, sizeof *collection);
    if (!collection || !(collection->index = open_memstream(&collection->index_text, &collection->index_bytes))) {
        free(collection);
        koshi_files_no_memory(path, error);
        return NULL;
    }
    snprintf(collection->stem, sizeof collection->stem, "%.*s", (int)(strlen(path) - strlen(".pvd")), path);
    collection->variables = variables;
    collection->count = count;
    return collection;
}

static void put_opening(FILE *file, const char *type) {
    fprintf(file,
            "<?xml version=\"1.0\"?>\n<VTKFile type=\"%s\" version=\"1.0\" byte_order=\"%s\" header_type=\"UInt64\">\n",
            type, __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "LittleEndian" : "BigEndian");
}

KoshiCollection *koshi_collection_create(const char *path, const KoshiVariable *variables, int count,
                                         KoshiError *error) {
    remove(path); // an earlier run's, whose frames are about to be replaced
    KoshiCollection *collection = allocate(path, variables, count, error);
    if (collection) {
        put_opening(collection->index, "Collection");
        fputs("<Collection>\n", collection->index);
    }
    return collection;
}

int64_t koshi_collection_closing_bytes(void) {
    return (int64_t)strlen(end_of_index);
}

void koshi_collection_close(KoshiCollection *collection) {
    fclose(collection->index);
    free(collection->index_text);
    free(collection);
}

int64_t koshi_collection_components(const KoshiVariable *variable, int dims) {
    int64_t count = koshi_shape_count(&variable->shape);
    return variable->on_grid && dims == 2 && variable->shape.rank == 1 && count == 2 ? 3 : count;
}

static FILE *begin_file(const char *path, const char *type, KoshiError *error) {
    FILE *file = fopen(path, "we");
    if (!file)
        koshi_files_cannot_write(path, strerror(errno), error);
    else
        put_opening(file, type);
    return file;
}

static bool end_file(FILE *file, const char *path, KoshiError *error) {
    bool written = fputs(END_OF_FILE, file) >= 0 && !ferror(file);
    return (fclose(file) == 0 && written) || koshi_files_cannot_write(path, strerror(errno), error);
}

static void put_text(FILE *file, const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        fprintf(file, *c < ' ' || strchr("&<>\"", *c) ? "&#%d;" : "%c", *c);
}

static void put_reals(FILE *file, const char *name, const double *values, int count) {
    char text[KOSHI_NUMBER_TEXT];
    fprintf(file, " %s=\"", name);
    for (int k = 0; k < count; k++)
        fprintf(file, "%s%c", koshi_format_real(values[k], text), k + 1 < count ? ' ' : '"');
}

static void put_extent(FILE *file, const char *name, const KoshiPiece *piece) {
    fprintf(file, " %s=\"", name);
    for (int axis = 0; axis < 3; axis++)
        fprintf(file, "0 %lld%c", axis < piece->grid.dims ? (long long)piece->window.count[axis] : 0,
                axis < 2 ? ' ' : '"');
}

static void put_geometry(FILE *file, const KoshiPiece *piece) {
    const KoshiGrid *grid = &piece->grid;
    double origin[3] = {0}, spacing[3] = {1, 1, 1};
    for (int axis = 0; axis < grid->dims && axis < 3; axis++) {
        spacing[axis] = (grid->to[axis] - grid->from[axis]) / (double)grid->cells[axis];
        origin[axis] = grid->from[axis] + spacing[axis] * (double)piece->window.first[axis];
    }
    fputs("<ImageData", file);
    put_extent(file, "WholeExtent", piece);
    put_reals(file, "Origin", origin, 3);
    put_reals(file, "Spacing", spacing, 3);
    fputs(">\n", file);
}

static uint64_t bytes_of(const KoshiVariable *variable, const KoshiPiece *piece) {
    static const uint64_t sizes[] = {1, 4, 8, 2, 4, 8};
    const int64_t *cells = piece->window.count;
    return sizes[variable->type] * (uint64_t)koshi_collection_components(variable, piece->grid.dims) *
           (uint64_t)(variable->on_grid ? cells[0] * cells[1] * cells[2] : 1);
}

static void describe_arrays(FILE *file, const KoshiCollection *collection, const KoshiPiece *piece, bool on_grid) {
    static const char *const types[] = {"UInt8", "Int32", "Int64", NULL, "Float32", "Float64"};
    uint64_t offset = 0;
    for (const KoshiVariable *variable = collection->variables; variable < collection->variables + collection->count;
         variable++) {
        if (variable->on_grid == on_grid) {
            fputs("<DataArray Name=\"", file);
            put_text(file, variable->name);
            fprintf(file, "\" type=\"%s\" %s=\"%lld\" format=\"appended\" offset=\"%llu\"/>\n", types[variable->type],
                    on_grid ? "NumberOfComponents" : "NumberOfTuples",
                    (long long)koshi_collection_components(variable, piece->grid.dims), (unsigned long long)offset);
        }
        offset += sizeof offset + bytes_of(variable, piece);
    }
}

bool koshi_collection_put(KoshiCollection *collection, const KoshiPiece *piece, KoshiError *error) {
    char path[LONGEST_PATH];
    int length = snprintf(path, sizeof path, "%s_%04d", collection->stem, collection->frames);
    if (!collection->pieces && mkdir(path, 0777) != 0 && errno != EEXIST)
        return koshi_files_cannot_write(path, strerror(errno), error);
    snprintf(path + length, sizeof path - (size_t)length, "/%d.vti", collection->pieces++);
    FILE *file = begin_file(path, "ImageData", error);
    if (!file)
        return false;
    put_geometry(file, piece);
    fputs("<FieldData>\n", file);
    describe_arrays(file, collection, piece, false);
    fputs("</FieldData>\n<Piece", file);
    put_extent(file, "Extent", piece);
    fputs("><CellData>\n", file);
    describe_arrays(file, collection, piece, true);
    fputs("</CellData></Piece>\n</ImageData>\n<AppendedData encoding=\"raw\">_", file);
    for (int k = 0; k < collection->count; k++) {
        uint64_t bytes = bytes_of(&collection->variables[k], piece);
        fwrite(&bytes, sizeof bytes, 1, file);
        fwrite(piece->values[k], 1, bytes, file);
    }
    fputs("\n</AppendedData>\n", file);
    return end_file(file, path, error);
}

static void put_reference(FILE *file, const KoshiCollection *collection) {
    const char *slash = strrchr(collection->stem, '/');
    fputs(" file=\"", file);
    put_text(file, slash ? slash + 1 : collection->stem);
    fprintf(file, "_%04d", collection->frames);
}

static bool list_pieces(const KoshiCollection *collection, KoshiError *error) {
    char path[LONGEST_PATH];
    snprintf(path, sizeof path, "%s_%04d.vtm", collection->stem, collection->frames);
    FILE *file = begin_file(path, "vtkMultiBlockDataSet", error);
    if (!file)
        return false;
    fputs("<vtkMultiBlockDataSet>\n", file);
    for (int k = 0; k < collection->pieces; k++) {
        fprintf(file, "<DataSet index=\"%d\"", k);
        put_reference(file, collection);
        fprintf(file, "/%d.vti\"/>\n", k);
    }
    fputs("</vtkMultiBlockDataSet>\n", file);
    return end_file(file, path, error);
}

// A new index is written beside its place and renamed, so that the series is whole whenever the run stops.
static bool replace_index(const KoshiCollection *collection, const char *path) {
    char partial[LONGEST_PATH];
    snprintf(partial, sizeof partial, "%s.pvd.part", collection->stem);
    FILE *file = fopen(partial, "we");
    bool written = file && fwrite(collection->index_text, 1, collection->index_bytes, file) == collection->index_bytes;
    return file && fclose(file) == 0 && written && rename(partial, path) == 0;
}

// One write puts a line and the closing tags over the old tags. If the disk cuts it short, the old tags go back.
static bool extend_index(const KoshiCollection *collection, const char *path) {
    if (koshi_write_at(path, collection->listed_bytes, collection->index_text, collection->index_bytes))
        return true;
    int cause = errno;
    if (truncate(path, collection->listed_bytes + koshi_collection_closing_bytes()) == 0)
        koshi_write_at(path, collection->listed_bytes, end_of_index, strlen(end_of_index));
    errno = cause;
    return false;
}

static bool list_frames(KoshiCollection *collection, KoshiError *error) {
    char path[LONGEST_PATH];
    snprintf(path, sizeof path, "%s.pvd", collection->stem);
    fputs(end_of_index, collection->index);
    if (fflush(collection->index) != 0 || ferror(collection->index))
        return koshi_files_no_memory(collection->stem, error);
    if (!(collection->listed_bytes ? extend_index : replace_index)(collection, path))
        return koshi_files_cannot_write(path, strerror(errno), error);
    collection->listed_bytes += (int64_t)collection->index_bytes - koshi_collection_closing_bytes();
    return fseek(collection->index, 0, SEEK_SET) == 0 || koshi_files_no_memory(collection->stem, error);
}

bool koshi_collection_end_frame(KoshiCollection *collection, double t, KoshiError *error) {
    if (!list_pieces(collection, error))
        return false;
    fputs("<DataSet", collection->index);
    put_reals(collection->index, "timestep", &t, 1);
    put_reference(collection->index, collection);
    fputs(".vtm\"/>\n", collection->index);
    collection->frames++;
    collection->pieces = 0;
    return list_frames(collection, error);
}

// Later frames leave the list before their files are replaced.
KoshiCollection *koshi_collection_continue(const char *path, const KoshiVariable *variables, int count,
                                           KoshiExtent extent, KoshiError *error) {
    KoshiCollection *collection = allocate(path, variables, count, error);
    if (!collection)
        return NULL;
    collection->frames = (int)extent.count;
    char *kept = calloc((size_t)extent.bytes + 1, 1);
    bool ok = (kept && koshi_read_at(path, 0, kept, (size_t)extent.bytes) && fputs(kept, collection->index) >= 0) ||
              koshi_files_cannot_write(path, strerror(errno), error);
    free(kept);
    if (ok && list_frames(collection, error))
        return collection;
    koshi_collection_close(collection);
    return NULL;
}
