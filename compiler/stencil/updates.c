// Rounds a region's assignments, and gives them as updates: with every shared term computed at each use, and in forms
// that keep some of the terms as stages.
#include "kernel/overflow.h"
#include "stencil/schedules.h"
#include "stencil/shared.h"

// What a term must save to be kept, in each form of a region.
static const int least_savings[STAGED_FORMS] = {0, 20};

typedef struct {
    Program *program;
    Uniforms *uniforms;
    Span span;
} Rounder;

// A stencil's assignments, rounded. They read its terms, and have no boundary cases yet if there are any.
typedef struct {
    const Stencil *stencil;
    List *codes; // the values of each assignment, with their fault
    List *terms;
    Walls walls;
} RoundedStencil;

// Terms that are computed together, as the elements of one field.
typedef struct {
    Field field;
    List *terms, *values;
    bool is_placed;
} TermStage;

typedef struct {
    const RoundedStencil *rounded;
    int least_saving; // of a term that is kept
    List *stages, *updates;
    Map *copies;     // a field's element in its own cell -> the term that extends it beyond the walls
    Rewriter keeper; // which reads each term from its stage, or else computes it
} Staging;

static Expr *round_whole(Rewriter *rewriter, Expr *values) {
    const Rounder *rounder = rewriter->data;
    return split_values(rounder->program, rounder->uniforms, values, rounder->program->model->real, ROUNDING_FUSED,
                        rounder->span);
}

static Rewriter *rounding(Program *program, Uniforms *uniforms, Span span) {
    return NEW(Rewriter, .visit = round_whole, .data = NEW(Rounder, program, uniforms, span));
}

// Terms that are computed together are rounded together, so that what they have in common stays so.
static void round_terms(Rewriter *rounding, const List *terms) {
    Map *done = map_new();
    EACH (SharedTerm, first, terms) {
        List *together = list_new(), *values = list_new();
        int saving = 0;
        EACH (SharedTerm, term, map_get(done, first) ? NULL : terms)
            if (!map_get(done, term) && are_computed_together(first, term)) {
                map_put(done, term, term);
                list_add(together, term);
                list_add(values, term->value);
                saving = MAX(saving, term->saving);
            }
        const Expr *rounded = list_length(values) ? ir_rewrite(rounding, ir_array_of(values)) : NULL;
        for (int k = 0; rounded && k < rounded->count; k++) {
            SharedTerm *term = list_at(together, k);
            term->value = rounded->args[k];
            term->saving = saving;
        }
    }
}

// The stencil's code in terms of its shared terms, or NULL. It can't report a fault that only a boundary rule has.
static Expr *code_with_terms(Program *program, const Stencil *stencil, const List *ruled, List *terms) {
    List *codes = list_new();
    EACH (Assignment, assignment, stencil->assignments) {
        Expr *ruled_fault = ((Expr *)list_at(ruled, list_length(codes)))->args[1];
        Expr *fault = ir_is(ruled_fault, 0) ? ruled_fault : cell_fault(program, assignment->written, assignment->span);
        if (list_length(ir_find(fault, OP_SITE)) != list_length(ir_find(ruled_fault, OP_SITE)))
            return NULL;
        list_add(codes, IR_ARRAY(assignment->written, fault));
    }
    return find_shared_terms(program, stencil, ir_array_of(codes), terms);
}

static RoundedStencil *round_stencil(Program *program, const Region *region, const Stencil *stencil) {
    List *ruled = list_new(), *terms = list_new();
    Reach reach = {0};
    EACH (Assignment, assignment, stencil->assignments) {
        list_add(ruled, IR_ARRAY(assignment->values, cell_fault(program, assignment->values, assignment->span)));
        reach = reach_union(reach, reach_of(assignment->written));
    }
    Expr *shared = code_with_terms(program, stencil, ruled, terms);
    Walls walls = {region->over, stencil->assignments, .rounding = rounding(program, region->uniforms, stencil->span)};
    for (int axis = 0; axis < 3; axis++)
        walls.depth[axis] = MAX(reach.low[axis], reach.high[axis]);
    List *codes = list_new();
    EACH (Assignment, assignment, stencil->assignments) {
        int k = list_length(codes);
        Expr *code = shared ? with_edge_tests(region->over, shared->args[k]) : list_at(ruled, k);
        list_add(codes, ir_rewrite(rounding(program, region->uniforms, assignment->span), code));
    }
    if (shared)
        round_terms(walls.rounding, terms);
    return NEW(RoundedStencil, stencil, codes, shared ? terms : NULL, walls);
}

static const char *stage_noun(const SharedTerm *term) {
    char *noun = text_format("%s", term->field.name);
    for (size_t end = strlen(noun); end > 1 && (g_ascii_isdigit(noun[end - 1]) || noun[end - 1] == '_'); end--)
        noun[end - 1] = 0;
    return noun;
}

static Expr *read_from_stage(Staging *staging, SharedTerm *term, const Expr *load) {
    TermStage *stage = NULL;
    EACH (TermStage, other, staging->stages)
        stage = are_computed_together(list_at(other->terms, 0), term) ? other : stage;
    if (!stage) {
        Field field = {stage_noun(term),
                       .role = FIELD_SHARED,
                       .type = load->type,
                       .storage = load->type,
                       .domain = staging->rounded->walls.grid,
                       .index = -1 - list_length(staging->stages)};
        list_add(staging->stages, stage = NEW(TermStage, field, list_new(), list_new(), false));
    }
    if (list_add_once(stage->terms, term) && !term->saving && !text_equal(stage_noun(term), stage->field.name))
        stage->field.name = "inputs"; // It holds copies of several fields.
    return field_load(&stage->field, list_find(stage->terms, term), load->offset, true);
}

static Expr *keep_or_compute(Rewriter *rewriter, Expr *expr) {
    Staging *staging = rewriter->data;
    SharedTerm *term = term_read_by(expr);
    if (!term)
        return NULL;
    return term->saving >= staging->least_saving ? read_from_stage(staging, term, expr)
                                                 : ir_shift_exactly(ir_rewrite(rewriter, term->value), expr->offset);
}

static bool is_pointwise(const SharedTerm *term) {
    return !term->width[0] && !term->width[1] && !term->width[2];
}

static bool is_read_by_a_first_stage(const RoundedStencil *rounded, const Expr *load) {
    EACH (SharedTerm, term, rounded->terms)
        EACH (Expr, own, is_pointwise(term) ? ir_find(term->value, OP_LOAD) : NULL)
            if (own->ref == load->ref && own->primed == load->primed)
                return true;
    return false;
}

// Later stages read fields from the first, which has their ghost cells. So they have no boundary cases, and a schedule
// need not hold the fields too.
static Expr *read_copy(Rewriter *rewriter, Expr *expr) {
    Staging *staging = rewriter->data;
    if (expr->op != OP_LOAD || holds_terms(expr->ref))
        return NULL;
    if (!has_ghost_cells(&staging->rounded->walls) && !is_read_by_a_first_stage(staging->rounded, expr))
        return expr;
    Expr *own = ir_shift_exactly(expr, (int[]){-expr->offset[0], -expr->offset[1], -expr->offset[2]});
    if (!map_get(staging->copies, own))
        map_put(staging->copies, own,
                NEW(SharedTerm, {.name = expr->field->name}, own,
                    .after = assignments_needed(staging->rounded->stencil, own)));
    return read_from_stage(staging, map_get(staging->copies, own), expr);
}

// A term's value may bring more terms into any stage.
static void fill_stages(Staging *staging) {
    Rewriter copying = {.visit = read_copy, .data = staging, .exact = true};
    for (bool grew = true; grew;) {
        grew = false;
        EACH (TermStage, stage, staging->stages)
            for (; list_length(stage->values) < list_length(stage->terms); grew = true) {
                const SharedTerm *term = list_at(stage->terms, list_length(stage->values));
                Expr *value = ir_rewrite(&staging->keeper, term->value);
                list_add(stage->values, is_pointwise(term) ? value : ir_rewrite(&copying, value));
            }
    }
}

static void add_update(Staging *staging, const Field *field, CellCode code);

static void add_stage(Staging *staging, TermStage *stage) {
    const Walls *walls = &staging->rounded->walls;
    Expr *values = ir_array_of(stage->values);
    stage->is_placed = true;
    stage->field.shape = (KoshiShape){values->count > 1, {values->count}};
    if (has_ghost_cells(walls) && is_pointwise(list_at(stage->terms, 0)))
        values = with_ghost_cells(walls, values);
    add_update(staging, &stage->field, (CellCode){values, ir_i32(0)});
}

// A stage comes as late as it can, which is after any assignment that it reads.
static void add_update(Staging *staging, const Field *field, CellCode code) {
    EACH (Expr, load, list_length(staging->stages) ? ir_find(with_fault(code), OP_LOAD) : NULL)
        if (load->field->role == FIELD_SHARED && !((const TermStage *)load->ref)->is_placed)
            add_stage(staging, (TermStage *)load->ref);
    list_add(staging->updates, update_new(field, staging->rounded->stencil, !list_length(staging->updates), code));
}

static List *updates_keeping(const RoundedStencil *rounded, int least_saving) {
    Staging staging = {rounded, least_saving, list_new(), list_new(), .copies = map_new()};
    staging.keeper = (Rewriter){.visit = keep_or_compute, .data = &staging, .exact = true};
    const Walls *walls = &rounded->walls;
    List *codes = list_new();
    EACH (Expr, code, rounded->codes)
        list_add(codes, rounded->terms ? lower_rounded_boundaries(walls->grid, ir_rewrite(&staging.keeper, code),
                                                                  walls->assigned, walls->rounding)
                                       : code);
    fill_stages(&staging);
    for (int k = 0; k < list_length(codes); k++) {
        const Assignment *assignment = list_at(rounded->stencil->assignments, k);
        const Expr *code = list_at(codes, k);
        add_update(&staging, assignment->field,
                   stored_in(assignment->field, (CellCode){code->args[0], code->args[1]}, assignment->span));
    }
    return staging.updates;
}

static bool can_keep_terms(const RoundedStencil *rounded) {
    List *values = list_new();
    EACH (SharedTerm, term, rounded->terms)
        list_add(values, term->value);
    return rounded->terms && (!has_ghost_cells(&rounded->walls) || can_make_ghosts(ir_array_of(values)));
}

static int count_values(const List *updates) {
    int count = 0;
    EACH (Update, update, updates)
        count += update->code.values->count;
    return count;
}

// Gives each update the stages of terms that come just before it.
static void add_staged_forms(const RoundedStencil *rounded, const List *updates) {
    const List *earlier = updates;
    for (int form = 0; form < STAGED_FORMS; form++) {
        const List *staged = updates_keeping(rounded, least_savings[form]);
        bool is_new = count_values(staged) != count_values(updates) && count_values(staged) != count_values(earlier);
        List *run = list_new();
        int assigned = 0;
        EACH (Update, update, is_new ? staged : NULL) {
            list_add(run, update);
            if (!holds_terms(update->field)) {
                ((Update *)list_at(updates, assigned++))->staged[form] = run;
                run = list_new();
            }
        }
        earlier = staged;
    }
}

void lower_updates(Program *program, Region *region) {
    List *all = list_new();
    region->uniforms = uniforms_new(region->name);
    EACH (Stencil, stencil, region->stencils) {
        const RoundedStencil *rounded = round_stencil(program, region, stencil);
        const List *updates = updates_keeping(rounded, INT_MAX);
        if (region->over->kind == DOMAIN_BOX && program->target.kind != TARGET_FPGA && can_keep_terms(rounded))
            add_staged_forms(rounded, updates);
        list_extend(all, updates);
    }
    region->updates = all;
}

bool keeps_terms(const List *updates) {
    EACH (Update, update, updates)
        if (holds_terms(update->field) || is_scratch(update->field))
            return true;
    return false;
}

const List *in_staged_form(const List *updates, int form) {
    List *staged = list_new();
    bool is_new = false;
    EACH (Update, update, updates) {
        const List *run = update->staged[form] ? update->staged[form] : update->staged[0];
        list_extend(staged, run ? run : list_of_one(update));
        is_new |= update->staged[form] != NULL;
    }
    return is_new ? staged : NULL;
}
