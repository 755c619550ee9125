#include "example.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int example_on_every_device(void (*run)(falx_device *device, void *user, falx_error **err),
                            void *user, falx_features needed) {
    enum { CAPACITY = 256 };
    falx_device *devices[CAPACITY];
    falx_error *err = NULL;
    size_t count = falx_device_list(NULL, devices, CAPACITY, &err);
    if (count == 0) {
        fprintf(stderr, "%s\n", err ? falx_error_message(err) : "no device is visible");
        falx_error_free(err);
        return EXIT_FAILURE;
    }

    int status = EXIT_SUCCESS, able = 0;
    for (size_t i = 0; i < count && i < CAPACITY; i++) {
        const falx_device_info *info = falx_device_describe(devices[i], NULL);
        if (needed & ~info->features) {
            printf("%s lacks a feature that this example needs.\n", info->id);
            continue;
        }
        able++;
        run(devices[i], user, &err);
        fflush(stdout);
        if (!err) continue;
        fprintf(stderr, "%s: %s\n", info->id, falx_error_message(err));
        falx_error_free(err);
        err = NULL;
        status = EXIT_FAILURE;
    }
    return able ? status : EXIT_FAILURE;
}

const char *example_file(const char *name) {
    static char path[PATH_MAX + NAME_MAX];
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) return name;
    snprintf(path, sizeof path, "%s/%s", dirname(self), name);
    return path;
}

double example_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
