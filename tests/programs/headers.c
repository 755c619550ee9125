/* Where `#include` looks, and headers that are given in memory. */
#include <sys/resource.h>
#include <unistd.h>

#include "programs/support/support.h"

static void assert_no_headers(const falx_header *headers, size_t count, const char *text) {
    assert_refused(falx_program_create(fixture.device,
                                       SOURCE("", .headers = headers, .header_count = count), &err),
                   FALX_INVALID, text);
}

TEST(headers_in_memory_are_found_as_files_would_be) {
    const falx_program_desc *desc = SOURCE(
        RETURNING("#include \"math/all.h\"\n#include <once.h>\n#include \"empty.h\"\n"
                  "#include \"l\xe4ngs.h\"\n"
                  "#include \"gr\xc3\xb6\xc3\x9f"
                  "e, 'a' #1: {b}.h\"\n"
                  "#if !__has_include(<once.h>) || __has_include(\"ONCE.h\")\n#error\n#endif",
                  "once + BESIDE + ODD + LATIN"),
        FALX_HEADERS({"math/all.h", "#include \"beside.h\"\n#include \"../once.h\""},
                     {"math/beside.h", "\xef\xbb\xbf#define BESIDE \\\r\n20\r\n\x1a"},
                     {"beside.h", "#error the one in math is nearer"},
                     {"once.h", "#pragma once\nconstant int once = 1;"}, {"empty.h", ""},
                     {"gr\xc3\xb6\xc3\x9f"
                      "e, 'a' #1: {b}.h",
                      "#define ODD 300"},
                     {"l\xe4ngs.h", "#define LATIN 4000"}));
    assert_int_equal(result_of(built(desc)), 4321);
}

TEST(headers_in_memory_come_before_files_and_may_include_them) {
    scratch_file("mixed/a.h", "#error memory comes first");
    scratch_file("mixed/more/b.h", "#error memory comes first");
    scratch_file("mixed/more/file.h", "#include \"b.h\"");
    scratch_file("mixed/other/file.h", "#include \"b.h\"");
    scratch_file("up.h", "#define UP 300");
    const char *path = scratch_file(
        "mixed/k.cl",
        RETURNING("#include \"a.h\"\n#include <b.h>\n#include \"../up.h\"", "A + B + UP"));
    const char *options =
        test_format("-I%s -I%s", scratch_path("mixed/other"), scratch_path("mixed/more"));
    assert_int_equal(result_of(built(AT_PATH(path, .options = options,
                                             FALX_HEADERS({"a.h", "#include <file.h>\n#define A 1"},
                                                          {"b.h", "#define B 20"})))),
                     321);
}

TEST_ONCE(the_working_directory_is_not_searched_for_a_file_elsewhere) {
    scratch_file("n.h", "#define N 1111");
    scratch_file("elsewhere/n.h", "#define N 2222");
    scratch_file("elsewhere/k.cl", RETURNING("#include \"n.h\"", "N"));
    assert_int_equal(
        shell("falx compile -t sm_90 elsewhere/k.cl -o - | grep 2222 && rm elsewhere/n.h && "
              "falx compile -t sm_90 elsewhere/k.cl -o - 2>&1 | grep \"'n.h' file not found\"",
              NULL),
        0);
}

TEST(source_in_a_string_looks_in_memory_and_then_in_the_working_directory) {
    scratch_file("here/n.h", "#define N 1");
    const char *before = arena_adopt(&test_memory, getcwd(NULL, 0), NULL);
    static const char source[] = RETURNING("#include \"n.h\"", "N");
    assert_int_equal(chdir(scratch_path("here")), 0);
    falx_program *from_file = built(SOURCE(source));
    falx_program *from_memory = built(SOURCE(source, FALX_HEADERS({"n.h", "#define N 2"})));
    assert_int_equal(chdir(before), 0);
    assert_int_equal(10 * result_of(from_file) + result_of(from_memory), 12);
}

TEST(prg_10_headers_are_copied_and_go_into_objects_and_binaries) {
    char name[] = "n.h", text[] = "#define N 40";
    falx_program *first = created(SOURCE(
        RETURNING("#include <n.h>\nlong more(void);", "N + more()"), FALX_HEADERS({name, text})));
    falx_program *second = created(SOURCE("#include <n.h>\nlong more(void) { return N; }",
                                          FALX_HEADERS({name, "#define N 2"})));
    name[0] = text[0] = 'x';
    falx_program_compile(first, NULL, &err);
    falx_program_compile(second, NULL, &err);
    falx_program *whole = linked(first, second);
    assert_int_equal(result_of(whole), 42);

    /* Linking binaries makes them be compiled again. */
    blob binary = binary_of(whole), empty = translated(SOURCE(""), "cpu");
    assert_int_equal(result_of(linked(created(CODE(binary)), created(CODE(empty)))), 42);
}

TEST(errors_name_the_header_and_its_line) {
    const falx_program_desc *desc = SOURCE("\n#include \"a/b.h\"\nint y = ;", .name = "k.cl",
                                           FALX_HEADERS({"a/b.h", "\n\nint x = ;"}));
    assert_refused(falx_build(fixture.device, desc, &err), FALX_BUILD,
                   "<headers>/a/b.h:3:9: error");
    assert_refused(falx_build(fixture.device, desc, &err), FALX_BUILD, "k.cl:3:9: error");
    assert_refused(
        falx_build(fixture.device,
                   SOURCE("#include <a.h>", FALX_HEADERS({"a.h", "\n#include <b.h>"})), &err),
        FALX_BUILD, "<headers>/a.h:2:10: fatal error: 'b.h' file not found");
}

TEST(gen_1_bad_headers_are_refused) {
    static const char *const names[][2] = {
        {NULL, "header 1: it has no name"},
        {"", "no name"},
        {"/a.h", "\"/a.h\" is not a relative path"},
        {"./a.h", "not a relative path"},
        {"a/../b.h", "not a relative path"},
        {"a//b.h", "not a relative path"},
        {"a/", "not a relative path"},
        {"..", "not a relative path"},
        {"<a.h>", "byte 0 of its name"},
        {"a\".h", "byte 1 of its name"},
        {"ab\\c.h", "byte 2 of its name"},
        {"#if\n", "byte 3 of its name"},
        {"good.h", "two headers are named \"good.h\""},
        {"good.h/a.h", "\"good.h\" names a header, and a folder of \"good.h/a.h\""},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_no_headers((falx_header[]){{"good.h", ""}, {names[i][0], ""}, {"good.h.in", ""}}, 3,
                          names[i][1]);
    assert_no_headers(&(falx_header){test_format("%01025d", 0), ""}, 1, "limit of 1024 bytes");
    assert_no_headers(&(falx_header){"a.h", NULL}, 1, "the text of \"a.h\" is null");
    assert_no_headers(&(falx_header){"a.h", "\xff\xfe#"}, 1, "UTF-16");
    assert_no_headers(NULL, 2, "the list of 2 headers is null");
    assert_no_headers(&(falx_header){"a.h", ""}, 4001, "limit of 4000");
}

TEST_ONCE(headers_share_one_limit_on_their_size) {
    enum { COUNT = 257 };
    falx_header headers[COUNT];
    const char *text = formatted("%*s", (int)MIB, "");
    for (int i = 0; i < COUNT; i++) headers[i] = (falx_header){formatted("%d.h", i), text};
    translated(SOURCE("", .headers = headers, .header_count = COUNT), "spirv");
    assert_error(FALX_INVALID, "header 256: the headers are over the limit of 256 MiB");
}

TEST_ONCE(there_may_be_more_headers_than_descriptors) {
    enum { COUNT = 4000 };
    static falx_header headers[COUNT];
    const char *source = RETURNING("", "0\n#include <0/all.h>\n");
    headers[0] = (falx_header){"0/all.h", ""};
    for (int i = 1; i < COUNT; i++) {
        headers[i] = (falx_header){formatted("%d/%d.h", i % 7, i), formatted("+%d", i)};
        if (i % 10 == 9)
            headers->text = formatted("%s#include <%s>\n", headers->text, headers[i].name);
    }
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, before.rlim_max}), 0);
    blob code = translated(SOURCE(source, .headers = headers, .header_count = COUNT), "sm_90");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_ok();
    assert_contains(code.data, "801600"); /* 9 + 19 + ... + 3999 */
}
