#include "stress/support/inject.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

enum { HANG_MS = 60000, MOST_FAILURES = 20 };

static journal *shared;
static int journal_file;
static size_t verdicts[VERDICT_COUNT], failures;

static const char *faulty_folder, *library_path;

journal *inject_begin(const char *folder, subject of, uint32_t depth) {
    if (!shared) {
        journal_file = memfd_create("journal", MFD_CLOEXEC);
        assert_int_equal(ftruncate(journal_file, sizeof *shared), 0);
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, journal_file, 0);
        assert_true(shared != MAP_FAILED);
        library_path = stress_text("LD_LIBRARY_PATH");
    }
    faulty_folder = build_path(formatted("tests/faulty/%s", folder));
    setenv("LD_LIBRARY_PATH", formatted("%s:%s", faulty_folder, library_path), true);
    memset(shared, 0, sizeof *shared);
    shared->subject = of;
    shared->depth =
        (uint32_t)stress_number("FALX_TEST_DEPTH", stress_is_long() ? JOURNAL_FRAMES : depth);
    memset(verdicts, 0, sizeof verdicts);
    failures = 0;
    return shared;
}

void inject_end(size_t least) {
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
    setenv(JOURNAL_VARIABLE, formatted("/proc/%d/fd/%d", getpid(), journal_file), true);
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
    shell(formatted("addr2line -fips -e '%s/%s' 0 %s | tail -n +2 | head -14;"
                    "tail -40 output | grep -v '^.[= ]*[RP=]'",
                    faulty_folder,
                    shared->subject == SUBJECT_COMPILER ? "falx/falx-compiler" : "libfalx.so",
                    addresses),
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

void inject_exhaust(const char *const *arguments, const char *prepare) {
    do {
        if (prepare) assert_int_equal(shell(prepare, NULL), 0);
        int status = run(arguments);
        if (status && !is_excused(arguments[1], status)) describe_failure(arguments, status);
        verdicts[shared->run.verdict] += *shared->run.call != '\0';
    } while (*shared->run.call);
}

/* In the first, a branch that has failed leaves the other waiting for it. The second is slow. */
static bool is_left_out(const char *test) {
    return strcmp(test, "graph_7_branches_do_not_wait_for_each_other") == 0 ||
           (strcmp(test, "graph_14_long_and_wide_graphs") == 0 && !stress_is_long());
}

void inject_into_tests(const char *program) {
    if (fnmatch(stress_text("FALX_TEST_LEAVE_OUT"), program, FNM_EXTMATCH) == 0) return;
    const char *listing = NULL;
    assert_int_equal(shell(formatted("'%s' --list", program), &listing), 0);
    for (char *rest = (char *)listing, *name; (name = strsep(&rest, "\n")) && *name;)
        if (!is_left_out(name)) inject_exhaust((const char *[]){program, name, NULL}, NULL);
}
