/* Sharing device memory between processes.
 *
 * SYCL exports any device allocation, and falx only those that were made for it, which are slow to
 * make and take a file descriptor each. So they are made only in a process whose code links to
 * libsycl's export function, and with at most half of its descriptors. */
#include <link.h>
#include <sys/resource.h>

#include "pool.h"

static struct ur_usm_pool_handle_t_ exportable = {1, .alloc_flags = FALX_ALLOC_SHAREABLE};
static atomic_bool has_exporter;

/* The dynamic linker has added the library's address to most pointers in a dynamic section. */
static const char *address_in(const struct dl_phdr_info *library, ElfW(Addr) address) {
    return (const char *)(address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

static int links_to_export(struct dl_phdr_info *library, size_t size, void *unused) {
    static const char name[] = "memory3getEPvRKN"; /* of ipc_memory::get and ipc::memory::get */
    (void)size, (void)unused;
    const ElfW(Dyn) *entries = NULL;
    for (const ElfW(Phdr) *p = library->dlpi_phdr; p < library->dlpi_phdr + library->dlpi_phnum;
         p++)
        if (p->p_type == PT_DYNAMIC) entries = (const ElfW(Dyn) *)(library->dlpi_addr + p->p_vaddr);

    const char *names = NULL;
    size_t bytes = 0;
    for (const ElfW(Dyn) *d = entries; d && d->d_tag != DT_NULL; d++) {
        if (d->d_tag == DT_STRTAB) names = address_in(library, d->d_un.d_ptr);
        if (d->d_tag == DT_STRSZ) bytes = d->d_un.d_val;
    }
    for (const ElfW(Dyn) *d = entries; names && d->d_tag != DT_NULL; d++)
        if (d->d_tag == DT_NEEDED && strstr(names + d->d_un.d_val, "libsycl"))
            return memmem(names, bytes, name, sizeof name - 1) != NULL;
    return false;
}

static int count_loads(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    return (int)library->dlpi_adds;
}

void look_for_exporters(void) {
    static atomic_int seen;
    int loads = dl_iterate_phdr(count_loads, NULL);
    if (loads != seen && dl_iterate_phdr(links_to_export, NULL)) has_exporter = true;
    seen = loads;
}

ur_usm_pool_handle_t pool_for_export(ur_device_handle_t device) {
    struct rlimit files;
    bool fits = has_exporter && device->info->features & FALX_FEATURE_IPC_MEMORY &&
                getrlimit(RLIMIT_NOFILE, &files) == 0 && exportable.references < files.rlim_cur / 2;
    return fits ? &exportable : NULL;
}

ur_result_t urIPCGetMemHandleExp(ur_context_handle_t context, void *pointer, void **data,
                                 size_t *bytes) {
    HANDLES(context);
    POINTERS(pointer && data && bytes);
    void *base = falx_pointer_base(context->context, pointer, NULL, NULL);
    REQUIRE(falx_pointer_kind(context->context, pointer, NULL) == FALX_MEMORY_DEVICE,
            INVALID_VALUE);
    if (pool_of(base) != &exportable)
        return explain(
            "this memory cannot be exported: it is from a pool or another process, or was "
            "allocated before the exporting code was loaded, or when device allocations took half "
            "of the open files that ulimit -n allows");
    falx_ipc_handle *handle = malloc(sizeof *handle);
    ALLOCATED(handle);
    falx_error *err = NULL;
    if (falx_ipc_export(pointer, handle, &err)) *data = handle, *bytes = sizeof *handle;
    else free(handle);
    return RESULT(err, ADAPTER_SPECIFIC);
}

/* Freeing the memory has withdrawn the handle already, which is no fault. */
ur_result_t urIPCPutMemHandleExp(ur_context_handle_t context, void *data) {
    HANDLES(context);
    POINTERS(data);
    falx_ipc_withdraw(data, NULL);
    free(data);
    return UR_RESULT_SUCCESS;
}

ur_result_t urIPCOpenMemHandleExp(ur_context_handle_t context, ur_device_handle_t device,
                                  void *data, size_t bytes, void **pointer) {
    HANDLES(context && device);
    POINTERS(data && pointer);
    REQUIRE(bytes == sizeof(falx_ipc_handle), INVALID_VALUE);
    falx_error *err = NULL;
    *pointer = falx_ipc_open(device->device, context->context, data, bytes, &err);
    return RESULT(err, ADAPTER_SPECIFIC);
}

ur_result_t urIPCCloseMemHandleExp(ur_context_handle_t context, void *pointer) {
    HANDLES(context);
    POINTERS(pointer);
    falx_error *err = NULL;
    falx_ipc_close(pointer, &err);
    return RESULT(err, INVALID_VALUE);
}
