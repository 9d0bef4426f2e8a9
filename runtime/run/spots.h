// Underflow in only some cells. It is sought at spots: a bounded number of cells that are spread over the grid,
// or that hold the extremes of initial values.
#ifndef KOSHI_SPOTS_H
#define KOSHI_SPOTS_H

#include "run/estimate.h"

// An inspection idles the device. Speed matters on a grid of more cells than this, so there they are small and rare.
enum { KOSHI_SMALL_GRID = 1 << 17 };

// ---- spots.c

// One element of a field. The arrays go by spot.
typedef struct {
    double *values, *peaks; // at the last reading, and the largest size at any
    double *vanished;       // 0, or the value that was assigned, if 0 was stored in its place
    double *stated;         // 0, or an initial value that the model gives as a number, and so is no tail
    double *whole;          // on a small grid, this rank's cells, once a neighbour of a spot is wanted
    bool has_whole;         // as of the last reading
} KoshiSpotValues;

typedef struct {
    int count, room;  // on this rank
    int spread;       // the first so many are evenly spread, and the rest are extremes
    int64_t stride;   // from one to the next in a field's buffer, on a uniform grid
    KoshiCell *cells; // `leaf` is negative if this rank has no such cell
    KoshiSpotValues **fields;
    bool is_large; // this rank's part of a uniform grid
    bool has_news; // a value has vanished, which the watches that read it may not have seen
} KoshiSpots;

void koshi_place_spots(KoshiDomain *domain, KoshiSpots *spots); // before they are read, since a mesh may have changed
KoshiSpotValues *koshi_spot_values(KoshiDomain *domain, KoshiSpots *spots, int field, int element);
void koshi_read_spots(KoshiDomain *domain, KoshiSpots *spots, int field, int element);
// The value in the next cell along an axis, by a step of 1 or -1. It is the spot's own if this rank has none there.
double koshi_value_beside(KoshiDomain *domain, KoshiSpots *spots, int spot, const KoshiTerm *field, int axis, int step);

// ---- extremes.c

// An extreme is added only if it differs from the field's values at all spots by more than the factor `unlike`.
void koshi_add_extreme_spots(KoshiDomain *domain, KoshiSpots *spots, int field, int element, double unlike);

// ---- inspect.c

typedef enum { KOSHI_IN_A_REGION, KOSHI_IN_A_TAIL, KOSHI_FADING_OUT } KoshiSetting;

typedef struct {
    double loss, culprit, size;
    int spot;
} KoshiWitness;

// What the spots have shown of one outcome.
typedef struct {
    double peak;
    KoshiWitness largest; // the largest loss
    KoshiWitness gravest; // the largest outside tails, which counts against its own cell's result too
} KoshiFindings;

// Sizes of a field over the spots. Their bits order as they do.
typedef struct {
    double height, has_faded;
} KoshiSurvey;

typedef struct {
    int term, least;    // the second is the spot where the field is least
    KoshiBounds around; // the spot in hand
} KoshiFieldTerm;

// Is the term a choice among host values, as k = melted ? 1e-30 : 1e-10 is?
static inline bool koshi_is_switch(const KoshiWatch *watch, int k) {
    const KoshiTerm *terms = watch->terms, *term = &terms[k];
    return term->kind == KOSHI_TERM_CHOICE &&
           (terms[term->b].kind == KOSHI_TERM_HOST || terms[term->b].kind == KOSHI_TERM_CHOICE) &&
           (terms[term->c].kind == KOSHI_TERM_HOST || terms[term->c].kind == KOSHI_TERM_CHOICE);
}

typedef struct {
    const KoshiWatch *watch;
    const double *values;  // from the host
    const double *heights; // by term: of a field, the size of the first values that it had other than 0
    KoshiEstimate *terms;  // these two are room to work in, by term
    KoshiSetting *settings;
    KoshiFindings *findings; // by outcome
    KoshiSurvey *surveys;    // these two are room to work in, for each term that is a field
    KoshiFieldTerm *fields;
} KoshiInspection;

void koshi_inspect(KoshiDomain *domain, KoshiSpots *spots, KoshiInspection inspection); // collective
// The size of a term whose loss matters in some cell of this rank, or 0.
double koshi_culprit_at_spots(KoshiDomain *domain, KoshiSpots *spots, const KoshiOutcome *outcome,
                              KoshiFindings findings);

#endif
