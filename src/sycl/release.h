/* How oneAPI's releases differ. ONEAPI is the one that this door is for, such as 20253 for 2025.3.
 * Only this file and release.c test it, and the folder 2026 has the entry points that 2025.3 lacks.
 *
 *   2026.0  Launches take their arguments, and a chain of properties. Builds take flags. Memory can
 *           be shared between processes.
 *   2026.1  libsycl uses native recording.
 *   2026.2  Kernels hold no arguments. The loader is part of libsycl, so the door is its adapter.
 */
#pragma once

#include <stdbool.h>
#include <ur_api.h>

#if ONEAPI < 20260
#define LAST_DEVICE_TYPE UR_DEVICE_TYPE_VPU
#define LAST_DEVICE_INFO UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP
#else
#define LAST_DEVICE_TYPE UR_DEVICE_TYPE_CUSTOM
#define LAST_DEVICE_INFO UR_DEVICE_INFO_ENQUEUE_HOST_TASK_SUPPORT_EXP
#endif

/* Answers the queries that 2025.3 lacks, and refuses all others. */
ur_result_t answer_newer_device_info(ur_device_handle_t device, ur_device_info_t name, size_t room,
                                     void *out, size_t *needed);

/* Looks whether the process has come to have code that shares memory with others. */
void look_for_exporters(void);

/* The pool for a device allocation that names none: null unless the memory might be exported. */
ur_usm_pool_handle_t pool_for_export(ur_device_handle_t device);

/* Gone from the header, but an update of a graph still goes through them. */
#if ONEAPI >= 20262
UR_APIEXPORT ur_result_t urKernelSetArgValue(ur_kernel_handle_t kernel, uint32_t index,
                                             size_t bytes,
                                             const ur_kernel_arg_value_properties_t *properties,
                                             const void *value);
UR_APIEXPORT ur_result_t urKernelSetArgLocal(ur_kernel_handle_t kernel, uint32_t index,
                                             size_t bytes,
                                             const ur_kernel_arg_local_properties_t *properties);
UR_APIEXPORT ur_result_t urKernelSetArgPointer(ur_kernel_handle_t kernel, uint32_t index,
                                               const ur_kernel_arg_pointer_properties_t *properties,
                                               const void *pointer);
UR_APIEXPORT ur_result_t urKernelSetArgMemObj(ur_kernel_handle_t kernel, uint32_t index,
                                              const ur_kernel_arg_mem_obj_properties_t *properties,
                                              ur_mem_handle_t memory);
#endif

/* Not yet in the header. */
#if ONEAPI == 20260
ur_result_t urQueueGetGraphExp(ur_queue_handle_t queue, ur_exp_graph_handle_t *handle);
ur_result_t urGraphGetIdExp(ur_exp_graph_handle_t graph, uint64_t *id);
ur_result_t urGraphSetDestructionCallbackExp(ur_exp_graph_handle_t graph, void (*call)(void *),
                                             void *user);
#endif
