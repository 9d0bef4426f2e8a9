// What a device's compiler or a file's format would refuse only once the model runs.
#include "driver/driver.h"

enum {
    LARGEST_KERNEL = 150000, // operations; a driver's time grows with their square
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

static int kernel_size(const Kernel *kernel) {
    int size = 0;
    EACH (Expr, node, ir_nodes(stmt_values(kernel->body)))
        size += !node->constant;
    return size;
}

static void check_size(const Program *program, const Kernel *kernel) {
    int size = kernel->on_host ? 0 : kernel_size(kernel) / kernel->steps;
    if (size > LARGEST_KERNEL)
        diagnose_error(program->diagnostics, kernel->region->span,
                       "with its boundary cases, %s takes %d operations, and a driver can compile about %d; divide it "
                       "among several stencils, and shift far along one axis at a time",
                       kernel->purpose, size, LARGEST_KERNEL);
}

static void check_written_names(const Program *program, const Output *output) {
    EACH (OutputItem, item, output->kind == OUTPUT_WRITE ? output->items : NULL)
        if (ir_is_array(item->value) && strlen(item->name) > LONGEST_ARRAY_NAME)
            diagnose_error(program->diagnostics, item->span,
                           "an array that is written has a name of at most %d characters; shorten '%.20s...'",
                           LONGEST_ARRAY_NAME, item->name);
}

bool is_within_limits(const Program *program) {
    EACH (Kernel, kernel, program->kernels)
        check_size(program, kernel);
    EACH (Region, region, program->transports)
        check_loops(program, region->transport->kernel->body, 0, region->span);
    EACH (Stmt, stmt, stmt_find(program->model->run, STMT_OUTPUT))
        check_written_names(program, stmt->ref);
    return diagnostics_status(program->diagnostics) == KOSHI_OK;
}
