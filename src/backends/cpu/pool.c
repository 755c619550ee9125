/* The threads that share a command's tiles.
 *
 * A command runs in a slot. Its tiles are dealt out in equal shares, one to each seat, so that a
 * core meets the same data from launch to launch. Slots are never freed, so a thread may look at
 * one at any time. It may use the work there only while it *holds* the slot: by a tile that it has
 * taken and not yet reported, or by a pin. Whoever lets go last finishes the work. None of that
 * takes a lock or allocates.
 *
 * A cache line takes a tenth of a microsecond to change cores, and those that all threads write
 * change one core at a time. So a thread writes only its own share, and reports its tiles once. It
 * looks at other shares only if the command is still running a little later.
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

enum { SLOT_COUNT = 64, SPINS_PER_LOOK = 16 };

typedef struct share {
    _Alignas(CACHE_LINE) atomic_uint left; /* tiles that nobody has taken */
} share;

typedef struct slot {
    _Alignas(CACHE_LINE) work *work;
    share *shares; /* one for each seat */
    uint32_t first_seat, tiles_per_seat;
    uint64_t units_per_tile;
    uint64_t longer_tiles; /* so many of the first have one unit more */
    atomic_bool backwards;
    uint32_t uses;

    _Alignas(CACHE_LINE) atomic_uint holds; /* zero while there is no work */
    atomic_bool has_begun;
    _Atomic(falx_error *) error;
} slot;

struct pool {
    /* Changes with each post, and is the slot's index modulo SLOT_COUNT. Idle threads watch it. */
    _Alignas(CACHE_LINE) atomic_uint news;

    _Alignas(CACHE_LINE) _Atomic uint64_t occupied; /* a bit for each slot */
    atomic_bool went_backwards;                     /* the last command that was large */

    _Alignas(CACHE_LINE) atomic_uint callers; /* that are assisting */
    atomic_uint sleeping_callers;
    atomic_uint visits;
    atomic_int caller_core; /* of the last to assist, or -1 */

    _Alignas(CACHE_LINE) atomic_uint sleepers;
    atomic_uint alarm;
    atomic_uint stand_in_dormant;
    atomic_bool running;
    atomic_bool backed_up;
    uint32_t threads;
    bool assisted;
    atomic_uint seats_taken;

    lock guard;    /* of starting threads, and of the backlog */
    work *backlog; /* for which there was no slot */
    work *backlog_end;
    core_set cores;

    slot slots[SLOT_COUNT];
};

/* A thread at work: a waiting caller, the stand-in, or a plain worker. */
typedef struct hand {
    pool *pool;
    uint32_t seat;
    const waiter *waiter;
    bool stands_in;
} hand;

/* This thread's, while it is at work. */
static _Thread_local const hand *own_hand;

static uint64_t bit_of(const pool *p, const slot *s) { return (uint64_t)1 << (s - p->slots); }

/* ---- Posting --------------------------------------------------------------------------------- */

static void rouse_stand_in(pool *p) {
    if (p->stand_in_dormant && !p->callers && atomic_exchange(&p->stand_in_dormant, 0))
        futex_wake(&p->stand_in_dormant, 1);
}

/* Which seats get a share. Where one command follows another, the thread that posts it knows that
 * it is free itself, and whether the caller is elsewhere. */
static uint32_t choose_seats(const pool *p, uint64_t tiles, uint32_t *first) {
    const hand *poster = own_hand && own_hand->pool == p ? own_hand : NULL;
    *first = poster && poster->seat && p->assisted && !p->callers && !p->sleeping_callers;
    uint32_t seats = (uint32_t)MAX(MIN(tiles, p->threads - *first), 1);
    if (seats == 1) *first = poster ? poster->seat : p->assisted;
    return seats;
}

static void post(pool *p, slot *s, work *w) {
    division d = command_divide(&w->command);
    uint64_t tiles = MAX(1, MIN(d.units, d.worthwhile_tiles));
    uint32_t seats = choose_seats(p, tiles, &s->first_seat);
    uint32_t each = s->tiles_per_seat = (uint32_t)MIN(tiles / seats, TILES_PER_THREAD);
    tiles = (uint64_t)seats * each;
    s->units_per_tile = d.units / tiles;
    s->longer_tiles = d.units % tiles;
    s->work = w;
    bool large = each == TILES_PER_THREAD;
    bool backwards =
        large && d.orderless && !atomic_load_explicit(&p->went_backwards, memory_order_relaxed);
    atomic_store_explicit(&s->backwards, backwards, memory_order_relaxed);
    if (large) atomic_store_explicit(&p->went_backwards, backwards, memory_order_relaxed);
    atomic_store_explicit(&s->has_begun, false, memory_order_relaxed);
    unsigned news = ++s->uses * SLOT_COUNT + (unsigned)(s - p->slots);

    /* After the last share, the work may finish and the slot be used again at any moment. */
    atomic_store_explicit(&s->holds, (unsigned)tiles, memory_order_release);
    for (share *own = s->shares + s->first_seat, *end = own + seats; own < end; own++)
        atomic_store_explicit(&own->left, each, memory_order_release);
    p->news = news;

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

static bool pin(slot *s) {
    unsigned holds = s->holds;
    while (holds && !atomic_compare_exchange_weak(&s->holds, &holds, holds + 1)) continue;
    return holds;
}

static void let_go(pool *p, slot *s, uint32_t holds) {
    if (!holds || atomic_fetch_sub(&s->holds, holds) > holds) return;
    work *w = s->work;
    falx_error *error = s->error ? atomic_exchange(&s->error, NULL) : NULL;
    p->occupied &= ~bit_of(p, s);
    if (p->backed_up) work_off_backlog(p, NULL);
    w->finish(w, error);
}

static uint64_t first_unit(const slot *s, uint64_t tile) {
    return tile * s->units_per_tile + MIN(tile, s->longer_tiles);
}

/* Runs `count` tiles of a seat's share, which had so many left. */
static void run_part(slot *s, uint32_t seat, uint32_t left, uint32_t count) {
    if (s->work->begin && !s->has_begun && !atomic_exchange(&s->has_begun, true))
        s->work->begin(s->work);
    TRACE_SPAN(command_name(&s->work->command));
    uint64_t tile = (uint64_t)(seat - s->first_seat) * s->tiles_per_seat +
                    (s->backwards ? left - count : s->tiles_per_seat - left);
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

/* Returns how many tiles it ran. */
static uint32_t run_share(const hand *h, slot *s, uint32_t seat) {
    atomic_uint *untaken = &s->shares[seat].left;
    uint32_t done = 0;
    for (unsigned left = *untaken; left && !(h->stands_in && must_stop(h));) {
        /* Large parts first, and small ones for the end. A part itself runs forwards. */
        uint32_t count = s->backwards || h->stands_in ? 1 : MAX(1, left / PARTS_OF_REST);
        if (!atomic_compare_exchange_weak(untaken, &left, left - count)) continue;
        run_part(s, seat, left, count);
        done += count;
        left = *untaken;
    }
    return done;
}

static bool is_for_caller(const hand *h, const work *w) {
    bool deep = w->command.kind == COMMAND_LAUNCH &&
                w->command.launch.function->facts.stack_bytes > CALLER_STACK_BYTES;
    return !deep && h->waiter->awaits(h->waiter, w);
}

/* Works on so many shares, from the thread's own on. True if there was something for it. */
static bool visit(const hand *h, slot *s, uint32_t shares) {
    pool *p = h->pool;
    if (h->waiter && !pin(s)) return false;
    uint32_t done = 0;
    if (!h->waiter || is_for_caller(h, s->work))
        for (uint32_t i = 0, seat = h->seat; i < shares; i++, seat = (seat + 1) % p->threads)
            done += run_share(h, s, seat);
    let_go(p, s, done + (h->waiter != NULL));
    return done;
}

/* A bit for each slot with tiles that nobody has taken. */
static uint64_t open_slots(const pool *p) {
    uint64_t open = 0;
    (void)p->news; /* Either this sees a post's shares, or the post sees that a thread sleeps. */
    for (uint64_t rest = p->occupied; rest; rest &= rest - 1) {
        const slot *s = &p->slots[__builtin_ctzll(rest)];
        unsigned left = 0;
        for (uint32_t seat = 0; seat < p->threads; seat++) left |= s->shares[seat].left;
        if (left) open |= bit_of(p, s);
    }
    return open;
}

static bool make_round(const hand *h) {
    pool *p = h->pool;
    bool worked = false;
    for (uint64_t open = open_slots(p); open; open &= open - 1)
        worked |= visit(h, &p->slots[__builtin_ctzll(open)], p->threads);
    return worked;
}

/* For how many spins other shares are left to their own threads: none if some are asleep. */
static unsigned patience(const pool *p) {
    return p->sleepers ? 0 : MIN(PATIENT_SPINS_PER_THREAD * p->threads, MOST_PATIENT_SPINS);
}

/* When no core is idle, the kernel wakes a worker on the core of the caller that woke it, and may
 * leave the two there for many milliseconds. So the worker leaves, once each time it wakes. */
static bool step_aside(const pool *p) {
    int core = sched_getcpu();
    if (core != p->caller_core || core < 0 || !p->callers || p->threads > cores_count(&p->cores))
        return false;
    core_set others = p->cores;
    CPU_CLR_S(core, sizeof others, others.bits);
    cores_confine(&others);
    cores_confine(&p->cores);
    return true;
}

/* Works until the thread must stop, or has found nothing for a while. */
static void work_until_idle(const hand *h) {
    pool *p = h->pool;
    const hand *outer = own_hand;
    own_hand = h;
    uint64_t idle_since = 0;
    bool may_move = !h->waiter && !h->stands_in;
    for (unsigned seen = ~p->news, spins = 0, next_round = 0, posts = 0; !must_stop(h);) {
        unsigned news = p->news;
        bool worked = false;
        if (news != seen) {
            seen = news;
            if (may_move && step_aside(p)) may_move = false;
            /* Even if others were quicker to the work, more is coming. */
            worked = visit(h, &p->slots[news % SLOT_COUNT], 1) || !h->waiter;
            /* A run of quick commands must not keep the threads from another's tiles. */
            next_round = spins + (++posts % POSTS_PER_ROUND ? patience(p) : 0);
        }
        if (spins == next_round && !must_stop(h)) {
            worked |= make_round(h);
            next_round = spins + SPINS_PER_LOOK;
        }
        if (worked) idle_since = 0;
        else spin_pause();
        if (++spins % SPINS_PER_LOOK) continue;

        uint64_t now = clock_now();
        if (!idle_since) idle_since = now;
        uint64_t idle = now - idle_since;
        if (idle > SPIN_BUSY_NS || (idle > SPIN_NS && !(p->occupied & ~open_slots(p)))) break;
        if (idle > YIELD_AFTER_NS) sched_yield();
    }
    own_hand = outer;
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
    if (p->occupied) rouse_stand_in(p);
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
        if (!open_slots(p)) futex_wait(&p->alarm, alarm, FOREVER);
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
        if (p->sleeping_callers || (open_slots(p) && visits == p->visits)) work_until_idle(h);
        p->stand_in_dormant = 1;
        if (open_slots(p) && !p->callers) p->stand_in_dormant = 0;
        while (p->stand_in_dormant) futex_wait(&p->stand_in_dormant, 1, FOREVER);
    }
}

static void *thread_main(void *argument) {
    pool *p = argument;
    cores_confine(&p->cores);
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

pool *pool_create(uint32_t threads, const core_set *cores, bool assisted, falx_error **err) {
    pool *p = aligned_alloc(CACHE_LINE, sizeof(pool) + sizeof(share) * threads * SLOT_COUNT);
    if (!p) return fail_memory(err), NULL;
    *p = (pool){.threads = threads,
                .assisted = assisted && threads > 1,
                .cores = *cores,
                .caller_core = -1};
    share *shares = memset(p + 1, 0, sizeof(share) * threads * SLOT_COUNT);
    for (size_t i = 0; i < SLOT_COUNT; i++) p->slots[i] = (slot){.shares = shares + i * threads};
    return p;
}
