// Parallel rays on an FPGA (Fujita et al. 2017): reader -> buffer -> an array of processing elements, with boundary
// elements on its faces -> buffer -> writer. The array's axes are the rays' own, so they always flow the same way.
//
// A launch *visits* one block of the grid. The directions of one class are a *job*. Each element takes in its tile of
// cells with a job's first direction, and gives out their sums with the last.
//
// No call can block for ever. Every branch and link holds all that a job's cells, or one direction, put in it. So the
// kernels could run one at a time in the order of the flow, a direction each. And with blocking calls, a network that
// can finish in one order finishes in any.
#ifndef KOSHI_ARRAY_H
#define KOSHI_ARRAY_H

#include "fpga/design.h"
#include "ray/sweep.h"

// Words that go down one channel, the trunk, between a buffer and the reader or the writer. The buffer deals them out
// to branches, or gathers them in. On an axis where the stream has one unit, every branch gets every word.
typedef struct {
    const char *name;
    const Record *record;
    int units[3], tile[3];
    Channel *trunk;
    Channel *branches;  // to or from the processing elements or, for rays, the boundary elements
    List *also;         // more arrays of branches
    int axis;           // of the face, for rays
    const Table *table; // whose values these are, if any
} Stream;

// What channels carry, whatever the array's shape. A ray may have no state, and need nothing of a cell or the host.
typedef struct {
    Record *ray, *cell, *given; // may be NULL
    Record *sums, *report;
    const Symbol *peaks, *fault; // the members of a report; `fault` may be NULL
} Messages;

typedef struct {
    Program *program;
    const Ray *ray;
    RayCode code;
    const List *cell_values; // the variables that stand for them in the code
    Uniforms *uniforms;
    List *tables; // by index, which each element holds whole
    Messages messages;
    int faces; // the axes on which rays pass between elements

    int units[3], tile[3];
    Design *design;
    Stream *visits, *given, *scales, *jobs, *cells, *segments, *arriving[3];
    List *table_streams;
    Channel *links[3], *inlet_visits[3], *outlet_visits[3];
    Stream *ending_visits, *ending_jobs, *departing[3], *sums, *reports;
} Array;

static inline int product_of(const int parts[3]) {
    return parts[0] * parts[1] * parts[2];
}

static inline int stream_words(const Stream *stream) {
    return product_of(stream->units) * product_of(stream->tile);
}

static inline Expr *address_of(const Symbol *variable) {
    return ir_address(ir_symbol(variable));
}

// ---- array_layout.c

enum { LINK_DIRECTIONS = 2 }; // how many directions a link between two elements holds

Array *array_new(Program *program, const Ray *ray, RayCode code, const List *cell_values, Uniforms *uniforms);
void lay_out_array(Array *array);           // makes its design's channels, for its present shape
int rays_ahead(const Array *array);         // the directions whose rays a buffer holds
int segments_ahead(const Array *array);     // the directions whose segments a buffer holds
List *arriving_streams(const Array *array); // of a direction's turn
List *departing_streams(const Array *array);
int turn_ticks(const List *streams);

Area element_area(const Array *array);
Area boundary_area(const Array *array);
Area buffer_area(const Array *array, bool gathers);
Area end_area(const Array *array, bool writes);
Area array_area(const Array *array); // all of it

// ---- array_time.c

typedef struct Forecast Forecast;
Forecast *forecast_new(const Array *array); // of a sweep of the likely grid
double forecast_crossings(const Forecast *forecast);
double forecast_cycles(const Forecast *forecast, const Array *array);
double forecast_least_cycles(const Forecast *forecast, const Array *array); // a lower bound, which is quick to find

// ---- array_ends.c

Kernel *build_feed(Array *array); // builds the reader and its buffer, and gives the reader
void build_drain(Array *array);   // the other buffer and the writer

// ---- array_elements.c

// Does the grid go on before the block on this axis? And after it?
Expr *rays_arrive(const Symbol *visit, int axis);
Expr *rays_depart(const Array *array, const Symbol *visit, int axis);
void build_boundaries(Array *array, bool are_outlets);
void build_elements(Array *array);

#endif
