/* What the faulty door has besides the faulty library. Its tests call these two around each entry
 * point: see sycl/opened.h. */
#include <errno.h>
#include <string.h>

#include "stress/faulty/fault.h"
#include "sycl/door.h"

UR_APIEXPORT void ur_test_before(void);
UR_APIEXPORT bool ur_test_again(const char *call, ur_result_t result, ur_result_t expected);

static _Thread_local bool struck_before;

void ur_test_before(void) {
    struck_before = fault_cause;
    fault_in_door = fault_armed = true;
}

static bool tells_of_the_fault(ur_result_t result) {
    const char *message = NULL;
    urAdapterGetLastError(&the_adapter, &message, &(int32_t){0});
    const char *cause = fault_cause == ENOMEM ? "memory" : strerror(fault_cause);
    return result == UR_RESULT_ERROR_OUT_OF_HOST_MEMORY ||
           result == UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY ||
           (result == UR_RESULT_ERROR_ADAPTER_SPECIFIC && strstr(message, cause));
}

bool ur_test_again(const char *call, ur_result_t result, ur_result_t expected) {
    fault_in_door = fault_armed = false;
    if (result == expected || struck_before || !fault_cause) return false;
    if (!tells_of_the_fault(result)) fault_complain("%d came from %s", result, call);
    fault_journal->run.verdict = VERDICT_REFUSED;
    return true;
}
