/* What a side gets for the parts of side.h that it leaves out. */
#include "side.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
#define OPTIONAL __attribute__((weak))

OPTIONAL side_program *side_load(const char *path, const char *options) { return NULL; }
OPTIONAL void side_build(const char *path, bool cached) {
    side_not_offered("its kernels are built ahead of time");
}

OPTIONAL void *side_map(side_memory *memory, size_t bytes) {
    side_not_offered("it has no buffers");
}
OPTIONAL void side_unmap(side_memory *memory, void *pointer) { side_fail("nothing is mapped"); }

OPTIONAL void side_set_arg(side_call *call, unsigned index, side_arg arg) {
    side_not_offered("its arguments are fixed");
}

OPTIONAL side_graph *side_record(side_call *const *calls, size_t count) {
    side_not_offered("it has no graphs");
}
OPTIONAL void side_update(side_graph *graph) {}
OPTIONAL void side_settle(side_graph *graph) {}
OPTIONAL unsigned side_trial_replays(void) { return 0; }
OPTIONAL void side_replay(side_graph *graph) { side_fail("nothing is recorded"); }
OPTIONAL void side_forget(side_graph *graph) {}

OPTIONAL void side_hold(void) { side_not_offered("a launch blocks once its queue is full"); }
OPTIONAL void side_resume(void) { side_fail("nothing is held"); }
// NOLINTEND(misc-unused-parameters)
