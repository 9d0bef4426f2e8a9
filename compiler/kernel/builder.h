// What every schedule builds a kernel with: its arguments, the box, and cell code placed at a position.
#ifndef KOSHI_BUILDER_H
#define KOSHI_BUILDER_H

#include "ir/label.h"
#include "kernel/split.h"

typedef struct {
    Program *program;
    const Domain *grid;
    Kernel *kernel;
    List *head, *body;           // the head takes definitions as they turn out to be needed
    Expr *origin[3], *extent[3]; // of the box or, on a refined grid, of the block
    Expr *sides[SIDES];          // as grid_side gives them, once they are defined
    Expr *fault;                 // the variable that collects this work-item's faults, once there is one
    int table_room;              // bytes of local memory for copies of tables, which the head fills
    Map *local_tables;
    Map *totals;     // an element of a reduction -> what this work-item keeps of it
    Map *given;      // in a superstep: a Uniform -> its value, and a SuperstepCall -> the pointer to its uniforms
    bool wraps_rows; // every load beyond the end of a row goes to its other end

    // On a refined grid, of the block
    Expr *level, *table_origin[3];
} Builder;

// A cell as a kernel finds it. Indices count from the box's first cell.
typedef struct Place {
    Builder *builder;
    Expr *index[3];
    Expr *address;                                              // its offset in a field
    Expr *step;                                                 // within the pass
    bool interior;                                              // no wall is within reach
    Expr *(*load)(const struct Place *place, const Expr *load); // gives the field's register type
    const void *data;
    bool clear_row; // no wall but one along x is within reach
} Place;

Builder *kernel_begin(Program *program, const char *name, const char *purpose, Uniforms *uniforms);
Kernel *kernel_end(Builder *builder);

Expr *kernel_id(HelperId function, int dimension); // such as HELPER_LOCAL_ID
Expr *grid_side(Builder *builder, int side);       // the first index inside a low side, or beyond a high one
Symbol *kernel_argument(Builder *builder, Argument wanted, const char *name, Type type); // added if the kernel lacks it
Symbol *buffer_argument(Builder *builder, int index, KoshiAccess access, const char *name, Type type);
Symbol *table_argument(Builder *builder, const Table *table);
Symbol *faults_argument(Builder *builder);
void uniforms_argument(Builder *builder);
Symbol *field_argument(Builder *builder, const Field *field, bool next, KoshiAccess access);
Expr *copies_argument(Builder *builder, const Symbol *pool, const char *name); // which follows that argument

// Notes that the kernel needs true values this far beyond the box, short of a wall, or merely touches memory there.
KoshiAccess kernel_needs(Builder *builder, Reach reach);
void kernel_touches(Builder *builder, Reach reach);

Expr *cell_address(Builder *builder, Expr *const index[3]);
Expr *offset_address(Expr *address, const int offset[3], int element);
Expr *element_at_indices(const Symbol *array, int count, Expr **indices);
Expr *within(Expr *index, Expr *first, Expr *end);

Type register_type(const Field *field); // f16 is held as the float that it rounds to
Expr *rounded_for(const Field *field, Expr *values);
Expr *convert(Type type, Expr *value);

// The load of a ghost cell has the three indices of the cell that it reflects, and then its reach on each axis.
static inline bool is_reflected(const Expr *load) {
    return load->count == 6;
}

Expr *place_code(const Place *place, Expr *code);
Expr *load_from_memory(const Place *place, const Expr *load);
void place_fault(const Place *place, List *block, Expr *fault, Expr *counts);
void report_fault(Builder *builder, List *block); // the faults placed so far; kernel_end reports the rest
Expr *interior_of(Expr *code);                    // with every OP_NEAR false

#endif
