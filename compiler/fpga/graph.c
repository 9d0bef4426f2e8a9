// Checks what Intel's emulator lets pass, but its compiler refuses or builds slowly. Each kernel is walked as the
// hardware has it: once for each of its units, and with its unrolled loops written out.
#include "fpga/design.h"

typedef struct {
    const Kernel *kernel;
    Map *writers, *readers; // an element's name -> its kernel
    Map *values;            // the unit's index, unrolled counters, and the constants that are made from them
    List *windows;
    bool pipelined;
    const char *problem;
} DesignCheck;

static void complain(DesignCheck *walk, const char *problem) {
    walk->problem = walk->problem ? walk->problem : text_format("%s %s", walk->kernel->name, problem);
}

static Expr *known_leaf(Rewriter *rewriter, Expr *expr) {
    return expr->op == OP_SYMBOL ? map_get(rewriter->data, expr->ref) : NULL;
}

static Expr *as_built(const DesignCheck *walk, Expr *expr) {
    return ir_rewrite(&(Rewriter){.visit = known_leaf, .data = walk->values}, expr);
}

static bool is_index_into(const Expr *index, int64_t length) {
    return index->op == OP_CONST && index->integer >= 0 && index->integer < length;
}

static void note_call(DesignCheck *walk, const Stmt *call) {
    Channel *channel = call->ref;
    GString *name = g_string_append(text_buffer(), channel->name);
    for (int k = 0; k < channel->shape.rank; k++) {
        const Expr *index = as_built(walk, call->value->args[k]);
        if (!is_index_into(index, channel->shape.length[k]))
            complain(walk, text_format("indexes %s by what is not a constant within it", channel->name));
        g_string_append_printf(name, "[%d]", (int)index->integer);
    }
    bool sends = call->kind == STMT_SEND;
    Map *ends = sends ? walk->writers : walk->readers;
    if (map_get(ends, name->str))
        complain(walk, text_format("is a second place that %s %s", sends ? "writes" : "reads", name->str));
    map_put(ends, name->str, walk->kernel);
}

// A tap must be a constant, or the array becomes a memory with a port for each.
static void check_taps(DesignCheck *walk, Expr *code) {
    EACH (Expr, element, ir_find(code, OP_ELEMENT)) {
        const Symbol *array = element->ref;
        if (list_find(walk->windows, array) >= 0 &&
            !is_index_into(as_built(walk, element->args[0]), array->shape.length[0]))
            complain(walk, text_format("taps %s at what is not a constant within it", array->name));
    }
}

static void walk_block(DesignCheck *walk, const List *block);

static void walk_loop(DesignCheck *walk, const Stmt *loop) {
    if (loop->hint == HINT_UNROLL) {
        const Expr *first = as_built(walk, loop->value), *end = as_built(walk, loop->limit);
        if (first->op != OP_CONST || end->op != OP_CONST)
            complain(walk, "unrolls a loop whose length is not a constant");
        for (int64_t k = first->integer; !walk->problem && k < end->integer; k++) {
            map_put(walk->values, loop->symbol, ir_i32(k));
            walk_block(walk, loop->body);
        }
        return;
    }
    if (walk->pipelined)
        complain(walk, "has a loop within its pipelined one");
    walk->pipelined = loop->hint == HINT_PIPELINED;
    walk_block(walk, loop->body);
    walk->pipelined = false;
}

static void walk_branches(DesignCheck *walk, const Stmt *branch) {
    const Expr *condition = as_built(walk, branch->value);
    if (!ir_is(condition, false))
        walk_block(walk, branch->body);
    if (!ir_is(condition, true))
        walk_block(walk, branch->otherwise);
}

static void walk_statement(DesignCheck *walk, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_SEND:
    case STMT_RECEIVE: note_call(walk, stmt); break;
    case STMT_FOR:
    case STMT_WHILE: walk_loop(walk, stmt); break;
    case STMT_IF: walk_branches(walk, stmt); break;
    case STMT_WINDOW:
        if (walk->windows)
            list_add_once(walk->windows, stmt->symbol);
        break;
    case STMT_DEFINE:
        if (!type_is_real(stmt->symbol->type))
            map_put(walk->values, stmt->symbol, as_built(walk, stmt->value));
        break;
    case STMT_SET:
        if (walk->windows) // the units tap alike
            check_taps(walk, IR_ARRAY(stmt->target, stmt->value));
        break;
    case STMT_BARRIER: complain(walk, "has a barrier"); break;
    case STMT_BREAK:
    case STMT_RETURN:
    case STMT_JUMP:
        if (walk->pipelined)
            complain(walk, "leaves its pipelined loop early");
        break;
    default: break;
    }
}

static void walk_block(DesignCheck *walk, const List *block) {
    EACH (Stmt, stmt, block)
        walk_statement(walk, stmt);
}

static void walk_kernel(DesignCheck *walk, const Kernel *kernel) {
    walk->kernel = kernel;
    for (int unit = 0; unit < kernel_units(kernel); unit++) {
        walk->values = map_new();
        walk->windows = unit ? NULL : list_new();
        for (int axis = 0, rest = unit; axis < 3; rest /= kernel->tile[axis++])
            map_put(walk->values, stage_unit(axis)->ref, ir_i32(rest % kernel->tile[axis]));
        walk_block(walk, kernel->body);
    }
}

static const char *element_name(const Channel *channel, int64_t element) {
    const char *indices = "";
    for (int k = channel->shape.rank - 1; k >= 0; element /= channel->shape.length[k--])
        indices = text_format("[%d]%s", (int)(element % channel->shape.length[k]), indices);
    return text_format("%s%s", channel->name, indices);
}

static const char *check_ends(const DesignCheck *walk, Channel *channel) {
    channel->links = list_new();
    for (int64_t element = 0; element < koshi_shape_count(&channel->shape); element++) {
        const char *name = element_name(channel, element);
        Link link = {map_get(walk->writers, name), map_get(walk->readers, name), 1}, *last = NULL;
        if (!link.writer || !link.reader)
            return text_format("%s has no %s", name, link.writer ? "reader" : "writer");
        EACH (Link, earlier, channel->links)
            last = earlier->writer == link.writer && earlier->reader == link.reader ? earlier : last;
        if (last)
            last->count++;
        else
            list_add(channel->links, arena_copy(&link, sizeof link));
    }
    return NULL;
}

const char *check_design(Design *design) {
    DesignCheck walk = {.writers = map_new_text(), .readers = map_new_text()};
    EACH (Kernel, kernel, design->kernels) {
        walk_kernel(&walk, kernel);
        if (kernel->launch != KOSHI_AS_TASK && list_length(kernel->arguments))
            complain(&walk, "takes arguments");
    }
    EACH (Channel, channel, design->channels)
        walk.problem = walk.problem ? walk.problem : check_ends(&walk, channel);
    return walk.problem;
}
