#include "ipc/support/traces.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/files.h"

enum { MAX_DESCRIPTOR = 1024, SETTLE_MS = 10000 };

static bool leads_to(int fd, const char *text) {
    char path[64], target[256] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, text);
}

static bool is_desk_socket(int fd) {
    static const char prefix[] = "\0falx-";
    struct sockaddr_un own = {0}, other = {0};
    (void)getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    (void)getpeername(fd, (struct sockaddr *)&other, &(socklen_t){sizeof other});
    return !memcmp(own.sun_path, prefix, sizeof prefix - 1) ||
           !memcmp(other.sun_path, prefix, sizeof prefix - 1);
}

size_t traces_count(void) {
    size_t count = 0;
    for (int fd = STDERR_FILENO + 1; fd < MAX_DESCRIPTOR; fd++)
        count += fcntl(fd, F_GETFD) >= 0 && (fixture.info->backend == FALX_BACKEND_CPU ||
                                             is_desk_socket(fd) || leads_to(fd, "falx-signal"));
    return count + count_mappings("*memfd:falx-memory*") + count_mappings("*memfd:falx-signal*") +
           count_mappings("*memfd:stand-in*");
}

size_t traces_settle(size_t most) {
    for (int waited = 0; waited < SETTLE_MS && traces_count() > most; waited += 5) usleep(5000);
    return traces_count();
}

int traces_find_file(const char *name) {
    for (int fd = STDERR_FILENO + 1; fd < MAX_DESCRIPTOR; fd++)
        if (leads_to(fd, name)) return fd;
    return -1;
}
