// koshi explain: the schedules that were chosen, and what each kernel costs.
#include "driver/driver.h"
#include "ir/refinement.h"
#include "kernel/supersteps.h"

#include <stdio.h>

static const char *swap_text(const Kernel *kernel, const Swap *swap) {
    if (writes_next(kernel, swap->earlier))
        return text_format("traded    %s takes the buffer of %s", swap->earlier->name, swap->field->name);
    return text_format("in place  %s, over %s", swap->field->name,
                       swap->earlier == swap->field ? "its own old values" : swap->earlier->name);
}

static void explain_grid(const Program *program, const Domain *grid) {
    List *sizes = list_new();
    double cells = 1, bytes = 0;
    for (int axis = 0; axis < grid->dims; axis++) {
        list_add(sizes, text_format("%" G_GINT64_FORMAT, grid->likely_size[axis]));
        cells *= (double)grid->likely_size[axis];
    }
    EACH (Field, field, program->fields)
        bytes += field->role == FIELD_SAMPLES || field->domain != grid
                     ? 0
                     : stored_copies(program, field) * field_cell_bytes(field);
    EACH (Query, snapshot, program->model->snapshots)
        if (snapshot->over == grid && map_get(program->table_for, snapshot))
            bytes += snapshot->values->count * type_bytes(program->model->real);
    if (grid->dims)
        printf("grid      %s%s cells, %g bytes a cell, %.1f MB without halos\n",
               grid->name ? text_format("%s: ", grid->name) : "", text_join(sizes, " x "), bytes, bytes * cells / 1e6);
}

static void explain_memory(const Program *program) {
    EACH (Domain, grid, program->model->domains)
        explain_grid(program, grid);
    if (program->sliding)
        printf("in place  %s%s, which saves most of %d bytes a cell\n", program->sliding->name,
               program->always_slides ? "" : " on a large grid", field_cell_bytes(program->sliding));
    Map *said = map_new_text();
    EACH (Kernel, kernel, program->kernels)
        EACH (Swap, swap, kernel->region->superstep ? NULL : kernel->swaps) {
            const char *line = swap_text(kernel, swap);
            if (g_hash_table_add(said, (char *)line))
                puts(line);
        }
    if (program->model->refinement)
        printf("refined   from that, in blocks %d cells wide, with halos %d deep\n", program->model->refinement->block,
               program->blocks.depth);
    if (program->model->refinement && program->model->refinement->lockstep)
        printf("lockstep  with subcycle, all levels take the finest level's steps, or '%s' could grow between them\n",
               program->model->refinement->lockstep->name);
}

const char *tuned_name(const Region *region) {
    return text_format("%.*s", (int)strcspn(region->tuning_key, "."), region->tuning_key);
}

static void explain_hoisting(const Program *program) {
    List *names = list_new();
    EACH (Field, field, program->fields)
        if (field->role == FIELD_HOISTED)
            list_add(names, text_format("%s (each cell)", field->name));
    EACH (Table, table, program->tables)
        if (table->value)
            list_add(names, text_format("%s (%s)", table->name,
                                        table->axis < 0 ? text_format("%d values", table->length)
                                                        : text_format("along %s", axis_names[table->axis])));
    if (list_length(names))
        printf("hoisted   %s\n", text_join(names, ", "));
}

static void explain_particles(const Transport *transport) {
    int word_bytes = (int)sizeof(int32_t);
    printf("schedule  %s: %s, with %s tracking\n", transport->kernel->name, schedule_text(transport->schedule, 1),
           transport->batches->surface ? "surface" : "delta");
    if (transport->batches->eigenvalue)
        printf("bank      %d bytes of state a site\n", transport->site_words * word_bytes);
}

static void explain_rays(const Region *region) {
    printf("schedule  %s: %s, for %d directions\n", region->name, region_schedule(region),
           region->sweep->ray->directions->count);
}

static void explain_solver(const Solver *solver) {
    printf("solve     %s, at %s: %s%s with multigrid\n", solver->unknown->name, span_location(solver->span),
           solver->is_linear ? "" : "Newton's method round ",
           solver->is_symmetric && solver->unknown->domain->kind == DOMAIN_BOX ? "conjugate gradients" : "BiCGStab");
}

static void explain_supersteps(const Program *program) {
    EACH (Superstep, superstep, program->supersteps) {
        List *names = list_new();
        EACH (Region, region, superstep->regions)
            list_add(names, region->name);
        printf("superstep %s, after which %s\n", text_join(names, ", "),
               superstep->next ? "the device goes on by itself" : "the host waits");
    }
}

static void explain_kernels(const Program *program) {
    int width = (int)strlen("kernel");
    EACH (Kernel, kernel, program->kernels)
        width = MAX(width, (int)strlen(kernel->name));
    printf("\n%-*s  %6s  %6s  %10s  (a cell and step%s)\n", width, "kernel", "steps", "bytes", "operations",
           list_length(program->sweeps) ? ", or a crossing" : "");
    EACH (Kernel, kernel, program->kernels)
        if (kernel->on_host)
            printf("%-*s  on the host\n", width, kernel->name);
        else if ((kernel->bytes == 0 && kernel->operations == 0) ||
                 (kernel->launch > KOSHI_BY_BLOCKS && kernel->launch != KOSHI_AHEAD))
            printf("%-*s  %s\n", width, kernel->name, kernel->purpose);
        else
            printf("%-*s  %6d  %6.4g  %10.0f\n", width, kernel->name,
                   kernel->launch < KOSHI_BY_LEAVES || kernel->launch == KOSHI_AHEAD ? kernel->steps : 1, kernel->bytes,
                   kernel->operations);
}

void explain_program(const Program *program, const Machine *machine) {
    printf("model     %s\ntarget    %s, on %s\n", program->model->name, target_name(program->target.kind),
           program->target.board ? program->target.board->title
           : machine->device     ? machine->device
                                 : "any such device");
    explain_memory(program);
    EACH (Solver, solver, program->model->solvers)
        explain_solver(solver);
    EACH (Region, region, program->regions)
        printf("schedule  %s: %s%s\n", region->name, region_schedule(region),
               region->on_demand ? " (only for the C interface)" : "");
    EACH (Region, region, program->transports)
        explain_particles(region->transport);
    EACH (Region, region, program->sweeps)
        explain_rays(region);
    EACH (Region, region, program->tuned ? program->tunables : NULL)
        if (map_get(program->tuned, region->tuning_key))
            printf("tuned     %s has the schedule that `koshi tune` chose\n", tuned_name(region));
    explain_supersteps(program);
    explain_hoisting(program);
    if (list_length(program->kernels))
        explain_kernels(program);
    if (program->target.kind == TARGET_FPGA)
        explain_designs(program);
}
