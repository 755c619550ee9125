/* Each public function that can fail, around the library's own, which is renamed. */
#include <falx/native.h>

#include "stress/faulty/fault.h"

#define INFALLIBLE(type, name, parameters, arguments)

#define FALLIBLE(type, name, parameters, arguments)     \
    type real_##name parameters;                        \
    type name parameters {                              \
        if (err && *err) return real_##name arguments;  \
        falx_error *unwanted = NULL;                    \
        if (!err) err = &unwanted;                      \
        fault_enter();                                  \
        type result;                                    \
        do {                                            \
            fault_struck = false;                       \
            result = real_##name arguments;             \
        } while (fault_judge(#name, result != 0, err)); \
        falx_error_free(unwanted);                      \
        return result;                                  \
    }

#include "functions.h"
