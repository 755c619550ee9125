/* Counting and failing calls, and the life of objects. */
#include <stdarg.h>
#include <stdio.h>

#include "level_zero/driver/internal.h"

enum { MAX_FUNCTIONS = 128 };

settings config;
pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t progressed = PTHREAD_COND_INITIALIZER;

static struct {
    const char *name;
    uint64_t calls;
} tallies[MAX_FUNCTIONS];
static uint64_t calls, doomed_call;
static _Thread_local uint64_t own_calls;
static ze_result_t doom;
static const char *failed_call;
static bool lost;

static ARRAY_OF(entity *) entities;
static size_t live;

static bool has_setting(const char *name) { return getenv(name) != NULL; }

__attribute__((constructor)) static void read_settings(void) {
    const char *version = getenv("TEST_DRIVER_VERSION"), *gpus = getenv("TEST_DRIVER_GPUS");
    uint32_t minor = version ? (uint32_t)strtoul(version + strlen("1."), NULL, 10) : 17;
    bool is_new = minor > 4;
    config = (settings){ZE_MAKE_VERSION(1, minor),
                        gpus ? (uint32_t)strtoul(gpus, NULL, 10) : 3,
                        is_new,
                        !has_setting("TEST_DRIVER_NO_IMPORT"),
                        is_new && !has_setting("TEST_DRIVER_NO_CAPTURE"),
                        is_new && !has_setting("TEST_DRIVER_NO_MUTABLE"),
                        !has_setting("TEST_DRIVER_NO_PEERS"),
                        !has_setting("TEST_DRIVER_NO_PIDFD")};
    gpus_create();
}

void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("Level Zero test driver: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

void *zeroed(size_t bytes) {
    void *memory = calloc(1, bytes + 1);
    REQUIRE(memory, "no memory");
    return memory;
}

void *duplicate(const void *data, size_t bytes) { return memcpy(zeroed(bytes), data, bytes); }

void *find_chained(const void *next, uint32_t stype) {
    const chained *link = next;
    while (link && link->stype != stype) link = link->next;
    return (void *)link;
}

bool await_progress(uint64_t timeout) {
    if (timeout == UINT64_MAX) return pthread_cond_wait(&progressed, &guard) == 0;
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    uint64_t ns = (uint64_t)end.tv_nsec + timeout % 1000000000;
    end = (struct timespec){end.tv_sec + (time_t)(timeout / 1000000000 + ns / 1000000000),
                            (long)(ns % 1000000000)};
    return timeout && pthread_cond_timedwait(&progressed, &guard, &end) == 0;
}

/* ---- Calls ----------------------------------------------------------------------------------- */

ze_result_t call_begin(const char *name) {
    pthread_mutex_lock(&guard);
    size_t i = 0;
    while (tallies[i].name && tallies[i].name != name) i++;
    tallies[i].name = name;
    tallies[i].calls++;
    own_calls++;
    if (++calls != doomed_call) return lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
    failed_call = name;
    return doom;
}

void call_end(const ze_result_t *unused) {
    (void)unused;
    pthread_mutex_unlock(&guard);
}

#define LOCKED() \
    __attribute__((cleanup(call_end))) const ze_result_t unused = pthread_mutex_lock(&guard)

uint64_t test_driver_calls(const char *name) {
    LOCKED();
    for (size_t i = 0; name && tallies[i].name; i++)
        if (strcmp(tallies[i].name, name) == 0) return tallies[i].calls;
    return name ? 0 : own_calls;
}

size_t test_driver_live(void) {
    LOCKED();
    return live;
}

void test_driver_fail(uint64_t nth, uint32_t result) {
    LOCKED();
    doomed_call = nth ? calls + nth : 0;
    doom = result;
    failed_call = NULL;
}

const char *test_driver_failed(void) {
    LOCKED();
    return failed_call;
}

void test_driver_lose_device(void) {
    LOCKED();
    lost = true;
}

/* ---- Objects --------------------------------------------------------------------------------- */

void *entity_create(const char *kind, size_t bytes, void *parent) {
    entity *e = zeroed(bytes);
    *e = (entity){kind, false, parent};
    if (parent) e->parent->children++;
    PUSH(&entities, e);
    live++;
    return e;
}

void *entity_check(const void *handle, const char *kind) {
    const entity *e = handle;
    REQUIRE(e && strcmp(e->kind, kind) == 0, "%p is no %s", handle, kind);
    REQUIRE(!e->dead, "a %s is used or destroyed after it was destroyed", kind);
    return (void *)e;
}

void entity_destroy(void *thing) {
    entity *e = thing;
    REQUIRE(!e->uses, "a %s is destroyed while the device uses it", e->kind);
    for (size_t i = 0; e->children && i < entities.count; i++)
        REQUIRE(entities.at[i]->parent != e || entities.at[i]->dead,
                "a %s is destroyed and leaks a %s", e->kind, entities.at[i]->kind);
    if (e->parent) e->parent->children--;
    e->dead = true;
    live--;
}

const entity *context_of(const void *thing) {
    const entity *e = ((const entity *)thing)->parent;
    while (e && e->parent) e = e->parent;
    return e;
}

ze_result_t zeContextCreate(ze_driver_handle_t driver, const ze_context_desc_t *desc,
                            ze_context_handle_t *made) {
    ENTER();
    (void)driver;
    REFUSE_UNLESS(desc->stype == ZE_STRUCTURE_TYPE_CONTEXT_DESC, INVALID_ARGUMENT);
    *made = (ze_context_handle_t)CREATE(context, NULL);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextGetStatus(ze_context_handle_t handle) {
    ENTER();
    CHECKED(context, handle);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextDestroy(ze_context_handle_t handle) {
    ENTER_SURELY();
    entity_destroy(CHECKED(context, handle));
    return verdict;
}
