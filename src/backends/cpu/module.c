/* Code for the CPU is a shared object. It is loaded from a file in memory, so nothing that happens
 * to the cache can touch it, and each load has variables of its own. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "backends/cpu/cpu.h"
#include "base/blob.h"
#include "base/library.h"

enum { PATH_BYTES = 192 };

/* Counts loads and unloads. That also shows ThreadSanitizer, which does not see the loader's lock,
 * that one module's memory is done with before the next gets its address. */
static atomic_uint_fast64_t turns;

/* dlopen takes a path that it has seen before for the same object, and descriptors are reused. So
 * each path spells a serial number in binary, with "./" and "/". It names the process by number,
 * as a debugger would take /proc/self for its own. And it goes by way of a descriptor of the
 * folder, so that it leads nowhere afterwards: a symbolizer that found a pipe there would wait for
 * ever. */
static void unique_path(char path[PATH_BYTES], int folder, int fd) {
    char process[16] = "";
    if (readlink("/proc/self", process, sizeof process - 1) < 0) strcpy(process, "self");
    char *end = path + snprintf(path, PATH_BYTES, "/proc/%s/fd/%d/", process, folder);
    for (uint64_t serial = ++turns; serial; serial >>= 1)
        end = stpcpy(end, serial & 1 ? "./" : "/");
    snprintf(end, (size_t)(path + PATH_BYTES - end), "%d", fd);
}

/* perf names code by the file that it was mapped from, and reads that when the process may be gone.
 * It sets this variable for the programs that it starts. */
static bool is_profiled(void) {
    const char *wish = secure_getenv("FALX_PERF");
    return wish ? strcmp(wish, "1") == 0 : secure_getenv("PERF_BUILDID_DIR") != NULL;
}

/* A new file that only this user can open, and that is left behind. Loading goes by its descriptor,
 * so what others do in the folder does not matter. -1 if code cannot be run from there. */
static int lasting_file(const code_span *code) {
    const char *folder = secure_getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/falx-kernels-XXXXXX.so", folder && *folder ? folder : "/tmp");
    int fd = mkostemps(path, (int)strlen(".so"), O_CLOEXEC);
    struct statvfs mount;
    if (fd < 0 || (fstatvfs(fd, &mount) == 0 && !(mount.f_flag & ST_NOEXEC) &&
                   write_all(fd, code->data, code->bytes)))
        return fd;
    unlink(path);
    close(fd);
    return -1;
}

static native_module *load(native_context *context, const code_span *pieces, size_t count,
                           falx_error **err) {
    (void)context;
    (void)count; /* only a vendor's code comes in several pieces */
    int fd = is_profiled() ? lasting_file(pieces) : -1;
    if (fd < 0) fd = memory_file("falx-kernels", pieces->data, pieces->bytes, err);
    if (fd < 0) return NULL;
    char path[PATH_BYTES];
    int folder = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) (void)fail_errno(err, FALX_RUNTIME, "cannot open /proc/self/fd");
    unique_path(path, folder, fd);
    void *library =
        folder < 0 ? NULL : library_open(path, FALX_RUNTIME, "cannot load the compiled code", err);
    if (folder >= 0) close(folder);
    close(fd);
    turns++;
    uint64_t *cache_bytes = library ? dlsym(library, CPU_CACHE_SYMBOL) : NULL;
    if (cache_bytes) *cache_bytes = host_cache_bytes();
    return library;
}

static void unload(native_module *module) {
    turns++;
    library_close(module);
}

static void *find(native_module *module, const char *symbol, falx_error **err) {
    void *address = dlsym(module, symbol);
    if (!address) error_format(err, FALX_NOT_FOUND, "the compiled code lacks \"%s\"", symbol);
    return address;
}

static bool bind(native_module *module, function *entry, falx_error **err) {
    entry->native = find(module, entry->facts.symbol, err);
    entry->max_group_size = MAX_GROUP_SIZE;
    return entry->native != NULL;
}

/* Sizes are needed only for a vendor's code: the compiler reports those of its own. */
static void *variable(native_module *module, const char *symbol, size_t *bytes, falx_error **err) {
    *bytes = 0;
    return find(module, symbol, err);
}

const module_ops cpu_modules = {.load = load, .unload = unload, .bind = bind, .variable = variable};
