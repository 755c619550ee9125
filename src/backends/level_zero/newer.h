/* What falx uses of Level Zero after version 1.4, where Debian's headers end, declared from the
 * specification. The names differ from those of later headers, so that any of them can be used. */
#pragma once

#include <level_zero/ze_api.h>

#define EXTENSION_APPEND_LISTS "ZE_experimental_immediate_command_list_append"
#define EXTENSION_COUNTER_EVENTS "ZE_experimental_event_pool_counter_based"
#define EXTENSION_MUTABLE_LISTS "ZE_experimental_mutable_command_list"
#define EXTENSION_MAP_HOST "ZE_extension_external_memmap_sysmem"
#define EXTENSION_CAPTURE "ZE_extension_record_replay_graph"
#define EXTENSION_VECTOR_WIDTHS "ZE_extension_device_vector_sizes"

enum {
    QUEUE_FLAG_IN_ORDER = 1 << 1,
    COUNTER_POOL_FLAG_IMMEDIATE = 1 << 0,
    MUTABLE_LAUNCH_FLAGS = 0xf, /* arguments, group count, group size and offset */
    DUMP_DETAILED = 0,
    DUMP_SIMPLE = 1,
};

enum {
    STYPE_COUNTER_POOL = 0x20014,
    STYPE_MUTABLE_PROPERTIES = 0x20015,
    STYPE_MUTABLE_LIST = 0x20016,
    STYPE_MUTABLE_ID = 0x20017,
    STYPE_MUTABLE_COMMANDS = 0x20018,
    STYPE_MUTABLE_ARGUMENT = 0x20019,
    STYPE_MUTABLE_GROUP_COUNT = 0x2001a,
    STYPE_MUTABLE_GROUP_SIZE = 0x2001b,
    STYPE_MUTABLE_OFFSET = 0x2001c,
    STYPE_VECTOR_WIDTHS = 0x20029,
    STYPE_MAP_HOST = 0x20037,
    STYPE_CAPTURE_PROPERTIES = 0x20047,
    STYPE_DUMP = 0x20048,
};

enum {
    RESULT_QUERY_TRUE = 0x78000022,
    RESULT_QUERY_FALSE,
    RESULT_INVALID_GRAPH,
    RESULT_CAPTURE_UNSUPPORTED,
    RESULT_CAPTURE_INVALIDATED,
    RESULT_CAPTURE_MERGE_ATTEMPT,
    RESULT_NOT_CAPTURING,
    RESULT_UNJOINED_FORKS,
};

/* How every descriptor starts. */
typedef struct chained {
    uint32_t stype;
    const void *next;
} chained;

/* The layout of all those that add one word. */
typedef struct flags_desc {
    chained head;
    uint32_t flags;
} flags_desc;

typedef struct mutable_properties {
    chained head;
    uint32_t list_flags;
    uint32_t command_flags;
} mutable_properties;

typedef struct mutable_argument {
    chained head;
    uint64_t id;
    uint32_t index;
    size_t bytes;
    const void *value;
} mutable_argument;

typedef struct mutable_count {
    chained head;
    uint64_t id;
    const ze_group_count_t *count;
} mutable_count;

/* A group size or an offset. */
typedef struct mutable_triple {
    chained head;
    uint64_t id;
    uint32_t values[3];
} mutable_triple;

typedef struct map_host_desc {
    chained head;
    void *memory;
    uint64_t bytes;
} map_host_desc;

/* Each array is for char, short, int, long, float, double and half. */
typedef struct vector_widths {
    chained head;
    uint32_t simd_width;
    uint32_t preferred[7];
    uint32_t native[7];
} vector_widths;

typedef struct recorded_graph *recorded_handle;
typedef struct executable_graph *executable_handle;

#define SIGNAL_AND_WAITS ze_event_handle_t, uint32_t, ze_event_handle_t *

/* Each with the minor version and the extension that it needs. Those named zex are Intel's own. */
#define NEWER_FUNCTIONS(X)                                                                         \
    X(zeCommandListHostSynchronize, 6, NULL, ze_command_list_handle_t, uint64_t)                   \
    X(zeMemPutIpcHandle, 6, NULL, ze_context_handle_t, ze_ipc_mem_handle_t)                        \
    X(zeDeviceGetVectorWidthPropertiesExt, 0, EXTENSION_VECTOR_WIDTHS, ze_device_handle_t,         \
      uint32_t *, vector_widths *)                                                                 \
    X(zeCommandListImmediateAppendCommandListsExp, 0, EXTENSION_APPEND_LISTS,                      \
      ze_command_list_handle_t, uint32_t, ze_command_list_handle_t *, SIGNAL_AND_WAITS)            \
    X(zeCommandListGetNextCommandIdExp, 0, EXTENSION_MUTABLE_LISTS, ze_command_list_handle_t,      \
      const flags_desc *, uint64_t *)                                                              \
    X(zeCommandListUpdateMutableCommandsExp, 0, EXTENSION_MUTABLE_LISTS, ze_command_list_handle_t, \
      const flags_desc *)                                                                          \
    X(zeCommandListAppendHostFunction, 0, EXTENSION_CAPTURE, ze_command_list_handle_t,             \
      void (*)(void *), void *, const void *, SIGNAL_AND_WAITS)                                    \
    X(zeCommandListBeginGraphCaptureExt, 0, EXTENSION_CAPTURE, ze_command_list_handle_t,           \
      const void *)                                                                                \
    X(zeCommandListIsGraphCaptureEnabledExt, 0, EXTENSION_CAPTURE, ze_command_list_handle_t)       \
    X(zeCommandListEndGraphCaptureExt, 0, EXTENSION_CAPTURE, ze_command_list_handle_t,             \
      const void *, recorded_handle *)                                                             \
    X(zeCommandListAppendGraphExt, 0, EXTENSION_CAPTURE, ze_command_list_handle_t,                 \
      executable_handle, const void *, SIGNAL_AND_WAITS)                                           \
    X(zeGraphInstantiateExt, 0, EXTENSION_CAPTURE, recorded_handle, const void *,                  \
      executable_handle *)                                                                         \
    X(zeGraphIsEmptyExt, 0, EXTENSION_CAPTURE, recorded_handle)                                    \
    X(zeGraphDumpContentsExt, 0, EXTENSION_CAPTURE, recorded_handle, const char *, const void *)   \
    X(zeGraphDestroyExt, 0, EXTENSION_CAPTURE, recorded_handle)                                    \
    X(zeExecutableGraphDestroyExt, 0, EXTENSION_CAPTURE, executable_handle)                        \
    X(zexDriverImportExternalPointer, 0, NULL, ze_driver_handle_t, void *, size_t)                 \
    X(zexDriverReleaseImportedPointer, 0, NULL, ze_driver_handle_t, void *)
