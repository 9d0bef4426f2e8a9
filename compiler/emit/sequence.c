// Prints koshi_run_sequence, to which the runtime's forest/sequence.c passes every field and table. A sequence is
// itself an argument, so it needs no copy to the device, and takes all the room that the other arguments leave.
#include "emit/sequence.h"

#include "emit/arguments.h"
#include "ir/refinement.h"
#include "koshi_box.h"
#include "koshi_forest.h"

enum { POINTER_BYTES = 8, LEAST_SEQUENCE_BYTES = 512 };

static const char *const fixed_buffers[] = {
    "global uint *ended",
    "global int *faults",
    "global const KoshiNode *restrict nodes",
    "global const KoshiTransfer *restrict prolongations",
    "global const KoshiTransfer *restrict restrictions",
    "global const KoshiFace *restrict faces",
    "global const KoshiMatch *restrict matches",
    "global KOSHI_FLUX *fluxes",
};

static bool may_be_sequenced(const Program *program, const Kernel *kernel) {
    return kernel && kernel->suits_sequences && !kernel_packing(program, kernel);
}

int sequence_bytes(const Program *program) {
    int pointers = (int)G_N_ELEMENTS(fixed_buffers) + list_length(program->fields) + list_length(program->tables);
    int others = (int)sizeof(KoshiBox) + 2 * (int)sizeof(int) + POINTER_BYTES * pointers;
    int bytes = (program->target.argument_bytes - others) / 8 * 8;
    EACH (Kernel, kernel, bytes >= LEAST_SEQUENCE_BYTES ? program->kernels : NULL)
        if (may_be_sequenced(program, kernel) && kernel->launch != KOSHI_BY_TRANSFERS)
            return bytes;
    return 0;
}

bool is_sequenced(const Program *program, const Kernel *kernel) {
    return may_be_sequenced(program, kernel) && sequence_bytes(program);
}

static const char *body_name(const Printer *printer, const Kernel *kernel) {
    return text_format("koshi_do_%s", (const char *)map_get(printer->shared->names, kernel));
}

void print_sequenced_kernel(Printer *printer, const Kernel *kernel, const char *parameters) {
    open_block(printer, "KOSHI_INLINE void %s(%s)", body_name(printer, kernel), parameters);
    print_block(printer, kernel->body);
    close_block(printer, "");
    printer->namer = namer_new(printer->namer->outer);
    printer->points_at_given = false;
    List *declared = list_of((const char *[]){"const KoshiBox box", "const KoshiWork work", NULL});
    List *passed = list_of((const char *[]){"box", "work", NULL});
    EACH (Argument, argument, kernel->arguments) {
        list_add(declared, parameter_text(printer, kernel, argument));
        list_add(passed, argument->kind == KOSHI_UNIFORMS ? "&given" : symbol_name(printer, argument->symbol));
        if (argument->copies)
            list_add(passed, symbol_name(printer, argument->copies));
    }
    print_blank(printer);
    print_line(printer, "__attribute__((reqd_work_group_size(%d, 1, 1)))", kernel->group[0]);
    open_block(printer, "kernel void %s(%s)", (const char *)map_get(printer->shared->names, kernel),
               text_join(declared, ", "));
    print_line(printer, "%s(%s);", body_name(printer, kernel), text_join(passed, ", "));
    close_block(printer, "");
}

static const char *buffer_name(const Program *program, const Kernel *kernel, int index) {
    static const char *const names[] = {
        [KOSHI_NODES] = "nodes", [KOSHI_FACES] = "faces", [KOSHI_MATCHES] = "matches", [KOSHI_FLUXES] = "fluxes"};
    if (index == KOSHI_TRANSFERS)
        return kernel == program->blocks.prolongation ? "prolongations" : "restrictions";
    return names[index];
}

static const char *argument_in_sequence(Printer *printer, const Kernel *kernel, const Argument *argument, Map *names) {
    switch (argument->kind) {
    case KOSHI_UNIFORMS: return text_format("(const struct %s *)given", given_type(printer, kernel));
    case KOSHI_FAULTS: return "faults";
    case KOSHI_BUFFER: return buffer_name(printer->shared->program, kernel, argument->index);
    default: return map_get(names, argument->object);
    }
}

static void print_case(Printer *printer, const Kernel *kernel, Map *names) {
    List *passed = list_of((const char *[]){"box", "cursor.work", NULL});
    EACH (Argument, argument, kernel->arguments) {
        list_add(passed, argument_in_sequence(printer, kernel, argument, names));
        if (argument->copies)
            list_add(passed, text_format("koshi_copies(copies, %d)", list_find(kernel->arguments, argument)));
    }
    print_line(printer, "case %d: %s(%s); break;", kernel->index, body_name(printer, kernel), text_join(passed, ", "));
}

static const char *sequence_parameters(Printer *printer, Map *names) {
    const Program *program = printer->shared->program;
    Namer *namer = namer_new(NULL);
    List *parameters =
        list_of((const char *[]){"const KoshiBox box", "const KoshiSequence sequence", "int groups, uint first", NULL});
    for (size_t k = 0; k < G_N_ELEMENTS(fixed_buffers); k++)
        list_add(parameters, fixed_buffers[k]);
    EACH (Field, field, program->fields) {
        map_put(names, field, namer_claim(namer, text_format("%s_pool", field->name)));
        list_add(parameters, text_format("global %s *%s", memory_type(printer, stored_type(program, field)),
                                         (const char *)map_get(names, field)));
    }
    EACH (Table, table, program->tables) {
        map_put(names, table, namer_claim(namer, text_format("%s_table", table->name)));
        list_add(parameters, text_format("global const %s *restrict %s", memory_type(printer, table->type),
                                         (const char *)map_get(names, table)));
    }
    return text_join(parameters, ", ");
}

void print_sequence_kernel(Printer *printer) {
    const Program *program = printer->shared->program;
    Map *names = map_new();
    print_heading(printer, "many small launches of the kernels above, as one", (Span){0});
    print_line(printer, "__attribute__((reqd_work_group_size(KOSHI_SEQUENCE_GROUP, 1, 1)))");
    open_block(printer, "kernel void koshi_run_sequence(%s)", sequence_parameters(printer, names));
    print_line(printer, "KoshiCursor cursor = {.group = get_group_id(0)};");
    open_block(printer, "for (; cursor.group < groups; cursor.group += get_num_groups(0))");
    print_line(printer, "koshi_begin_group(&cursor, &sequence, ended, first);");
    print_line(printer, "const KoshiSequenced *launch = koshi_launch_at(&sequence, cursor.launch);");
    print_line(printer, "const uchar *copies = (const uchar *)&sequence + launch->copies;");
    print_line(printer, "const uchar *given = (const uchar *)&sequence + launch->uniforms;");
    open_block(printer, "switch (launch->index)");
    EACH (Kernel, kernel, program->kernels)
        if (may_be_sequenced(program, kernel))
            print_case(printer, kernel, names);
    close_block(printer, "");
    print_line(printer, "koshi_end_group(ended);");
    close_block(printer, "");
    close_block(printer, "");
}
