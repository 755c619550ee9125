/* One lock guards everything. Only waits, builds and the commands themselves run without it. */
#pragma once

#include <level_zero/ze_ddi.h>
#include <pthread.h>
#include <stdlib.h>

#include "backends/backend.h"
#include "backends/level_zero/newer.h"
#include "base/array.h"
#include "base/util.h"
#include "level_zero/driver/control.h"

#define EXPORTED __attribute__((visibility("default")))

/* ---- Calls and objects (core.c) -------------------------------------------------------------- */

typedef struct settings {
    uint32_t version, gpus;
    bool is_new, imports, captures, mutates, peers, pidfd;
} settings;

extern settings config;
extern pthread_mutex_t guard;
extern pthread_cond_t progressed; /* an event was signaled, or an engine has drained */

/* Takes the lock, and gives what the call is to fail with. */
ze_result_t call_begin(const char *name);
void call_end(const ze_result_t *unused);

/* Starts a function that waits or destroys, and ends by returning `verdict`. */
#define ENTER_SURELY() \
    __attribute__((cleanup(call_end))) const ze_result_t verdict = call_begin(__func__)
#define ENTER()     \
    ENTER_SURELY(); \
    if (verdict) return verdict

_Noreturn void violation(const char *format, ...) PRINTF_LIKE(1);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))
#define REFUSE_UNLESS(condition, error) \
    if (!(condition)) return ZE_RESULT_ERROR_##error

void *zeroed(size_t bytes);
void *duplicate(const void *data, size_t bytes);
#define PUSH(array, ...) REQUIRE(array_append(array, NULL, __VA_ARGS__), "no memory")

/* Stays in memory after its end, so that a stale handle is always caught. */
typedef struct entity {
    const char *kind;
    bool dead;
    struct entity *parent;
    size_t children;
    size_t uses; /* by commands that have not finished */
} entity;

void *entity_create(const char *kind, size_t bytes, void *parent);
void *entity_check(const void *handle, const char *kind);
void entity_destroy(void *thing);
/* The context that it was made in; null for a context. */
const entity *context_of(const void *thing);

#define CREATE(type, parent) ((type *)entity_create(#type, sizeof(type), parent))
#define CHECKED(type, handle) ((type *)entity_check(handle, #type))

/* The descriptor of this type in a chain, or null. */
void *find_chained(const void *next, uint32_t stype);
/* Waits for `progressed`, unless the timeout is 0 or has run out. */
bool await_progress(uint64_t timeout);

typedef struct context {
    entity base;
} context;

/* ---- Devices (device.c) ---------------------------------------------------------------------- */

enum { MAX_PATTERN = 16, GPU_NODES = 7 };

/* A GPU is a binary tree in an array. */
typedef struct gpu {
    entity base;
    struct gpu *root;
    uint32_t node;
    bool integrated;
    size_t used_bytes; /* of a root */
} gpu;

#define GPU_BYTES (2 * GIB)
#define MAX_ALLOCATION (GPU_BYTES - 8 * KIB) /* no round number, as on Intel's */

void gpus_create(void);
bool gpu_within(const gpu *part, const gpu *whole);
bool gpu_reaches(const gpu *g, const gpu *owner);
uint64_t gpu_clock(void);

/* ---- Memory (memory.c) ----------------------------------------------------------------------- */

typedef struct allocation {
    entity base;
    char *start;
    size_t bytes;
    ze_memory_type_t type;
    gpu *owner;
    enum { MAPPED, OPENED, BORROWED } source;
    bool exportable;
    int file;    /* -1 until it is shared */
    bool hidden; /* from the host */
    bool open;   /* though hidden, for the commands that run now */
    ARRAY_OF(const gpu *) resident;
} allocation;

allocation *allocation_at(const void *pointer);
/* Memory that stays somebody else's: a module's variable, or an import. */
allocation *allocation_borrow(void *parent, void *start, size_t bytes, ze_memory_type_t type,
                              gpu *owner);
void allocation_destroy(allocation *a);

struct order;
/* Lets a command reach what is resident for it. Every reveal is followed by a `memory_done`. */
void memory_reveal(const struct order *o, const gpu *g);
void memory_done(void);
/* Hides device memory from the host again, unless a command is running. */
void memory_conceal(void);

/* ---- Kernels (module.c) ---------------------------------------------------------------------- */

typedef struct launch_state {
    uint32_t size[3], offset[3];
    ze_group_count_t groups;
    bool indirect; /* to device memory */
    char *packed;  /* with a local argument's size in place of its offset */
} launch_state;

typedef struct kernel {
    entity base;
    const gpu *gpu;
    function code;
    launch_state state;
    bool *is_set; /* for each parameter */
    /* Intel's driver looks a pointer's allocation up when it is set, not at the launch. */
    const allocation **named;
} kernel;

ze_result_t set_argument(const kernel *k, char *packed, uint32_t index, size_t bytes,
                         const void *value);
ze_result_t check_group_size(const kernel *k, const uint32_t size[3]);
void kernel_run(const kernel *k, const launch_state *state);

/* ---- Commands (engine.c) --------------------------------------------------------------------- */

typedef struct event {
    entity base;
    uint32_t index;
    bool signaled, counted;
    struct recording *recording; /* that last signaled it, with the list and its amount of work */
    struct list *signaler;
    size_t work;
} event;

typedef enum order_kind { NOTHING, BARRIER, WAIT, RESET, STAMP, LAUNCH, TRANSFER } order_kind;

typedef struct order {
    order_kind kind;
    bool unordered;
    event *event;  /* that it waits for or resets */
    event *signal; /* when it has finished */
    command plain; /* a copy, a fill or a call, in the form that the CPU back end runs */
    char pattern[MAX_PATTERN];
    uint64_t *stamp;
    kernel *kernel;
    launch_state launch;
    bool is_mutable;
    entity *holder;          /* a list or graph whose run it ends */
    ARRAY_OF(entity *) held; /* while it is submitted */
} order;

typedef ARRAY_OF(order) order_list;

void orders_free(order_list *orders);
order order_copy(const order *o);

typedef struct engine {
    const gpu *gpu;
    const entity *context;
    order_list waiting;
    size_t unfinished;
    bool started, stopping;
    pthread_t thread;
    pthread_cond_t wake;
} engine;

/* Takes over the order. */
void engine_submit(engine *e, order o);
/* Submits copies, after all earlier work and before all later. */
void engine_replay(engine *e, const order_list *orders, entity *holder);
bool engine_await(engine *e, uint64_t timeout);
void engine_stop(engine *e);

/* ---- Lists (list.c and graph.c) -------------------------------------------------------------- */

typedef struct list {
    entity base;
    engine engine; /* runs only if the list is immediate */
    uint32_t ordinal;
    bool immediate, synchronous, in_order, is_mutable, closed, next_is_mutable;
    order_list orders;
    struct recording *recording;
    size_t work, joined_work; /* while it records */
} list;

/* What every append ends with. */
typedef struct syncs {
    ze_event_handle_t signal;
    uint32_t wait_count;
    ze_event_handle_t *waits;
} syncs;
#define SYNC_PARAMETERS ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits
#define SYNCS ((syncs){signal, wait_count, waits})

/* Takes over the order. */
ze_result_t list_add(list *l, order o, syncs s);
ze_result_t list_replay(list *l, const order_list *orders, entity *holder, syncs s);

/* These take the place of running while a list records. A wait may make it start to. */
ze_result_t record_wait(list *l, event *e);
void record_order(list *l, order o);

/* ---- The calls that Debian's tables have no slot for ----------------------------------------- */

#define DECLARE(name, minor, extension, ...) ze_result_t name(__VA_ARGS__);
NEWER_FUNCTIONS(DECLARE)
#undef DECLARE
