/* Objects, symbols and specialization constants. */
#include "programs/support/support.h"

static const char user[] = RETURNING("long twice(long); extern global long base;", "twice(base++)");
static const char library[] = "global long base = 21; long twice(long x) { return 2 * x; }";

TEST_BOTH_ROUTES(prg_3_functions_and_variables_are_imported) {
    falx_program *a = object(user, "user"), *b = object(library, "library");
    falx_program *first = linked(a, b), *second = linked(b, a);
    assert_int_equal(result_of(first), 42);
    assert_int_equal(result_of(first), 44);
    assert_int_equal(result_of(second), 42);
    assert_int_equal(falx_program_get_state(a, &err), FALX_PROGRAM_OBJECT);
}

TEST(prg_3_source_links_with_spirv_and_outlives_its_inputs) {
    blob spirv = translated(SOURCE(library), "spirv");
    falx_program *a = falx_program_create(fixture.device, SOURCE(user), &err);
    falx_program *b = falx_program_create(fixture.device, CODE(spirv), &err);
    falx_program_compile(a, NULL, &err);
    falx_program_compile(b, NULL, &err);
    falx_program *whole = linked(a, b);
    falx_program_release(a);
    falx_program_release(b);
    assert_int_equal(result_of(whole), 42);
    blob binary = binary_of(whole);
    assert_int_equal(result_of(built(CODE(binary))), 42);
}

TEST(prg_3_inputs_share_a_context) {
    falx_context *context =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
    falx_program *stranger = created(SOURCE(library, .context = context));
    falx_context_release(context);
    falx_program_compile(stranger, NULL, &err);
    assert_refused(linked(object(user, "user"), stranger), FALX_INVALID, "another context");
}

TEST(prg_3_a_chain_of_objects) {
    falx_program *inputs[7] = {
        object(RETURNING("long f1(void); long f7(void) { return 0; }", "f1()"), "main")};
    for (int i = 1; i < 7; i++)
        inputs[7 - i] = object(test_format("long f%d(void); long f%d(void) { return f%d() + %d; }",
                                           i + 1, i, i + 1, i),
                               "link");
    assert_int_equal(result_of(held(falx_program_link(
                         FALX_DESC(falx_link_desc, .inputs = inputs, .input_count = 7), &err))),
                     21);
}

TEST(prg_4_each_object_keeps_its_options) {
    falx_program *a = created(
        SOURCE(RETURNING("long other(void);", "N * 100 + M * 10 + other()"), .options = "-DN=1"));
    falx_program *b = created(SOURCE("long other(void) { return N; }"));
    falx_program_compile(a, "-DM=2", &err);
    falx_program_compile(b, "-DN=3", &err);
    assert_int_equal(result_of(linked(a, b)), 123);
}

static void assert_link_fails(falx_program *result, const char *text) {
    assert_error(FALX_BUILD, text);
    assert_int_equal(falx_program_get_state(result, &err), FALX_PROGRAM_FAILED);
    assert_contains(falx_program_log(result), text);
}

TEST_BOTH_ROUTES(prg_5_6_undefined_symbols_are_named) {
    falx_program *result = linked(object(user, "user"));
    assert_link_fails(result, "\"base\"");
    assert_contains(falx_program_log(result), "\"twice\"");
    assert_link_fails(linked(object("int gone(void); int f(void) { return gone(); }", "a")),
                      "\"gone\"");
}

TEST(prg_6_nothing_is_imported_from_the_host) {
    assert_refused(
        falx_build(fixture.device, SOURCE(RETURNING("int getpid(void);", "getpid()")), &err),
        FALX_BUILD, "\"getpid\"");
    assert_int_equal(result_of(built(SOURCE(RETURNING("int never_called(void);", "1")))), 1);
}

TEST_BOTH_ROUTES(prg_8_doubled_symbols_are_named) {
    assert_link_fails(
        linked(object(library, "a.cl"), object("long twice(long x) { return x; }", "b.cl")),
        "\"twice\" is defined twice: in a.cl and in b.cl");
    assert_link_fails(linked(object(library, "a"), object("global long base;", "b")),
                      "\"base\" is defined twice");
    falx_program *kernel = object(RETURNING("", "1"), "a");
    assert_link_fails(linked(kernel, kernel), "\"k\" is defined twice");
}

TEST_BOTH_ROUTES(prg_8_private_and_inline_symbols_never_clash) {
#define SHARED(n)                 \
    "static global long own = " n \
    "; static long get(void) { return own++; } inline long one(void) { return 1; }"
    assert_int_equal(
        result_of(linked(
            object(RETURNING(SHARED("100") "long other(void);", "get() + other() + one()"), "a"),
            object(SHARED("20") "long other(void) { return get() + one(); }", "b"))),
        122);
}

TEST_BOTH_ROUTES(prg_8_weak_symbols_give_way) {
    falx_program *weak = object(RETURNING("__attribute__((weak)) long f(void) { return 1; } "
                                          "__attribute__((weak)) global long v = 10;",
                                          "f() + v"),
                                "weak");
    falx_program *strong = object("long f(void) { return 2; } global long v = 20;", "strong");
    falx_program *also_weak =
        object("__attribute__((weak)) long f(void) { return 3; }", "also weak");
    assert_int_equal(result_of(linked(weak)), 11);
    assert_int_equal(result_of(linked(weak, also_weak)), 11);
    assert_int_equal(result_of(linked(weak, also_weak, strong)), 22);
    assert_int_equal(result_of(linked(strong, weak)), 22);
}

TEST_BOTH_ROUTES(prg_8_imports_must_match_their_definitions) {
    falx_program *importer = object(user, "user");
    assert_link_fails(
        linked(importer, object("global long base; int twice(int x) { return x; }", "b")),
        "\"twice\" is defined as");
    assert_link_fails(linked(importer, object("global long base, twice;", "b")),
                      "\"twice\" is a function");
}

TEST_BOTH_ROUTES(prg_8_a_kernel_calls_one_from_another_object) {
    assert_int_equal(
        result_of(linked(
            object(
                "kernel void set(global long *); kernel void k(global long *x) { set(x); ++*x; }",
                "a"),
            object("kernel void set(global long *x) { *x = 8; }", "b"))),
        9);
}

static falx_program *with_settings(falx_program *settings) {
    falx_program_compile(settings, NULL, &err);
    return linked(object(RETURNING("long settings(void);", "settings()"), "user"), settings);
}

static falx_program *settings_module(void) {
    return created(AT_PATH(build_path("tests/programs/constants.spv")));
}

TEST(prg_9_10_constants_have_defaults_and_the_last_value_wins) {
    assert_int_equal(result_of(with_settings(settings_module())), 1007);

    falx_program *settings = settings_module();
    uint64_t large = 5;
    falx_program_set_constant(settings, 30, &large, sizeof large, &err);
    falx_program_set_constant(settings, 20, &(uint16_t){9}, 2, &err);
    large = UINT64_C(1) << 40;
    falx_program_set_constant(settings, 30, &large, sizeof large, &err);
    large = 0;
    falx_program *whole = with_settings(settings);
    assert_int_equal(result_of(whole), (INT64_C(1) << 40) + 9);

    /* Linking binaries makes them be compiled again. */
    blob binary = binary_of(whole), empty = translated(SOURCE(""), "cpu");
    assert_int_equal(result_of(linked(created(CODE(binary)), created(CODE(empty)))),
                     (INT64_C(1) << 40) + 9);

    settings = settings_module();
    falx_program_set_constant(settings, 10, &(bool){false}, sizeof(bool), &err);
    assert_int_equal(result_of(with_settings(settings)), 0);
}

TEST(prg_9_a_constant_tells_its_size) {
    falx_program *settings = settings_module();
    assert_int_equal(falx_program_constant_size(settings, 10, &err), sizeof(bool));
    assert_int_equal(falx_program_constant_size(settings, 20, &err), 2);
    assert_int_equal(falx_program_constant_size(settings, 11, &err), 0);
    assert_int_equal(falx_program_constant_size(with_settings(settings), 30, &err), 8);
    assert_int_equal(falx_program_constant_size(created(SOURCE(library)), 10, &err), 0);
}

TEST(prg_9_wrong_constants_are_refused) {
    falx_program *settings = settings_module();
    uint64_t value = 0;
    assert_refused(falx_program_set_constant(settings, 11, &value, 1, &err), FALX_INVALID,
                   "constant 11");
    assert_refused(falx_program_set_constant(settings, 20, &value, 4, &err), FALX_INVALID,
                   "2 bytes, not 4");
    assert_refused(falx_program_set_constant(settings, 10, &value, 4, &err), FALX_INVALID, "not 4");
    assert_refused(falx_program_set_constant(settings, 30, NULL, 8, &err), FALX_INVALID, "null");
    assert_refused(falx_program_set_constant(created(SOURCE(library)), 0, &value, 8, &err),
                   FALX_INVALID, "constant 0");
    assert_int_equal(result_of(with_settings(settings)), 1007);
}
