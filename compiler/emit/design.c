// The OpenCL of FPGA designs: their records, their channels, and kernels that come in units.
#include "fpga/design.h"
#include "emit/printer.h"

const char *record_type(const Printer *printer, const void *carried) {
    const Record *record = carried;
    if (!record->members && !record->uniforms)
        return record->name;
    return text_format("struct %s",
                       (const char *)(record->members ? map_get(printer->symbols, record)
                                                      : map_get(printer->shared->names, record->uniforms)));
}

static void print_record(Printer *printer, const Record *record) {
    map_put(printer->symbols, record, namer_claim(printer->namer, record->name));
    Namer *file = printer->namer;
    printer->namer = namer_new(NULL);
    print_blank(printer);
    open_block(printer, "%s", record_type(printer, record));
    EACH (Symbol, member, record->members)
        print_line(printer, "%s %s%s;", memory_type(printer, member->type), declare_symbol(printer, member),
                   dimensions_text(member->shape));
    close_block(printer, ";");
    printer->namer = file;
}

void print_channels(Printer *printer) {
    EACH (Kernel, kernel, printer->shared->program->kernels)
        namer_reserve(printer->namer, (const char *[]){map_get(printer->shared->names, kernel), NULL});
    EACH (Design, design, printer->shared->program->designs) {
        EACH (Record, record, design->records)
            print_record(printer, record);
        print_blank(printer);
        EACH (Channel, channel, design->channels) {
            map_put(printer->symbols, channel, namer_claim(printer->namer, channel->name));
            print_line(printer, "channel %s %s%s KOSHI_DEPTH(%d);", record_type(printer, channel->record),
                       (const char *)map_get(printer->symbols, channel), dimensions_text(channel->shape),
                       channel->depth);
        }
    }
}

void print_channel_call(Printer *printer, const Stmt *call) {
    GString *channel = g_string_append(text_buffer(), map_get(printer->symbols, call->ref));
    for (int k = 0; call->value && k < call->value->count; k++)
        g_string_append_printf(channel, "[%s]", lone_value(printer, call->value->args[k]));
    print_line(printer, "KOSHI_%s(%s, %s);", call->kind == STMT_SEND ? "SEND" : "RECEIVE", channel->str,
               symbol_name(printer, call->symbol));
}

static int unit_axes(const Kernel *kernel) {
    return kernel->tile[2] > 1 ? 3 : kernel->tile[1] > 1 ? 2 : 1;
}

static const char *each_axis(const Kernel *kernel, const char *const forms[3]) {
    List *parts = list_new();
    for (int axis = 0; axis < unit_axes(kernel); axis++)
        list_add(parts, forms[axis]);
    return text_join(parts, ", ");
}

static void print_autorun(Printer *printer, const Kernel *kernel, const char *name) {
    print_line(printer, "KOSHI_ROLL(%s, %d, %d, %d)", name, kernel->tile[0], kernel->tile[1], kernel->tile[2]);
    print_line(printer, "KOSHI_TASK __attribute__((autorun, num_compute_units(%d, %d, %d)))", kernel->tile[0],
               kernel->tile[1], kernel->tile[2]);
    open_block(printer, "kernel void koshi_%s(void)", name);
    print_line(printer, "KOSHI_ANSWER_ROLL(%s);", name);
    print_line(printer, "%s(%s);", name,
               each_axis(kernel, (const char *[]){"get_compute_id(0)", "get_compute_id(1)", "get_compute_id(2)"}));
    close_block(printer, "");
}

// Only an autorun kernel can ask which unit it is, so each of these is a kernel of its own.
static void print_launched_units(Printer *printer, const Kernel *kernel, const char *name) {
    for (int unit = 0; unit < kernel_units(kernel); unit++) {
        const char *place[3];
        for (int axis = 0, rest = unit; axis < 3; rest /= kernel->tile[axis++])
            place[axis] = text_format("%d", rest % kernel->tile[axis]);
        print_line(printer, "KOSHI_TASK kernel void koshi_%s_%d(void) { %s(%s); }", name, unit, name,
                   each_axis(kernel, place));
    }
}

void print_units(Printer *printer, const Kernel *kernel) {
    const char *name = map_get(printer->shared->names, kernel);
    open_block(printer, "KOSHI_UNIT void %s(%s)", name,
               each_axis(kernel, (const char *[]){"const int unit_x", "const int unit_y", "const int unit_z"}));
    print_block(printer, kernel->body);
    close_block(printer, "");
    print_blank(printer);
    (kernel->launch == KOSHI_BY_AUTORUN ? print_autorun : print_launched_units)(printer, kernel, name);
}
