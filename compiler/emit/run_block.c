// The statements of the host program.
#include "core/blocks.h"
#include "emit/host.h"
#include "emit/watches.h"
#include "ir/array.h"
#include "kernel/overflow.h"
#include "kernel/supersteps.h"

static int site_of(Printer *printer, const Stmt *stmt) {
    return site_number(printer, stmt->span, NULL);
}

// Notes that something is about to be done, and tells whether that is still needed.
static bool is_first_time(Printer *printer, Expr *deed) {
    if (recall(printer, deed))
        return false;
    remember(printer, deed, "");
    return true;
}

static void print_wait(Printer *printer, Expr *values) {
    List *nodes = values->varies & VARIES_QUERY ? ir_nodes(values) : NULL;
    bool waits = false;
    EACH (Expr, node, nodes)
        if ((node->op == OP_SYMBOL || node->op == OP_ELEMENT) && ((const Symbol *)node->ref)->kind == SYMBOL_QUERY)
            waits |= is_first_time(printer, IR_TUPLE("awaited", node));
    if (waits)
        print_line(printer, "koshi_wait(m->run);");
}

void print_check(Printer *printer, Expr *fault, Expr *values) {
    if (ir_is(fault, 0) || !is_first_time(printer, IR_TUPLE("checked", fault)))
        return;
    // What the check shares with the values gets a name, which the statement then uses.
    begin_values(printer, printer->reuse ? ir_array(2, (Expr *[]){fault, values}) : fault);
    print_line(printer, "koshi_check(m->run, %s);", value_text(printer, fault, CHOICE));
    end_values(printer);
}

void print_readiness(Printer *printer, Expr *values) {
    print_wait(printer, values);
    print_check(printer, host_fault(values), values);
}

const char *member_text(Printer *printer, Expr *value, const char *absent) {
    if (value && ir_is_array(value))
        return text_format("{%s}", list_text(printer, value->args, value->count));
    return value ? value_text(printer, value, CHOICE) : absent;
}

static const Program *program_of(const Printer *printer) {
    return printer->shared->program;
}

// A constant for the index of a row in one of the runtime's tables.
static const char *row_name(Printer *printer, const void *row, const char *wanted, int index) {
    Map *names = ((Host *)printer->data)->functions;
    if (!map_get(names, row)) {
        map_put(names, row, namer_claim_for_file(printer->namer, text_format("%s_id", wanted)));
        g_string_append_printf(printer->constants, "enum { %s = %d };\n", (const char *)map_get(names, row), index);
    }
    return map_get(names, row);
}

static const char *region_name(Printer *printer, const Region *region) {
    bool is_initial = region->kind == TASK_INITIALISE;
    return row_name(printer, region, region->name, is_initial ? region_kernel(region)->index : region->index);
}

// That of a query, a ray, an initial value or a run of batches.
static const char *task_name(Printer *printer, const void *body) {
    return region_name(printer, region_for(program_of(printer), body));
}

// NULL if nothing that is hoisted depends on the var.
static const char *will_change(const Printer *printer, const Symbol *symbol) {
    uint64_t trigger = trigger_of(program_of(printer), symbol);
    return trigger ? text_format("koshi_will_change(m->run, 0x%" G_GINT64_MODIFIER "x)", trigger) : NULL;
}

static void print_assignment(Printer *printer, const Stmt *stmt) {
    const Host *host = printer->data;
    const Symbol *symbol = assigned_by(stmt);
    print_readiness(printer, ir_array(2, (Expr *[]){stmt->target, stmt->value}));
    if (symbol == host->model->dt) {
        print_line(printer, "koshi_set_dt(m->run, %s, %d);", lone_value(printer, stmt->value), site_of(printer, stmt));
        return;
    }
    if (symbol == host->model->t || symbol == host->model->step) {
        const char *value = lone_value(printer, stmt->value);
        print_line(printer, "koshi_set_clock(m->run, %s, %s, %d);", symbol == host->model->t ? value : "m->clock.t",
                   symbol == host->model->t ? "m->clock.step" : value, site_of(printer, stmt));
        return;
    }
    if (will_change(printer, symbol))
        print_line(printer, "%s;", will_change(printer, symbol));
    if (!print_array_assignment(printer, stmt->target, stmt->value))
        print_statement(printer, stmt);
}

static void print_loop_body(Printer *printer, const Stmt *loop, const List *body, const char *step_label) {
    outdate(printer, loop);
    Host *host = printer->data;
    const char *outer = host->step_label;
    host->step_label = step_label;
    print_block(printer, body);
    host->step_label = outer;
}

static void print_counted_loop(Printer *printer, const Stmt *loop) {
    Expr *range = ir_array(2, (Expr *[]){loop->value, loop->limit});
    print_readiness(printer, range);
    begin_values(printer, range);
    const char *counter = symbol_name(printer, loop->symbol),
               *before =
                   will_change(printer, loop->symbol) ? text_format("%s, ", will_change(printer, loop->symbol)) : "";
    const char *first = value_text(printer, loop->value, CHOICE), *limit = value_text(printer, loop->limit, SUM);
    end_values(printer);
    open_block(printer, "for (%s%s = %s; %s < %s; %s%s++)", before, counter, first, counter, limit, before, counter);
    print_loop_body(printer, loop, loop->body, NULL);
    close_block(printer, "");
}

static void print_advance(Printer *printer, const Stmt *advance) {
    Host *host = printer->data;
    print_readiness(printer, advance->value);
    const char *end = lone_value(printer, advance->value);
    if (advance->timed)
        print_line(printer, "koshi_advance_until(m->run, %s, %s, %d);", end,
                   advance->hint == HINT_SETS_DT ? "true" : "false", site_of(printer, advance));
    else
        print_line(printer, "koshi_advance_steps(m->run, %s, %d);", end, site_of(printer, advance));
    const char *label = text_format("end_of_step_%d", site_of(printer, advance));
    host->continued = false;
    open_block(printer, "while (koshi_advancing(m->run))");
    print_loop_body(printer, advance, advance->body, label);
    print_line(printer, "%skoshi_end_step(m->run);", host->continued ? text_format("%s: ", label) : "");
    if (host->continued) // the jump may have passed definitions
        outdate(printer, NULL);
    print_loop_body(printer, advance, advance->otherwise, NULL);
    close_block(printer, "");
    print_line(printer, "koshi_end_advance(m->run);");
}

static void print_use_of_step(Printer *printer, const Stmt *use) {
    print_line(printer, "koshi_use_step(m->run, %d, %s, %s);", use->copies, lone_value(printer, use->value),
               use->timed ? "true" : "false");
}

static void print_every(Printer *printer, const Stmt *every) {
    print_readiness(printer, every->value);
    open_block(printer, "if (koshi_every_%s(m->run, %s, %d))", every->timed ? "time" : "steps",
               lone_value(printer, every->value), site_of(printer, every));
    outdate(printer, every);
    print_block(printer, every->body);
    close_block(printer, "");
}

// An infinite axis has no extent.
static Expr *geometry_corner(const Geometry *geometry, Expr *const corner[3]) {
    Expr *coordinates[3];
    for (int axis = 0; axis < 3; axis++)
        coordinates[axis] = axis_is_finite(geometry, axis) ? corner[axis] : ir_real(NAN);
    return ir_array(3, coordinates);
}

static void print_batches(Printer *printer, const Stmt *stmt) {
    const Batches *batches = stmt->ref;
    const Particles *particles = ((Host *)printer->data)->model->particles;
    const Geometry *geometry = &particles->geometry;
    Expr *bases = batches->eigenvalue ? particles->bases : NULL;
    Expr *values =
        ir_array(bases ? 9 : 8,
                 (Expr *[]){batches->histories, batches->batches, batches->discard, batches->seed, batches->max_events,
                            geometry_corner(geometry, geometry->from), geometry_corner(geometry, geometry->to),
                            ir_array(3, (Expr **)geometry->origin), bases});
    print_readiness(printer, values);
    begin_values(printer, values);
    static const char *const members[] = {"histories", "batches", "discard", "seed", "max_events",
                                          "from",      "to",      "origin",  "bases"};
    List *parts = list_new();
    for (int k = 0; k < values->count; k++)
        list_add(parts, text_format(".%s = %s", members[k],
                                    text_equal(members[k], "bases") ? array_pointer(printer, bases)
                                                                    : member_text(printer, values->args[k], NULL)));
    print_line(printer, "koshi_begin_batches(m->run, %s, (KoshiBatches){%s, .has_body = %s}, %d);",
               task_name(printer, batches), text_join(parts, ", "), list_length(stmt->body) ? "true" : "false",
               site_of(printer, stmt));
    end_values(printer);
    open_block(printer, "while (koshi_next_batch(m->run))");
    print_loop_body(printer, stmt, stmt->otherwise, NULL);
    print_loop_body(printer, stmt, stmt->body, NULL);
    close_block(printer, "");
    print_line(printer, "koshi_end_batches(m->run);");
}

static void print_sweep(Printer *printer, const Stmt *stmt) {
    const Ray *ray = stmt->ref;
    Expr *none = ir_real(0), *all = ir_array(3, (Expr *[]){ray->directions, ray->weights ? ray->weights : none,
                                                           ray->origin ? ray->origin : none});
    print_readiness(printer, all);
    begin_values(printer, all);
    const char *pointers[3];
    for (int k = 0; k < 3; k++)
        pointers[k] = all->args[k] == none ? "NULL" : array_pointer(printer, all->args[k]);
    print_line(printer, "koshi_aim(m->run, %s, %s, %s, %s);", task_name(printer, ray), pointers[0], pointers[1],
               pointers[2]);
    end_values(printer);
    if (stmt->kind == STMT_SWEEP)
        print_line(printer, "koshi_sweep(m->run, %s);", task_name(printer, ray));
}

static void print_requirement(Printer *printer, const Stmt *stmt) {
    Expr *both = ir_array(2, (Expr *[]){stmt->value, stmt->limit});
    print_readiness(printer, both);
    begin_values(printer, both);
    print_line(printer, "koshi_require(m->run, %s, %d);", list_text(printer, both->args, 2), site_of(printer, stmt));
    end_values(printer);
}

static const char *turns_left(Printer *printer, const Stmt *loop) {
    if (stmt_any(loop->body, STMT_BREAK) || stmt_any(loop->otherwise, STMT_BREAK) || loop->kind == STMT_WHILE)
        return "0";
    return loop->kind == STMT_ADVANCE
               ? "koshi_steps_left(m->run)"
               : lone_value(printer, ir_binary(OP_SUBTRACT, loop->limit, ir_symbol(loop->symbol)));
}

// False if the statement is no call of a superstep.
static bool print_superstep_call(Printer *printer, const Stmt *stmt) {
    const SuperstepCall *call = NULL;
    EACH (Loop, loop, program_of(printer)->loops)
        call = call ? call : map_get(loop->calls, stmt);
    if (!call)
        return false;
    const char *superstep =
        row_name(printer, call->superstep, ((const Region *)list_last(call->superstep->regions))->name,
                 list_find(program_of(printer)->supersteps, call->superstep));
    if (call->field)
        print_line(printer, "koshi_reduce_in_superstep(m->run, %s, %d, %s);", superstep, call->place,
                   turns_left(printer, call->superstep->loop->stmt));
    else
        print_line(printer, "koshi_call_in_superstep(m->run, %s, %d);", superstep, call->place);
    return true;
}

static void print_region(Printer *printer, const Stmt *call) {
    const Region *region = call->ref;
    if (print_superstep_call(printer, call))
        return;
    if (region->over->kind != DOMAIN_FOREST || call->timed) {
        print_line(printer, "koshi_call(m->run, %s);", region_name(printer, region));
        return;
    }
    Expr *levels = ir_array(2, call->value ? (Expr *[]){call->value, call->limit}
                                           : (Expr *[]){ir_int(0), ir_int(KOSHI_DEEPEST_LEVEL + 1)});
    print_readiness(printer, levels);
    begin_values(printer, levels);
    print_line(printer, "koshi_call_levels(m->run, %s, %s);", region_name(printer, region),
               list_text(printer, levels->args, 2));
    end_values(printer);
}

static void print_read(Printer *printer, const Stmt *stmt) {
    static const char *const senses[] = {"KOSHI_AS_STORED", "KOSHI_POSITIVE_UP", "KOSHI_POSITIVE_DOWN"};
    const Input *input = stmt->ref;
    Expr *none = ir_real(0), *missing = input->missing ? input->missing : none;
    Expr *all = ir_array(7, (Expr *[]){input->path, input->time ? input->time : none, input->average,
                                       input->variable ? input->variable : none, missing,
                                       input->units ? input->units : none, input->optional});
    print_readiness(printer, all);
    begin_values(printer, all);
    const char *source = RECORD(
        "path", member_text(printer, input->path, "NULL"), "variable", member_text(printer, input->variable, "NULL"),
        "positive", senses[input->positive], "replace_missing", input->missing ? "true" : "false", "missing",
        member_text(printer, input->missing, "0"), "units", member_text(printer, input->units, "NULL"), "is_optional",
        member_text(printer, input->optional, "false"), "averages", member_text(printer, input->average, "false"));
    if (input->time)
        print_line(printer, "koshi_read_frames(m->run, (int[]){%d, %d}, (KoshiSource)%s, %s, %s, %d);",
                   input->field->index, input->odd_frame->index, source, value_text(printer, input->time, CHOICE),
                   symbol_name(printer, input->frame_times), site_of(printer, stmt));
    else
        print_line(printer, "koshi_read(m->run, %s, (KoshiSource)%s, %d);",
                   row_name(printer, input->field, input->field->name, input->field->index), source,
                   site_of(printer, stmt));
    end_values(printer);
}

static void print_distance(Printer *printer, const Stmt *stmt) {
    const Input *input = stmt->input;
    print_wait(printer, input->place);
    print_readiness(printer, input->path);
    print_line(printer, "koshi_distance_to(m->run, %s, %s, %s, %d);",
               row_name(printer, input->field, input->field->name, input->field->index),
               lone_value(printer, input->path), (const char *)map_get(((Host *)printer->data)->functions, input),
               site_of(printer, stmt));
}

static void print_query(Printer *printer, const Stmt *stmt) {
    const Query *query = stmt->query;
    print_wait(printer, query->values);
    if (print_superstep_call(printer, stmt))
        return;
    if (query->kind != QUERY_AT) {
        const char *verb = query->kind == QUERY_SNAPSHOT ? "take_snapshot"
                           : query->kept_count           ? "reduce_keeping"
                                                         : "reduce";
        print_line(printer, "koshi_%s(m->run, %s);", verb, task_name(printer, query));
        return;
    }
    Expr *points = ir_array_of(query->points);
    print_readiness(printer, points);
    begin_values(printer, points);
    print_line(printer, "koshi_gauge(m->run, %s, %s);", task_name(printer, query), array_pointer(printer, points));
    end_values(printer);
}

static void print_initial_value(Printer *printer, const Assignment *initial) {
    print_wait(printer, initial->values);
    print_line(printer, "koshi_initialise(m->run, %s);", task_name(printer, initial));
}

static void print_checkpoint(Printer *printer, const Stmt *stmt) {
    print_readiness(printer, stmt->value);
    print_line(printer, "koshi_%s(m->run, %s, %d);", stmt->kind == STMT_SAVE ? "save" : "load",
               lone_value(printer, stmt->value), site_of(printer, stmt));
}

static bool print_flow(Printer *printer, const Stmt *stmt) {
    Host *host = printer->data;
    switch (stmt->kind) {
    case STMT_IF: print_readiness(printer, stmt->value); return false;
    case STMT_FOR: print_counted_loop(printer, stmt); return true;
    case STMT_ADVANCE: print_advance(printer, stmt); return true;
    case STMT_BATCHES: print_batches(printer, stmt); return true;
    case STMT_EVERY: print_every(printer, stmt); return true;
    case STMT_WHILE:
        open_block(printer, "for (;;)");
        print_loop_body(printer, stmt, stmt->body, NULL);
        close_block(printer, "");
        return true;
    case STMT_CONTINUE:
        if (host->step_label)
            print_line(printer, "goto %s;", host->step_label);
        host->continued |= host->step_label != NULL;
        return host->step_label;
    default: return false;
    }
}

static bool print_own_statement(Printer *printer, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_SET: print_assignment(printer, stmt); return true;
    case STMT_USE_DT: print_use_of_step(printer, stmt); return true;
    case STMT_REQUIRE: print_requirement(printer, stmt); return true;
    case STMT_INITIALISE: print_initial_value(printer, stmt->ref); return true;
    case STMT_READ: (stmt->input->place ? print_distance : print_read)(printer, stmt); return true;
    case STMT_REGION: print_region(printer, stmt); return true;
    case STMT_REGRID: print_line(printer, "koshi_regrid(m->run);"); return true;
    case STMT_QUERY: print_query(printer, stmt); return true;
    case STMT_AIM:
    case STMT_SWEEP: print_sweep(printer, stmt); return true;
    case STMT_OUTPUT: print_output(printer, stmt); return true;
    case STMT_SAVE:
    case STMT_LOAD: print_checkpoint(printer, stmt); return true;
    case STMT_DO: print_readiness(printer, stmt->value); return print_superstep_call(printer, stmt);
    case STMT_FOR:
        if (stmt->symbol->kind != SYMBOL_LOCAL)
            return print_flow(printer, stmt);
        outdate(printer, stmt);
        return false;
    default: return print_flow(printer, stmt);
    }
}

void print_host_statement(Printer *printer, const Stmt *stmt) {
    if (!print_own_statement(printer, stmt))
        print_statement(printer, stmt);
    print_watches(printer, stmt);
    outdate(printer, stmt);
}
