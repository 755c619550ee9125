/* What the faulty compiler has besides system.c.
 *
 * The compiler answers for memory where the C library hands it out, so as to cover what LLVM and
 * the C library allocate too. So a site that would get ENOMEM is not refused. The allocator runs
 * dry there instead, for all callers. */
#include <errno.h>

#include "compiler/entry.h"
#include "stress/faulty/fault.h"

#define STARVE(type, call, parameters, ...)                               \
    WRAP(type, call, parameters) {                                        \
        return fault_cause == ENOMEM ? NULL : __real_##call(__VA_ARGS__); \
    }

/* clang-format off */
STARVE(void *, __libc_malloc, (size_t a), a)
STARVE(void *, __libc_calloc, (size_t a, size_t b), a, b)
STARVE(void *, __libc_realloc, (void *a, size_t b), a, b)
STARVE(void *, __libc_memalign, (size_t a, size_t b), a, b)
/* clang-format on */

/* The stages are linked in, so that their calls are wrapped too. */
WRAP(const void *, dlsym, (void *module, const char *name)) {
    (void)module, (void)name;
    return &falx_stages;
}
