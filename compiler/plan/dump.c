// Prints a program as the passes so far have left it, for `koshi explain --dump`.
#include "ir/print.h"
#include "plan/plan.h"

static void dump_domain(GString *out, const Domain *domain) {
    g_string_append_printf(out, "domain %d: %s, %d axes\n", domain->index,
                           domain->kind == DOMAIN_BOX ? "box" : "forest", domain->dims);
}

static void dump_field(GString *out, const Field *field) {
    g_string_append_printf(out, "field %s: %d x %s, on domain %d\n", field->name, field_elements(field),
                           ir_type_name(field->storage), field->domain->index);
}

static void dump_stencil(GString *out, const Stencil *stencil) {
    g_string_append_printf(out, "\nstencil %s\n", stencil->name);
    EACH (Assignment, assignment, stencil->assignments)
        ir_print_value(out, text_format("%s'", assignment->field->name), assignment->values);
}

static void dump_task(GString *out, const Task *task) {
    static const char *const kinds[] = {"initialise", "assign", "query", "transport", "sweep", "regrid"};
    static const char *const modes[] = {"reads", "writes", "adds to"};
    g_string_append_printf(out, "\ntask %s: %s, over domain %d\n", task->name, kinds[task->kind], task->over->index);
    EACH (Access, access, task->accesses) {
        g_string_append_printf(out, "  %s %s", modes[access->mode], access->field->name);
        for (int axis = 0; reach_radius(access->reach) && axis < task->over->dims; axis++)
            g_string_append_printf(out, ", %s from %d to %d", axis_names[axis], -access->reach.low[axis],
                                   access->reach.high[axis]);
        g_string_append_c(out, '\n');
    }
}

static void dump_region(GString *out, const Region *region) {
    List *names = list_new();
    EACH (Task, task, region->tasks)
        list_add(names, task->name);
    const char *schedule = region->parts         ? ", divided"
                           : region->schedule.by ? text_format(", as %s", region_schedule(region))
                                                 : "";
    g_string_append_printf(out, "\nregion %s: %s%s\n", region->name, text_join(names, " "), schedule);
}

static void dump_block(GString *out, const char *title, const List *block) {
    if (list_length(block))
        g_string_append_printf(out, "\n%s\n", title);
    ir_print_block(out, block);
}

const char *dump_program(const Program *program) {
    GString *out = text_buffer();
    EACH (Domain, domain, program->model->domains)
        dump_domain(out, domain);
    EACH (Field, field, program->fields)
        dump_field(out, field);
    if (program->sliding)
        g_string_append_printf(out, "%s is updated in place\n", program->sliding->name);
    EACH (Stencil, stencil, program->model->stencils)
        dump_stencil(out, stencil);
    EACH (Task, task, program->tasks)
        dump_task(out, task);
    EACH (Region, region, program->agenda)
        dump_region(out, region);
    EACH (Kernel, kernel, program->kernels)
        dump_block(out, text_format("kernel %s", kernel->name), kernel->body);
    dump_block(out, "start", program->start);
    dump_block(out, "run", program->run);
    return out->str;
}
