/* falx bench: which rows to run. */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli.h"
#include "driver.h"

#define LIST_ROW(name, ...) {#name, __VA_ARGS__},
#define LIST_WORK(name, work, source, size, traits, summary) \
    {#name, "us", source, (traits) | ROW_TUNED | ROW_LONG, summary},
#define LIST_SYCL_WORK(name, work, source, size, traits, summary) \
    {"sycl_" #name, "us", source, (traits) | ROW_TUNED | ROW_LONG | ROW_SYCL, summary, #name},
/* clang-format off */
const bench_row rows[ROW_COUNT] = {
    ROWS(LIST_ROW) SHARING_ROWS(LIST_ROW) SYCL_ROWS(LIST_ROW) WORK_ROWS(LIST_WORK)
    WORK_ROWS(LIST_SYCL_WORK) STREAM_ROWS(LIST_WORK) OPTIMISER_ROWS(LIST_ROW)
};
/* clang-format on */

static const bench_suite suites[] = {
    {"costs", 0, "what each operation costs"},
    {"sharing", ROW_SHARING, "between two processes, against a pipe"},
    {"workloads", ROW_WORK, "NAME_small fits the cache, and NAME_large does not"},
    {"streaming", ROW_WORK | ROW_STREAM, "against tuned C"},
    {"graphs", ROW_WORK | ROW_STEPS, "replays, also against falx with its optimiser off"},
    {"optimiser", ROW_SETTLE, "what it costs, on a chain of 100 kernels of 1,024 items"},
    {"sycl_costs", ROW_SYCL, "one SYCL binary, on falx and on DPC++"},
    {"sycl_workloads", ROW_SYCL | ROW_WORK, "the workloads in SYCL, as sycl_ROW"},
    {"sycl_graphs", ROW_SYCL | ROW_WORK | ROW_STEPS, "the graphs in SYCL, as sycl_ROW"},
};
enum { SUITES = sizeof suites / sizeof *suites };

static const bench_suite *suite_of(const bench_row *row) {
    const bench_suite *suite = suites;
    while (suite->traits != (row->traits & SUITE_TRAITS)) suite++;
    return suite;
}

static void print_help(void) {
    puts(
        "Usage: falx bench [OPTION...] [NAME...] [FILE.cl...]\n"
        "\n"
        "Times falx beside every peer that it finds, on every visible device. A NAME is a suite,\n"
        "a row, or a pattern such as 'heat_*'; by default all rows run. The two build rows time\n"
        "the files, if any are given.\n"
        "\n"
        "  --json       print an array of one object per row, device and peer\n"
        "  --peer TEXT  run only the peers whose names hold TEXT\n"
        "  --alone      run no peer\n"
        "  --samples N  take each figure as the median of N processes\n"
        "  --scale X    make workloads and graphs X times as large, and divide their times by X\n"
        "\n"
        "OpenCL peers come from the system, OCL_ICD_VENDORS, 'make peers', and the prefixes\n"
        "that FALX_PEERS lists between colons.");
    for (const bench_suite *suite = suites; suite < suites + SUITES; suite++) {
        printf("\nSuite %s: %s\n", suite->name, suite->summary);
        for (const bench_row *row = rows; row < rows + ROW_COUNT; row++)
            if (suite_of(row) == suite && !row->worker_row)
                printf("  %-17s %-7s %s\n", row->name, row->unit, row->summary);
    }
}

static bool is_due(const bench_sheet *sheet, const bench_request *request, size_t index) {
    unsigned traits = rows[index].traits;
    const falx_device_info *device = sheet->device;
    return request->chosen[index] && suite_of(&rows[index]) == sheet->suite &&
           !(traits & (device->type == FALX_DEVICE_CPU ? ROW_GPU : ROW_CPU)) &&
           (device->backend != FALX_BACKEND_OPENCL || traits & ROW_THIN) &&
           (device->backend != FALX_BACKEND_LEVEL_ZERO || !(traits & ROW_SYCL));
}

/* False if falx failed a row. A peer's failure is only said. */
static bool fill_sheets(bench_sheet *sheets, size_t count, const bench_request *request) {
    size_t done = 0, total = 0;
    for (size_t i = 0; i < count * ROW_COUNT; i++)
        total += is_due(&sheets[i / ROW_COUNT], request, i % ROW_COUNT);

    bool sound = true;
    for (bench_sheet *sheet = sheets; sheet < sheets + count; sheet++) {
        bool searched = false;
        for (size_t i = 0; i < ROW_COUNT; i++) {
            if (!is_due(sheet, request, i)) continue;
            report_count(done++, total);
            if (!searched) sheet_find_sides(sheet, request->peers);
            searched = true;
            if (sheet->side_count) sound &= measure_row(sheet, i, request);
        }
        report_progress(NULL, NULL, NULL);
        if (!request->json) report_table(sheet);
    }
    return sound;
}

static int run(const bench_request *request) {
    enum { MAX_DEVICES = 64 };
    workers_prepare();

    falx_error *err = NULL;
    falx_device *devices[MAX_DEVICES];
    size_t count = falx_device_list(NULL, devices, MAX_DEVICES, &err);
    if (count == 0) return err ? cli_report(err) : cli_fail("no device is visible");
    count = SUITES * (count < MAX_DEVICES ? count : MAX_DEVICES);

    bench_sheet *sheets = calloc(count, sizeof *sheets);
    if (!sheets) return cli_fail("out of memory");
    for (size_t i = 0; i < count; i++) {
        sheets[i].device = falx_device_describe(devices[i / SUITES], NULL);
        sheets[i].suite = &suites[i % SUITES];
    }
    bool sound = fill_sheets(sheets, count, request);
    if (request->json) report_json(sheets, count, request->scale);
    free(sheets);
    return sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool choose_rows(bench_request *request, const char *name) {
    bool any = false;
    for (size_t i = 0; i < ROW_COUNT; i++)
        if (fnmatch(name, rows[i].name, 0) == 0 || strcmp(name, suite_of(&rows[i])->name) == 0)
            request->chosen[i] = any = true;
    return any;
}

static int read_operands(bench_request *request, char **operands) {
    bool named = false;
    for (; *operands; operands++) {
        const char *suffix = strrchr(*operands, '.');
        if (suffix && strcasecmp(suffix, ".cl") == 0) {
            char *path = realpath(*operands, NULL);
            if (!path) return cli_fail("cannot read %s: %s", *operands, strerror(errno));
            request->files[request->file_count++] = path;
        } else if (!(named = choose_rows(request, *operands))) {
            return cli_usage("bench", "unknown row '%s'", *operands);
        }
    }
    for (size_t i = 0; i < ROW_COUNT && !named; i++)
        request->chosen[i] = request->file_count == 0 || rows[i].traits & ROW_PER_FILE;
    return EXIT_SUCCESS;
}

/* Zero unless the whole text is a number within the bounds. */
static double number_within(const char *text, double least, double most) {
    char *end;
    double number = strtod(text, &end);
    return !*end && number >= least && number <= most ? number : 0;
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"peer", required_argument, NULL, 'p'},
        {"alone", no_argument, NULL, 'a'},
        {"samples", required_argument, NULL, 'n'},
        {"scale", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    bench_request request = {.peers = "", .scale = 1};
    for (int option; (option = cli_option(argc, argv, "h", options)) != -1;) {
        switch (option) {
        case 'j': request.json = true; break;
        case 'p': request.peers = optarg; break;
        case 'a': request.peers = NULL; break;
        case 'n':
            request.samples = (int)number_within(optarg, 1, MAX_SAMPLES);
            if (request.samples && !optarg[strspn(optarg, "0123456789")]) break;
            return cli_usage("bench", "--samples takes a whole number from 1 to %d, not '%s'",
                             MAX_SAMPLES, optarg);
        case 's':
            if ((request.scale = number_within(optarg, 0.001, 30)) > 0) break;
            return cli_usage("bench", "--scale takes a number from 0.001 to 30, not '%s'", optarg);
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
