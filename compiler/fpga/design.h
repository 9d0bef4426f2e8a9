// What FPGA designs are made of: kernels of one work-item, joined by channels, on a board of limited size.
#ifndef KOSHI_DESIGN_H
#define KOSHI_DESIGN_H

#include "kernel/builder.h"

enum { LAUNCH_CLOCKS = 5000 }; // the 0.02 ms that Fujita et al. 2017 measured
enum { SHALLOW_CHANNEL = 8 };  // words: enough to let two pipelines stall apart for a moment

// What a channel carries: a structure of the design's own, a step's uniforms, or else the type that `name` spells.
typedef struct {
    const char *name;
    List *members; // Symbol
    const Uniforms *uniforms;
    int bits;
} Record;

// So many of an array's channels go from one kernel to another.
typedef struct {
    const Kernel *writer, *reader;
    int count;
} Link;

// One channel, or an array of them.
typedef struct {
    const char *name;
    const Record *record;
    KoshiShape shape;
    int depth;
    List *links; // as check_design finds them
} Channel;

// Kernels that run together. The host starts the first kernel and waits for the last.
typedef struct Design {
    const char *name;
    bool autorun;
    List *kernels, *records, *channels;

    // The prediction for the likely grid: a launch takes `cycles`, and does `work` of this `unit`.
    double cycles, work;
    const char *unit, *launch;
    bool loops; // the model's own code has a loop, which the prediction takes no clocks for
} Design;

// ---- channel.c

Design *design_new(Program *program, const char *name);
Record *record_new(Design *design, const char *name);
Record *record_of_type(const char *name, int bits);
Record *record_of_scalar(Type type);
Record *record_of_uniforms(const Uniforms *uniforms);
const Symbol *record_add(Record *record, const char *name, Type type, KoshiShape shape);
Channel *channel_new(Design *design, const char *name, const Record *record, KoshiShape shape, int depth);

// A kernel that the host launches, with arguments.
Builder *task_begin(Program *program, const char *name, const char *purpose, Uniforms *uniforms);
// An array of kernels without arguments: autorun, if the design is. Each does one launch's work and ends.
Builder *stage_begin(Program *program, const Design *design, const char *name, const char *purpose, const int units[3]);
Expr *stage_unit(int axis);                           // the unit's index, which is a constant in each
Kernel *design_add(Design *design, Builder *builder); // ends the kernel; add them in order, with no other between

Symbol *declare_record(List *block, const char *name, const Record *record);
Symbol *declare_memory(List *block, const char *name, const Record *record, int words); // on chip, and not zeroed
const Symbol *member_of(const Symbol *variable, const Symbol *member);
Expr *int_member(const Symbol *variable, const char *name); // of a struct that the helpers declare
Expr *int_vector(Expr **parts);                             // an int3
Expr *int_triple(const int parts[3]);
// These calls block. `index` is an int, an array of them, or NULL for a lone channel.
void channel_send(List *block, const Channel *channel, Expr *index, const Symbol *variable);
void channel_receive(List *block, const Channel *channel, Expr *index, const Symbol *variable);
Symbol *channel_receive_new(List *block, const Channel *channel, Expr *index, const char *name); // declares it
void channel_fence(List *block); // keeps earlier calls before later calls

// Gives the body, and sets `index` to the counter. A single turn needs no loop.
List *unrolled_loop(List *block, const char *counter, int count, Expr **index);
// A loop that must start an iteration in every clock, which check_design holds to the rules for that. Its `copies`,
// if set, are the least number of iterations between a write to memory and a use of it.
Stmt *pipelined_loop(List *block, const char *counter, Expr *count);

// ---- graph.c

// NULL, or what is wrong with the design's channels or its pipelined loops.
const char *check_design(Design *design);

// ---- area.c: all estimates

Area area_plus(Area a, Area b, double times); // a + b * times
Area area_of_code(Expr *code);
// The clocks on the code's longest path from the symbols in `sources`, or from anything if that is NULL.
int clocks_of_code(Expr *code, const List *sources);
Area area_of_memory(int bits, int64_t words);
Area area_of_channel(const Channel *channel);
Area area_of_ports(int count, int bits);           // to global memory, with the kernel that has them
Area area_of_kernel(const Kernel *kernel);         // all its units
Area area_of_halo_kernels(const Program *program); // the runtime's, for ranks and periodic axes
Area area_of_program(const Program *program);      // so far, with the board's own support

// ---- board.c

const Board *board_named(const char *name); // NULL if it is unknown; a NULL name gives the default
List *board_names(void);
bool area_fits(Area area, Area room);
double area_fullness(Area area, Area room); // in the scarcest part
// The cost of a design when no design fits its share of the board. It depends almost on size alone.
double cost_when_cramped(const Program *program, Area area, double cycles);
// What the next design may take by default: its share of what is left.
Area share_of_board(const Program *program);
bool board_is_crowded(const Program *program); // past what default designs may fill
bool board_overflows(const Program *program);
const char *area_text(Area area, Area whole);
void check_board(Program *program); // refuses a program that can't fit, and checks each design

#endif
