/* The one dialect of LLVM IR that the compiler's stages share.
 *
 *     OpenCL C --clang--.                                      .-- cpu_write: a shared object
 *                        +-- link -- builtins_link -- prepare -+
 *     SPIR-V --spirv_read'                                     '-- ptx_write: PTX
 *
 * Readers give what clang gives for spir64: kernels have the spir_kernel calling convention and
 * `reqd_work_group_size` and `intel_reqd_sub_group_size` metadata; structs arrive `byval`; local
 * variables are globals in the local address space; OpenCL's built-ins are called by their mangled
 * names. Atomics and fences are LLVM's own, with the scopes below.
 *
 * After builtins_link the only undefined functions are LLVM's intrinsics and the primitives below.
 * After prepare every function is a kernel, with all its calls inlined and its memory promoted to
 * values, and its facts are known. Only the writers give the primitives their meaning.
 */
#pragma once

typedef enum address_space {
    SPACE_PRIVATE,
    SPACE_GLOBAL,
    SPACE_CONSTANT,
    SPACE_LOCAL,
    SPACE_GENERIC,
} address_space;

/* Names of synchronisation scopes. The system's is LLVM's default. */
#define SCOPE_ITEM "singlethread"
#define SCOPE_SUB_GROUP "subgroup"
#define SCOPE_GROUP "workgroup"
#define SCOPE_DEVICE "device"

/* Primitives are functions named PRIMITIVE_PREFIX and then:
 *
 * Pure; the first seven end in _x, _y or _z:
 *     i64 global_id, local_id, group_id, global_size, local_size, group_count, global_offset
 *     i32 dimensions()
 *     i32 sub_group_width()    the size of a full sub-group, a power of two up to 32
 *     i32 sub_group_id()       the linear local id divided by the width
 *     i32 sub_group_lane()     and the remainder
 *     ptr addrspace(1) print_buffer()
 *     i1  is_local(ptr addrspace(4)), is_private(ptr addrspace(4))
 *
 * Convergent:
 *     void barrier()             of the work-group; orders local and global memory within it
 *     void sub_group_barrier()   likewise, among the sub-group's active items
 *     i32  shuffle(i32 value, i32 lane)   unspecified if that lane is not active
 *     i32  ballot(i32 condition)          a bit for each active lane where it is not zero
 *
 * For PTX only, in the kernels that fuse/ makes:
 *     void team_barrier(i32 team, i32 items)   among whole sub-groups of a group; teams 0 to 14
 *     void warp_barrier()        of a whole sub-group
 *     i64  block_x()             which group of the cluster this is; see CLUSTER_METADATA
 *     void cluster_barrier()     like barrier, among all the groups of the cluster
 *     void await_previous()      lets the next kernel start, and waits for the one before
 *
 * On the CPU only, and pure:
 *     sleef_NAME(...)          SLEEF's scalar Sleef_NAME, such as sleef_sinf_u10 or sleef_pow_u10,
 *                              with operands and result all float or all double
 *     x86_NAME_ps, x86_NAME_pd   an instruction of AVX-512 on float or double: scalef, getexp,
 *                              rsqrt14, or getmant to [1, 2) with NaN for what is negative
 *
 * Before prepare only:
 *     i1 has_avx512()
 */
#define PRIMITIVE_PREFIX "__falx_"

/* On a kernel for PTX: it is launched with exactly so many groups, which all run at once. */
#define CLUSTER_METADATA "falx.cluster"
/* On a kernel for PTX: it has too few items to hide the time of a load, and no two of its pointer
 * parameters lead to the same memory. */
#define BRIEF_METADATA "falx.brief"
