/* All that the driver prints. The table is Markdown that also reads well in a terminal. */
#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "driver.h"

void report_progress(const char *device, const char *what, const char *who) {
    if (!isatty(STDERR_FILENO)) return;
    fputs("\r\033[K", stderr);
    if (what) fprintf(stderr, "%s: %s: %.40s", device, what, who);
}

void report_note(const char *format, ...) {
    char text[2 * PATH_MAX];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    report_progress(NULL, NULL, NULL);
    cli_fail("%s", text);
}

void report_fatal(const char *what) {
    report_note("%s: %s", what, strerror(errno));
    exit(EXIT_FAILURE);
}

/* ---- The table ------------------------------------------------------------------------------- */

enum { COLUMNS = MAX_SIDES + 4 };
typedef char cell[NAME_BYTES];

/* To three figures, without an exponent. */
static void format_number(cell text, double number, const char *suffix) {
    int decimals = number > 0 && number < 100 ? 2 - (int)floor(log10(number)) : 0;
    snprintf(text, sizeof(cell), "%.*f%s", decimals, number, suffix);
}

static void set_text(cell text, const char *value) { snprintf(text, sizeof(cell), "%s", value); }

static void fill_heading(cell *line, const bench_sheet *sheet) {
    set_text(*line++, "row");
    set_text(*line++, "unit");
    for (size_t i = 0; i < sheet->side_count; i++) set_text(*line++, sheet->sides[i].name);
    set_text(*line++, "best / falx");
    set_text(*line, "the best's setting");
}

static void fill_line(cell *line, const bench_row *row, const bench_result *results,
                      size_t side_count) {
    set_text(*line++, row->name);
    set_text(*line++, row->unit);
    const bench_result *best = NULL;
    for (const bench_result *result = results; result < results + side_count; result++, line++) {
        if (result->outcome != MEASURED) {
            set_text(*line, result->outcome == FAILED ? "failed" : "-");
            continue;
        }
        format_number(*line, result->cost, "");
        if (result != results && (!best || result->cost < best->cost)) best = result;
    }
    bool comparable = best && results->outcome == MEASURED && results->cost > 0;
    if (comparable) format_number(line[0], best->cost / results->cost, "x");
    else set_text(line[0], "-");
    set_text(line[1], best && row->traits & ROW_TUNED ? best->setting_name : "");
}

static void print_pairs(const bench_sheet *sheet) {
#define LIST_PAIR(row, base) {ROW_INDEX_##row, ROW_INDEX_##base},
    static const struct {
        size_t row, base;
    } pairs[] = {PAIRS(LIST_PAIR)};
    bool any = false;
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        const bench_result *row = sheet->results[pairs[i].row],
                           *base = sheet->results[pairs[i].base];
        if (row->outcome != MEASURED || base->outcome != MEASURED) continue;
        if (!any) puts("falx against itself:\n");
        any = true;
        printf("- %s costs %.2fx %s\n", rows[pairs[i].row].name, row->cost / base->cost,
               rows[pairs[i].base].name);
    }
    if (any) putchar('\n');
}

void report_table(const bench_sheet *sheet) {
    static cell table[ROW_COUNT + 2][COLUMNS];
    size_t lines = 2, numbers_end = 2 + sheet->side_count + (sheet->side_count > 1);
    size_t columns = numbers_end + (sheet->side_count > 1);
    fill_heading(table[0], sheet);
    for (size_t i = 0; i < ROW_COUNT; i++)
        if (sheet->results[i][0].outcome != NOT_RUN)
            fill_line(table[lines++], &rows[i], sheet->results[i], sheet->side_count);
    if (lines == 2) return;

    int widths[COLUMNS];
    for (size_t column = 0; column < columns; column++) {
        size_t width = strlen(table[0][column]);
        for (size_t line = 2; line < lines; line++)
            if (strlen(table[line][column]) > width) width = strlen(table[line][column]);
        bool numeric = column >= 2 && column < numbers_end;
        memset(table[1][column], '-', width);
        table[1][column][width - 1] = numeric ? ':' : '-';
        table[1][column][width] = 0;
        widths[column] = numeric ? (int)width : -(int)width;
    }

    const falx_device_info *device = sheet->device;
    printf("%s: %s (%s, %u compute units)\n\n", device->id, device->name, device->architecture,
           device->compute_units);
    for (size_t line = 0; line < lines; line++) {
        for (size_t column = 0; column < columns; column++)
            printf("| %*s ", widths[column], table[line][column]);
        puts("|");
    }
    putchar('\n');
    print_pairs(sheet);
}

/* ---- JSON ------------------------------------------------------------------------------------ */

static void append_pair(json_t *list, const bench_sheet *sheet, size_t index, size_t peer) {
    const bench_result *ours = &sheet->results[index][0], *theirs = &sheet->results[index][peer];
    json_t *pair = json_pack("{ss ss ss? ss sf so? ss?}", "name", rows[index].name, "device",
                             sheet->device->id, "peer", peer ? sheet->sides[peer].name : NULL,
                             "unit", rows[index].unit, "falx_cost", ours->cost, "peer_cost",
                             peer ? json_real(theirs->cost) : NULL, "peer_setting",
                             peer ? theirs->setting_name : NULL);
    if (json_array_append_new(list, pair) != 0) report_fatal("cannot make the JSON");
}

void report_json(const bench_sheet *sheets, size_t count) {
    json_t *list = json_array();
    for (const bench_sheet *sheet = sheets; sheet < sheets + count; sheet++)
        for (size_t index = 0; index < ROW_COUNT; index++) {
            if (sheet->results[index][0].outcome != MEASURED) continue;
            size_t before = json_array_size(list);
            for (size_t peer = 1; peer < sheet->side_count; peer++)
                if (sheet->results[index][peer].outcome == MEASURED)
                    append_pair(list, sheet, index, peer);
            if (json_array_size(list) == before) append_pair(list, sheet, index, 0);
        }
    json_dumpf(list, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(5));
    putchar('\n');
    json_decref(list);
}
