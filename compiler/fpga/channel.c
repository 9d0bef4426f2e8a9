// The parts of a design, as IR.
#include "fpga/design.h"

Design *design_new(Program *program, const char *name) {
    Design *design =
        NEW(Design, name, program->building->schedule.autorun != NO, list_new(), list_new(), list_new(), .cycles = 0);
    list_add(program->designs, design);
    return design;
}

Record *record_new(Design *design, const char *name) {
    Record *record = NEW(Record, .name = name, .members = list_new());
    list_add(design->records, record);
    return record;
}

Record *record_of_type(const char *name, int bits) {
    return NEW(Record, .name = name, .bits = bits);
}

Record *record_of_scalar(Type type) {
    static const char *const names[] = {"uchar", "int", "long", "float", "float", "double"};
    return record_of_type(names[type], 8 * type_bytes(type));
}

Record *record_of_uniforms(const Uniforms *uniforms) {
    Record *record = NEW(Record, .uniforms = uniforms);
    EACH (Uniform, uniform, uniforms->uniforms)
        record->bits += 8 * MAX(type_bytes(uniform->member->type), 4);
    return record;
}

const Symbol *record_add(Record *record, const char *name, Type type, KoshiShape shape) {
    list_add(record->members, symbol_new(name, SYMBOL_LOCAL, type, shape));
    record->bits += 8 * type_bytes(type) * (int)koshi_shape_count(&shape);
    return list_last(record->members);
}

Channel *channel_new(Design *design, const char *name, const Record *record, KoshiShape shape, int depth) {
    list_add(design->channels, NEW(Channel, .name = text_format("%s_%s", design->name, name), .record = record,
                                   .shape = shape, .depth = depth));
    return list_last(design->channels);
}

Builder *task_begin(Program *program, const char *name, const char *purpose, Uniforms *uniforms) {
    Builder *builder = kernel_begin(program, name, purpose, uniforms);
    builder->kernel->launch = KOSHI_AS_TASK;
    return builder;
}

Builder *stage_begin(Program *program, const Design *design, const char *name, const char *purpose,
                     const int units[3]) {
    Builder *builder = kernel_begin(program, name, purpose, uniforms_new(name));
    builder->kernel->launch = design->autorun ? KOSHI_BY_AUTORUN : KOSHI_AS_STAGES;
    memcpy(builder->kernel->tile, units, sizeof builder->kernel->tile);
    return builder;
}

Expr *stage_unit(int axis) {
    return ir_member(UNIT_X + axis);
}

Kernel *design_add(Design *design, Builder *builder) {
    list_add(design->kernels, kernel_end(builder));
    ((Kernel *)list_at(design->kernels, 0))->partners = list_length(design->kernels) - 1;
    return list_last(design->kernels);
}

Symbol *declare_record(List *block, const char *name, const Record *record) {
    return stmt_add(block, (Stmt){STMT_DECLARE, .symbol = local_new(name, KOSHI_I32, 0), .ref = (void *)record})
        ->symbol;
}

Symbol *declare_memory(List *block, const char *name, const Record *record, int words) {
    Symbol *memory = declare_record(block, name, record);
    memory->shape = (KoshiShape){1, {words}};
    return memory;
}

const Symbol *member_of(const Symbol *variable, const Symbol *member) {
    Symbol *part = symbol_new(member->name, SYMBOL_LOCAL, member->type, member->shape);
    part->whole = variable;
    part->member = member;
    return part;
}

Expr *int_member(const Symbol *variable, const char *name) {
    return ir_symbol(member_named(variable, name, KOSHI_I32, -1));
}

Expr *int_vector(Expr **parts) {
    return ir_intern((Expr){OP_VECTOR, KOSHI_RECORD, 3, .args = parts});
}

Expr *int_triple(const int parts[3]) {
    return int_vector((Expr *[]){ir_i32(parts[0]), ir_i32(parts[1]), ir_i32(parts[2])});
}

static void call_channel(List *block, StmtKind kind, const Channel *channel, Expr *index, const Symbol *variable) {
    Expr *indices = !index || ir_is_array(index) ? index : ir_array(1, &index);
    stmt_add(block, (Stmt){kind, .symbol = (Symbol *)variable, .value = indices, .ref = (void *)channel});
}

void channel_send(List *block, const Channel *channel, Expr *index, const Symbol *variable) {
    call_channel(block, STMT_SEND, channel, index, variable);
}

void channel_receive(List *block, const Channel *channel, Expr *index, const Symbol *variable) {
    call_channel(block, STMT_RECEIVE, channel, index, variable);
}

Symbol *channel_receive_new(List *block, const Channel *channel, Expr *index, const char *name) {
    Symbol *variable = declare_record(block, name, channel->record);
    channel_receive(block, channel, index, variable);
    return variable;
}

void channel_fence(List *block) {
    stmt_do(block, ir_call(KOSHI_VOID, HELPER_FENCE_CHANNELS, 0, NULL));
}

List *unrolled_loop(List *block, const char *counter, int count, Expr **index) {
    *index = ir_i32(0);
    if (count <= 1)
        return block;
    Stmt *loop = stmt_for(block, counter, *index, ir_i32(count), NULL);
    loop->hint = HINT_UNROLL;
    *index = ir_symbol(loop->symbol);
    return loop->body;
}

Stmt *pipelined_loop(List *block, const char *counter, Expr *count) {
    Stmt *loop = stmt_for(block, counter, ir_constant(count->type, 0), count, NULL);
    loop->hint = HINT_PIPELINED;
    return loop;
}
