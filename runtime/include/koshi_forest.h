// The tables that tell a kernel of a refined grid's blocks. The host writes them after each regrid.
#ifndef KOSHI_NEAR
#define KOSHI_NEAR 27 // with fewer axes, a row is cut short after 3 or 9
#endif

// A box of cells, within a block or within a child's part of one.
typedef struct {
    unsigned char first[3], end[3];
} KoshiPart;

// A block: a leaf of this rank, or one that its halos are read or made from.
typedef struct {
    unsigned char level, leaf;
    KoshiPart needed;
    int origin[3];        // among the level's cells
    int near[KOSHI_NEAR]; // the pool's slots of the blocks around it, with x fastest, and its own in the middle
} KoshiNode;

// Between a child and its part of its parent.
typedef struct {
    int source, destination; // a node and a slot
    unsigned char corner[3]; // of that part
    KoshiPart needed;        // in the parent's cells, from there
} KoshiTransfer;

// A side of a leaf where the level changes.
typedef struct {
    int node, side;
    int finer[4]; // the faces across it, or -1 if the coarser level is there
} KoshiFace;

// A leaf that touches finer ones.
typedef struct {
    int node;
    int faces[6]; // or -1
} KoshiMatch;

// A leaf at a level's edge, which has both gone several steps ahead into a spare slot and been stepped singly.
typedef struct {
    int slot, spare;
    unsigned corners; // a bit for each that touches the edge, numbered as children are
} KoshiJoin;

// A sequence is many small launches, which one kernel makes. It starts with these, and ends with their values.
typedef struct {
    int first_group, end_group; // among those of the sequence
    int groups_before;          // that must have ended before it starts
    int first[2], count[2];     // two ranges of rows
    int position;               // as in KoshiWork
    short copies, uniforms;     // places in the sequence: of a byte for each argument, and of the uniforms of level 0
    short index, first_step;    // the index is its kernel's
} KoshiSequenced;

enum { KOSHI_SEQUENCE_GROUP = 128 };

// Cells of a block that travel between ranks. A message has box after box, and in each, field after field.
typedef struct {
    long before;    // the room that the table's earlier boxes take, in cells
    int rank, node; // the other rank, and the block in the tree
    int slot;
    unsigned char piece, level;
    KoshiPart part;
} KoshiBlockBox;

// So that every field's values start aligned.
#define KOSHI_PADDED_CELLS(cells) (((cells) + 7) / 8 * 8)

typedef struct {
    int width, elements, volume, copies; // of a slot: bytes a value, values a cell, and so on
    unsigned present;
} KoshiPoolShape;

typedef struct {
    int first_row, first_level, end_level;
    int cell_bytes, bytes_before; // of a cell: in all the fields that travel, and in those before this one
    int packs;
} KoshiBlockPacking;

// A leaf's refinement tags are for the levels from one below its own. Each is a mask of the blocks near it that should
// have it.
enum { KOSHI_TAG_WORDS = 4 };
