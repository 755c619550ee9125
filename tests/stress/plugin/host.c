/* A program that knows nothing of falx. It loads and unloads a plugin, each time on a thread that
 * then ends. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *use_plugin(void *path) {
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = plugin ? dlsym(plugin, "plugin_run") : NULL;
    if (!symbol) return fprintf(stderr, "%s\n", dlerror()), "it does not load";
    bool (*run)(void) = NULL;
    memcpy((void *)&run, (void *)&symbol, sizeof run);
    if (!run()) return "it failed";
    return dlclose(plugin) || dlopen(path, RTLD_NOW | RTLD_NOLOAD) ? "it stays loaded" : NULL;
}

int main(int argc, char **argv) {
    void *problem = argc == 3 ? NULL : "give its path and a count";
    for (long i = 0; !problem && i < strtol(argv[2], NULL, 10); i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, use_plugin, argv[1]) || pthread_join(thread, &problem))
            problem = "no thread";
    }
    if (problem) fprintf(stderr, "the plugin: %s\n", (char *)problem);
    return problem != NULL;
}
