/* Running a command, or a run of its units, on this thread. */
#include <pthread.h>
#include <stdlib.h>
#include <xmmintrin.h>

#include "backends/command_name.h"
#include "backends/cpu/cpu.h"
#include "backends/cpu/tuning.h"
#include "base/trace.h"

/* Round to nearest, keep subnormals, trap on nothing. The rest of MXCSR is status flags. */
enum { MXCSR_DEFAULT = 0x1f80, MXCSR_FLAGS = 0x3f };

/* The unit of a copy or fill. */
enum { PIECE_BYTES = 4096 };

/* ---- Kernels --------------------------------------------------------------------------------- */

/* Local memory, then barrier state. It grows to the largest need, and goes with its thread. */
static _Thread_local struct {
    char *memory;
    size_t bytes;
} scratch;
static pthread_key_t scratch_key;

static void drop_scratch(void *memory) {
    free(memory);
    scratch.memory = NULL;
    scratch.bytes = 0;
}

static bool make_scratch_key(void) {
    static lock guard;
    static bool made;
    lock_acquire(&guard);
    bool ok = made = made || pthread_key_create(&scratch_key, drop_scratch) == 0;
    lock_release(&guard);
    return ok;
}

static bool grow_scratch(size_t bytes, falx_error **err) {
    bytes = align_up(bytes, 64 * KIB);
    char *memory = aligned_alloc(4 * KIB, bytes);
    if (!memory || !make_scratch_key() || pthread_setspecific(scratch_key, memory) != 0) {
        free(memory);
        return fail(err, FALX_NO_MEMORY, "no room for a work-group's %zu bytes", bytes);
    }
    free(scratch.memory);
    scratch.memory = memory;
    scratch.bytes = bytes;
    return true;
}

static bool run_groups(const command *c, uint64_t first, uint64_t end, falx_error **err) {
    const kernel_facts *facts = &c->launch.function->facts;
    const grid *g = &c->launch.grid;
    char *local = NULL;
    char *state = NULL;
    if (facts->local_bytes | facts->state_bytes | c->launch.local_bytes) {
        size_t local_bytes = align_up(facts->local_bytes, LOCAL_ALIGNMENT) +
                             align_up(c->launch.local_bytes, LOCAL_ALIGNMENT);
        size_t items =
            align_up(g->local_size[0], CPU_STATE_LANES) * g->local_size[1] * g->local_size[2];
        size_t bytes = local_bytes + facts->state_bytes * items;
        if (bytes > scratch.bytes && !grow_scratch(bytes, err)) return false;
        local = scratch.memory;
        state = local + local_bytes;
    }

    cpu_entry *entry;
    memcpy(&entry, &c->launch.function->native, sizeof entry);
    unsigned mode = _mm_getcsr();
    if ((mode & ~(unsigned)MXCSR_FLAGS) != MXCSR_DEFAULT) _mm_setcsr(MXCSR_DEFAULT);
    entry(g, c->payload, local, state, first, end);
    if (_mm_getcsr() != mode) _mm_setcsr(mode);
    return true;
}

static uint64_t group_count(const grid *g) {
    return g->group_count[0] * g->group_count[1] * g->group_count[2];
}

/* Saturates. */
static uint64_t launch_cost(const launch_command *launch) {
    const grid *g = &launch->grid;
    uint64_t items = g->global_size[0] * g->global_size[1] * g->global_size[2];
    uint64_t cost = launch->function->facts.cost;
    if (cost == COST_UNBOUNDED || items > UINT32_MAX / 2) return UINT64_MAX;
    return items * cost + group_count(g) * GROUP_COST;
}

/* ---- Copies and fills ------------------------------------------------------------------------ */

/* The rows that a copy or fill writes. */
typedef struct shape {
    size_t row_bytes;
    size_t rows_per_slice;
    size_t rows;
} shape;

static shape shape_of(const command *c) {
    if (c->kind == COMMAND_FILL)
        return (shape){c->range.bytes, c->range.rows, c->range.rows * c->range.slices};
    return (shape){c->copy.extent[0], c->copy.extent[1], c->copy.extent[1] * c->copy.extent[2]};
}

/* Writes one period, then doubles what is there for as long as that stays in the first cache. */
static void fill(char *to, size_t bytes, const char *pattern, size_t period, size_t phase) {
    if (period == 1) {
        memset(to, *pattern, bytes);
        return;
    }
    size_t done = MIN(period, bytes);
    for (size_t i = 0; i < done; i++, phase++)
        to[i] = pattern[phase < period ? phase : phase - period];
    for (size_t source = done; done < bytes;) {
        size_t step = MIN(source, bytes - done);
        memcpy(to + done, to, step);
        done += step;
        if (source < 8 * KIB) source = done;
    }
}

static void write_row(const command *c, size_t slice, size_t row, size_t column, size_t bytes) {
    const copy_command *copy = &c->copy;
    const range_command *range = &c->range;
    if (c->kind == COMMAND_COPY)
        memcpy(copy->to + slice * copy->to_pitch[1] + row * copy->to_pitch[0] + column,
               copy->from + slice * copy->from_pitch[1] + row * copy->from_pitch[0] + column,
               bytes);
    else
        fill(range->start + slice * range->pitch[1] + row * range->pitch[0] + column, bytes,
             c->payload, c->payload_bytes, column % c->payload_bytes);
}

/* The bytes from `at` up to `end`, counted without the gaps between rows. */
static void write_part(const command *c, size_t at, size_t end) {
    shape s = shape_of(c);
    end = MIN(end, s.row_bytes * s.rows);
    if (s.rows == 1) {
        write_row(c, 0, 0, at, end - at);
        return;
    }
    size_t column = at % s.row_bytes;
    size_t row = at / s.row_bytes % s.rows_per_slice;
    size_t slice = at / s.row_bytes / s.rows_per_slice;
    while (at < end) {
        size_t bytes = MIN(s.row_bytes - column, end - at);
        write_row(c, slice, row, column, bytes);
        at += bytes;
        column = 0;
        if (++row == s.rows_per_slice) row = 0, slice++;
    }
}

/* ---- Any command ----------------------------------------------------------------------------- */

static bool writes_rows(const command *c) {
    return c->kind == COMMAND_COPY || c->kind == COMMAND_FILL;
}

uint64_t command_weight(const command *c) {
    if (c->kind == COMMAND_LAUNCH)
        return c->launch.function->facts.stack_bytes > CALLER_STACK_BYTES ? UINT64_MAX
                                                                          : launch_cost(&c->launch);
    if (!writes_rows(c)) return 0;
    shape s = shape_of(c);
    return s.rows * (GROUP_COST + s.row_bytes / BYTES_PER_COST);
}

division command_divide(const command *c) {
    if (c->kind == COMMAND_LAUNCH)
        return (division){group_count(&c->launch.grid), launch_cost(&c->launch) / TILE_COST,
                          c->launch.function->facts.flags & KERNEL_ORDERLESS};
    if (!writes_rows(c)) return (division){1, 1, false};
    shape s = shape_of(c);
    size_t bytes = s.row_bytes * s.rows;
    uint64_t tiles = command_weight(c) / TILE_COST;
    if (s.rows == 1) tiles = MIN(tiles, MAX(bytes / COPY_TILE_BYTES, TILES_PER_THREAD));
    return (division){divide_up(bytes, PIECE_BYTES), tiles, true};
}

/* All memory is near the CPU, so hints do nothing. */
bool command_run_units(const command *c, uint64_t first, uint64_t end, falx_error **err) {
    if (c->kind == COMMAND_LAUNCH) return run_groups(c, first, end, err);
    if (writes_rows(c)) write_part(c, first * PIECE_BYTES, end * PIECE_BYTES);
    if (c->kind == COMMAND_CALL) c->call.run(c->call.user);
    return true;
}

static bool run_whole(const command *c, falx_error **err) {
    if (c->kind == COMMAND_LAUNCH) return run_groups(c, 0, group_count(&c->launch.grid), err);
    return command_run_units(c, 0, SIZE_MAX / PIECE_BYTES, err);
}

__attribute__((cold, noinline)) static bool run_traced(const command *c, falx_error **err) {
    TRACE_SPAN(command_name(c));
    return run_whole(c, err);
}

bool command_run(const command *c, falx_error **err) {
    return trace_possible ? run_traced(c, err) : run_whole(c, err);
}
