// The program as the tuner tries it.
#include "plan/plan.h"

static bool computes(const List *block) {
    return stmt_any(block, STMT_REGION) || stmt_any(block, STMT_SWEEP) || stmt_any(block, STMT_BATCHES);
}

static void insert_call(List *block, int at, Expr *call) {
    g_ptr_array_insert(block, at, NEW(Stmt, STMT_DO, .value = call, .hint = HINT_UNCHECKED));
}

// The turns of the run block's loops are the same under every schedule, which its launches are not.
static void prepare_block(const Program *program, List *block, Expr *run) {
    for (int k = list_length(block) - 1; k >= 0; k--) {
        Stmt *stmt = list_at(block, k);
        OutputKind kind = stmt->kind == STMT_OUTPUT ? stmt->output->kind : OUTPUT_RECORD;
        if (kind == OUTPUT_WRITE || kind == OUTPUT_PLOT || stmt->kind == STMT_SAVE || stmt->kind == STMT_LOAD)
            g_ptr_array_remove_index(block, (guint)k);
        prepare_block(program, stmt->body, run);
        prepare_block(program, stmt->otherwise, run);
        if ((stmt->kind == STMT_ADVANCE || stmt->kind == STMT_FOR || stmt->kind == STMT_WHILE) && computes(stmt->body))
            insert_call(stmt->body, 0, IR_CALL(HELPER_TRIAL_POINT, run));
        for (int part = 0; part < list_length(program->tunables); part++)
            if (list_at(program->tunables, part) ==
                (stmt->kind == STMT_REGION ? stmt->ref : region_for(program, stmt->ref)))
                insert_call(block, k, IR_CALL(HELPER_TRIAL_REACH, run, ir_i32(part)));
    }
}

void prepare_trial(Program *program) {
    prepare_block(program, program->run, ir_member(STATE_RUN));
}
