/* Unified memory and buffers. */
#include "pool.h"

ur_result_t allocate(ur_context_handle_t context, ur_device_handle_t device, falx_memory_kind kind,
                     size_t alignment, ur_usm_pool_handle_t pool, size_t bytes, void **pointer) {
    REQUIRE(bytes && bytes <= device->info->max_allocation_bytes, INVALID_USM_SIZE);
    falx_error *err = NULL;
    void *made = falx_alloc_with(
        device->device,
        FALX_DESC(falx_alloc_desc, .context = context->context, .kind = kind, .bytes = bytes,
                  .alignment = alignment, .flags = pool ? pool->alloc_flags : 0),
        &err);
    TRY(RESULT(err, INVALID_VALUE));
    ur_result_t result = pool ? pool_add(pool, made, bytes) : UR_RESULT_SUCCESS;
    if (result) falx_free(made, NULL);
    else *pointer = made;
    return result;
}

static ur_result_t zero_now(ur_context_handle_t context, ur_device_handle_t device, void *pointer,
                            size_t bytes) {
    falx_error *err = NULL;
    falx_queue *queue = falx_queue_create(
        device->device, FALX_DESC(falx_queue_desc, .context = context->context), &err);
    falx_fill(queue, pointer, "", 1, bytes, NULL, &err);
    falx_queue_wait(queue, &err);
    falx_queue_release(queue);
    if (err) urUSMFree(context, pointer);
    return RESULT(err, ADAPTER_SPECIFIC);
}

static ur_result_t allocate_now(ur_context_handle_t context, ur_device_handle_t device,
                                falx_memory_kind kind, const ur_usm_desc_t *desc,
                                ur_usm_pool_handle_t pool, size_t bytes, void **pointer) {
    HANDLES(context && device);
    POINTERS(pointer);
    REQUIRE(!desc || !(desc->hints & UR_USM_ADVICE_FLAGS_MASK), INVALID_ENUMERATION);
    *pointer = NULL;
    if (!pool && kind == FALX_MEMORY_DEVICE) pool = pool_for_export(device);
    TRY(allocate(context, device, kind, desc ? desc->align : 0, pool, bytes, pointer));
    return pool && pool->zeroed ? zero_now(context, device, *pointer, bytes) : UR_RESULT_SUCCESS;
}

ur_result_t urUSMHostAlloc(ur_context_handle_t context, const ur_usm_desc_t *desc,
                           ur_usm_pool_handle_t pool, size_t bytes, void **pointer) {
    HANDLES(context);
    return allocate_now(context, context->devices[0], FALX_MEMORY_HOST, desc, pool, bytes, pointer);
}

ur_result_t urUSMDeviceAlloc(ur_context_handle_t context, ur_device_handle_t device,
                             const ur_usm_desc_t *desc, ur_usm_pool_handle_t pool, size_t bytes,
                             void **pointer) {
    return allocate_now(context, device, FALX_MEMORY_DEVICE, desc, pool, bytes, pointer);
}

ur_result_t urUSMSharedAlloc(ur_context_handle_t context, ur_device_handle_t device,
                             const ur_usm_desc_t *desc, ur_usm_pool_handle_t pool, size_t bytes,
                             void **pointer) {
    return allocate_now(context, device, FALX_MEMORY_SHARED, desc, pool, bytes, pointer);
}

ur_result_t urUSMFree(ur_context_handle_t context, void *pointer) {
    HANDLES(context);
    POINTERS(pointer);
    falx_error *err = NULL;
    pool_remove(pointer);
    falx_free(pointer, &err);
    return RESULT(err, INVALID_MEM_OBJECT);
}

ur_result_t urUSMGetMemAllocInfo(ur_context_handle_t context, const void *pointer,
                                 ur_usm_alloc_info_t name, QUERY) {
    static const ur_usm_type_t types[] = {[FALX_MEMORY_UNKNOWN] = UR_USM_TYPE_UNKNOWN,
                                          [FALX_MEMORY_DEVICE] = UR_USM_TYPE_DEVICE,
                                          [FALX_MEMORY_HOST] = UR_USM_TYPE_HOST,
                                          [FALX_MEMORY_SHARED] = UR_USM_TYPE_SHARED};
    HANDLES(context);
    POINTERS(pointer);
    falx_context *own = context->context;
    if (name == UR_USM_ALLOC_INFO_TYPE) return U32(types[falx_pointer_kind(own, pointer, NULL)]);

    size_t bytes = 0;
    void *base = falx_pointer_base(own, pointer, &bytes, NULL);
    REQUIRE(base, INVALID_MEM_OBJECT);
    ur_usm_pool_handle_t pool = pool_of(base); /* the one for exports has no context */
    switch (name) {
    case UR_USM_ALLOC_INFO_BASE_PTR: return HANDLE(base);
    case UR_USM_ALLOC_INFO_SIZE: return U64(bytes);
    case UR_USM_ALLOC_INFO_DEVICE:
        return HANDLE(device_handle(context, falx_pointer_device(own, pointer, NULL)));
    case UR_USM_ALLOC_INFO_POOL: return HANDLE(pool && pool->context ? pool : NULL);
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
}

/* ---- Buffers --------------------------------------------------------------------------------- */

static ur_result_t wrap_buffer(struct ur_mem_handle_t_ contents, ur_mem_handle_t *handle) {
    ur_mem_handle_t memory = malloc(sizeof *memory);
    if (!memory) falx_buffer_release(contents.buffer, NULL);
    ALLOCATED(memory);
    *memory = contents;
    *handle = memory;
    return urContextRetain(memory->context);
}

static ur_result_t destroy_buffer(ur_mem_handle_t memory) {
    falx_error *err = NULL;
    falx_buffer_release(memory->buffer, &err);
    urContextRelease(memory->context);
    free(memory);
    return RESULT(err, INVALID_MEM_OBJECT);
}

COUNTED(urMemRetain, urMemRelease, ur_mem_handle_t, destroy_buffer)

ur_result_t urMemBufferCreate(ur_context_handle_t context, ur_mem_flags_t flags, size_t bytes,
                              const ur_buffer_properties_t *properties, ur_mem_handle_t *handle) {
    HANDLES(context);
    POINTERS(handle);
    REQUIRE(!(flags & UR_MEM_FLAGS_MASK), INVALID_ENUMERATION);
    REQUIRE(bytes, INVALID_BUFFER_SIZE);
    void *host = properties ? properties->pHost : NULL;
    bool attach = flags & UR_MEM_FLAG_USE_HOST_POINTER;
    REQUIRE(!host == !(attach || flags & UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER), INVALID_HOST_PTR);

    falx_buffer_desc desc = {sizeof desc, bytes, .data = attach ? NULL : host,
                             .host = attach ? host : NULL};
    if (attach && flags & UR_MEM_FLAG_READ_ONLY) desc.flags = FALX_BUFFER_HOST_READ_ONLY;
    falx_error *err = NULL;
    falx_buffer *buffer = falx_buffer_create(&desc, &err);
    TRY(RESULT(err, INVALID_BUFFER_SIZE));
    return wrap_buffer((struct ur_mem_handle_t_){1, buffer, context, flags, bytes}, handle);
}

ur_result_t urMemBufferPartition(ur_mem_handle_t whole, ur_mem_flags_t flags,
                                 ur_buffer_create_type_t type, const ur_buffer_region_t *region,
                                 ur_mem_handle_t *handle) {
    HANDLES(whole);
    POINTERS(region && handle);
    REQUIRE(!(flags & UR_MEM_FLAGS_MASK) && type == UR_BUFFER_CREATE_TYPE_REGION,
            INVALID_ENUMERATION);
    REQUIRE(!whole->is_part, INVALID_MEM_OBJECT);
    REQUIRE(region->size, INVALID_BUFFER_SIZE);
    const ur_mem_flags_t limits = UR_MEM_FLAG_READ_ONLY | UR_MEM_FLAG_WRITE_ONLY;
    REQUIRE(!(whole->flags & limits) || !flags || flags & whole->flags & limits, INVALID_VALUE);

    ur_context_handle_t context = whole->context;
    bool aligned = false;
    for (uint32_t i = 0; i < context->device_count; i++)
        aligned |= region->origin % context->devices[i]->info->base_alignment == 0;
    REQUIRE(aligned, MISALIGNED_SUB_BUFFER_OFFSET);

    falx_error *err = NULL;
    falx_buffer *part = falx_buffer_create_sub(whole->buffer, region->origin, region->size, &err);
    TRY(RESULT(err, INVALID_BUFFER_SIZE));
    return wrap_buffer((struct ur_mem_handle_t_){1, part, context, flags, region->size, true},
                       handle);
}

ur_result_t urMemGetInfo(ur_mem_handle_t memory, ur_mem_info_t name, QUERY) {
    HANDLES(memory);
    switch (name) {
    case UR_MEM_INFO_SIZE: return U64(memory->bytes);
    case UR_MEM_INFO_CONTEXT: return HANDLE(memory->context);
    case UR_MEM_INFO_REFERENCE_COUNT: return U32(memory->references);
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
}
