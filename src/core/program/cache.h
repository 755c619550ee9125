/* The compiler's answers, on disk. Trouble with the disk only costs a rebuild. */
#pragma once

#include "compiler/protocol.h"

/* Fails if its settings make no sense. */
bool cache_check(falx_error **err);

/* Only an answer whose headers are all still as they were. */
bool cache_find(digest key, arena *memory, answer *reply);
void cache_store(digest key, const answer *reply);
