/* What the larger examples have in common. */
#pragma once

#include <falx/falx.h>

/* Calls `run` for each visible device that has the needed features, and prints any error that it
 * sets. Returns an exit status. */
int example_on_every_device(void (*run)(falx_device *device, void *user, falx_error **err),
                            void *user, falx_features needed);

/* The path of a file beside the running program. It lasts until the next call. */
const char *example_file(const char *name);

double example_seconds(void);
