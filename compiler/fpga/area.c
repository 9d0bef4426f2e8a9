// Rough sizes of hardware. A DSP block does one f32 sum, product or fma, and an M20K block holds 512 words of 40 bits.
// The rest are round figures, of the order of the parts that Fujita et al. 2017 list.
#include "fpga/design.h"

enum {
    BLOCK_BITS = 40,
    BLOCK_WORDS = 512,
    SHALLOW_WORDS = 32, // up to which a memory is made of logic
    LOGIC_AN_OPERATION = 40,
    LOGIC_A_DOUBLE = 700,
    LOGIC_A_KERNEL = 1500,
    LOGIC_A_PORT = 300,
    CLOCKS_AN_OPERATION = 4,
};

Area area_plus(Area a, Area b, double times) {
    return (Area){a.multipliers + times * b.multipliers, a.blocks + times * b.blocks, a.logic + times * b.logic};
}

// The sums and products in each function of cl/fast.cl. A division or a root counts as five.
static int fast_operations(const Expr *call) {
    static const int operations[HELPER_COUNT] = {
        [HELPER_FAST_DIVIDE] = 5, [HELPER_FAST_SQRT] = 5, [HELPER_FAST_LOG] = 14,
        [HELPER_FAST_EXP] = 11,   [HELPER_FAST_SIN] = 13, [HELPER_FAST_COS] = 13,
        [HELPER_FAST_HYPOT] = 10, [HELPER_DIVIDEF] = 3,   [HELPER_DIVIDE] = 3};
    return call->op == OP_CALL ? operations[(const Helper *)call->ref - helpers] : 0;
}

static int operations_of(const Expr *expr) {
    return ir_own_cost(expr) + fast_operations(expr);
}

static double multipliers_of(const Expr *expr) {
    bool real = type_is_real(expr->type), wide = type_bytes(expr->type) == 8;
    switch (expr->op) {
    case OP_ADD:
    case OP_SUBTRACT: return expr->type == KOSHI_F32;
    case OP_MULTIPLY:
    case OP_FMA: return real ? 1 + 3 * wide : expr->args[0]->constant || expr->args[1]->constant ? 0 : 2 + 2 * wide;
    case OP_DIVIDE:
    case OP_MATH: return real && ir_own_cost(expr) > 4 ? ir_own_cost(expr) * (wide ? 1.5 : 0.5) : 0;
    case OP_RANDOM: return 40;
    default: return fast_operations(expr);
    }
}

Area area_of_code(Expr *code) {
    Area area = {0};
    EACH (Expr, node, ir_nodes(code)) {
        double multipliers = multipliers_of(node);
        area.multipliers += multipliers;
        area.blocks += multipliers > 4 ? 3 : 0; // tables of coefficients
        area.logic += operations_of(node) * (node->type == KOSHI_F64 ? LOGIC_A_DOUBLE : LOGIC_AN_OPERATION);
    }
    return area;
}

int clocks_of_code(Expr *code, const List *sources) {
    Map *ready = map_new(); // a node on such a path -> 1 + the operations up to it
    EACH (Expr, node, ir_nodes(code)) {
        int latest = !sources || (node->op == OP_SYMBOL && list_find(sources, node->ref) >= 0);
        for (int k = 0; k < node->count; k++)
            latest = MAX(latest, GPOINTER_TO_INT(map_get(ready, node->args[k])));
        map_put(ready, node, GINT_TO_POINTER(latest ? MIN(latest + operations_of(node), 1 << 24) : 0));
    }
    return CLOCKS_AN_OPERATION * MAX(GPOINTER_TO_INT(map_get(ready, code)) - 1, 0);
}

Area area_of_memory(int bits, int64_t words) {
    if (words <= SHALLOW_WORDS)
        return (Area){.logic = words > 1 ? bits : 0.5 * bits * (double)words};
    return (Area){.blocks = ceil((double)bits / BLOCK_BITS) * ceil((double)words / BLOCK_WORDS), .logic = 30};
}

Area area_of_channel(const Channel *channel) {
    return area_plus((Area){0}, area_of_memory(channel->record->bits, MAX(channel->depth, 1)),
                     (double)koshi_shape_count(&channel->shape));
}

Area area_of_ports(int count, int bits) {
    return area_plus((Area){.logic = LOGIC_A_KERNEL},
                     area_plus(area_of_memory(bits, BLOCK_WORDS), (Area){.logic = LOGIC_A_PORT + bits}, 1), count);
}

// A kernel with a work-item a cell has a port for each load and store.
static Area area_of_plain_kernel(const Kernel *kernel) {
    List *code = list_new();
    EACH (Stmt, stmt, stmt_all(kernel->body)) {
        list_add(code, stmt->value ? stmt->value : ir_i32(0));
        list_add(code, stmt->target ? stmt->target : ir_i32(0));
    }
    Expr *whole = ir_array_of(code);
    return area_plus(area_of_code(whole), area_of_ports(list_length(ir_find(whole, OP_ELEMENT)), 32), 1);
}

Area area_of_kernel(const Kernel *kernel) {
    if (kernel->on_host)
        return (Area){0};
    return kernel->area.logic > 0 ? area_plus((Area){0}, kernel->area, kernel_units(kernel))
                                  : area_of_plain_kernel(kernel);
}

// cl/halo.cl loads a box to copy, and copies values of four widths. cl/wrap.cl has a kernel for each width.
Area area_of_halo_kernels(const Program *program) {
    Margins margins = margins_of(program, &program->model->grid);
    return area_plus(margins.has_halo ? area_of_ports(9, 32) : (Area){0}, area_of_ports(2, 32), margins.wraps ? 4 : 0);
}

Area area_of_program(const Program *program) {
    Area area = area_plus(program->target.board->support, area_of_halo_kernels(program), 1);
    EACH (Kernel, kernel, program->kernels)
        area = area_plus(area, area_of_kernel(kernel), 1);
    EACH (Design, design, program->designs)
        EACH (Channel, channel, design->channels)
            area = area_plus(area, area_of_channel(channel), 1);
    return area;
}
