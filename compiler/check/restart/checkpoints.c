// Checks the calls of save and load, and finds the mistakes that would spoil a resumed run.
#include "check/restart/resuming.h"
#include "check/values/data.h"

void check_checkpoint(Checker *checker, const Node *call, bool in_turn) {
    bool loads = is_load(call);
    checker->stencil_calls += loads;
    if (loads && in_turn)
        fail(checker, call->span, "load can't interrupt a step or a batch; put it before the loop that it resumes");
    Node **arguments = match_arguments(checker, call, (const char *[]){"file", NULL}, 1);
    Expr *name = arguments ? on_host(checker, arguments[0]->span,
                                     expect(checker, arguments[0], KOSHI_STRING, "the file's name"), "the file's name")
                           : NULL;
    if (name && check_escapes(checker, arguments[0]->span, name))
        stmt_add(checker->at.block, (Stmt){loads ? STMT_LOAD : STMT_SAVE, call->span, .value = name});
}

bool is_load(const Node *node) {
    return node->kind == NODE_CALL && node_is_name(node_child(node, 0), "load");
}

static const char *file_added_to(const Checker *checker, const Stmt *stmt) {
    bool is_plot = stmt->kind == STMT_OUTPUT && stmt->output->kind == OUTPUT_PLOT;
    return is_plot ? NULL : file_of(checker->model, stmt);
}

// Gives the last output to each file.
static Map *check_names_differ(Checker *checker, const List *all) {
    Map *outputs = map_new_text();
    EACH (Stmt, stmt, all)
        if (stmt->kind == STMT_OUTPUT && file_added_to(checker, stmt))
            map_put(outputs, file_added_to(checker, stmt), stmt);
    EACH (Stmt, stmt, all)
        if (stmt->kind != STMT_OUTPUT && file_added_to(checker, stmt) && map_get(outputs, file_added_to(checker, stmt)))
            fail(checker, stmt->span, "%s holds this model's frames; give the checkpoint another name",
                 file_added_to(checker, stmt));
    return outputs;
}

// A run that has saved nothing yet loads an earlier run's checkpoint, and should continue that run's files.
static void warn_of_early_outputs(Checker *checker, Map *last_outputs) {
    List *early = list_new();
    EACH (Stmt, stmt, checker->model->run) {
        if (stmt->kind == STMT_OUTPUT && file_added_to(checker, stmt))
            list_add(early, stmt);
        EACH (Stmt, output, stmt_holds(stmt, STMT_LOAD) ? early : NULL)
            if (((const Stmt *)map_get(last_outputs, file_added_to(checker, output)))->span.begin > stmt->span.begin)
                diagnose_warning(
                    checker->at.diagnostics, output->span,
                    "this begins %s afresh before the load, so a resumed run would move the earlier one aside "
                    "and not continue it; do it only when not loading",
                    file_added_to(checker, output));
        if (stmt_holds(stmt, STMT_LOAD) || stmt_holds(stmt, STMT_SAVE))
            return;
    }
}

bool is_saved(const Model *model, const Symbol *var) {
    return var == model->dt || var == model->t || var == model->step || list_find(model->globals, var) >= 0;
}

// `declared` has the vars of the enclosing blocks.
static void warn_of_unsaved_vars(Checker *checker, const List *block, Map *declared) {
    EACH (Stmt, stmt, block) {
        const Symbol *var = assigned_by(stmt);
        if (var && !is_saved(checker->model, var))
            map_put(declared, var, var);
        if (stmt->kind == STMT_IF) {
            warn_of_unsaved_vars(checker, stmt->body, declared);
            warn_of_unsaved_vars(checker, stmt->otherwise, declared);
        }
        if (stmt->kind == STMT_IF || !stmt_holds(stmt, STMT_SAVE) || stmt_holds(stmt, STMT_LOAD))
            continue;
        EACH (Stmt, set, stmt_find(list_of_one(stmt), STMT_SET))
            if (g_hash_table_remove(declared, assigned_by(set)))
                diagnose_warning(
                    checker->at.diagnostics, set->span,
                    "save does not keep '%s', so a resumed run would start it again; declare it at top level",
                    assigned_by(set)->name);
    }
}

void review_checkpoints(Checker *checker) {
    const List *run = checker->model->run;
    bool loads = stmt_any(run, STMT_LOAD);
    if (!loads && !stmt_any(run, STMT_SAVE))
        return;
    Map *last_outputs = check_names_differ(checker, stmt_all(run));
    if (!loads)
        return;
    warn_of_early_outputs(checker, last_outputs);
    warn_of_unsaved_vars(checker, run, map_new());
}
