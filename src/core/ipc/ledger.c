/* Raises from different queues end in any order, so each has an entry of its own, in a ring. An
 * entry is one word: the lap of the ring, the seat that made it, and its outcome.
 *
 * A seat is a lock on one byte of the ledger's file. The kernel drops it when its holder ends, and
 * seats are never used twice, so a pending entry of an empty seat will stay pending. The kernel
 * wakes nobody for that, so a sleeper looks again now and then.
 */
#include "core/ipc/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/shared_file.h"
#include "base/sync.h"
#include "base/util.h"

/* A process that runs on another core answers within the first of these. After that it may need
 * this one. Waking from a sleep takes about as long as the second. */
#define PAUSE_NS MICROSECOND
#define SPIN_NS (50 * MICROSECOND)
/* Losing the core for the first of these stops all yielding for the second. */
#define SLICE_NS (500 * MICROSECOND)
#define CROWDED_NS (200 * MILLISECOND)
/* How soon a sleeper notices that a process has died. */
#define VIGIL_NS (100 * MILLISECOND)

enum { RING = 1 << 15, CREATOR = 0, SLEEPER = 1, OUTCOME_BITS = 2, SEAT_BITS = 32 };

typedef enum outcome {
    OUTCOME_DONE, /* also of an entry that was never used */
    OUTCOME_PENDING,
    OUTCOME_SKIPPED,
    OUTCOME_ORPHANED,
    /* These are never stored. */
    OUTCOME_FORGOTTEN,
    OUTCOME_DESERTED,
} outcome;

struct ledger_page {
    _Atomic uint64_t latest;
    _Atomic uint64_t last_failed; /* speaks for the entries that have been used again */
    atomic_uint seats;
    atomic_int core;   /* on which the last raise ended */
    atomic_uint pulse; /* odd while a thread may be asleep on it */
    _Alignas(CACHE_LINE) _Atomic uint64_t entries[RING];
};

static uint64_t lap_for(uint64_t number) { return number / RING + 1; }
static uint64_t lap_of(uint64_t entry) { return entry >> (SEAT_BITS + OUTCOME_BITS); }
static uint32_t seat_of(uint64_t entry) { return (uint32_t)(entry >> OUTCOME_BITS); }
static outcome outcome_of(uint64_t entry) { return (outcome)(entry % (1U << OUTCOME_BITS)); }

static uint64_t entry_for(uint64_t number, uint32_t seat, outcome o) {
    return (lap_for(number) << SEAT_BITS | seat) << OUTCOME_BITS | o;
}

static _Atomic uint64_t *slot_for(const ledger *l, uint64_t number) {
    return &l->page->entries[number % RING];
}

static void raise_to(_Atomic uint64_t *word, uint64_t least) {
    for (uint64_t seen = *word; seen < least;)
        if (atomic_compare_exchange_weak(word, &seen, least)) return;
}

static void wake(const ledger *l) {
    if (!(l->page->pulse & SLEEPER)) return;
    l->page->pulse++;
    syscall(SYS_futex, &l->page->pulse, FUTEX_WAKE, INT_MAX);
}

/* ---- Seats ----------------------------------------------------------------------------------- */

/* Whether another has one of these seats. A count of zero is for all from the first on. */
static bool is_seated(const ledger *l, uint32_t first, uint32_t count) {
    struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = count};
    return fcntl(l->seat_lock, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

int ledger_file_create(falx_error **err) {
    return shared_file_create("falx-signal", sizeof(struct ledger_page), err);
}

bool ledger_join(ledger *l, int file, falx_error **err) {
    if (!(l->page = shared_file_map(file, NULL, sizeof *l->page, err))) return false;
    l->seat = l->page->seats++;

    /* A lock belongs to an open file, and all processes share the one that they were sent.
     * Appending makes a stray write fail, as in shared_file_create. */
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    l->seat_lock = UNINHERITED(open(path, O_RDWR | O_APPEND | O_CLOEXEC));
    struct flock range = {.l_type = F_WRLCK, .l_start = l->seat, .l_len = 1};
    if (l->seat_lock >= 0 && fcntl(l->seat_lock, F_OFD_SETLK, &range) == 0) return true;
    (void)fail_errno(err, FALX_RUNTIME, "cannot lock %s", path);
    ledger_leave(l);
    return false;
}

void ledger_leave(ledger *l) {
    descriptor_close(l->seat_lock);
    wake(l);
    /* Unless it is given whole pages, ThreadSanitizer holds these accesses against a kernel's code
     * that is later loaded here. */
    munmap(l->page, align_up(sizeof *l->page, (size_t)getpagesize()));
}

/* ---- Waiting --------------------------------------------------------------------------------- */

static outcome glance(const ledger *l, uint64_t number) {
    uint64_t entry = *slot_for(l, number);
    if (!number) return OUTCOME_DONE;
    if (lap_of(entry) < lap_for(number)) return OUTCOME_PENDING;
    if (lap_of(entry) == lap_for(number)) return outcome_of(entry);
    return l->page->last_failed < number ? OUTCOME_DONE : OUTCOME_FORGOTTEN;
}

/* Also asks the kernel whether anyone is left to end the raise. */
static outcome examine(const ledger *l, uint64_t number) {
    _Atomic uint64_t *slot = slot_for(l, number);
    uint64_t entry = *slot;
    outcome o = glance(l, number);
    if (o != OUTCOME_PENDING) return o;

    bool begun = lap_of(entry) == lap_for(number);
    bool attended = begun ? seat_of(entry) == l->seat || is_seated(l, seat_of(entry), 1)
                          : is_seated(l, CREATOR, l->seat == CREATOR ? 0 : 1);
    /* It may have moved on just before it left. */
    if (attended || *slot != entry) return glance(l, number);
    if (!begun) return OUTCOME_DESERTED;
    raise_to(&l->page->last_failed, number);
    atomic_compare_exchange_strong(slot, &entry,
                                   entry_for(number, seat_of(entry), OUTCOME_ORPHANED));
    return OUTCOME_ORPHANED;
}

static progress report(outcome o, uint64_t number, falx_error **err) {
    static const char *const causes[] = {
        [OUTCOME_SKIPPED] = "was skipped after a failed command",
        [OUTCOME_ORPHANED] = "will never come: the process that submitted it has ended",
        [OUTCOME_FORGOTTEN] = "is too old to tell from a later one that failed",
        [OUTCOME_DESERTED] = "is not submitted, and the other side has ended or has no signal open",
    };
    if (o == OUTCOME_DONE) return PROGRESS_DONE;
    if (o == OUTCOME_PENDING) return PROGRESS_PENDING;
    error_format(err, FALX_RUNTIME, "raise %" PRIu64 " of the signal %s", number, causes[o]);
    return PROGRESS_FAILED;
}

progress ledger_poll(const ledger *l, uint64_t number, falx_error **err) {
    return report(examine(l, number), number, err);
}

/* Yielding is the quickest way to let the other process answer, unless a third wants the core: that
 * one then keeps it for a whole time slice, whereas it must give way to a sleeper that wakes. */
static outcome spin(const ledger *l, uint64_t number) {
    static _Atomic uint64_t crowded_until;
    outcome o = glance(l, number);
    if (o != OUTCOME_PENDING) return o;
    bool apart = atomic_load_explicit(&l->page->core, memory_order_relaxed) != sched_getcpu();
    uint64_t since = clock_now();
    for (uint64_t now = since; o == OUTCOME_PENDING && now - since < SPIN_NS;) {
        uint64_t before = now;
        if (apart && now - since < PAUSE_NS) spin_pause();
        else if (now >= crowded_until) sched_yield();
        else break;
        now = clock_now();
        if (now - before > SLICE_NS) crowded_until = now + CROWDED_NS;
        o = glance(l, number);
    }
    return o;
}

bool ledger_await(const ledger *l, uint64_t number, falx_error **err) {
    outcome o = spin(l, number);
    for (bool slept = false; o == OUTCOME_PENDING; slept = true) {
        unsigned seen = atomic_fetch_or(&l->page->pulse, SLEEPER) | SLEEPER;
        if ((o = slept ? examine(l, number) : glance(l, number)) != OUTCOME_PENDING) break;
        syscall(SYS_futex, &l->page->pulse, FUTEX_WAIT, seen, &(struct timespec){0, VIGIL_NS});
        o = glance(l, number);
    }
    return report(o, number, err) == PROGRESS_DONE;
}

/* ---- Raising --------------------------------------------------------------------------------- */

/* Taking the entry is what takes the number. Whoever finds `latest` behind brings it up. */
uint64_t ledger_begin(const ledger *l, falx_error **err) {
    for (;;) {
        uint64_t number = l->page->latest + 1;
        uint64_t entry = *slot_for(l, number);
        bool vacant = lap_of(entry) < lap_for(number);
        if (vacant && outcome_of(entry) == OUTCOME_PENDING) {
            if (examine(l, number - RING) != OUTCOME_PENDING && *slot_for(l, number) != entry)
                continue;
            return fail(err, FALX_NO_MEMORY, "the raise %d before this one is still pending", RING);
        }
        if (vacant && !atomic_compare_exchange_strong(slot_for(l, number), &entry,
                                                      entry_for(number, l->seat, OUTCOME_PENDING)))
            continue;
        raise_to(&l->page->latest, number);
        if (vacant) return number;
    }
}

void ledger_end(const ledger *l, uint64_t number, bool succeeded) {
    atomic_store_explicit(&l->page->core, sched_getcpu(), memory_order_relaxed);
    if (!succeeded) raise_to(&l->page->last_failed, number);
    *slot_for(l, number) = entry_for(number, l->seat, succeeded ? OUTCOME_DONE : OUTCOME_SKIPPED);
    wake(l);
}

uint64_t ledger_latest(const ledger *l) { return l->page->latest; }
