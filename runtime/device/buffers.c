// Device memory, and copies to it, from it and within it.
#include "core/values.h"
#include "device/queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, STAGGER = 35 * 128, FILL_BYTES = 16 };
static const size_t longest_fill = (size_t)1 << 32;

void koshi_need_memory(const KoshiQueue *queue, int site, const char *what, double bytes, double all) {
    char needed[32], offered[32];
    if (all > (double)queue->device->memory)
        koshi_fail(queue->scope, KOSHI_MODEL_FAULT, site, "with %s the run needs %s, but %s has %s of memory", what,
                   koshi_size_text(all, needed), queue->device->name,
                   koshi_size_text((double)queue->device->memory, offered));
    if (bytes > (double)queue->device->largest_buffer)
        koshi_fail(queue->scope, KOSHI_MODEL_FAULT, site, "%s would take %s, but %s allows %s of memory in a buffer",
                   what, koshi_size_text(bytes, needed), queue->device->name,
                   koshi_size_text((double)queue->device->largest_buffer, offered));
}

static void CL_CALLBACK free_pages(cl_mem buffer, void *pages) {
    (void)buffer;
    free(pages);
}

// On a CPU, a stencil's many streams would miss the TLB in small pages. Buffers start at different places in a huge
// one, or the same cell of each would fall in the same set of the cache.
static cl_mem in_huge_pages(KoshiBuffer *buffer, cl_int *code) {
    KoshiQueue *queue = buffer->queue;
    size_t size = buffer->size, start = queue->huge_buffers_made++ % 32 * STAGGER,
           whole = (start + size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *pages = koshi_need(queue->scope, aligned_alloc(HUGE_PAGE, whole));
    madvise(pages, whole, MADV_HUGEPAGE);
    if (size > queue->device->largest_object && size <= queue->device->largest_buffer) {
        buffer->oversized = (char *)pages + start;
        size = HUGE_PAGE;
    }
    cl_mem handle = clCreateBuffer(queue->context, CL_MEM_USE_HOST_PTR, size, (char *)pages + start, code);
    if (*code == CL_SUCCESS)
        clSetMemObjectDestructorCallback(handle, free_pages, pages);
    else
        free(pages);
    return handle;
}

// The driver knows only the start of an oversized buffer, so the host fills and copies it, between kernels.
static char *idle_pages(const KoshiBuffer *buffer, size_t offset) {
    koshi_finish(buffer->queue);
    return buffer->oversized + offset;
}

static KoshiBuffer *create(KoshiQueue *queue, cl_mem_flags flags, size_t size, const void *contents) {
    KoshiBuffer *buffer = koshi_need(queue->scope, malloc(sizeof *buffer));
    *buffer = (KoshiBuffer){queue, size, ++queue->buffers_made, .next = queue->buffers, .link = &queue->buffers};
    if (buffer->next)
        buffer->next->link = &buffer->next;
    queue->buffers = buffer;
    cl_int code;
    buffer->handle = !flags && queue->device->cpu && size >= HUGE_PAGE / 2
                         ? in_huge_pages(buffer, &code)
                         : clCreateBuffer(queue->context, flags, size, (void *)contents, &code);
    koshi_check_cl(queue, code, "allocating memory");
    return buffer;
}

static void fill(const KoshiBuffer *buffer, const void *word, size_t word_size, size_t offset, size_t size) {
    KoshiQueue *queue = buffer->queue;
    if (buffer->oversized) {
        char *pages = idle_pages(buffer, offset);
        for (size_t done = 0; done < size; done += word_size)
            memcpy(pages + done, word, word_size);
        return;
    }
    koshi_check_cl(
        queue, clEnqueueFillBuffer(koshi_commands(queue), buffer->handle, word, word_size, offset, size, 0, NULL, NULL),
        "filling memory");
}

// NVIDIA's driver counts a fill's words in 32 bits, so the rest of a very large buffer is copied from its start.
static void zero(const KoshiBuffer *buffer) {
    KoshiQueue *queue = buffer->queue;
    size_t size = buffer->size, piece = buffer->oversized || size < longest_fill ? size : longest_fill;
    fill(buffer, (char[FILL_BYTES]){0}, FILL_BYTES, 0, piece);
    for (size_t done = piece; done < size; done += piece)
        koshi_check_cl(queue,
                       clEnqueueCopyBuffer(queue->commands, buffer->handle, buffer->handle, 0, done,
                                           size - done < piece ? size - done : piece, 0, NULL, NULL),
                       "filling memory");
}

// Zeroing also makes a lazy driver allocate the memory now, rather than in a timed launch.
KoshiBuffer *koshi_allocate(KoshiQueue *queue, size_t size, const void *contents) {
    if (contents && size <= queue->device->largest_object)
        return create(queue, CL_MEM_COPY_HOST_PTR, size, contents);
    KoshiBuffer *buffer = create(queue, 0, (size + FILL_BYTES - 1) / FILL_BYTES * FILL_BYTES, NULL);
    zero(buffer);
    if (contents)
        koshi_write_buffer(buffer, 0, size, contents);
    return buffer;
}

KoshiBuffer *koshi_allocate_mapped(KoshiQueue *queue, size_t size) {
    KoshiBuffer *buffer = create(queue, CL_MEM_ALLOC_HOST_PTR, size, NULL);
    cl_int code;
    buffer->mapped = clEnqueueMapBuffer(queue->commands, buffer->handle, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size,
                                        0, NULL, NULL, &code);
    koshi_check_cl(queue, code, "allocating memory");
    return buffer;
}

void koshi_count_as_new(KoshiBuffer *buffer) {
    buffer->serial = ++buffer->queue->buffers_made;
}

void koshi_free(KoshiBuffer **buffer) {
    KoshiBuffer *old = *buffer;
    if (!old)
        return;
    koshi_commands(old->queue); // work that is held back may need the buffer
    *buffer = NULL;
    if (old->mapped &&
        clEnqueueUnmapMemObject(old->queue->commands, old->handle, old->mapped, 0, NULL, NULL) == CL_SUCCESS)
        koshi_drain(old->queue);
    if (old->handle)
        clReleaseMemObject(old->handle);
    if (old->next)
        old->next->link = old->link;
    *old->link = old->next;
    free(old);
}

void koshi_grow(KoshiQueue *queue, KoshiBuffer **buffer, size_t size) {
    if (size <= (*buffer ? (*buffer)->size : 0))
        return;
    koshi_free(buffer);
    *buffer = koshi_allocate(queue, size + size / 4, NULL);
}

void koshi_move_into(KoshiBuffer *buffer, const KoshiBuffer *whole, size_t offset) {
    cl_int code;
    koshi_copy_buffer(whole, offset, buffer);
    cl_mem part = clCreateSubBuffer(whole->handle, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){offset, buffer->size}, &code);
    koshi_check_cl(buffer->queue, code, "allocating memory");
    clReleaseMemObject(buffer->handle);
    buffer->handle = part;
    buffer->whole = whole->serial;
    buffer->offset = offset;
}

void koshi_clear(const KoshiBuffer *buffer, size_t offset, size_t size) {
    fill(buffer, &(int64_t){0}, (offset | size) % 8 ? 4 : 8, offset, size);
}

void koshi_store_int(const KoshiBuffer *buffer, size_t offset, int32_t value) {
    fill(buffer, &value, sizeof value, offset, sizeof value);
}

void koshi_copy_buffer(const KoshiBuffer *to, size_t offset, const KoshiBuffer *from) {
    if (to->oversized) {
        koshi_read_buffer(from, 0, from->size, idle_pages(to, offset));
        return;
    }
    cl_int code =
        clEnqueueCopyBuffer(koshi_commands(to->queue), from->handle, to->handle, 0, offset, from->size, 0, NULL, NULL);
    koshi_check_cl(to->queue, code, "copying memory");
}

// A kernel that has failed often shows only in the next copy that waits for it.
static void copy(const KoshiBuffer *buffer, size_t offset, size_t size, void *host, bool to_device, cl_bool waits) {
    if (buffer->oversized) {
        char *pages = idle_pages(buffer, offset);
        memcpy(to_device ? pages : host, to_device ? host : pages, size);
        return;
    }
    cl_command_queue commands = koshi_commands(buffer->queue);
    cl_int code = to_device ? clEnqueueWriteBuffer(commands, buffer->handle, waits, offset, size, host, 0, NULL, NULL)
                            : clEnqueueReadBuffer(commands, buffer->handle, waits, offset, size, host, 0, NULL, NULL);
    koshi_check_cl(buffer->queue, code, "running a kernel or copying memory");
}

void koshi_start_copy(const KoshiBuffer *buffer, size_t offset, size_t size, void *host, bool to_device) {
    copy(buffer, offset, size, host, to_device, CL_FALSE);
}

void koshi_read_buffer(const KoshiBuffer *buffer, size_t offset, size_t size, void *host) {
    copy(buffer, offset, size, host, false, CL_TRUE);
}

void koshi_write_buffer(const KoshiBuffer *buffer, size_t offset, size_t size, const void *host) {
    copy(buffer, offset, size, (void *)host, true, CL_TRUE);
}

void koshi_copy_rows(const KoshiBuffer *buffer, size_t offset, size_t pitch, size_t size, size_t rows, void *host,
                     bool to_device) {
    if (buffer->oversized) {
        for (size_t row = 0; row < rows; row++)
            copy(buffer, offset + row * pitch, size, (char *)host + row * size, to_device, CL_TRUE);
        return;
    }
    cl_command_queue commands = koshi_commands(buffer->queue);
    const size_t origin[3] = {offset % pitch, offset / pitch, 0}, start[3] = {0}, region[3] = {size, rows, 1};
    cl_int code = to_device ? clEnqueueWriteBufferRect(commands, buffer->handle, CL_TRUE, origin, start, region, pitch,
                                                       0, 0, 0, host, 0, NULL, NULL)
                            : clEnqueueReadBufferRect(commands, buffer->handle, CL_TRUE, origin, start, region, pitch,
                                                      0, 0, 0, host, 0, NULL, NULL);
    koshi_check_cl(buffer->queue, code, "copying memory");
}

// A GPU would send each value to the host by itself, so it first puts them side by side. A CPU gains nothing by that.
void koshi_read_strided(const KoshiBuffer *buffer, size_t offset, size_t pitch, size_t size, size_t count, void *host) {
    if (buffer->queue->device->cpu) {
        koshi_copy_rows(buffer, offset, pitch, size, count, host, false);
        return;
    }
    KoshiQueue *queue = buffer->queue;
    const size_t origin[3] = {offset % pitch, offset / pitch, 0}, start[3] = {0}, region[3] = {size, count, 1};
    koshi_grow(queue, &queue->gathered, size * count);
    cl_int code = clEnqueueCopyBufferRect(koshi_commands(queue), buffer->handle, queue->gathered->handle, origin, start,
                                          region, pitch, 0, size, 0, 0, NULL, NULL);
    koshi_check_cl(queue, code, "copying memory");
    koshi_read_buffer(queue->gathered, 0, size * count, host);
}

void koshi_upload(KoshiQueue *queue, KoshiBuffer **buffer, const void *contents, size_t size) {
    koshi_free(buffer);
    *buffer = koshi_allocate(queue, size, contents);
}
