/* Compares the back end's declarations with the toolkit's. */

/* Declares every version of each function under the name that the driver exports. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include "backends/cuda/api.h"
#include "support/harness.h"

#define assert_same_type(theirs, ours) assert_true(__builtin_types_compatible_p(theirs, ours))

TEST_ONCE(scalars_match) {
#define COMPARE_SCALAR(type, name) assert_same_type(name, type);
    CUDA_SCALARS(COMPARE_SCALAR)
}

TEST_ONCE(constants_match) {
#define COMPARE_CONSTANT(name, value) assert_int_equal(name, value);
    CUDA_CONSTANTS(COMPARE_CONSTANT)
    /* The back end counts on from the first dimension. */
    assert_int_equal(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + 2);
    assert_int_equal(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + 2);
}

TEST_ONCE(functions_match) {
#define COMPARE_FUNCTION(name, ...) assert_same_type(__typeof__(name), CUresult(__VA_ARGS__));
    CUDA_FUNCTIONS(COMPARE_FUNCTION)
    CUDA_OPTIONAL_FUNCTIONS(COMPARE_FUNCTION)
}

#define DECLARE_OURS(name)                      \
    struct our_##name {                         \
        name##_FIELDS(CUDA_DECLARE_FIELD, name) \
    };
CUDA_STRUCTS(DECLARE_OURS)

TEST_ONCE(structs_match) {
#define COMPARE_FIELD(owner, type, name)                                         \
    assert_int_equal(offsetof(owner, name), offsetof(struct our_##owner, name)); \
    assert_same_type(__typeof__(((owner *)0)->name), type);
#define COMPARE_STRUCT(name)                                   \
    assert_int_equal(sizeof(name), sizeof(struct our_##name)); \
    name##_FIELDS(COMPARE_FIELD, name)
    CUDA_STRUCTS(COMPARE_STRUCT)
}
