/* Large copies between ordinary memory and the device.
 *
 * The device reaches only pinned memory, so the driver passes such a copy through a buffer of its
 * own, with one thread, at a fraction of what the bus can carry. Here it is cut into pieces, which
 * go through the slots of a pinned ring: several threads move one piece between its slot and
 * ordinary memory while the device moves others.
 *
 * - The calling thread makes every call to the driver, on the command's own stream. It is done with
 *   the ordinary memory when it returns, just as when the driver takes the copy.
 * - An upload leaves its last pieces in the ring, each with a fence. Only the same stream may wait
 *   for those, so that no queue is held up by another.
 * - A copy that finds no ring, for that or any other reason, is left to the driver.
 */
#include <pthread.h>

#include "backends/cuda/operation.h"
#include "backends/pool.h"
#include "base/host.h"

#define SLOT_BYTES (2 * MIB)
#define RING_BYTES (RING_SLOTS * SLOT_BYTES)
/* Pinning a ring takes about as long as the driver takes to copy this much. */
#define RING_PRICE_BYTES (64 * MIB)
/* The first and the last piece overlap with nothing, so a copy has several, if it can. */
#define PIECES 8
#define LEAST_PIECE_BYTES (512 * KIB)
/* Pieces that the threads have at once. */
#define MOVES 3
/* Enough to come near the rate of PCIe 5. */
#define MAX_THREADS 12
/* The least copy that is faster than the driver's: this divided by the threads, up to eight. */
#define BREAK_EVEN_BYTES (8 * MIB)
#define LEAST_COPY_BYTES MIB

/* ---- The host's half ------------------------------------------------------------------------- */

/* Not the CPU device's threads, which may be busy with kernels. */
static struct {
    pool *threads;
    size_t least_bytes;
} movers = {.least_bytes = SIZE_MAX};

static void hire_movers(void) {
    core_set cores;
    if (!cores_allowed(&cores)) return;
    uint32_t count = MIN(host_thread_count(&cores), MAX_THREADS);
    if (count > 1 && (movers.threads = pool_create(count, &cores, true, NULL)))
        movers.least_bytes = BREAK_EVEN_BYTES / count;
}

static bool is_worth_staging(size_t bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (bytes < LEAST_COPY_BYTES) return false;
    pthread_once(&once, hire_movers);
    return bytes >= movers.least_bytes;
}

typedef struct move {
    work work;
    waiter waiter;
    atomic_uint state;
} move;
enum { MOVING, MOVING_AWAITED, MOVED };

static atomic_uint *state_of(const waiter *w) { return &CONTAINER_OF(w, move, waiter)->state; }

static bool is_moved(const waiter *w) { return *state_of(w) == MOVED; }

static bool is_own(const waiter *w, const work *other) {
    return other == &CONTAINER_OF(w, move, waiter)->work;
}

static void sleep_until_moved(const waiter *w) {
    atomic_compare_exchange_strong(state_of(w), &(unsigned){MOVING}, MOVING_AWAITED);
    while (!is_moved(w)) futex_wait(state_of(w), MOVING_AWAITED, FOREVER);
}

static void finish_move(work *w, falx_error *never) {
    (void)never;
    atomic_uint *state = &((move *)w)->state;
    if (atomic_exchange(state, MOVED) == MOVING_AWAITED) futex_wake(state, 1);
}

static void move_start(move *m, const copy_command *copy) {
    *m = (move){{.command = {COMMAND_COPY, .copy = *copy}, .finish = finish_move},
                {.is_over = is_moved, .awaits = is_own, .sleep = sleep_until_moved},
                MOVING};
    if (pool_start(movers.threads, &m->work, NULL)) return;
    cpu_backend.executor->run(&m->work.command, NULL);
    m->state = MOVED;
}

/* Takes part in it meanwhile. */
static void move_await(const move *m) { pool_assist(movers.threads, &m->waiter); }

/* ---- Pieces ---------------------------------------------------------------------------------- */

/* A piece is a box: whole slices if one fits, else whole rows of a slice, else part of a row. */
typedef struct cutting {
    const copy_command *copy;
    size_t step[3];  /* the extent of a full piece */
    size_t count[3]; /* of pieces */
    size_t total;
} cutting;

static size_t bytes_of(const copy_command *copy) {
    return copy->extent[0] * copy->extent[1] * copy->extent[2];
}

static cutting cut(const copy_command *copy) {
    cutting cuts = {copy, .total = 1};
    size_t room = align_up(bytes_of(copy) / PIECES, 4 * KIB);
    room = MIN(MAX(room, LEAST_PIECE_BYTES), SLOT_BYTES);
    for (int d = 0; d < 3; d++) {
        cuts.step[d] = MIN(copy->extent[d], room);
        cuts.count[d] = divide_up(copy->extent[d], cuts.step[d]);
        cuts.total *= cuts.count[d];
        room /= cuts.step[d];
    }
    return cuts;
}

/* A piece's two halves: from the source to a slot, where its rows lie packed, and from there on. */
typedef struct piece {
    copy_command in, out;
} piece;

static piece piece_at(const cutting *cuts, size_t index, char *slot) {
    copy_command box = *cuts->copy;
    for (int d = 0; d < 3; d++) {
        size_t first = index % cuts->count[d] * cuts->step[d];
        index /= cuts->count[d];
        box.extent[d] = MIN(cuts->step[d], box.extent[d] - first);
        box.to += first * (d ? box.to_pitch[d - 1] : 1);
        box.from += first * (d ? box.from_pitch[d - 1] : 1);
    }
    piece halves = {box, box};
    halves.out.from = halves.in.to = slot;
    halves.out.from_pitch[0] = halves.in.to_pitch[0] = box.extent[0];
    halves.out.from_pitch[1] = halves.in.to_pitch[1] = box.extent[0] * box.extent[1];
    return halves;
}

/* ---- Rings ----------------------------------------------------------------------------------- */

static char *slot_memory(const ring *r, size_t turn) {
    return r->memory + turn % RING_SLOTS * SLOT_BYTES;
}

/* Waits until the device has finished with the slot. */
static bool slot_await(ring *r, size_t turn, falx_error **err) {
    cuda_fence **fence = &r->fences[turn % RING_SLOTS];
    if (!*fence) return true;
    if (!CU(err, cuEventSynchronize, (*fence)->event)) return false;
    fence_release(*fence);
    *fence = NULL;
    return true;
}

/* Has the device do its half of the next slot's piece. */
static bool slot_send(ring *r, sink *to, const copy_command *half, falx_error **err) {
    cuda_fence **fence = &r->fences[r->turn++ % RING_SLOTS];
    if (translate_copy(to, half, err) && (*fence = fence_mark(r->context, r->stream, false, err)))
        return true;
    /* The slot may be in use, with no fence to say so. */
    driver.cuStreamSynchronize(r->stream);
    return false;
}

static bool is_open_to(const ring *r, CUstream stream) {
    for (size_t i = 0; i < RING_SLOTS && r->stream != stream; i++)
        if (r->fences[i] && driver.cuEventQuery(r->fences[i]->event) != CUDA_SUCCESS) return false;
    return true;
}

/* A program that copies little never pays for a ring. */
static bool is_pinned(ring *r, cuda_context *context, size_t bytes) {
    if (r->memory) return true;
    if ((r->missed_bytes += bytes) < RING_PRICE_BYTES) return false;
    r->missed_bytes = 0;
    r->context = context;
    r->memory = memory_allocate((native_context *)context, FALX_MEMORY_HOST, RING_BYTES, 0, NULL);
    return r->memory != NULL;
}

ring *ring_take(cuda_context *context, CUstream stream, const copy_command *copy) {
    if (!is_worth_staging(bytes_of(copy))) return NULL;
    for (ring *r = context->rings; r < context->rings + COUNT_OF(context->rings); r++) {
        if (!lock_try(&r->lock)) continue;
        bool open = is_open_to(r, stream);
        if (open && is_pinned(r, context, bytes_of(copy))) {
            r->stream = stream;
            return r;
        }
        lock_release(&r->lock);
        if (open) break;
    }
    return NULL;
}

void rings_close(cuda_context *context) {
    for (ring *r = context->rings; r < context->rings + COUNT_OF(context->rings); r++) {
        for (size_t i = 0; i < RING_SLOTS; i++)
            if (r->fences[i]) fence_release(r->fences[i]);
        if (r->memory)
            memory_deallocate((native_context *)context, FALX_MEMORY_HOST, r->memory, RING_BYTES);
    }
}

/* ---- Copies ---------------------------------------------------------------------------------- */

/* A copy under way. Its pieces take the slots in turn. */
typedef struct transfer {
    ring *ring;
    sink *to;
    cutting cuts;
    size_t first_turn;
    size_t started, ended; /* of the host's halves */
    move moves[MOVES];
} transfer;

static piece piece_of(const transfer *t, size_t index) {
    return piece_at(&t->cuts, index, slot_memory(t->ring, t->first_turn + index));
}

/* Ends the host's half of the next piece. Those after it start first, so that the threads have work
 * while this one talks to the driver. */
static bool move_next(transfer *t, bool fills, falx_error **err) {
    for (; t->started < MIN(t->ended + MOVES, t->cuts.total); t->started++) {
        piece next = piece_of(t, t->started);
        if (!slot_await(t->ring, t->first_turn + t->started, err)) return false;
        move_start(&t->moves[t->started % MOVES], fills ? &next.in : &next.out);
    }
    move_await(&t->moves[t->ended++ % MOVES]);
    return true;
}

static bool upload(transfer *t, falx_error **err) {
    for (size_t i = 0; i < t->cuts.total; i++) {
        piece next = piece_of(t, i);
        if (!move_next(t, true, err) || !slot_send(t->ring, t->to, &next.out, err)) return false;
    }
    return true;
}

static bool download(transfer *t, falx_error **err) {
    for (size_t sent = 0; t->ended < t->cuts.total;) {
        for (; sent < MIN(t->ended + RING_SLOTS, t->cuts.total); sent++) {
            piece next = piece_of(t, sent);
            if (!slot_await(t->ring, t->ring->turn, err) ||
                !slot_send(t->ring, t->to, &next.in, err))
                return false;
        }
        if (!move_next(t, false, err)) return false;
    }
    return true;
}

bool ring_copy(ring *r, sink *to, const copy_command *copy, host_part part, falx_error **err) {
    transfer t = {r, to, cut(copy), r->turn};
    bool ok = (part == HOST_READ ? upload : download)(&t, err);
    while (t.ended < t.started) move_await(&t.moves[t.ended++ % MOVES]);
    lock_release(&r->lock);
    return ok;
}
