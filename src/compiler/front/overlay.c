/* clang's virtual file system, made of files in memory.
 *
 * The source is in it too. clang looks for its headers beside it first, and for plain standard
 * input that would be in the working directory, before the source's own folder. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "compiler/front/front.h"

#define OWN_FILE "/proc/self/fd/%d"

static int inherited_file(blob content, int **files, falx_error **err) {
    int fd = memory_file("header", content.data, content.bytes, err);
    if (fd < 0) return fd;
    arrput(*files, fd);
    if (fcntl(fd, F_SETFD, 0) == 0) return fd;
    return fail_errno(err, FALX_RUNTIME, "cannot pass a header to clang"), -1;
}

/* Each header takes a descriptor, and the usual soft limit is 1,024. */
static void allow_all_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void write_entry(FILE *out, const char *folder, const char *name, int fd) {
    fprintf(out, "{type: file, name: \"%s%s\", external-contents: " OWN_FILE "},\n", folder, name,
            fd);
}

const char *overlay_create(const unit *source, int **files, falx_error **err) {
    if (source->header_count) allow_all_descriptors();
    blob yaml = {0};
    FILE *out = open_memstream(&yaml.data, &yaml.bytes);
    fputs("{version: 0, case-sensitive: true, use-external-names: false, roots: [\n", out);
    write_entry(out, "", OVERLAY_SOURCE, STDIN_FILENO);
    int fd = 0;
    for (uint32_t i = 0; fd >= 0 && i < source->header_count; i++) {
        fd = inherited_file(source->headers[i].text, files, err);
        write_entry(out, OVERLAY_FOLDER "/", source->headers[i].name, fd);
    }
    fputs("]}\n", out);
    fclose(out);
    if (fd >= 0) fd = inherited_file(yaml, files, err);
    return fd < 0 ? NULL : text_format("-ivfsoverlay" OWN_FILE, fd);
}
