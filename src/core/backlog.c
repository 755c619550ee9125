#include "core/backlog.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/util.h"

#define PAGE_BYTES (2 * MIB)

/* What was taken is counted when the page is closed, so only then can this reach zero. */
typedef struct backlog_page {
    atomic_long outstanding;
} backlog_page;

static void count(backlog_page *page, long change) {
    if ((page->outstanding += change) == 0) free(page);
}

void backlog_close(backlog *b) {
    if (b->page) count(b->page, (long)b->taken);
    *b = (backlog){0};
}

void *backlog_take(backlog *b, size_t bytes) {
    if (!b->page || b->used_bytes + bytes > PAGE_BYTES) {
        backlog_close(b);
        if (!(b->page = aligned_alloc(PAGE_BYTES, PAGE_BYTES))) return NULL;
        madvise(b->page, PAGE_BYTES, MADV_HUGEPAGE);
        atomic_init(&b->page->outstanding, 0);
        b->used_bytes = CACHE_LINE;
    }
    void *memory = (char *)b->page + b->used_bytes;
    b->used_bytes += align_up(bytes, _Alignof(max_align_t));
    b->taken++;
    return memory;
}

void backlog_give_back(void *memory) {
    count((backlog_page *)((uintptr_t)memory & ~(uintptr_t)(PAGE_BYTES - 1)), -1);
}
