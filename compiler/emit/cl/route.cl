// The order in which cells go down a chain: block after block, each row by row, in words of `lanes` cells.
// Blocks overlap by the margins that the chain's steps use up.
typedef struct {
    int lanes;
    int3 size, low, own; // of a block, of its low margins, and of what is left within the margins
    int3 extent, end;    // of the box, and with the high margins
    long words;
} KoshiRoute;

// A size of 0 takes in the whole axis, which then needs no margin at a wall.
KOSHI_INLINE void koshi_plan_route(KoshiRoute *route, KoshiBox box, int lanes, int3 size, int3 low, int3 high,
                                   bool periodic) {
    const int3 extent = (int3)(box.extent[0], box.extent[1], box.extent[2]);
    const int3 origin = (int3)(box.origin[0], box.origin[1], box.origin[2]);
    const int3 walled = periodic ? (int3)0 : size == 0;
    low = select(low, (int3)0, walled && origin == 0);
    high = select(high, (int3)0, walled && origin + extent == (int3)(box.cells[0], box.cells[1], box.cells[2]));
    const int3 whole = (int3)((extent.x + lanes - 1) & -lanes, extent.yz) + low + high;
    route->lanes = lanes;
    route->size = select(size, whole, size == 0);
    route->low = low;
    route->own = route->size - low - high;
    route->extent = extent;
    route->end = extent + high;
    const int3 blocks = select((extent - 1) / max(size - low - high, 1) + 1, (int3)1, size == 0);
    const long3 cells = convert_long3(blocks) * convert_long3(route->size);
    route->words = cells.x / lanes * cells.y * cells.z;
}

// A word on the route. It is kept by counting, as a division would not fit in a clock.
typedef struct {
    int3 corner, within; // the first cell that its block owns, and its place in the block
} KoshiCursor;

KOSHI_INLINE void koshi_move(KoshiCursor *cursor, const KoshiRoute *route, bool moves) {
    const int3 next = cursor->within + (int3)(route->lanes, 1, 1), beyond = cursor->corner + route->own;
    const bool row = moves && next.x == route->size.x, plane = row && next.y == route->size.y;
    const bool block = plane && next.z == route->size.z;
    const bool across = block && beyond.x >= route->extent.x, layer = across && beyond.y >= route->extent.y;
    cursor->within.x = row ? 0 : moves ? next.x : cursor->within.x;
    cursor->within.y = plane ? 0 : row ? next.y : cursor->within.y;
    cursor->within.z = block ? 0 : plane ? next.z : cursor->within.z;
    cursor->corner.x = across ? 0 : block ? beyond.x : cursor->corner.x;
    cursor->corner.y = layer ? 0 : across ? beyond.y : cursor->corner.y;
    cursor->corner.z = layer ? beyond.z : cursor->corner.z;
}

// The index in the box of the word's first cell.
KOSHI_INLINE int koshi_index_at(const KoshiCursor *cursor, const KoshiRoute *route, int axis) {
    const int3 index = cursor->corner + cursor->within - route->low;
    return axis == 0 ? index.x : axis == 1 ? index.y : index.z;
}

KOSHI_INLINE bool koshi_is_needed(const KoshiCursor *cursor, const KoshiRoute *route) {
    return all(cursor->corner + cursor->within - route->low < route->end);
}

// Does the block give the result for the cell in this lane?
KOSHI_INLINE bool koshi_is_own(const KoshiCursor *cursor, const KoshiRoute *route, int lane) {
    const int3 place = cursor->within + (int3)(lane, 0, 0) - route->low;
    return all(place >= 0 && place < route->own && cursor->corner + place < route->extent);
}
