/* Good arguments for any public function, on the fixture's device. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Leaves the objects made so far as they are, for good, and makes new ones. */
void world_renew(void);

/* The value for a parameter, declared as in the header. Lists have one item, and a null after it.
 * A struct is the caller's to change until the next call for it. */
uintptr_t world_argument(const char *function, const char *declaration);

/* A handle of each kind, by its type's name. Null past the last. */
const char *world_handle(size_t index, void **handle);

/* Waits for what a call has submitted, whatever comes of it. */
void world_settle(void);
