// What the host tells a ray's kernels. Parallel rays have three axes of their own, each counted in the direction of
// travel: through the layers, along a row, and across the rows.
enum { KOSHI_PHASES = 3 };          // a layer's first segment of each direction, their second, and the rest
enum { KOSHI_SEGMENTS_AHEAD = 64 }; // that a kernel may prefetch, even beyond the last

// The bits of a segment's code.
enum {
    KOSHI_ENTERS = 1,      // << axis; through the layers, only at the first
    KOSHI_LEAVES = 1 << 3, // << axis; through the layers, only at the last
    KOSHI_NEXT_LAYER = 1 << 6,
    KOSHI_PLACE_SHIFT =
        8, // above that: its direction in the bundle times the places of one, plus the rays' offset there
};

// Directions that share their axes, and so can be swept together.
typedef struct {
    long first_cell, stride[3]; // in the staged values and the totals
    int extent[3];
    int side[3]; // of the grid, that rays enter by
    int open;    // the bits of a code for the axes that are not periodic
    int first_start, first_direction;
    int shared; // those bits of `open` at which another rank's box lies, and not a side of the grid
} KoshiBundle;

// A launch of an FPGA's array: one block of the grid, for directions that all see the grid with this extent.
typedef struct {
    int extent[3], corner[3];
    int jobs, directions;
} KoshiVisit;

// Those of them that enter by the same sides, for one layer of the array's elements.
typedef struct {
    int side[3];
    int first, directions; // among the visit's
    int segments;          // that each element runs
} KoshiJob;

typedef struct {
    long starts, segments, entries, directions; // where they lie in the pattern, which the bundles begin; in bytes
    long offsets;                   // the same: where each segment's rays come from other ranks, and go to them
    long volume;                    // between one staged value or total of a cell and the next
    int cells[3], origin[3];        // of this rank's box
    int grid[3];                    // the cells of all ranks
    int open;                       // a bit for each of the grid's axes that is not periodic
    int turned;                     // is there a second copy of the cells, with y fastest, for sweeps along x?
    int count;                      // of the bundles; or of the rays, from an origin or relayed
    int places;                     // for one direction's rays, in a tile or among the rows
    int spread;                     // a pilot has only every so-many-th ray
    int first_bundle, diagonal;     // of the tiles of this launch; -1 for all diagonals
    int tiles[2];                   // the most that any plane has, along a row and across
    int edge_row, edge_bank;        // the lengths of one scalar along an edge, and of all that one launch leaves
    int pitch, rows_at_once;        // of a core's copies of rows
    long scratch;                   // reals that a core has for them
    long jobs;                      // of this visit, in the pattern
    long arriving[3], departing[3]; // where the rays at its faces lie in the states
    KoshiVisit visit;
    int surveys; // does the finishing kernel only take the totals into the values so far?
} KoshiSweep;

// A ray that the plain kernel follows from box to box. Reals come after it: the distance flown, and its state.
typedef struct {
    int which;   // its bundle, or its place in the fan; -1 once it has ended
    int number;  // of its last segment; -1 at its start
    int cell[3]; // of the grid, that it comes to next
    int at[3];   // that cell on its bundle's axes or, from an origin, the planes passed
} KoshiRelayed;

// After the peak of each deposit come these.
enum {
    KOSHI_HIDDEN,        // may a total of 0 hide deposits, that were below the scale's unit or cancelled?
    KOSHI_DARK_CELLS,    // has any cell a value of 0?
    KOSHI_FAINT_CELLS,   // or one with too few digits?
    KOSHI_TAKEN,         // the bundles that cores have taken
    KOSHI_CROSSINGS_LOW, // of rays from an origin
    KOSHI_CROSSINGS_HIGH,
    KOSHI_COUNTERS
};

// The rows of the scales, each with a real for each deposit. Faint cells are swept again, in passes at finer scales.
enum {
    KOSHI_SCALE,
    KOSHI_QUANTUM,   // its inverse
    KOSHI_FAINT,     // a value below this has too few digits in this pass
    KOSHI_WAS_FAINT, // the same for the pass before; 0 in the first
    KOSHI_DOUBT,     // the most by which a value of the pass before can be wrong
    KOSHI_SCALE_ROWS
};

// The reals that the pattern has for a ray from an origin.
enum {
    KOSHI_FAN_DIRECTION = 0,
    KOSHI_FAN_CELL = 3,
    KOSHI_FAN_FIRST = 6,
    KOSHI_FAN_STEP = 9,
    KOSHI_FAN_ORIGIN = 12,
    KOSHI_FAN_WEIGHT = 15,
    KOSHI_FAN_REALS
};
