/* Having the driver build code, and describing its kernels. */
#include <elf.h>
#include <stdio.h>

#include "backends/arguments.h"
#include "backends/opencl/internal.h"

/* ---- Building -------------------------------------------------------------------------------- */

static const char spirv_magic[4] = {3, 2, 0x23, 7};

static bool starts_as(const code_span *code, const char magic[4]) {
    return code->bytes >= 4 && memcmp(code->data, magic, 4) == 0;
}

/* Ends a failed step: adds the driver's log to the error, and releases the program, if any. */
static cl_program give_up(const opencl_context *context, cl_program program, falx_error **err) {
    if (!program) return NULL;
    char *log = CL_GET_ALL(NULL, clGetProgramBuildInfo, program, context->device->handle,
                           CL_PROGRAM_BUILD_LOG);
    if (log && *log && failed(err)) {
        falx_error *bare = *err;
        *err = NULL;
        error_format(err, falx_error_code(bare), "%s:\n%s", falx_error_message(bare), log);
        falx_error_free(bare);
    }
    free(log);
    CL(NULL, clReleaseProgram, program);
    return NULL;
}

static cl_program build_program(const opencl_context *context, cl_program program,
                                const char *options, falx_error **err) {
    return CL(err, clBuildProgram, program, 1, &context->device->handle, options, NULL, NULL)
               ? program
               : give_up(context, program, err);
}

/* Builds a unit of source, or only compiles it. falx's default is the newest OpenCL C. */
static cl_program from_unit(const opencl_context *context, const char *given, const char *source,
                            bool alone, falx_error **err) {
    unsigned version = context->device->version;
    const char *dialect = strstr(given, "-cl-std=") || version < 20 ? ""
                          : version < 30                            ? "-cl-std=CL2.0"
                                                                    : "-cl-std=CL3.0";
    char *options = NULL;
    if (asprintf(&options, "-w %s %s", dialect, given) < 0) return fail_memory(err), NULL;
    cl_program program = NULL;
    if (CL_MAKE(err, program, clCreateProgramWithSource, context->realm->handle, 1, &source,
                NULL)) {
        if (alone) program = build_program(context, program, options, err);
        else if (!CL(err, clCompileProgram, program, 1, &context->device->handle, options, 0, NULL,
                     NULL, NULL, NULL))
            program = give_up(context, program, err);
    }
    free(options);
    return program;
}

/* Takes the form that DRIVER_SOURCE describes. */
static cl_program from_source(const opencl_context *context, const code_span *code,
                              falx_error **err) {
    const char *at = code->data;
    cl_uint count = 0, compiled = 0;
    for (size_t i = 0; i < code->bytes; i++) count += !at[i];
    count /= 2;
    if (count == 1) return from_unit(context, at, strchr(at, 0) + 1, true, err);

    cl_program *objects = (cl_program *)calloc(count + 1, sizeof(cl_program));
    if (!objects) return fail_memory(err), NULL;
    for (; compiled < count; compiled++) {
        const char *source = strchr(at, 0) + 1;
        if (!(objects[compiled] = from_unit(context, at, source, false, err))) break;
        at = strchr(source, 0) + 1;
    }
    cl_program program = NULL;
    if (compiled == count && !CL_MAKE(err, program, clLinkProgram, context->realm->handle, 1,
                                      &context->device->handle, NULL, count, objects, NULL, NULL))
        program = give_up(context, program, err);
    while (compiled) CL(NULL, clReleaseProgram, objects[--compiled]);
    free((void *)objects);
    return program;
}

static cl_program from_code(const opencl_context *context, const code_span *code,
                            falx_error **err) {
    cl_context handle = context->realm->handle;
    const unsigned char *bytes = code->data;
    cl_program program = NULL;
    if (starts_as(code, spirv_magic))
        CL_MAKE(err, program, clCreateProgramWithIL, handle, bytes, code->bytes);
    else if (starts_as(code, ELFMAG))
        CL_MAKE(err, program, clCreateProgramWithBinary, handle, 1, &context->device->handle,
                &code->bytes, &bytes, NULL);
    else return from_source(context, code, err);
    return program ? build_program(context, program, "", err) : NULL;
}

static native_module *load(native_context *native, const code_span *pieces, size_t count,
                           falx_error **err) {
    if (count > 1) return fail(err, FALX_UNSUPPORTED, "OpenCL cannot link a GPU's binaries"), NULL;
    opencl_module *module = malloc(sizeof *module);
    if (!module) return fail_memory(err), NULL;
    *module =
        (opencl_module){from_code((opencl_context *)native, pieces, err), (opencl_context *)native};
    if (module->handle) return (native_module *)module;
    free(module);
    return NULL;
}

static void forget_reflection(opencl_module *module) {
    while (module->reflected.count)
        free(module->reflected.at[--module->reflected.count].parameters);
    free(module->names);
    module->names = NULL;
}

static void unload(native_module *native) {
    opencl_module *module = (opencl_module *)native;
    for (opencl_kernel *kernel = module->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        CL(NULL, clReleaseKernel, kernel->handle);
        free(kernel);
    }
    CL(NULL, clReleaseProgram, module->handle);
    forget_reflection(module);
    free(module->reflected.at);
    free(module);
}

/* ---- Kernels and variables ------------------------------------------------------------------- */

static bool measure_kernel(const opencl_device *device, cl_kernel kernel, function *f,
                           falx_error **err) {
    cl_device_id id = device->handle;
    size_t group = 0, lanes = 0;
    if (!CL_GET(err, &group, clGetKernelWorkGroupInfo, kernel, id, CL_KERNEL_WORK_GROUP_SIZE) ||
        !CL_GET(err, &f->facts.local_bytes, clGetKernelWorkGroupInfo, kernel, id,
                CL_KERNEL_LOCAL_MEM_SIZE) ||
        !CL_GET(err, &f->facts.private_bytes, clGetKernelWorkGroupInfo, kernel, id,
                CL_KERNEL_PRIVATE_MEM_SIZE))
        return false;
    group = MIN(group, MAX_GROUP_SIZE);
    f->max_group_size = (uint32_t)group;
    if (!f->facts.sub_group_size && device->has_sub_groups &&
        CL_GET(NULL, &lanes, clGetKernelSubGroupInfo, kernel, id,
               CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, sizeof group, &group))
        f->facts.sub_group_size = (uint32_t)lanes;
    return true;
}

/* PoCL renames the built-ins by macro, and with them a kernel that has the name of one. */
static cl_kernel create_kernel(cl_program program, const char *name, falx_error **err) {
    cl_int status = STATUS_EXITING;
    cl_kernel kernel = GUARDED(opencl.clCreateKernel(program, name, &status), NULL);
    if (status == CL_INVALID_KERNEL_NAME) {
        char renamed[64];
        snprintf(renamed, sizeof renamed, "_cl_%s", name);
        kernel = GUARDED(opencl.clCreateKernel(program, renamed, &status), NULL);
    }
    if (!kernel) opencl_error(err, "clCreateKernel", status);
    return kernel;
}

static bool bind(native_module *native, function *f, falx_error **err) {
    opencl_module *module = (opencl_module *)native;
    opencl_kernel *kernel = calloc(1, sizeof *kernel + f->facts.argument_bytes);
    if (!kernel) return fail_memory(err);
    if (!(kernel->handle = create_kernel(module->handle, f->facts.symbol, err)))
        return free(kernel), false;
    lock_acquire(&module->guard);
    kernel->next = module->kernels;
    module->kernels = kernel;
    lock_release(&module->guard);
    f->native = kernel;
    return measure_kernel(module->context->device, kernel->handle, f, err);
}

static void *variable(native_module *native, const char *symbol, size_t *bytes, falx_error **err) {
    const opencl_module *module = (opencl_module *)native;
    void *address = NULL;
    CL_IN(platform_of(module->context)->calls, err, clGetDeviceGlobalVariablePointerINTEL,
          module->context->device->handle, module->handle, symbol, bytes, &address);
    return address;
}

/* A driver never tells a parameter's size, and its address space only for some programs. */
static bool reflect_kernel(cl_kernel kernel, cl_device_id device, kernel_facts *facts,
                           falx_error **err) {
    size_t required[3];
    if (!CL_GET(err, &facts->parameter_count, clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS) ||
        !CL_GET(err, &required, clGetKernelWorkGroupInfo, kernel, device,
                CL_KERNEL_COMPILE_WORK_GROUP_SIZE))
        return false;
    for (int d = 0; d < 3; d++) facts->required_group_size[d] = (uint32_t)required[d];
    facts->argument_bytes = facts->parameter_count * OPEN_STRIDE;
    facts->parameters = calloc(facts->parameter_count + 1, sizeof *facts->parameters);
    if (!facts->parameters) return fail_memory(err);
    for (uint32_t i = 0; i < facts->parameter_count; i++) {
        falx_parameter *parameter = &facts->parameters[i];
        cl_kernel_arg_address_qualifier space = 0;
        *parameter = open_parameter(i);
        if (!CL_GET(NULL, &space, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER) ||
            space == CL_KERNEL_ARG_ADDRESS_PRIVATE)
            continue;
        parameter->type =
            space == CL_KERNEL_ARG_ADDRESS_LOCAL ? FALX_TYPE_LOCAL : FALX_TYPE_POINTER;
        parameter->bytes = sizeof(void *);
    }
    return true;
}

static bool reflect_module(opencl_module *module, falx_error **err) {
    bool ok = (module->names =
                   CL_GET_ALL(err, clGetProgramInfo, module->handle, CL_PROGRAM_KERNEL_NAMES));
    for (char *name, *rest = module->names; ok && (name = strsep(&rest, ";")) && *name;) {
        kernel_facts facts = {name, name, .flags = KERNEL_FOREIGN | KERNEL_SEES_GROUPS,
                              .cost = COST_UNBOUNDED};
        cl_kernel kernel = NULL;
        ok = array_reserve(&module->reflected, 1, err) &&
             CL_MAKE(err, kernel, clCreateKernel, module->handle, name) &&
             reflect_kernel(kernel, module->context->device->handle, &facts, err);
        if (kernel) CL(NULL, clReleaseKernel, kernel);
        if (ok) array_push(&module->reflected, facts);
    }
    if (!ok) forget_reflection(module);
    return ok;
}

static bool reflect(native_module *native, const kernel_facts **kernels, size_t *count,
                    falx_error **err) {
    opencl_module *module = (opencl_module *)native;
    lock_acquire(&module->guard);
    bool ok = module->names || reflect_module(module, err);
    *kernels = module->reflected.at;
    *count = module->reflected.count;
    lock_release(&module->guard);
    return ok;
}

const module_ops opencl_module_ops = {
    .load = load,
    .unload = unload,
    .bind = bind,
    .variable = variable,
    .reflect = reflect,
};
