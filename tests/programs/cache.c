/* The disk cache. With no PATH the compiler finds no clang, so only a cached build succeeds. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs/support/support.h"

static const char source[] = RETURNING("", "1");

static void start_empty(void) {
    setenv("FALX_CACHE_DIR", scratch_path("cache"), true);
    setenv("FALX_CACHE_MIB", "1", true);
    assert_true(falx_cache_clear(&err));
}

static uint64_t entry_count(void) {
    uint64_t entries = 0;
    assert_true(falx_cache_usage(NULL, &entries, NULL, NULL, &err));
    return entries;
}

static const char *compile(const falx_program_desc *desc) {
    blob code = translated(desc, "sm_90");
    assert_ok();
    return code.data;
}

static bool is_cached(const falx_program_desc *desc) {
    const char *path = test_format("%s", getenv("PATH"));
    setenv("PATH", scratch_path("nowhere"), true);
    bool cached = translated(desc, "sm_90").data != NULL;
    setenv("PATH", path, true);
    if (!cached) assert_error(FALX_RUNTIME, "clang-22");
    return cached;
}

static void run(const char *command) { assert_int_equal(shell(command, NULL), 0); }

TEST_ONCE(prg_11_the_key_covers_code_options_and_target) {
    start_empty();
    assert_false(is_cached(SOURCE(source)));
    compile(SOURCE(source));
    assert_true(is_cached(SOURCE(source)));
    assert_false(is_cached(SOURCE(RETURNING("", "2"))));
    assert_false(is_cached(SOURCE(source, .options = "-DA")));
    assert_contains(translated(SOURCE(source), "sm_80").data, "sm_80");
    assert_int_equal(entry_count(), 2);
}

TEST_ONCE(prg_11_the_key_covers_the_compiler) {
    start_empty();
    scratch_file("k.cl", source);
    run(test_format("mkdir copy && cp -a '%s' '%s' copy", build_path("bin"), build_path("lib")));
    run("falx compile k.cl -o k.bin && copy/bin/falx compile k.cl -o k.bin");
    assert_int_equal(entry_count(), 1);
    /* The flags in an ELF header are unused on x86-64. */
    run("printf x | dd of=copy/lib/falx/falx-stages.so bs=1 seek=48 conv=notrunc");
    run("copy/bin/falx compile k.cl -o k.bin");
    assert_int_equal(entry_count(), 2);
}

TEST_ONCE(prg_11_headers_that_change_or_shadow_are_noticed) {
    start_empty();
    scratch_file("last/outer.h", "#include \"sub/n.h\"");
    scratch_file("third/sub/n.h", "#define N 1111");
    const falx_program_desc *desc =
        AT_PATH(scratch_file("main/k.cl", RETURNING("#include <outer.h>", "N")),
                .options = test_format("-I%s -I%s/ -I%s", scratch_path("first"),
                                       scratch_path("third"), scratch_path("last")));
    assert_contains(compile(desc), "1111");
    assert_true(is_cached(desc));

    /* Each is found before the one above it. */
    static const char *const places[] = {"third/sub/n.h", "first/sub/n.h", "main/sub/n.h",
                                         "last/sub/n.h", "first/outer.h"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        scratch_file(places[i], test_format("#define N %zu", 2220 + i));
        assert_contains(compile(desc), test_format("%zu", 2220 + i));
    }
    run("rm first/outer.h");
    assert_contains(compile(desc), "2223");
    assert_true(is_cached(desc));
}

TEST_ONCE(prg_11_the_key_covers_headers_in_memory) {
    start_empty();
#define WITH(...) SOURCE(RETURNING("#include <a.h>", "N"), FALX_HEADERS(__VA_ARGS__))
    static const char first[] = "#define N 1111", second[] = "#define N 2222";
    assert_contains(compile(WITH({"a.h", first}, {"b.h", second})), "1111");
    assert_true(is_cached(WITH({"b.h", second}, {"a.h", first})));
    assert_contains(compile(WITH({"b.h", first}, {"a.h", second})), "2222");
    assert_contains(compile(WITH({"a.h", "#define N 3333"}, {"b.h", second})), "3333");

    const char *path = scratch_file("file.h", first);
    const falx_program_desc *desc = WITH({"a.h", test_format("#include \"%s\"", path)});
    assert_contains(compile(desc), "1111");
    assert_true(is_cached(desc));
    scratch_file("file.h", second);
    assert_contains(compile(desc), "2222");
}

TEST_ONCE(prg_11_a_header_that_changes_during_a_build_is_not_missed) {
    start_empty();
    scratch_file("moving.h", "#define N 7777");
    scratch_file("moving.cl", RETURNING("#include \"moving.h\"", "N"));
    scratch_file("editor/clang-22",
                 "#!/bin/sh\nPATH=${PATH#*:}\nclang-22 \"$@\" && echo '#define N 8888' > moving.h");
    run("chmod +x editor/clang-22; PATH=$PWD/editor:$PATH falx compile -t sm_90 moving.cl -o - | "
        "grep 7777");
    run("falx compile -t sm_90 moving.cl -o - | grep 8888");
}

TEST_ONCE(prg_11_source_that_probes_for_headers_is_never_stale) {
    start_empty();
    const falx_program_desc *desc = AT_PATH(scratch_file(
        "probe.cl",
        RETURNING("#if __has_include(\"maybe.h\")\n#define N 5555\n#else\n#define N 6666\n#endif",
                  "N")));
    assert_contains(compile(desc), "6666");
    scratch_file("maybe.h", "");
    assert_contains(compile(desc), "5555");
}

TEST_ONCE(prg_11_a_damaged_entry_costs_a_rebuild) {
    static const char *const damage[] = {
        "truncate -s 0 $f",   "truncate -s -9 $f", "printf x | dd of=$f bs=1 seek=200 conv=notrunc",
        "rm $f && mkfifo $f", "chmod 666 $f",
    };
    start_empty();
    const char *expected = compile(SOURCE(source));
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        run(test_format("f=$(echo cache/*.falx) && %s", damage[i]));
        assert_false(is_cached(SOURCE(source)));
        assert_string_equal(compile(SOURCE(source)), expected);
        assert_true(is_cached(SOURCE(source)));
    }
    run("f=$(echo cache/*.falx) && mv $f other");
    compile(SOURCE(source, .options = "-DA"));
    run("mv other cache/*.falx");
    assert_false(is_cached(SOURCE(source, .options = "-DA")));
}

TEST_ONCE(prg_11_the_folder_is_private_or_unused) {
    start_empty();
    compile(SOURCE(source));
    run("chmod 777 cache");
    assert_false(is_cached(SOURCE(source)));
    compile(SOURCE(source, .options = "-DA"));
    assert_refused(falx_cache_usage(NULL, NULL, NULL, NULL, &err), FALX_PERMISSION, "other users");
    run("chmod 700 cache");
    assert_int_equal(entry_count(), 1);

    scratch_file("k.cl", source);
    run("FALX_CACHE_DIR=k.cl/cache falx compile k.cl -o k.bin");
    run("env -u FALX_CACHE_DIR -u XDG_CACHE_HOME -u HOME falx compile k.cl -o k.bin");
    run("umask 0 && env -u FALX_CACHE_DIR XDG_CACHE_HOME=$PWD/x/y falx compile k.cl -o k.bin &&"
        "test -f x/y/falx/*.falx && test -z \"$(find x -perm /077)\"");
}

TEST_ONCE(prg_11_the_least_recently_used_entries_are_evicted) {
    start_empty();
    compile(SOURCE(source));
    compile(SOURCE(source, .options = "-DA"));
    run("touch -d '2 days ago' cache/*.falx && echo mine > cache/notes.falx");
    run("for i in 0 1 2 3 4 5 6 7; do head -c 200000 /dev/zero > cache/$(printf %032d $i).falx; "
        "done &&"
        "touch -d yesterday cache/0000*.falx && rm cache/falx.tally");
    assert_true(is_cached(SOURCE(source)));
    compile(SOURCE(source, .options = "-DB"));
    assert_true(is_cached(SOURCE(source)));
    assert_true(is_cached(SOURCE(source, .options = "-DB")));
    assert_false(is_cached(SOURCE(source, .options = "-DA")));

    for (int i = 0; i < 6; i++) {
        compile(SOURCE(test_format("#warning %0100000d\n%s", i, source)));
        uint64_t bytes = 0, limit = 0;
        assert_true(falx_cache_usage(NULL, NULL, &bytes, &limit, &err));
        assert_int_equal(limit, MIB);
        assert_in_range(bytes, 100000, limit);
    }
    assert_true(falx_cache_clear(&err));
    assert_int_equal(entry_count(), 0);
    run("test \"$(ls cache)\" = notes.falx && rm cache/notes.falx");
}

TEST_ONCE(prg_11_processes_share_the_cache_while_it_is_cleared) {
    start_empty();
    scratch_file("k.cl", source);
    run("falx compile k.cl -o expected && falx cache clear &&"
        "for p in 1 2 3 4; do (for i in 1 2 3; do"
        "    falx compile k.cl -o out$p && cmp out$p expected && { test $p != 1 || falx cache "
        "clear; } || touch failed;"
        "done) & done; wait; test ! -e failed");
}
