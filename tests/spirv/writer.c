/* What the writer's modules mean is tested by tests/language, which runs by way of them. */
#include <stdio.h>
#include <stdlib.h>

#include "support/modules.h"

static void assert_valid(blob module) {
    assert_ok();
    filtered("spirv-val -", module);
}

TEST_ONCE(modules_are_valid_and_import_no_built_ins) {
    const char *options[] = {NULL, "-cl-fast-relaxed-math"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        blob module = translated(sample("everything.cl"), options[i], 0);
        assert_valid(module);
        assert_null(strstr(disassembled(module), " Import\n"));
    }
    assert_valid(translated("", NULL, 0));
}

TEST(what_is_written_can_be_read_and_built) {
    assert_non_null(built(translated(sample("everything.cl"), NULL, 0)));
}

TEST_ONCE(a_plain_kernel_needs_only_version_1_2) {
    blob module =
        translated("kernel void k(global float *x) { x[get_global_id(0)] *= 2; }", NULL, 0);
    assert_valid(module);
    assert_non_null(strstr(disassembled(module), "Version: 1.2"));
    assert_non_null(strstr(disassembled(module), "OpSource OpenCL_C 200000"));
    assert_null(strstr(disassembled(module), "OpExtension"));
}

TEST_ONCE(atomics_keep_the_address_space_that_is_plain_to_see) {
    blob module =
        translated("kernel void k(global atomic_int *x) { atomic_fetch_add(x, 1); }", NULL, 0);
    assert_valid(module);
    assert_null(strstr(disassembled(module), "OpTypePointer Generic %uint"));
}

TEST_ONCE(prg_7_open_symbols_are_imports) {
    blob module = translated(
        "typedef struct { int a[9]; } big; extern global int table[]; big grown(big);"
        "kernel void k(global big *x) { x->a[0] = table[3]; *x = grown(*x); }",
        NULL, FALX_BUILD_OPEN_SYMBOLS);
    assert_valid(module);
    assert_non_null(strstr(disassembled(module), "\"table\" Import"));
    assert_non_null(strstr(disassembled(module), "\"grown\" Import"));
}

TEST(a_table_may_be_longer_than_one_instruction) {
    char *source = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&source, &bytes);
    fputs("global uchar table[] = {", out);
    for (int i = 0; i < 140000; i++) fprintf(out, "%d,", i % 251);
    fputs("}; kernel void k(global ulong *out, global ulong *in) { *out = table[*in]; }", out);
    fclose(out);
    falx_program *program = built(translated(test_keep(source, free), NULL, 0));
    for (uint64_t i = 65531; i < 140000; i += 32767)
        assert_int_equal(result_of(program, i, 0), i % 251);
}

/* The reader turns a copy of zeros into a fill, and a driver's device has that written again. */
TEST(a_copy_of_zeros_may_have_any_size) {
    blob module = translated(
        "static constant char zeros[16] = {0};"
        "kernel void k(global ulong *out, global ulong *in) {"
        "    *out = ~0UL; __builtin_memcpy(out, zeros, *in); }",
        NULL, 0);
    assert_non_null(test_translate(
        FALX_DESC(falx_program_desc, .code = module.data, .code_bytes = module.bytes), "spirv"));
    assert_int_equal(result_of(built(module), 3, 0), ~UINT64_C(0) << 24);
}

TEST_ONCE(what_spirv_cannot_say_is_refused_by_name) {
    assert_refused(
        translated(
            "typedef struct node { global struct node *next; } node; global node ring = {&ring};",
            NULL, 0)
            .data,
        FALX_UNSUPPORTED, "leads back to its own variable");
    assert_refused(
        translated("void wipe(global char *p, int n) { __builtin_memset(p, 0, n); }", NULL, 0).data,
        FALX_UNSUPPORTED, "\"wipe\" uses a memset");
}
