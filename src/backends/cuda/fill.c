/* Filling memory that the device can reach.
 *
 * The driver sets only aligned words of up to 4 bytes, and building a longer pattern from its
 * strided form takes over ten times as long, so all else goes to a kernel. Each thread writes the
 * same 16 bytes again and again, which works because the distance between its writes is a multiple
 * of the pattern's length.
 */
#include "backends/cuda/fill.h"

#include "backends/cuda/operation.h"

enum { GROUP_SIZE = 256, GROUPS = 2048, MAX_LAYERS = 65535 };

/* The offsets are those of fill_job. */
static const char source[] =
    ".version 6.0\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".visible .entry " FILL_KERNEL
    "(.param .align 8 .b8 job[192]) {\n"
    "  .reg .pred %p;\n"
    "  .reg .b32 %i, %size, %threads, %period, %rows, %head, %tail, %phase, %x, %w<5>;\n"
    "  .reg .b64 %start, %bytes, %end, %at, %pattern, %from, %step, %n;\n"
    "  ld.param.v2.b32 {%period, %rows}, [job+32];\n"
    "  ld.param.b64 %start, [job];\n"
    "  ld.param.b64 %bytes, [job+8];\n"
    "  mov.b64 %pattern, job;\n"
    /* Find the row. */
    "  mov.b32 %size, %ntid.y;\n"
    "  mov.b32 %i, %ctaid.y;\n"
    "  mov.b32 %x, %tid.y;\n"
    "  mad.lo.u32 %i, %i, %size, %x;\n"
    "  setp.ge.u32 %p, %i, %rows;\n"
    "  @%p ret;\n"
    "  cvt.u64.u32 %n, %i;\n"
    "  ld.param.b64 %step, [job+16];\n"
    "  mad.lo.u64 %start, %n, %step, %start;\n"
    "  cvt.u64.u32 %n, %ctaid.z;\n"
    "  ld.param.b64 %step, [job+24];\n"
    "  mad.lo.u64 %start, %n, %step, %start;\n"
    /* It is a head, aligned chunks up to `end`, and a tail, which ends with the pattern. */
    "  neg.s64 %n, %start;\n"
    "  and.b64 %n, %n, 15;\n"
    "  min.u64 %n, %n, %bytes;\n"
    "  cvt.u32.u64 %head, %n;\n"
    "  sub.u64 %n, %bytes, %n;\n"
    "  and.b64 %n, %n, 15;\n"
    "  cvt.u32.u64 %tail, %n;\n"
    "  add.u64 %end, %start, %bytes;\n"
    "  sub.u64 %end, %end, %n;\n"
    "  shl.b32 %phase, %period, 4;\n"
    "  sub.u32 %phase, %phase, %tail;\n"
    "  rem.u32 %phase, %phase, %period;\n"
    "  mov.b32 %size, %ntid.x;\n"
    "  mov.b32 %i, %ctaid.x;\n"
    "  mov.b32 %x, %tid.x;\n"
    "  mad.lo.u32 %i, %i, %size, %x;\n"
    /* The first threads write a byte each of the head and the tail. */
    "  setp.lt.u32 %p, %i, %head;\n"
    "  mad.wide.u32 %from, %i, 1, %pattern;\n"
    "  mad.wide.u32 %at, %i, 1, %start;\n"
    "  @%p ld.param.u8 %x, [%from+40];\n"
    "  @%p st.global.u8 [%at], %x;\n"
    "  setp.lt.u32 %p, %i, %tail;\n"
    "  mad.wide.u32 %from, %phase, 1, %from;\n"
    "  mad.wide.u32 %at, %i, 1, %end;\n"
    "  @%p ld.param.u8 %x, [%from+40];\n"
    "  @%p st.global.u8 [%at], %x;\n"
    /* This thread's 16 bytes lie within five aligned words of the pattern. */
    "  mad.lo.u32 %i, %i, 16, %head;\n"
    "  rem.u32 %phase, %i, %period;\n"
    "  shr.u32 %x, %phase, 2;\n"
    "  mad.wide.u32 %from, %x, 4, %pattern;\n"
    "  ld.param.b32 %w0, [%from+40];\n"
    "  ld.param.b32 %w1, [%from+44];\n"
    "  ld.param.b32 %w2, [%from+48];\n"
    "  ld.param.b32 %w3, [%from+52];\n"
    "  ld.param.b32 %w4, [%from+56];\n"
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
_Static_assert(sizeof(fill_job) == 192 && offsetof(fill_job, pattern) == 40, "as in the kernel");

bool fill_open(cuda_context *context, falx_error **err) {
    if (!CU(err, cuModuleLoadDataEx, &context->fill_module, source, 0, NULL, NULL)) return false;
    if (kernel_load(context->fill_module, FILL_KERNEL, &context->fill_kernel, err)) return true;
    driver.cuModuleUnload(context->fill_module);
    return false;
}

static bool launch_fill(sink *to, const command *cmd, falx_error **err) {
    const range_command *range = &cmd->range;
    fill_job job = {0, range->bytes, {range->pitch[0], range->pitch[1]}, cmd->payload_bytes};
    for (size_t i = 0; i < sizeof job.pattern; i += job.period)
        memcpy(job.pattern + i, cmd->payload, MIN(job.period, sizeof job.pattern - i));

    /* Short rows share a group, but each needs a thread for every byte of its head. */
    uint32_t size[3] = {FILL_CHUNK, GROUP_SIZE / FILL_CHUNK, 1}, groups[3];
    for (; size[1] > 1 && size[0] * FILL_CHUNK < range->bytes; size[1] /= 2) size[0] *= 2;
    /* A whole group's bytes are a multiple of any power of two in the period. */
    uint32_t odd = job.period >> __builtin_ctz(job.period);
    groups[0] = (uint32_t)MIN(divide_up(range->bytes, size[0] * FILL_CHUNK), GROUPS / odd * odd);

    for (size_t z = 0; z < range->slices; z += groups[2]) {
        groups[2] = (uint32_t)MIN(range->slices - z, MAX_LAYERS);
        for (size_t y = 0; y < range->rows; y += job.rows) {
            job.start = device_address(range->start + z * range->pitch[1] + y * range->pitch[0]);
            job.rows = (uint32_t)MIN(range->rows - y, MAX_LAYERS * size[1]);
            groups[1] = (uint32_t)divide_up(job.rows, size[1]);
            if (!emit_kernel(to, to->context->fill_kernel, groups, size, 0,
                             (code_span){&job, sizeof job}, err))
                return false;
        }
    }
    return true;
}

bool fill_nothing(sink *to, falx_error **err) {
    const uint32_t one[3] = {1, 1, 1};
    return emit_kernel(to, to->context->fill_kernel, one, one, 0,
                       (code_span){&(fill_job){.period = 1}, sizeof(fill_job)}, err);
}

/* A kernel that went there without access would ruin the context. */
static bool check_reach(const cuda_device *device, const range_command *range, falx_error **err) {
    if ((range->kind ? range->kind : memory_kind_of(range->start)) != FALX_MEMORY_DEVICE)
        return true;
    CUdevice owner = memory_owner_of(range->start);
    return owner == device->handle || (device->peers & peer_bit(owner)) ||
           fail(err, FALX_INVALID,
                "the memory is CUDA's device %d's; fill it there, or enable peer access", owner);
}

bool translate_fill(sink *to, const command *cmd, falx_error **err) {
    const range_command *range = &cmd->range;
    if (!check_reach(to->context->device, range, err)) return false;
    CUdeviceptr start = device_address(range->start);
    unsigned period = cmd->payload_bytes, word = 0;
    if (range->rows > 1 || range->slices > 1 || period > sizeof word || period == 3 ||
        start % period)
        return launch_fill(to, cmd, err);
    memcpy(&word, cmd->payload, period);
    CUDA_MEMSET_NODE_PARAMS set = {start, 0, word, period, range->bytes / period, 1};
    return to->take(to, &(operation){OPERATION_SET, .set = set}, err);
}
