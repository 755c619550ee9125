/* A writer takes the lock on one byte of the file, overwrites the tail with its events, and adds
 * the tail again. Every process also shares the lock on another byte for as long as it lives, by
 * which a newcomer tells a trace in progress from an old one. */
#include "base/trace_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/blob.h"
#include "base/descriptor.h"
#include "base/sync.h"

enum { WRITING, PRESENT };

static const char head[] =
    "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
    "{\"ph\":\"M\",\"name\":\"version\",\"pid\":0,\"args\":{\"falx\":"
    "\"" FALX_VERSION "\"}}";

/* The tail is padded, so that a full disk still has room for the event that says so. */
enum { TAIL_BYTES = 192 };
static const char closing[] = "\n]}\n";

static struct flock byte_lock(short type, off_t byte) {
    return (struct flock){.l_type = type, .l_start = byte, .l_len = 1};
}

static bool set_lock(int fd, short type, off_t byte) {
    struct flock wanted = byte_lock(type, byte);
    return TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &wanted)) == 0;
}

static bool write_ending(int fd, off_t at, const char *text, size_t bytes, size_t tail_bytes) {
    char tail[TAIL_BYTES + 1];
    snprintf(tail, sizeof tail, "%*s", (int)tail_bytes, closing);
    return lseek(fd, at, SEEK_SET) == at && write_all(fd, text, bytes) &&
           write_all(fd, tail, tail_bytes);
}

/* Leaves the file as long as it was, with errno's text where the tail's padding would be. */
static void write_notice(int fd, off_t at) {
    char notice[TAIL_BYTES - sizeof closing];
    size_t bytes =
        (size_t)snprintf(notice, sizeof notice,
                         ",\n{\"ph\":\"i\",\"s\":\"p\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRIu64
                         ",\"name\":\"trace cut short: %.64s\"}",
                         getpid(), getpid(), clock_now() / MICROSECOND, strerrordesc_np(errno));
    if (ftruncate(fd, at + TAIL_BYTES) == 0)
        write_ending(fd, at, notice, bytes, TAIL_BYTES - bytes);
}

/* False if the application has closed the descriptor, which may since name a file of its own. */
static bool examine(const trace_file *file, struct stat *status) {
    return fstat(file->fd, status) == 0 && status->st_dev == file->device &&
           status->st_ino == file->inode;
}

/* Where the padding begins, or -1 if the file has no such tail: then it has been cut short, or
 * changed by another program. */
static off_t find_tail(const trace_file *file) {
    struct stat status;
    char first = 0;
    off_t at = examine(file, &status) ? status.st_size - TAIL_BYTES : -1;
    return at > 0 && pread(file->fd, &first, 1, at) == 1 && first == ' ' ? at : -1;
}

bool trace_file_add(const trace_file *file, const char *events, size_t bytes) {
    if (!examine(file, &(struct stat){0}) || !set_lock(file->fd, F_WRLCK, WRITING)) return false;
    off_t at = find_tail(file);
    bool ok = at >= 0 && write_ending(file->fd, at, events, bytes, TAIL_BYTES);
    if (!ok && at >= 0) write_notice(file->fd, at);
    set_lock(file->fd, F_UNLCK, WRITING);
    return ok;
}

void trace_file_close(const trace_file *file) {
    if (examine(file, &(struct stat){0})) close(file->fd);
}

static bool join(int fd) {
    struct flock other = byte_lock(F_WRLCK, PRESENT);
    return set_lock(fd, F_WRLCK, WRITING) && fcntl(fd, F_OFD_GETLK, &other) == 0 &&
           (other.l_type != F_UNLCK ||
            (ftruncate(fd, 0) == 0 && write_ending(fd, 0, head, sizeof head - 1, TAIL_BYTES))) &&
           set_lock(fd, F_RDLCK, PRESENT) && set_lock(fd, F_UNLCK, WRITING);
}

bool trace_file_open(trace_file *file, const char *name, falx_error **err) {
    char path[PATH_MAX + 1]; /* so that a name which is cut off is still too long */
    const char *mark = strstr(name, "%p");
    if (mark) snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - name), name, getpid(), mark + 2);
    else snprintf(path, sizeof path, "%s", name);

    struct stat status;
    int fd = BEYOND_STREAMS(open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
    bool opened = fd >= 0 && fstat(fd, &status) == 0;
    if (opened && !S_ISREG(status.st_mode)) {
        error_format(err, FALX_INVALID, "FALX_TRACE: %s is not a regular file", path);
    } else if (opened && join(fd)) {
        *file = (trace_file){fd, status.st_dev, status.st_ino};
        return true;
    } else {
        (void)fail_errno(err, FALX_RUNTIME, "FALX_TRACE: cannot write %s", path);
    }
    if (fd >= 0) close(fd);
    return false;
}
