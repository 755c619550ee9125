/* The usher shows each libsycl to the door of its release.
 *
 * `falx exec` names this library in LD_AUDIT, so the dynamic linker tells it of every library that
 * opens, and lets it rename every library that is sought. It so learns the release from the libsycl
 * that a process really loads, however late and by whatever path, and before any symbol is bound.
 * The linker makes these calls one at a time. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define LOADER "libur_loader.so"

enum { RELEASE_BYTES = sizeof "2025.3" };

static char usher[PATH_MAX];
static char door[PATH_MAX];   /* empty until a libsycl has opened */
static char loader[PATH_MAX]; /* the Unified Runtime that has opened, if any */
static char opencl[PATH_MAX]; /* and OpenCL's loader */

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Another release would pass other arguments to the same names, and Intel's own loader would run
 * the program without falx, so the process must end. */
__attribute__((noreturn, format(printf, 1, 2))) static void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

/* From the compiler's note in .comment, a section of strings that is not loaded. */
static bool read_release(const char *path, char release[RELEASE_BYTES]) {
    static const char note[] = "DPC++/C++ Compiler ";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    Elf64_Ehdr header;
    Elf64_Shdr section;
    char text[4096 + RELEASE_BYTES] = "";
    const char *found = NULL;
    bool sound = pread(file, &header, sizeof header, 0) == sizeof header;
    for (size_t i = 0; sound && !found && i < header.e_shnum; i++) {
        off_t at = (off_t)(header.e_shoff + i * sizeof section);
        sound = pread(file, &section, sizeof section, at) == sizeof section;
        if (!sound || section.sh_flags != (SHF_MERGE | SHF_STRINGS)) continue;
        ssize_t bytes = pread(file, text, sizeof text - RELEASE_BYTES, (off_t)section.sh_offset);
        if (bytes > 0) found = memmem(text, (size_t)bytes, note, sizeof note - 1);
    }
    close(file);
    if (found) snprintf(release, RELEASE_BYTES, "%.*s", RELEASE_BYTES - 1, found + strlen(note));
    return found != NULL;
}

static void choose_door(const char *libsycl) {
    char release[RELEASE_BYTES];
    if (!read_release(libsycl, release))
        refuse("falx: %s is from no release of oneAPI; this falx runs oneAPI " RELEASES "\n",
               libsycl);
    snprintf(door, sizeof door, "%.*soneapi-%s/" LOADER ".0", (int)(basename(usher) - usher), usher,
             release);
    if (access(door, R_OK) != 0)
        refuse("falx: %s is from oneAPI %s; this falx runs oneAPI " RELEASES "\n", libsycl,
               release);
    if (*loader && strcmp(loader, door) != 0)
        refuse("falx: %s needs falx's door for oneAPI %s, but %s was loaded first\n", libsycl,
               release, loader);
}

EXPORT unsigned la_version(unsigned version) {
    Dl_info self;
    if (!dladdr(usher, &self)) return 0;
    snprintf(usher, sizeof usher, "%s", self.dli_fname);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORT unsigned la_objopen(struct link_map *library, Lmid_t space, uintptr_t *cookie) {
    (void)space, (void)cookie;
    const char *path = library->l_name, *name = basename(path);
    if (starts_with(name, "libsycl.so") || starts_with(name, "libsycl-preview.so"))
        choose_door(path);
    if (starts_with(name, LOADER)) snprintf(loader, sizeof loader, "%s", path);
    if (starts_with(name, "libOpenCL.so")) snprintf(opencl, sizeof opencl, "%s", path);
    return 0; /* no symbol is watched, so no call is slowed */
}

/* From 2026.2 on libsycl has the loader built in, and that is told to take the usher for its only
 * adapter. Earlier ones look for OpenCL's functions through Intel's adapter for it. */
EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    (void)cookie;
    if (stage != LA_SER_ORIG || !*door) return (char *)name;
    if (starts_with(basename(name), LOADER) || strcmp(name, usher) == 0) return door;
    if (starts_with(basename(name), "libur_adapter_opencl.so") && *opencl) return opencl;
    return (char *)name;
}
