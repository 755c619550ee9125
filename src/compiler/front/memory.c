/* The compiler ends with a clear message when memory runs out, whoever asked for it. No check in
 * falx's own code could do that: LLVM and stb_ds crash, and the C library's streams in memory drop
 * what they have no room for without telling, which would put truncated code in the cache. So these
 * take the place of the C library's allocator in the whole process. A sanitizer has its own. */
#include <stdlib.h>

#include "compiler/front/front.h"

#ifndef FALX_SANITIZED

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

static void *granted(void *memory) {
    if (!memory) front_out_of_memory();
    return memory;
}

#pragma GCC visibility push(default)

void *malloc(size_t bytes) { return granted(__libc_malloc(bytes)); }

void *calloc(size_t count, size_t size) { return granted(__libc_calloc(count, size)); }

void *realloc(void *memory, size_t bytes) {
    void *moved = __libc_realloc(memory, bytes);
    return bytes ? granted(moved) : moved;
}

void *aligned_alloc(size_t alignment, size_t bytes) {
    return granted(__libc_memalign(alignment, bytes));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
