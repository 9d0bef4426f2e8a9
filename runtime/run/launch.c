// Launches a kernel, first bringing up to date whatever it reads: tables, hoisted fields and halos.
#include "ranks/halos.h"
#include "run/packs.h"

#include <stdlib.h>

void koshi_mark_changed(KoshiRun *run, KoshiTriggers triggers) {
    for (int k = 0; triggers && k < run->model->table_count; k++)
        run->tables[k].current &= !(run->model->tables[k].triggers & triggers);
    for (int k = 0; triggers && k < run->model->field_count; k++)
        run->fields[k].stale |= (run->model->fields[k].triggers & triggers) != 0;
}

static cl_kernel load(KoshiRun *run, KoshiLoadedKernel *kernel, const char *name) {
    cl_int code = CL_SUCCESS;
    if (!kernel->handle)
        kernel->handle = clCreateKernel(run->program, name, &code);
    koshi_check_cl(run, code, "loading a kernel");
    return kernel->handle;
}

static void set_argument(KoshiRun *run, cl_kernel kernel, int index, size_t size, const void *value) {
    koshi_check_cl(run, clSetKernelArg(kernel, (cl_uint)index, size, value), "passing a kernel its arguments");
}

static double seconds_running(cl_event event) {
    cl_ulong start = 0, end = 0;
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    return 1e-9 * (double)(end - start);
}

// Some drivers finish building a kernel at its first launch. That wait is not computing time.
static void enqueue(KoshiRun *run, KoshiLoadedKernel *kernel, const int group[2], const size_t groups[3]) {
    size_t local[3] = {(size_t)group[0], (size_t)group[1], 1},
           global[3] = {groups[0] * local[0], groups[1] * local[1], groups[2]};
    cl_event first = NULL;
    if (!kernel->launched)
        koshi_check_cl(run, clFinish(run->queue), "running a kernel");
    double before = kernel->launched ? 0 : koshi_seconds();
    koshi_check_cl(run,
                   clEnqueueNDRangeKernel(run->queue, kernel->handle, 3, NULL, global, local, 0, NULL,
                                          kernel->launched ? NULL : &first),
                   "launching a kernel");
    if (!first)
        return;
    cl_int code = clWaitForEvents(1, &first);
    run->building += fmax(koshi_seconds() - before - seconds_running(first), 0);
    clReleaseEvent(first);
    kernel->launched = true;
    koshi_check_cl(run, code, "running a kernel");
}

void koshi_launch_helper(KoshiRun *run, KoshiHelper helper, const int group[2], const size_t groups[3],
                         const KoshiPassed *arguments) {
    static const char *const names[KOSHI_HELPERS] = {
        "koshi_wrap_uchar",   "koshi_wrap_ushort",        "koshi_wrap_uint", "koshi_wrap_ulong",
        "koshi_merge_copies", "koshi_scan_offspring",     "koshi_resample",  "koshi_take_census",
        "koshi_copy_parcels", "koshi_copy_block_parcels", "koshi_rejoin"};
    cl_kernel kernel = load(run, &run->helpers[helper], names[helper]);
    for (int k = 0; arguments[k].value; k++)
        set_argument(run, kernel, k, arguments[k].size, arguments[k].value);
    enqueue(run, &run->helpers[helper], group, groups);
}

// Code for a GPU keeps the GPU's way on a CPU too, where the tests can run it.
bool koshi_wraps_planes(const KoshiRun *run) {
    return run->device.cpu && strcmp(run->model->target, "gpu") != 0;
}

// Axis by axis, each over the halos of those before it, which fills the corners.
static void wrap_halo(KoshiRun *run, const KoshiField *field, KoshiCopy *copy, const int depth[3]) {
    KoshiBox box = koshi_box_of(run, copy);
    bool planes = koshi_wraps_planes(run);
    const int group[2] = {planes ? 1 : 16, planes ? 1 : 4};
    int width = __builtin_ctzl(koshi_type_size(field->type));
    KoshiWork work = {.count = {run->box.extent[0], run->box.extent[1], run->box.extent[2]}};
    for (int axis = 0; axis < 3; axis++) {
        copy->halo[axis] = (int)koshi_max_int(copy->halo[axis], depth[axis]);
        int halo = run->model->periodic[axis] ? copy->halo[axis] : 0;
        if (!halo)
            continue;
        work.first[axis] = -halo;
        work.count[axis] = 2 * halo;
        size_t groups[3] = {(size_t)(work.count[0] - 1) / group[0] + 1, (size_t)(work.count[1] - 1) / group[1] + 1,
                            (size_t)work.count[2]};
        koshi_launch_helper(run, KOSHI_WRAP + width, group,
                            planes ? (size_t[]){groups[2], (size_t)field->elements, 1} : groups,
                            (KoshiPassed[]){KOSHI_PASS(box),
                                            KOSHI_PASS(work),
                                            KOSHI_PASS(copy->buffer),
                                            KOSHI_PASS(field->elements),
                                            KOSHI_PASS(axis),
                                            {0}});
        work.count[axis] += run->box.extent[axis];
    }
}

void koshi_need_halo(KoshiRun *run, int field, KoshiCopy *copy, const int depth[3]) {
    if (copy->halo[0] >= depth[0] && copy->halo[1] >= depth[1] && copy->halo[2] >= depth[2])
        return;
    if (run->ranks.split)
        koshi_want_halo(run, field, copy, depth);
    else
        wrap_halo(run, &run->model->fields[field], copy, depth);
}

void koshi_fetch_halos(KoshiRun *run) {
    if (koshi_begin_exchange(run))
        koshi_end_exchange(run);
}

static void refresh_table(KoshiRun *run, int index) {
    const KoshiTable *table = &run->model->tables[index];
    int64_t margin = table->axis < 0 ? 0 : run->box.table_first[table->axis],
            first = table->axis < 0 ? 0 : run->box.origin[table->axis];
    int64_t length = (table->axis < 0 ? table->length : run->box.extent[table->axis]) + 2 * margin;
    size_t size = (size_t)length * koshi_type_size(table->type);
    KoshiTableBuffer *buffer = &run->tables[index];
    if (!buffer->values)
        buffer->values = koshi_keep(run, size);
    table->fill(run->state, buffer->values, first - margin, first - margin + length);
    // A new buffer, so that launches still queued keep the old one and nothing waits.
    koshi_release_buffer(&buffer->buffer);
    buffer->buffer = koshi_buffer(run, size, buffer->values);
    buffer->current = true;
}

static bool reads_field(const KoshiArgument *argument) {
    return (argument->kind == KOSHI_FIELD || argument->kind == KOSHI_NEXT) && argument->access != KOSHI_WRITE;
}

static void refresh_values(KoshiRun *run, const KoshiKernel *kernel) {
    for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
         argument++) {
        if (argument->kind == KOSHI_TABLE && !run->tables[argument->index].current)
            refresh_table(run, argument->index);
        if (reads_field(argument) && run->fields[argument->index].stale)
            koshi_initialise(run, run->model->fields[argument->index].kernel);
    }
}

// Values come first, as a hoisted field may have an exchange of its own.
void koshi_prepare(KoshiRun *run, int index) {
    const KoshiKernel *kernel = &run->model->kernels[index];
    for (int k = 0; k <= kernel->partners; k++)
        refresh_values(run, kernel + k);
    // A kernel that wraps its own indices can't along an axis of which its box is only a slab.
    int along_last[3] = {0}, last = run->grid->dims == 3 ? 2 : 1;
    along_last[last] = koshi_slides(run, kernel) ? kernel->halo[last] : 0;
    for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
         argument++)
        if (reads_field(argument) && argument->access != KOSHI_READ)
            koshi_need_halo(run, argument->index, koshi_field_copy(run, argument->index, argument->kind == KOSHI_NEXT),
                            run->ranks.split || argument->access == KOSHI_READ_HALO ? kernel->halo : along_last);
}

static cl_mem buffer_for(KoshiRun *run, const KoshiArgument *argument, const KoshiDispatch *dispatch) {
    switch (argument->kind) {
    case KOSHI_TABLE: return run->tables[argument->index].buffer;
    case KOSHI_FAULTS: run->may_have_faulted = true; return run->results;
    case KOSHI_SCRATCH: return run->scratch;
    case KOSHI_FIELD:
    case KOSHI_NEXT: break;
    default: return dispatch->buffers[argument->kind];
    }
    KoshiCopy *copy = koshi_field_copy(run, argument->index, argument->kind == KOSHI_NEXT);
    if (argument->access == KOSHI_WRITE) {
        memset(copy->halo, 0, sizeof copy->halo);
        run->fields[argument->index].stale = false;
        koshi_mark_changed(run, run->model->fields[argument->index].trigger);
    }
    return copy->buffer;
}

// Gives the kernel's next place for an argument. A pool that has several copies is followed by which of them is meant.
static int pass_pool(KoshiRun *run, cl_kernel handle, int place, int field, uint32_t copies) {
    set_argument(run, handle, place++, sizeof(cl_mem), &run->fields[field].copy[0].buffer);
    if (run->model->fields[field].copies > 1)
        set_argument(run, handle, place++, sizeof copies, &copies);
    return place;
}

static void pass_packs(KoshiRun *run, int index, int place, const KoshiDispatch *dispatch) {
    const KoshiKernel *kernel = &run->model->kernels[index];
    for (int k = 0; !dispatch->copies && k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind <= KOSHI_NEXT)
            buffer_for(run, &kernel->arguments[k], dispatch);
    cl_mem packs[KOSHI_MOST_PACKS];
    int count = koshi_pack(run, index, dispatch, packs);
    for (int k = 0; k < count; k++)
        set_argument(run, run->kernels[index].handle, place + k, sizeof(cl_mem), &packs[k]);
}

static void pass_arguments(KoshiRun *run, int index, const KoshiBox *box, KoshiDispatch *dispatch) {
    const KoshiKernel *kernel = &run->model->kernels[index];
    if (kernel->fill && !dispatch->uniforms) {
        kernel->fill(run->state, run->uniforms);
        dispatch->uniforms = run->uniforms;
    }
    dispatch->work.position =
        (int)(dispatch->buffers[KOSHI_RESULTS] == run->results ? (size_t)dispatch->work.result : run->results_used);
    cl_kernel handle = load(run, &run->kernels[index], kernel->name);
    set_argument(run, handle, 0, sizeof *box, box);
    set_argument(run, handle, 1, sizeof dispatch->work, &dispatch->work);
    int place = 2;
    for (int k = 0; k < kernel->argument_count; k++) {
        const KoshiArgument *argument = &kernel->arguments[k];
        if (koshi_packs_argument(kernel->packing, argument->kind))
            continue;
        if (dispatch->copies && argument->kind <= KOSHI_NEXT)
            place = pass_pool(run, handle, place, argument->index, dispatch->copies[k]);
        else if (argument->kind == KOSHI_UNIFORMS)
            set_argument(run, handle, place++, kernel->uniforms * (size_t)kernel->steps, dispatch->uniforms);
        else if (argument->kind == KOSHI_BATCH)
            set_argument(run, handle, place++, sizeof *dispatch->batch, dispatch->batch);
        else if (argument->kind == KOSHI_SWEEP)
            set_argument(run, handle, place++, sizeof *dispatch->sweep, dispatch->sweep);
        else
            set_argument(run, handle, place++, sizeof(cl_mem), &(cl_mem){buffer_for(run, argument, dispatch)});
    }
    if (kernel->packing)
        pass_packs(run, index, place, dispatch);
}

void koshi_launch_prepared(KoshiRun *run, int index, const KoshiBox *box, KoshiDispatch *dispatch) {
    const KoshiKernel *kernels = run->model->kernels;
    int last = index + kernels[index].partners;
    for (int k = index; k <= last; k++)
        if (kernels[k].launch != KOSHI_AS_STAGES && kernels[k].launch != KOSHI_BY_AUTORUN)
            pass_arguments(run, k, box, dispatch);
    if (last > index)
        koshi_start_partners(run, index, last);
    enqueue(run, &run->kernels[last], kernels[last].group,
            kernels[last].launch == KOSHI_AS_TASK ? (size_t[]){1, 1, 1} : dispatch->groups);
}

// A rank with nothing to do still takes its part in the exchange.
void koshi_launch(KoshiRun *run, int index, KoshiDispatch *dispatch) {
    if (!dispatch->copies) {
        koshi_prepare(run, index);
        koshi_fetch_halos(run);
    }
    if ((dispatch->groups[0] && dispatch->groups[1] && dispatch->groups[2]) ||
        run->model->kernels[index].launch == KOSHI_AS_TASK)
        koshi_launch_prepared(run, index, &run->box, dispatch);
}
