#include "compiler/tool.h"

#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"

static bool spawn_and_wait(const char *const *argv, const int streams[3], falx_error **err) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++) posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    pid_t child = 0;
    errno = posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (errno) return fail_errno(err, FALX_RUNTIME, "cannot start %s from PATH", argv[0]);

    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_errno(err, FALX_RUNTIME, "cannot wait for %s", argv[0]);
    if (WIFSIGNALED(status))
        return fail(err, FALX_BUILD, "%s crashed (%s)", argv[0], strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == 0 || fail(err, FALX_BUILD, "%s reported errors", argv[0]);
}

static bool read_back(int fd, blob *content, falx_error **err) {
    return (lseek(fd, 0, SEEK_SET) == 0 && blob_read(content, fd, GIB)) ||
           fail_errno(err, FALX_BUILD, "cannot read a tool's output");
}

bool tool_capture(const char *const *argv, blob input, blob *output, blob *messages,
                  falx_error **err) {
    *output = (blob){0};
    const int streams[3] = {
        memory_file("input", input.data, input.bytes, err),
        memory_file("output", NULL, 0, err),
        messages ? memory_file("messages", NULL, 0, err) : STDERR_FILENO,
    };
    bool ok = streams[0] >= 0 && streams[1] >= 0 && streams[2] >= 0 &&
              spawn_and_wait(argv, streams, err) && read_back(streams[1], output, err);
    if (messages) ok = read_back(streams[2], messages, err) && ok;
    for (int i = 0; i < 3; i++)
        if (streams[i] > STDERR_FILENO) close(streams[i]);
    return ok;
}

bool tool_run(const char *const *argv, const void *input, size_t input_bytes, blob *output,
              falx_error **err) {
    return tool_capture(argv, (blob){(char *)input, input_bytes}, output, NULL, err);
}

char *tool_private_path(const char *name) {
    char *self = realpath("/proc/self/exe", NULL);
    char *path = NULL;
    if (!self || asprintf(&path, "%s/%s", dirname(self), name) < 0) abort();
    free(self);
    return path;
}
