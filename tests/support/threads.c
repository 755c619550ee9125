#include "support/threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAUSE_US = 15000, MAX_THREADS = 64 };

void test_pause(void) { usleep(PAUSE_US); }

struct background {
    pthread_t thread;
    void (*run)(void *);
    void *user;
    atomic_bool returned;
};

static void *run_in_background(void *argument) {
    background *b = argument;
    b->run(b->user);
    b->returned = true;
    return NULL;
}

background *test_in_background(void (*run)(void *user), void *user) {
    background *b = test_keep(calloc(1, sizeof *b), free);
    b->run = run;
    b->user = user;
    assert_int_equal(pthread_create(&b->thread, NULL, run_in_background, b), 0);
    return b;
}

bool test_has_returned(background *b) {
    test_pause();
    return b->returned;
}

void test_join(background *b) { assert_int_equal(pthread_join(b->thread, NULL), 0); }

typedef struct runner {
    pthread_t thread;
    size_t index;
    void (*run)(size_t, void *);
    void *user;
} runner;

static void *run_one(void *argument) {
    const runner *r = argument;
    r->run(r->index, r->user);
    return NULL;
}

void test_in_parallel(size_t threads, void (*run)(size_t index, void *user), void *user) {
    runner runners[MAX_THREADS];
    assert_true(threads <= MAX_THREADS);
    for (size_t i = 0; i < threads; i++) {
        runners[i] = (runner){.index = i, .run = run, .user = user};
        assert_int_equal(pthread_create(&runners[i].thread, NULL, run_one, &runners[i]), 0);
    }
    for (size_t i = 0; i < threads; i++) pthread_join(runners[i].thread, NULL);
}
