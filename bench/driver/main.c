/* falx bench: which rows to run, and how samples become results. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "cli.h"
#include "driver.h"
#include "timing.h"

#define LIST_ROW(name, ...) {#name, __VA_ARGS__},
const bench_row rows[ROW_COUNT] = {ROWS(LIST_ROW) SHARING_ROWS(LIST_ROW) SYCL_ROWS(LIST_ROW)};

enum { ROUNDS = 3 };

typedef struct bench_request {
    bool json;
    bool chosen[ROW_COUNT];
    char **files; /* for the rows that time builds, as absolute paths */
    size_t file_count;
} bench_request;

static void print_help(void) {
    puts(
        "Usage: falx bench [--json] [NAME...] [FILE.cl...]\n"
        "\n"
        "Times falx beside every peer that it finds, on every visible device. A NAME chooses a\n"
        "row; by default all run. The two build rows time the files, if any are given.\n"
        "\n"
        "  --json  print an array of one object per row, device and peer\n"
        "\n"
        "OpenCL peers come from the system, OCL_ICD_VENDORS, 'make peers', and the prefixes\n"
        "that FALX_PEERS lists between colons.\n"
        "\n"
        "Rows:");
    for (const bench_row *row = rows; row < rows + ROW_COUNT; row++)
        printf("  %-14s %-5s %s\n", row->name, row->unit, row->summary);
}

/* Replaces `result` with one more sample, taken at the setting that it holds. */
static void take_sample(const bench_sheet *sheet, const bench_side *side, const bench_row *row,
                        const char *source, bench_result *result) {
    report_progress(sheet->device->id, row->name, side->name);
    char setting[16], threads[16], start[32];
    snprintf(setting, sizeof setting, "%d", result->setting);
    snprintf(threads, sizeof threads, "%u", sheet->device->compute_units);
    snprintf(start, sizeof start, "%.1f", now_us());
    const char *arguments[] = {sheet->device->id, row->name, setting, threads, start, source, NULL};
    answer reply = worker_run(side, arguments, row->traits & ROW_COLD);

    char *rest;
    result->outcome = reply.outcome;
    result->cost = strtod(reply.text, &rest);
    if (reply.outcome == MEASURED && rest == reply.text) result->outcome = FAILED;
    if (result->outcome != MEASURED) {
        report_note("%s on %s: no figure for %s: %s", row->name, sheet->device->id, side->name,
                    *reply.text ? reply.text : "it ended without a word");
        return;
    }
    result->setting = (int)strtol(rest, &rest, 10);
    snprintf(result->setting_name, sizeof result->setting_name, "%s", rest + (*rest == ' '));
}

/* The sides take turns, so that a change in the machine's speed falls on all of them. */
static void measure(const bench_sheet *sheet, const bench_row *row, const char *source, int rounds,
                    bench_result *results) {
    double samples[MAX_SIDES][ROUNDS];
    for (size_t i = 0; i < (row->traits & ROW_OWN ? 1 : sheet->side_count); i++)
        results[i] = (bench_result){.outcome = MEASURED, .setting = ANY_SETTING};

    for (int round = row->traits & ROW_WARM ? -1 : 0; round < rounds; round++)
        for (size_t i = 0; i < sheet->side_count; i++) {
            if (results[i].outcome != MEASURED) continue;
            take_sample(sheet, &sheet->sides[i], row, source, &results[i]);
            if (round >= 0) samples[i][round] = results[i].cost;
        }

    for (size_t i = 0; i < sheet->side_count; i++)
        if (results[i].outcome == MEASURED) results[i].cost = median(samples[i], (size_t)rounds);
}

/* A geometric mean over the files that no side fails to build. False if falx fails at one. */
static bool measure_files(const bench_sheet *sheet, const bench_row *row,
                          const bench_request *request, bench_result *results) {
    double logarithms[MAX_SIDES] = {0};
    size_t counted = 0;
    bool sound = true;
    for (size_t file = 0; file < request->file_count; file++) {
        bench_result one[MAX_SIDES] = {0};
        measure(sheet, row, request->files[file], request->file_count > ROUNDS ? 1 : ROUNDS, one);
        bool failed = false;
        for (size_t i = 0; i < sheet->side_count; i++) failed |= one[i].outcome == FAILED;
        sound &= one[0].outcome != FAILED;
        if (!failed || counted == 0) memcpy(results, one, sizeof one);
        if (failed) continue;
        for (size_t i = 0; i < sheet->side_count; i++) logarithms[i] += log(one[i].cost);
        counted++;
    }
    if (counted < request->file_count)
        report_note("%s on %s: every side built %zu of the %zu files", row->name, sheet->device->id,
                    counted, request->file_count);
    for (size_t i = 0; counted && i < sheet->side_count; i++)
        results[i].cost = exp(logarithms[i] / (double)counted);
    return sound;
}

/* False if falx failed a row. A peer's failure is only said. */
static bool fill_sheet(bench_sheet *sheet, const bench_request *request) {
    bool sound = true;
    for (size_t i = 0; i < ROW_COUNT; i++) {
        const bench_row *row = &rows[i];
        if (!request->chosen[i] || sheet->family != (row->traits & (ROW_SHARING | ROW_SYCL)) ||
            (row->traits & ROW_CPU && sheet->device->type != FALX_DEVICE_CPU) ||
            (sheet->device->backend == FALX_BACKEND_OPENCL && !(row->traits & ROW_THIN)))
            continue;
        if (!sheet->side_count) sheet_find_sides(sheet);
        if (!sheet->side_count) break;
        if (row->traits & ROW_PER_FILE && request->file_count > 0)
            sound &= measure_files(sheet, row, request, sheet->results[i]);
        else
            measure(sheet, row, row->source, row->traits & ROW_LONG ? 1 : ROUNDS,
                    sheet->results[i]);
        sound &= sheet->results[i][0].outcome != FAILED;
    }
    report_progress(NULL, NULL, NULL);
    return sound;
}

static int run(const bench_request *request) {
    static const unsigned families[] = {0, ROW_SHARING, ROW_SYCL};
    enum { MAX_DEVICES = 64, FAMILIES = sizeof families / sizeof *families };
    static bench_sheet sheets[FAMILIES * MAX_DEVICES];
    workers_prepare();

    falx_error *err = NULL;
    falx_device *devices[MAX_DEVICES];
    size_t count = falx_device_list(NULL, devices, MAX_DEVICES, &err);
    if (count == 0) return err ? cli_report(err) : cli_fail("no device is visible");
    if (count > MAX_DEVICES) count = MAX_DEVICES;

    bool sound = true;
    count *= FAMILIES;
    for (size_t i = 0; i < count; i++) {
        sheets[i].device = falx_device_describe(devices[i / FAMILIES], NULL);
        sheets[i].family = families[i % FAMILIES];
        sound &= fill_sheet(&sheets[i], request);
    }
    if (request->json) report_json(sheets, count);
    for (size_t i = 0; i < count && !request->json; i++) report_table(&sheets[i]);
    return sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int read_operands(bench_request *request, char **operands) {
    bool named = false;
    for (; *operands; operands++) {
        const char *suffix = strrchr(*operands, '.');
        if (suffix && strcasecmp(suffix, ".cl") == 0) {
            char *path = realpath(*operands, NULL);
            if (!path) return cli_fail("cannot read %s: %s", *operands, strerror(errno));
            request->files[request->file_count++] = path;
            continue;
        }
        size_t i = 0;
        while (i < ROW_COUNT && strcmp(rows[i].name, *operands) != 0) i++;
        if (i == ROW_COUNT) return cli_usage("bench", "unknown row '%s'", *operands);
        request->chosen[i] = named = true;
    }
    for (size_t i = 0; i < ROW_COUNT && !named; i++)
        request->chosen[i] = request->file_count == 0 || rows[i].traits & ROW_PER_FILE;
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    bench_request request = {0};
    for (int option; (option = cli_option(argc, argv, "h", options)) != -1;) {
        switch (option) {
        case 'j': request.json = true; break;
        case 'h': print_help(); return cli_finish(EXIT_SUCCESS);
        default: return EXIT_USAGE;
        }
    }

    request.files = (char **)calloc((size_t)argc, sizeof(char *));
    if (!request.files) return cli_fail("out of memory");
    int status = read_operands(&request, argv + optind);
    if (status == EXIT_SUCCESS) status = run(&request);
    for (size_t i = 0; i < request.file_count; i++) free(request.files[i]);
    free((void *)request.files);
    return cli_finish(status);
}
