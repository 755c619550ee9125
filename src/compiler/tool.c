#include "compiler/tool.h"

#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"

static bool spawn_and_wait(const char *const *argv, int in, int out, falx_error **err) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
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

bool tool_run(const char *const *argv, const void *input, size_t input_bytes, blob *output,
              falx_error **err) {
    *output = (blob){0};
    int in = memory_file("input", input, input_bytes, err);
    int out = memory_file("output", NULL, 0, err);
    bool ok = in >= 0 && out >= 0 && spawn_and_wait(argv, in, out, err);
    if (ok && (lseek(out, 0, SEEK_SET) != 0 || !blob_read(output, out, GIB)))
        ok = fail_errno(err, FALX_BUILD, "cannot read the output of %s", argv[0]);
    if (in >= 0) close(in);
    if (out >= 0) close(out);
    return ok;
}

char *tool_private_path(const char *name) {
    char *self = realpath("/proc/self/exe", NULL);
    char *path = NULL;
    if (!self || asprintf(&path, "%s/%s", dirname(self), name) < 0) abort();
    free(self);
    return path;
}
