/* Copies that the runtime makes for itself. */
#pragma once

#include "core/context.h"

/* Copies between the host and the device's memory, and waits, apart from any queue. */
bool place_copy(place *p, void *to, const void *from, size_t bytes, falx_error **err);
