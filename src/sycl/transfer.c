/* Copies and fills, all of which are strided ones. */
#include "command.h"

/* One side of a transfer: a buffer or a pointer, and where the region lies in it. */
typedef struct side {
    ur_result_t fault;
    falx_buffer *buffer;
    const void *pointer;
    ur_rect_offset_t origin;
    size_t pitch[2]; /* zero for no gap */
} side;

static side in_box(ur_mem_handle_t memory, ur_rect_offset_t origin, size_t row, size_t slice) {
    if (!memory) return (side){UR_RESULT_ERROR_INVALID_NULL_HANDLE};
    return (side){.buffer = memory->buffer, .origin = origin, .pitch = {row, slice}};
}

static side at_box(const void *pointer, ur_rect_offset_t origin, size_t row, size_t slice) {
    if (!pointer) return (side){UR_RESULT_ERROR_INVALID_NULL_POINTER};
    return (side){.pointer = pointer, .origin = origin, .pitch = {row, slice}};
}

static side in(ur_mem_handle_t memory, size_t offset) {
    return in_box(memory, (ur_rect_offset_t){offset}, 0, 0);
}

static side at_rows(const void *pointer, size_t pitch) {
    return at_box(pointer, (ur_rect_offset_t){0}, pitch, 0);
}

static side at(const void *pointer) { return at_rows(pointer, 0); }

static ur_rect_region_t row_of(size_t bytes) { return (ur_rect_region_t){bytes, 1, 1}; }

static ur_result_t locate(const side *s, ur_rect_region_t region, size_t *pitch, size_t *offset) {
    TRY(s->fault);
    REQUIRE(region.width && region.height && region.depth, INVALID_SIZE);
    size_t slice, rows, slices;
    pitch[0] = s->pitch[0] ? s->pitch[0] : region.width;
    REQUIRE(!__builtin_mul_overflow(pitch[0], region.height, &slice), INVALID_SIZE);
    pitch[1] = s->pitch[1] ? s->pitch[1] : slice;
    REQUIRE(pitch[0] >= region.width && pitch[1] >= slice, INVALID_SIZE);
    REQUIRE(!__builtin_mul_overflow(s->origin.y, pitch[0], &rows) &&
                !__builtin_mul_overflow(s->origin.z, pitch[1], &slices) &&
                !__builtin_add_overflow(rows, slices, offset) &&
                !__builtin_add_overflow(*offset, s->origin.x, offset),
            INVALID_SIZE);
    return UR_RESULT_SUCCESS;
}

static ur_result_t copy(const route *way, side to, side from, ur_rect_region_t region) {
    command c = {COPY, .copy = {sizeof c.copy,
                                (void *)to.pointer,
                                from.pointer,
                                {region.width, region.height, region.depth},
                                .to_buffer = to.buffer,
                                .from_buffer = from.buffer}};
    TRY(from.fault);
    TRY(locate(&to, region, c.copy.to_pitch, &c.copy.to_offset));
    TRY(locate(&from, region, c.copy.from_pitch, &c.copy.from_offset));

    /* Programs copy memory onto itself, and falx refuses any overlap. */
    if (to.buffer == from.buffer && to.pointer == from.pointer && way->queue &&
        c.copy.to_offset == c.copy.from_offset && c.copy.to_pitch[0] == c.copy.from_pitch[0] &&
        c.copy.to_pitch[1] == c.copy.from_pitch[1])
        c.kind = BARRIER;
    return submit(way, &c);
}

static ur_result_t fill(const route *way, side to, const void *pattern, size_t pattern_bytes,
                        size_t bytes) {
    command c = {FILL, .fill = {sizeof c.fill,
                                (void *)to.pointer,
                                pattern,
                                pattern_bytes,
                                {bytes, 1, 1},
                                .buffer = to.buffer}};
    TRY(locate(&to, row_of(bytes), c.fill.pitch, &c.fill.offset));
    POINTERS(pattern);
    REQUIRE(pattern_bytes && bytes % pattern_bytes == 0, INVALID_SIZE);
    return submit(way, &c);
}

/* The parameters that the rectangular transfers share, and the sides that they give. */
#define BOXES                                                                            \
    ur_rect_offset_t first_origin, ur_rect_offset_t second_origin, ur_rect_region_t box, \
        size_t first_row, size_t first_slice, size_t second_row, size_t second_slice
#define FIRST(memory) in_box(memory, first_origin, first_row, first_slice)
#define SECOND(kind, place) kind##_box(place, second_origin, second_row, second_slice)

/* ---- On queues ------------------------------------------------------------------------------- */

ur_result_t urEnqueueUSMMemcpy(ur_queue_handle_t queue, bool blocking, void *to, const void *from,
                               size_t bytes, EVENTS) {
    return copy(ENQUEUE(USM_MEMCPY, queue, blocking), at(to), at(from), row_of(bytes));
}

ur_result_t urEnqueueUSMMemcpy2D(ur_queue_handle_t queue, bool blocking, void *to, size_t to_pitch,
                                 const void *from, size_t from_pitch, size_t width, size_t height,
                                 EVENTS) {
    REQUIRE(to_pitch && from_pitch, INVALID_SIZE);
    return copy(ENQUEUE(USM_MEMCPY_2D, queue, blocking), at_rows(to, to_pitch),
                at_rows(from, from_pitch), (ur_rect_region_t){width, height, 1});
}

ur_result_t urEnqueueUSMFill(ur_queue_handle_t queue, void *to, size_t pattern_bytes,
                             const void *pattern, size_t bytes, EVENTS) {
    return fill(ENQUEUE(USM_FILL, queue, false), at(to), pattern, pattern_bytes, bytes);
}

ur_result_t urEnqueueMemBufferRead(ur_queue_handle_t queue, ur_mem_handle_t from, bool blocking,
                                   size_t offset, size_t bytes, void *to, EVENTS) {
    return copy(ENQUEUE(MEM_BUFFER_READ, queue, blocking), at(to), in(from, offset), row_of(bytes));
}

ur_result_t urEnqueueMemBufferWrite(ur_queue_handle_t queue, ur_mem_handle_t to, bool blocking,
                                    size_t offset, size_t bytes, const void *from, EVENTS) {
    return copy(ENQUEUE(MEM_BUFFER_WRITE, queue, blocking), in(to, offset), at(from),
                row_of(bytes));
}

ur_result_t urEnqueueMemBufferCopy(ur_queue_handle_t queue, ur_mem_handle_t from,
                                   ur_mem_handle_t to, size_t from_offset, size_t to_offset,
                                   size_t bytes, EVENTS) {
    return copy(ENQUEUE(MEM_BUFFER_COPY, queue, false), in(to, to_offset), in(from, from_offset),
                row_of(bytes));
}

ur_result_t urEnqueueMemBufferReadRect(ur_queue_handle_t queue, ur_mem_handle_t from, bool blocking,
                                       BOXES, void *to, EVENTS) {
    return copy(ENQUEUE(MEM_BUFFER_READ_RECT, queue, blocking), SECOND(at, to), FIRST(from), box);
}

ur_result_t urEnqueueMemBufferWriteRect(ur_queue_handle_t queue, ur_mem_handle_t to, bool blocking,
                                        BOXES, void *from, EVENTS) {
    return copy(ENQUEUE(MEM_BUFFER_WRITE_RECT, queue, blocking), FIRST(to), SECOND(at, from), box);
}

ur_result_t urEnqueueMemBufferCopyRect(ur_queue_handle_t queue, ur_mem_handle_t from,
                                       ur_mem_handle_t to, BOXES, EVENTS) {
    return copy(ENQUEUE(MEM_BUFFER_COPY_RECT, queue, false), SECOND(in, to), FIRST(from), box);
}

ur_result_t urEnqueueMemBufferFill(ur_queue_handle_t queue, ur_mem_handle_t to, const void *pattern,
                                   size_t pattern_bytes, size_t offset, size_t bytes, EVENTS) {
    return fill(ENQUEUE(MEM_BUFFER_FILL, queue, false), in(to, offset), pattern, pattern_bytes,
                bytes);
}

static side in_variable(ur_queue_handle_t queue, ur_program_handle_t program, const char *name,
                        size_t offset, size_t bytes) {
    void *start = NULL;
    size_t size = 0;
    ur_result_t fault = urProgramGetGlobalVariablePointer(queue ? queue->device : NULL, program,
                                                          name, &size, &start);
    if (!fault && (offset > size || bytes > size - offset)) fault = UR_RESULT_ERROR_INVALID_VALUE;
    return (side){fault, .pointer = start, .origin = {offset}};
}

ur_result_t urEnqueueDeviceGlobalVariableWrite(ur_queue_handle_t queue, ur_program_handle_t program,
                                               const char *name, bool blocking, size_t bytes,
                                               size_t offset, const void *from, EVENTS) {
    return copy(ENQUEUE(DEVICE_GLOBAL_VARIABLE_WRITE, queue, blocking),
                in_variable(queue, program, name, offset, bytes), at(from), row_of(bytes));
}

ur_result_t urEnqueueDeviceGlobalVariableRead(ur_queue_handle_t queue, ur_program_handle_t program,
                                              const char *name, bool blocking, size_t bytes,
                                              size_t offset, void *to, EVENTS) {
    POINTERS(to);
    return copy(ENQUEUE(DEVICE_GLOBAL_VARIABLE_READ, queue, blocking), at(to),
                in_variable(queue, program, name, offset, bytes), row_of(bytes));
}

/* ---- In command buffers ---------------------------------------------------------------------- */

#define BUFFER ur_exp_command_buffer_handle_t buffer

ur_result_t urCommandBufferAppendUSMMemcpyExp(BUFFER, void *to, const void *from, size_t bytes,
                                              POINTS) {
    return copy(APPEND(buffer), at(to), at(from), row_of(bytes));
}

ur_result_t urCommandBufferAppendUSMFillExp(BUFFER, void *to, const void *pattern,
                                            size_t pattern_bytes, size_t bytes, POINTS) {
    return fill(APPEND(buffer), at(to), pattern, pattern_bytes, bytes);
}

ur_result_t urCommandBufferAppendMemBufferReadExp(BUFFER, ur_mem_handle_t from, size_t offset,
                                                  size_t bytes, void *to, POINTS) {
    return copy(APPEND(buffer), at(to), in(from, offset), row_of(bytes));
}

ur_result_t urCommandBufferAppendMemBufferWriteExp(BUFFER, ur_mem_handle_t to, size_t offset,
                                                   size_t bytes, const void *from, POINTS) {
    return copy(APPEND(buffer), in(to, offset), at(from), row_of(bytes));
}

ur_result_t urCommandBufferAppendMemBufferCopyExp(BUFFER, ur_mem_handle_t from, ur_mem_handle_t to,
                                                  size_t from_offset, size_t to_offset,
                                                  size_t bytes, POINTS) {
    return copy(APPEND(buffer), in(to, to_offset), in(from, from_offset), row_of(bytes));
}

ur_result_t urCommandBufferAppendMemBufferReadRectExp(BUFFER, ur_mem_handle_t from, BOXES, void *to,
                                                      POINTS) {
    return copy(APPEND(buffer), SECOND(at, to), FIRST(from), box);
}

ur_result_t urCommandBufferAppendMemBufferWriteRectExp(BUFFER, ur_mem_handle_t to, BOXES,
                                                       void *from, POINTS) {
    return copy(APPEND(buffer), FIRST(to), SECOND(at, from), box);
}

ur_result_t urCommandBufferAppendMemBufferCopyRectExp(BUFFER, ur_mem_handle_t from,
                                                      ur_mem_handle_t to, BOXES, POINTS) {
    return copy(APPEND(buffer), SECOND(in, to), FIRST(from), box);
}

ur_result_t urCommandBufferAppendMemBufferFillExp(BUFFER, ur_mem_handle_t to, const void *pattern,
                                                  size_t pattern_bytes, size_t offset, size_t bytes,
                                                  POINTS) {
    return fill(APPEND(buffer), in(to, offset), pattern, pattern_bytes, bytes);
}
