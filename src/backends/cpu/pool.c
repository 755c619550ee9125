/* The threads that share a command's tiles.
 *
 * A command runs in a slot. Its tiles are dealt out in equal shares, one to each seat, so that a
 * core meets the same data from launch to launch; a thread that has finished its share takes from
 * the others. Slots are never freed, so a thread may look at one at any time, but it may use the
 * work there only after entering. The first to find no tile left closes the slot, and the last to
 * leave a closed slot finishes the work. None of that takes a lock or allocates.
 *
 * Large commands go through their shares forwards and backwards by turns. Each then starts where
 * the last one ended, in what the caches still hold.
 *
 * Seat 0 belongs to whichever caller is waiting. While work has no caller, a stand-in sits there.
 */
#include <stdlib.h>

#include "backends/command_name.h"
#include "backends/cpu/cpu.h"
#include "backends/cpu/tuning.h"
#include "base/trace.h"

enum { SLOT_COUNT = 64, SPINS_PER_LOOK = 16, SPINS_OF_PATIENCE = 2 * SPINS_PER_LOOK };

/* A slot's gate: these bits, above the count of threads inside. It changes by additions, which many
 * threads can make at once without retrying. So one may come in just after the slot has closed, and
 * then leaves again like any other. */
enum { OPEN = 1 << 30, VACANT = 1 << 29, BEGUN = 1 << 28, INSIDE = BEGUN - 1 };

typedef struct share {
    _Alignas(CACHE_LINE) atomic_uint taken;
} share;

typedef struct slot {
    _Alignas(CACHE_LINE) atomic_uint gate;
    atomic_uint seats;
    uint32_t tiles_per_seat;
    bool backwards;
    work *work;
    uint64_t units_per_tile;
    uint64_t longer_tiles; /* so many of the first have one unit more */
    _Atomic(falx_error *) error;
    share *shares;
} slot;

struct pool {
    _Alignas(CACHE_LINE) _Atomic uint64_t open; /* a bit for each slot that may have tiles left */
    _Atomic uint64_t occupied;
    atomic_uint posts;
    atomic_int caller_core;     /* of the last to assist, or -1 */
    atomic_bool went_backwards; /* the last command that was large */

    _Alignas(CACHE_LINE) atomic_uint callers; /* that are assisting */
    atomic_uint sleeping_callers;
    atomic_uint visits;

    _Alignas(CACHE_LINE) atomic_uint sleepers;
    atomic_uint alarm;
    atomic_uint stand_in_dormant;
    atomic_bool running;
    atomic_bool backed_up;
    uint32_t threads;
    bool assisted;
    cpu_set_t cores;
    atomic_uint seats_taken;

    lock guard;    /* of starting threads, and of the backlog */
    work *backlog; /* for which there was no slot */
    work *backlog_end;

    slot slots[SLOT_COUNT];
};

/* A thread at work: a waiting caller, the stand-in, or a plain worker. */
typedef struct hand {
    pool *pool;
    uint32_t seat;
    const waiter *waiter;
    bool stands_in;
} hand;

static uint64_t bit_of(const pool *p, const slot *s) { return (uint64_t)1 << (s - p->slots); }

/* ---- Posting --------------------------------------------------------------------------------- */

static void rouse_stand_in(pool *p) {
    if (p->stand_in_dormant && !p->callers && atomic_exchange(&p->stand_in_dormant, 0))
        futex_wake(&p->stand_in_dormant, 1);
}

static void post(pool *p, slot *s, work *w) {
    division d = command_divide(&w->command);
    uint64_t tiles = MAX(1, MIN(d.units, d.worthwhile_tiles));
    uint32_t seats = (uint32_t)MIN(tiles, p->threads);
    atomic_store_explicit(&s->seats, seats, memory_order_relaxed);
    s->tiles_per_seat = (uint32_t)MIN(tiles / seats, TILES_PER_THREAD);
    tiles = (uint64_t)seats * s->tiles_per_seat;
    s->units_per_tile = d.units / tiles;
    s->longer_tiles = d.units % tiles;
    s->work = w;
    bool large = s->tiles_per_seat == TILES_PER_THREAD;
    s->backwards =
        large && d.orderless && !atomic_load_explicit(&p->went_backwards, memory_order_relaxed);
    if (large) atomic_store_explicit(&p->went_backwards, s->backwards, memory_order_relaxed);
    for (uint32_t i = 0; i < seats; i++)
        atomic_store_explicit(&s->shares[i].taken, 0, memory_order_relaxed);
    /* The bit first: once the gate is open, a thread may finish and clear it. */
    p->open |= bit_of(p, s);
    p->posts++;
    s->gate ^= OPEN | VACANT;

    if (p->sleepers) {
        p->alarm++;
        futex_wake(&p->alarm, (int)seats);
    }
    rouse_stand_in(p);
}

static slot *claim_slot(pool *p) {
    uint64_t occupied = p->occupied;
    while (~occupied) {
        int index = __builtin_ctzll(~occupied);
        if (atomic_compare_exchange_weak(&p->occupied, &occupied, occupied | (uint64_t)1 << index))
            return &p->slots[index];
    }
    return NULL;
}

/* Adds `w`, if any, to the backlog, and moves what it can from there into slots. */
static void work_off_backlog(pool *p, work *w) {
    lock_acquire(&p->guard);
    if (w) {
        w->next = NULL;
        *(p->backlog ? &p->backlog_end->next : &p->backlog) = w;
        p->backlog_end = w;
        p->backed_up = true;
    }
    for (slot *s; p->backlog && (s = claim_slot(p));) {
        w = p->backlog;
        p->backlog = w->next;
        post(p, s, w);
    }
    p->backed_up = p->backlog != NULL;
    lock_release(&p->guard);
}

/* ---- Working --------------------------------------------------------------------------------- */

static void leave(pool *p, slot *s, bool exhausted) {
    if (exhausted && (s->gate & OPEN)) {
        p->open &= ~bit_of(p, s);
        s->gate &= ~(unsigned)OPEN;
    }
    unsigned gate = --s->gate;
    if ((gate & (OPEN | VACANT | INSIDE)) ||
        !atomic_compare_exchange_strong(&s->gate, &gate, VACANT))
        return;

    work *w = s->work;
    falx_error *error = s->error ? atomic_exchange(&s->error, NULL) : NULL;
    p->occupied &= ~bit_of(p, s);
    if (p->backed_up) work_off_backlog(p, NULL);
    w->finish(w, error);
}

static uint64_t first_unit(const slot *s, uint64_t tile) {
    return tile * s->units_per_tile + MIN(tile, s->longer_tiles);
}

/* Runs `count` tiles of a seat's share, of which `taken` went before. */
static void run_part(slot *s, uint32_t seat, uint32_t taken, uint32_t count) {
    uint64_t tile = (uint64_t)seat * s->tiles_per_seat +
                    (s->backwards ? s->tiles_per_seat - taken - count : taken);
    uint64_t first = first_unit(s, tile), end = first_unit(s, tile + count);
    falx_error *error = NULL;
    falx_error *none = NULL;
    if (!command_run_units(&s->work->command, first, end, &error) &&
        !atomic_compare_exchange_strong(&s->error, &none, error))
        falx_error_free(error);
}

static bool must_stop(const hand *h) {
    if (h->waiter) return h->waiter->is_over(h->waiter);
    return h->stands_in && h->pool->callers;
}

/* True if no tile is left. */
static bool run_tiles(const hand *h, slot *s) {
    if (s->work->begin && !(atomic_fetch_or(&s->gate, BEGUN) & BEGUN)) s->work->begin(s->work);
    TRACE_SPAN(command_name(&s->work->command));
    uint32_t seats = s->seats;
    for (uint32_t i = 0, seat = h->seat % seats; i < seats && (!i || (s->gate & OPEN)); i++) {
        atomic_uint *taken = &s->shares[seat].taken;
        for (uint32_t at;
             (at = atomic_load_explicit(taken, memory_order_relaxed)) < s->tiles_per_seat;) {
            if (h->stands_in && must_stop(h)) return false;
            /* Large parts first, and small ones for the end. A part itself runs forwards. */
            uint32_t count =
                s->backwards || h->stands_in ? 1 : MAX(1, (s->tiles_per_seat - at) / PARTS_OF_REST);
            at = atomic_fetch_add_explicit(taken, count, memory_order_relaxed);
            if (at < s->tiles_per_seat) run_part(s, seat, at, MIN(count, s->tiles_per_seat - at));
        }
        if (++seat == seats) seat = 0;
    }
    return true;
}

static bool may_run(const hand *h, const work *w) {
    if (!h->waiter) return true;
    bool deep = w->command.kind == COMMAND_LAUNCH &&
                w->command.launch.function->facts.stack_bytes > CALLER_STACK_BYTES;
    return !deep && h->waiter->awaits(h->waiter, w);
}

/* Visits every open slot once. True if there was something for this thread. A crowd at a small
 * command only delays it, so a thread that has no seat there holds back while it has patience. */
static bool make_round(const hand *h, bool patient) {
    pool *p = h->pool;
    bool worked = false;
    for (uint64_t open = p->open; open; open &= open - 1) {
        slot *s = &p->slots[__builtin_ctzll(open)];
        if (!(s->gate & OPEN) || (patient && h->seat > s->seats)) continue;
        bool allowed = (s->gate++ & OPEN) && may_run(h, s->work);
        leave(p, s, allowed && run_tiles(h, s));
        worked |= allowed;
    }
    return worked;
}

/* When no core is idle, the kernel wakes a worker on the core of the caller that woke it, and may
 * leave the two there for many milliseconds. So the worker leaves, once each time it wakes. */
static bool step_aside(const pool *p) {
    int core = sched_getcpu();
    if (core != p->caller_core || core < 0 || !p->callers || (int)p->threads > CPU_COUNT(&p->cores))
        return false;
    cpu_set_t others = p->cores;
    CPU_CLR(core, &others);
    sched_setaffinity(0, sizeof others, &others);
    sched_setaffinity(0, sizeof p->cores, &p->cores);
    return true;
}

/* Works until the thread must stop, or has found nothing for a while. */
static void work_until_idle(const hand *h) {
    pool *p = h->pool;
    uint64_t idle_since = 0;
    unsigned posts = p->posts;
    bool may_move = !h->waiter && !h->stands_in;
    for (unsigned spins = 1; !must_stop(h); spins++) {
        /* After a post, others may have been quicker to the work, but more is coming. */
        unsigned now_posted = h->waiter ? posts : p->posts;
        if (now_posted != posts) idle_since = spins = 0;
        if (may_move && spins <= 1 && step_aside(p)) may_move = false;
        posts = now_posted;
        if (make_round(h, spins < SPINS_OF_PATIENCE)) idle_since = spins = 0;
        if (!spins) continue;
        spin_pause();
        if (spins % SPINS_PER_LOOK) continue;

        uint64_t now = clock_now();
        if (!idle_since) idle_since = now;
        uint64_t idle = now - idle_since;
        if (idle > (p->occupied & ~p->open ? SPIN_BUSY_NS : SPIN_NS)) return;
        if (idle > YIELD_AFTER_NS) sched_yield();
    }
}

void pool_assist(pool *p, const waiter *w) {
    if (p->assisted) {
        int core = sched_getcpu();
        if (p->caller_core != core) p->caller_core = core;
        p->callers++;
        p->visits++;
        work_until_idle(&(hand){p, .waiter = w});
        p->callers--;
    }
    bool sleeps = !w->is_over(w);
    if (sleeps) p->sleeping_callers++;
    if (p->open) rouse_stand_in(p);
    if (!sleeps) return;
    w->sleep(w);
    p->sleeping_callers--;
}

/* ---- Threads --------------------------------------------------------------------------------- */

static _Noreturn void be_worker(const hand *h) {
    pool *p = h->pool;
    for (;;) {
        work_until_idle(h);
        unsigned alarm = p->alarm;
        p->sleepers++;
        if (!p->open) futex_wait(&p->alarm, alarm, FOREVER);
        p->sleepers--;
    }
}

/* A caller that submits is likely to wait next, and a thread too many costs more than it brings.
 * So the stand-in lets some time pass, unless the caller is known to be asleep. */
static _Noreturn void be_stand_in(const hand *h) {
    pool *p = h->pool;
    for (;;) {
        unsigned visits = p->visits;
        if (!p->sleeping_callers) thread_sleep(NEGLECT_NS);
        if (p->sleeping_callers || (p->open && visits == p->visits)) work_until_idle(h);
        p->stand_in_dormant = 1;
        if (p->open && !p->callers) p->stand_in_dormant = 0;
        while (p->stand_in_dormant) futex_wait(&p->stand_in_dormant, 1, FOREVER);
    }
}

static void *thread_main(void *argument) {
    pool *p = argument;
    sched_setaffinity(0, sizeof p->cores, &p->cores);
    uint32_t seat = ++p->seats_taken % p->threads;
    hand h = {p, seat, .stands_in = seat == 0 && p->assisted};
    if (h.stands_in) be_stand_in(&h);
    be_worker(&h);
}

/* A pool that could start only some of its threads works with those. */
static bool start_threads(pool *p, falx_error **err) {
    lock_acquire(&p->guard);
    uint32_t started = 0;
    while (!p->running && started < p->threads &&
           thread_start("falx-cpu", WORKER_STACK_BYTES, thread_main, p, started ? NULL : err))
        started++;
    if (started) p->running = true;
    lock_release(&p->guard);
    return p->running;
}

bool pool_start(pool *p, work *w, falx_error **err) {
    if (!p->running && !start_threads(p, err)) return false;
    slot *s = p->backed_up ? NULL : claim_slot(p);
    if (s) post(p, s, w);
    else work_off_backlog(p, w);
    return true;
}

pool *pool_create(uint32_t threads, const cpu_set_t *cores, bool assisted, falx_error **err) {
    pool *p = aligned_alloc(CACHE_LINE, sizeof(pool) + sizeof(share) * threads * SLOT_COUNT);
    if (!p) return fail_memory(err), NULL;
    *p = (pool){.threads = threads,
                .assisted = assisted && threads > 1,
                .cores = *cores,
                .caller_core = -1};
    for (size_t i = 0; i < SLOT_COUNT; i++)
        p->slots[i] = (slot){VACANT, .shares = (share *)(p + 1) + i * threads};
    return p;
}
