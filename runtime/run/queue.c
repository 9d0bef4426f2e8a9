// Blocking in time. Each call of a region only notes its uniforms; a pass is launched when it is full, or as soon as
// anything needs the fields. So any loop of the host program blocks as far as its own reads allow.
#include "ranks/halos.h"

enum { LAUNCHES_BETWEEN_MARKERS = 128 };

static const double updates_between_markers_on_cpu = 1e8, updates_between_markers_on_gpu = 2e10;
static const double seconds_between_collections = 0.5;

static const KoshiKernel *widest_kernel(const KoshiRun *run, const KoshiRegion *region) {
    return &run->model->kernels[region->pass_kernel >= 0 ? region->pass_kernel : region->first_kernel];
}

static void launch_steps(KoshiRun *run, int index, int steps) {
    const KoshiKernel *kernel = &run->model->kernels[index];
    KoshiDispatch dispatch = koshi_cut_box(run, kernel);
    dispatch.work.first_step = kernel->steps - steps;
    dispatch.uniforms = run->queued_uniforms;
    // A short pass does the last steps of a full one.
    if (steps < kernel->steps)
        memmove(run->queued_uniforms + kernel->uniforms * (size_t)dispatch.work.first_step, run->queued_uniforms,
                kernel->uniforms * (size_t)steps);
    if (koshi_slides(run, kernel))
        koshi_launch_sliding(run, index, &dispatch);
    else if (run->ranks.split)
        koshi_launch_overlapped(run, index, &dispatch);
    else
        koshi_launch(run, index, &dispatch);
}

static void swap_copies(KoshiRun *run, const KoshiKernel *kernel) {
    for (int k = 0; k < kernel->argument_count; k++) {
        const KoshiArgument *argument = &kernel->arguments[k];
        if (argument->kind != KOSHI_NEXT || argument->access != KOSHI_WRITE)
            continue;
        KoshiCopy *copies = run->fields[argument->index].copy, present = copies[0];
        copies[0] = copies[1];
        copies[1] = present;
        for (int which = 0; which < 2 && argument->index + 1 == run->model->sliding_field; which++)
            run->box.slide[which] = copies[which].offset;
    }
}

static void swap_buffers(KoshiRun *run, const KoshiKernel *kernel) {
    for (int k = 0; k < kernel->swap_count; k++) {
        const int *pair = kernel->swaps[k];
        KoshiCopy first = run->fields[pair[0]].copy[0];
        run->fields[pair[0]].copy[0] = run->fields[pair[1]].copy[0];
        run->fields[pair[1]].copy[0] = first;
        koshi_mark_changed(run, run->model->fields[pair[0]].trigger | run->model->fields[pair[1]].trigger);
    }
}

void koshi_note_work(KoshiRun *run, double cell_updates) {
    run->work_since_marker +=
        fmax(cell_updates / (run->device.gpu ? updates_between_markers_on_gpu : updates_between_markers_on_cpu),
             1.0 / LAUNCHES_BETWEEN_MARKERS);
}

void koshi_launch_pass(KoshiRun *run, const KoshiRegion *region, int steps) {
    bool as_pass = steps > 1 || region->kernel_count == 0;
    int first = as_pass ? region->pass_kernel : region->first_kernel,
        end = first + (as_pass ? 1 : region->kernel_count);
    for (int k = first; k < end; k++)
        launch_steps(run, k, steps);
    for (int k = first; k < end; k++)
        swap_copies(run, &run->model->kernels[k + run->model->kernels[k].partners]);
    swap_buffers(run, &run->model->kernels[first]);
    koshi_note_work(run, (double)koshi_largest_part(run) * steps * region->calls);
}

void koshi_flush_steps(KoshiRun *run) {
    int steps = run->queued_steps;
    run->queued_steps = 0;
    if (steps)
        run->layout->make_calls(run, run->queued_region, steps);
}

void koshi_collect_if_due(KoshiRun *run) {
    enum { GO_ON, COLLECT, STOP };
    bool due = koshi_seconds() - run->last_collected >= seconds_between_collections;
    int64_t verdict = koshi_highest_of_ranks(run, run->stop_asked ? STOP : due ? COLLECT : GO_ON);
    if (verdict == STOP)
        koshi_stop(run);
    if (verdict == GO_ON)
        return;
    koshi_wait(run);
    koshi_flush_files(run);
    run->last_collected = koshi_seconds();
}

// Keeps the host a little ahead of the device: never so near that the device idles, nor so far that progress lies.
void koshi_pace(KoshiRun *run) {
    if (run->work_since_marker < 1)
        return;
    cl_event earlier = run->marker;
    KoshiMilestone done = run->at_marker;
    run->at_marker = koshi_milestone(run);
    run->marker = NULL;
    run->work_since_marker = 0;
    cl_int code = clEnqueueMarkerWithWaitList(run->queue, 0, NULL, &run->marker);
    code = code == CL_SUCCESS ? clFlush(run->queue) : code;
    code = code == CL_SUCCESS && earlier ? clWaitForEvents(1, &earlier) : code;
    if (earlier)
        clReleaseEvent(earlier);
    koshi_check_cl(run, code, "running a kernel");
    koshi_collect_if_due(run);
    if (earlier)
        koshi_tell_progress_at(run, done);
}

void koshi_join_queue(KoshiRun *run, const KoshiRegion *region) {
    if (region != run->queued_region)
        koshi_flush_steps(run);
    if (run->queued_steps == 0)
        koshi_pace(run);
    run->queued_region = region;
}

void koshi_call(KoshiRun *run, int index) {
    const KoshiRegion *region = &run->model->regions[index];
    const KoshiKernel *kernel = widest_kernel(run, region);
    koshi_join_queue(run, region);
    if (kernel->fill)
        kernel->fill(run->state, run->queued_uniforms + kernel->uniforms * (size_t)run->queued_steps);
    run->cell_updates += koshi_grid_cells(run->grid) * region->calls;
    if (++run->queued_steps == kernel->steps)
        koshi_flush_steps(run);
}

void koshi_will_change(KoshiRun *run, KoshiTriggers trigger) {
    if (trigger && run->queue) {
        koshi_flush_steps(run);
        koshi_mark_changed(run, trigger);
    }
}

void koshi_settle_device(KoshiRun *run) {
    koshi_flush_steps(run);
    koshi_wait(run);
    koshi_check_cl(run, clFinish(run->queue), "running a kernel");
}
