/* Fails each allocation and system call of the library, one in a process: see faulty/fault.h.
 *
 * The conformance suite does not expect errors, so a call that a fault refuses is made again behind
 * its back. Since a refused call changes nothing, the test must then pass. The scenes do expect
 * errors, and get them. Either way the process must end, and leave nothing behind. */
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "stress/faulty/journal.h"
#include "stress/support/scenes.h"
#include "stress/support/stress.h"

enum { HANG_MS = 60000, MOST_FAILURES = 20 };

/* The quick form tells sites apart by so many frames, and the long form by all. */
enum { SUITE_DEPTH = 2, SCENE_DEPTH = 3 };

static journal *shared;
static int journal_file;
static size_t verdicts[VERDICT_COUNT], failures;

static void begin(bool repeat, bool lasting) {
    if (!shared) {
        journal_file = memfd_create("journal", 0);
        assert_int_equal(ftruncate(journal_file, sizeof *shared), 0);
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, journal_file, 0);
        assert_true(shared != MAP_FAILED);
        const char *path = getenv("LD_LIBRARY_PATH");
        setenv("LD_LIBRARY_PATH", formatted("%s:%s", build_path("tests/faulty"), path ? path : ""),
               true);
    }
    memset(shared, 0, sizeof *shared);
    shared->depth = stress_is_long() ? JOURNAL_FRAMES : repeat ? SUITE_DEPTH : SCENE_DEPTH;
    shared->repeat = repeat;
    shared->lasting = lasting;
    memset(verdicts, 0, sizeof verdicts);
    failures = 0;
}

static void end(size_t least) {
    size_t total = verdicts[0] + verdicts[1] + verdicts[2];
    print_message("%zu faults: %zu refused a call, %zu were reported later, %zu were absorbed\n",
                  total, verdicts[VERDICT_REFUSED], verdicts[VERDICT_REPORTED],
                  verdicts[VERDICT_ABSORBED]);
    assert_int_equal(failures, 0);
    assert_true(total >= least && verdicts[VERDICT_REFUSED] > 0);
}

/* Returns the exit status, as child_finish does. A process that hangs is killed. */
static int run(const char *const *arguments) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, scratch_path("output"),
                                     O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    memset(&shared->run, 0, sizeof shared->run);
    setenv(JOURNAL_VARIABLE, formatted("%d", journal_file), true);
    pid_t child = 0;
    assert_int_equal(posix_spawn(&child, *arguments, &actions, NULL, (char **)arguments, environ),
                     0);
    unsetenv(JOURNAL_VARIABLE);
    posix_spawn_file_actions_destroy(&actions);

    struct pollfd ended = {pidfd_open(child, 0), POLLIN};
    if (poll(&ended, 1, HANG_MS) != 1) {
        strcpy(shared->run.complaint, "it hung");
        kill(child, SIGKILL);
    }
    close(ended.fd);
    return child_finish(child);
}

static void describe_failure(const char *const *arguments, int status) {
    const struct run *r = &shared->run;
    const char *addresses = "", *text = NULL;
    for (uint32_t i = 0; i < r->frame_count; i++)
        addresses = formatted("%s %#lx", addresses, r->frames[i]);
    shell(formatted("addr2line -fips -e '%s' 0 %s | tail -n +2 | head -14;"
                    "tail -40 output | grep -v '^.[= ]*[RP=]'",
                    build_path("tests/faulty/libfalx.so"), addresses),
          &text);
    fprintf(stderr, "\n%s %s: status %d after a fault in %s: %s\n%s", arguments[0], arguments[1],
            status, *r->call ? r->call : "nothing", r->complaint, text);
    assert_true(++failures < MOST_FAILURES);
}

/* These assert an economy, which falx may do without after a fault: memory is not reused, or is
 * copied rather than imported, or an unmap that is made again moves its bytes again. */
static bool is_excused(const char *test, int status) {
    static const char tests[] =
        "graph_34_memory_is_reused_only_after_its_free "
        "buf_9c_ordinary_memory_is_imported_and_can_be_again "
        "buf_9d_memory_that_cannot_be_imported_is_copied";
    return status == 1 && *shared->run.call && !*shared->run.complaint && strstr(tests, test);
}

/* Runs the command until it meets no new site. `prepare` is a shell command to run before each. */
static void exhaust(const char *const *arguments, const char *prepare) {
    do {
        if (prepare) assert_int_equal(shell(prepare, NULL), 0);
        int status = run(arguments);
        if (status && !is_excused(arguments[1], status)) describe_failure(arguments, status);
        verdicts[shared->run.verdict] += *shared->run.call != '\0';
    } while (*shared->run.call);
}

/* ---- The conformance suite ------------------------------------------------------------------- */

static void exhaust_program(const char *program) {
    /* The programs that cannot run on this device, or by this route. */
    if (fnmatch(stress_text("FALX_TEST_LEAVE_OUT"), program, FNM_EXTMATCH) == 0) return;
    const char *listing = NULL;
    assert_int_equal(shell(formatted("'%s' --list", program), &listing), 0);
    for (char *rest = (char *)listing, *name; (name = strsep(&rest, "\n")) && *name;)
        if (stress_is_long() || strcmp(name, "graph_14_long_and_wide_graphs") != 0)
            exhaust((const char *[]){program, name, NULL}, NULL);
}

/* Under a sanitizer each run takes several times as long, so the suite keeps to the scenes. */
static void leave_to_long_form(void) {
    if (TEST_SANITIZED && !stress_is_long()) skip();
}

TEST_ONCE(gen_1_a_call_that_meets_a_fault_changes_nothing) {
    leave_to_long_form();
    begin(true, false);
    glob_t programs;
    assert_int_equal(glob(build_path("tests/conformance_*"), 0, NULL, &programs), 0);
    /* Each site costs a run of the first test that has it, and those of random models are long. */
    for (int models = 0; models <= 1; models++)
        for (char **program = programs.gl_pathv; *program; program++)
            if ((strstr(strrchr(*program, '/'), "_model") != NULL) == models)
                exhaust_program(*program);
    globfree(&programs);
    end(100);
}

/* ---- The scenes ------------------------------------------------------------------------------ */

SCENARIO(play) {
    char *number = NULL;
    const scene *which = &scenes[strtoul(stress_text("SCENE"), &number, 10)];
    falx_error *error = NULL;
    stage s;
    stage_open(&s, falx_device_open(NULL, &error), &error);
    bool right = scene_play(which, &s, strtoull(number, NULL, 10), &error);
    right &= stage_close(&s, &error);
    falx_code code = falx_error_code(error);
    if (error) print_error("%s: %s\n", falx_code_name(code), falx_error_message(error));
    assert_true(error ? code == FALX_NO_MEMORY || code == FALX_RUNTIME : right);
    falx_error_free(error);
}

static void exhaust_scene(size_t index, unsigned random, const char *prepare) {
    setenv("SCENE", formatted("%zu %u", index, random), true);
    exhaust((const char *[]){build_path("tests/stress_injection"), "--scenario", "play", NULL},
            prepare);
}

static void exhaust_scenes(void) {
    for (size_t i = 0; i < scene_count; i++)
        for (unsigned random = 1; random <= 2; random++) exhaust_scene(i, random, NULL);
}

TEST_ONCE(gen_1_an_application_survives_each_fault) {
    begin(false, false);
    exhaust_scenes();
    end(100);
}

TEST_ONCE(gen_1_a_traced_application_survives_each_fault) {
    begin(false, false);
    exhaust_scene(0, 1, NULL);
    setenv("FALX_TRACE", scratch_path("trace.json"), true);
    for (size_t i = 0; i < (stress_is_long() ? scene_count : 1); i++) exhaust_scene(i, 1, NULL);
    unsetenv("FALX_TRACE");
    end(10);
}

TEST_ONCE(gen_1_an_application_survives_a_shortage_that_lasts) {
    begin(false, true);
    exhaust_scenes();
    end(100);
}

/* ---- The compiler and its cache -------------------------------------------------------------- */

/* What a fault has spoiled must not reach the cache, from which the second answer comes. */
SCENARIO(compile) {
    const falx_program_desc *desc = SOURCE("#warning mind this");
    for (int i = 0; i < 2; i++) {
        falx_translation *t =
            falx_translate(FALX_DESC(falx_translate_desc, &desc, 1, "spirv"), &err);
        assert_ok();
        assert_contains(t->log, "mind this");
        falx_translation_free(t);
    }
    falx_cache_clear(&err);
}

TEST_ONCE(prg_11_a_build_survives_each_fault) {
    leave_to_long_form();
    begin(true, false);
    exhaust((const char *[]){"/usr/bin/env", stress_cold_cache(),
                             build_path("tests/stress_injection"), "--scenario", "compile", NULL},
            "rm -rf cold");
    end(30);
}

TEST_ONCE(every_call_of_the_c_library_is_failed_or_cannot_fail) {
    const char *output = NULL;
    int status =
        shell(formatted("'%s/stress/faulty/check-wrapped' '%s'",
                        (char *)test_keep(getcwd(NULL, 0), free), build_path("lib/libfalx.so")),
              &output);
    assert_string_equal(output, "");
    assert_int_equal(status, 0);
}
