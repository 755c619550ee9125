/* The workers for the rows of ROW_SHARING. Each forks into a leader, which keeps the time, and a
 * helper. A pipe runs each way between them. A call that fails ends the process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BLOCK_BYTES ((size_t)64 << 20)
#define BLOCK_WORDS (BLOCK_BYTES / sizeof(uint64_t))

void pipe_send(const void *data, size_t bytes);
void pipe_receive(void *data, size_t bytes);

/* Each side has these. Both processes call the first. */
void side_open(void);

uint64_t *block_create(void);
/* The leader gives, the helper takes and returns, and then the leader reclaims. */
void block_give(const uint64_t *block);
const uint64_t *block_take(void);
void block_return(const uint64_t *block);
void block_reclaim(void);

/* Both processes call the first. Signals count from 1. */
void signals_connect(void);
void signal_send(uint64_t number);
void signal_await(uint64_t number);
