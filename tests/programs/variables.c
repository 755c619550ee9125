/* Program-scope variables, and dynamic linking, which shares them. */
#include "programs/support/support.h"

#define link_dynamic(...)                                                                       \
    falx_program_link_dynamic((falx_program *[]){__VA_ARGS__},                                  \
                              sizeof((falx_program *[]){__VA_ARGS__}) / sizeof(falx_program *), \
                              &err)

static falx_program *open_program(const char *source) {
    return held(falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(object(source, "open")),
                                            .flags = FALX_BUILD_OPEN_SYMBOLS),
                                  &err));
}

static void *address_of(falx_program *program, const char *name) {
    size_t bytes = 0;
    void *address = falx_program_variable(program, name, &bytes, &err);
    assert_ok();
    assert_true(bytes >= sizeof(int64_t));
    return address;
}

static int64_t peek(falx_program *program, const char *name) {
    int64_t value = -1;
    falx_copy(fixture.queue, &value, address_of(program, name), sizeof value, NULL, &err);
    assert_true(falx_queue_wait(fixture.queue, &err));
    return value;
}

static void poke(falx_program *program, const char *name, int64_t value) {
    falx_copy(fixture.queue, address_of(program, name), &value, sizeof value, NULL, &err);
    assert_true(falx_queue_wait(fixture.queue, &err));
}

TEST_BOTH_ROUTES(the_host_reads_and_writes_variables) {
    static const char source[] =
        RETURNING("global long counter = 5; global long unused[3]; static global long hidden;",
                  "counter++ + hidden++");
    falx_program *program = test_program(source, NULL), *twin = test_program(source, NULL);
    assert_int_equal(peek(program, "counter"), 5);
    poke(program, "counter", 70);
    assert_int_equal(result_of(program), 70);
    assert_int_equal(peek(program, "counter"), 71);
    assert_int_equal(result_of(twin), 5);

    size_t bytes = 0;
    assert_non_null(falx_program_variable(program, "unused", &bytes, &err));
    assert_int_equal(bytes, 24);
    assert_refused(falx_program_variable(program, "hidden", NULL, &err), FALX_NOT_FOUND, "hidden");
    assert_refused(falx_program_variable(program, "environ", NULL, &err), FALX_NOT_FOUND,
                   "environ");
    assert_refused(falx_program_variable(program, NULL, NULL, &err), FALX_INVALID, "null");
}

TEST(the_host_reads_and_writes_constants) {
    falx_program *program =
        built(SOURCE(RETURNING("constant long weights[2] = {100, 7}; global long runs;",
                               "weights[0] + weights[1] + runs++")));
    assert_int_equal(result_of(program), 107);
    void *runs = address_of(program, "runs");
    assert_int_equal(peek(program, "weights"), 100);
    poke(program, "weights", 200);
    assert_int_equal(result_of(program), 208);
    assert_ptr_equal(address_of(program, "runs"), runs);
}

TEST_BOTH_ROUTES(prg_7_imports_are_resolved_later) {
    falx_program *user =
        open_program(RETURNING("long next(void); extern global long total; global long own = 1;",
                               "next() + total * 100 + own"));
    falx_program *library = open_program(RETURNING(
        "global long total = 3; static global long count; long next(void) { return count += 10; }",
        "next() + total++"));
    falx_kernel *kernel = falx_program_kernel(user, "k", &err);
    assert_refused(falx_launch(fixture.queue,
                               FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {1},
                                         FALX_ARGS(falx_ptr(NULL))),
                               NULL, &err),
                   FALX_INVALID, "open symbols");

    /* What happens before the link must survive it. */
    poke(user, "own", 2);
    assert_int_equal(result_of(library), 13);
    assert_true(link_dynamic(user, library, user));
    assert_ptr_equal(falx_program_kernel(user, "k", &err), kernel);
    assert_int_equal(result_of(user), 422);
    assert_int_equal(result_of(library), 34);
    assert_true(link_dynamic(user, library));
    assert_int_equal(result_of(user), 542);
}

TEST(prg_7_addresses_in_initializers_stay_shared) {
    falx_program *library = open_program(
        "global long cells[2]; global long *global pointer = &cells[1];"
        "global long *constant table[] = {&cells[0], &cells[1]};"
        "long bump(int i) { global long *both[] = {&cells[1], &cells[0]}; ++*pointer; ++*table[i]; "
        "return ++*both[i]; }");
    falx_program *user = open_program(RETURNING("long bump(int);", "bump(*out)"));
    assert_true(link_dynamic(user, library));
    assert_int_equal(result_of(user), 2);
    assert_int_equal(peek(library, "cells"), 1);

    assert_refused(falx_build(fixture.device,
                              SOURCE("extern global int x; global int *global p = &x;",
                                     .flags = FALX_BUILD_OPEN_SYMBOLS),
                              &err),
                   FALX_BUILD, "initializer of \"p\"");
}

TEST(prg_7_programs_import_from_each_other_and_in_chains) {
#define OPEN(text) falx_build(fixture.device, SOURCE(text, .flags = FALX_BUILD_OPEN_SYMBOLS), &err)
    falx_program *a =
        OPEN(RETURNING("long b(void); global long x = 1; long helper(void) { return 100; } long "
                       "a(void) { return b() + helper(); }",
                       "a()"));
    falx_program *b =
        OPEN(RETURNING("extern global long x; long helper(void) { return 20; } long b(void) { "
                       "return x++ + helper(); }",
                       "b()"));
    assert_true(link_dynamic(a, b));
    assert_int_equal(result_of(b), 21);
    falx_program_release(b);
    assert_int_equal(result_of(a), 122);

    falx_program *c = open_program(RETURNING("long a(void);", "a()"));
    assert_true(link_dynamic(c, a));
    falx_program_release(a);
    assert_int_equal(result_of(c), 123);
}

TEST(prg_7_a_failed_dynamic_link_changes_nothing) {
    falx_program *user = open_program(RETURNING("long f(void);", "f()"));
    falx_program *needy = open_program("long gone(void); long g(void) { return gone(); }");
    falx_program *one = open_program("long f(void) { return 1; }");
    falx_program *two = open_program("long f(void) { return 2; }");
    assert_refused(link_dynamic(user), FALX_BUILD, "\"f\"");
    assert_refused(link_dynamic(user, one, two), FALX_BUILD, "defined twice");
    assert_refused(link_dynamic(user, one, needy), FALX_BUILD, "\"gone\"");
    assert_refused(link_dynamic(user, open_program("int f(int x) { return x; }")), FALX_BUILD,
                   "is defined as");
    assert_true(link_dynamic(two, user));
    assert_int_equal(result_of(user), 2);
}

TEST(prg_6_7_a_binary_stays_open_only_on_request) {
    blob binary = binary_of(open_program(RETURNING("long f(void);", "f()")));
    assert_refused(falx_build(fixture.device, CODE(binary), &err), FALX_BUILD, "\"f\"");
    falx_program *user = built(CODE_WITH(binary, .flags = FALX_BUILD_OPEN_SYMBOLS));
    assert_true(link_dynamic(user, built(SOURCE("long f(void) { return 6; }"))));
    assert_int_equal(result_of(user), 6);
}
