/* The ways to write a call to a built-in. */
#pragma once

#include "compiler/builtins/signature.h"
#include "compiler/spirv/write/writer.h"

builtin_writer write_nothing; /* a hint, which gives its first argument if anything */
builtin_writer write_work_item, write_extended, write_printf, write_dot, write_bit_reverse;
builtin_writer write_relation, write_convert, write_checked_cast, write_get_fence;
builtin_writer write_barrier, write_collective, write_async_copy, write_wait;
