// Replaces each call of `solve` by the library's solver. Its files are checked afresh for each equation, so each has
// fields and vars of its own. That comes last, when the model has been reviewed as its author wrote it.
#include "check/solve/solving.h"
#include "ir/algebra.h"

static const char *const library_files[] = {"equation", "multigrid", "reactions", "krylov", "newton", NULL};

static Field *field_called(const Module *module, const char *name) {
    return ((const Global *)map_get(module->globals, name))->field;
}

static Module *declare_solver(Checker *checker, Solver *solver, const List *files, const List *facts) {
    Module *module = NEW(Module, ((const Module *)list_last(files))->source, .globals = map_new_text());
    EACH (Module, file, files)
        EACH (Node, node, file->tree->children)
            map_put(module->globals, node->text, NEW(Global, node, .module = module));
    EACH (Fact, fact, facts)
        map_put(module->globals, fact->name,
                NEW(Global, NEW(Node, NODE_CONST, .text = fact->name), module, CHECKED, .value = fact->value));
    // Each field may hold a change in the unknown, and so takes its boundary rules without their constant parts.
    EACH (Module, file, files)
        EACH (Node, node, file->tree->children)
            if (node->kind == NODE_FIELD && check_global(checker, map_get(module->globals, node->text)))
                give_linearised_rules(solver, field_called(module, node->text));
    return module;
}

// The branches that the kind of equation decides would keep the stencils round them from being fused.
static List *without_constant_choices(const List *block) {
    List *kept = block ? list_new() : NULL;
    EACH (Stmt, stmt, block) {
        stmt->body = without_constant_choices(stmt->body);
        stmt->otherwise = without_constant_choices(stmt->otherwise);
        if (stmt->kind == STMT_IF && stmt->value->op == OP_CONST)
            list_extend(kept, stmt->value->integer ? stmt->body : stmt->otherwise);
        else
            list_add(kept, stmt);
    }
    return kept;
}

static List *check_solver(Checker *checker, Module *module) {
    Global *entry = map_get(module->globals, "solve_equation");
    Context outer = enter(checker, entry, PLACE_RUN);
    List *block = checker->at.block = list_new();
    checker->at.nest = &(Nest){.in_loop = true, .in_every = true, .needs_dt = &(Span){0}, .sets_dt = &(bool){false}};
    Expr *turns = procedure_value(checker, entry, node_new(NODE_CALL, checker->solver->span, entry->node, NULL, NULL));
    checker->at = outer;
    if (turns)
        stmt_set(block, ir_symbol(checker->solver->turns), turns);
    return turns ? without_constant_choices(block) : NULL;
}

// Only the method that was chosen gets its fields. They start as zeros, like the vars, and so need no initial values.
static void keep_what_is_used(Checker *checker, const List *block, int first_field, int first_stencil) {
    Model *model = checker->model;
    list_truncate(model->fields, first_field);
    list_truncate(model->stencils, first_stencil);
    EACH (Stmt, call, stmt_find(block, STMT_STENCIL)) {
        list_add_once(model->stencils, call->stencil);
        call->stencil->is_private = true;
        call->stencil->is_of_solver = true;
        EACH (Assignment, assignment, call->stencil->assignments) {
            Field *field = assignment->field;
            if (!list_add_once(model->fields, field))
                continue;
            field->index = list_length(model->fields) - 1;
            field->role = FIELD_LOCAL;
            field->is_of_solver = true;
            if (model->refinement)
                add_transfer_like(checker, field, checker->solver->unknown);
        }
    }
}

// Floats are summed several times faster than doubles.
static Expr *as_floats_if_rounded(Expr *values) {
    List *floats = list_new();
    EACH (Expr, value, ir_leaves(values))
        if (unwidened(value))
            list_add(floats, unwidened(value));
    return list_length(floats) == values->count ? ir_array_of(floats) : values;
}

// A user is told of the equation, and not of the library's lines.
static void settle_queries(const Solver *solver, const List *block) {
    EACH (Stmt, stmt, stmt_find(block, STMT_QUERY)) {
        stmt->query->values = as_floats_if_rounded(stmt->query->values);
        stmt->query->span = solver->span;
        stmt->query->text = text_format("the derivative of %s", span_text(solver->span));
        stmt->query->is_of_solver = true;
    }
}

static List *expand(Checker *checker, Solver *solver, const List *files, const List *facts) {
    Model *model = checker->model;
    int fields = list_length(model->fields), stencils = list_length(model->stencils);
    int vars = list_length(model->globals), starting = list_length(model->start);
    checker->solver = solver;
    Module *module = declare_solver(checker, solver, files, facts);
    List *block = check_solver(checker, module);
    list_truncate(model->globals, vars);
    list_truncate(model->start, starting);
    if (block && diagnostics_status(checker->diagnostics) == KOSHI_OK) {
        keep_what_is_used(checker, block, fields, stencils);
        settle_queries(solver, block);
        solver->residual = field_called(module, "residual");
        solver->defect = field_called(module, "defect");
    }
    checker->solver = NULL;
    return block;
}

static List *load_solver(Checker *checker, Span from) {
    List *files = list_new();
    for (const char *const *name = library_files; *name; name++) {
        Module *file = parse_library_file(checker, text_format("solve/%s", *name), from);
        if (!file)
            return NULL;
        list_add(files, file);
    }
    return files;
}

static void replace_calls(List *block, Map *expansions) {
    List *written = list_copy(block);
    list_truncate(block, 0);
    EACH (Stmt, stmt, written) {
        const List *expansion = stmt->kind == STMT_STENCIL ? map_get(expansions, stmt->stencil->solver) : NULL;
        list_extend(block, expansion ? stmt_copy(expansion) : list_of_one(stmt));
        if (stmt->body)
            replace_calls(stmt->body, expansions);
        if (stmt->otherwise)
            replace_calls(stmt->otherwise, expansions);
    }
}

// Only conjugate gradients are untroubled by a float's rounding of a large, smooth correction. The solvers share the
// kernels of their coarse grids, so all have one precision.
static Fact *coarse_precision(const Model *model) {
    bool needs_doubles = false;
    EACH (Solver, solver, model->solvers)
        needs_doubles |= model->real == KOSHI_F64 && (!solver->is_symmetric || model->refinement);
    return NEW(Fact, "coarse_precision", ir_string(needs_doubles ? "f64" : "f32", NULL));
}

void expand_solves(Checker *checker) {
    Model *model = checker->model;
    Map *facts = map_new(), *expansions = map_new();
    EACH (Stmt, call, stmt_find(model->run, STMT_STENCIL)) {
        Solver *solver = call->stencil->solver;
        if (!solver || !list_add_once(model->solvers, solver))
            continue;
        if (model->refinement && may_subcycle(model->refinement))
            solver->equation = with_base_clock(checker, solver->equation);
        map_put(facts, solver, facts_of(checker, solver));
    }
    const Solver *last = list_last(model->solvers);
    const List *files = last ? load_solver(checker, last->span) : NULL;
    EACH (Solver, solver, files ? model->solvers : NULL) {
        list_add(map_get(facts, solver), coarse_precision(model));
        map_put(expansions, solver, expand(checker, solver, files, map_get(facts, solver)));
    }
    if (!files)
        return;
    replace_calls(model->run, expansions);
    settle_arguments(checker);
}
