// Splits the host program into host steps and regions, and gives every cell expression its kernel.
#include "forest/forest.h"
#include "kernel/overflow.h"
#include "plan/reroll.h"
#include "stencil/schedules.h"

enum { MANY_STEPS = 1 << 20 };

static bool needs_fields(const Stmt *stmt) {
    return stmt->kind == STMT_QUERY ||
           (stmt->kind == STMT_OUTPUT && ((const Output *)stmt->ref)->kind != OUTPUT_RECORD) ||
           stmt->kind == STMT_REGION || stmt->kind == STMT_STENCIL || stmt->kind == STMT_BATCHES ||
           stmt->kind == STMT_SWEEP || stmt->kind == STMT_REGRID || stmt->kind == STMT_SAVE || stmt->kind == STMT_LOAD;
}

static bool any_needs_fields(const List *block) {
    List *all = stmt_all(block);
    EACH (Stmt, stmt, all)
        if (needs_fields(stmt))
            return true;
    return false;
}

// How many times in a row the loop is likely to call the region, before something else needs the fields.
static int likely_steps(const Stmt *loop, const Stmt *call) {
    int64_t steps =
        loop->kind == STMT_ADVANCE && !loop->timed && loop->value->op == OP_CONST ? loop->value->integer : MANY_STEPS;
    if (loop->kind == STMT_BATCHES)
        return 1;
    if (loop->kind == STMT_FOR && loop->value->op == OP_CONST && loop->limit->op == OP_CONST)
        steps = (int64_t)fmin(loop->limit->high - loop->value->low, MANY_STEPS);
    EACH (Stmt, stmt, loop->body)
        if (stmt != call && (needs_fields(stmt) || (stmt_is_loop(stmt) && any_needs_fields(stmt->body))))
            return 1;
    EACH (Stmt, stmt, loop->otherwise) {
        if (stmt->kind == STMT_EVERY && !stmt->timed && stmt->value->op == OP_CONST && any_needs_fields(stmt->body))
            steps = MIN(steps, stmt->value->integer);
    }
    return (int)CLAMP(steps, 1, MANY_STEPS);
}

static bool same_stencils(const List *a, const List *b) {
    return list_length(a) == list_length(b) && memcmp(a->pdata, b->pdata, sizeof(void *) * a->len) == 0;
}

static Region *find_region(List *regions, List *stencils) {
    EACH (Region, region, regions)
        if (same_stencils(region->stencils, stencils))
            return region;
    List *names = list_new();
    EACH (Stencil, stencil, stencils)
        list_add(names, stencil->name);
    Region *region = NEW(Region, .name = text_join(names, "_"), .index = -1, .stencils = stencils, .likely_steps = 1,
                         .kernels = list_new());
    list_add(regions, region);
    return region;
}

// A stencil that draws random numbers counts its calls on the host, so it can be in a region only once. On a refined
// grid, calls are joined only where they make one step.
static bool can_join(const Model *model, const Stmt *run, const Stmt *call) {
    enum { MOST_CALLS = 16 };
    const Stencil *stencil = call->ref;
    if (!run || model->refinement)
        return run && call->hint == HINT_SAME_STEP;
    return list_length(run->ref) < MOST_CALLS && !(list_length(stencil->prelude) && list_find(run->ref, stencil) >= 0);
}

static void note_reassignments(const Region *region) {
    List *assigned = list_new();
    EACH (Stencil, stencil, region->stencils)
        EACH (Assignment, assignment, stencil->assignments)
            assignment->field->reassigned |= !list_add_once(assigned, assignment->field);
}

// Replaces each longest run of stencil calls by one call of a region.
static void form_regions(const Model *model, List *regions, List *block, const Stmt *loop, bool direct) {
    List *formed = list_new();
    Stmt *run = NULL;
    EACH (Stmt, stmt, block) {
        if (stmt->kind != STMT_STENCIL || !can_join(model, run, stmt)) {
            run = stmt->kind == STMT_STENCIL ? NEW(Stmt, STMT_REGION, stmt->span, .value = stmt->value,
                                                   .limit = stmt->limit, .ref = list_new(), .timed = stmt->timed)
                                             : NULL;
            list_add(formed, run ? run : stmt);
        }
        if (run)
            list_add(run->ref, stmt->ref);
    }
    g_ptr_array_set_size(block, 0);
    g_ptr_array_extend(block, formed, NULL, NULL);
    EACH (Stmt, stmt, block) {
        if (stmt->body)
            form_regions(model, regions, stmt->body, stmt_is_loop(stmt) ? stmt : loop, stmt_is_loop(stmt));
        if (stmt->otherwise)
            form_regions(model, regions, stmt->otherwise, stmt_is_loop(stmt) ? stmt : loop, false);
        if (stmt->kind != STMT_REGION)
            continue;
        Region *region = stmt->ref = find_region(regions, stmt->ref);
        region->repeated |= loop != NULL;
        region->subcycled |= stmt->timed;
        region->likely_steps = MAX(region->likely_steps, direct && loop ? likely_steps(loop, stmt) : 1);
        if (model->refinement)
            note_reassignments(region);
    }
}

static Region *region_of(List *regions, const Stencil *stencil) {
    List *alone = list_new();
    list_add(alone, stencil);
    return find_region(regions, alone);
}

// Appends the calls that do a region: its own or, if it is not worth fusing, its stencils' one by one.
static void call_region(Program *program, List *regions, Stmt call, List *block) {
    Region *region = call.ref;
    if (region->index < 0 && !region->divided && plan_region(program, region)) {
        region->index = list_length(program->regions);
        list_add(program->regions, region);
    }
    region->divided = region->index < 0;
    EACH (Stencil, stencil, region->stencils) {
        if (!region->divided) {
            g_ptr_array_extend(block, stencil->prelude, NULL, NULL);
            continue;
        }
        Region *part = region_of(regions, stencil);
        part->repeated |= region->repeated;
        call_region(program, regions, (Stmt){STMT_REGION, .ref = part}, block);
    }
    if (!region->divided)
        stmt_add(block, call);
}

static void plan_query(Program *program, Query *query) {
    static const char *const verbs[] = {"sum", "min", "max", "gauge", "sample"};
    if (query->kernel)
        return;
    query->index = list_length(program->queries);
    query->type = query->values->type == TYPE_REAL  ? program->model->real
                  : query->values->type == TYPE_INT ? KOSHI_I32
                                                    : KOSHI_BOOL;
    list_add(program->queries, query);
    EACH (Query, earlier, program->queries)
        if (earlier->kernel && earlier->kind == query->kind && earlier->values == query->values) {
            query->kernel = earlier->kernel;
            return;
        }
    List *loads = ir_find(query->values, OP_LOAD);
    const char *name =
        text_format("%s_of_%s", verbs[query->kind],
                    list_length(loads) ? ((const Field *)((Expr *)list_at(loads, 0))->ref)->name : "cells");
    const char *purpose = text_format("%s %s", verbs[query->kind], query->text);
    if (program->model->refinement) {
        query->kernel = build_query_on_leaves(program, name, purpose, query);
        return;
    }
    Builder *builder = kernel_begin(program, name, purpose, uniforms_new(name));
    query->kernel = build_query(builder, query,
                                split_cell(program, builder->kernel->uniforms, query->values, program->model->real,
                                           ROUNDING_FUSED, query->span));
}

static void plan_initial_value(Program *program, Assignment *initial) {
    const Field *field = initial->field;
    const char *name = text_format("initial_%s", field->name);
    Builder *builder =
        kernel_begin(program, name, text_format("the initial value of %s", field->name), uniforms_new(name));
    bool doubles_are_dear = !program->target.fp64 || program->target.kind == TARGET_FPGA;
    if (!initial->values->constant &&
        (program->wanted.initial ? program->wanted.initial == ON_HOST : doubles_are_dear)) {
        initial->kernel = build_on_host(builder, field, initial->values);
        return;
    }
    // A constant is rounded here, which needs no doubles and finds one that the field can't hold.
    Type real = initial->values->constant ? register_type(field) : TYPE_REAL;
    CellCode code = split_cell(program, builder->kernel->uniforms, initial->values,
                               type_is_real(real) ? real : TYPE_REAL, ROUNDING_AS_WRITTEN, initial->span);
    initial->kernel = build_plain(builder, field, false, stored_in(field, code, initial->span));
}

static void plan_block(Program *program, List *regions, List *block) {
    List *planned = list_new();
    EACH (Stmt, stmt, block) {
        if (stmt->kind == STMT_REGION)
            call_region(program, regions, *stmt, planned);
        else
            list_add(planned, stmt);
        if (stmt->kind == STMT_INITIALISE)
            (program->model->refinement ? plan_initial_blocks : plan_initial_value)(program, stmt->ref);
        if (stmt->kind == STMT_QUERY)
            plan_query(program, stmt->ref);
        if (stmt->kind == STMT_BATCHES)
            plan_particles(program, stmt->ref);
        EACH (OutputItem, item, stmt->kind == STMT_OUTPUT ? ((Output *)stmt->ref)->items : NULL)
            if (item->cells)
                plan_query(program, item->cells);
        plan_block(program, regions, stmt->body);
        plan_block(program, regions, stmt->otherwise);
    }
    if (block) {
        g_ptr_array_set_size(block, 0);
        g_ptr_array_extend(block, planned, NULL, NULL);
    }
}

static int count_readers(const List *start, const Field *field) {
    int readers = 0;
    EACH (Stmt, stmt, start) {
        Expr *values = stmt->kind == STMT_INITIALISE ? ((Assignment *)stmt->ref)->values
                       : stmt->kind == STMT_QUERY    ? ((Query *)stmt->ref)->values
                                                     : NULL;
        readers += values && list_find(ir_nodes(values), field_load(field, 0, NULL, false)) >= 0;
    }
    return readers;
}

// A field that is just what a file gives is read straight into its own buffer.
static void read_in_place(Model *model) {
    List *all = stmt_all(model->start);
    EACH (Stmt, stmt, all) {
        const Assignment *initial = stmt->kind == STMT_INITIALISE ? stmt->ref : NULL;
        const Expr *value = initial && initial->values->count == 1 ? initial->values->args[0] : NULL;
        Field *samples = value && value->op == OP_LOAD ? (Field *)value->ref : NULL;
        if (!samples || samples->role != FIELD_SAMPLES || count_readers(all, samples) > 1)
            continue;
        EACH (Stmt, read, all)
            if (read->kind == STMT_READ && ((Input *)read->ref)->field == samples)
                ((Input *)read->ref)->field = initial->field;
        g_ptr_array_remove(model->start, stmt);
        g_ptr_array_remove(model->fields, samples);
    }
    for (int k = 0; k < list_length(model->fields); k++)
        ((Field *)list_at(model->fields, k))->index = k;
}

static void expect_calls(const Model *model, Region *region) {
    region->on_demand |= region->index < 0 && model->run;
    if (!model->run) {
        region->repeated = true;
        region->likely_steps = MANY_STEPS;
    }
}

// The C interface can call any stencil. One that the run block never calls by itself gets plain kernels, unless there
// is no run block to say what matters.
static void plan_interface(Program *program, List *regions) {
    const Model *model = program->model;
    EACH (Stencil, stencil, model->stencils) {
        List *block = model->refinement ? map_get(model->refinement->interface_calls, stencil) : NULL;
        if (block)
            form_regions(model, regions, block, NULL, false);
        else
            block = stmt_alone(NEW(Stmt, STMT_REGION, .ref = region_of(regions, stencil), .timed = true));
        List *all = stmt_all(block);
        EACH (Stmt, call, all)
            if (call->kind == STMT_REGION)
                expect_calls(model, call->ref);
        plan_block(program, regions, block);
        list_add(program->calls, block);
    }
    EACH (Ray, ray, program->model->rays) {
        list_add(program->calls, list_new());
        stmt_add(list_last(program->calls), (Stmt){STMT_SWEEP, ray->span, .ref = ray});
    }
}

// Designs grow to fill what is left of the board, so the kernels of fixed size come first.
static void plan_before_designs(Program *program, List *regions) {
    const Model *model = program->model;
    List *all = stmt_all(model->run);
    EACH (Stmt, stmt, all) {
        if (stmt->kind == STMT_QUERY)
            plan_query(program, stmt->ref);
        EACH (OutputItem, item, stmt->kind == STMT_OUTPUT ? ((Output *)stmt->ref)->items : NULL)
            if (item->cells)
                plan_query(program, item->cells);
    }
    int called = list_length(regions);
    program->designs_to_come = list_length(model->rays) + (model->run ? called : list_length(model->stencils));
    EACH (Stencil, stencil, model->run ? model->stencils : NULL) {
        Region *region = region_of(regions, stencil);
        region->on_demand = list_find(regions, region) >= called;
        if (region->on_demand)
            call_region(program, regions, (Stmt){STMT_REGION, .ref = region}, list_new());
    }
}

static bool suits_fpga(const Model *model, Diagnostics *diagnostics) {
    const char *instead = "use --target gpu or --target cpu";
    if (model->refinement)
        diagnose_error(diagnostics, model->refinement->span,
                       "the fpga target needs a uniform grid; remove this block, or %s", instead);
    List *all = stmt_all(model->run);
    EACH (Stmt, stmt, all)
        if (stmt->kind == STMT_BATCHES)
            diagnose_error(diagnostics, stmt->span, "the fpga target has stencils and rays, but no particles; %s",
                           instead);
    return diagnostics_status(diagnostics) == KOSHI_OK;
}

static Schedule wanted_of_stencils(const Model *model, Schedule wanted, Diagnostics *diagnostics) {
    bool for_uniform = wanted.kind > SCHEDULE_PLAIN && wanted.kind < SCHEDULE_BLOCKS;
    if (model->refinement && for_uniform)
        diagnose(diagnostics, SEVERITY_WARNING, model->refinement->span,
                 text_format("--schedule %s is for a uniform grid, so this one runs as 'blocks'",
                             schedule_text(&wanted, model->grid.dims)));
    bool unsuited =
        wanted.kind >= SCHEDULE_REFILL || (model->refinement ? for_uniform : wanted.kind == SCHEDULE_BLOCKS);
    return unsuited ? (Schedule){.initial = wanted.initial} : wanted;
}

Program *plan_model(Model *model, Target target, Schedule wanted, Map *tuned, Diagnostics *diagnostics) {
    Program *program = NEW(Program, model, target, wanted, diagnostics, .kernels = list_new(), .regions = list_new(),
                           .queries = list_new(), .tables = list_new(), .calls = list_new(), .table_for = map_new(),
                           .asked = wanted, .tuned = tuned, .tunables = list_new(), .transports = list_new(),
                           .sweeps = list_new(), .designs = list_new(), .anchored = list_new());
    if (target.kind == TARGET_FPGA && !suits_fpga(model, diagnostics))
        return NULL;
    program->wanted = wanted_of_stencils(model, wanted, diagnostics);
    List *regions = list_new();
    EACH (Field, field, model->run ? NULL : model->fields)
        field->unsteady = field->assigned;
    EACH (Field, field, model->refinement && !target.fp64 ? model->fields : NULL)
        field->storage = field->role == FIELD_SAMPLES ? KOSHI_F32 : field->storage;
    if (!model->refinement)
        read_in_place(model);
    if (model->run)
        form_regions(model, regions, model->run, NULL, false);
    plan_block(program, regions, model->start);
    if (target.kind == TARGET_FPGA)
        plan_before_designs(program, regions);
    EACH (Ray, ray, model->rays)
        plan_ray(program, ray);
    plan_block(program, regions, model->run);
    plan_interface(program, regions);
    if (model->refinement)
        plan_mesh(program);
    choose_sliding_field(program);
    reroll_host_code(model, model->run);
    return diagnostics_status(diagnostics) == KOSHI_OK ? program : NULL;
}

const char *program_schedule(const Program *program) {
    if (list_length(program->transports))
        return schedule_text(&((const Transport *)list_last(program->transports))->schedule, 1);
    if (list_length(program->sweeps))
        return sweep_schedule(program, list_last(program->sweeps));
    const Region *busiest = NULL;
    EACH (Region, region, program->regions)
        if (!busiest ||
            region->repeated * (int64_t)region->likely_steps > busiest->repeated * (int64_t)busiest->likely_steps)
            busiest = region;
    return schedule_text(busiest ? &busiest->schedule : &(Schedule){.kind = SCHEDULE_PLAIN}, program->model->grid.dims);
}
