// A device in use: its memory, its kernels and its one queue of commands, which run in order. Every OpenCL call is
// behind this header, and only this folder touches the members of OpenCL's types. The queue owns all that is made
// through it.
#ifndef KOSHI_QUEUE_H
#define KOSHI_QUEUE_H

#include "core/scope.h"
#include "device/devices.h"

enum { KOSHI_MARKERS = 8, KOSHI_MOST_PARTS = 6 };

typedef uint64_t KoshiMarker; // a place in the queue; 0 is its start

// Work that its owner holds back, to launch more at once. The queue has it launched before any other command.
typedef struct {
    void (*launch)(void *owner);
    void *owner;
} KoshiHeld;

typedef struct {
    KoshiScope *scope;
    const KoshiDevice *device;
    double building; // seconds spent waiting for the driver to build kernels
    struct KoshiBuffer *buffers, *gathered;
    uint64_t buffers_made, huge_buffers_made;
    struct KoshiLoadedKernel *kernels, *helpers;
    KoshiMarker last_marker;
    KoshiHeld held;

    cl_context context;
    cl_command_queue commands;
    cl_command_queue timed_commands;       // for first launches alone, as timing doubles what a copy or a marker costs
    cl_program programs[KOSHI_MOST_PARTS]; // each with some of the kernels; an image has one
    int program_count;
    cl_event markers[KOSHI_MARKERS]; // the latest, in a ring
} KoshiQueue;

// ---- queue.c

void koshi_open_queue(KoshiQueue *queue); // on its device, until its scope closes
void koshi_check_cl(const KoshiQueue *queue, cl_int code, const char *doing);
cl_command_queue koshi_commands(KoshiQueue *queue); // after launching any work that is held back
void koshi_finish(KoshiQueue *queue);               // waits for all its commands
void koshi_drain(KoshiQueue *queue);                // the same, but never fails
KoshiMarker koshi_mark(KoshiQueue *queue);
void koshi_submit(KoshiQueue *queue);                    // has the device start on its commands
void koshi_await(KoshiQueue *queue, KoshiMarker marker); // and submits
bool koshi_has_passed(const KoshiQueue *queue, KoshiMarker marker);

// Adds a program to those of the queue. Gives NULL, or a failure's log.
const char *koshi_build_program(KoshiQueue *queue, const char *source, const char *options);
bool koshi_load_image(KoshiQueue *queue, const unsigned char *image, size_t size);
const void *koshi_program_image(KoshiQueue *queue, size_t *size);
char *koshi_kernel_names(KoshiQueue *queue); // joined by semicolons

// ---- buffers.c. Offsets and sizes are in bytes.

typedef struct KoshiBuffer {
    KoshiQueue *queue;
    size_t size;
    uint64_t serial; // which no other buffer ever has
    uint64_t whole;  // the serial of the buffer that this is a part of, or 0
    size_t offset;   // in that buffer
    void *mapped;
    char *oversized; // its host pages, if they go on beyond its memory object
    struct KoshiBuffer *next, **link;
    cl_mem handle;
} KoshiBuffer;

KoshiBuffer *koshi_allocate(KoshiQueue *queue, size_t size, const void *contents); // zeroed, if those are NULL
KoshiBuffer *koshi_allocate_mapped(KoshiQueue *queue, size_t size); // host memory that the device copies to quickly
void koshi_count_as_new(KoshiBuffer *buffer); // gives it a new serial, so that copies of it are made again
void koshi_free(KoshiBuffer **buffer);        // which may be NULL; commands that are queued keep it
// Replaces the buffer, so that launches still queued keep the old one and nothing waits.
void koshi_upload(KoshiQueue *queue, KoshiBuffer **buffer, const void *contents, size_t size);
void koshi_grow(KoshiQueue *queue, KoshiBuffer **buffer, size_t size); // loses the contents, if the buffer is too small
void koshi_move_into(KoshiBuffer *buffer, const KoshiBuffer *whole, size_t offset);
// Fails unless the device can hold a buffer for `what`, and `all` bytes with it.
void koshi_need_memory(const KoshiQueue *queue, int site, const char *what, double bytes, double all);

// These only start.
void koshi_clear(const KoshiBuffer *buffer, size_t offset, size_t size);
void koshi_store_int(const KoshiBuffer *buffer, size_t offset, int32_t value);
void koshi_copy_buffer(const KoshiBuffer *to, size_t offset, const KoshiBuffer *from);
void koshi_start_copy(const KoshiBuffer *buffer, size_t offset, size_t size, void *host, bool to_device);

// These wait.
void koshi_read_buffer(const KoshiBuffer *buffer, size_t offset, size_t size, void *host);
void koshi_write_buffer(const KoshiBuffer *buffer, size_t offset, size_t size, const void *host);
// The rows lie `pitch` apart in the buffer, and end to end on the host.
void koshi_copy_rows(const KoshiBuffer *buffer, size_t offset, size_t pitch, size_t size, size_t rows, void *host,
                     bool to_device);
// Reads `count` small values that lie `pitch` apart.
void koshi_read_strided(const KoshiBuffer *buffer, size_t offset, size_t pitch, size_t size, size_t count, void *host);

// ---- kernels.c

typedef struct KoshiLoadedKernel {
    KoshiQueue *queue;
    const char *helper; // its name, if it is one
    bool launched;
    struct KoshiLoadedKernel *next;
    cl_kernel handle;
    cl_command_queue side_queue;
} KoshiLoadedKernel;

// An argument of a kernel.
typedef struct {
    size_t size;
    const void *value;
} KoshiPassed;

#define KOSHI_PASS(value) ((KoshiPassed){sizeof(value), &(value)})

static inline KoshiPassed koshi_passed_buffer(const KoshiBuffer *buffer) {
    return (KoshiPassed){sizeof(cl_mem), buffer ? &buffer->handle : NULL};
}

#define KOSHI_ARGUMENTS(...) ((KoshiPassed[]){__VA_ARGS__, {0}})

KoshiLoadedKernel *koshi_load_kernel(KoshiQueue *queue, const char *name);
void koshi_pass(const KoshiLoadedKernel *kernel, int place, KoshiPassed argument);
void koshi_enqueue(KoshiLoadedKernel *kernel, const int group[2], const size_t groups[3]);
// Launches a kernel that comes with the helpers, not from the model. Its name is a literal.
void koshi_launch_helper(KoshiQueue *queue, const char *name, const int group[2], const size_t groups[3],
                         const KoshiPassed *arguments);
// These run a kernel of one work-item: beside the queue once that has passed the marker, or in it to the end.
void koshi_start_beside(KoshiLoadedKernel *kernel, KoshiMarker marker);
void koshi_run_if_present(KoshiQueue *queue, const char *name);
void koshi_release_kernels(const KoshiLoadedKernel *list);

#endif
