// The names of kernels, and the structures that carry the host's values to them. Both files declare these alike.
#include "emit/printer.h"
#include "kernel/supersteps.h"

static void name_uniforms(Shared *shared, Namer *namer, const Uniforms *uniforms, const char *suffix) {
    map_put(shared->names, uniforms, namer_claim(namer, text_format("%s_%s", uniforms->name, suffix)));
    Namer *members = namer_new(NULL);
    EACH (Uniform, uniform, uniforms->uniforms)
        map_put(shared->names, uniform, namer_claim(members, uniform->member->name));
}

void name_kernels(Shared *shared) {
    Namer *namer = namer_new(NULL);
    EACH (Kernel, kernel, shared->program->kernels) {
        map_put(shared->names, kernel, namer_claim(namer, kernel->name));
        if (list_length(kernel->uniforms->uniforms) && list_add_once(shared->uniforms, kernel->uniforms))
            name_uniforms(shared, namer, kernel->uniforms, "given");
    }
    EACH (Loop, loop, shared->program->loops)
        name_uniforms(shared, namer, loop->variables, "vars");
}

// Wide members come first and a bool is an int, so that every compiler lays the members out alike.
static void print_members(Printer *printer, const Uniforms *uniforms, bool wide) {
    EACH (Uniform, uniform, uniforms->uniforms) {
        Type type = uniform->member->type == KOSHI_BOOL ? KOSHI_I32 : uniform->member->type;
        const char *name = map_get(printer->shared->names, uniform);
        map_put(printer->symbols, uniform->member, name);
        if ((type_bytes(type) == sizeof(double)) == wide)
            print_line(printer, "%s %s;", type_name(printer, type), name);
    }
}

static void print_type(Printer *printer, const Uniforms *uniforms) {
    print_blank(printer);
    open_block(printer, "struct %s", (const char *)map_get(printer->shared->names, uniforms));
    print_members(printer, uniforms, true);
    print_members(printer, uniforms, false);
    close_block(printer, ";");
}

void print_uniform_types(Printer *printer) {
    EACH (Uniforms, uniforms, printer->shared->uniforms)
        print_type(printer, uniforms);
}

void print_loop_types(Printer *printer) {
    EACH (Loop, loop, printer->shared->program->loops)
        if (list_length(loop->variables->uniforms))
            print_type(printer, loop->variables);
}
