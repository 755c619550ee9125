#include "support/child.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEVICE_VARIABLE "FALX_TEST_DEVICE"

void scenario_open(void) {
    fixture.device = falx_device_open(getenv(DEVICE_VARIABLE), &err);
    fixture.info = falx_device_describe(fixture.device, &err);
    fixture.queue = test_queue(0);
}

static bool sets_same_variable(const char *one, const char *other) {
    return strncmp(one, other, strcspn(one, "=") + 1) == 0;
}

pid_t child_start(const char *scenario, const char *setting, int socket) {
    char device[128];
    snprintf(device, sizeof device, DEVICE_VARIABLE "=%s", fixture.info ? fixture.info->id : "");
    size_t count = 0;
    while (environ[count]) count++;

    const char **settings = calloc(count + 3, sizeof *settings), **end = settings;
    assert_non_null(settings);
    *end++ = device;
    if (setting) *end++ = setting;
    /* Of two settings, getenv would take the first and the dynamic linker the last. */
    for (size_t i = 0; i < count; i++)
        if (!sets_same_variable(device, environ[i]) &&
            !(setting && sets_same_variable(setting, environ[i])))
            *end++ = environ[i];

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (socket >= 0) posix_spawn_file_actions_adddup2(&actions, socket, CHILD_SOCKET);
    const char *arguments[] = {"scenario", "--scenario", scenario, NULL};
    pid_t child = 0;
    int status = posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char **)arguments,
                             (char **)settings);
    posix_spawn_file_actions_destroy(&actions);
    free(settings);
    assert_int_equal(status, 0);
    return child;
}

int child_finish(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

typedef struct saved_variable {
    const char *name, *value;
} saved_variable;

static void restore_variable(void *thing) {
    saved_variable *saved = thing;
    if (saved->value) setenv(saved->name, saved->value, true);
    else unsetenv(saved->name);
    free(saved);
}

void test_setenv(const char *name, const char *value) {
    const char *before = getenv(name);
    saved_variable saved = {name, before ? test_format("%s", before) : NULL};
    *(saved_variable *)test_keep(malloc(sizeof saved), restore_variable) = saved;
    assert_int_equal(setenv(name, value, true), 0);
}

void deny_system_call(long number) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    assert_true(syscall(number, -1, 0, 0) < 0 && errno == EPERM);
}
