#include "core/crew.h"

#define IDLE_LIFE (2 * SECOND)

struct crew {
    const char *name;
    unsigned limit;
    lock guard;
    job *first;
    job *last;
    unsigned threads;
    unsigned sleepers;
    bool summoned; /* a thread is on its way to the list, and will summon the next if need be */
    atomic_uint signal;
};

crew host_crew = {.name = "falx-host", .limit = 1024};
crew service_crew = {.name = "falx-service", .limit = 32};
crew optimiser_crew = {.name = "falx-optimiser", .limit = 1};

static void *serve(void *argument);

/* With the lock held. One thread at a time, so that a burst of short jobs starts few. */
static void summon(crew *c, falx_error **err) {
    if (c->summoned) return;
    if (c->sleepers) {
        c->summoned = true;
        c->signal++;
        futex_wake(&c->signal, 1);
    } else if (c->threads < c->limit && thread_start(c->name, 0, serve, c, err)) {
        c->summoned = true;
        c->threads++;
    }
}

static void *serve(void *argument) {
    crew *c = argument;
    lock_acquire(&c->guard);
    c->summoned = false;
    for (bool wanted = true; wanted || c->first;) {
        job *j = c->first;
        if (j) {
            c->first = j->next;
            if (c->first) summon(c, NULL);
            lock_release(&c->guard);
            j->run(j, c);
            lock_acquire(&c->guard);
            wanted = true;
        } else {
            unsigned seen = c->signal;
            c->sleepers++;
            lock_release(&c->guard);
            wanted = futex_wait(&c->signal, seen, IDLE_LIFE);
            lock_acquire(&c->guard);
            c->sleepers--;
            c->summoned = false;
        }
    }
    c->threads--;
    lock_release(&c->guard);
    return NULL;
}

bool crew_post(crew *c, job *j, falx_error **err) {
    lock_acquire(&c->guard);
    summon(c, c->threads ? NULL : err);
    bool staffed = c->threads > 0;
    if (staffed) {
        j->next = NULL;
        *(c->first ? &c->last->next : &c->first) = j;
        c->last = j;
    }
    lock_release(&c->guard);
    return staffed;
}
