// Adds checks for values that may outgrow their types.
#include "kernel/overflow.h"

#include "ir/algebra.h"
#include "kernel/roll.h"

#include <math.h>

enum { SMALL_OFFSET = 1 << 16 };

// The host and kernels each have these functions, for their own ints.
static Expr *overflows(const Expr *operation) {
    Expr *a = operation->args[0], *b = operation->args[operation->count > 1];
    switch (operation->type == TYPE_INT ? operation->op : OP_CONST) {
    case OP_ADD: return IR_CALL(HELPER_SUM_OVERFLOWS, a, b);
    case OP_SUBTRACT: return IR_CALL(HELPER_DIFFERENCE_OVERFLOWS, a, b);
    case OP_MULTIPLY: return IR_CALL(HELPER_PRODUCT_OVERFLOWS, a, b);
    case OP_NEGATE:
    case OP_ABS: return IR_CALL(HELPER_DIFFERENCE_OVERFLOWS, ir_int(0), a);
    case OP_QUOTIENT: return both(is_equal(b, ir_int(-1)), IR_CALL(HELPER_DIFFERENCE_OVERFLOWS, ir_int(0), a));
    default: return ir_bool(false);
    }
}

static bool makes_int_of_real(const Expr *operation) {
    return operation->op == OP_CAST && type_is_real(operation->args[0]->type) && type_is_int(operation->type);
}

static bool fits_32_bits(const Expr *value) {
    return value->low >= INT32_MIN && value->high <= INT32_MAX;
}

// ---- On the host

static Expr *host_overflow(Expr *operation) {
    bool bounded = fits_32_bits(operation->args[0]) && fits_32_bits(operation->args[operation->count > 1]);
    return bounded ? ir_int(0)
                   : ir_fault_if(overflows(operation), TYPE_INT, operation->span,
                                 "this overflows a 64-bit int; write one operand as a real");
}

static Expr *host_rule(void *unused, Expr *operation) {
    (void)unused;
    return makes_int_of_real(operation) ? ir_cast_fault(operation)
                                        : ir_either_fault(ir_own_fault(operation), host_overflow(operation));
}

Expr *host_fault(Expr *values) {
    return ir_fault_by(values, host_rule, NULL);
}

static Expr *product_rule(void *unused, Expr *operation) {
    (void)unused;
    if (operation->op != OP_MULTIPLY)
        return ir_int(0);
    // A table's own index is a cell's or an element's, which 32 bits hold.
    for (int k = 0; k < 2; k++)
        if (operation->args[k]->op == OP_SYMBOL && operation->args[k]->symbol->kind == SYMBOL_LOCAL &&
            fits_32_bits(operation->args[!k]))
            return ir_int(0);
    return host_overflow(operation);
}

Expr *product_fault(Expr *value) {
    return ir_fault_by(value, product_rule, NULL);
}

// ---- In kernels

struct IntChecks {
    HostTest host;
    IntRanges *ranges;
    Map *sources; // an int -> the cast whose result it may be, or itself
    Span span;
};

IntChecks *int_checks_new(const Program *program) {
    return NEW(IntChecks, host_test(program), int_ranges_new(program->model), .sources = map_new());
}

static Expr *cell_fault_if(const IntChecks *checks, Expr *condition, const Expr *where, const char *message) {
    Span span = where->span.source == checks->span.source ? where->span : checks->span;
    return ir_fault_if(condition, TYPE_INT, span, message);
}

// A saturated int stays huge after a small offset, as in floor(log(v)) + 10.
static bool passes_on_an_argument(const Expr *operation) {
    for (int k = 0; (operation->op == OP_ADD || operation->op == OP_SUBTRACT) && k < 2; k++)
        if (operation->args[k]->low >= -SMALL_OFFSET && operation->args[k]->high <= SMALL_OFFSET)
            return true;
    return operation->op == OP_MIN || operation->op == OP_MAX || operation->op == OP_SELECT;
}

// A kernel's cast gives the nearest int to a real that is too large. Gives such a cast if the value may be its result.
static Expr *saturating_source(IntChecks *checks, Expr *value) {
    if (value->type != TYPE_INT || comes_from_host(checks->host, value))
        return NULL;
    if (!passes_on_an_argument(value))
        return makes_int_of_real(value) ? value : map_get(checks->sources, value);
    if (!map_get(checks->sources, value)) {
        Expr *source = NULL;
        for (int k = 0; k < value->count && !source; k++)
            source = saturating_source(checks, value->args[k]);
        map_put(checks->sources, value, source ? source : value);
    }
    return map_get(checks->sources, value) == value ? NULL : map_get(checks->sources, value);
}

void assume_assigned(IntChecks *checks, Expr *variable, IntRange range, Expr *value) {
    assume_range(checks->ranges, variable, range);
    if (saturating_source(checks, value))
        map_put(checks->sources, variable, saturating_source(checks, value));
}

static Expr *saturation_fault(IntChecks *checks, Expr *value) {
    Expr *cast = saturating_source(checks, value);
    if (!cast)
        return ir_int(0);
    IntRange range = kernel_range(checks->ranges, value);
    int64_t most = INT32_MAX - (value == cast ? 0 : 16 * SMALL_OFFSET);
    Expr *lowest = range.low < (double)-most ? is_at_most(value, ir_int(-most - 1)) : ir_bool(false);
    Expr *highest = range.high >= (double)most ? is_at_least(value, ir_int(most)) : ir_bool(false);
    return cell_fault_if(checks, either(lowest, highest), cast, "this is too large for a kernel's 32-bit int");
}

// A saturated int still clamps and compares as the true one would, and as an index it has a fault of its own.
static Expr *saturated_arguments(IntChecks *checks, const Expr *operation) {
    Expr *fault = ir_int(0);
    bool harmless = passes_on_an_argument(operation) || operation->op >= OP_LESS || operation->op == OP_CHECKED;
    for (int k = 0; !harmless && k < operation->count; k++)
        fault = ir_either_fault(fault, saturation_fault(checks, operation->args[k]));
    return fault;
}

// Checking a loop's state means running the loop again, and a count of its turns fits as its counter does. So
// does a particle's count of its events, or a ray's of its cells.
static bool counts_turns(const IntChecks *checks, const Expr *operation) {
    Op counter = operation->args[0]->op;
    if ((operation->op != OP_ADD && operation->op != OP_SUBTRACT) || (counter != OP_STATE && counter != OP_SYMBOL))
        return false;
    IntRange step = kernel_range(checks->ranges, operation->args[1]);
    return step.low >= -1 && step.high <= 1;
}

// A count, which moves one way, needs only a comparison.
static Expr *overflows_in_kernel(const IntChecks *checks, const Expr *operation) {
    Expr *a = operation->args[0], *b = operation->args[operation->count > 1];
    if ((operation->op != OP_ADD && operation->op != OP_SUBTRACT) || kernel_range(checks->ranges, b).low < 0)
        return overflows(operation);
    return operation->op == OP_ADD ? is_above(a, minus(ir_int(INT32_MAX), b)) : is_below(a, plus(ir_int(INT32_MIN), b));
}

static Expr *kernel_overflow(const IntChecks *checks, Expr *operation) {
    if (operation->type != TYPE_INT || operation->op < OP_NEGATE || counts_turns(checks, operation))
        return ir_int(0);
    IntRange range = exact_range(checks->ranges, operation);
    if (range.low >= INT32_MIN && range.high <= INT32_MAX)
        return ir_int(0);
    return cell_fault_if(checks, overflows_in_kernel(checks, operation), operation,
                         "this overflows a kernel's 32-bit int");
}

static Expr *cell_rule(void *data, Expr *operation) {
    IntChecks *checks = data;
    if (!ir_is_array(operation) && comes_from_host(checks->host, operation))
        return makes_int_of_real(operation) ? ir_cast_fault(operation) : ir_own_fault(operation);
    Expr *a = operation->args[0];
    if (makes_int_of_real(operation))
        return cell_fault_if(checks, differs(a, a), operation, "this makes an int of a NaN");
    return ir_either_fault(ir_either_fault(ir_own_fault(operation), saturated_arguments(checks, operation)),
                           kernel_overflow(checks, operation));
}

Expr *kernel_int_fault(IntChecks *checks, Expr *operation, Span span) {
    checks->span = span;
    return cell_rule(checks, operation);
}

Expr *cell_fault(Program *program, Expr *values, Span span) {
    IntChecks *checks = int_checks_new(program);
    checks->span = span;
    return ir_fault_by(values, cell_rule, checks);
}

// ---- In storage

// The least real of the type that rounds to infinity in the storage. A double becomes a half by way of a float.
static double too_large_for(Type storage, Type type) {
    return storage == KOSHI_F32 ? 0x1.ffffffp127 : type == KOSHI_F32 ? 65520 : 65520 - 0x1p-9;
}

static bool surely_fits(Type storage, const Expr *value) {
    if (value->op == OP_LOAD)
        return type_bytes(value->field->storage) <= type_bytes(storage);
    if (type_bytes(value->type) <= type_bytes(storage) || fits_32_bits(value))
        return true;
    return value->op == OP_CONST && type_is_real(storage) &&
           (!isfinite(value->real) || fabs(value->real) < too_large_for(storage, value->type));
}

// One comparison of the largest element serves for all. An infinity is stored as it is.
static Expr *outgrows(Type storage, Expr *values) {
    Expr *largest = NULL;
    Type type = values->type;
    for (int k = 0; k < values->count; k++) {
        Expr *size = surely_fits(storage, values->args[k]) ? NULL : ir_unary(OP_ABS, values->args[k]);
        if (size && largest)
            size = type_is_int(type)                           ? greater(largest, size)
                   : type == KOSHI_F32 && storage == KOSHI_F16 ? IR_CALL(HELPER_MAX_HALF, largest, size)
                                                               : ir_math("fmax", largest, size);
        largest = size ? size : largest;
    }
    if (!largest || type_is_int(type))
        return largest ? is_above(largest, ir_int(INT32_MAX)) : ir_bool(false);
    Expr *limit = ir_intern((Expr){OP_CONST, type, .real = too_large_for(storage, type)});
    return both(is_at_least(ir_named(largest, largest->op == OP_CONST ? NULL : "largest"), limit),
                is_below(largest, ir_intern((Expr){OP_CONST, type, .real = INFINITY})));
}

Expr *storage_fault(const Field *field, Expr *values, Type site, Span span) {
    if (field->is_of_solver)
        return ir_constant(site, 0);
    const char *storage = field->storage == KOSHI_F16   ? "f16 (over 65504)"
                          : field->storage == KOSHI_F32 ? "f32"
                                                        : "a 32-bit int";
    const char *message = text_format("'%s' gets a value too large for %s", field->name, storage);
    if (values->count <= MOST_UNROLLED)
        return ir_fault_if(outgrows(field->storage, values), site, span, message);
    // The elements of a wide field are checked one by one, which rolls into a loop.
    Expr **faults = NEW_ARRAY(Expr *, values->count);
    for (int k = 0; k < values->count; k++)
        faults[k] = ir_fault_if(outgrows(field->storage, ir_array(1, &values->args[k])), site, span, message);
    for (int apart = 1; apart < values->count; apart *= 2)
        for (int k = 0; k + apart < values->count; k += 2 * apart)
            faults[k] = ir_either_fault(faults[k], faults[k + apart]);
    return faults[0];
}

CellCode stored_in(const Field *field, CellCode code, Span span) {
    return (CellCode){rounded_for(field, code.values),
                      ir_either_fault(code.fault, storage_fault(field, code.values, KOSHI_I32, span))};
}
