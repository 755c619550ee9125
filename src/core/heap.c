/* A slab is one driver allocation, cut into equal blocks; a large block has a slab to itself.
 * Records are kept apart from the memory, which the host may be unable to touch.
 *
 * A heap lists, by size class, its slabs that have a free block. A slab with no block in use is
 * also on one idle list, oldest first, from which it goes back to the driver. A free never calls
 * the driver: when much memory is idle or waiting for commands, a janitor looks after it.
 */
#include "core/heap.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/util.h"
#include "core/address_map.h"
#include "core/crew.h"
#include "core/lease.h"
#include "core/reclaim.h"

#define SMALLEST_BLOCK ((size_t)64) /* a cache line, so that neighbours do not share one */
#define WIDEST_TYPE ((size_t)128)   /* double16 */
#define LARGEST_SHARED_BLOCK (256 * KIB)
#define SLAB_BYTES (2 * MIB)     /* a huge page, and what CUDA rounds to */
#define SLAB_BLOCKS 256          /* small classes take less than SLAB_BYTES at a time */
#define IDLE_KEPT (64 * MIB)     /* stays in the pool for good */
#define IDLE_GROWING (512 * MIB) /* stays while the pool asks the driver for more */
#define JANITOR_PERIOD (20 * MILLISECOND)
#define JANITOR_PATIENCE 50 /* periods for which an idle slab may wait to be used again */

enum { KIND_COUNT = FALX_MEMORY_SHARED + 1, CLASS_STEPS = 4, CLASS_COUNT = 64 * CLASS_STEPS };

typedef struct slab slab;

typedef struct block {
    deferred link; /* on its slab's free list, or waiting for commands */
    slab *slab;
    _Atomic size_t bytes; /* as asked for; zero unless allocated */
    tenure holder;
} block;

struct slab {
    heap *heap;
    void *allocation; /* as the driver gave it */
    size_t allocation_bytes;
    char *start;
    size_t bytes;
    size_t block_bytes;
    uint32_t size_class;
    uint32_t capacity;
    uint32_t carved; /* blocks beyond these have never been used */
    uint32_t used;
    deferred *free;
    uint64_t idle_since;
    loan *loan;
    job repayment;
    LIST_ENTRY(slab) in_class;
    TAILQ_ENTRY(slab) in_idle;
    block blocks[];
};

struct heap {
    place *place;
    falx_memory_kind kind;
    bool keeps_apart; /* each block has a slab to itself */
    LIST_HEAD(slabs, slab) classes[CLASS_COUNT];
};

static lock guard;    /* of all heaps, slabs and the variables below */
static lock trimming; /* held while slabs go back, so that their places stay open */
static TAILQ_HEAD(, slab) idle = TAILQ_HEAD_INITIALIZER(idle);
static size_t idle_bytes;
static size_t waiting_bytes;
static uint64_t period; /* the janitor's clock */
static bool janitor_busy;
static atomic_uint repaying; /* loans that are on their way back */

/* ---- Slabs ----------------------------------------------------------------------------------- */

/* Four classes to each doubling. Rounds `bytes` up if blocks of that class share slabs. */
static uint32_t classify(size_t *bytes) {
    uint32_t log = 63 - (uint32_t)__builtin_clzl(*bytes - 1);
    size_t step = ((size_t)1 << log) / CLASS_STEPS;
    uint32_t size_class = log * CLASS_STEPS + (uint32_t)((*bytes - 1) >> (log - 2)) % CLASS_STEPS;
    if (*bytes <= LARGEST_SHARED_BLOCK) *bytes = align_up(*bytes, step);
    else *bytes = align_up(*bytes, *bytes > 8 * SLAB_BYTES ? SLAB_BYTES : GRANULE);
    return size_class;
}

static char *block_start(const slab *s, size_t index) {
    return (char *)((uintptr_t)s->start + index * s->block_bytes);
}

/* Sizes are rounded up, and a granule more is asked for if the driver aligns them less. */
uint64_t heap_largest(uint64_t limit) {
    return limit > GRANULE ? (limit - GRANULE) / SLAB_BYTES * SLAB_BYTES : 0;
}

static void slab_destroy(slab *s) {
    const place *p = s->heap->place;
    if (s->allocation)
        p->backend->devices->deallocate(p->native, s->heap->kind, s->allocation,
                                        s->allocation_bytes);
    free(s);
}

static bool slab_allocate(slab *s, size_t alignment, falx_error **err) {
    const place *p = s->heap->place;
    const device_ops *ops = p->backend->devices;
    s->allocation_bytes = s->bytes;
    s->allocation = ops->allocate(p->native, s->heap->kind, s->bytes, alignment, err);
    if ((uintptr_t)s->allocation % alignment) {
        ops->deallocate(p->native, s->heap->kind, s->allocation, s->bytes);
        s->allocation_bytes += alignment;
        s->allocation = ops->allocate(p->native, s->heap->kind, s->allocation_bytes, 1, err);
    }
    s->start = (char *)align_up((uintptr_t)s->allocation, alignment);
    return s->allocation != NULL;
}

static slab *slab_create(heap *h, uint32_t size_class, size_t block_bytes, size_t alignment,
                         falx_error **err) {
    size_t bytes = block_bytes;
    if (block_bytes <= LARGEST_SHARED_BLOCK && !h->keeps_apart)
        bytes = align_up(MIN(SLAB_BLOCKS * block_bytes, SLAB_BYTES), GRANULE);
    size_t capacity = bytes / block_bytes;
    slab *s = calloc(1, sizeof *s + capacity * sizeof(block));
    if (!s) return fail_memory(err), NULL;
    *s = (slab){.heap = h,
                .bytes = bytes,
                .block_bytes = block_bytes,
                .size_class = size_class,
                .capacity = (uint32_t)capacity};
    if (slab_allocate(s, MAX(alignment, GRANULE), err) && address_map_set(s->start, bytes, s, err))
        return s;
    slab_destroy(s);
    return NULL;
}

/* The functions from here to the next heading need the lock. */

static void begin_idling(slab *s) {
    TAILQ_INSERT_TAIL(&idle, s, in_idle);
    idle_bytes += s->bytes;
    s->idle_since = period;
}

static void end_idling(slab *s) {
    TAILQ_REMOVE(&idle, s, in_idle);
    idle_bytes -= s->bytes;
}

/* A CPU's last vector may reach past an array with lanes that are masked off. If the page there has
 * never been touched, that costs as much as a small launch does, each time. */
static block *carve(slab *s) {
    block *b = &s->blocks[s->carved++];
    if (s->carved < s->capacity && s->heap->place->backend->executor)
        (void)*(volatile char *)block_start(s, s->carved);
    return b;
}

static void *take_block(slab *s, size_t bytes, tenure holder) {
    block *b = s->free ? CONTAINER_OF(s->free, block, link) : carve(s);
    s->free = b->link.next;
    b->slab = s;
    b->holder = holder;
    atomic_store_explicit(&b->bytes, bytes, memory_order_relaxed);
    if (s->used++ == 0) end_idling(s);
    if (s->used == s->capacity) LIST_REMOVE(s, in_class);
    return block_start(s, (size_t)(b - s->blocks));
}

static void return_block(block *b) {
    slab *s = b->slab;
    b->link.next = s->free;
    s->free = &b->link;
    if (s->used == s->capacity) LIST_INSERT_HEAD(&s->heap->classes[s->size_class], s, in_class);
    if (--s->used == 0) begin_idling(s);
}

/* ---- Giving memory back to the driver -------------------------------------------------------- */

static void begin_trimming(void) {
    lock_acquire(&trimming);
    lock_acquire(&guard);
}

/* For an idle slab. */
static void doom(slab *s, struct slabs *doomed) {
    end_idling(s);
    LIST_REMOVE(s, in_class);
    LIST_INSERT_HEAD(doomed, s, in_class);
    address_map_set(s->start, s->bytes, NULL, NULL);
}

static void end_trimming(const struct slabs *doomed) {
    lock_release(&guard);
    for (slab *s = LIST_FIRST(doomed), *next; s; s = next) {
        next = LIST_NEXT(s, in_class);
        slab_destroy(s);
    }
    lock_release(&trimming);
}

/* Destroys slabs that were idle before a period, down to `keep` bytes. */
static void trim(size_t keep, uint64_t before) {
    struct slabs doomed = {0};
    begin_trimming();
    for (slab *s; idle_bytes > keep && (s = TAILQ_FIRST(&idle))->idle_since < before;)
        doom(s, &doomed);
    end_trimming(&doomed);
}

static bool is_cluttered(void) { return idle_bytes > IDLE_KEPT || waiting_bytes > IDLE_KEPT; }

static void tidy(job *j, crew *on) {
    (void)j, (void)on;
    for (bool busy = true; busy;) {
        thread_sleep(JANITOR_PERIOD);
        reclaim_collect();
        trim(IDLE_GROWING, UINT64_MAX);
        if (period >= JANITOR_PATIENCE) trim(IDLE_KEPT, period - JANITOR_PATIENCE);
        lock_acquire(&guard);
        period++;
        busy = janitor_busy = is_cluttered();
        lock_release(&guard);
    }
}

static void count_waiting(ptrdiff_t bytes) {
    static job janitor = {.run = tidy};
    waiting_bytes += (size_t)bytes;
    if (!janitor_busy && is_cluttered()) janitor_busy = crew_post(&service_crew, &janitor, NULL);
}

void heap_note_waiting(ptrdiff_t bytes) {
    lock_acquire(&guard);
    count_waiting(bytes);
    lock_release(&guard);
}

static void repay(job *repayment, crew *on) {
    (void)on;
    slab *s = CONTAINER_OF(repayment, slab, repayment);
    falx_context *context = s->heap->place->context;
    s->loan->release(s->loan);
    repaying--;
    free(s);
    context_drop(context);
}

/* Needs the lock, and releases it. */
static void dispose_of(block *b, size_t waited_bytes) {
    slab *s = b->slab;
    falx_context *context = s->heap->place->context;
    bool borrowed = s->loan != NULL;
    if (borrowed) repaying++;
    /* While a loan waited for commands, a driver may have lent the same address again. */
    if (!borrowed) return_block(b);
    else if (address_map_get(s->start) == s) address_map_set(s->start, s->bytes, NULL, NULL);
    count_waiting(-(ptrdiff_t)waited_bytes);
    lock_release(&guard);
    if (!borrowed) context_drop(context);
    else if (!crew_post(&service_crew, &s->repayment, NULL)) repay(&s->repayment, NULL);
}

static void release_block(deferred *link) {
    block *b = CONTAINER_OF(link, block, link);
    lock_acquire(&guard);
    dispose_of(b, b->slab->block_bytes);
}

/* ---- Heaps ----------------------------------------------------------------------------------- */

heap *heaps_create(place *p, falx_error **err) {
    heap *heaps = calloc(KIND_COUNT, sizeof *heaps);
    if (!heaps) return fail_memory(err), NULL;
    const device_ops *ops = p->backend->devices;
    for (falx_memory_kind kind = 0; kind < KIND_COUNT; kind++) {
        heaps[kind].keeps_apart = ops->keeps_apart && ops->keeps_apart(p->native, kind);
        heaps[kind].place = p;
        heaps[kind].kind = kind;
    }
    return heaps;
}

/* Every slab is idle, since a block in use holds its context. */
void heaps_destroy(heap *heaps) {
    if (!heaps) return;
    struct slabs doomed = {0};
    begin_trimming();
    for (heap *h = heaps; h < heaps + KIND_COUNT; h++)
        for (struct slabs *list = h->classes; list < h->classes + CLASS_COUNT; list++)
            while (!LIST_EMPTY(list)) doom(LIST_FIRST(list), &doomed);
    end_trimming(&doomed);
    free(heaps);
}

static void hold_context(falx_context *context, tenure holder) {
    object_retain(context, OBJECT_CONTEXT);
    if (holder == TENURE_APPLICATION) lease_extend(NULL, context);
}

typedef struct request {
    heap *heap;
    size_t bytes;
    tenure holder;
    size_t block_bytes;
    size_t alignment;
    uint32_t size_class;
} request;

static void *reuse(const request *r) {
    lock_acquire(&guard);
    slab *s = LIST_FIRST(&r->heap->classes[r->size_class]);
    while (s && (s->block_bytes < r->block_bytes || ((uintptr_t)s->start & (r->alignment - 1))))
        s = LIST_NEXT(s, in_class);
    void *memory = s ? take_block(s, r->bytes, r->holder) : NULL;
    lock_release(&guard);
    return memory;
}

static void *grow(const request *r, falx_error **err) {
    slab *s = slab_create(r->heap, r->size_class, r->block_bytes, r->alignment, err);
    if (!s) return NULL;
    lock_acquire(&guard);
    LIST_INSERT_HEAD(&r->heap->classes[r->size_class], s, in_class);
    begin_idling(s);
    void *memory = take_block(s, r->bytes, r->holder);
    lock_release(&guard);
    return memory;
}

void heap_squeeze(void) {
    reclaim_settle();
    while (repaying) thread_sleep(MILLISECOND);
    trim(0, UINT64_MAX);
}

/* Each attempt costs more than the one before. */
static void *find_room(const request *r, falx_error **err) {
    reclaim_collect();
    void *memory = reuse(r);
    if (memory || (memory = grow(r, NULL))) return memory;
    reclaim_settle();
    if ((memory = reuse(r))) return memory;
    heap_squeeze();
    return grow(r, err);
}

void *heap_alloc(place *p, falx_memory_kind kind, size_t bytes, size_t alignment, tenure holder,
                 falx_error **err) {
    /* A block is aligned as its size is, so round the size. Past a granule it gets its own slab. */
    request r = {&p->heaps[kind], bytes, holder};
    r.alignment = MAX(alignment, bytes <= SMALLEST_BLOCK ? SMALLEST_BLOCK : WIDEST_TYPE);
    if (r.heap->keeps_apart) r.alignment = MAX(r.alignment, GRANULE);
    r.block_bytes = r.alignment <= GRANULE ? align_up(bytes, r.alignment)
                                           : MAX(bytes, LARGEST_SHARED_BLOCK + 1);
    r.size_class = classify(&r.block_bytes);
    void *memory = reuse(&r);
    if (!memory) memory = find_room(&r, err);
    if (memory) hold_context(p->context, holder);
    return memory;
}

bool heap_borrow(place *p, void *start, size_t bytes, tenure holder, loan *terms,
                 falx_error **err) {
    slab *s = malloc(sizeof *s + sizeof(block));
    if (!s) return fail_memory(err);
    size_t span = align_up(bytes, GRANULE);
    *s = (slab){.heap = &p->heaps[FALX_MEMORY_DEVICE],
                .start = start,
                .bytes = span,
                .block_bytes = span,
                .capacity = 1,
                .loan = terms,
                .repayment = {.run = repay}};
    s->blocks[0] = (block){.slab = s, .bytes = bytes, .holder = holder};
    lock_acquire(&guard);
    bool mapped = address_map_set(start, span, s, err);
    lock_release(&guard);
    if (!mapped) return free(s), false;
    hold_context(p->context, holder);
    return true;
}

/* False for an address that is not the pool's. *b is null in the slack at a slab's end. */
static bool locate(const void *address, block **b, allocation *found) {
    slab *s = address_map_get(address);
    size_t offset = s ? (uintptr_t)address - (uintptr_t)s->start : 0;
    if (!s || offset >= s->bytes) return false;
    size_t index = offset / s->block_bytes;
    *b = index < s->capacity ? &s->blocks[index] : NULL;
    size_t bytes = *b ? atomic_load_explicit(&(*b)->bytes, memory_order_relaxed) : 0;
    *found = (allocation){block_start(s, index), bytes, s->heap->kind, s->heap->place, s->loan};
    return true;
}

bool heap_peek(const void *address, allocation *found) {
    block *b;
    return locate(address, &b, found);
}

bool heap_find(const void *address, allocation *found) {
    lock_acquire(&guard);
    bool pooled = heap_peek(address, found);
    lock_release(&guard);
    return pooled;
}

bool heap_free(void *pointer, tenure holder, bool in_use, falx_error **err) {
    block *b = NULL;
    allocation a = {0};
    const char *fault = NULL;
    lock_acquire(&guard);
    if (!locate(pointer, &b, &a) || !b) fault = "it is not an allocation of falx's";
    else if (!a.bytes) fault = "it is already free";
    else if (b->holder != holder) fault = "it belongs to a buffer, a graph or another process";
    else if (a.start != pointer) fault = "it points into an allocation, not to its start";
    else if (a.loan && a.loan->surrender) fault = a.loan->surrender(a.loan);
    if (fault) {
        lock_release(&guard);
        return fail(err, FALX_INVALID, "free of %p: %s", pointer, fault);
    }

    atomic_store_explicit(&b->bytes, 0, memory_order_relaxed);
    falx_context *context = a.place->context;
    bool leased = holder == TENURE_APPLICATION && context->header.kept;
    if (leased) object_retain(context, OBJECT_CONTEXT);
    if (in_use && !reclaim_is_quiet()) {
        count_waiting((ptrdiff_t)b->slab->block_bytes);
        lock_release(&guard);
        b->link.release = release_block;
        reclaim_later(&b->link);
    } else {
        dispose_of(b, 0);
    }
    if (leased) falx_context_release(context);
    return true;
}
