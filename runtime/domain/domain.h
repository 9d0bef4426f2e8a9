// A domain at run time: its grid, this rank's share of it, and the operations of its kind. The folders box and forest
// each give one table of those, and that table is all that tells a uniform grid from a refined one.
#ifndef KOSHI_RUNTIME_DOMAIN_H
#define KOSHI_RUNTIME_DOMAIN_H

#include "domain/engine.h"
#include "files/common.h"
#include "files/files.h"

enum { KOSHI_SLAB_BYTES = 64 << 20, KOSHI_LONGEST_PLOT = 1 << 16 };

struct KoshiDomain {
    const KoshiDomainOperations *operations;
    const KoshiDomainInfo *described;
    const KoshiModel *model;
    KoshiScope *scope;
    const KoshiDevice *device;
    KoshiQueue *queue;
    KoshiRanks *ranks;
    KoshiEngine *engine;

    KoshiGrid *grid;
    const bool *periodic;
    int64_t cells; // on all ranks and levels
    KoshiBox box;  // this rank's cells

    bool split;             // does each rank hold only some of the cells?
    int rank;               // 0 on all, if each has the whole grid
    int parts[3], place[3]; // of a box along each axis, and which of them is this rank's

    size_t slab_size;
    KoshiBuffer *slab, *staging; // on the host and on the device, for cells on their way to or from a file

    int slab_planes; // that a launch takes of a field that is updated in place; 0 if none is
    struct KoshiHalos *halos;
    struct KoshiForest *forest;
};

// A cell of the grid or, if that is refined, of one level.
typedef struct {
    int64_t index[3];
    int level, leaf;
} KoshiCell;

// One of the boxes of cells that a rank holds, with their values. A scan starts as zeros.
typedef struct {
    KoshiWindow window;
    int level, leaf;
    const double *values;
    int first_slot; // of the part of a pool that the host has
} KoshiScan;

// Cells to sample. On a box they are every stride[axis]-th from the window's first. On a forest they are those of some
// leaves: the window's first count is the cells of a leaf, and its second is the leaves.
typedef struct {
    KoshiWindow window;
    int64_t stride[3];
    const int32_t *leaves;
    KoshiBuffer *into; // on a box, in place of the staging buffer; may be NULL
} KoshiSamples;

// Samples that follow each other, and that one rank holds.
typedef struct {
    int rank;
    int64_t count;
} KoshiStretch;

// A field that `read` gives. It holds the function that samples a file, so that a model that reads none links no
// netCDF.
typedef struct KoshiFeed {
    KoshiRaster *raster;
    KoshiSource source;
    int field, site;
    bool (*sample)(KoshiRaster *, const KoshiSource *, const KoshiGrid *, const KoshiWindow *, double *, KoshiError *);
    double *seconds; // to which the time that this takes is added
} KoshiFeed;

// The operations that launch kernels are collective.
struct KoshiDomainOperations {
    // Starting
    void (*lay_out)(KoshiDomain *domain); // before the kernels are built; it refuses a grid that is too large
    void (*open)(KoshiDomain *domain);    // after that; may be NULL
    void (*initialise)(KoshiDomain *domain, int kernel);
    uint64_t (*read)(KoshiDomain *domain, KoshiFeed *feed); // gives this rank's part of the digest of the data
    bool (*settle)(KoshiDomain *domain); // after initial values; false if its cells have changed, and need them again

    // Stepping
    bool (*note_call)(KoshiDomain *domain, const KoshiRegion *region, int call); // gives whether that fills a pass
    void (*make_calls)(KoshiDomain *domain, const KoshiRegion *region, int calls);
    void (*take_back_call)(KoshiDomain *domain,
                           const KoshiRegion *region); // of a superstep that the device did not take
    void (*launch)(KoshiDomain *domain, int kernel, KoshiDispatch *dispatch); // with current halos
    void (*fill_table)(KoshiDomain *domain, const KoshiTable *table, int level, void *values, int64_t first,
                       int64_t end);

    // Reductions and gauges
    KoshiDispatch (*cut_reduction)(const KoshiDomain *domain, const int group[2], int64_t most_groups);
    int64_t (*number_among_all)(const KoshiDomain *domain,
                                int64_t number); // from this rank's; NULL if they are the same
    KoshiCell (*cell_numbered)(const KoshiDomain *domain, int64_t number); // as a reduction on one rank numbers them
    KoshiCell (*first_cell_of_leaf)(const KoshiDomain *domain, const double place[3]); // each from 0 to 1
    bool (*holds)(const KoshiDomain *domain, KoshiCell cell);                          // does this rank?
    bool wraps_gauges; // its kernels find a cell across a periodic seam as they do any other neighbour

    // Samples. `sample` leaves this rank's in the staging buffer, element by element, and gives their number.
    int64_t (*sample)(KoshiDomain *domain, int kernel, const KoshiSamples *samples);
    KoshiStretch (*stretch_from)(const KoshiDomain *domain, const KoshiSamples *samples, int64_t first);
    KoshiCell (*sampled_cell)(const KoshiDomain *domain, const KoshiSamples *samples, int64_t number);

    // Fields. `put_field` and `read_strided` are NULL unless a field is one array.
    double (*value_in)(KoshiDomain *domain, int field, int element, KoshiCell cell);
    bool (*scan)(KoshiDomain *domain, int field, int element, KoshiScan *scan); // moves on; false at the end
    void (*get_field)(KoshiDomain *domain, int field, double *values);
    void (*put_field)(KoshiDomain *domain, int field, const double *values);
    void (*read_strided)(KoshiDomain *domain, int field, int element, int64_t stride, int count, double *values);
};

static inline KoshiDomain *koshi_domain_of(const KoshiEngine *engine, int field) {
    return &engine->domains[engine->model->fields[field].domain];
}

static inline size_t koshi_cell_bytes(const KoshiField *field) {
    return (size_t)field->elements * koshi_type_size(field->type);
}

// ---- grid.c
int64_t koshi_grid_cells(const KoshiGrid *grid);
const char *koshi_cells_text(const KoshiGrid *grid, char text[80]);
KoshiGrid koshi_grid_at_level(const KoshiGrid *grid, int level);
KoshiWindow koshi_whole_window(const KoshiGrid *grid);

// ---- domain.c
void koshi_lay_out(KoshiDomain *domain);
void koshi_print_cell(FILE *out, const KoshiDomain *domain, KoshiCell cell); // with its indices and its centre
size_t koshi_sample_bytes(const KoshiDomain *domain);                        // the most that a cell takes in the slab
void *koshi_slab(KoshiDomain *domain);
void koshi_narrow(KoshiDomain *domain, int field, double *values, int64_t count); // in place, for an upload
void koshi_check_fit(KoshiDomain *domain, int field, KoshiBounds bounds, KoshiStatus status, int site);
void koshi_sample_feed(KoshiDomain *domain, const KoshiFeed *feed, const KoshiGrid *grid, const KoshiWindow *window,
                       double *values);
// In a model that saves or loads, this lets a resumed run tell whether its data has changed.
uint64_t koshi_digest_samples(const KoshiDomain *domain, const KoshiWindow *window, const double *values);

// Whether the fixed kernels have their form for a CPU, in which a work-group is one work-item.
static inline bool koshi_works_by_cores(const KoshiDomain *domain) {
    return domain->device->cpu && strcmp(domain->model->target, "gpu") != 0;
}

#endif
