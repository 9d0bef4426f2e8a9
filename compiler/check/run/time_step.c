// A step that may take another dt than the one which stands at its end. The runtime is told the size of each step that
// a stencil takes, so that it moves the clock as far as the fields went, or stops if they went different ways.
#include "check/levels/levels.h"
#include "check/run/stepping.h"
#include "ir/algebra.h"

Expr *hidden_var(Checker *checker, const char *name, Expr *like) {
    Symbol *symbol = host_symbol(checker, name, SYMBOL_VAR, like);
    symbol->unsteady = true;
    return ir_symbol(symbol);
}

Stmt *hidden_set(Expr *var, Expr *value) {
    return NEW(Stmt, STMT_SET, .target = var, .value = value, .hint = HINT_UNCHECKED);
}

// ---- What takes the step

// The step is taken by the first of these kinds that the body has.
typedef enum { BY_FIELDS, BY_TRIAL_FIELDS, BY_VARS, DESTINATIONS } Destination;

typedef struct {
    StandIns *stand_ins;
    const Model *model;
    Stmt *advance;
    Map *steps;  // statement -> the vars that it steps by
    List *used;  // all of those
    List *users; // of each stencil or var, with each var that it steps by
    Map *cuts;   // var -> the hidden ones that hold its whole value and its cut one
    bool notes;  // the runtime must be told of each use
    bool cannot_cut;
} Step;

// A map of Courant numbers, or of their peaks, is not moved on in time by the dt that it shows. Nor is a field that is
// merely made from a var, unless it is a trial value that returns to the fields which it came from.
static bool is_stepped(const Step *step, const Assignment *assignment, Expr *var, Destination destination) {
    if (ir_reads(assignment->values, ir_symbol(step->model->dt)))
        return is_read_by_a_stencil(step->model, assignment->field);
    return destination == BY_TRIAL_FIELDS || is_given_to_dt(step->stand_ins, var)
               ? feeds_itself(assignment->field, assignments_in(step->advance->body))
               : reads_field(assignment, assignment->field);
}

static bool adds_to_a_var(const Step *step, const Stmt *stmt) {
    if (stmt->kind != STMT_SET || list_find(step->stand_ins->vars, assigned_var(stmt)) >= 0)
        return false;
    const Expr *first = ir_first(stmt->value);
    return (first->op == OP_ADD || first->op == OP_SUBTRACT) && ir_reads(stmt->value, stmt->target);
}

static List *sizes_in(const Step *step, const Stmt *stmt, Destination destination) {
    if (destination == BY_VARS)
        return adds_to_a_var(step, stmt) ? vars_that_step(step->stand_ins, stmt->value) : NULL;
    List *steps = list_new();
    EACH (Assignment, assignment, assignments_of(stmt)) {
        EACH (Expr, var, keeps_extreme(assignment) ? NULL : vars_that_step(step->stand_ins, assignment->values))
            if (list_find(steps, var) < 0 && is_stepped(step, assignment, var, destination))
                list_add(steps, var);
    }
    return steps;
}

// A formula with its reductions written out, so that two which are written alike are the same.
static Expr *use_reduced_values(Rewriter *rewriter, Expr *expr) {
    EACH (Stmt, stmt, symbol_in(expr) && (expr->varies & VARIES_QUERY) ? rewriter->data : NULL)
        if (stmt->query->result == expr->ref && !stmt->query->kept_count)
            return ir_cast(expr->type, list_at(ir_leaves(stmt->query->values), 0));
    return NULL;
}

// The params and vars that hold what the body sets dt to, though dt is not set from them.
static List *aliases_of_dt(const Step *step) {
    Rewriter rewriter = {.visit = use_reduced_values, .data = stmt_find(step->model->run, STMT_QUERY)};
    List *aliases = list_new();
    EACH (Stmt, set, stmt_find(step->advance->body, STMT_SET)) {
        if (!sets_dt(step->model, set) || set->value->constant)
            continue;
        if (set->value->op == OP_SYMBOL)
            list_add(aliases, set->value);
        EACH (Stmt, other, step->stand_ins->sets)
            if (ir_rewrite(&rewriter, other->value) == ir_rewrite(&rewriter, set->value))
                list_add(aliases, other->target);
    }
    return aliases;
}

// The fields that dt has a part in. One that an inner loop relaxes for them goes with them.
static Map *fields_timed_by_dt(const Step *step, const List *assignments) {
    Map *timed = map_new();
    EACH (Assignment, assignment, assignments)
        if (reads_any(assignment->values, step->stand_ins->vars))
            map_put(timed, assignment->field, assignment);
    EACH (Stmt, stmt, list_length(step->used) ? stmt_all(step->advance->body) : NULL)
        EACH (Assignment, assignment, stmt_is_loop(stmt) ? assignments_in(stmt->body) : NULL)
            map_put(timed, assignment->field, assignment);
    return fields_fed_by(timed, assignments);
}

// Does a field step by a Courant number, by streaming, or by a number that dt only happens to equal? Cutting dt short
// would then part the clock from it. Beside fields that dt moves, a mere counter or running sum takes no step.
static bool ignores_dt(const Step *step) {
    List *assignments = assignments_in(step->advance->body), *aliases = aliases_of_dt(step);
    Map *timed = fields_timed_by_dt(step, assignments);
    bool has_steps = list_length(step->used) || stmt_any(step->advance->body, STMT_BATCHES);
    EACH (Assignment, assignment, assignments) {
        const Field *field = assignment->field;
        if (field->type != TYPE_REAL || keeps_extreme(assignment) ||
            reads_any(assignment->values, step->stand_ins->vars))
            continue;
        bool is_apart = !map_get(timed, field) && (!has_steps || reads_beside(assignment->written, field));
        if ((is_apart || reads_any(assignment->written, aliases)) && feeds_itself(field, assignments))
            return true;
    }
    return false;
}

static void find_steps(Step *step) {
    List *all = stmt_all(step->advance->body);
    for (Destination destination = 0; destination < DESTINATIONS && !list_length(step->used); destination++)
        EACH (Stmt, stmt, all) {
            List *vars = sizes_in(step, stmt, destination);
            map_put(step->steps, stmt, vars);
            step->notes |= list_length(step->used) && sets_dt(step->model, stmt);
            EACH (Expr, var, vars) {
                list_add_once(step->used, var);
                step->notes |= var != ir_symbol(step->model->dt);
            }
        }
}

// ---- Following the body

// What holds at a place in the body, on every way there.
typedef struct {
    List *made;  // the stand-ins that this step has assigned
    List *cut;   // the stand-ins that shrink with a last step which is cut short
    Expr *alias; // the stand-in that dt was set to, while neither has changed
} Known;

static Known copy_of(const Known *known) {
    return (Known){list_copy(known->made), list_copy(known->cut), known->alias};
}

static List *common(const List *a, const List *b) {
    List *both = list_new();
    EACH (Expr, var, a)
        if (list_find(b, var) >= 0)
            list_add(both, var);
    return both;
}

// A var that equals the step is cut short as dt is, and gets its whole value back when the step is over.
static void cut_short(Step *step, Expr *var, Known *known, List *before) {
    if (!step->advance->timed || step->advance->hint != HINT_SETS_DT || list_find(known->cut, var) >= 0 ||
        !equals_step(step->stand_ins, var))
        return;
    const char *name = var->symbol->name;
    if (!map_get(step->cuts, var))
        map_put(step->cuts, var,
                IR_ARRAY(hidden_var(step->stand_ins->checker, text_format("whole_%s", name), var),
                         hidden_var(step->stand_ins->checker, text_format("cut_%s", name), var)));
    Expr **kept = ((Expr *)map_get(step->cuts, var))->args, *cut = runtime_call(HELPER_CUT_STEP, var);
    List *body = stmt_if(before, is_below(cut, var))->body;
    list_add(body, hidden_set(kept[0], var));
    list_add(body, hidden_set(kept[1], cut));
    list_add(body, hidden_set(var, kept[1]));
    list_add(known->cut, var);
}

// Adds its statements at the start of the block, and gives that.
static List *restore_cuts(const Step *step, List *block) {
    EACH (Expr, var, step->stand_ins->vars) {
        const Expr *kept = map_get(step->cuts, var);
        if (!kept)
            continue;
        Stmt *restore = stmt_if(list_new(), is_equal(var, kept->args[1]));
        Expr *dt = ir_symbol(step->model->dt);
        if (is_given_to_dt(step->stand_ins, var))
            stmt_set(stmt_if(restore->body, is_equal(dt, var))->body, dt, kept->args[0]);
        list_add(restore->body, hidden_set(var, kept->args[0]));
        g_ptr_array_insert(block, 0, hidden_set(kept->args[1], ir_real(__builtin_nan(""))));
        g_ptr_array_insert(block, 0, restore);
    }
    return block;
}

static void follow_assignment(Step *step, const Stmt *set, Known *known, List *before) {
    Expr *var = assigned_var(set);
    if (sets_dt(step->model, set) || var == known->alias)
        known->alias = var != set->value && list_find(step->stand_ins->vars, set->value) > 0 && var != known->alias
                           ? set->value
                           : NULL;
    if (list_find(step->stand_ins->vars, var) <= 0)
        return;
    Expr *source = source_of(step->stand_ins, set);
    bool equals = equals_step(step->stand_ins, var);
    if (source && !equals && list_find(step->used, var) >= 0)
        cut_short(step, source, known, before);
    if (source || !ir_reads(set->value, var))
        list_add_once(known->made, var);
    if (source && list_find(known->cut, source) >= 0 && (!equals || set->value == source))
        list_add_once(known->cut, var);
    else if (source || equals || !ir_reads(set->value, var))
        g_ptr_array_remove(known->cut, var);
}

// A resumed run would not know the dt behind a value from an earlier step, so the clock does not follow such a value.
static Expr *size_of_use(Step *step, const Stmt *stmt, Expr *var, const Known *known, List *before) {
    Expr *size = step_of(step->stand_ins, var), *dt = ir_symbol(step->model->dt);
    if (size != map_get(step->stand_ins->shadow, var) || list_find(known->made, var) >= 0)
        return ir_is(size, 0) ? dt : size;
    const char *name = symbol_in(ir_first(var))->name;
    stmt_require(before, stmt->span, either(is_equal(size, dt), is_equal(size, ir_real(0))),
                 text_format("this steps by '%s', which was made from another dt than the clock's; assign it again "
                             "after dt changes, or make it a top-level let",
                             name));
    return dt;
}

static void follow_uses(Step *step, const Stmt *stmt, Known *known, List *before) {
    List *vars = map_get(step->steps, stmt);
    EACH (Assignment, assignment, assignments_of(stmt))
        if (known->alias && list_length(vars) && ir_reads(assignment->values, known->alias))
            cut_short(step, known->alias, known, before);
    EACH (Expr, var, vars) {
        cut_short(step, var, known, before);
        step->cannot_cut |= list_find(known->cut, var) < 0;
        const void *destination = stmt->kind == STMT_STENCIL ? stmt->ref : stmt->target;
        const char *user = g_intern_string(text_format("%p %p", destination, (void *)var));
        list_add_once(step->users, user);
        Expr *size = size_of_use(step, stmt, var, known, before);
        if (step->notes)
            stmt_add(before, (Stmt){STMT_USE_DT, stmt->span, .value = size,
                                    .timed = size == map_get(step->stand_ins->shadow, var),
                                    .copies = list_find(step->users, user)});
    }
}

// What a call needs goes before the whole run of calls, which it would otherwise keep from being fused.
static void follow_block(Step *step, List *block, Known *known) {
    for (int k = 0, first = 0; k < list_length(block); k++) {
        const Stmt *stmt = list_at(block, k);
        if (k == 0 || stmt->kind != STMT_STENCIL || ((const Stmt *)list_at(block, k - 1))->kind != STMT_STENCIL)
            first = k;
        List *before = list_new();
        follow_uses(step, stmt, known, before);
        if (stmt->kind == STMT_SET)
            follow_assignment(step, stmt, known, before);
        EACH (Stmt, added, before)
            g_ptr_array_insert(block, first++, added);
        k += list_length(before);
        if (!stmt->body)
            continue;
        Known inside = copy_of(known);
        follow_block(step, stmt->body, &inside);
        follow_block(step, stmt->otherwise, known);
        *known = (Known){common(known->made, inside.made), common(known->cut, inside.cut),
                         known->alias == inside.alias ? known->alias : NULL};
    }
}

static void follow_advance(StandIns *stand_ins, Stmt *advance) {
    Step step = {stand_ins, stand_ins->checker->model, advance, map_new(), list_new(), list_new(), .cuts = map_new()};
    Known known = {list_new(), list_new(), NULL};
    list_add(known.cut, ir_symbol(step.model->dt));
    find_steps(&step);
    if (advance->timed && advance->hint == HINT_SETS_DT && ignores_dt(&step))
        advance->hint = HINT_NONE;
    follow_block(&step, advance->body, &known);
    restore_cuts(&step, advance->otherwise);
    if (stmt_any(advance->body, STMT_BREAK))
        stmt_surround(step.model->run, advance, NULL, restore_cuts(&step, list_new()));
    if (step.cannot_cut)
        advance->hint = HINT_NONE;
}

// Where dt is set just once, and no loop assigns it or a var that equals it, there is only one size of step.
static bool does_step_change(const StandIns *stand_ins) {
    int sets = 0;
    EACH (Stmt, set, stand_ins->sets) {
        sets += sets_dt(stand_ins->checker->model, set);
        if (assigned_by(set)->unsteady && list_find(stand_ins->vars, set->target) >= 0 &&
            equals_step(stand_ins, set->target))
            return true;
    }
    return sets > 1;
}

void follow_time_steps(Checker *checker) {
    StandIns stand_ins = stand_ins_of(checker);
    if (does_step_change(&stand_ins)) {
        EACH (Stmt, advance, stmt_find(checker->model->run, STMT_ADVANCE))
            follow_advance(&stand_ins, advance);
        add_shadows(&stand_ins);
    }
    count_broken_steps(&stand_ins);
}
