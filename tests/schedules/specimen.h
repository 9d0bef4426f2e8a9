// A random stencil model, as a tree that can be printed for the compiler and evaluated without it.
#ifndef KOSHI_SPECIMEN_H
#define KOSHI_SPECIMEN_H

#include "support/support.h"

#include <stdbool.h>

enum { MOST_FIELDS = 5, MOST_ELEMENTS = 3, MOST_STENCILS = 3, MOST_CALLS = 4, MOST_SIZES = 3 };
enum { HIGHEST_INT = 7 }; // an int field holds 1 to this, so the zeros of padding are a bad index and a bad divisor

typedef enum {
    // Leaves
    TERM_NUMBER,
    TERM_HOST,
    TERM_COORDINATE,
    TERM_INDEX,
    TERM_CELLS,
    TERM_LOAD,
    TERM_RANDOM,
    // One operand
    TERM_SHIFT,
    TERM_NEGATE,
    TERM_NOT,
    TERM_FLOOR,
    TERM_WRAP,   // an int, brought into 1..HIGHEST_INT
    TERM_LOOKUP, // in a constant table, by such an int
    TERM_SERIES, // a fold long enough to be a loop
    TERM_SOFTEN,
    TERM_SIN,
    TERM_COS,
    TERM_TANH,
    TERM_BELL,
    TERM_LOG,
    TERM_ROOT,
    // Two
    TERM_ADD,
    TERM_SUBTRACT,
    TERM_MULTIPLY,
    TERM_DAMP, // a division
    TERM_QUOTIENT,
    TERM_MIN,
    TERM_MAX,
    TERM_ANGLE,
    TERM_POWER,
    TERM_LESS,
    TERM_AT_LEAST,
    TERM_EQUAL,
    TERM_DIFFERENT,
    TERM_AND,
    TERM_OR,
    // Three
    TERM_CHOICE,
    TERM_PICK,  // one of the last two, by the parity of the first
    TERM_BLEND, // one of nine mixtures of them: too many for a chain of selects
} TermKind;

// What the run block sets. `gain` changes within loops, `bias` only between them, and `knob` is a param.
typedef enum { HOST_T, HOST_DT, HOST_STEP, HOST_GAIN, HOST_BIAS, HOST_KNOB, HOST_VALUES } HostValue;

typedef struct Term {
    TermKind kind;
    const struct Term *args[3];
    double number;
    int which; // the axis, the field or the HostValue
    int element;
    bool primed;
    int offset[3];
} Term;

typedef enum { HOLDS_REAL, HOLDS_F32, HOLDS_F16, HOLDS_INT, HOLDS_BOOL } Holding;

typedef struct {
    const Term *at[MOST_ELEMENTS];
} Terms;

typedef struct {
    Holding holds;
    int elements; // 1 is a scalar
    Terms initial;
    Terms rules[6]; // x.low, x.high, y.low...
} SpecimenField;

typedef struct {
    int count;
    int fields[MOST_FIELDS];
    Terms values[MOST_FIELDS];
} SpecimenStencil;

// The run block is two loops with the same body, and a frame of every field after each.
typedef struct {
    int steps[2];
    int call_count, calls[MOST_CALLS];
    int prepare;        // a stencil called before each loop, or -1
    bool varies_gain;   // in every step
    bool varies_dt;     // likewise
    int interval;       // of an `every`, or 0
    bool every_frame;   // it writes a frame
    bool every_gauge;   // it records a gauge and a reduction
    const Term *sensed; // it sets `gain` from the mean of this; may be NULL
} SpecimenRun;

typedef struct {
    int seed;
    int dims;
    int size_count, sizes[MOST_SIZES][3]; // with several, `cells` is a param
    bool periodic[3];
    bool f64;
    bool initial_on_host;
    bool has_fluxes; // costly terms that are read at several offsets
    int field_count, stencil_count;
    SpecimenField fields[MOST_FIELDS];
    SpecimenStencil stencils[MOST_STENCILS];
    SpecimenRun run;
} Specimen;

typedef enum {
    FAMILY_ANY,
    FAMILY_SMALL, // few cells and steps, for a simulated device
    FAMILY_EXACT, // f64 and no random(), for the oracle
} Family;

// The same seed and family give the same model everywhere (generate.c).
const Specimen *specimen_new(int seed, Family family);
const Specimen *specimen_with_fluxes(int seed, Family family);

// The model's source, and a size as a value for `cells` (print.c). Every frame has the variable "state".
const char *specimen_text(const Specimen *specimen);
const char *specimen_declarations(const Specimen *specimen); // all but the run block
const char *specimen_cells(const Specimen *specimen, int size);

// Every frame's state, from the language's definition alone (oracle.c).
Numbers specimen_evaluate(const Specimen *specimen, int size);

#endif
