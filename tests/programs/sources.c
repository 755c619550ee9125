/* Source, options and files as people really have them, and code that must be refused. */
#include <stdio.h>
#include <unistd.h>

#include "programs/support/support.h"

static void assert_no_build(const falx_program_desc *desc, falx_code code, const char *text) {
    assert_refused(falx_build(fixture.device, desc, &err), code, text);
}

TEST(saved_files_give_the_same_code_as_clean_ones) {
#define BODY(end)                                                    \
    "#define N \\" end "7" end "kernel void k(global long *x) {" end \
    "  *x = N + __LINE__; // c" end "}"
    static const char clean[] = BODY("\n") "\n";
    blob expected = translated(SOURCE(clean), "sm_90");
    static const char *const files[][2] = {
        {"mark.cl", "\xef\xbb\xbf" BODY("\n") "\n"},
        {"crlf.cl", BODY("\r\n") "\r\n\x1a"},
        {"latin.cl", BODY("\n") "/* gr\xf6\xdf\x65 */ // \xa9\n"},
        {"unended.cl", BODY("\n")},
        {"UPPER.CL", clean},
        {"no suffix", clean},
        {"-a b;$(c)'\"\\\n@%s\xe9.cl", clean},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        blob code = translated(AT_PATH(scratch_file(files[i][0], files[i][1])), "sm_90");
        assert_ok();
        assert_string_equal(code.data, expected.data);
    }
    assert_int_equal(result_of(built(SOURCE(files[0][1]))), 11);
    assert_int_equal(result_of(built(AT_PATH(scratch_bytes("zero.cl", clean, sizeof clean)))), 11);
}

TEST(prg_2_what_is_not_code_is_refused_at_creation) {
    static const struct {
        blob content;
        const char *cause;
    } cases[] = {
        {{"\xff\xfek\0e\0", 6}, "UTF-16"},
        {{"\xfe\xff\0k\0e", 6}, "UTF-16"},
        {{"k\0e\0r\0", 6}, "UTF-16"},
        {{"", 0}, "empty"},
        {{"\x03\x02\x23", 3}, "unknown format"},
        {{"BC\xc0\xde\x35\x14\0\0\5", 9}, "LLVM bitcode"},
        {{"; SPIR-V\n; Version: 1.2\n", 24}, "spirv-as"},
        {{"\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\3\0\76\0\1", 21}, "unknown format"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        blob content = cases[i].content;
        assert_refused(falx_program_create(fixture.device, CODE(content), &err), FALX_INVALID,
                       cases[i].cause);
        assert_no_build(AT_PATH(scratch_bytes("x.cl", content.data, content.bytes)), FALX_INVALID,
                        cases[i].cause);
    }
    assert_no_build(AT_PATH(scratch_bytes("x.cl", "kernel void k(void) \0{}", 23)), FALX_INVALID,
                    "zero at byte 20");
    assert_no_build(AT_PATH(scratch_path("absent.cl")), FALX_NOT_FOUND, "absent.cl");
    assert_no_build(AT_PATH(scratch_path("")), FALX_INVALID, "directory");

    const char *huge = scratch_file("huge.cl", "");
    assert_int_equal(truncate(huge, 257 * MIB), 0);
    assert_no_build(AT_PATH(huge), FALX_INVALID, "256 MiB");
}

TEST(options_are_split_with_quotes) {
    scratch_file("my headers/n.h", "#define FROM_HEADER 1000");
    const char *options = test_format(
        " -DA -D B=20\t-DC=\"100 + 200\" -D 'S=\"a b\"' -DT=\\\"\\n\\\" -DGONE -UGONE\n-I '%s' "
        "-cl-mad-enable -g ",
        scratch_path("my headers"));
    assert_int_equal(
        result_of(built(SOURCE(RETURNING("#include <n.h>\nenum { GONE };",
                                         "A + B + C + sizeof S + sizeof T + FROM_HEADER + GONE"),
                               .options = options))),
        1327);
    assert_no_build(SOURCE("", .options = "-DA='b"), FALX_INVALID, "closing '");
    assert_no_build(SOURCE("", .options = "-I"), FALX_INVALID, "-I lacks");
}

TEST(only_opencl_options_reach_clang) {
    static const char *const options[] = {
        "-Xclang", "-load",         "-o",    "@file",      "file.cl",
        "-mllvm",  "-cl-std=CLC++", "-Wl,x", "-fplugin=x", "-"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_no_build(SOURCE("", .options = options[i]), FALX_INVALID, options[i]);
}

TEST(warnings_are_logged_hidden_or_fatal) {
    static const char source[] = "#warning mind this\n";
    for (int cached = 0; cached < 2; cached++)
        assert_contains(falx_program_log(built(SOURCE(source))),
                        "<source>:1:2: warning: mind this");
    assert_string_equal(falx_program_log(built(SOURCE(source, .options = "-w"))), "");
    assert_no_build(SOURCE(source, .options = "-Werror"), FALX_BUILD, "mind this");
}

TEST(errors_give_file_and_line_across_includes) {
    scratch_file("a \"b\"/good.h", "\xef\xbb\xbf#pragma once\r\nint good;");
    scratch_file("a \"b\"/bad.h", "#include \"good.h\"\nint bad = ;");
    const char *path = scratch_file(
        "a \"b\"/main.cl", "\n#include \"bad.h\"\n#if 1\n#include \"good.h\"\n#endif\nint x = ;");
    assert_no_build(AT_PATH(path), FALX_BUILD, "a \"b\"/bad.h:2:11: error");
    assert_no_build(AT_PATH(path), FALX_BUILD, "a \"b\"/main.cl:6:9: error");
    assert_no_build(SOURCE("\n#include \"absent.h\"", .name = "x.cl"), FALX_BUILD,
                    "x.cl:2:10: fatal error");
}

TEST(every_language_version_builds) {
    static const char source[] = RETURNING(
        "#ifdef __IMAGE_SUPPORT__\n#error\n#endif\ninline double half_of(half x) { return x / 2; }",
        "half_of(4) + __OPENCL_C_VERSION__");
    assert_int_equal(result_of(built(SOURCE(source))), 302);
    assert_int_equal(result_of(built(SOURCE(source, .options = "-cl-std=CL2.0"))), 202);
    assert_int_equal(result_of(built(SOURCE(source, .options = "-cl-std=CL1.2"))), 122);
    assert_int_equal(result_of(built(SOURCE(source, .options = "-cl-std=CL1.1 -w"))), 112);
}

TEST(missing_features_are_refused_by_name) {
    static const char *const cases[][2] = {
        {"kernel void k(read_only image2d_t i, global float4 *x) { *x = read_imagef(i, (int2)0); }",
         "images"},
        {"kernel void k(write_only image3d_t i) { write_imagef(i, (int4)0, 0); }", "images"},
        {"kernel void k(sampler_t s) {}", "samplers"},
        {"kernel void k(read_only pipe int p) { int x; read_pipe(p, &x); }", "pipes"},
        {"kernel void k(void) { __asm__ volatile(\"nop\"); }", "inline assembly"},
        {"kernel __attribute__((intel_reqd_sub_group_size(12))) void k(void) {}",
         "sub-groups of 12"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_no_build(SOURCE(cases[i][0]), FALX_UNSUPPORTED, cases[i][1]);
    static const char unused[] =
        RETURNING("float f(read_only image2d_t i) { return read_imagef(i, (int2)0).x; }", "1");
    assert_int_equal(result_of(built(SOURCE(unused))), 1);
}

TEST(code_that_cannot_be_flattened_is_refused) {
    assert_no_build(SOURCE(RETURNING("int g(int); int f(int n) { return n ? g(n - 1) : 0; } int "
                                     "g(int n) { return f(n) + 1; }",
                                     "f(*out)")),
                    FALX_BUILD, "is recursive");
    assert_no_build(SOURCE("typedef struct { char c[4000]; } big; kernel void k(big b) {}"),
                    FALX_BUILD, "3072 bytes");

    const char *doubling = "long f0(long x) { return x * x + 1; }";
    for (int i = 0; i < 60; i++)
        doubling =
            test_format("%s long f%d(long x) { return f%d(f%d(x)); }", doubling, i + 1, i, i);
    assert_no_build(SOURCE(test_format(RETURNING("%s", "f60(*out)"), doubling)), FALX_BUILD,
                    "with its calls inlined");

    const char *chain = "long f0(long x) { return x; }";
    for (int i = 0; i < 1000; i++)
        chain = test_format("%s long f%d(long x) { return f%d(x); }", chain, i + 1, i);
    assert_no_build(SOURCE(test_format(RETURNING("%s", "f1000(1)"), chain)), FALX_BUILD,
                    "more than 1000 deep");
}
