/* Starting workers. Every kernel cache lies in a scratch folder, so a run neither profits from the
 * user's caches nor changes them. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

enum { TIME_LIMIT_S = 30, WORKLOAD_LIMIT_S = 300 };

static char scratch[PATH_MAX];
static char warm_caches[PATH_MAX];

/* A worker with no ICD of its own must see the devices that the driver listed. */
enum { ICD_VARIABLES = 2 };
static const char *const icd_variables[ICD_VARIABLES] = {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"};
static const char *users_icds[ICD_VARIABLES];

/* These are blocked, and taken while waiting for a worker. */
static sigset_t awaited;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status;
    (void)type;
    (void)walk;
    remove(path);
    return 0;
}

static void remove_scratch(void) { nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS); }

void scratch_folder(char path[PATH_MAX]) {
    if (snprintf(path, PATH_MAX, "%s/XXXXXX", scratch) >= PATH_MAX || !mkdtemp(path))
        report_fatal(scratch);
}

void workers_prepare(void) {
    const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&awaited);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction now;
        sigaction(endings[i], NULL, &now);
        if (now.sa_handler != SIG_IGN) sigaddset(&awaited, endings[i]); /* as under nohup */
    }
    sigaddset(&awaited, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, NULL);

    const char *temporary = getenv("TMPDIR");
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/falx-bench-XXXXXX",
             temporary && *temporary ? temporary : P_tmpdir);
    if (!mkdtemp(pattern) || !realpath(pattern, scratch)) report_fatal(pattern);
    atexit(remove_scratch);
    scratch_folder(warm_caches);
    for (size_t i = 0; i < ICD_VARIABLES; i++) {
        const char *value = getenv(icd_variables[i]);
        char *path = value ? realpath(value, NULL) : NULL; /* Workers run in another folder. */
        users_icds[i] = path ? path : value;
    }
}

const char *workers_folder(void) {
    static char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) report_fatal("/proc/self/exe");
    return dirname(self);
}

static void set_environment(const bench_side *side, bool cold) {
    static const char *const caches[] = {"FALX_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH",
                                         "XDG_CACHE_HOME"};
    char fresh[PATH_MAX];
    if (cold) scratch_folder(fresh);
    for (size_t i = 0; i < sizeof caches / sizeof *caches; i++) {
        char folder[PATH_MAX + NAME_MAX];
        snprintf(folder, sizeof folder, "%s/%zu", cold ? fresh : warm_caches, i);
        setenv(caches[i], folder, true);
    }
    if (side->plain) setenv("FALX_OPTIMIZE", "0", true);
    else unsetenv("FALX_OPTIMIZE");
    if (side->eager) setenv("FALX_SPECIALIZE_MS", "0", true);
    else unsetenv("FALX_SPECIALIZE_MS");
    /* Intel's device keeps no kernels unless libsycl does so for it. */
    setenv("SYCL_CACHE_PERSISTENT", side->through_door ? "0" : "1", true);
    for (size_t i = 0; i < ICD_VARIABLES; i++) {
        if (users_icds[i] && !*side->vendors) setenv(icd_variables[i], users_icds[i], true);
        else unsetenv(icd_variables[i]);
    }
    if (*side->vendors) setenv("OCL_ICD_VENDORS", side->vendors, true);
}

static pid_t start(const bench_side *side, const char *const *arguments, int answer_file,
                   int log_file) {
    enum { MAX_ARGUMENTS = 8 };
    const char *words[MAX_ARGUMENTS + 4] = {"../../../bin/falx", "exec", side->worker};
    const char **argv = side->through_door ? words : words + 2;
    for (int i = 0; i < MAX_ARGUMENTS && arguments[i]; i++) words[i + 3] = arguments[i];

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addchdir_np(&files, workers_folder());
    posix_spawn_file_actions_adddup2(&files, log_file, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, log_file, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&files, answer_file, ANSWER_FD);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    pid_t child;
    int failure = posix_spawn(&child, argv[0], &files, &attributes, (char **)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    errno = failure;
    return failure ? -1 : child;
}

/* False if the child ran out of time. A signal that would end the driver ends both. */
static bool await(pid_t child, int seconds, int *status) {
    while (waitpid(child, status, WNOHANG) == 0) {
        int taken = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_sec = seconds});
        if (taken == SIGCHLD || (taken < 0 && errno == EINTR)) continue;
        kill(child, SIGKILL);
        waitpid(child, status, 0);
        if (taken < 0) return false;
        report_progress(NULL, NULL, NULL);
        remove_scratch();
        raise(taken);
        sigprocmask(SIG_UNBLOCK, &awaited, NULL);
    }
    return true;
}

/* The end of the file, as one line. */
static void read_tail(int file, answer *reply) {
    off_t room = sizeof reply->text - 1, size = lseek(file, 0, SEEK_END);
    ssize_t length = pread(file, reply->text, (size_t)room, size > room ? size - room : 0);
    while (length > 0 && reply->text[length - 1] == '\n') length--;
    reply->text[length > 0 ? length : 0] = 0;
    for (char *end = reply->text; (end = strchr(end, '\n'));) *end = ' ';
}

answer worker_run(const bench_side *side, const char *const *arguments, unsigned traits) {
    int answer_file = memfd_create("answer", MFD_CLOEXEC),
        log_file = memfd_create("log", MFD_CLOEXEC);
    if (answer_file < 0 || log_file < 0) report_fatal("memfd_create");
    set_environment(side, traits & ROW_COLD);
    int seconds = traits & ROW_WORK ? WORKLOAD_LIMIT_S : TIME_LIMIT_S;

    answer reply = {.outcome = FAILED};
    int status = 0;
    pid_t child = start(side, arguments, answer_file, log_file);
    if (child < 0) {
        snprintf(reply.text, sizeof reply.text, "cannot run %s: %s", side->worker, strerror(errno));
    } else if (!await(child, seconds, &status)) {
        snprintf(reply.text, sizeof reply.text, "it did not finish in %d s", seconds);
    } else if (WIFSIGNALED(status)) {
        snprintf(reply.text, sizeof reply.text, "it crashed (%s)", strsignal(WTERMSIG(status)));
    } else {
        if (WEXITSTATUS(status) == EXIT_SUCCESS) reply.outcome = MEASURED;
        if (WEXITSTATUS(status) == EXIT_NOT_OFFERED) reply.outcome = NOT_OFFERED;
        read_tail(reply.outcome == MEASURED ? answer_file : log_file, &reply);
    }
    close(answer_file);
    close(log_file);
    return reply;
}
