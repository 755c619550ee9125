/* The state of a signal, in memory that its processes share. Any of them may be killed between any
 * two instructions: there is no lock to be left held, and no update takes two steps. */
#pragma once

#include "backends/backend.h"

/* One user's view. Each has a seat, by which the others can tell that it is still there. */
typedef struct ledger {
    struct ledger_page *page;
    uint32_t seat;
    int seat_lock;
} ledger;

/* The file of a new ledger, or -1. */
int ledger_file_create(falx_error **err);

/* The creator joins first. `file` stays the caller's. */
bool ledger_join(ledger *l, int file, falx_error **err);
void ledger_leave(ledger *l);

/* Enters a pending raise, and returns its number, or zero. */
uint64_t ledger_begin(const ledger *l, falx_error **err);
void ledger_end(const ledger *l, uint64_t number, bool succeeded);

uint64_t ledger_latest(const ledger *l);

/* With PROGRESS_FAILED, `err` says why. */
progress ledger_poll(const ledger *l, uint64_t number, falx_error **err);
bool ledger_await(const ledger *l, uint64_t number, falx_error **err);
