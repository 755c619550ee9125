/* A region is shareable memory that this process allocated, or has mapped. Either is lent to the
 * heap, which makes it device memory like any other and keeps it until its commands have finished.
 *
 * Opening what is mapped already only adds an opening to its region, so one allocation has one
 * address in a place. Where the back end `borrows`, that goes for the process's own regions too.
 * The heap may not free a region that has openings.
 *
 * Locks are taken in this order: `mapping`, the heap's, `guard`, the desk's.
 */
#include "core/ipc/memory.h"

#include <stdlib.h>

#include "base/shared_file.h"
#include "base/util.h"
#include "core/address_map.h"
#include "core/heap.h"
#include "core/ipc/desk.h"

typedef struct opening {
    void *pointer;
    struct opening *next;
} opening;

typedef struct region {
    loan loan;
    asset asset;
    place *place;
    bool own;
    char *base;     /* of the driver's allocation */
    int connection; /* while it is open, the exporter keeps the allocation */
    opening *openings;
    LIST_ENTRY(region) in_use;
} region;

static lock mapping; /* held from the search for a region until it is lent, or freed */
static lock guard;   /* of the list and all openings */
static LIST_HEAD(, region) regions;

static char *start_of(const region *r) { return r->base + r->asset.terms.skip; }

static const share_ops *ops_of(const place *p, falx_error **err) {
    if (p->device->info.features & FALX_FEATURE_IPC_MEMORY) return p->backend->share;
    return fail(err, FALX_UNSUPPORTED, "%s cannot share memory with other processes",
                p->device->id),
           NULL;
}

/* ---- Regions --------------------------------------------------------------------------------- */

static void destroy(region *r) {
    const share_ops *ops = r->place->backend->share;
    if (r->base)
        (r->own ? ops->destroy : ops->unmap)(r->place->native, r->base, r->asset.terms.span);
    descriptor_close(r->asset.terms.key.descriptor);
    descriptor_close(r->connection);
    context_drop(r->place->context);
    free(r);
}

static void dispose(job *disposal, crew *on) {
    (void)on;
    destroy(CONTAINER_OF(disposal, region, asset.disposal));
}

static void release(loan *l) {
    region *r = CONTAINER_OF(l, region, loan);
    if (--r->asset.holders == 0) destroy(r);
}

static const char *surrender(loan *l) {
    region *r = CONTAINER_OF(l, region, loan);
    lock_acquire(&guard);
    bool open = r->openings != NULL;
    if (!open) LIST_REMOVE(r, in_use);
    lock_release(&guard);
    if (open) return "it was opened from a handle, and must be closed";
    desk_withdraw_all(&r->asset);
    return NULL;
}

static region *region_new(place *p, bool own, falx_error **err) {
    region *r = malloc(sizeof *r);
    if (!r) return fail_memory(err), NULL;
    *r = (region){
        .loan = {release, surrender},
        .asset = {ASSET_MEMORY,
                  p->device->info.backend,
                  {.key.descriptor = -1},
                  .holders = 1,
                  .disposal = {dispose}},
        .place = p,
        .own = own,
        .connection = -1,
    };
    object_retain(p->context, OBJECT_CONTEXT);
    return r;
}

static bool is_aligned(const region *r, falx_error **err) {
    return (uintptr_t)start_of(r) % GRANULE == 0 ||
           fail(err, FALX_RUNTIME, "the driver gave the unaligned address %p", (void *)r->base);
}

/* Destroys the region on failure, or if it got no memory. */
static bool lend(region *r, falx_error **err) {
    if (!r->base || !is_aligned(r, err) ||
        !heap_borrow(r->place, start_of(r), r->asset.terms.bytes, TENURE_APPLICATION, &r->loan,
                     err)) {
        destroy(r);
        return false;
    }
    lock_acquire(&guard);
    LIST_INSERT_HEAD(&regions, r, in_use);
    lock_release(&guard);
    return true;
}

static region *region_at(const void *pointer, allocation *a) {
    bool within = heap_find(pointer, a) && (size_t)((const char *)pointer - a->start) < a->bytes;
    return within && a->loan && a->loan->release == release ? CONTAINER_OF(a->loan, region, loan)
                                                            : NULL;
}

/* ---- Exporting ------------------------------------------------------------------------------- */

static void *create(const region *r, terms *t, falx_error **err) {
    descriptor_close(t->key.descriptor);
    t->key.descriptor = -1;
    return r->place->backend->share->create(r->place->native, t->span, &t->key, err);
}

void *shareable_alloc(place *p, falx_memory_kind kind, size_t bytes, size_t alignment,
                      falx_error **err) {
    const share_ops *ops = ops_of(p, err);
    if (!ops) return NULL;
    if (kind != FALX_MEMORY_DEVICE)
        return fail(err, FALX_INVALID, "only device memory can be shareable"), NULL;
    region *r = region_new(p, true, err);
    if (!r) return NULL;

    terms *t = &r->asset.terms;
    alignment = MAX(alignment, ops->granularity);
    t->bytes = bytes;
    t->span = align_up(bytes, ops->granularity) + alignment - ops->granularity;
    if (token_make(&t->identity, err) && !(r->base = create(r, t, NULL))) {
        heap_squeeze();
        r->base = create(r, t, err);
    }
    if (alignment > ops->granularity) t->skip = -(uintptr_t)r->base % alignment;
    return lend(r, err) ? start_of(r) : NULL;
}

bool falx_ipc_export(const void *pointer, falx_ipc_handle *handle, falx_error **err) {
    if (!call_allowed(err)) return false;
    allocation a = {0};
    region *r = region_at(pointer, &a);
    if (r && r->own &&
        desk_offer(&r->asset, (uint64_t)((const char *)pointer - a.start), handle, err))
        return true;
    if (r && !r->own) error_format(err, FALX_INVALID, "it was opened from a handle");
    else if (!r && (!a.place || ops_of(a.place, err)))
        error_format(err, FALX_INVALID, "it is not memory allocated with FALX_ALLOC_SHAREABLE");
    return fail_while(err, "export of %p", pointer);
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* Adds the opening to a region that has this memory, if any. It cannot be another place's. */
static bool reopen(const place *p, const terms *t, opening *o, falx_error **err) {
    bool borrows = p->backend->share->borrows;
    lock_acquire(&guard);
    region *r = LIST_FIRST(&regions);
    while (r && (memcmp(&r->asset.terms.identity, &t->identity, sizeof(token)) != 0 ||
                 (!borrows && (r->own || r->place != p))))
        r = LIST_NEXT(r, in_use);
    bool elsewhere = r && r->place != p;
    if (r && !elsewhere) {
        *o = (opening){start_of(r) + t->offset, r->openings};
        r->openings = o;
    }
    lock_release(&guard);
    return !elsewhere || fail(err, FALX_UNSUPPORTED,
                              "this process has the memory in another context or on another "
                              "device, and the driver gives it just one address");
}

/* Takes the connection if the mapping needs it. */
static bool map(place *p, const terms *t, int *connection, opening *o, falx_error **err) {
    const share_ops *ops = p->backend->share;
    region *r = region_new(p, false, err);
    if (!r) return false;
    r->asset.terms = *t;
    r->asset.terms.key.descriptor = -1;
    if (ops->borrows) {
        r->connection = *connection;
        *connection = -1;
    }
    r->base = ops->map(p->native, &t->key, t->span, err);
    r->openings = o;
    if (!lend(r, err)) return false;
    o->pointer = start_of(r) + t->offset;
    return true;
}

static bool check_terms(const terms *t, falx_error **err) {
    return (t->span % GRANULE == 0 && t->skip <= t->span && t->bytes <= t->span - t->skip &&
            t->offset < t->bytes) ||
           fail(err, FALX_RUNTIME, "the exporter's answer makes no sense");
}

static void *open_memory(place *p, const void *handle, size_t handle_bytes, falx_error **err) {
    terms t;
    int connection =
        handle_redeem(handle, handle_bytes, ASSET_MEMORY, p->device->info.backend, &t, err);
    if (connection < 0) return NULL;

    opening *o = calloc(1, sizeof *o);
    lock_acquire(&mapping);
    bool ok = (o || fail_memory(err)) && check_terms(&t, err) && reopen(p, &t, o, err) &&
              (o->pointer || map(p, &t, &connection, o, err));
    void *pointer = ok ? o->pointer : NULL;
    lock_release(&mapping);
    if (!ok) free(o);
    descriptor_close(t.key.descriptor);
    descriptor_close(connection);
    return pointer;
}

void *falx_ipc_open(falx_device *device, falx_context *context, const void *handle,
                    size_t handle_bytes, falx_error **err) {
    place *p = place_open(context, device, err);
    if (!p) return NULL;
    void *pointer = ops_of(p, err) ? open_memory(p, handle, handle_bytes, err) : NULL;
    if (!pointer) error_prefix(err, "opening memory on %s", device->id);
    return pointer;
}

static opening *take_opening(region *r, const void *pointer) {
    lock_acquire(&guard);
    opening **link = &r->openings;
    while (*link && (*link)->pointer != pointer) link = &(*link)->next;
    opening *o = *link;
    if (o) *link = o->next;
    lock_release(&guard);
    return o;
}

bool falx_ipc_close(void *pointer, falx_error **err) {
    if (!pointer || process_forked) return true;
    allocation a;
    lock_acquire(&mapping);
    region *r = region_at(pointer, &a);
    bool mapped = r && !r->own;
    opening *o = r ? take_opening(r, pointer) : NULL;
    bool ok = o || fail(err, FALX_INVALID, "close of %p: it is not open from a handle", pointer);
    if (o && mapped && !r->openings) ok = heap_free(a.start, TENURE_APPLICATION, true, err);
    lock_release(&mapping);
    free(o);
    return ok;
}
