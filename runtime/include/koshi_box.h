// The first two arguments of every kernel.
typedef struct {
    long first;              // where cell (0, 0, 0) of the box lies in a field's buffer
    long row, plane, volume; // the strides along y, along z and between a cell's elements
    long slide[2];      // how much further on the present and the next copy lie, of a field that is updated in place
    int origin[3];      // of the box, in the grid
    int extent[3];      // of the box, without its padding
    int cells[3];       // of the whole grid
    int table_first[3]; // where cell 0 of the box lies in a table along each axis
} KoshiBox;

typedef struct {
    long result;             // where a query's results go, or a superstep's slot lies, in bytes
    int first[3], stride[3]; // of the cells to sample
    int count[3];            // of the cells to sample, or of the pieces that the box is cut into
    int size[3];             // of a piece
    int first_step;          // a short pass skips the steps before this one
    int position;            // of this launch among the queries, for reporting a fault
} KoshiWork;
