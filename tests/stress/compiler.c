/* Faults in the compiler's process and its tools. The caller gets the right code, or an error that
 * names the cause. Nothing wrong is cached, and no file or process is left. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stress/support/inject.h"

/* Each kernel is large enough for a thread and an object file of its own. */
static const char source[] =
    "#include \"step.h\"\n"
    "#define KERNEL(name) kernel void name(global uint *x) { \\\n"
    "    _Pragma(\"unroll\") for (int i = 0; i < 100; i++) x[i] = x[i + 1] * x[0] + STEP; }\n"
    "KERNEL(first) KERNEL(second)\n";

static blob translation(const char *target) { return translated(AT_PATH("k.cl"), target); }

static void assert_nothing_is_left(size_t entries) {
    uint64_t cached = 0;
    assert_true(falx_cache_usage(NULL, &cached, NULL, NULL, &err));
    assert_in_range(cached, 0, entries);
    assert_int_equal(rmdir(stress_text("TMPDIR")), 0);
    /* One that nobody ended would keep this waiting until the alarm. */
    while (wait(NULL) > 0) continue;
}

/* True if the build gave the right code. Otherwise the error is left. */
static bool builds_rightly(void) {
    assert_int_equal(chdir(stress_text("FOLDER")), 0);
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    blob code = translation(stress_text("TARGET"));
    unsetenv(JOURNAL_VARIABLE);
    unsetenv("FALX_BUILD_MIB");
    if (!code.data) return false;
    blob right = file_content("right");
    assert_int_equal(code.bytes, right.bytes);
    assert_memory_equal(code.data, right.data, right.bytes);

    /* The entry must not outlive a header. */
    assert_int_equal(unlink("step.h"), 0);
    assert_refused(translation(stress_text("TARGET")).data, FALX_BUILD, "'step.h' file not found");
    assert_nothing_is_left(1);
    return true;
}

static void assert_failed_with(const char *cause) {
    falx_code code = falx_error_code(err);
    assert_error(code == FALX_RUNTIME || code == FALX_NO_MEMORY ? code : FALX_BUILD, cause);
    assert_nothing_is_left(0);
}

static const char fresh_start[] = "rm -rf cache; mkdir -p tmp; echo '#define STEP 3' > step.h";

SCENARIO(note_the_right_code) {
    assert_int_equal(chdir(stress_text("FOLDER")), 0);
    blob code = translation(stress_text("TARGET"));
    int fd = creat("right", S_IRUSR | S_IWUSR);
    assert_true(write_all(fd, code.data, code.bytes));
}

static void set_up(const char *target) {
    scratch_file("k.cl", source);
    setenv("FOLDER", scratch_path(""), true);
    setenv("TARGET", target, true);
    setenv("TMPDIR", scratch_path("tmp"), true);
    setenv("FALX_CACHE_DIR", scratch_path("cache"), true);
    assert_int_equal(shell(fresh_start, NULL), 0);
    assert_scenario(note_the_right_code, NULL);
    assert_int_equal(shell(fresh_start, NULL), 0);
}

/* ---- Its own calls --------------------------------------------------------------------------- */

SCENARIO(meet_a_fault) {
    journal *j = mmap(NULL, sizeof *j, PROT_READ | PROT_WRITE, MAP_SHARED,
                      open(stress_text(JOURNAL_VARIABLE), O_RDWR), 0);
    if (j == MAP_FAILED) abort();
    if (builds_rightly()) return;
    j->run.verdict = VERDICT_REFUSED;
    assert_failed_with(j->run.cause == ENOMEM ? "out of memory" : strerror(j->run.cause));
}

TEST_ONCE(prg_11_the_compiler_survives_each_fault) {
    static const char *const targets[] = {"cpu", "spirv", "sm_90"};
    if (TEST_SANITIZED) skip();
    /* The long form too, as the compiler's walks recurse. */
    inject_begin("compiler", SUBJECT_COMPILER, 1)->depth = stress_is_long() ? 2 : 1;
    for (size_t i = 0; i < (stress_is_long() ? COUNT_OF(targets) : 1); i++) {
        set_up(targets[i]);
        inject_exhaust((const char *[]){build_path("tests/stress_compiler"), "--scenario",
                                        "meet_a_fault", NULL},
                       fresh_start);
    }
    inject_end(50);
}

/* ---- A real shortage, which LLVM and the tools meet too -------------------------------------- */

SCENARIO(run_short) {
    if (builds_rightly()) return;
    /* A thread's stack counts too, and a tool has its own words. */
    assert_null(strstr(falx_error_message(err), "the compiler crashed"));
    assert_failed_with("");
}

TEST_ONCE(prg_11_the_compiler_survives_any_limit_on_its_memory) {
    if (TEST_SANITIZED) skip();
    set_up("cpu");
    for (int mib = 1; mib < 100; mib += stress_is_long() ? 1 : 17) {
        assert_int_equal(shell(fresh_start, NULL), 0);
        assert_scenario(run_short, formatted("FALX_BUILD_MIB=%d", mib));
    }
}

/* ---- Its tools ------------------------------------------------------------------------------- */

SCENARIO(lose_a_tool) {
    alarm(30);
    assert_false(builds_rightly());
    assert_failed_with(stress_text("CAUSE"));
}

/* The script takes the tool's place, and may run the tool as $REAL. */
static void assert_fails_with(const char *tool, const char *script, const char *cause) {
    const char *path = formatted("%s", stress_text("PATH"));
    assert_int_equal(shell(formatted("rm -rf fake; %s", fresh_start), NULL), 0);
    chmod(scratch_file(formatted("fake/%s", tool),
                       formatted("#!/bin/sh\nPATH='%s' REAL=%s\n%s", path, tool, script)),
          S_IRWXU);
    setenv("CAUSE", cause, true);
    assert_scenario(lose_a_tool, formatted("PATH=%s:%s", scratch_path("fake"), path));
}

TEST_ONCE(prg_11_a_tool_may_fail_or_outlive_the_compiler) {
    static const char *const tools[] = {"clang-22", "ld"};
    set_up("cpu");
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        const char *tool = tools[i];
        assert_fails_with(tool, "echo no room >&2; exit 1", "no room");
        assert_fails_with(tool, "$REAL \"$@\"; exit 1", formatted("%s reported errors", tool));
        assert_fails_with(tool, "$REAL \"$@\"; kill -KILL $$", formatted("%s crashed", tool));
        assert_fails_with(tool, "kill -KILL $PPID; exec sleep 600", "the compiler crashed");
    }
}
