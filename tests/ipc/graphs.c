/* Graphs on memory that another process owns (IPC-7). The owner writes i to element i, the other
 * process replays "add 1" REPLAYS times, and both read i + REPLAYS. */
#include <dlfcn.h>
#include <falx/level_zero.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/cuda/driver.h"
#include "backends/level_zero/loader.h"
#include "ipc/support/peer.h"

enum { REPLAYS = 50, MARK = -7 };

typedef enum chore {
    COUNT_WRONG,
    REPLAY,
    REPLAY_NATIVE,
    DRIVER_EXPORT,
    DRIVER_OPEN,
    DRIVER_CLOSE
} chore;

/* The stand-in runs no kernel. There the graph's fill of the first element is all that shows. */
static int gain(void) { return test_runs_kernels(fixture.device) ? REPLAYS : 0; }

static uint64_t count_wrong(void) {
    static int copy[COUNT];
    falx_copy(fixture.queue, copy, block, BYTES, NULL, &err);
    assert_drains(fixture.queue);
    uint64_t wrong = copy[0] != MARK;
    for (int i = 1, added = gain(); i < COUNT; i++) wrong += copy[i] != i + added;
    return wrong;
}

static bool replay(falx_graph_flags flags) {
    static const char source[] = "kernel void add(global int *x) { x[get_global_id(0)] += 1; }";
    falx_kernel *add = gain() ? test_kernel(source, "add") : NULL;
    falx_graph *graph =
        falx_graph_create(fixture.device, FALX_DESC(falx_graph_desc, .flags = flags), &err);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    if (add)
        falx_launch(fixture.queue,
                    FALX_DESC(falx_launch_desc, .kernel = add, .global = {COUNT},
                              FALX_ARGS(falx_ptr(block))),
                    NULL, &err);
    falx_fill(fixture.queue, block, &(int){MARK}, sizeof *block, 1, NULL, &err);
    falx_graph_end(graph, NULL, 0, &err);
    falx_plan *plan = falx_graph_finalize(graph, 0, &err);
    for (int i = 0; i < REPLAYS; i++) falx_replay(fixture.queue, plan, NULL, &err);
    falx_plan_release(plan);
    falx_graph_release(graph);
    return falx_queue_wait(fixture.queue, &err);
}

/* Calls the driver as an application would. The handle passes between peers through a file. */
#define DRIVER(name, ...) \
    (*(void **)&own.name = dlsym(library, #name), assert_int_equal(own.name(__VA_ARGS__), 0))

static bool use_cuda(chore what, int file) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    assert_non_null(library);
    cuda_driver own;
    CUdevice device;
    CUcontext context;
    DRIVER(cuDeviceGet, &device, (int)strtol(strchr(fixture.info->id, ':') + 1, NULL, 10));
    DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    DRIVER(cuCtxPushCurrent_v2, context);
    CUipcMemHandle bytes;
    CUdeviceptr address = (uintptr_t)block;
    if (what == DRIVER_EXPORT) {
        DRIVER(cuIpcGetMemHandle, &bytes, address);
        assert_int_equal(pwrite(file, &bytes, sizeof bytes, 0), sizeof bytes);
    } else if (what == DRIVER_OPEN) {
        assert_int_equal(pread(file, &bytes, sizeof bytes, 0), sizeof bytes);
        DRIVER(cuIpcOpenMemHandle_v2, &address, bytes, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        block = (int *)(uintptr_t)address;
    } else {
        DRIVER(cuIpcCloseMemHandle, address);
    }
    DRIVER(cuCtxPopCurrent_v2, &context);
    DRIVER(cuDevicePrimaryCtxRelease_v2, device);
    return dlclose(library) == 0;
}

static bool use_level_zero(chore what, int file) {
    void *library = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_NOLOAD);
    assert_non_null(library);
    loader_calls own;
    ze_context_handle_t context = falx_ze_context(NULL, fixture.device, &err);
    ze_ipc_mem_handle_t bytes;
    if (what == DRIVER_EXPORT) {
        DRIVER(zeMemGetIpcHandle, context, block, &bytes);
        assert_int_equal(pwrite(file, &bytes, sizeof bytes, 0), sizeof bytes);
    } else if (what == DRIVER_OPEN) {
        assert_int_equal(pread(file, &bytes, sizeof bytes, 0), sizeof bytes);
        DRIVER(zeMemOpenIpcHandle, context, falx_ze_device(fixture.device, &err), bytes, 0,
               (void **)&block);
    } else {
        DRIVER(zeMemCloseIpcHandle, context, block);
    }
    return dlclose(library) == 0;
}

/* The chore is in the low half, and an inherited descriptor in the high one. */
uint64_t peer_callback(uint64_t value) {
    chore what = (chore)(uint32_t)value;
    if (what == COUNT_WRONG) return count_wrong();
    if (what == REPLAY || what == REPLAY_NATIVE)
        return replay(what == REPLAY ? 0 : FALX_GRAPH_NATIVE);
    bool is_cuda = fixture.info->backend == FALX_BACKEND_CUDA;
    return (is_cuda ? use_cuda : use_level_zero)(what, (int)(value >> 32));
}

static void replay_and_check(peer *owner, peer *opener, chore how) {
    assert_true(peer_do(owner, CALL, COUNT_WRONG) > 0);
    peer_do(opener, CALL, how);
    assert_int_equal(peer_do(opener, CALL, COUNT_WRONG), 0);
    assert_int_equal(peer_do(owner, CALL, COUNT_WRONG), 0);
}

static bool can_do(chore how) {
    return how == REPLAY || (fixture.info->features & FALX_FEATURE_NATIVE_RECORDING);
}

static void on_falx_pointer(chore how) {
    peer *owner = peer_start();
    peer *opener = peer_start();
    peer_do(owner, ALLOCATE, 0);
    peer_do(owner, EXPORT_MEMORY, 0);
    peer_do(opener, OPEN_MEMORY, 0);
    if (can_do(how)) replay_and_check(owner, opener, how);
    else assert_refused(peer_try(opener, CALL, how), FALX_UNSUPPORTED, "");
    peer_do(opener, CLOSE, 0);
    peer_do(owner, FREE, 0);
}

TEST(ipc_7_an_ordinary_graph_on_a_pointer_that_falx_opened) { on_falx_pointer(REPLAY); }
TEST(ipc_7_a_native_graph_on_a_pointer_that_falx_opened) { on_falx_pointer(REPLAY_NATIVE); }

static void on_driver_pointer(chore how) {
    if (fixture.info->backend == FALX_BACKEND_CPU || !can_do(how)) skip(); /* it has no such call */
    int file = memfd_create("handle", 0);
    assert_true(file >= 0);
    peer *owner = peer_start();
    peer *opener = peer_start();
    close(file);
    peer_do(owner, ALLOCATE, 0);
    peer_do(owner, CALL, DRIVER_EXPORT | (uint64_t)file << 32);
    peer_do(opener, CALL, DRIVER_OPEN | (uint64_t)file << 32);
    replay_and_check(owner, opener, how);
    peer_do(opener, CALL, DRIVER_CLOSE);
    peer_do(owner, FREE, 0);
}

TEST(ipc_7_an_ordinary_graph_on_a_pointer_that_the_driver_opened) { on_driver_pointer(REPLAY); }
TEST(ipc_7_a_native_graph_on_a_pointer_that_the_driver_opened) { on_driver_pointer(REPLAY_NATIVE); }

TEST(ipc_8_a_signal_is_refused_in_a_recording) {
    falx_signal *signal = test_signal();
    bool native = fixture.info->features & FALX_FEATURE_NATIVE_RECORDING;
    for (int mode = 0; mode <= native; mode++) {
        falx_graph *graph = falx_graph_create(
            fixture.device, FALX_DESC(falx_graph_desc, .flags = mode ? FALX_GRAPH_NATIVE : 0),
            &err);
        falx_graph_begin(graph, &fixture.queue, 1, &err);
        assert_refused(falx_signal_raise(fixture.queue, signal, NULL, &err), FALX_UNSUPPORTED,
                       "part of a graph");
        assert_refused(falx_signal_follow(fixture.queue, signal, 0, NULL, &err), FALX_UNSUPPORTED,
                       "part of a graph");
        falx_graph_end(graph, NULL, 0, &err);
        falx_graph_release(graph);
    }
    assert_int_equal(falx_signal_raise(fixture.queue, signal, NULL, &err), 1);
    assert_drains(fixture.queue);
}
