// Stencils on an FPGA (Tanida et al. 2012, Zohouri et al. 2018). A reader streams overlapped blocks of the grid down a
// chain of stages, a time step each, to a writer. A stage keeps what it will read again in shift registers.
#ifndef KOSHI_CHAIN_H
#define KOSHI_CHAIN_H

#include "fpga/design.h"
#include "stencil/schedules.h"

// What passes from stage to stage for each cell: a field, or the value of a table along an axis.
typedef struct {
    const Field *field;
    Expr *table;
    const Stage *input, *output; // of a field; either may be NULL
    Type type;
    int width; // values in a word: one, if they are the same along a row
    const Symbol *member;
} Signal;

// The latest values of one element of a stage, or of a table.
typedef struct {
    const void *source;
    int element, width;
    Type type;
    List *taps; // Tap
    int length;
    Symbol *symbol;
} ShiftRegister;

typedef struct {
    int age; // how many values its first lane lies behind the newest word's first lane
} Tap;

typedef struct {
    const Domain *grid;
    Pass *step;
    int steps, lanes;
    int size[3];  // of a block with its margins; 0 along the last axis, which is streamed whole
    Reach margin; // the cells that the steps use up
    int lag;      // of a stage's output behind its input, in words
    List *signals, *windows;
    List *tables; // by index, which each stage holds whole
    bool faults, loops;
} Chain;

static inline int signal_elements(const Signal *signal) {
    return signal->field ? field_elements(signal->field) : 1;
}

// ---- chain_fit.c

// Fills in the options left open, so that the chain is the fastest that fits in its share of the board.
double fit_chain(const Program *program, const Region *region, Schedule *schedule);
ShiftRegister *chain_window(const Chain *chain, const void *source, int element); // NULL if nothing reads it
int chain_age(const Chain *chain, int reader_lag, const Stage *source, const int offset[3]);
Area chain_stage_area(const Chain *chain);
Area chain_end_area(const Chain *chain, bool writer);
double chain_cycles(const Program *program, const Chain *chain); // of a pass over the likely grid

#endif
