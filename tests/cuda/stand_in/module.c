/* Modules and launches. Of PTX it reads the kernels' signatures and the byte arrays that start a
 * line as LLVM writes them. Linking joins the texts. */
#include <stdio.h>

#include "backends/cuda/fill.h"
#include "internal.h"

enum { MAX_SYMBOLS = 64, MAX_PARAMETERS = 16, MAX_NAME = 128, DEFAULT_SHARED_BYTES = 48 << 10 };
enum { PORTABLE_CLUSTER = 8 };

struct CUfunc_st {
    CUmodule module;
    char name[MAX_NAME];
    size_t offsets[MAX_PARAMETERS], sizes[MAX_PARAMETERS], parameter_count, parameter_bytes;
    int shared_limit;
    int cluster_blocks;
    bool may_be_large_cluster;
    bool loaded;
};

typedef struct variable {
    char name[MAX_NAME];
    CUdeviceptr address;
    size_t bytes;
} variable;

struct CUmod_st {
    object header;
    struct CUfunc_st kernels[MAX_SYMBOLS];
    variable variables[MAX_SYMBOLS];
    unsigned kernel_count, variable_count;
};

struct CUlinkState_st {
    object header;
    char *text;
};

static void (*launch_watcher)(const stand_in_launch *launch);

/* The number after `mark`, if that occurs before `end`. */
static size_t number_after(const char *text, const char *end, const char *mark, size_t otherwise) {
    const char *at = memmem(text, (size_t)(end - text), mark, strlen(mark));
    return at ? strtoul(at + strlen(mark), NULL, 10) : otherwise;
}

static void read_kernel(CUmodule module, const char *text) {
    REQUIRE(module->kernel_count < MAX_SYMBOLS, "too many kernels");
    CUfunction kernel = &module->kernels[module->kernel_count++];
    *kernel = (struct CUfunc_st){.module = module, .shared_limit = DEFAULT_SHARED_BYTES};
    sscanf(text, ".entry %127[^( \n]", kernel->name);
    const char *close = text + strcspn(text, ")");
    kernel->cluster_blocks =
        (int)number_after(close, close + strcspn(close, "{"), ".reqnctapercluster ", 0);
    while ((text = strstr(text + 1, ".param ")) && text < close) {
        REQUIRE(kernel->parameter_count < MAX_PARAMETERS, "too many parameters");
        const char *end = text + strcspn(text, ",)");
        size_t length = number_after(text, end, "[", 0);
        size_t bytes = length ? length : strtoul(text + strlen(".param .u"), NULL, 10) / 8;
        size_t alignment = length ? number_after(text, end, ".align ", 1) : bytes;
        REQUIRE(alignment, "a parameter that is not understood");
        size_t offset = (kernel->parameter_bytes + alignment - 1) / alignment * alignment;
        kernel->offsets[kernel->parameter_count] = offset;
        kernel->sizes[kernel->parameter_count++] = bytes;
        kernel->parameter_bytes = offset + bytes;
    }
}

static void read_variable(CUmodule module, const char *text) {
    REQUIRE(module->variable_count < MAX_SYMBOLS, "too many variables");
    variable *array = &module->variables[module->variable_count];
    const char *end = text + strcspn(text, ";");
    array->bytes = number_after(text, end, "[", 0);
    if (sscanf(text, ".visible .global .align %*s .b8 %127[^[]", array->name) != 1) return;
    char *contents = zeroed(array->bytes), *at = memchr(text, '{', (size_t)(end - text));
    for (size_t i = 0; at && *at != '}' && i < array->bytes; i++)
        contents[i] = (char)strtoul(at + 1, &at, 10);
    array->address = variable_new(contents, array->bytes);
    module->variable_count++;
    free(contents);
}

/* NOLINTBEGIN(readability-non-const-parameter): the driver's signatures. */

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, unsigned *names,
                            void **values) {
    ENTER();
    if (setting("STAND_IN_SLOW", 0) && strstr(image, "_and_1_more")) compile_slowly();
    if (!strstr(image, ".version ")) {
        if (count == 2 && names[0] == CU_JIT_ERROR_LOG_BUFFER)
            snprintf(values[0], (size_t)values[1], "fatal: missing .version directive");
        return CUDA_ERROR_INVALID_PTX;
    }
    *module = object_new(MODULE, sizeof **module);
    for (const char *at = image; (at = strstr(at, ".entry ")); at++) read_kernel(*module, at);
    for (const char *at = image; (at = strstr(at, ".visible .global ")); at++)
        read_variable(*module, at);
    return CUDA_SUCCESS;
}

CUresult cuLinkCreate_v2(unsigned count, unsigned *names, void **values, CUlinkState *link) {
    ENTER();
    REQUIRE(!count || (names && values), "options are missing");
    *link = object_new(LINK, sizeof **link);
    (*link)->text = zeroed(1);
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData_v2(CUlinkState link, unsigned format, void *image, size_t bytes,
                          const char *name, unsigned count, unsigned *names, void **values) {
    ENTER();
    CHECK(link, LINK);
    REQUIRE(name && (!count || (names && values)), "options are missing");
    if (format != CU_JIT_INPUT_PTX) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    REQUIRE(((char *)image)[bytes - 1] == 0, "PTX must end with a zero");
    char *before = link->text;
    REQUIRE(asprintf(&link->text, "%s%s", before, (char *)image) >= 0, "no memory");
    free(before);
    return CUDA_SUCCESS;
}

/* NOLINTEND(readability-non-const-parameter) */

CUresult cuLinkComplete(CUlinkState link, void **image, size_t *bytes) {
    ENTER();
    CHECK(link, LINK);
    *image = link->text;
    *bytes = strlen(link->text) + 1;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState link) {
    ENTER();
    CHECK(link, LINK);
    free(link->text);
    object_destroy(&link->header);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER();
    CHECK(module, MODULE);
    object_destroy(&module->header);
    for (unsigned i = 0; i < module->variable_count; i++)
        variable_free(module->variables[i].address);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name) {
    ENTER();
    CHECK(module, MODULE);
    for (const variable *it = module->variables; it < module->variables + module->variable_count;
         it++) {
        if (strcmp(it->name, name) != 0) continue;
        *address = it->address;
        if (bytes) *bytes = it->bytes;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
    ENTER();
    CHECK(module, MODULE);
    for (*kernel = module->kernels; *kernel < module->kernels + module->kernel_count; ++*kernel)
        if (!strcmp((*kernel)->name, name)) return CUDA_SUCCESS;
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module) {
    ENTER();
    CHECK(module, MODULE);
    *count = module->kernel_count;
    return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *kernels, unsigned count, CUmodule module) {
    ENTER();
    CHECK(module, MODULE);
    for (unsigned i = 0; i < count && i < module->kernel_count; i++)
        kernels[i] = &module->kernels[i];
    return CUDA_SUCCESS;
}

/* ---- Kernels --------------------------------------------------------------------------------- */

CUresult cuFuncLoad(CUfunction kernel) {
    ENTER();
    CHECK(kernel->module, MODULE);
    kernel->loaded = true;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction kernel) {
    ENTER();
    CHECK(kernel->module, MODULE);
    *name = kernel->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction kernel, size_t index, size_t *offset, size_t *bytes) {
    ENTER();
    CHECK(kernel->module, MODULE);
    if (index >= kernel->parameter_count) return CUDA_ERROR_INVALID_VALUE;
    *offset = kernel->offsets[index];
    *bytes = kernel->sizes[index];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, unsigned name, CUfunction kernel) {
    ENTER();
    CHECK(kernel->module, MODULE);
    *value = name == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
    if (name == CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) *value = kernel->cluster_blocks;
    return CUDA_SUCCESS;
}

static bool cluster_fits(CUfunction kernel) {
    return kernel->cluster_blocks <= PORTABLE_CLUSTER ||
           (kernel->may_be_large_cluster && !setting("STAND_IN_CRAMPED", 0));
}

CUresult cuOccupancyMaxActiveClusters(int *count, CUfunction kernel, const CUlaunchConfig *launch) {
    ENTER();
    CHECK(kernel->module, MODULE);
    REQUIRE(kernel->cluster_blocks && !launch->numAttrs, "only a kernel's own size is modelled");
    *count = cluster_fits(kernel);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction kernel, unsigned name, int value) {
    ENTER();
    CHECK(kernel->module, MODULE);
    if (name == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
        kernel->may_be_large_cluster = value;
    else if (name == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= MAX_SHARED_BYTES)
        kernel->shared_limit = value;
    else return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

void stand_in_watch(void (*watcher)(const stand_in_launch *launch)) {
    pthread_mutex_lock(&mutex);
    launch_watcher = watcher;
    pthread_mutex_unlock(&mutex);
}

typedef struct launch_task {
    task header;
    CUfunction kernel;
    stand_in_launch launch;
    char parameters[];
} launch_task;

static void run_launch(task *work) {
    launch_task *due = (launch_task *)work;
    CHECK(due->kernel->module, MODULE);
    due->launch.parameters = due->parameters;
    if (!strcmp(due->kernel->name, FILL_KERNEL)) imitate_fill_kernel(&due->launch);
    else if (launch_watcher) launch_watcher(&due->launch);
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **pointers, void **extra) {
    ENTER();
    CHECK(kernel->module, MODULE);
    CHECK(stream, STREAM);
    REQUIRE(kernel->loaded, "loading the kernel now could wait for one that is running");
    REQUIRE(!pointers, "only packed parameters are modelled");
    stand_in_launch launch = {
        kernel->name, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    for (; extra && extra[0]; extra += 2) {
        if (extra[0] == (void *)CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) launch.parameters = extra[1];
        else launch.parameter_bytes = *(size_t *)extra[1];
    }
    if (!grid_x || !grid_y || !grid_z || grid_x > INT32_MAX || grid_y > 65535 || grid_z > 65535 ||
        block_z > 64 || block_x * block_y * block_z > 1024 ||
        shared_bytes > (unsigned)kernel->shared_limit || !cluster_fits(kernel) ||
        (kernel->cluster_blocks && grid_x % (unsigned)kernel->cluster_blocks) ||
        launch.parameter_bytes != kernel->parameter_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (!launch_watcher && strcmp(kernel->name, FILL_KERNEL) != 0) return CUDA_ERROR_NOT_SUPPORTED;
    size_t bytes = sizeof(launch_task) + launch.parameter_bytes;
    launch_task *later = zeroed(bytes);
    *later = (launch_task){{run_launch, bytes}, kernel, launch};
    if (launch.parameters) memcpy(later->parameters, launch.parameters, launch.parameter_bytes);
    stream_push(__func__, stream, &later->header);
    return CUDA_SUCCESS;
}
