// The tables that tell a kernel of a refined grid's blocks. The host writes them after each regrid.
#ifndef KOSHI_NEAR
#define KOSHI_NEAR 27 // with fewer axes, a row is cut short after 3 or 9
#endif

// A box of cells, within a block or within a child's part of one.
typedef struct {
    unsigned char first[3], end[3];
} KoshiPart;

// A block: a leaf, or one beside a leaf that holds its halo.
typedef struct {
    unsigned char level, leaf;
    KoshiPart needed;
    int origin[3];        // among the level's cells
    int near[KOSHI_NEAR]; // the pool's slots of the blocks around it, with x fastest, and its own in the middle
} KoshiNode;

// Between a child and its part of its parent.
typedef struct {
    int giver, taker;        // a node and a slot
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

// A leaf's wishes are for the levels from one below its own. Each is a mask of the blocks near it that should have it.
enum { KOSHI_WISHES = 4 };
