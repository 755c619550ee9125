/* Work-item functions, and what concerns address spaces. */
#include "primitives.h"

#define BY_DIMENSION(name, primitive, beyond)    \
    OVERLOAD size_t name(uint dimension) {       \
        switch (dimension) {                     \
        case 0: return __falx_##primitive##_x(); \
        case 1: return __falx_##primitive##_y(); \
        case 2: return __falx_##primitive##_z(); \
        default: return beyond;                  \
        }                                        \
    }

BY_DIMENSION(get_global_id, global_id, 0)
BY_DIMENSION(get_local_id, local_id, 0)
BY_DIMENSION(get_group_id, group_id, 0)
BY_DIMENSION(get_global_offset, global_offset, 0)
BY_DIMENSION(get_global_size, global_size, 1)
BY_DIMENSION(get_local_size, local_size, 1)
BY_DIMENSION(get_enqueued_local_size, local_size, 1)
BY_DIMENSION(get_num_groups, group_count, 1)

OVERLOAD uint get_work_dim(void) { return __falx_dimensions(); }

static size_t id_from_offset(uint d) { return get_global_id(d) - get_global_offset(d); }

OVERLOAD size_t get_global_linear_id(void) {
    return (id_from_offset(2) * get_global_size(1) + id_from_offset(1)) * get_global_size(0) +
           id_from_offset(0);
}

OVERLOAD size_t get_local_linear_id(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) +
           get_local_id(0);
}

uint group_items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

OVERLOAD uint get_max_sub_group_size(void) { return __falx_sub_group_width(); }
OVERLOAD uint get_sub_group_id(void) { return __falx_sub_group_id(); }
OVERLOAD uint get_sub_group_local_id(void) { return __falx_sub_group_lane(); }

OVERLOAD uint get_sub_group_size(void) {
    uint width = __falx_sub_group_width();
    return __builtin_elementwise_min(width, group_items() - __falx_sub_group_id() * width);
}

OVERLOAD uint get_num_sub_groups(void) {
    return (group_items() + __falx_sub_group_width() - 1) / __falx_sub_group_width();
}

OVERLOAD uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }

/* ---- Pointers -------------------------------------------------------------------------------- */

global void *generic_to_global(void *p) {
    return __falx_is_local(p) || __falx_is_private(p) ? NULL : (global void *)p;
}
local void *generic_to_local(void *p) { return __falx_is_local(p) ? (local void *)p : NULL; }
__private void *generic_to_private(void *p) {
    return __falx_is_private(p) ? (private void *)p : NULL;
}

uint generic_get_fence(void *p) {
    return __falx_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

void store_uint_unless(bool skip, uint *place, uint value) {
    if (!skip) *place = value;
}
void store_ulong_unless(bool skip, ulong *place, ulong value) {
    if (!skip) *place = value;
}
