/* The host program is not ours. It may reap children or ignore SIGCHLD, so the outcome is what
 * arrives on the socket and never an exit status. It may have closed its standard streams, blocked
 * signals or preloaded a library, and the child inherits none of that. */
#include "core/program/child.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/setting.h"
#include "base/trace.h"
#include "core/program/cache.h"

#define MAX_LOG_BYTES MIB
enum { DEFAULT_SECONDS = 300 };

static char *compiler_path;
static char *stages_path;

/* Runs at load, while a relative path to the library still means what it did to the loader. */
__attribute__((constructor)) static void locate_compiler(void) {
    Dl_info info;
    char *library = dladdr((void *)&compiler_path, &info) ? realpath(info.dli_fname, NULL) : NULL;
    const char *folder = library ? dirname(library) : NULL;
    if (!folder || asprintf(&compiler_path, "%s/falx/" COMPILER_FILE, folder) < 0 ||
        asprintf(&stages_path, "%s/falx/" STAGES_FILE, folder) < 0)
        stages_path = NULL;
    free(library);
}

/* A file's first page holds its build id, a hash of all the rest. */
static bool add_identity(digest *identity, const char *path, falx_error **err) {
    char page[4 * KIB];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, page, sizeof page));
    if (got < 0) (void)fail_errno(err, FALX_RUNTIME, "cannot read the compiler, %s", path);
    else *identity = digest_join(*identity, digest_of(page, (size_t)got));
    if (fd >= 0) close(fd);
    return got >= 0;
}

bool child_identity(digest *identity, falx_error **err) {
    if (!stages_path) return fail(err, FALX_RUNTIME, "cannot find the folder that libfalx is in");
    *identity = digest_of(FALX_VERSION, sizeof FALX_VERSION);
    return add_identity(identity, compiler_path, err) && add_identity(identity, stages_path, err);
}

/* ---- Running it ------------------------------------------------------------------------------ */

/* The first three become the child's standard streams. */
enum { REQUEST, THEIR_END, LOG, OUR_END, STREAM_COUNT };

/* A forked child that kept an end of the socket would hide a crash of the compiler, or of ours. */
static bool open_streams(blob encoded, int streams[STREAM_COUNT], falx_error **err) {
    int ends[2];
    descriptors_begin();
    descriptor_pair(ends);
    streams[OUR_END] = descriptor_claim(ends[0]);
    streams[THEIR_END] = descriptors_end(descriptor_claim(ends[1]));
    bool ok = (streams[OUR_END] >= 0 && streams[THEIR_END] >= 0) ||
              fail_errno(err, FALX_RUNTIME, "cannot make a socket for the compiler");
    streams[REQUEST] = memory_file("falx-request", encoded.data, encoded.bytes, err);
    streams[LOG] = memory_file("falx-log", NULL, 0, err);
    return ok && streams[REQUEST] >= 0 && streams[LOG] >= 0;
}

/* Ours without LD_PRELOAD. Huge pages for the heap save a fifth of a build's page faults. */
static char **child_environment(arena *memory, falx_error **err) {
    size_t count = 0;
    while (environ && environ[count]) count++;
    char **kept = (char **)arena_alloc(memory, count + 2, sizeof *kept, err);
    if (!kept) return NULL;
    kept[0] = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000";
    for (size_t i = 0, next = 1; i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            kept[next++] = environ[i];
    return kept;
}

/* In a process group of its own, so that it and its tools can be ended together. */
static bool start(const int streams[STREAM_COUNT], char **environment, pid_t *child,
                  falx_error **err) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    for (int i = 0; i <= LOG && !failure; i++)
        failure = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!failure) failure = posix_spawn_file_actions_addclosefrom_np(&actions, LOG + 1);
    char *argv[] = {compiler_path, SERVE_OPTION, NULL};
    if (!failure)
        failure = posix_spawn(child, compiler_path, &actions, &attributes, argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return !failure ||
           fail_errno(err, FALX_RUNTIME, "cannot start the compiler, %s", compiler_path);
}

typedef enum outcome { ANSWERED, HUNG_UP, TIMED_OUT, UNHEARD /* errno says why */ } outcome;

static outcome receive(int fd, void *data, size_t bytes, uint64_t deadline) {
    for (size_t done = 0; done < bytes;) {
        uint64_t now = clock_now();
        if (now >= deadline) return TIMED_OUT;
        int wait_ms = (int)MIN(divide_up(deadline - now, MILLISECOND), INT_MAX);
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, wait_ms) <= 0) continue;
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, bytes - done));
        if (got <= 0) return got ? UNHEARD : HUNG_UP;
        done += (size_t)got;
    }
    return ANSWERED;
}

static outcome receive_answer(int fd, uint64_t deadline, arena *memory, blob *encoded) {
    uint64_t length = 0;
    outcome result = receive(fd, &length, sizeof length, deadline);
    if (result != ANSWERED) return result;
    *encoded = (blob){length <= GIB ? arena_alloc(memory, length, 1, NULL) : NULL, length};
    errno = ENOMEM;
    return encoded->data ? receive(fd, encoded->data, length, deadline) : UNHEARD;
}

static bool is_unreaped(pid_t child) {
    siginfo_t info;
    return TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT)) == 0;
}

static bool await_answer(pid_t child, int fd, uint32_t seconds, arena *memory, answer *reply,
                         falx_error **err) {
    blob encoded = {0};
    outcome result = receive_answer(fd, clock_now() + seconds * SECOND, memory, &encoded);
    if (result == UNHEARD) (void)fail_errno(err, FALX_RUNTIME, "cannot hear from the compiler");
    /* Its tools go with it. Its id is still its own only while the socket is open, or while it is
     * yet to be reaped. */
    if (result == TIMED_OUT || (result == HUNG_UP && is_unreaped(child))) kill(-child, SIGKILL);
    shutdown(fd, SHUT_RDWR);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));

    switch (result) {
    case UNHEARD: return false;
    case TIMED_OUT:
        return fail(err, FALX_BUILD,
                    "the compiler was stopped after %u s; FALX_BUILD_SECONDS sets this limit",
                    seconds);
    case HUNG_UP:
        return fail(err, FALX_BUILD, "the compiler crashed%s%s", WIFSIGNALED(status) ? ": " : "",
                    WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    case ANSWERED: break;
    }
    unsigned shortages = shortage_count();
    if (!wire_decode(layout_answer, reply, memory, encoded, NULL))
        return fail(err, shortage_count() == shortages ? FALX_RUNTIME : FALX_NO_MEMORY,
                    "cannot read the answer of %s", compiler_path);
    return reply->code == FALX_OK || fail(err, reply->code, "%s", reply->message);
}

/* A log that cannot be read takes the place of any other error, which would be cached or final. */
static const char *read_log(int fd, arena *memory, falx_error **error) {
    off_t end = lseek(fd, 0, SEEK_END);
    size_t bytes = MIN((size_t)end, MAX_LOG_BYTES);
    char *log = end < 0 ? NULL : arena_alloc(memory, bytes + 1, 1, NULL);
    if (!log || pread(fd, log, bytes, 0) < 0) {
        falx_error *verdict = *error;
        *error = NULL;
        (void)fail_errno(error, FALX_RUNTIME, "cannot read the compiler's log");
        falx_error_free(verdict);
        return "";
    }
    while (bytes && log[bytes - 1] == '\n') log[--bytes] = '\0';
    return log;
}

static bool run(blob encoded, arena *memory, answer *reply, falx_error **err) {
    TRACE_SPAN("compile");
    uint32_t seconds = DEFAULT_SECONDS;
    if (!setting_number("FALX_BUILD_SECONDS", 1, UINT32_MAX, &seconds, err)) return false;
    int streams[STREAM_COUNT];
    pid_t child = 0;
    falx_error *error = NULL;
    char **environment = child_environment(memory, &error);
    if (open_streams(encoded, streams, &error) && environment &&
        start(streams, environment, &child, &error)) {
        descriptor_close(streams[THEIR_END]);
        streams[THEIR_END] = -1;
        await_answer(child, streams[OUR_END], seconds, memory, reply, &error);
    }
    reply->log = child ? read_log(streams[LOG], memory, &error) : "";
    descriptor_close(streams[OUR_END]);
    descriptor_close(streams[THEIR_END]);
    if (streams[REQUEST] >= 0) close(streams[REQUEST]);
    if (streams[LOG] >= 0) close(streams[LOG]);
    if (!error) return true;
    error_format(err, falx_error_code(error), "%s%s%s", falx_error_message(error),
                 *reply->log ? "\n" : "", reply->log);
    falx_error_free(error);
    return false;
}

/* ---- Asking ---------------------------------------------------------------------------------- */

static bool ask(const request *asked, bool may_run, arena *memory, answer *reply,
                falx_error **err) {
    TRACE_SPAN("build", asked->parts->unit_count ? asked->parts->units->name : NULL);
    arena scratch = {0};
    blob encoded;
    digest key;
    bool ok = trace_check(err) && cache_check(err) && child_identity(&key, err) &&
              wire_encode(layout_request, asked, &scratch, &encoded, err);
    if (ok) key = digest_join(key, digest_of(encoded.data, encoded.bytes));
    if (ok && !cache_find(key, memory, reply)) {
        ok = may_run && run(encoded, memory, reply, err);
        if (ok && !reply->fleeting) cache_store(key, reply);
    }
    arena_free(&scratch);
    return ok;
}

bool child_ask(const request *asked, arena *memory, answer *reply, falx_error **err) {
    return ask(asked, true, memory, reply, err);
}

bool child_recall(const request *asked, arena *memory, answer *reply) {
    return ask(asked, false, memory, reply, NULL);
}

bool child_build(unit *units, uint32_t count, target goal, uint32_t request_flags, arena *memory,
                 answer *reply, falx_error **err) {
    request asked = {goal, request_flags, &(part){.units = units, .unit_count = count}, 1};
    if (!child_ask(&asked, memory, reply, err)) return false;
    for (uint32_t i = 0; i < MIN(count, reply->unit_count); i++) {
        if (reply->units[i].whole_source.bytes) units[i].code = reply->units[i].whole_source;
        if (reply->units[i].bitcode.bytes) units[i].bitcode = reply->units[i].bitcode;
        units[i].folder = NULL;
        units[i].header_count = 0;
    }
    return true;
}
