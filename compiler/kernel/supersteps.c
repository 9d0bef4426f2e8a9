// A superstep's kernels run only if the superstep before has let them, and take their uniforms from the device. The
// last of them finishes the reductions, and does the loop's scalar code.
#include "kernel/supersteps.h"

#include "ir/algebra.h"
#include "kernel/totals.h"
#include "koshi_loop.h"

static Expr *scalars_at(const Loop *loop, Expr *offset) {
    return ir_address(ir_element(loop->buffer, offset));
}

static Expr *in_slot(const Loop *loop, int ahead, int offset) {
    return scalars_at(loop, ir_plus(ir_member(WORK_RESULT), ahead * loop->stride + offset));
}

static const Symbol *point_at_struct(List *block, const char *name, const Uniforms *members, Expr *address) {
    Symbol *pointer = local_new(name, KOSHI_POINTER, 0);
    stmt_add(block, (Stmt){STMT_POINT, .symbol = pointer, .value = address, .ref = (void *)members});
    return pointer;
}

const Symbol *point_at_variables(List *block, const Loop *loop) {
    return point_at_struct(block, "vars", loop->variables, scalars_at(loop, ir_i32(sizeof(KoshiLoopState))));
}

const Symbol *point_at_uniforms(List *block, const SuperstepCall *call, int ahead) {
    return point_at_struct(block, text_format("%s_%s", ahead ? "next" : "this", call->uniforms->name), call->uniforms,
                           in_slot(call->superstep->loop, ahead, call->offset));
}

Expr *permit_of_slot(List *block, const Loop *loop, int ahead) {
    const char *name = ahead ? "next_permit" : "permit";
    return ir_element(stmt_point(block, name, KOSHI_I64, in_slot(loop, ahead, 0), HINT_NONE), ir_i32(0));
}

Expr *scalar_member(const Symbol *pointer, const Uniform *uniform) {
    const Symbol *member = uniform->member;
    return ir_symbol(NEW(Symbol, member->name, SYMBOL_LOCAL, member->type, .whole = pointer, .member = member));
}

void begin_superstep_kernel(Builder *builder) {
    const Loop *loop = builder->kernel->region->superstep->loop;
    list_add(builder->kernel->arguments, NEW(Argument, KOSHI_SCALARS, .access = KOSHI_WRITE, .symbol = loop->buffer));
    stmt_add(builder->head, (Stmt){STMT_POINT, .symbol = member_symbol(LOOP_POINTER),
                                   .value = scalars_at(loop, ir_i32(0)), .text = "KoshiLoopState"});
    builder->given = map_new();
}

Expr *superstep_uniform(Builder *builder, const Uniform *uniform) {
    EACH (SuperstepCall, call, map_get(builder->given, uniform) ? NULL : builder->kernel->region->superstep_calls) {
        if (list_find(call->uniforms->uniforms, uniform) < 0)
            continue;
        if (!map_get(builder->given, call))
            map_put(builder->given, call, point_at_uniforms(builder->head, call, 0));
        map_put(
            builder->given, uniform,
            stmt_define(builder->head, uniform->member->name, scalar_member(map_get(builder->given, call), uniform)));
    }
    return map_get(builder->given, uniform);
}

// The blocks of a work-group's first work-item, and of that in the last group to arrive.
typedef struct {
    List *first, *last;
    List *taking;         // what follows in the last, once all the totals are on their way
    const Symbol *totals; // the grid's
    int count;            // of those so far
    Expr *receipts;
} Ending;

static void finish_total(Builder *builder, Ending *ending, const SuperstepCall *reduction, int element) {
    const Field *field = reduction->field;
    Expr *state = ir_member(LOOP_POINTER), *kind = total_kind(field->reduction->kind);
    Expr *own = total_of_group(builder, ending->first, field, element), *result = reduction->results->args[element];
    Expr *grid = ir_address(ir_element(ending->totals, ir_i32(ending->count++)));
    Expr *receipt = stmt_define(ending->first, "receipt", IR_CALL(HELPER_TOTAL_PUBLISH, own, kind, grid));
    ending->receipts = ending->receipts ? greater(ending->receipts, receipt) : receipt;
    Expr *top = stmt_define(ending->last, "top", IR_CALL(HELPER_FETCH_TOTAL, grid, kind, own));
    Expr *value = field->storage == KOSHI_I32
                      ? IR_CALL(HELPER_TAKE_INT, state, grid, kind, own, top)
                      : IR_CALL(HELPER_TAKE_REAL, state, grid, kind, own, top, ir_bool(field->storage == KOSHI_F64));
    stmt_add(ending->taking, (Stmt){STMT_DEFINE, .symbol = (Symbol *)result->symbol, .value = value});
    Expr *place = in_slot(reduction->superstep->loop, 0, KOSHI_SLOT_WORD * ending->count);
    stmt_set(ending->taking,
             ir_element(stmt_point(ending->taking, "result", result->type, place, HINT_NONE), ir_i32(0)), result);
}

// Gives the block of a work-group's first work-item.
static List *finish_reductions(Builder *builder, const Superstep *superstep) {
    const Loop *loop = superstep->loop;
    Expr *state = ir_member(LOOP_POINTER);
    Symbol *totals = local_new("totals", KOSHI_RECORD, 0);
    Ending ending = {list_new(), list_new(), list_new(), .totals = totals};
    stmt_add(ending.first, (Stmt){STMT_POINT, .symbol = totals, .value = scalars_at(loop, ir_i32(loop->totals_offset)),
                                  .text = "KoshiGridTotal"});
    Expr *fault =
        stmt_define(ending.last, "any_fault", IR_CALL(HELPER_FAULT_SO_FAR, ir_symbol(faults_argument(builder))));
    EACH (SuperstepCall, reduction, superstep->reductions)
        for (int element = 0; element < field_elements(reduction->field); element++)
            finish_total(builder, &ending, reduction, element);
    list_extend(ending.last, ending.taking);
    stmt_if(ending.last, IR_CALL(HELPER_IS_SOUND, state, fault))->body = superstep->scalar_code;
    Expr *is_last = IR_CALL(HELPER_ARRIVES_LAST, state, ending.receipts, ir_i32(MIN(loop->slots_offset, 512)));
    stmt_if(ending.first, is_last)->body = ending.last;
    return ending.first;
}

static void end_in_first_work_item(Builder *builder) {
    stmt_comment(builder->body,
                 "The last work-group to add its totals takes the results, and does the loop's scalar code");
    List *first = finish_reductions(builder, builder->kernel->region->superstep);
    if (builder->kernel->group[0] * builder->kernel->group[1] == 1) {
        list_extend(builder->body, first);
        return;
    }
    stmt_add(builder->head, (Stmt){.kind = STMT_BARRIER}); // The group's totals have been cleared.
    stmt_add(builder->body, (Stmt){.kind = STMT_BARRIER});
    stmt_if(builder->body, is_equal(ir_call(KOSHI_I32, HELPER_MEMBER, 0, NULL), ir_i32(0)))->body = first;
    stmt_do(builder->body, ir_call(KOSHI_VOID, HELPER_RECONVERGE, 0, NULL));
}

void end_superstep_kernel(Builder *builder) {
    Expr *permit = permit_of_slot(builder->head, builder->kernel->region->superstep->loop, 0);
    Stmt *halted = stmt_if(builder->head, differs(permit, ir_member(LOOP_BATCH)));
    stmt_add(halted->body, (Stmt){.kind = STMT_RETURN});
    if (builder->totals)
        end_in_first_work_item(builder);
}
