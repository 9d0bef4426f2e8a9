// What a device's compiler or a file's format would refuse only once the model runs.
#include "driver/driver.h"

enum {
    DEEPEST_LOOPS = 100,     // each takes up to two of the 256 braces that may lie within one another
    LONGEST_ARRAY_NAME = 224 // netCDF allows 256 characters, and the names of elements and indices add to it
};

static bool check_loops(const Program *program, const List *block, int depth, Span span) {
    EACH (Stmt, stmt, block) {
        int within = depth + (stmt->kind == STMT_FOR || stmt->kind == STMT_WHILE);
        span = stmt->span.source ? stmt->span : span;
        if (within > DEEPEST_LOOPS)
            diagnose_error(program->diagnostics, span,
                           "a particle's loops go about %d levels deep; make one loop of several", DEEPEST_LOOPS);
        if (within > DEEPEST_LOOPS || !check_loops(program, stmt->body, within, span) ||
            !check_loops(program, stmt->otherwise, within, span))
            return false;
    }
    return true;
}

static void check_array_name(const Program *program, const char *name, bool array, Span span) {
    if (array && strlen(name) > LONGEST_ARRAY_NAME)
        diagnose_error(program->diagnostics, span,
                       "an array that is written or saved has a name of at most %d characters; shorten '%.20s...'",
                       LONGEST_ARRAY_NAME, name);
}

static void check_stored_names(const Program *program, const Stmt *stmt) {
    const Output *output = stmt->kind == STMT_OUTPUT ? stmt->ref : NULL;
    EACH (OutputItem, item, output && output->kind == OUTPUT_WRITE ? output->items : NULL)
        check_array_name(program, item->name, ir_is_array(item->value), item->span);
    EACH (Field, field, stmt->kind == STMT_SAVE ? program->model->fields : NULL)
        check_array_name(program, field->name, field->shape.rank, stmt->span);
    EACH (Symbol, symbol, stmt->kind == STMT_SAVE ? program->model->globals : NULL)
        check_array_name(program, symbol->name, symbol->shape.rank, stmt->span);
}

bool is_within_limits(const Program *program) {
    EACH (Transport, transport, program->transports)
        check_loops(program, transport->kernel->body, 0, transport->batches->span);
    List *all = stmt_all(program->model->run);
    EACH (Stmt, stmt, all)
        check_stored_names(program, stmt);
    return diagnostics_status(program->diagnostics) == KOSHI_OK;
}
