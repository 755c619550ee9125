/* A Level Zero driver for tests, which the real loader loads through ZE_ENABLE_ALT_DRIVERS.
 *
 * It has three GPUs: 0 and 2 are discrete, with two sub-devices that are each split in two, and 1
 * is integrated. Commands run on a thread for each list or queue, and SPIR-V is compiled for the
 * host. Commands that nothing orders run last first. The host faults on a discrete GPU's memory,
 * and so does a kernel on memory that is not resident. A broken rule of the specification, such as
 * destroying what is dead, in use or still has children, aborts the process.
 *
 * These variables of the environment change it:
 *
 *     TEST_DRIVER_VERSION=1.N  the version to claim. Up to 1.4 it has no newer call and no dma-buf
 *     TEST_DRIVER_GPUS=N       only the first N GPUs
 *     TEST_DRIVER_NO_IMPORT, TEST_DRIVER_NO_CAPTURE, TEST_DRIVER_NO_MUTABLE, TEST_DRIVER_NO_PEERS
 *     TEST_DRIVER_NO_SPIRV
 *     TEST_DRIVER_NO_PIDFD     open IPC handles through /proc, which needs no right to trace
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* How many calls there have been of one function. With a null name, how many this thread has made
 * of any, which leaves out what falx's own threads clean up after earlier tests. */
uint64_t test_driver_calls(const char *name);
/* Objects and allocations that exist. */
size_t test_driver_live(void);

/* Has the nth call from now on, from 1, give this result; 0 for none. A call that waits or destroys
 * still does that. */
void test_driver_fail(uint64_t nth, uint32_t result);
/* The name of the call that has failed since then, or null. */
const char *test_driver_failed(void);
/* From now on every call gives ZE_RESULT_ERROR_DEVICE_LOST. */
void test_driver_lose_device(void);

#pragma GCC visibility pop
