// Prints a kernel's parameters, and the code that unpacks them where they are packed.
#include "emit/arguments.h"
#include "koshi_batch.h"
#include "koshi_box.h"
#include "koshi_sweep.h"

enum { POINTER_BYTES = 8 };

static int uniform_bytes(const Kernel *kernel) {
    int bytes = 0;
    EACH (Uniform, uniform, kernel->uniforms->uniforms)
        bytes += MAX(type_bytes(uniform->member->type), 4);
    return (bytes + 7) / 8 * 8 * kernel->steps;
}

static int argument_bytes(const Kernel *kernel, const Argument *argument) {
    switch (argument->kind) {
    case KOSHI_UNIFORMS: return uniform_bytes(kernel);
    case KOSHI_STRUCT: return argument->index == KOSHI_BATCH ? sizeof(KoshiBatch) : sizeof(KoshiSweep);
    default: return argument->copies ? 2 * POINTER_BYTES : POINTER_BYTES;
    }
}

static bool fits(const Program *program, const Kernel *kernel, KoshiArgumentPacking packing) {
    int bytes = sizeof(KoshiBox) + sizeof(KoshiWork) + (packing ? 2 * POINTER_BYTES : 0);
    EACH (Argument, argument, kernel->arguments)
        bytes += koshi_packs_argument(packing, argument->kind) ? 0 : argument_bytes(kernel, argument);
    return bytes <= program->target.argument_bytes;
}

KoshiArgumentPacking kernel_packing(const Program *program, const Kernel *kernel) {
    return fits(program, kernel, KOSHI_UNPACKED)       ? KOSHI_UNPACKED
           : fits(program, kernel, KOSHI_PACKS_VALUES) ? KOSHI_PACKS_VALUES
                                                       : KOSHI_PACKS_FIELDS_TOO;
}

const char *given_type(const Printer *printer, const Kernel *kernel) {
    Map *names = printer->shared->names;
    return kernel->steps == 1 ? map_get(names, kernel->uniforms)
                              : text_format("%s_given_steps", (const char *)map_get(names, kernel));
}

static void print_steps_type(Printer *printer, const Kernel *kernel) {
    open_block(printer, "struct %s", given_type(printer, kernel));
    print_line(printer, "struct %s at[%d];", (const char *)map_get(printer->shared->names, kernel->uniforms),
               kernel->steps);
    close_block(printer, ";");
    print_blank(printer);
}

static const char *pointer_type(const Printer *printer, const Argument *argument) {
    return text_format("global %s%s *", argument->access >= KOSHI_WRITE || argument->has_ghosts ? "" : "const ",
                       argument->rows ? argument->rows : memory_type(printer, argument->symbol->type));
}

const char *parameter_text(Printer *printer, const Kernel *kernel, const Argument *argument) {
    if (argument->kind == KOSHI_UNIFORMS)
        return text_format("const struct %s %sgiven", given_type(printer, kernel), printer->points_at_given ? "*" : "");
    if (argument->kind == KOSHI_STRUCT)
        return argument->index == KOSHI_BATCH ? "const KoshiBatch batch" : "const KoshiSweep sweep";
    // Faults are reported in the buffer that holds results, and a field's earlier copy may be its present one.
    bool shared = argument->kind == KOSHI_FAULTS ||
                  (argument->kind == KOSHI_BUFFER && argument->index == KOSHI_RESULTS) ||
                  argument->version == KOSHI_DESTINATION || argument->version == KOSHI_DESTINATION_EARLIER;
    const char *name = declare_symbol(printer, argument->symbol);
    return text_format("%s%s%s%s", pointer_type(printer, argument), shared ? "" : "restrict ", name,
                       argument->copies ? text_format(", uint %s", declare_symbol(printer, argument->copies)) : "");
}

static const char *banks_text(const char *type) {
    List *banks = list_new();
    for (int bank = 0; bank < KOSHI_BANKS; bank++)
        list_add(banks, text_format("%skoshi_bank_%d", type, bank));
    return text_join(banks, ", ");
}

const char *parameters_text(Printer *printer, const Kernel *kernel) {
    KoshiArgumentPacking packing = kernel_packing(printer->shared->program, kernel);
    List *parameters = list_of((const char *[]){"const KoshiBox box", "const KoshiWork work", NULL});
    EACH (Argument, argument, kernel->arguments) {
        if (argument->kind == KOSHI_UNIFORMS && kernel->steps > 1)
            print_steps_type(printer, kernel);
        if (!koshi_packs_argument(packing, argument->kind))
            list_add(parameters, parameter_text(printer, kernel, argument));
    }
    if (packing)
        list_add(parameters, "global const ulong *restrict koshi_places, global const char *restrict koshi_tables");
    if (packing == KOSHI_PACKS_FIELDS_TOO)
        list_add(parameters, banks_text("global char *"));
    return text_join(parameters, ", ");
}

static void unpack(Printer *printer, const Argument *argument, int word) {
    const char *type = pointer_type(printer, argument), *name = declare_symbol(printer, argument->symbol);
    if (argument->kind == KOSHI_TABLE)
        print_line(printer, "%s%s = (%s)(koshi_tables + koshi_places[%d]);", type, name, type, word);
    else
        print_line(printer, "%s%s = (%s)(koshi_banks[koshi_places[%d] %% %d] + koshi_places[%d] / %d * %d);", type,
                   name, type, word, KOSHI_BANKS, word, KOSHI_BANKS, KOSHI_BANKS);
    if (argument->copies)
        print_line(printer, "const uint %s = koshi_places[%d];", declare_symbol(printer, argument->copies), word + 1);
}

void begin_unpacking(Printer *printer, const Kernel *kernel) {
    KoshiArgumentPacking packing = kernel_packing(printer->shared->program, kernel);
    int count = list_length(kernel->arguments);
    if (packing == KOSHI_PACKS_FIELDS_TOO)
        print_line(printer, "global char *const koshi_banks[] = {%s};", banks_text(""));
    for (int k = 0; packing && k < count; k++) {
        const Argument *argument = list_at(kernel->arguments, k);
        if (argument->kind == KOSHI_UNIFORMS)
            g_string_append_printf(printer->out, "#define given (*(global const struct %s *)(koshi_places + %d))\n",
                                   given_type(printer, kernel), KOSHI_PLACE_WORDS * count);
        else if (koshi_packs_argument(packing, argument->kind))
            unpack(printer, argument, KOSHI_PLACE_WORDS * k);
    }
}

void end_unpacking(Printer *printer, const Kernel *kernel) {
    if (kernel_packing(printer->shared->program, kernel))
        g_string_append(printer->out, "#undef given\n");
}
