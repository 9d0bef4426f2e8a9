// Where heavy terms feed one another, as the stages of a Runge-Kutta method do, the rims of a tile would outgrow it. So
// some terms go in scratch fields, at which fission then cuts the step. A kernel computes such a field in a rim round
// its box too, which gives it ghost cells.
#include "stencil/shared.h"

#include <math.h>

enum {
    TRIP_COST = 6, // of storing and loading a byte, in operations
    MOST_STAGES = 100,
};

// The work of a kernel of the stages from `first` up to `end`, for one cell of a typical tile.
static double piece_cost(const Pass *pass, int first, int end) {
    static const int tiles[3][3] = {{512, 1, 1}, {32, 12, 1}, {16, 8, 4}};
    const int *tile = tiles[pass->grid->dims - 1];
    Reach last = ((const Stage *)list_at(pass->stages, end - 1))->need;
    double cost = 0;
    for (int k = first; k < end; k++) {
        const Stage *stage = list_at(pass->stages, k);
        double work = stage->update->operations;
        for (int axis = 0; axis < 3; axis++) {
            int rim = stage->need.low[axis] + stage->need.high[axis] - last.low[axis] - last.high[axis];
            work *= 1 + (double)MAX(rim, 0) / tile[axis];
        }
        cost += work;
    }
    return cost;
}

// Can a later kernel compute the term again, from the fields in the same cell?
static bool is_recomputed(const Stage *source, const Expr *load) {
    EACH (Expr, own, source->update->loads)
        if (holds_terms(own->ref) || is_shifted(own))
            return false;
    return !is_shifted(load);
}

static bool crosses(const Pass *pass, const Stage *stage, const Expr *load, int cut) {
    return holds_terms(load->ref) && list_find(pass->stages, stage_source(stage, load)) < cut;
}

// The stages of terms that lie before the cut, and are read after it.
static List *crossing(const Pass *pass, int cut) {
    List *crossers = list_new();
    for (int k = cut; k < list_length(pass->stages); k++) {
        const Stage *stage = list_at(pass->stages, k);
        EACH (Expr, load, stage->update->loads)
            if (crosses(pass, stage, load, cut) && !is_recomputed(stage_source(stage, load), load))
                list_add_once(crossers, stage_source(stage, load));
    }
    return crossers;
}

// Finds the cheapest cuts by dynamic programming. Gives, for each stage, the first stage of its kernel.
static const int *find_cuts(const Pass *pass) {
    int count = list_length(pass->stages), *before = NEW_ARRAY(int, count + 1);
    double *least = NEW_ARRAY(double, count + 1);
    for (int end = 1; end <= count; end++) {
        least[end] = INFINITY;
        for (int first = 0; first < end; first++) {
            double cost = least[first] + piece_cost(pass, first, end);
            before[end] = cost < least[end] ? first : before[end];
            least[end] = fmin(least[end], cost);
        }
        EACH (Stage, stage, crossing(pass, end))
            least[end] += TRIP_COST * field_cell_bytes(stage->field);
    }
    int *firsts = NEW_ARRAY(int, count);
    for (int end = count; end > 0; end = before[end])
        for (int k = before[end]; k < end; k++)
            firsts[k] = before[end];
    return firsts;
}

typedef struct {
    const Pass *pass;
    const Stage *stage;
    int first; // of its kernel
    Map *scratch_for;
} Reader;

static Expr *read_scratch(Rewriter *rewriter, Expr *expr) {
    const Reader *reader = rewriter->data;
    if (expr->op != OP_LOAD || !holds_terms(expr->ref))
        return NULL;
    const Field *scratch = map_get(reader->scratch_for, expr->ref);
    if (scratch)
        return field_load(scratch, (int)expr->integer, expr->offset, true);
    return crosses(reader->pass, reader->stage, expr, reader->first)
               ? stage_source(reader->stage, expr)->update->code.values->args[expr->integer]
               : expr;
}

static const Field *scratch_field(const Stage *stage, int index) {
    Field *scratch = arena_copy(stage->field, sizeof *scratch);
    scratch->name = text_format("%s_scratch", scratch->name);
    scratch->role = FIELD_TEMPORARY;
    scratch->assigned = scratch->unsteady = true;
    scratch->rim = stage->ghosts;
    scratch->index = index;
    return scratch;
}

const List *with_scratch_fields(const List *updates) {
    const Pass *pass = pass_new(((const Update *)list_last(updates))->field->domain, updates, 1);
    int count = list_length(pass->stages), index = ((const Field *)list_at(pass->fields, 0))->index;
    if (count != list_length(updates) || count > MOST_STAGES)
        return NULL;
    const int *firsts = find_cuts(pass);
    Map *scratch_for = map_new();
    for (int k = 1; k < count; k++)
        EACH (Stage, stage, firsts[k] == k ? crossing(pass, k) : NULL)
            map_put(scratch_for, stage->field, scratch_field(stage, --index));
    List *stored = list_new();
    for (int k = 0; k < count && g_hash_table_size(scratch_for); k++) {
        const Stage *stage = list_at(pass->stages, k);
        const Update *update = stage->update;
        const Field *scratch = map_get(scratch_for, update->field);
        Rewriter rewriter = {read_scratch, &(Reader){pass, stage, firsts[k], scratch_for}, .exact = true};
        CellCode code = {ir_rewrite(&rewriter, update->code.values), ir_rewrite(&rewriter, update->code.fault)};
        list_add(stored, update_new(scratch ? scratch : update->field, update->stencil, update->starts_call, code));
    }
    return list_length(stored) ? stored : NULL;
}

void add_scratch_fields(Program *program, const List *updates) {
    EACH (Update, update, updates)
        if (is_scratch(update->field)) {
            ((Field *)update->field)->index = list_length(program->fields);
            list_add(program->fields, update->field);
        }
}
