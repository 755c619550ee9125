/* The compiler's process, in hosts that make life hard for it. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs/support/support.h"

__attribute__((constructor)) static void turn_the_cache_off(void) {
    setenv("FALX_CACHE_MIB", "0", true);
}

static bool compiles(void) { return translated(SOURCE(RETURNING("", "1")), "cpu").data != NULL; }

static void assert_no_child(void) { assert_int_equal(waitpid(-1, NULL, WNOHANG), -1); }

/* Compiles with this script in clang's place. */
static bool compiles_with(const char *script) {
    const char *path = test_format("%s", getenv("PATH"));
    chmod(scratch_file("fake/clang-22", test_format("#!/bin/sh\nPATH='%s'\n%s", path, script)),
          S_IRWXU);
    setenv("PATH", test_format("%s:%s", scratch_path("fake"), path), true);
    bool ok = compiles();
    setenv("PATH", path, true);
    assert_no_child();
    return ok;
}

TEST_ONCE(a_crash_is_a_build_error) {
    assert_refused(compiles_with("kill -KILL $$"), FALX_BUILD, "clang-22 crashed");
    assert_refused(compiles_with("echo last words >&2; kill -KILL $PPID"), FALX_BUILD,
                   "the compiler crashed: Killed\nlast words");
    assert_refused(compiles_with("echo rubbish"), FALX_BUILD, "cannot be read");
    assert_true(compiles());
}

TEST_ONCE(a_compiler_that_hangs_is_stopped_with_its_tools) {
    setenv("FALX_BUILD_SECONDS", "2", true);
    bool ok = compiles_with(test_format("exec flock %s sleep 600", scratch_path("lock")));
    unsetenv("FALX_BUILD_SECONDS");
    assert_error(FALX_BUILD, "stopped after 2 s");
    assert_false(ok);
    assert_int_equal(shell("flock -w 60 lock true", NULL), 0);
}

TEST_ONCE(the_compiler_ends_with_its_host) {
    scratch_file("k.cl", "\n");
    chmod(scratch_file("slow/clang-22",
                       "#!/bin/sh\nexec flock held sh -c 'touch started; sleep 600'"),
          S_IRWXU);
    static const char script[] =
        "PATH=$PWD/slow:$PATH falx compile k.cl -o k.bin &"
        "while kill -0 $! && test ! -e started; do sleep 0.01; done;"
        "kill -KILL $! && flock -w 60 held true";
    assert_int_equal(shell(script, NULL), 0);
}

TEST_ONCE(the_compiler_inherits_no_preload_and_no_descriptor) {
    assert_int_equal(dup2(STDERR_FILENO, 99), 99);
    setenv("LD_PRELOAD", "libm.so.6", true);
    bool ok = compiles_with(
        "test -z \"$LD_PRELOAD\" && test ! -e /proc/$$/fd/99 && exec clang-22 \"$@\"");
    unsetenv("LD_PRELOAD");
    close(99);
    assert_true(ok);
}

static void reap(int number) {
    (void)number;
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0) continue;
    errno = saved;
}

static void ignore_children(void) { signal(SIGCHLD, SIG_IGN); }

static void reap_and_interrupt(void) {
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = reap}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
}

static void close_standard_streams(void) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++) close(fd);
}

static void spoil_the_environment(void) {
    setenv("TMPDIR", "/nonexistent", true);
    setenv("CCC_OVERRIDE_OPTIONS", "+--nonsense", true);
    if (chdir("/proc")) abort();
}

static int status_in_host(void (*set_up)(void)) {
    pid_t host = fork();
    if (host == 0) {
        set_up();
        _exit(compiles() ? 0 : (int)falx_error_code(err));
    }
    int status = -1;
    assert_int_equal(waitpid(host, &status, 0), host);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_ONCE(any_host_can_build) {
    assert_int_equal(status_in_host(ignore_children), FALX_OK);
    assert_int_equal(status_in_host(reap_and_interrupt), FALX_OK);
    assert_int_equal(status_in_host(close_standard_streams), FALX_OK);
    assert_int_equal(status_in_host(spoil_the_environment), FALX_OK);
}

static void forbid_files(void) { setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}); }
static void forbid_descriptors(void) { setrlimit(RLIMIT_NOFILE, &(struct rlimit){5, 5}); }

TEST_ONCE(gen_1_limits_on_the_host_give_errors) {
    assert_int_equal(status_in_host(forbid_files), FALX_RUNTIME);
    assert_int_equal(status_in_host(forbid_descriptors), FALX_RUNTIME);
}
