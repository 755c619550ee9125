/* What passes between the library and the compiler: targets, facts about kernels, and the
 * convention by which compiled kernels are called. Nothing here is stored with users, so it may
 * change with any version. */
#pragma once

#include <falx/falx.h>

/* ---- Targets --------------------------------------------------------------------------------- */

typedef enum target_kind {
    TARGET_CPU,
    TARGET_PTX,
    TARGET_SPIRV,  /* for users, who may link it further */
    TARGET_DRIVER, /* one whole SPIR-V module for a device's driver to compile, with its facts */
} target_kind;

/* Instruction sets: the x86-64 levels 2, 3 and 4. */
typedef enum cpu_level { CPU_SSE42 = 2, CPU_AVX2, CPU_AVX512 } cpu_level;

/* The levels of TARGET_DRIVER. For a driver that takes no SPIR-V the code is the program's units:
 * for each, its build options and then its whole source, both ended by a zero byte. */
enum { DRIVER_SPIRV, DRIVER_SOURCE };

typedef struct target {
    target_kind kind;
    uint32_t level; /* a cpu_level, the NN of sm_NN, or a driver's */
} target;

static inline bool target_takes_source(target t) {
    return t.kind == TARGET_DRIVER && t.level == DRIVER_SOURCE;
}

enum {
    CPU_SUB_GROUP_SIZE = 16, /* unless the kernel requires another */
    PTX_SUB_GROUP_SIZE = 32,
    PTX_DECLARED_LOCAL_BYTES = 48 << 10, /* at most; more must come from the launch */
    MAX_GROUP_SIZE = 1024,
    MAX_ARGUMENT_BYTES = 3072, /* with the grid, within CUDA's 4 KiB of parameters */
    LOCAL_ALIGNMENT = 128,     /* of local memory, and of each local argument within it */
};

/* A value for one of SPIR-V's specialization constants. */
typedef struct spec_constant {
    uint32_t id;
    uint32_t bytes;
    uint64_t bits;
} spec_constant;

/* ---- Facts ----------------------------------------------------------------------------------- */

enum {
    /* Can tell how work-items are grouped: it uses local or group ids or sizes, barriers, local
     * memory, sub-groups or a required size. Any other kernel may be launched with groups that
     * overhang the range, and skips the items beyond `global_size`. */
    KERNEL_SEES_GROUPS = 1 << 0,
    KERNEL_PRINTS = 1 << 1,
    KERNEL_FOREIGN = 1 << 2, /* a vendor's code, which takes no grid */
    KERNEL_DIRECT = 1 << 3,  /* for a driver: it uses no pointers but those among its parameters */
    KERNEL_SHORT_GRID = 1 << 3,           /* PTX: takes its ptx_grid only up to `first_group` */
    KERNEL_REQUIRES_SUB_GROUPS = 1 << 15, /* of its `sub_group_size` */
    /* PTX: it does not test for the end of the range there, so its groups must be one item deep. */
    KERNEL_IGNORES_Y = 1 << 16,
    KERNEL_IGNORES_Z = 1 << 17,
    KERNEL_TAKES_TWO = 1 << 18, /* PTX: it has a wide entry point, with so many groups to a block */
    KERNEL_TAKES_FOUR = 1 << 19,
    KERNEL_IS_CLUSTER = 1 << 8, /* PTX: all its groups run at once, and share barriers */
    KERNEL_ORDERLESS = 1 << 5,  /* CPU: no group can tell whether another has run */
    KERNEL_IN_WAVE = 1 << 7, /* CPU: it runs in pieces, whose data is in the cache and is to stay */
    KERNEL_AWAITS = 1 << 6, /* PTX: it may start early, and itself waits for the kernel before it */
};

#define COST_UNBOUNDED UINT32_MAX

/* A value that a kernel reads from its packed arguments: a parameter, or a field of one. */
typedef struct argument_slot {
    uint16_t offset;
    uint16_t bytes;
    enum {
        SLOT_DATA,
        SLOT_STEERING, /* an integer that addresses or branches depend on */
        SLOT_ADDRESS,
    } role;
} argument_slot;

/* Why a graph's node is not fused with the one before it. core/optimise/report.c has the words. */
typedef enum obstacle {
    OBSTACLE_NONE,
    /* In the kernel. */
    OBSTACLE_PRINTS,
    OBSTACLE_VARIABLES,
    OBSTACLE_SYNCHRONISES,
    OBSTACLE_STRUCT,
    OBSTACLE_LONG,
    OBSTACLE_RAGGED_BARRIER,
    /* Between the two. */
    OBSTACLE_FIRST,
    OBSTACLE_NEIGHBOUR,
    OBSTACLE_CROSSES_ITEMS,
    OBSTACLE_UNKNOWN_ACCESS,
    OBSTACLE_UNKNOWN_MEMORY,
    OBSTACLE_SHARED_MEMORY,
    OBSTACLE_RANGES,
    OBSTACLE_GROUPS,
    /* In the cost model. */
    OBSTACLE_HEAVY,
    OBSTACLE_UNRELATED,
    OBSTACLE_FULL,
    OBSTACLE_BUDGET,
    /* What only the library knows. */
    OBSTACLE_COMMAND,
    OBSTACLE_FOREIGN,
    OBSTACLE_LINKED,
    OBSTACLE_REGISTERS,
    OBSTACLE_SLOWER,
    OBSTACLE_DRIVER,
    OBSTACLE_OFF,
    OBSTACLE_PENDING,
    OBSTACLE_FAILED,
} obstacle;

typedef struct kernel_facts {
    const char *name;
    const char *symbol; /* the entry point in the code */
    falx_parameter *parameters;
    uint32_t parameter_count;
    uint32_t argument_bytes; /* the end of the last parameter */
    uint32_t flags;
    uint32_t required_group_size[3];
    uint32_t sub_group_size; /* 0 if the driver chooses */
    uint32_t cost; /* at most this many simple instructions for a work-item, or COST_UNBOUNDED */
    uint64_t local_bytes;   /* declared in the kernel */
    uint64_t private_bytes; /* for each work-item */
    uint64_t stack_bytes;   /* CPU: an upper bound on the entry point's frame */
    /* CPU: what a work-item keeps across barriers. A group needs this for
     * align_up(local_size[0], CPU_STATE_LANES) * local_size[1] * local_size[2] items. */
    uint64_t state_bytes;
    argument_slot *slots;
    uint32_t slot_count;
    obstacle obstacle; /* to fusing any launch of it */
} kernel_facts;

enum { CPU_STATE_LANES = 64 };

/* ---- Calling convention ---------------------------------------------------------------------- */

/* Arguments are packed in order, each at its natural alignment. That of a local pointer is its
 * 64-bit offset within the launch's local memory. Unused dimensions have size 1 and offset 0. */
typedef struct grid {
    uint64_t global_size[3];
    uint64_t global_offset[3];
    uint64_t group_count[3];
    uint32_t local_size[3];
    uint32_t dimensions;
    void *print_buffer; /* for KERNEL_PRINTS */
} grid;

/* Runs the groups [first, end), numbered with dimension 0 fastest. `arguments` is only 8-aligned.
 * `local` has room for the declared local memory and, from the next LOCAL_ALIGNMENT on, the
 * launch's. `state` has room for one group. Both have LOCAL_ALIGNMENT. */
typedef void cpu_entry(const grid *grid, const void *arguments, void *local, void *state,
                       uint64_t first, uint64_t end);

/* CPU code may have a uint64_t of this name, for its loader to set. A launch that touches more
 * bytes than that stores past the cache. */
#define CPU_CACHE_SYMBOL "falx_cache_bytes"

/* A PTX kernel takes its packed arguments as one parameter, and this as the next. The launch's
 * local memory is the dynamic shared memory. A range takes several launches if it is beyond CUDA's
 * grid limits or has more than INT32_MAX items in a dimension; all but `grid` describes one. */
typedef struct ptx_grid {
    /* What most kernels read comes first, in the same constant cache line as the arguments. */
    uint32_t items[3];    /* within the range */
    uint32_t local_bytes; /* the launch's, for each group of a wide block */
    uint64_t first_id[3]; /* offset included */
    uint64_t first_group[3];
    grid grid;
} ptx_grid;

/* The driver's time for a launch, and more so for a graph's, grows with the parameter. */
static inline size_t ptx_grid_bytes(const kernel_facts *facts) {
    return facts->flags & KERNEL_SHORT_GRID ? offsetof(ptx_grid, first_group) : sizeof(ptx_grid);
}

static inline bool ptx_ignores(const kernel_facts *facts, int dimension) {
    return dimension && facts->flags & (dimension == 1 ? KERNEL_IGNORES_Y : KERNEL_IGNORES_Z);
}

/* A wide entry point is named this prefix and the symbol. Each of its blocks takes several groups
 * that are neighbours along x, and every id that it comes to must be below 2^31. */
#define PTX_WIDE_PREFIX "__falx_wide_"

/* PTX that falx wrote may come back as a vendor's code. Each kernel has a variable, named this
 * prefix and its symbol, that holds a ptx_record, then a ptx_parameter for each parameter, then the
 * kernel's name. */
#define PTX_RECORD_PREFIX "__falx_record_"
enum { PTX_CONVENTION = 2 }; /* changes whenever the records or the grid do */

typedef struct ptx_record {
    uint32_t convention, flags, required_group_size[3], parameter_count;
} ptx_record;

typedef struct ptx_parameter {
    uint32_t type, bytes, offset;
} ptx_parameter;
