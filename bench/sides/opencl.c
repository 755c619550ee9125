/* An OpenCL runtime. As a peer of falx's CPU device it is the one ICD that the loader is shown. As
 * the peer of an OpenCL device it is that device, on an in-order queue as falx has.
 *
 * A setting is a kind of queue, a kind of memory, and whether commands make events. An out-of-order
 * queue keeps the order of side.h through those events, so it can do without them only where a row
 * has one command pending at a time. A graph is a command buffer or plain launches, which is one
 * more choice. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rows.h"
#include "side.h"

enum { IN_ORDER, OUT_OF_ORDER, THREAD_LOCAL, QUEUE_KINDS };
enum { BUFFERS, SVM, USM, MEMORY_KINDS };

struct side_call {
    cl_kernel kernel;
    side_range range;
};

struct side_graph {
    cl_command_buffer_khr buffer; /* null for plain launches */
    side_call *const *calls;
    size_t count;
};

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static int queue_kind, memory_kind;
static bool same_device, with_events, with_command_buffers;

static cl_event last; /* of the latest command, with events */
static cl_event hold;

static struct {
    clDeviceMemAllocINTEL_fn alloc;
    clMemFreeINTEL_fn free;
    clEnqueueMemcpyINTEL_fn copy;
    clSetKernelArgMemPointerINTEL_fn set_arg;
} usm;

static struct {
    clCreateCommandBufferKHR_fn create;
    clCommandNDRangeKernelKHR_fn add;
    clFinalizeCommandBufferKHR_fn finalize;
    clEnqueueCommandBufferKHR_fn enqueue;
    clReleaseCommandBufferKHR_fn release;
} command_buffers;

#define CHECK(call) check(call, #call)

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) side_fail("%s: OpenCL error %d", what, status);
}

/* Counts devices as falx does, across platforms. */
static void find_same_device(unsigned long index) {
    enum { MOST = 64 };
    cl_platform_id platforms[MOST];
    cl_device_id devices[MOST];
    cl_uint platform_count = 0;
    CHECK(clGetPlatformIDs(MOST, platforms, &platform_count));
    for (cl_uint i = 0; i < platform_count && i < MOST; i++) {
        cl_uint count = 0;
        platform = platforms[i];
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU, MOST, devices, &count);
        if (index < count && index < MOST) {
            device = devices[index];
            return;
        }
        index -= count;
    }
    side_not_offered("it has no such device");
}

const char *side_open(const char *device_id) {
    same_device = strncmp(device_id, "opencl:", strlen("opencl:")) == 0;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) side_fail("its library does not load");
    if (same_device) find_same_device(strtoul(strchr(device_id, ':') + 1, NULL, 10));
    else if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL) != CL_SUCCESS)
        side_not_offered("it has no CPU device");
    cl_int status;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");

    static char name[600];
    char title[256], version[256];
    CHECK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof title, title, NULL));
    CHECK(clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof version, version, NULL));
    /* Two numbers of a version such as 2025.20.10.0.23_160000 tell peers apart. */
    size_t major = strspn(version, "0123456789");
    if (version[major] == '.') version[major + 1 + strspn(version + major + 1, "0123456789")] = 0;
    snprintf(name, sizeof name, "%s %s",
             strstr(title, "Portable Computing") ? "PoCL"
             : strstr(title, "Intel")            ? "Intel"
                                                 : title,
             version);
    return name;
}

/* ---- Settings -------------------------------------------------------------------------------- */

static bool has_extension(const char *name) {
    static char extensions[1 << 16];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    return strstr(extensions, name) != NULL;
}

static bool find_call(void *slot, const char *name) {
    void *address = clGetExtensionFunctionAddressForPlatform(platform, name);
    memcpy(slot, (void *)&address, sizeof address);
    return address != NULL;
}

static bool has_memory_kind(int kind) {
    cl_device_svm_capabilities svm = 0;
    if (kind == SVM) clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, NULL);
    if (kind != USM) return kind == BUFFERS || svm != 0;
    return has_extension("cl_intel_unified_shared_memory") &&
           find_call((void *)&usm.alloc, "clDeviceMemAllocINTEL") &&
           find_call((void *)&usm.free, "clMemFreeINTEL") &&
           find_call((void *)&usm.copy, "clEnqueueMemcpyINTEL") &&
           find_call((void *)&usm.set_arg, "clSetKernelArgMemPointerINTEL");
}

static bool has_command_buffers(void) {
    return has_extension("cl_khr_command_buffer") &&
           find_call((void *)&command_buffers.create, "clCreateCommandBufferKHR") &&
           find_call((void *)&command_buffers.add, "clCommandNDRangeKernelKHR") &&
           find_call((void *)&command_buffers.finalize, "clFinalizeCommandBufferKHR") &&
           find_call((void *)&command_buffers.enqueue, "clEnqueueCommandBufferKHR") &&
           find_call((void *)&command_buffers.release, "clReleaseCommandBufferKHR");
}

static bool setting_suits(unsigned row_traits) {
    if (same_device && queue_kind != IN_ORDER) return false;
    /* A workload is one long chain, to which events only add cost. */
    if (row_traits & ROW_WORK && with_events) return false;
    bool unordered = queue_kind == OUT_OF_ORDER && !(row_traits & ROW_SINGLE);
    if (!with_events && (unordered || row_traits & ROW_EVENTS)) return false;
    if (!has_memory_kind(memory_kind) || (row_traits & ROW_BUFFERS && memory_kind != BUFFERS))
        return false;
    if (with_command_buffers)
        return (row_traits & (ROW_GRAPH | ROW_UPDATES)) == ROW_GRAPH && queue_kind == IN_ORDER &&
               has_command_buffers();
    /* On a thread-local queue each call waits for its command. */
    return queue_kind != THREAD_LOCAL ||
           (!(row_traits & ROW_ASYNC) && has_extension("cl_intel_exec_by_local_thread"));
}

const int side_setting_count = 2 * MEMORY_KINDS * QUEUE_KINDS * 2;
const unsigned side_freedoms = SIDE_GIVEN_GROUPS | SIDE_ANY_GROUPS | SIDE_BUILD_OPTIONS;

const char *side_configure(int setting, unsigned row_traits) {
    static const char *const memory_names[] = {"buffers", "SVM", "USM"};
    static const struct {
        const char *name;
        cl_command_queue_properties properties;
    } queues[] = {
        {"in order", 0},
        {"out of order", CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE},
        {"thread-local", CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL},
    };
    with_events = setting % 2;
    memory_kind = setting / 2 % MEMORY_KINDS;
    queue_kind = setting / 2 / MEMORY_KINDS % QUEUE_KINDS;
    with_command_buffers = setting >= side_setting_count / 2;
    if (!setting_suits(row_traits)) return NULL;

    if (queue) CHECK(clReleaseCommandQueue(queue));
    const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, queues[queue_kind].properties,
                                              0};
    queue = clCreateCommandQueueWithProperties(context, device, properties, NULL);
    if (!queue) return NULL;

    static char name[64];
    snprintf(name, sizeof name, "%s, %s%s",
             with_command_buffers ? "command buffer" : queues[queue_kind].name,
             memory_names[memory_kind], with_events ? ", events" : "");
    return name;
}

/* ---- Programs -------------------------------------------------------------------------------- */

static char *read_text(const char *path) {
    char *text = NULL;
    FILE *file = fopen(path, "r");
    if (!file || getdelim(&text, &(size_t){0}, 0, file) < 0)
        side_fail("cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return text;
}

side_program *side_load(const char *path, const char *options) {
    char *text = read_text(path), folder[PATH_MAX], all[PATH_MAX + 64];
    snprintf(folder, sizeof folder, "%s", path);
    snprintf(all, sizeof all, "-I \"%s\" %s", dirname(folder), options);

    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, (const char **)&text, NULL, &status);
    check(status, "clCreateProgramWithSource");
    free(text);
    if (clBuildProgram(program, 1, &device, all, NULL, NULL) != CL_SUCCESS)
        side_fail("it cannot build %s", path);
    return (side_program *)program;
}

/* PoCL puts off making machine code until a launch, or until it is asked for the binary. */
void side_build(const char *path, bool cached) {
    cl_program program = (cl_program)side_load(path, "");
    size_t bytes;
    if (!cached)
        CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL));
}

void side_set_arg(side_call *call, unsigned index, side_arg arg) {
    cl_kernel kernel = call->kernel;
    if (arg.type >= SIDE_U32) CHECK(clSetKernelArg(kernel, index, sizeof(cl_uint), &arg.value));
    else if (memory_kind == SVM) CHECK(clSetKernelArgSVMPointer(kernel, index, arg.value.memory));
    else if (memory_kind == USM) CHECK(usm.set_arg(kernel, index, arg.value.memory));
    else CHECK(clSetKernelArg(kernel, index, sizeof(cl_mem), &arg.value));
}

side_call *side_prepare(side_program *program, const side_call_desc *desc) {
    cl_int status;
    side_call *call = side_calloc(sizeof *call);
    *call = (side_call){clCreateKernel((cl_program)program, desc->kernel, &status), desc->range};
    check(status, "clCreateKernel");
    for (unsigned i = 0; desc->args[i].type != SIDE_END; i++) side_set_arg(call, i, desc->args[i]);
    return call;
}

void side_discard(side_call *call) {
    CHECK(clReleaseKernel(call->kernel));
    free(call);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

side_memory *side_alloc(size_t bytes) {
    void *memory;
    if (memory_kind == SVM) memory = clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0);
    else if (memory_kind == USM) memory = usm.alloc(context, device, NULL, bytes, 0, NULL);
    else memory = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    if (!memory) side_fail("cannot allocate %zu bytes", bytes);
    return memory;
}

void side_free(side_memory *memory) {
    if (memory_kind == SVM) clSVMFree(context, memory);
    else if (memory_kind == USM) CHECK(usm.free(context, memory));
    else CHECK(clReleaseMemObject((cl_mem)memory));
}

/* ---- Commands -------------------------------------------------------------------------------- */

static cl_event next;

/* The last three arguments of a command, which `keep_event` must follow. */
#define ORDER last != NULL, last ? &last : NULL, with_events ? &next : NULL

static void keep_event(void) {
    if (last) CHECK(clReleaseEvent(last));
    last = next;
    next = NULL;
}

/* A launch's arguments, from the kernel to the size of its groups. */
#define LAUNCH(call)                                                      \
    (call)->kernel, (call)->range.dimensions, NULL, (call)->range.global, \
        *(call)->range.local ? (call)->range.local : NULL

void side_launch(side_call *call) {
    CHECK(clEnqueueNDRangeKernel(queue, LAUNCH(call), ORDER));
    keep_event();
}

void side_wait(void) {
    if (last) CHECK(clWaitForEvents(1, &last));
    else CHECK(clFinish(queue));
    keep_event();
}

static void copy(void *to, const void *from, size_t bytes, bool reading) {
    cl_bool block = !with_events;
    if (memory_kind == SVM) CHECK(clEnqueueSVMMemcpy(queue, block, to, from, bytes, ORDER));
    else if (memory_kind == USM) CHECK(usm.copy(queue, block, to, from, bytes, ORDER));
    else if (reading) CHECK(clEnqueueReadBuffer(queue, (cl_mem)from, block, 0, bytes, to, ORDER));
    else CHECK(clEnqueueWriteBuffer(queue, to, block, 0, bytes, from, ORDER));
    keep_event();
    side_wait(); /* A blocking write may return once it has read its source. */
}

void side_write(side_memory *to, const void *from, size_t bytes) { copy(to, from, bytes, false); }
void side_read(void *to, side_memory *from, size_t bytes) { copy(to, from, bytes, true); }

void *side_map(side_memory *memory, size_t bytes) {
    cl_int status;
    void *pointer = clEnqueueMapBuffer(queue, (cl_mem)memory, !with_events,
                                       CL_MAP_READ | CL_MAP_WRITE, 0, bytes, ORDER, &status);
    check(status, "clEnqueueMapBuffer");
    keep_event();
    if (with_events) side_wait();
    return pointer;
}

void side_unmap(side_memory *memory, void *pointer) {
    CHECK(clEnqueueUnmapMemObject(queue, (cl_mem)memory, pointer, ORDER));
    keep_event();
    side_wait();
}

void side_hold(void) {
    side_wait();
    cl_int status;
    hold = clCreateUserEvent(context, &status);
    check(status, "clCreateUserEvent");
    CHECK(clEnqueueBarrierWithWaitList(queue, 1, &hold, NULL));
}

void side_resume(void) {
    CHECK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK(clReleaseEvent(hold));
}

/* ---- Graphs ---------------------------------------------------------------------------------- */

side_graph *side_record(side_call *const *calls, size_t count) {
    side_graph *made = side_calloc(sizeof *made);
    *made = (side_graph){.calls = calls, .count = count};
    if (!with_command_buffers) return made;

    cl_int status;
    made->buffer = command_buffers.create(1, &queue, NULL, &status);
    check(status, "clCreateCommandBufferKHR");
    cl_sync_point_khr before = 0, after;
    for (size_t i = 0; i < count; i++, before = after)
        CHECK(command_buffers.add(made->buffer, NULL, NULL, LAUNCH(calls[i]), i > 0,
                                  i ? &before : NULL, &after, NULL));
    CHECK(command_buffers.finalize(made->buffer));
    return made;
}

/* Rows that update get plain launches, and those take the present arguments. */
void side_replay(side_graph *graph) {
    if (graph->buffer) {
        /* A runtime may refuse a buffer that is still pending. */
        if (command_buffers.enqueue(0, NULL, graph->buffer, ORDER) != CL_SUCCESS) {
            side_wait();
            CHECK(command_buffers.enqueue(0, NULL, graph->buffer, ORDER));
        }
        keep_event();
    } else {
        for (size_t i = 0; i < graph->count; i++) side_launch(graph->calls[i]);
    }
}

void side_forget(side_graph *graph) {
    if (graph->buffer) CHECK(command_buffers.release(graph->buffer));
    free(graph);
}
