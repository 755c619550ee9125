/* A line on the terminal for work that takes long and cannot say how far it is. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"

static pthread_t ticker;
static sem_t finished;
static bool ticking;

static void *tick(void *what) {
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    unsigned seconds = 0;
    for (next.tv_sec++; sem_clockwait(&finished, CLOCK_MONOTONIC, &next) != 0; next.tv_sec++)
        fprintf(stderr, "\r%s: %u s", (const char *)what, ++seconds);
    if (seconds) fputs("\r\033[K", stderr);
    return NULL;
}

void cli_progress_begin(const char *what) {
    ticking = isatty(STDERR_FILENO) && sem_init(&finished, false, 0) == 0 &&
              pthread_create(&ticker, NULL, tick, (void *)what) == 0;
}

void cli_progress_end(void) {
    if (!ticking) return;
    sem_post(&finished);
    pthread_join(ticker, NULL);
}
