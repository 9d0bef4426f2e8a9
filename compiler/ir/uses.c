// Collects the fields and host variables that statements read and write.
#include "ir/uses.h"

#include "ir/particles.h"
#include "ir/rays.h"
#include "ir/refinement.h"

// What must stay in order, though it is no variable.
static const char files[] = "files", mesh[] = "mesh";

typedef struct {
    const Model *model;
    Uses uses;
    List *assigned; // the fields that are certain to have been, so far
    bool only_calls;
    int loops;
} Collector;

static void add(Map *set, const void *item) {
    map_put(set, item, item);
}

static void note_reads(Collector *collector, Expr *expr) {
    EACH (Expr, node, ir_nodes(expr)) {
        if (node->op == OP_SAMPLED && !map_get(collector->uses.reads, node->ref))
            note_reads(collector, ((const Query *)node->ref)->values);
        if (symbol_in(node) || node->op == OP_SAMPLED ||
            (node->op == OP_LOAD && !node->primed && list_find(collector->assigned, node->ref) < 0))
            add(collector->uses.reads, node->ref);
    }
}

static void note_call(Collector *collector, const Stmt *call) {
    const Stencil *stencil = call->ref;
    EACH (Assignment, assignment, stencil->assignments)
        note_reads(collector, assignment->values);
    if (stencil->solver) {
        note_reads(collector,
                   IR_TUPLE("limits", ir_symbol(stencil->solver->tolerance), ir_symbol(stencil->solver->max_turns)));
        add(collector->uses.writes, stencil->solver->turns);
    }
    EACH (Assignment, assignment, stencil->assignments) {
        add(collector->uses.writes, assignment->field);
        if (!call->value)
            list_add_once(collector->assigned, assignment->field);
    }
}

static void note_query(Collector *collector, const Query *query) {
    add(collector->uses.reads, mesh);
    note_reads(collector, query->values);
    EACH (Expr, point, query->points)
        note_reads(collector, point);
    if (query->result)
        add(collector->uses.writes, query->result);
    if (query->kind == QUERY_SNAPSHOT)
        add(collector->uses.writes, query);
}

static void note_output(Collector *collector, const Output *output) {
    Expr *const settings[] = {output->file,     output->title,   output->label, output->range,
                              output->outlines, output->colours, output->slice};
    for (size_t k = 0; k < G_N_ELEMENTS(settings); k++)
        note_reads(collector, settings[k]);
    EACH (OutputItem, item, output->items) {
        if (item->cells)
            note_query(collector, item->cells);
        else
            note_reads(collector, item->value);
    }
    add(collector->uses.writes, files);
}

static void note_sweep(Collector *collector, const Ray *ray) {
    Expr *parts[] = {ray->directions, ray->weights, ray->origin, ray->initial, ray->next, ray->deposits};
    for (size_t k = 0; k < G_N_ELEMENTS(parts); k++)
        note_reads(collector, parts[k]);
}

// The number of histories does not count, as it changes no expected result.
static void note_particles(Collector *collector, const Batches *batches) {
    const Particles *particles = collector->model->particles;
    for (int axis = 0; axis < 3; axis++)
        note_reads(collector, ir_binary(OP_SUBTRACT, particles->geometry.to[axis], particles->geometry.from[axis]));
    note_reads(collector, IR_ARRAY(batches->seed, particles->geometry.fill, particles->rate));
    note_reads(collector, particles->majorant);
    EACH (Stmt, stmt, event_statements(particles, batches)) {
        note_reads(collector, stmt->value);
        note_reads(collector, stmt->limit);
    }
    EACH (Tally, tally, particles->tallies)
        note_reads(collector, tally->sample);
}

List *results_of(const Model *model, const Stmt *stmt) {
    List *results = list_new();
    EACH (Field, field, stmt->kind == STMT_SWEEP ? stmt->ray->fields : NULL)
        list_add(results, list_of_one(field));
    EACH (Tally, tally, stmt->kind == STMT_BATCHES ? model->particles->tallies : NULL) {
        list_add(results, list_new());
        for (int k = 0; k < STATISTICS; k++)
            if (tally->fields[k] || tally->symbols[k])
                list_add(list_last(results), tally->fields[k] ? (void *)tally->fields[k] : tally->symbols[k]);
    }
    return results;
}

static void note_effects(Collector *collector, const Stmt *stmt) {
    Map *writes = collector->uses.writes;
    note_reads(collector, stmt->value);
    note_reads(collector, stmt->limit);
    EACH (List, result, results_of(collector->model, stmt))
        EACH (void, part, result)
            add(writes, part);
    if (stmt->kind == STMT_INITIALISE)
        note_reads(collector, stmt->assignment->values);
    if (stmt->kind == STMT_SWEEP)
        note_sweep(collector, stmt->ray);
    if (stmt->kind == STMT_BATCHES)
        note_particles(collector, stmt->batches);
    collector->uses.reads_all |= stmt->kind == STMT_SAVE || stmt->kind == STMT_LOAD;
    switch (stmt->kind) {
    case STMT_SET:
        note_reads(collector, stmt->target);
        add(writes, assigned_by(stmt));
        break;
    case STMT_FOR: add(writes, stmt->symbol); break;
    case STMT_QUERY: note_query(collector, stmt->ref); break;
    case STMT_OUTPUT: note_output(collector, stmt->ref); break;
    case STMT_REQUIRE: add(writes, files); break;
    case STMT_REGRID:
        note_reads(collector, collector->model->refinement->target);
        add(writes, mesh);
        break;
    case STMT_BREAK:
    case STMT_CONTINUE: collector->uses.leaves |= !collector->loops; break;
    case STMT_SAVE: // which waits for the end of the step
    case STMT_IF:
    case STMT_WHILE:
    case STMT_STENCIL: break;
    default: collector->uses.is_fixed = true;
    }
}

static void note_block(Collector *collector, const List *block) {
    EACH (Stmt, stmt, block) {
        if (stmt->kind == STMT_STENCIL)
            note_call(collector, stmt);
        if (!collector->only_calls)
            note_effects(collector, stmt);
        int certain = list_length(collector->assigned);
        collector->loops += stmt_is_loop(stmt);
        note_block(collector, stmt->body);
        if (stmt->kind == STMT_IF)
            list_truncate(collector->assigned, certain);
        note_block(collector, stmt->otherwise);
        list_truncate(collector->assigned, certain);
        collector->loops -= stmt_is_loop(stmt);
    }
}

static Uses collect_uses(const Model *model, const List *block, bool only_calls) {
    Collector collector = {model, {.reads = map_new(), .writes = map_new()}, list_new(), only_calls, 0};
    note_block(&collector, block);
    collector.uses.is_fixed |= collector.uses.leaves;
    return collector.uses;
}

Uses uses_of(const Model *model, const List *block) {
    return collect_uses(model, block, false);
}

Uses uses_of_one(const Model *model, const Stmt *stmt) {
    return uses_of(model, list_of_one(stmt));
}

Uses uses_of_calls(const Model *model, const List *block) {
    return collect_uses(model, block, true);
}

static gboolean is_in(void *key, void *value, void *set) {
    (void)value;
    return map_get(set, key) != NULL;
}

bool sets_meet(Map *a, Map *b) {
    return g_hash_table_find(a, is_in, b);
}

bool uses_conflict(Uses a, Uses b) {
    return a.is_fixed || b.is_fixed || sets_meet(a.writes, b.reads) || sets_meet(a.writes, b.writes) ||
           sets_meet(b.writes, a.reads);
}

static void feed(Map *readers, const void *field, Map *fed) {
    EACH (Field, reader, map_get(readers, field))
        if (g_hash_table_add(fed, reader))
            feed(readers, reader, fed);
}

Map *fields_fed_by(Map *from, const List *assignments) {
    Map *readers = map_new(), *fed = map_new();
    EACH (Assignment, assignment, assignments)
        EACH (Expr, load, ir_find(assignment->written, OP_LOAD)) {
            const void *source = map_get(from, load->ref) ? from : load->ref; // which stands for all its fields
            if (!map_get(readers, source))
                map_put(readers, source, list_new());
            list_add(map_get(readers, source), assignment->field);
        }
    feed(readers, from, fed);
    return fed;
}

bool feeds_itself(const Field *field, const List *assignments) {
    EACH (Assignment, assignment, assignments)
        if (assignment->field == field && reads_field(assignment, field))
            return true;
    Map *own = map_new();
    add(own, field);
    return map_get(fields_fed_by(own, assignments), field);
}
