/* Compiling one kernel. */
#pragma once

#include "compiler/cpu/source.h"

/* The attribute of a function that runs one item at a time. */
#define SCALAR_ATTRIBUTE "falx-scalar"

/* Replaces the source's function by a cpu_entry of the same name, and sets `state_bytes`. The entry
 * and any functions that it passes a launch on to have names that start with the symbol. */
bool compile_kernel(source *s, cpu_level level, falx_error **err);
