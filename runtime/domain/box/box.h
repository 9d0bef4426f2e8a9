// A uniform grid: one padded box of cells on each rank.
#ifndef KOSHI_RUNTIME_BOX_H
#define KOSHI_RUNTIME_BOX_H

#include "domain/domain.h"
#include "koshi_halo.h"
#include "ranks/exchange.h"

// ---- split.c
void koshi_split_box(KoshiDomain *domain); // sets the box's origin and extent
int koshi_rank_at(const KoshiDomain *domain, const int place[3]);
int koshi_rank_holding(const KoshiDomain *domain, const int64_t index[3]);
int64_t koshi_part_first(const KoshiDomain *domain, int axis, int part); // its first cell; that of the next is its end
int koshi_part_holding(const KoshiDomain *domain, int axis, int64_t index);
KoshiWindow koshi_window_of_rank(const KoshiDomain *domain, int rank);
int64_t koshi_largest_part(const KoshiDomain *domain); // in cells

// ---- layout.c
void koshi_lay_out_box(KoshiDomain *domain);
double koshi_pad_box(KoshiDomain *domain); // sets its strides, and gives its volume
bool koshi_settle_box(KoshiDomain *domain);

// ---- routes.c

// What goes one way in an exchange of halos. A rank's message to itself, across a periodic side, comes last.
typedef struct {
    KoshiHaloBox *boxes;
    KoshiMessage *messages; // in cells
    int box_count, foreign_boxes, message_count;
    int64_t cells, foreign_cells, largest_box;
    KoshiBuffer *table, *own_table; // of all boxes; of those that stay on this rank
} KoshiBoxList;

typedef struct KoshiRoutes {
    struct KoshiRoutes *next;
    int depth[3];
    KoshiBoxList out, in;
} KoshiRoutes;

void koshi_plan_routes(KoshiDomain *domain, KoshiRoutes *routes); // for its depth

// ---- halos.c: all collective
void koshi_need_halo(KoshiDomain *domain, int field, KoshiCopy *copy, const int depth[3]); // by the next exchange
KoshiExchange *koshi_plan_halos(KoshiDomain *domain);                                      // NULL if none are needed
void koshi_fetch_halos(KoshiDomain *domain);

// ---- steps.c
void koshi_prepare(KoshiDomain *domain, int kernel); // brings what it reads up to date, short of other ranks' halos
void koshi_launch(KoshiDomain *domain, int kernel, KoshiDispatch *dispatch); // on all the box
bool koshi_note_box_call(KoshiDomain *domain, const KoshiRegion *region, int call);
void koshi_launch_pass(KoshiDomain *domain, const KoshiRegion *region, int steps);
void koshi_take_back_step(KoshiDomain *domain, const KoshiRegion *region);

// ---- overlap.c
// Launches a kernel on all the box. If halos must travel, the interior goes meanwhile, and the rest after them.
void koshi_launch_overlapped(KoshiDomain *domain, int kernel, const KoshiDispatch *dispatch);

// ---- colours.c
void koshi_launch_colours(KoshiDomain *domain, int kernel, KoshiDispatch *dispatch); // on all the box

// Such a kernel trades its buffers after every step of a pass, and stores in their halos too.
static inline bool koshi_is_skewed(const KoshiKernel *kernel) {
    return kernel->least_tile[1] > 0;
}

// ---- cut.c
KoshiDispatch koshi_cut_box(const KoshiDomain *domain, const KoshiKernel *kernel, const KoshiBox *box);
KoshiDispatch koshi_cut_reduction(const KoshiDomain *domain, const int group[2], int64_t most_groups);

// ---- parts.c
typedef struct {
    int first[3], end[3];
} KoshiSubBox;

void koshi_launch_part(KoshiDomain *domain, int kernel, const KoshiDispatch *whole,
                       KoshiSubBox part);                     // once it is prepared
int64_t koshi_plan_sliding(KoshiDomain *domain, int padding); // gives the planes that it adds to the box
bool koshi_slides(const KoshiDomain *domain, const KoshiKernel *kernel);
void koshi_launch_sliding(KoshiDomain *domain, int kernel, const KoshiDispatch *dispatch);
KoshiBox koshi_box_of(const KoshiDomain *domain, const KoshiCopy *copy); // for a kernel that takes only that copy

// ---- initial.c
void koshi_initialise_box(KoshiDomain *domain, int kernel);
void *koshi_host_copy(KoshiDomain *domain, int field); // while an initial value is computed there

// ---- operations.c
// This takes cells of this rank's box, by their indices in the grid.
void koshi_copy_window(KoshiDomain *domain, int field, int element, const KoshiWindow *window, void *cells,
                       bool to_device);

// Where a cell of the grid lies in a field's buffer.
static inline int64_t koshi_place_in_box(const KoshiBox *box, int element, int64_t ix, int64_t iy, int64_t iz) {
    return box->first + element * box->volume + (iz - box->origin[2]) * box->plane + (iy - box->origin[1]) * box->row +
           ix - box->origin[0];
}

#endif
