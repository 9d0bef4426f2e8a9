// Launches kernels on a box, first bringing up to date whatever they read: tables, hoisted fields and halos.
#include "domain/box/box.h"

static bool reads_field(const KoshiArgument *argument) {
    return argument->kind == KOSHI_FIELD && argument->access != KOSHI_WRITE;
}

static void refresh_values(KoshiDomain *domain, const KoshiKernel *kernel) {
    for (int k = 0; k < kernel->argument_count; k++)
        if (reads_field(&kernel->arguments[k]) && domain->engine->fields[kernel->arguments[k].index].stale)
            koshi_initialise_box(domain, domain->model->fields[kernel->arguments[k].index].kernel);
    koshi_refresh_tables(domain->engine, kernel, 1);
}

// Values come first, as a hoisted field may have an exchange of its own.
void koshi_prepare(KoshiDomain *domain, int index) {
    const KoshiKernel *kernel = &domain->model->kernels[index];
    for (int k = 0; k <= kernel->partners; k++)
        refresh_values(domain, kernel + k);
    // A kernel that wraps its own indices can't along an axis of which its box is only a slab.
    int along_last[3] = {0}, last = domain->grid->dims == 3 ? 2 : 1;
    along_last[last] = koshi_slides(domain, kernel) ? kernel->halo[last] : 0;
    for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
         argument++)
        if (reads_field(argument) && argument->access != KOSHI_READ)
            koshi_need_halo(domain, argument->index,
                            koshi_field_copy(domain->engine, argument->index, argument->version == KOSHI_NEXT),
                            domain->split || argument->access >= KOSHI_READ_HALO ? kernel->halo : along_last);
}

// A rank with nothing to do still takes its part in the exchange.
void koshi_launch(KoshiDomain *domain, int kernel, KoshiDispatch *dispatch) {
    koshi_prepare(domain, kernel);
    koshi_fetch_halos(domain);
    koshi_launch_prepared(domain->engine, kernel, &domain->box, dispatch);
}

// A call only notes its uniforms.
bool koshi_note_box_call(KoshiDomain *domain, const KoshiRegion *region, int call) {
    KoshiEngine *engine = domain->engine;
    const KoshiKernel *widest =
        &domain->model->kernels[region->pass_kernel >= 0 ? region->pass_kernel : region->first_kernel];
    if (widest->fill)
        widest->fill(engine->state, engine->queued_uniforms + widest->uniforms * (size_t)call);
    engine->cell_updates += domain->cells * region->calls;
    return call + 1 == widest->steps;
}

static void launch_steps(KoshiDomain *domain, int index, int steps) {
    const KoshiKernel *kernel = &domain->model->kernels[index];
    KoshiDispatch dispatch = koshi_cut_box(domain, kernel, &domain->box);
    dispatch.work.first_step = kernel->steps - steps;
    dispatch.uniforms = domain->engine->queued_uniforms;
    // A short pass does the last steps of a full one.
    if (steps < kernel->steps)
        memmove(domain->engine->queued_uniforms + kernel->uniforms * (size_t)dispatch.work.first_step,
                domain->engine->queued_uniforms, kernel->uniforms * (size_t)steps);
    if (koshi_is_skewed(kernel))
        koshi_launch_colours(domain, index, &dispatch);
    else if (koshi_slides(domain, kernel))
        koshi_launch_sliding(domain, index, &dispatch);
    else if (domain->split)
        koshi_launch_overlapped(domain, index, &dispatch);
    else
        koshi_launch(domain, index, &dispatch);
}

static void swap_copies(KoshiDomain *domain, const KoshiKernel *kernel) {
    for (int k = 0; k < kernel->argument_count; k++) {
        const KoshiArgument *argument = &kernel->arguments[k];
        if (argument->version != KOSHI_NEXT || argument->access != KOSHI_WRITE)
            continue;
        KoshiCopy *copies = domain->engine->fields[argument->index].copy, present = copies[0];
        copies[0] = copies[1];
        copies[1] = present;
        for (int which = 0; which < 2 && argument->index + 1 == domain->model->sliding_field; which++)
            domain->box.slide[which] = copies[which].offset;
    }
}

static void swap_buffers(KoshiDomain *domain, const KoshiKernel *kernel, bool backwards) {
    for (int k = 0; k < kernel->swap_count; k++) {
        const int *pair = kernel->swaps[backwards ? kernel->swap_count - 1 - k : k];
        KoshiCopy first = domain->engine->fields[pair[0]].copy[0];
        domain->engine->fields[pair[0]].copy[0] = domain->engine->fields[pair[1]].copy[0];
        domain->engine->fields[pair[1]].copy[0] = first;
        koshi_mark_changed(domain->engine,
                           domain->model->fields[pair[0]].trigger | domain->model->fields[pair[1]].trigger);
    }
}

void koshi_launch_pass(KoshiDomain *domain, const KoshiRegion *region, int steps) {
    bool as_pass = steps > 1 || region->kernel_count == 0;
    int first = as_pass ? region->pass_kernel : region->first_kernel,
        end = first + (as_pass ? 1 : region->kernel_count);
    const KoshiKernel *kernels = domain->model->kernels;
    for (int k = first, swapped = first; k < end; k++) {
        launch_steps(domain, k, steps);
        for (; swapped <= k && (k + 1 == end || kernels[k].ends_call); swapped++)
            for (int turns = koshi_is_skewed(&kernels[swapped]) ? steps : 1; turns > 0; turns--) {
                swap_copies(domain, &kernels[swapped + kernels[swapped].partners]);
                swap_buffers(domain, &kernels[swapped], false);
            }
    }
    koshi_note_work(domain->engine, (double)koshi_largest_part(domain) * steps * region->calls);
}

// Kernels that did nothing have left every value, and every halo, in the buffer that it was in.
void koshi_take_back_step(KoshiDomain *domain, const KoshiRegion *region) {
    int first = region->kernel_count ? region->first_kernel : region->pass_kernel;
    for (int k = first + (region->kernel_count ? region->kernel_count - 1 : 0); k >= first; k--) {
        swap_buffers(domain, &domain->model->kernels[k], true);
        swap_copies(domain, &domain->model->kernels[k]);
    }
}
