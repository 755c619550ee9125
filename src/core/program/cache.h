/* The compiler's answers, on disk. Nothing here can fail: trouble only costs a rebuild. */
#pragma once

#include "compiler/protocol.h"

/* Only an answer whose headers are all still as they were. */
bool cache_find(digest key, arena *memory, answer *reply);
void cache_store(digest key, const answer *reply);
