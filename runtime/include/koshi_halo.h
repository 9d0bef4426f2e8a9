// A box of cells that one rank sends to another for its halo. A message holds each field's boxes in turn.
typedef struct {
    long first;                        // where its first cell lies, from the box's
    long message_first, message_cells; // the cells of all earlier messages, and of its own
    long before;                       // those of its message's earlier boxes
    int count[3], unused;
} KoshiHaloBox;
