#include "base/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/blob.h"

enum { SIZE_SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

int shared_file_create(const char *name, size_t bytes, falx_error **err) {
    if (bytes > file_size_limit()) {
        error_format(err, FALX_NO_MEMORY, "shared memory is a file, and files may have %zu bytes",
                     (size_t)file_size_limit());
        return -1;
    }
    int fd = UNINHERITED(descriptor_memory(name, MFD_ALLOW_SEALING));
    /* A descriptor that is received may have a closed stream's number for a moment. All copies
     * share this position, where the seal makes a stray write fail. */
    if (fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 && lseek(fd, 0, SEEK_END) >= 0 &&
        fcntl(fd, F_ADD_SEALS, SIZE_SEALS) == 0)
        return fd;
    (void)fail_errno(err, FALX_RUNTIME, "cannot make a file to share");
    descriptor_close(fd);
    return -1;
}

void *shared_file_map(int fd, void *at, size_t bytes, falx_error **err) {
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if ((seals < 0 && errno != EINVAL) || fstat(fd, &status) != 0)
        return fail_errno(err, FALX_RUNTIME, "cannot examine the shared file"), NULL;
    if (seals < 0 || (seals & SIZE_SEALS) != SIZE_SEALS || (size_t)status.st_size != bytes)
        return fail(err, FALX_INVALID, "the shared file is not sealed at %zu bytes", bytes), NULL;

    descriptors_begin(); /* holds forks back */
    void *memory =
        mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), fd, 0);
    bool ok = memory != MAP_FAILED && madvise(memory, bytes, MADV_DONTFORK) == 0;
    if (!ok && memory != MAP_FAILED && !at) munmap(memory, bytes);
    descriptors_end(0);
    return ok ? memory
              : (fail_errno(err, FALX_NO_MEMORY, "cannot map %zu shared bytes", bytes), NULL);
}
