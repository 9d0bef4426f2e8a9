// The names of kernels, and the structures that carry the host's values to them. Both files declare these alike.
#include "emit/printer.h"

void name_kernels(Shared *shared) {
    Namer *namer = namer_new(NULL);
    EACH (Kernel, kernel, shared->program->kernels) {
        map_put(shared->names, kernel, namer_claim(namer, kernel->name));
        Uniforms *uniforms = kernel->uniforms;
        if (!list_length(uniforms->uniforms) || !list_add_once(shared->uniforms, uniforms))
            continue;
        map_put(shared->names, uniforms, namer_claim(namer, text_format("%s_given", uniforms->name)));
        Namer *members = namer_new(NULL);
        EACH (Uniform, uniform, uniforms->uniforms)
            map_put(shared->names, uniform, namer_claim(members, uniform->member->name));
    }
}

// Doubles come first and a bool is an int, so that every compiler lays the members out alike.
static void print_members(Printer *printer, const Uniforms *uniforms, bool doubles) {
    EACH (Uniform, uniform, uniforms->uniforms) {
        Type type = uniform->member->type == KOSHI_BOOL ? KOSHI_I32 : uniform->member->type;
        if ((type == KOSHI_F64) == doubles)
            print_line(printer, "%s %s;", type_name(printer, type),
                       (const char *)map_get(printer->shared->names, uniform));
    }
}

void print_uniform_types(Printer *printer) {
    EACH (Uniforms, uniforms, printer->shared->uniforms) {
        const char *name = map_get(printer->shared->names, uniforms);
        print_blank(printer);
        open_block(printer, "struct %s", name);
        print_members(printer, uniforms, true);
        print_members(printer, uniforms, false);
        close_block(printer, ";");
    }
}
