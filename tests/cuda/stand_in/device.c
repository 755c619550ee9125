/* Devices, contexts and handles. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "internal.h"

pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
object *newest[ALLOCATION + 1];

static struct CUctx_st contexts[16] = {{0}, {1}}; /* the primary ones first */
static size_t context_count = DEVICE_COUNT;
static _Thread_local CUcontext stack[8];
static _Thread_local size_t depth;
static bool has_exited;
static size_t compilers;
static atomic_bool has_begun_compiling;
static const char *failing_function;
static CUresult failing_result;

void misuse(const char *function, const char *what) {
    fprintf(stderr, "stand-in driver: %s: %s\n", function, what);
    abort();
}

void *zeroed(size_t bytes) {
    void *memory = calloc(1, bytes);
    REQUIRE(memory, "out of memory");
    return memory;
}

void *object_new(object_kind kind, size_t bytes) {
    REQUIRE(depth, "no context is current");
    object *made = zeroed(bytes);
    *made = (object){kind, true, current_context(), newest[kind]};
    made->context->objects++;
    return newest[kind] = made;
}

void object_check(const char *function, const void *handle, object_kind kind) {
    const object *given = handle;
    if (!given || given->kind != kind) misuse(function, "not a handle of the right kind");
    if (!given->alive) misuse(function, "the handle has been destroyed");
}

void object_destroy(object *dead) {
    dead->alive = false;
    dead->context->objects--;
}

CUcontext current_context(void) { return depth ? stack[depth - 1] : NULL; }

CUresult enter(const char *function) {
    pthread_mutex_lock(&mutex);
    if (has_exited) return CUDA_ERROR_DEINITIALIZED;
    if (!depth) misuse(function, "no context is current");
    if (!current_context()->references) misuse(function, "the context has been released");
    if (failing_function && !strcmp(function, failing_function)) {
        failing_function = NULL;
        return failing_result;
    }
    return current_context()->fault;
}

void leave(const CUresult *unused) {
    (void)unused;
    pthread_mutex_unlock(&mutex);
}

void stand_in_fail_once(const char *function, unsigned result) {
    pthread_mutex_lock(&mutex);
    failing_function = function;
    failing_result = result;
    pthread_mutex_unlock(&mutex);
}

void stand_in_fault(int device, unsigned result) {
    pthread_mutex_lock(&mutex);
    contexts[device].fault = result;
    pthread_mutex_unlock(&mutex);
}

bool stand_in_is_in_use(int device) {
    pthread_mutex_lock(&mutex);
    bool retained = contexts[device].references > 0;
    pthread_mutex_unlock(&mutex);
    return retained;
}

bool stand_in_is_alive(const void *handle) {
    pthread_mutex_lock(&mutex);
    bool alive = ((const object *)handle)->alive;
    pthread_mutex_unlock(&mutex);
    return alive;
}

bool stand_in_has_access(const void *context, const void *peer) {
    pthread_mutex_lock(&mutex);
    bool enabled = ((const struct CUctx_st *)context)->peer == peer;
    pthread_mutex_unlock(&mutex);
    return enabled;
}

static size_t count_made(object_kind kind) {
    size_t count = 0;
    pthread_mutex_lock(&mutex);
    for (const object *it = newest[kind]; it; it = it->older) count++;
    pthread_mutex_unlock(&mutex);
    return count;
}

size_t stand_in_event_count(void) { return count_made(EVENT); }
size_t stand_in_graph_count(void) { return count_made(EXECUTABLE); }

const void *stand_in_current_context(void) { return current_context(); }

/* ---- The driver and its devices -------------------------------------------------------------- */

int setting(const char *name, int otherwise) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

size_t memory_bytes(void) {
    return (size_t)setting("STAND_IN_MEMORY", STAND_IN_MEMORY_BYTES >> 20) << 20;
}

void compile_slowly(void) {
    compilers++;
    has_begun_compiling = true;
    pthread_mutex_unlock(&mutex);
    usleep(200000);
    pthread_mutex_lock(&mutex);
    compilers--;
}

bool stand_in_has_begun_compiling(void) { return has_begun_compiling; }

/* The driver shuts down while the process exits, before exit handlers that are older than it. */
static void shut_down(void) {
    pthread_mutex_lock(&mutex);
    REQUIRE(!compilers, "a thread is still in the compiler");
    has_exited = true;
    pthread_mutex_unlock(&mutex);
}

CUresult cuInit(unsigned flags) {
    REQUIRE(flags == 0, "the flags must be zero");
    atexit(shut_down);
    return setting("STAND_IN_DEVICES", DEVICE_COUNT) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
    *version = setting("STAND_IN_VERSION", 12040);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char **name) {
    *name = NULL;
#define NAME_ERROR(constant, value) \
    if (result == (value) && !strncmp(#constant, "CUDA_", 5)) *name = #constant;
    CUDA_CONSTANTS(NAME_ERROR)
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult result, const char **text) {
    *text = result ? "the stand-in says no" : "no error";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = setting("STAND_IN_DEVICES", DEVICE_COUNT);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    REQUIRE(ordinal >= 0 && ordinal < DEVICE_COUNT, "no such device");
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    (void)device;
    snprintf(name, (size_t)length, STAND_IN_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    (void)device;
    *bytes = memory_bytes();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, unsigned name, CUdevice device) {
    static const int values[128] = {
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + 1] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + 2] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + 1] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + 2] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = STAND_IN_MAX_PITCH,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1000000,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 4,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 1 << 20,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
        [CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = MAX_SHARED_BYTES,
    };
    if (name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        return *value = 8 + setting("STAND_IN_HOPPER", 0), CUDA_SUCCESS;
    if (name == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)
        return *value = setting("STAND_IN_PAGEABLE", 0), CUDA_SUCCESS;
    REQUIRE(name < 128 && device < DEVICE_COUNT, "no such attribute or device");
    *value =
        name == CU_DEVICE_ATTRIBUTE_INTEGRATED ? setting("STAND_IN_INTEGRATED", 0) : values[name];
    return CUDA_SUCCESS;
}

/* ---- Contexts -------------------------------------------------------------------------------- */

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    pthread_mutex_lock(&mutex);
    *context = &contexts[device];
    contexts[device].references++;
    pthread_mutex_unlock(&mutex);
    return CUDA_SUCCESS;
}

static CUresult release(CUcontext context) {
    pthread_mutex_lock(&mutex);
    REQUIRE(context->references-- > 0, "released more often than retained");
    REQUIRE(context->references || !context->objects || context->fault || has_exited,
            "objects are left in the context");
    if (!context->references) context->peer = NULL;
    pthread_mutex_unlock(&mutex);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return release(&contexts[device]); }

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    *flags = 0;
    *active = stand_in_is_in_use(device);
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    pthread_mutex_lock(&mutex);
    REQUIRE(!flags && context_count < sizeof contexts / sizeof *contexts, "too many contexts");
    *context = &contexts[context_count++];
    **context = (struct CUctx_st){device, 1};
    pthread_mutex_unlock(&mutex);
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    REQUIRE(context >= contexts + DEVICE_COUNT, "a primary context must be released instead");
    return release(context);
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER();
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    REQUIRE(context && depth < sizeof stack / sizeof(CUcontext), "null, or never popped");
    pthread_mutex_lock(&mutex);
    bool alive = context->references;
    pthread_mutex_unlock(&mutex);
    REQUIRE(alive, "the context has been released");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    if (depth) depth--;
    return context ? cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    REQUIRE(depth, "no context is current");
    *context = stack[--depth];
    return CUDA_SUCCESS;
}

/* ---- Peers: each can reach the other, but only the first has atomics there ------------------- */

CUresult cuDeviceCanAccessPeer(int *able, CUdevice device, CUdevice peer) {
    *able = device != peer && !setting("STAND_IN_NO_PEERS", 0);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, unsigned name, CUdevice device, CUdevice peer) {
    REQUIRE(name == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED && device != peer, "bad query");
    *value = device == 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    ENTER();
    CUcontext context = current_context();
    REQUIRE(!flags && peer->references && peer->device != context->device, "not a peer");
    if (setting("STAND_IN_NO_PEERS", 0)) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (context->peer == peer) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    context->peer = peer;
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
    ENTER();
    if (current_context()->peer != peer) return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    current_context()->peer = NULL;
    return CUDA_SUCCESS;
}
