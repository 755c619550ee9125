/* Another process on the same device, which does what a test tells it to. It has one block of
 * memory and one signal, its own or opened. prctl and pidfd_getfd are denied to it, so every test
 * between two peers also checks IPC-10 and IPC-11. */
#pragma once

#include "ipc/support/traces.h"
#include "support/child.h"
#include "support/gate.h"

enum { COUNT = 300000, BYTES = COUNT * sizeof(int) };

typedef enum order {
    ALLOCATE,      /* COUNT ints, each its own index */
    EXPORT_MEMORY, /* from this index on */
    OPEN_MEMORY,
    WITHDRAW,
    FREE,
    CLOSE,
    READ,  /* gives the int at this index */
    STORE, /* submits a fill of all with this value */
    CREATE_SIGNAL,
    EXPORT_SIGNAL,
    OPEN_SIGNAL,
    RELEASE_SIGNAL,
    RAISE,
    FOLLOW,
    WAIT,
    GET_STATE,
    HOLD,   /* holds the queue up */
    RESUME, /* with a value of 1, by failing */
    FINISH,
    SETTLE, /* waits for at most so many traces, and gives how many there are */
    CHANGE_USER,
    FORK, /* leaves a child that lives until the test ends */
    CALL, /* runs peer_callback */
} order;

typedef struct peer {
    pid_t process;
    int socket;
} peer;

/* Exports leave their handle here, and opens take it from here, whichever process does them. */
extern falx_ipc_handle handle;

/* The block of the process that this runs in. */
extern int *block;

/* For a test program to define. It may read and set `handle` and `block`. */
uint64_t peer_callback(uint64_t value);

/* When the test ends the peer must exit cleanly, unless it was killed. */
peer *peer_start(void);
void peer_kill(peer *p);

void peer_send(peer *p, order what, uint64_t value);
/* The peer's error, if any, goes to `err`. */
uint64_t peer_receive(peer *p);
bool peer_has_answered(const peer *p);

uint64_t peer_try(peer *p, order what, uint64_t value);

/* Fails the test on an error. */
#define peer_do(p, what, value) peer_checked(peer_try(p, what, value), __FILE__, __LINE__)
uint64_t peer_checked(uint64_t result, const char *file, int line);

/* ---- In any process ------------------------------------------------------------------------- */

/* As ALLOCATE does, but the caller frees it. */
int *shareable_block(void);
/* Opens `handle`. The caller closes it. */
int *open_block(void);
int read_int(const int *pointer);
/* These two last until the test ends. */
falx_signal *test_signal(void);
falx_signal *open_signal(void);
