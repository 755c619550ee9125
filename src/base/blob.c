#include "base/blob.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/util.h"

bool blob_copy(blob *copy, const void *data, size_t bytes, falx_error **err) {
    *copy = (blob){malloc(bytes + 1), bytes};
    if (!copy->data) return fail_memory(err);
    if (bytes) memcpy(copy->data, data, bytes);
    copy->data[bytes] = '\0';
    return true;
}

void blob_free(blob *b) {
    free(b->data);
    *b = (blob){0};
}

static bool give_up(blob *b, int cause) {
    blob_free(b);
    errno = cause;
    return false;
}

bool blob_read(blob *b, int fd, size_t limit) {
    *b = (blob){0};
    struct stat status;
    if (fstat(fd, &status)) return false;
    if ((size_t)status.st_size > limit) return give_up(b, EFBIG);

    /* The size is only a first guess: pipes have none, and files grow. */
    for (size_t capacity = 0;;) {
        if (b->bytes == capacity) {
            capacity = capacity ? capacity + 1 + MIN(capacity, limit - capacity)
                                : (size_t)status.st_size + KIB;
            char *grown = realloc(b->data, capacity);
            if (!grown) return give_up(b, ENOMEM);
            b->data = grown;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, b->data + b->bytes, capacity - b->bytes));
        if (got < 0) return give_up(b, errno);
        if (got == 0) return b->data[b->bytes] = '\0', true;
        b->bytes += (size_t)got;
        if (b->bytes > limit) return give_up(b, EFBIG);
    }
}

bool blob_read_path(blob *b, const char *path, size_t limit) {
    *b = (blob){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    bool ok = blob_read(b, fd, limit);
    int cause = errno;
    close(fd);
    errno = cause;
    return ok;
}

uint64_t file_size_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool write_all(int fd, const void *data, size_t bytes) {
    /* Pipes and sockets have no position, and no limit. */
    uint64_t limit = file_size_limit();
    off_t position = limit == RLIM_INFINITY ? -1 : lseek(fd, 0, SEEK_CUR);
    if (position >= 0 && (uint64_t)position + bytes > limit) {
        errno = EFBIG;
        return false;
    }
    for (size_t done = 0; done < bytes;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, bytes - done));
        if (put < 0) return false;
        done += (size_t)put;
    }
    return true;
}

bool blob_write_path(const blob *b, const char *path) {
    int fd = descriptor_lift(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (fd < 0) return false;
    int cause = write_all(fd, b->data, b->bytes) ? 0 : errno;
    if (close(fd) && !cause) cause = errno;
    struct stat part;
    if (cause && stat(path, &part) == 0 && S_ISREG(part.st_mode)) unlink(path);
    errno = cause;
    return !cause;
}

int memory_file(const char *name, const void *data, size_t bytes, falx_error **err) {
    int fd = BEYOND_STREAMS(descriptor_memory(name, 0));
    if (fd >= 0 && write_all(fd, data, bytes) && lseek(fd, 0, SEEK_SET) == 0) return fd;
    (void)fail_errno(err, FALX_RUNTIME, "cannot make a file in memory");
    if (fd >= 0) close(fd);
    return -1;
}
