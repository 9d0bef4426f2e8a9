// The plain types that generated code, the runtime and its file formats share.
#ifndef KOSHI_TYPES_H
#define KOSHI_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Also the exit status of `koshi` and of generated programs.
typedef enum {
    KOSHI_OK = 0,
    KOSHI_MODEL_FAULT = 1, // the model, its data or its run
    KOSHI_USAGE_FAULT = 2,
    KOSHI_SYSTEM_FAULT = 3, // the device or the system
} KoshiStatus;

// In memory: bool, int32_t, int64_t, IEEE half, float, double, const char *.
typedef enum {
    KOSHI_BOOL,
    KOSHI_I32,
    KOSHI_I64,
    KOSHI_F16,
    KOSHI_F32,
    KOSHI_F64,
    KOSHI_STRING,

    // Only in the compiler
    KOSHI_MATERIAL, // the int64_t that numbers one
    KOSHI_VOID,
    KOSHI_RECORD,  // a struct or a vector
    KOSHI_POINTER, // to a struct
} KoshiType;

enum { KOSHI_MAX_RANK = 8 };

// A scalar (rank 0) or a nested array, with its last index fastest.
typedef struct {
    int rank;
    int64_t length[KOSHI_MAX_RANK];
} KoshiShape;

// Cell i of an axis is centred on from + (i + 0.5) * (to - from) / cells. Axes past `dims` have one cell.
typedef struct {
    int dims;
    int64_t cells[3];
    double from[3], to[3];
    bool geographic;   // x and y are degrees east and north
    const char *units; // of the other axes; may be NULL
    // What the files that were read say about x and y. Both may be NULL.
    const char *file_units; // where the grid has no units
    const struct KoshiMapping *mapping;
} KoshiGrid;

typedef enum { KOSHI_AS_STORED, KOSHI_POSITIVE_UP, KOSHI_POSITIVE_DOWN } KoshiPositive;

// The arguments of `read` in a field's initial value.
typedef struct {
    const char *path;
    const char *variable; // NULL: the file's only grid variable
    KoshiPositive positive;
    bool replace_missing;
    double missing;
    const char *units; // that the values are wanted in; NULL: the file's
    bool is_optional;  // only some cells use it, so a hole gives a NaN, and a place outside the file minus infinity
    bool averages;     // over each cell
} KoshiSource;

// The options of `plot`. Strings may be NULL.
typedef struct {
    const char *title;
    const char *label;   // beside the colour bar, or the vertical axis of a curve
    const char *colours; // a colour map's name; NULL chooses one from the data
    bool has_range;
    double range[2];
    bool outlines; // of a refined grid's blocks
    bool has_slice;
    double slice[2]; // of a 3D grid: the axis across it, and the place on that
} KoshiPlotStyle;

static inline int64_t koshi_shape_count(const KoshiShape *shape) {
    int64_t count = 1;
    for (int k = 0; k < shape->rank; k++)
        count *= shape->length[k];
    return count;
}

#endif
