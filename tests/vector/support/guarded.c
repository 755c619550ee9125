#include "guarded.h"

#include <sys/mman.h>

#include "support/harness.h"

/* Wide enough that no vector reaches across it. */
enum { GUARD = 1 << 16, PAGE = 4096 };

static size_t whole_pages(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

void *guarded_alloc(size_t bytes) {
    size_t usable = whole_pages(bytes);
    char *all = mmap(NULL, usable + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(all != MAP_FAILED);
    assert_int_equal(mprotect(all + GUARD, usable, PROT_READ | PROT_WRITE), 0);
    return all + GUARD + usable - bytes;
}

void guarded_free(void *memory, size_t bytes) {
    size_t usable = whole_pages(bytes);
    assert_int_equal(munmap((char *)memory + bytes - usable - GUARD, usable + 2 * GUARD), 0);
}
