/* Tests register themselves, and the harness supplies main. Its one argument, if any, is a glob of
 * the test names to run, or --list. ONEAPI_DEVICE_SELECTOR chooses the devices. */
#pragma once

#include <falx/falx.h>
#include <setjmp.h>
#include <stdarg.h>

/* cmocka needs the headers above. */
#include <cmocka.h>

typedef enum test_scope { RUN_IN_CHILD, RUN_ONCE, RUN_PER_DEVICE, RUN_PER_ROUTE } test_scope;

void test_register(const char *name, void (*body)(void), test_scope scope);

#define TEST_IN(scope, name)                                         \
    static void name(void);                                          \
    __attribute__((constructor)) static void register_##name(void) { \
        test_register(#name, name, scope);                           \
    }                                                                \
    static void name(void)

/* Runs once, with no device opened for it. */
#define TEST_ONCE(name) TEST_IN(RUN_ONCE, name)
/* Runs on every device. */
#define TEST(name) TEST_IN(RUN_PER_DEVICE, name)
/* Runs twice on every device: test_program builds from source, then by way of SPIR-V. */
#define TEST_BOTH_ROUTES(name) TEST_IN(RUN_PER_ROUTE, name)

typedef struct test_fixture {
    falx_device *device;
    const falx_device_info *info;
    falx_queue *queue; /* in order, and new for each test */
    bool via_spirv;
} test_fixture;

extern test_fixture fixture;

/* The slot to pass to calls. A test fails if it ends with an error there. */
extern falx_error *err;

void test_expect_error(falx_code code, const char *text, const char *file, int line);

/* Fails unless `err` is clear. */
#define assert_ok() test_expect_error(FALX_OK, "", __FILE__, __LINE__)

/* Fails unless `err` has this class and its message contains `text`. Clears it. */
#define assert_error(code, text) test_expect_error(code, text, __FILE__, __LINE__)

/* Fails unless the call returns false, null or zero, with this error. */
#define assert_refused(call, code, text) \
    do {                                 \
        assert_ok();                     \
        bool accepted_ = (call);         \
        assert_error(code, text);        \
        assert_false(accepted_);         \
    } while (0)

/* Has `thing` released when the test ends, the last first, and returns it. Fails on an error. */
void *test_keep(void *thing, void (*release)(void *));

/* These release the thing when the test ends, likewise. */
falx_program *test_keep_program(falx_program *program);
falx_queue *test_keep_queue(falx_queue *queue);
falx_context *test_keep_context(falx_context *context);
falx_plan *test_keep_plan(falx_plan *plan);
falx_translation *test_keep_translation(falx_translation *translation);
__attribute__((format(printf, 1, 2))) char *test_format(const char *format, ...);
/* One input, with its own flags. An error is left for the test to look at. */
falx_translation *test_translate(const falx_program_desc *input, const char *target);

/* These are for the fixture's device, fail the test on an error, and last until it ends. */
falx_program *test_program(const char *source, const char *options);
falx_kernel *test_kernel(const char *source, const char *name);
falx_queue *test_queue(falx_queue_flags flags);
void *test_alloc(falx_memory_kind kind, size_t count, size_t size); /* filled with zeros */
int *test_ints(falx_memory_kind kind, size_t count);                /* likewise */

/* These skip the rest of the test, saying why, as exclusions.c lists. */
void test_require_memory(falx_memory_kind kind);
void test_check_exclusions(const char *name);
/* True if the fixture's device has this kind of unified memory. */
bool test_has_memory(falx_memory_kind kind);
/* False for the stand-in for CUDA's driver. */
bool test_runs_kernels(falx_device *device);

/* A copy in ordinary memory, made behind what the fixture's queue has been given. */
void *test_download(const void *memory, size_t bytes);

/* Launches on the fixture's queue and waits. Takes the fields of a falx_launch_desc. */
#define test_run(...)                                                                     \
    do {                                                                                  \
        falx_launch(fixture.queue, FALX_DESC(falx_launch_desc, __VA_ARGS__), NULL, &err); \
        falx_queue_wait(fixture.queue, &err);                                             \
        assert_ok();                                                                      \
    } while (0)

/* The next of a seeded sequence. */
uint64_t test_random(uint64_t *seed);
/* The next, brought below a limit. Zero if that is. */
size_t test_below(uint64_t *seed, size_t limit);
