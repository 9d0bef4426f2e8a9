// The grid block, and the names that it defines.
#include "check/checker.h"
#include "ir/algebra.h"

const char *const grid_names[] = {"x",  "y",  "z",  "ix",       "iy",      "iz",   "nx",    "ny", "nz",
                                  "dx", "dy", "dz", "position", "spacing", "dims", "level", NULL};

enum { CELLS, FROM, TO, PERIODIC, LIKE, UNITS, KEYS };
static const char *const keys[] = {"cells", "from", "to", "periodic", "like", "units", NULL};

static Expr *check_key(Checker *checker, const Node *node, Type type, KoshiShape shape, const char *key) {
    Expr *value = conform(checker, node->span, check_expression(checker, node), type, shape, text_format("'%s'", key));
    if (value && (value->varies & ~(unsigned)VARIES_PARAM))
        return fail(checker, node->span, "the grid may depend only on consts and params");
    return value;
}

static Expr *runtime_value(const Domain *grid, const char *name, Member member, int axis) {
    Symbol *symbol = symbol_in_state(name, SYMBOL_PARAM, member, axis);
    symbol->whole = member_named(symbol->whole->whole, grid_member(grid), KOSHI_RECORD, -1);
    return ir_symbol(symbol);
}

// `like` is a path, or a path and the name of one of the file's maps.
static bool take_like(Checker *checker, Domain *grid, const Node *node) {
    Expr *value = check_expression(checker, node);
    bool has_name = value && ir_is_array(value);
    value = value ? check_key(checker, node, KOSHI_STRING, (KoshiShape){has_name, {2}}, "like") : NULL;
    grid->like = as_path(checker, node->span, value && has_name ? value->args[0] : value);
    grid->like_name = value && has_name ? value->args[1] : NULL;
    return grid->like;
}

// The file may be another when the program runs; only the number of its axes is fixed here.
static bool take_file_cells(Checker *checker, Domain *grid, const Node *node) {
    if (!take_like(checker, grid, node))
        return false;
    Expr *path = constant(checker, node->span, likely_value(grid->like), "this path");
    Expr *name = grid->like_name ? constant(checker, node->span, likely_value(grid->like_name), "this name") : NULL;
    if (!path || (grid->like_name && !name))
        return false;
    KoshiError error;
    KoshiGrid found;
    KoshiRaster *raster = koshi_raster_open_cells(path->ref, name ? name->ref : NULL, &error);
    bool known = raster && koshi_raster_grid(raster, NULL, &found, &error);
    if (raster)
        koshi_raster_close(raster);
    if (!known)
        return fail(checker, node->span, "%s", error.text);
    grid->dims = found.dims;
    for (int axis = 0; axis < grid->dims; axis++) {
        grid->cells[axis] = runtime_value(grid, grid_names[6 + axis], GRID_CELLS, axis);
        grid->from[axis] = runtime_value(grid, "from", GRID_FROM, axis);
        grid->to[axis] = runtime_value(grid, "to", GRID_TO, axis);
        grid->likely_size[axis] = found.cells[axis];
    }
    return true;
}

static bool take_cells(Checker *checker, Domain *grid, const Node *const values[KEYS]) {
    Expr *cells = check_expression(checker, values[CELLS]);
    if (cells && (ir_shape(cells).rank != 1 || cells->count > 3))
        return fail(checker, values[CELLS]->span, "'cells' must be an array of 1 to 3 ints, but this is %s",
                    describe(cells));
    if (!cells)
        return false;
    KoshiShape shape = ir_shape(cells);
    cells = check_key(checker, values[CELLS], TYPE_INT, shape, "cells");
    Expr *from = check_key(checker, values[FROM], TYPE_REAL, shape, "from");
    Expr *to = check_key(checker, values[TO], TYPE_REAL, shape, "to");
    if (!cells || !from || !to)
        return false;
    grid->dims = cells->count;
    for (int axis = 0; axis < grid->dims; axis++) {
        grid->cells[axis] = cells->args[axis];
        grid->from[axis] = from->args[axis];
        grid->to[axis] = to->args[axis];
        const Expr *likely = likely_value(cells->args[axis]);
        grid->likely_size[axis] = likely->op == OP_CONST ? MAX(likely->integer, 1) : 256;
        if (grid->cells[axis]->op == OP_CONST && likely->integer < 1)
            return fail(checker, values[CELLS]->span, "the %s axis needs at least one cell", axis_names[axis]);
        if (ir_is(is_below(grid->from[axis], grid->to[axis]), false))
            return fail(checker, values[TO]->span, "'to' must lie above 'from' on the %s axis", axis_names[axis]);
    }
    return true;
}

static bool take_extent(Checker *checker, Domain *grid, const Node *const values[KEYS]) {
    for (int key = CELLS; key <= TO; key++) {
        if (values[LIKE] && values[key])
            return fail(checker, values[key]->span, "'like' takes the cells from a file, so '%s' can't be given too",
                        keys[key]);
        if (!values[LIKE] && !values[key])
            return fail(checker, grid->span, "the grid lacks '%s'", keys[key]);
    }
    return values[LIKE] ? take_file_cells(checker, grid, values[LIKE]) : take_cells(checker, grid, values);
}

bool check_grid(Checker *checker, Global *global) {
    const Node *values[KEYS] = {0};
    Domain *place = global->grid ? global->grid : &checker->model->grid;
    Domain grid = {checker->refine ? DOMAIN_FOREST : DOMAIN_BOX, place->index, .span = global->node->text_span,
                   .name = place->name, .likely_size = {1, 1, 1}};
    if (grid.name && checker->refine)
        return fail(checker, grid.span, "a model with a refine block has only its unnamed grid");
    if (!collect_keys(checker, global->node, keys, values, NULL) || !take_extent(checker, &grid, values))
        return false;
    if (values[PERIODIC]) {
        Expr *periodic = check_key(checker, values[PERIODIC], KOSHI_BOOL, (KoshiShape){1, {grid.dims}}, "periodic");
        if (!constant(checker, values[PERIODIC]->span, periodic, "'periodic'"))
            return false;
        for (int axis = 0; axis < grid.dims; axis++)
            grid.periodic[axis] = periodic->args[axis]->integer;
    }
    if (values[UNITS])
        grid.units = check_key(checker, values[UNITS], KOSHI_STRING, (KoshiShape){0}, "units");
    for (int axis = 0; checker->model->refinement && axis < grid.dims; axis++)
        grid.cells[axis] = cells_at_level(checker->model->refinement, grid.cells[axis]);
    *place = grid;
    return true;
}

bool need_grid(Checker *checker, Span span) {
    int named = grid_here(checker)->index;
    Global *grid = named ? list_at(checker->named_grids, named - 1) : checker->grid;
    if (!grid)
        return fail(
            checker, span,
            list_length(checker->named_grids)
                ? "this needs the unnamed grid, and the model has none; 'on' puts a field or a stencil on a named one"
                : "this needs a grid, and the model has none");
    if (grid->progress == CHECKING)
        return fail(checker, span, "the grid is defined in terms of itself: this use closes a cycle");
    return check_global(checker, grid);
}

bool is_grid_name(const char *name) {
    return g_strv_contains(grid_names, name);
}

static Expr *coordinate(const Domain *grid, int axis) {
    Expr *centre = plus(widen(ir_index(axis), TYPE_REAL), ir_real(0.5));
    return ir_named(plus(grid->from[axis], times(centre, grid_spacing(grid, axis))), axis_names[axis]);
}

static Expr *on_each_axis(const Domain *grid, Expr *(*value)(const Domain *, int)) {
    Expr *values[3];
    for (int axis = 0; axis < grid->dims; axis++)
        values[axis] = value(grid, axis);
    return ir_array(grid->dims, values);
}

Expr *grid_name(Checker *checker, const Node *node) {
    if (!need_grid(checker, node->span))
        return NULL;
    const Domain *grid = grid_here(checker);
    const char *name = node->text;
    if (text_equal(name, "dims"))
        return ir_int(grid->dims);
    if (text_equal(name, "level")) {
        checker->cell_values++;
        return checker->model->refinement ? ir_symbol(checker->model->refinement->level) : ir_int(0);
    }
    if (strlen(name) > 2)
        return on_each_axis(grid, text_equal(name, "position") ? coordinate : grid_spacing);
    int axis = name[strlen(name) - 1] - 'x';
    if (axis >= grid->dims)
        return fail(checker, node->span, "there is no '%s' on a grid with %d %s", name, grid->dims,
                    grid->dims > 1 ? "axes" : "axis");
    switch (name[0]) {
    case 'i': return for_particles(checker) ? particle_cell(checker, node->span, NULL)->args[axis] : ir_index(axis);
    case 'n': return grid->cells[axis];
    case 'd': return grid_spacing(grid, axis);
    default: return coordinate(grid, axis);
    }
}
