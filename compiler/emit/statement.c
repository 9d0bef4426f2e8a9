// The statements that kernels and the host have in common.
#include "emit/branch.h"

const char *dimensions_text(KoshiShape shape) {
    GString *text = text_buffer();
    for (int k = 0; k < shape.rank; k++)
        g_string_append_printf(text, "[%d]", (int)shape.length[k]);
    return text->str;
}

static void print_store(Printer *printer, const Expr *target, const char *value) {
    Type stored = target->symbol->type;
    const char *place = place_text(printer, target),
               *lanes = target->integer ? text_format("%d", (int)target->integer) : "";
    if (*lanes)
        value = text_format("(%s%s)(%s)", memory_type(printer, target->type), lanes, value);
    if (stored == KOSHI_F16 && !*lanes)
        needs_file(printer, FILE_HALF);
    if (stored == KOSHI_F16 && *lanes)
        print_line(printer, "vstorea_half%s(%s, 0, &%s);", lanes, value, place);
    else if (stored == KOSHI_F16)
        print_line(printer, "koshi_store_half(%s, &%s);", value, place);
    else if (*lanes)
        print_line(printer, "*(global %s%s *)&%s = %s;", memory_type(printer, stored), lanes, place, value);
    else
        print_line(printer, "%s = %s;", place, value);
}

// Does any value read what an assignment before its own has changed? All elements of a variable count as one.
static bool reads_earlier_target(const List *targets, const List *values) {
    Map *assigned = map_new();
    for (int k = 0; k < list_length(targets); k++) {
        EACH (Expr, node, k ? ir_nodes(list_at(values, k)) : NULL)
            if ((node->op == OP_ELEMENT || node->op == OP_SYMBOL) && map_get(assigned, node->ref))
                return true;
        map_put(assigned, ((const Expr *)list_at(targets, k))->ref, targets);
    }
    return false;
}

// Storing a half rounds it anyway.
static Expr *as_stored(const Expr *target, Expr *value) {
    bool rounded = ir_calls(value, HELPER_ROUND_TO_HALF);
    return rounded && target->symbol->type == KOSHI_F16 ? value->args[0] : value;
}

static void print_set(Printer *printer, const Stmt *stmt) {
    List *targets = ir_leaves(stmt->target), *values = ir_leaves(stmt->value), *texts = list_new();
    for (int k = 0; k < list_length(values); k++)
        values->pdata[k] = as_stored(list_at(targets, MIN(k, list_length(targets) - 1)), list_at(values, k));
    List *needed = ir_leaves(ir_array_of(values));
    EACH (Expr, target, targets)
        list_add(needed, ir_address(target));
    begin_values(printer, ir_array_of(needed));
    bool overlaps = reads_earlier_target(targets, values);
    for (int k = 0; k < list_length(values); k++) {
        Expr *value = list_at(values, k);
        printer->subject =
            ((const Symbol *)((const Expr *)list_at(targets, MIN(k, list_length(targets) - 1)))->ref)->name;
        list_add(texts, overlaps ? value_name(printer, value) : value_text(printer, value, CHOICE));
    }
    // One target for several values is a vector.
    for (int k = 0; k < list_length(targets); k++)
        print_store(printer, list_at(targets, k),
                    list_length(targets) == 1 ? text_join(texts, ", ") : list_at(texts, k));
    end_values(printer);
}

static void print_if(Printer *printer, const Stmt *stmt) {
    Branch branch = open_branch(printer, lone_value(printer, stmt->value), list_length(stmt->otherwise));
    print_block(printer, stmt->body);
    if (list_length(stmt->otherwise)) {
        turn_to_otherwise(printer, branch);
        print_block(printer, stmt->otherwise);
    }
    close_branch(printer, branch);
}

// An array that a loop makes and indexes is one piece of private memory, which its lanes would share.
static bool runs_in_lanes(const Stmt *loop) {
    if (loop->hint != HINT_INDEPENDENT)
        return false;
    List *parts = list_new();
    EACH (Stmt, stmt, stmt_all(loop->body))
        list_extend(parts, stmt_operands(stmt));
    return !list_length(parts) || !ir_picks_from_variables(ir_array_of(parts));
}

static void print_for(Printer *printer, const Stmt *stmt) {
    begin_values(printer, IR_ARRAY(stmt->value, stmt->limit, stmt->stride ? stmt->stride : ir_int(1)));
    const char *first = value_text(printer, stmt->value, CHOICE), *limit = value_text(printer, stmt->limit, SUM);
    const char *advance = stmt->stride ? text_format(" += %s", value_text(printer, stmt->stride, CHOICE)) : "++";
    end_values(printer);
    bool in_lanes = runs_in_lanes(stmt);
    if (in_lanes && stmt->copies)
        needs_file(printer, FILE_PREFETCH);
    if (stmt->hint == HINT_ROLLED)
        print_line(printer, "#pragma unroll %d", MAX(stmt->copies, 1));
    else if (stmt->hint == HINT_UNROLL)
        print_line(printer, "#pragma unroll");
    else if (in_lanes)
        print_line(printer, stmt->copies > 1 ? "KOSHI_ALL_AT_ONCE"
                            : stmt->copies   ? "KOSHI_SHORT_LOOP"
                                             : "KOSHI_VECTORISE");
    else if (stmt->hint == HINT_PIPELINED && stmt->copies > 1)
        print_line(printer, "#pragma ivdep safelen(%d)", stmt->copies);
    Namer *outer = printer->namer;
    printer->namer = namer_new(outer);
    const char *counter = declare_symbol(printer, stmt->symbol);
    open_block(printer, "for (%s %s = %s; %s < %s; %s%s)", type_name(printer, stmt->symbol->type), counter, first,
               counter, limit, counter, advance);
    printer->vectorising = in_lanes;
    print_block(printer, stmt->body);
    printer->vectorising = false;
    close_block(printer, "");
    printer->namer = outer;
}

static void print_pointer(Printer *printer, const Stmt *stmt) {
    const char *address = lone_value(printer, stmt->value);
    const char *target = stmt->ref ? text_format("struct %s", (const char *)map_get(printer->shared->names, stmt->ref))
                         : stmt->text ? stmt->text
                                      : memory_type(printer, stmt->symbol->type);
    const char *type = text_format("global %s%s *", stmt->hint == HINT_READ_ONLY ? "const " : "", target);
    bool converts = stmt->value->type != stmt->symbol->type;
    print_line(printer, "%s%s = %s%s;", type, declare_symbol(printer, stmt->symbol),
               converts ? text_format("(%s)", type) : "", address);
}

static void print_declaration(Printer *printer, const Stmt *stmt) {
    const Symbol *symbol = stmt->symbol;
    const char *value = stmt->kind == STMT_DEFINE ? lone_value(printer, stmt->value) : NULL;
    const char *name = text_format("%s%s", declare_symbol(printer, symbol), dimensions_text(symbol->shape));
    if (stmt->kind == STMT_DEFINE)
        print_line(printer, "const %s %s = %s;", type_name(printer, symbol->type), name, value);
    else if (stmt->kind == STMT_SHARE)
        print_line(printer, "local %s %s;", stmt->text ? stmt->text : memory_type(printer, symbol->type), name);
    else if (stmt->ref)
        print_line(printer, "%s %s%s;", record_type(printer, stmt->ref), name, symbol->shape.rank ? "" : " = {0}");
    else if (stmt->text)
        print_line(printer, "%s %s;", stmt->text, name);
    else
        print_line(printer, "%s %s = %s;", type_name(printer, symbol->type), name,
                   symbol->shape.rank           ? "{0}"
                   : symbol->type == KOSHI_BOOL ? "false"
                                                : "0");
}

// The condition must need no definitions of its own, which would stand outside the loop.
static void print_while(Printer *printer, const Stmt *stmt) {
    open_block(printer, "%s", stmt->value ? text_format("while (%s)", lone_value(printer, stmt->value)) : "for (;;)");
    print_block(printer, stmt->body);
    close_block(printer, "");
}

static void print_aging(Printer *printer, const Symbol *window) {
    const char *place = "";
    int values = 1;
    for (int k = window->shape.rank - 1; k > 0; values *= (int)window->shape.length[k--])
        place = text_format("[k%s%s]%s", values > 1 ? text_format(" / %d", values) : "",
                            k > 1 ? text_format(" %% %d", (int)window->shape.length[k]) : "", place);
    needs_file(printer, FILE_STREAM);
    print_line(printer, "KOSHI_AGE(%s, %d, %s);", symbol_name(printer, window), values, place);
}

static const char *label_name(Printer *printer, const Symbol *label) {
    if (!map_get(printer->symbols, label))
        map_put(printer->symbols, label, namer_claim_for_file(printer->namer, label->name));
    return map_get(printer->symbols, label);
}

void print_statement(Printer *printer, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_SET: print_set(printer, stmt); break;
    case STMT_IF: print_if(printer, stmt); break;
    case STMT_FOR: print_for(printer, stmt); break;
    case STMT_WHILE: print_while(printer, stmt); break;
    case STMT_JUMP: print_line(printer, "goto %s;", label_name(printer, stmt->symbol)); break;
    case STMT_LABEL: print_line(printer, "%s:;", label_name(printer, stmt->symbol)); break;
    case STMT_BREAK: print_line(printer, "break;"); break;
    case STMT_CONTINUE: print_line(printer, "continue;"); break;
    case STMT_DEFINE:
    case STMT_DECLARE:
    case STMT_SHARE: print_declaration(printer, stmt); break;
    case STMT_POINT: print_pointer(printer, stmt); break;
    case STMT_DO: print_line(printer, "%s;", lone_value(printer, stmt->value)); break;
    case STMT_BARRIER: print_line(printer, "barrier(CLK_LOCAL_MEM_FENCE);"); break;
    case STMT_RETURN: print_line(printer, "return;"); break;
    case STMT_AGE: print_aging(printer, stmt->symbol); break;
    case STMT_WINDOW:
        print_line(printer, "KOSHI_WINDOW(%s, %s, %d);", memory_type(printer, stmt->symbol->type),
                   declare_symbol(printer, stmt->symbol), (int)stmt->symbol->shape.length[0]);
        break;
    case STMT_SHIFT:
        print_line(printer, "KOSHI_SHIFT(%s, %d, %d);", symbol_name(printer, stmt->symbol),
                   (int)stmt->symbol->shape.length[0], stmt->copies);
        break;
    case STMT_SEND:
    case STMT_RECEIVE: print_channel_call(printer, stmt); break;
    default: g_error("statement %d has no place in generated code", stmt->kind);
    }
}

void print_heading(Printer *printer, const char *text, Span source) {
    enum { MOST_LINES = 16 };
    print_blank(printer);
    print_comment(printer, text);
    printer->quoted = (Span){0};
    print_source(printer, source, MOST_LINES);
}

static const char *subject_of(const Stmt *stmt) {
    if (stmt->symbol)
        return stmt->symbol->name;
    if (stmt->kind == STMT_DO && stmt->value->op == OP_CALL)
        return ir_calls(stmt->value, HELPER_NOTE_FAULT) ? "check" : stmt->value->helper->name + strlen("koshi_");
    return stmt->kind == STMT_IF || stmt->kind == STMT_REQUIRE ? "condition" : NULL;
}

void print_block(Printer *printer, const List *block) {
    EACH (Stmt, stmt, block) {
        if (stmt->kind == STMT_COMMENT) {
            print_heading(printer, stmt->text, stmt->span);
            continue;
        }
        print_source(printer, stmt->span, 1);
        printer->span = stmt->span.source ? stmt->span : printer->span;
        printer->subject = subject_of(stmt);
        printer->print(printer, stmt);
    }
}
