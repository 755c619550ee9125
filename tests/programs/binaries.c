/* Saved binaries, and vendors' code. */
#include <stdio.h>
#include <stdlib.h>

#include "base/digest.h"
#include "programs/support/support.h"

/* Offsets from docs/binary-format.md. */
enum { VERSION_AT = 8, LENGTH_AT = 12, CHECKSUM_AT = 16, HEADER_BYTES = 32 };

static void reseal(blob binary) {
    uint32_t length = (uint32_t)(binary.bytes - HEADER_BYTES);
    digest sum = digest_of(binary.data + HEADER_BYTES, length);
    memcpy(binary.data + LENGTH_AT, &length, sizeof length);
    memcpy(binary.data + CHECKSUM_AT, &sum, sizeof sum);
}

static blob sample(void) { return file_content("programs/version-1.falx"); }

TEST(prg_10_version_1_still_loads) {
    blob binary = sample();
    assert_int_equal(result_of(built(CODE(binary))), 3 * (1000 + 11));
}

TEST(prg_10_a_binary_from_another_process_needs_no_headers) {
    scratch_file("inc/n.h", "#include \"m.h\"\n#define N (M + EXTRA)");
    scratch_file("inc/m.h", "#define M 40");
    scratch_file("k.cl", RETURNING("#include <n.h>", "N"));
    assert_int_equal(shell("falx compile -Iinc -DEXTRA=2 k.cl -o k.bin && rm -r inc k.cl", NULL),
                     0);
    assert_int_equal(result_of(built(AT_PATH(scratch_path("k.bin")))), 42);

    /* With native code from another compiler it is built again. That is named before the target. */
    blob binary = file_content(scratch_path("k.bin"));
    char *elf = memmem(binary.data, binary.bytes, "\177ELF", 4);
    assert_non_null(elf);
    elf[0] = 0;
    elf[-20] ^= 1;
    reseal(binary);
    assert_int_equal(result_of(built(CODE(binary))), 42);
    assert_null(memmem(binary.data, binary.bytes, "BC\xc0\xde", 4));
}

TEST(prg_10_native_code_spares_the_compiler) {
    blob binary =
        binary_of(built(SOURCE(RETURNING("global long n = 9;", "n++"), .name = "spared")));
    char *source = memmem(binary.data, binary.bytes, "global long", 11);
    assert_non_null(source);
    source[0] = '@';
    reseal(binary);
    assert_int_equal(result_of(built(CODE(binary))), 9);
}

static bool opens(blob binary) {
    falx_program *program = falx_program_create(fixture.device, CODE(binary), &err);
    falx_program_release(program);
    return program != NULL;
}

TEST(prg_2_any_cut_or_changed_byte_is_noticed) {
    blob binary = sample();
    for (size_t bytes = 1; bytes < binary.bytes; bytes++)
        assert_refused(opens((blob){binary.data, bytes}), FALX_INVALID, "cut short");
    for (size_t at = 0; at < binary.bytes; at++) {
        bool in_version = at >= VERSION_AT && at < LENGTH_AT;
        binary.data[at] ^= 4;
        assert_refused(opens(binary), in_version ? FALX_UNSUPPORTED : FALX_INVALID,
                       in_version ? "version" : "");
        binary.data[at] ^= 4;
    }
    assert_true(opens(binary));
}

TEST(prg_2_a_damaged_body_with_a_good_checksum_is_safe_to_read) {
    blob original = sample(), binary = sample();
    static const uint32_t extremes[] = {0, 1, 3, 0x7fffffff, 0xfffffffc, 0xffffffff};
    uint64_t seed = 1;
    int opened = 0, refused = 0;
    for (int round = 0; round < 20000; round++) {
        memcpy(binary.data, original.data, binary.bytes = original.bytes);
        for (uint64_t changes = 1 + test_random(&seed) % 3; changes; changes--) {
            size_t at = HEADER_BYTES + test_random(&seed) % (binary.bytes - HEADER_BYTES) / 4 * 4;
            uint64_t choice = test_random(&seed);
            uint32_t word = choice & 1 ? extremes[(choice >> 1) % COUNT_OF(extremes)]
                                       : (uint32_t)(choice >> 54);
            memcpy(binary.data + at, &word, sizeof word);
        }
        if (round % 8 == 0) binary.bytes -= test_random(&seed) % (binary.bytes - HEADER_BYTES);
        reseal(binary);
        if (opens(binary)) {
            opened++;
        } else {
            assert_error(FALX_INVALID, "saved binary");
            refused++;
        }
    }
    assert_true(opened > 1000 && refused > 1000);
}

#define PTX(text) \
    "// A comment\n/* and another */ .version 7.0\n.target sm_70\n.address_size 64\n" text
static const char ptx_user[] = PTX(
    ".extern .func (.param .b64 r) answer();\n"
    ".visible .entry k(.param .u64 out) { .reg .b64 p, v; .param .b64 r; call (r), answer, ();\n"
    "  ld.param.b64 v, [r]; ld.param.u64 p, [out]; st.u64 [p], v; ret; }\n");
static const char ptx_library[] =
    PTX(".visible .global .u64 value = 42;\n"
        ".visible .func (.param .b64 r) answer() { .reg .b64 v; ld.global.u64 v, [value]; "
        "st.param.b64 [r], v; ret; }\n");

static falx_program *ptx_object(const char *text) {
    falx_program *program = created(CODE(((blob){(char *)text, strlen(text) + 1})));
    assert_true(falx_program_compile(program, NULL, &err));
    return program;
}

TEST(prg_2_10_ptx_links_and_saves_only_on_cuda) {
    falx_program *whole = linked(ptx_object(ptx_user), ptx_object(ptx_library));
    if (fixture.info->backend != FALX_BACKEND_CUDA) {
        assert_error(FALX_UNSUPPORTED, "NVIDIA");
        return;
    }
    assert_int_equal(result_of(whole), 42);
    assert_non_null(falx_program_variable(whole, "value", NULL, &err));
    blob binary = binary_of(whole);
    assert_int_equal(result_of(built(CODE(binary))), 42);
    assert_refused(linked(ptx_object(ptx_user), object("", "empty")), FALX_UNSUPPORTED,
                   "cannot be linked");
    linked(ptx_object(ptx_user));
    assert_error(FALX_BUILD, "answer");
}

TEST(prg_2_ptx_from_falx_runs_only_on_cuda) {
    blob ptx =
        translated(SOURCE(RETURNING("global long n = 40;", "n++ + get_global_size(0)")), "sm_70");
    falx_program *program = held(falx_build(fixture.device, CODE(ptx), &err));
    if (fixture.info->backend != FALX_BACKEND_CUDA) {
        assert_error(FALX_UNSUPPORTED, "NVIDIA");
        return;
    }
    assert_int_equal(result_of(program), 41);
    assert_int_equal(result_of(program), 42);
}

TEST(prg_2_a_damaged_vendor_binary_fails_to_build) {
    blob fatbin = {"\x50\xed\x55\xba\1\0\20\0\377\377\0\0\0\0\0\0", 16};
    falx_program *program = created(CODE(fatbin));
    assert_int_equal(binary_of(program).bytes, fatbin.bytes);
    bool cuda = fixture.info->backend == FALX_BACKEND_CUDA;
    assert_refused(falx_program_build(program, NULL, &err), cuda ? FALX_BUILD : FALX_UNSUPPORTED,
                   cuda ? "cut short" : "NVIDIA");
    assert_int_equal(falx_program_get_state(program, &err), FALX_PROGRAM_FAILED);
}
