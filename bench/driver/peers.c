/* Finding the peers of a device. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

/* Asks the worker who it is. `origin` names the peer in a message until then. */
static void add_peer(bench_sheet *sheet, bench_side peer, const char *origin) {
    report_progress(sheet->device->id, "looking for peers", origin);
    answer reply = worker_run(&peer, (const char *[]){sheet->device->id, NULL}, 0);
    if (reply.outcome == FAILED) report_note("leaving out %s: %s", origin, reply.text);
    snprintf(peer.name, sizeof peer.name, "%.*s", NAME_BYTES - 1, reply.text);

    bool wanted = reply.outcome == MEASURED && sheet->side_count < MAX_SIDES;
    for (size_t i = 0; wanted && i < sheet->side_count; i++)
        wanted = strcmp(sheet->sides[i].name, peer.name) != 0;
    if (wanted) sheet->sides[sheet->side_count++] = peer;
}

static void add_icd(bench_sheet *sheet, const char *path) {
    bench_side peer = {.worker = "./side-opencl"};
    scratch_folder(peer.vendors);
    char target[PATH_MAX], link[PATH_MAX + NAME_MAX];
    snprintf(link, sizeof link, "%s/peer.icd", peer.vendors);
    if (realpath(path, target) && symlink(target, link) == 0) add_peer(sheet, peer, path);
    else report_note("leaving out %s: there is no such file", path);
}

/* Returns how many files match. The folder's name is not a pattern. */
static size_t add_icds(bench_sheet *sheet, const char *folder, const char *pattern) {
    char full[2 * PATH_MAX + NAME_MAX], *end = full;
    for (const char *c = folder; *c && c < folder + PATH_MAX; c++) {
        if (strchr("*?[\\", *c)) *end++ = '\\';
        *end++ = *c;
    }
    snprintf(end, NAME_MAX, "/%s", pattern);

    glob_t found = {0};
    size_t count = glob(full, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    for (size_t i = 0; i < count; i++) add_icd(sheet, found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static char *copy_variable(const char *name) {
    const char *value = getenv(name);
    char *copy = strdup(value ? value : "");
    if (!copy) report_fatal(name);
    return copy;
}

/* A prefix holds a peer, or folders that each hold one. */
static size_t add_prefix(bench_sheet *sheet, const char *prefix) {
    size_t count = add_icds(sheet, prefix, "etc/OpenCL/vendors/*.icd");
    return count + add_icds(sheet, prefix, "*/etc/OpenCL/vendors/*.icd");
}

static void add_opencl_peers(bench_sheet *sheet) {
    /* Running a worker changes the variable. */
    char *vendors = copy_variable("OCL_ICD_VENDORS"), *prefixes = copy_variable("FALX_PEERS");
    const char *suffix = strrchr(vendors, '.');
    if (suffix && strcmp(suffix, ".icd") == 0) add_icd(sheet, vendors);
    else if (*vendors && add_icds(sheet, vendors, "*.icd") == 0)
        report_note("OCL_ICD_VENDORS: no ICD in %s", vendors);

    char *rest = NULL;
    for (char *prefix = strtok_r(prefixes, ":", &rest); prefix; prefix = strtok_r(NULL, ":", &rest))
        if (add_prefix(sheet, prefix) == 0) report_note("FALX_PEERS: no peer in %s", prefix);
    free(prefixes);
    free(vendors);

    char made[PATH_MAX + NAME_MAX]; /* by `make peers` */
    snprintf(made, sizeof made, "%s/../../../peers", workers_folder());
    add_prefix(sheet, made);
    add_icds(sheet, "/etc/OpenCL/vendors", "*.icd");
}

static bool is_built(const char *worker) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", workers_folder(), worker);
    return access(path, X_OK) == 0;
}

static void add_side(bench_sheet *sheet, bench_side side) {
    sheet->sides[sheet->side_count++] = side;
}

static void add_runtimes(bench_sheet *sheet) {
    size_t before = sheet->side_count;
    const char *advice = "'make peers' installs PoCL and Intel's OpenCL";
    if (sheet->device->backend == FALX_BACKEND_CUDA) {
        advice = "falx must be built with nvcc on the PATH";
        if (is_built("side-cuda")) add_peer(sheet, (bench_side){.worker = "./side-cuda"}, "CUDA");
    } else if (is_built("side-opencl") && sheet->device->backend == FALX_BACKEND_OPENCL) {
        add_peer(sheet, (bench_side){.worker = "./side-opencl"}, "OpenCL");
    } else if (is_built("side-opencl")) {
        add_opencl_peers(sheet);
    } else {
        advice = "falx must be built with the OpenCL headers and loader";
    }
    if (sheet->side_count == before) report_note("no peer for %s: %s", sheet->device->id, advice);
}

static void add_peers(bench_sheet *sheet) {
    unsigned traits = sheet->suite->traits;
    if (traits & ROW_SHARING)
        add_side(sheet, (bench_side){.name = "pipe", .worker = "./sharing-pipe"});
    else if (traits & ROW_STREAM)
        add_side(sheet, (bench_side){.name = "tuned C", .worker = "./side-tuned"});
    else if (traits & ROW_SYCL && sheet->device->backend == FALX_BACKEND_CPU)
        add_side(sheet, (bench_side){.name = "DPC++",
                                     .worker = sheet->sides->worker,
                                     .vendors = "../../../sycl-vendors"});
    else add_runtimes(sheet);
}

static const char *falx_worker(unsigned traits) {
    if (traits & ROW_SYCL) return traits & ROW_WORK ? "./side-sycl-workloads" : "./side-sycl";
    return traits & ROW_SHARING ? "./sharing-falx" : "./side-falx";
}

void sheet_find_sides(bench_sheet *sheet, const char *wanted) {
    unsigned traits = sheet->suite->traits;
    bench_side own = {.name = "falx",
                      .worker = falx_worker(traits),
                      .through_door = traits & ROW_SYCL,
                      .eager = traits & ROW_WORK};
    if (own.through_door && !is_built(own.worker)) {
        report_note("no %s rows: 'make sycl' builds them", sheet->suite->name);
        return;
    }
    add_side(sheet, own);
    if (traits & ROW_STEPS) {
        snprintf(own.name, sizeof own.name, "falx plain");
        own.plain = true;
        add_side(sheet, own);
    }
    if (!wanted || traits & ROW_SETTLE) return;

    size_t first = sheet->side_count, kept = first;
    add_peers(sheet);
    for (size_t i = first; i < sheet->side_count; i++)
        if (strcasestr(sheet->sides[i].name, wanted)) sheet->sides[kept++] = sheet->sides[i];
    if (kept == first && sheet->side_count > first)
        report_note("no peer for %s has '%s' in its name", sheet->suite->name, wanted);
    sheet->side_count = kept;
}
