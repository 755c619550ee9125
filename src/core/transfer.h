/* Copies that the runtime makes for itself. */
#pragma once

#include "core/context.h"

/* Copies between the host and the device's memory, and waits, apart from any queue. */
bool place_copy(place *place, void *to, const void *from, size_t bytes, falx_error **err);

/* Makes an unchecked copy command of one row. */
void copy_plain(command *c, void *to, const void *from, size_t bytes);
