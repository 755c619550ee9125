/* Filling memory that the device can reach.
 *
 * The driver sets only aligned words of up to 4 bytes, and its strided form takes over ten times
 * as long, so other patterns go to a kernel. Each thread writes the same 16 bytes again and again,
 * which works because the distance between its writes is a multiple of the pattern's length.
 */
#include "backends/cuda/fill.h"

#include "backends/cuda/internal.h"

enum { GROUP_SIZE = 256, GROUPS = 2048 };

/* The offsets are those of fill_job. */
static const char source[] =
    ".version 6.0\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".visible .entry " FILL_KERNEL
    "(.param .align 8 .b8 job[184]) {\n"
    "  .reg .pred %p;\n"
    "  .reg .b32 %i, %size, %threads, %period, %head, %tail, %phase, %x, %w<5>;\n"
    "  .reg .b64 %start, %end, %at, %pattern, %from, %step;\n"
    "  ld.param.v2.b32 {%period, %head}, [job+16];\n"
    "  ld.param.v2.b32 {%tail, %phase}, [job+24];\n"
    "  ld.param.b64 %start, [job];\n"
    "  ld.param.b64 %end, [job+8];\n"
    "  mov.b64 %pattern, job;\n"
    "  mov.b32 %size, %ntid.x;\n"
    "  mov.b32 %i, %ctaid.x;\n"
    "  mov.b32 %x, %tid.x;\n"
    "  mad.lo.u32 %i, %i, %size, %x;\n"
    /* The first threads write a byte each of the head and the tail. */
    "  setp.lt.u32 %p, %i, %head;\n"
    "  mad.wide.u32 %from, %i, 1, %pattern;\n"
    "  mad.wide.u32 %at, %i, 1, %start;\n"
    "  @%p ld.param.u8 %x, [%from+32];\n"
    "  @%p st.global.u8 [%at], %x;\n"
    "  setp.lt.u32 %p, %i, %tail;\n"
    "  mad.wide.u32 %from, %phase, 1, %from;\n"
    "  mad.wide.u32 %at, %i, 1, %end;\n"
    "  @%p ld.param.u8 %x, [%from+32];\n"
    "  @%p st.global.u8 [%at], %x;\n"
    /* This thread's 16 bytes lie within five aligned words of the pattern. */
    "  mad.lo.u32 %i, %i, 16, %head;\n"
    "  rem.u32 %phase, %i, %period;\n"
    "  shr.u32 %x, %phase, 2;\n"
    "  mad.wide.u32 %from, %x, 4, %pattern;\n"
    "  ld.param.b32 %w0, [%from+32];\n"
    "  ld.param.b32 %w1, [%from+36];\n"
    "  ld.param.b32 %w2, [%from+40];\n"
    "  ld.param.b32 %w3, [%from+44];\n"
    "  ld.param.b32 %w4, [%from+48];\n"
    "  shl.b32 %x, %phase, 3;\n"
    "  shf.r.wrap.b32 %w0, %w0, %w1, %x;\n"
    "  shf.r.wrap.b32 %w1, %w1, %w2, %x;\n"
    "  shf.r.wrap.b32 %w2, %w2, %w3, %x;\n"
    "  shf.r.wrap.b32 %w3, %w3, %w4, %x;\n"
    "  mov.b32 %threads, %nctaid.x;\n"
    "  mul.lo.u32 %threads, %threads, %size;\n"
    "  mul.wide.u32 %step, %threads, 16;\n"
    "  mad.wide.u32 %at, %i, 1, %start;\n"
    "next:\n"
    "  setp.ge.u64 %p, %at, %end;\n"
    "  @%p ret;\n"
    "  st.global.v4.b32 [%at], {%w0, %w1, %w2, %w3};\n"
    "  add.u64 %at, %at, %step;\n"
    "  bra next;\n"
    "}\n";
_Static_assert(sizeof(fill_job) == 184 && offsetof(fill_job, pattern) == 32, "as in the kernel");

bool fill_open(cuda_context *context, falx_error **err) {
    if (!CU(err, cuModuleLoadDataEx, &context->fill_module, source, 0, NULL, NULL)) return false;
    if (kernel_load(context->fill_module, FILL_KERNEL, &context->fill_kernel, err)) return true;
    driver.cuModuleUnload(context->fill_module);
    return false;
}

static bool launch_fill(const cuda_stream *stream, const command *cmd, falx_error **err) {
    size_t bytes = cmd->range.bytes;
    fill_job job = {.start = device_address(cmd->range.start), .period = cmd->payload_bytes};
    job.head = (uint32_t)MIN(-job.start % FILL_CHUNK, bytes);
    job.tail = (bytes - job.head) % FILL_CHUNK;
    job.end = job.start + bytes - job.tail;
    job.tail_phase = (uint32_t)((bytes - job.tail) % job.period);
    for (size_t i = 0; i < sizeof job.pattern; i += job.period)
        memcpy(job.pattern + i, cmd->payload, MIN(job.period, sizeof job.pattern - i));

    /* A group's bytes are a multiple of any power of two in the period. */
    uint32_t odd = job.period >> __builtin_ctz(job.period);
    uint32_t groups = (uint32_t)MIN(divide_up(bytes, GROUP_SIZE * FILL_CHUNK), GROUPS / odd * odd);
    return launch_packed(stream, stream->context->fill_kernel, (uint32_t[]){groups, 1, 1},
                         (uint32_t[]){GROUP_SIZE, 1, 1}, 0, (code_span){&job, sizeof job}, err);
}

bool fill_on_device(const cuda_stream *stream, const command *cmd, falx_error **err) {
    CUdeviceptr start = device_address(cmd->range.start);
    size_t period = cmd->payload_bytes, count = cmd->range.bytes / period;
    uint32_t word = 0;
    if (period > sizeof word || period == 3 || start % period) return launch_fill(stream, cmd, err);
    memcpy(&word, cmd->payload, period);
    if (period == 4) return CU(err, cuMemsetD32Async, start, word, count, stream->handle);
    if (period == 2) return CU(err, cuMemsetD16Async, start, (uint16_t)word, count, stream->handle);
    return CU(err, cuMemsetD8Async, start, (uint8_t)word, count, stream->handle);
}
