/* Settings from the environment. A set-user-ID program has none, and an empty one is unset. */
#pragma once

#include "base/error.h"

const char *setting_text(const char *name);

/* Leaves `value` as it is if the setting is unset, or is refused as FALX_INVALID. */
bool setting_number(const char *name, uint32_t least, uint32_t most, uint32_t *value,
                    falx_error **err);

/* Reads FALX_OPTIMIZE, which several layers heed. */
bool setting_optimizes(bool *wanted, falx_error **err);
