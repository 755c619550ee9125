/* The peer: the block and the signals go through the pipes. */
#include <err.h>
#include <stdlib.h>

#include "sharing.h"

void side_open(void) {}

uint64_t *block_create(void) {
    static uint64_t block[BLOCK_WORDS];
    return block;
}

void block_give(const uint64_t *block) { pipe_send(block, BLOCK_BYTES); }

const uint64_t *block_take(void) {
    uint64_t *block = block_create();
    pipe_receive(block, BLOCK_BYTES);
    return block;
}

void block_return(const uint64_t *block) { (void)block; }
void block_reclaim(void) {}

void signals_connect(void) {}
void signal_send(uint64_t number) { pipe_send(&number, sizeof number); }

void signal_await(uint64_t number) {
    uint64_t got = 0;
    pipe_receive(&got, sizeof got);
    if (got != number) errx(EXIT_FAILURE, "wrong result");
}
