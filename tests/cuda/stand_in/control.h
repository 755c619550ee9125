/* A stand-in for libcuda.so.1 with two devices, written from the driver's documentation.
 *
 * Where that leaves the driver a choice, it takes the one most likely to expose a fault. It ends
 * the process when it is misused: a call without a current context, a handle that was destroyed,
 * memory out of bounds or freed, or a context released with objects still in it.
 *
 * It loads PTX but cannot run it: a launch gives CUDA_ERROR_NOT_SUPPORTED unless a test watches.
 * (It does imitate the one kernel that the back end brings, which fills memory.)
 * Tests can tell it from a GPU by the device's name. They can use the calls below, and the
 * environment changes what it is:
 *
 *     STAND_IN_VERSION=11080   an older driver       STAND_IN_INTEGRATED=1   integrated devices
 *     STAND_IN_DEVICES=0       fewer devices         STAND_IN_NO_IMPORT=1    registers no memory
 *     STAND_IN_MEMORY=64       MiB on each device    STAND_IN_NO_PEERS=1     no peer access
 *     STAND_IN_HOPPER=1        sm_90, not sm_80      STAND_IN_CRAMPED=1      no large clusters
 *     STAND_IN_SLOW=1          takes its time to load two fused kernels
 *     STAND_IN_PAGEABLE=1      kernels can reach ordinary memory
 */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#define STAND_IN_NAME "falx stand-in"
#define STAND_IN_MEMORY_BYTES ((size_t)8 << 30)
#define STAND_IN_MAX_PITCH ((size_t)1 << 16) /* far below a GPU's, so that tests pass it */

typedef struct stand_in_launch {
    const char *kernel;
    unsigned grid[3], block[3], shared_bytes;
    const void *parameters;
    size_t parameter_bytes;
} stand_in_launch;

/* Calls stand_in_NAME from a test that also runs on other drivers, and so is not linked with it. */
#define STAND_IN(name)                            \
    (__extension__(__typeof__(stand_in_##name) *) \
         dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "stand_in_" #name))

#pragma GCC visibility push(default)

/* Makes launches succeed, and shows each to `watcher` when it would run. Null ends that. */
void stand_in_watch(void (*watcher)(const stand_in_launch *launch));
/* While held, no stream starts anything. */
void stand_in_hold(bool held);
/* The next call of this function, which must need a context, returns `result`. */
void stand_in_fail_once(const char *function, unsigned result);
/* As after a kernel's fault, every call in the device's context returns `result`. Zero heals it. */
void stand_in_fault(int device, unsigned result);
/* Whether a slow load has begun. The driver's shutdown must not find one under way. */
bool stand_in_has_begun_compiling(void);
/* Whether anyone has retained the device's primary context. */
bool stand_in_is_in_use(int device);
/* Whether the handle, of any kind but a context, has not been destroyed. */
bool stand_in_is_alive(const void *handle);
/* Whether the context has peer access to the other. */
bool stand_in_has_access(const void *context, const void *peer);
/* How many events have been created. */
size_t stand_in_event_count(void);
/* How many times an event has been recorded. */
size_t stand_in_record_count(void);
/* How many executable graphs have been made, and how often one has been launched. */
size_t stand_in_graph_count(void);
size_t stand_in_graph_launches(void);
/* How many bytes have been copied between a device and ordinary memory. */
size_t stand_in_ordinary_bytes(void);
/* How much host memory is allocated and pinned now. */
size_t stand_in_pinned_bytes(void);
/* The calling thread's current context. */
const void *stand_in_current_context(void);

#pragma GCC visibility pop
