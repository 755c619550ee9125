#include "support/harness.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TESTS = 512, MAX_DEVICES = 16, MAX_KEPT = 4096, SCENARIO_SECONDS = 120 };

typedef struct test_case {
    const char *name;
    void (*body)(void);
    test_scope scope;
} test_case;

test_fixture fixture;
falx_error *err;

static test_case tests[MAX_TESTS];
static size_t test_count;

/* What the running test has borrowed. */
static struct {
    void (*release)(void *);
    void *thing;
} kept[MAX_KEPT];
static size_t kept_count;

void test_register(const char *name, void (*body)(void), test_scope scope) {
    if (test_count == MAX_TESTS) abort();
    tests[test_count++] = (test_case){name, body, scope};
}

void test_expect_error(falx_code code, const char *text, const char *file, int line) {
    bool expected = falx_error_code(err) == code && strstr(falx_error_message(err), text);
    if (!expected)
        print_error("expected %s \"%s\", got %s \"%s\"\n", falx_code_name(code), text,
                    falx_code_name(falx_error_code(err)), falx_error_message(err));
    falx_error_free(err);
    err = NULL;
    if (!expected) _fail(file, line);
}

void *test_keep(void *thing, void (*release)(void *)) {
    assert_ok();
    if (kept_count >= MAX_KEPT) abort();
    kept[kept_count].release = release;
    kept[kept_count++].thing = thing;
    return thing;
}

static void release_program(void *program) { falx_program_release(program); }
static void release_queue(void *queue) { falx_queue_release(queue); }
static void release_context(void *context) { falx_context_release(context); }
static void release_plan(void *plan) { falx_plan_release(plan); }
static void release_memory(void *memory) { falx_free(memory, &err); }
static void release_translation(void *translation) { falx_translation_free(translation); }

falx_program *test_keep_program(falx_program *program) {
    return test_keep(program, release_program);
}

falx_queue *test_keep_queue(falx_queue *queue) { return test_keep(queue, release_queue); }

falx_context *test_keep_context(falx_context *context) {
    return test_keep(context, release_context);
}

falx_plan *test_keep_plan(falx_plan *plan) { return test_keep(plan, release_plan); }

falx_translation *test_keep_translation(falx_translation *translation) {
    return test_keep(translation, release_translation);
}

char *test_format(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    assert_true(length >= 0);
    return test_keep(text, free);
}

falx_translation *test_translate(const falx_program_desc *input, const char *target) {
    falx_translation *made =
        falx_translate(FALX_DESC(falx_translate_desc, .inputs = &input, .input_count = 1,
                                 .target = target, .flags = input->flags),
                       &err);
    return made ? test_keep_translation(made) : NULL;
}

falx_program *test_program(const char *source, const char *options) {
    const falx_program_desc *desc =
        FALX_DESC(falx_program_desc, .opencl_c = source, .options = options);
    if (!fixture.via_spirv) return test_keep_program(falx_build(fixture.device, desc, &err));
    const falx_translation *spirv = test_translate(desc, "spirv");
    assert_ok();
    return test_keep_program(falx_build(
        fixture.device,
        FALX_DESC(falx_program_desc, .code = spirv->code, .code_bytes = spirv->code_bytes), &err));
}

falx_kernel *test_kernel(const char *source, const char *name) {
    falx_kernel *kernel = falx_program_kernel(test_program(source, NULL), name, &err);
    assert_ok();
    return kernel;
}

falx_queue *test_queue(falx_queue_flags flags) {
    return test_keep_queue(
        falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .flags = flags), &err));
}

void *test_alloc(falx_memory_kind kind, size_t count, size_t size) {
    test_require_memory(kind);
    void *memory = test_keep(falx_alloc(fixture.device, kind, count, size, &err), release_memory);
    falx_fill(fixture.queue, memory, "", 1, count * size, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_ok();
    return memory;
}

int *test_ints(falx_memory_kind kind, size_t count) { return test_alloc(kind, count, sizeof(int)); }

void *test_download(const void *memory, size_t bytes) {
    void *copy = test_keep(malloc(bytes), free);
    falx_copy(fixture.queue, copy, memory, bytes, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_ok();
    return copy;
}

/* SplitMix64 */
uint64_t test_random(uint64_t *seed) {
    uint64_t x = *seed += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

size_t test_below(uint64_t *seed, size_t limit) { return limit ? test_random(seed) % limit : 0; }

static void run_case(void **state) {
    const test_case *test = *state;
    if (fixture.device) test_check_exclusions(test->name);
    if (fixture.device) fixture.queue = test_queue(0);
    test->body();
    assert_ok();
}

static int clean_up(void **state) {
    (void)state;
    while (kept_count) {
        kept_count--;
        kept[kept_count].release(kept[kept_count].thing);
    }
    bool clean = !err;
    if (!clean) print_error("left over: %s\n", falx_error_message(err));
    falx_error_free(err);
    err = NULL;
    return clean ? 0 : -1;
}

/* Runs the tests whose scope lies in [least, most], and returns how many failed. */
static int run_group(const char *title, const char *glob, test_scope least, test_scope most) {
    static struct CMUnitTest group[MAX_TESTS];
    size_t count = 0;
    for (test_case *test = tests; test < tests + test_count; test++)
        if (test->scope >= least && test->scope <= most && fnmatch(glob, test->name, 0) == 0)
            group[count++] = (struct CMUnitTest){test->name, run_case, NULL, clean_up, test};
    if (!count) return 0;
    print_message("== %s%s\n", title, fixture.via_spirv ? ", by way of SPIR-V" : "");
    return _cmocka_run_group_tests(title, group, count, NULL, NULL);
}

static bool any_matches(const char *glob) {
    for (size_t i = 0; i < test_count; i++)
        if (tests[i].scope != RUN_IN_CHILD && fnmatch(glob, tests[i].name, 0) == 0) return true;
    return false;
}

static bool needs_devices(void) {
    for (size_t i = 0; i < test_count; i++)
        if (tests[i].scope > RUN_ONCE) return true;
    return false;
}

static int run_scenario(const char *name) {
    alarm(SCENARIO_SECONDS);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    for (test_case *test = tests; test < tests + test_count; test++) {
        if (test->scope != RUN_IN_CHILD || strcmp(test->name, name) != 0) continue;
        test->body();
        return clean_up(NULL) != 0;
    }
    return 2;
}

static int list_tests(void) {
    for (const test_case *test = tests; test < tests + test_count; test++)
        if (test->scope != RUN_IN_CHILD) puts(test->name);
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) return list_tests();
    if (argc == 3 && strcmp(argv[1], "--scenario") == 0) return run_scenario(argv[2]);
    const char *glob = argc > 1 ? argv[1] : "*";
    if (!any_matches(glob)) {
        print_error("no test matches \"%s\"\n", glob);
        return 2;
    }
    int failures = run_group("no device", glob, RUN_ONCE, RUN_ONCE);
    if (!needs_devices()) return failures != 0;

    falx_device *devices[MAX_DEVICES];
    size_t count = falx_device_list(NULL, devices, MAX_DEVICES, &err);
    if (!count) {
        print_error("no device to test: %s\n", falx_error_message(err));
        return 1;
    }
    for (size_t i = 0; i < count && i < MAX_DEVICES; i++) {
        fixture = (test_fixture){devices[i], falx_device_describe(devices[i], NULL), NULL, false};
        failures += run_group(fixture.info->id, glob, RUN_PER_DEVICE, RUN_PER_ROUTE);
        fixture.via_spirv = true;
        failures += run_group(fixture.info->id, glob, RUN_PER_ROUTE, RUN_PER_ROUTE);
    }
    return failures != 0;
}
