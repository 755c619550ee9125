#include "support/child.h"

#include <dirent.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEVICE_VARIABLE "FALX_TEST_DEVICE"

void scenario_open(void) {
    fixture.device = falx_device_open(getenv(DEVICE_VARIABLE), &err);
    fixture.info = falx_device_describe(fixture.device, &err);
    fixture.queue = test_queue(0);
}

pid_t child_start(const char *scenario, const char *setting, int socket) {
    char device[128];
    snprintf(device, sizeof device, DEVICE_VARIABLE "=%s", fixture.info ? fixture.info->id : "");
    size_t count = 0;
    while (environ[count]) count++;

    /* getenv takes the first of two settings. */
    const char **settings = calloc(count + 3, sizeof *settings);
    assert_non_null(settings);
    settings[0] = device;
    settings[1] = setting ? setting : device;
    memcpy(settings + 2, environ, count * sizeof *settings);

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

size_t count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    size_t count = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    if (listing) closedir(listing);
    assert_true(count > 0);
    return count;
}
