/* An ICD for tests. It forwards to PoCL, and counts, fails and hides what it is told to.
 *
 * TEST_ICD lists what to pretend:
 *     gpu       a discrete GPU
 *     mixed     likewise, all but the first device
 *     coarse    NVIDIA's, with coarse-grained SVM only
 *     buffers   with no SVM
 *     old       a device of OpenCL 1.1
 *     1.2       a device of OpenCL 1.2 that answers later queries, and has no later calls
 *     absent    a device that is not available
 *     widths    a device that lists its sub-group sizes, as Intel's do
 *     2.0       a device of OpenCL 2.0
 *     odd       devices whose vector widths, floating point and atomics all differ
 *     twice     the platform is listed twice
 */
#pragma once

#include <stdatomic.h>

enum { INJECTED_STATUS = -5 /* CL_OUT_OF_RESOURCES */ };

typedef struct icd_control {
    atomic_long references;   /* to objects and SVM, that its callers hold */
    atomic_long waits;        /* calls that block */
    atomic_long unflushed;    /* commands enqueued since the last flush of any queue */
    atomic_long declarations; /* calls of clSetKernelExecInfo */
    atomic_long countdown;    /* the call that takes it to zero fails; releases do not count */
    atomic_bool lost;         /* every call but a release fails */
    atomic_bool synchronous; /* a flush waits, so that nothing is running when a later call fails */
    atomic_int status;       /* for a call that fails to give, if not INJECTED_STATUS */
    atomic_bool aborting;    /* commands end abnormally */
    atomic_long syncs;       /* waits for an event that was complete, which do not block */
    atomic_bool slow;        /* calls take a while, and the process aborts if it exits in one */
    _Atomic(const char *) failed; /* the last call that was made to */
} icd_control;

__attribute__((visibility("default"))) extern icd_control icd;
