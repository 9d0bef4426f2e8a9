// Watches for terms that underflow. A watch holds the arithmetic of a stencil, a ray, a particle, an initial value or a
// query, without its shifts. From it the host estimates how large each term gets anywhere on the grid, and in a sample
// of its cells, so kernels pay nothing.
#ifndef KOSHI_WATCH_H
#define KOSHI_WATCH_H

#include <stdbool.h>

struct KoshiRun;
struct KoshiState;

// The operands a, b and c are earlier terms, but where a comment says otherwise.
typedef enum {
    KOSHI_TERM_HOST,  // a: which of the watch's host values
    KOSHI_TERM_INDEX, // a: the axis; c: 1 if it is also taken in other cells
    KOSHI_TERM_FIELD, // a: the field; b: its element; c: the same
    KOSHI_TERM_SPAN,  // anything between its operands
    KOSHI_TERM_CHOICE,
    KOSHI_TERM_LESS,
    KOSHI_TERM_EQUAL,
    KOSHI_TERM_NOT,
    KOSHI_TERM_AND,
    KOSHI_TERM_OR,
    KOSHI_TERM_NEGATE,
    KOSHI_TERM_ABS,
    KOSHI_TERM_ADD,
    KOSHI_TERM_SUBTRACT,
    KOSHI_TERM_MULTIPLY,
    KOSHI_TERM_DIVIDE,
    KOSHI_TERM_MIN,
    KOSHI_TERM_MAX,
    KOSHI_TERM_POWER,
    KOSHI_TERM_EXP,
    KOSHI_TERM_SINE,   // any function that is like its argument near 0, and of order 1 elsewhere
    KOSHI_TERM_COSINE, // any other of order 1
    KOSHI_TERM_LOG,
} KoshiTermKind;

typedef struct {
    KoshiTermKind kind;
    bool in_f32;
    int a, b, c;
} KoshiTerm;

typedef enum { KOSHI_TO_HOST, KOSHI_INITIALISES, KOSHI_ASSIGNS } KoshiOutcomeKind;

// A term that leaves a kernel.
typedef struct {
    KoshiOutcomeKind kind;
    int term, field, element, site;
    bool is_internal; // only stencils, rays and initial values read the field
} KoshiOutcome;

// Whether an outcome is a cell's own, is summed or maximised over cells, or builds up along a ray or a history.
typedef enum { KOSHI_EACH_CELL, KOSHI_ALL_CELLS, KOSHI_ALONG_PATHS } KoshiWatchScope;

typedef struct {
    int index, value_count, term_count, outcome_count;
    KoshiWatchScope scope;
    void (*fill)(struct KoshiState *m, double *values);
    const KoshiTerm *terms;
    const KoshiOutcome *outcomes;
    int domain;
} KoshiWatch;

void koshi_watch(struct KoshiRun *run, const KoshiWatch *watch);   // after each call of what it describes
void koshi_watch_input(struct KoshiRun *run, int field, int site); // after a file is read into the field

// After a call that may have added 1 to an int field. The run stops before the field could overflow.
enum { KOSHI_MOST_COUNTS = 0x7fe00000 };
void koshi_watch_count(struct KoshiRun *run, int field, int site);

#endif
