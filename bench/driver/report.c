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

static size_t rows_done, rows_due;

void report_count(size_t done, size_t total) {
    rows_done = done;
    rows_due = total;
}

void report_progress(const char *device, const char *what, const char *who) {
    if (!isatty(STDERR_FILENO)) return;
    fputs("\r\033[K", stderr);
    if (what)
        fprintf(stderr, "[%zu/%zu] %s: %s: %.24s", rows_done + 1, rows_due, device, what, who);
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

enum { COLUMNS = MAX_SIDES + 5 };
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
    if (sheet->suite->traits & ROW_STEPS) set_text(*line++, "plain / falx");
    set_text(*line++, "best / falx");
    set_text(*line, "the best's setting");
}

/* The first side after falx's own. */
static size_t first_peer(const bench_sheet *sheet) { return sheet->sides[1].plain ? 2 : 1; }

static const bench_result *best_peer(const bench_sheet *sheet, size_t index) {
    const bench_result *results = sheet->results[index], *best = NULL;
    for (size_t i = first_peer(sheet); i < sheet->side_count; i++)
        if (results[i].outcome == MEASURED && (!best || results[i].cost < best->cost))
            best = &results[i];
    return best;
}

/* Zero if either has no figure. */
static double ratio_of(const bench_result *other, const bench_result *own) {
    bool comparable =
        other && other->outcome == MEASURED && own->outcome == MEASURED && own->cost > 0;
    return comparable ? other->cost / own->cost : 0;
}

static void format_ratio(cell text, double ratio) {
    if (ratio > 0) format_number(text, ratio, "x");
    else set_text(text, "-");
}

static void fill_line(cell *line, const bench_sheet *sheet, size_t index) {
    const bench_result *results = sheet->results[index], *best = best_peer(sheet, index);
    set_text(*line++, rows[index].name);
    set_text(*line++, rows[index].unit);
    for (size_t i = 0; i < sheet->side_count; i++, line++) {
        if (results[i].outcome == MEASURED) format_number(*line, results[i].cost, "");
        else set_text(*line, results[i].outcome == FAILED ? "failed" : "-");
    }
    if (sheet->sides[1].plain) format_ratio(*line++, ratio_of(&results[1], results));
    format_ratio(*line++, ratio_of(best, results));
    set_text(*line, best && rows[index].traits & ROW_TUNED ? best->setting_name : "");
}

static void print_summary(const bench_sheet *sheet) {
    double logarithms = 0, least = INFINITY;
    size_t count = 0, worst = 0;
    for (size_t i = 0; i < ROW_COUNT; i++) {
        double ratio = ratio_of(best_peer(sheet, i), sheet->results[i]);
        if (ratio == 0) continue;
        logarithms += log(ratio);
        count++;
        if (ratio >= least) continue;
        least = ratio;
        worst = i;
    }
    if (count > 1)
        printf("Over %zu rows the geometric mean is %.2fx, and the worst is %s at %.2fx.\n\n",
               count, exp(logarithms / (double)count), rows[worst].name, least);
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
    size_t lines = 2, with_peers = sheet->side_count > first_peer(sheet);
    size_t numbers_end = 1 + sheet->side_count + first_peer(sheet) + with_peers;
    size_t columns = numbers_end + with_peers;
    fill_heading(table[0], sheet);
    for (size_t i = 0; i < ROW_COUNT; i++)
        if (sheet->results[i][0].outcome != NOT_RUN) fill_line(table[lines++], sheet, i);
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
    printf("%s on %s: %s (%s, %u compute units)\n\n", sheet->suite->name, device->id, device->name,
           device->architecture, device->compute_units);
    for (size_t line = 0; line < lines; line++) {
        for (size_t column = 0; column < columns; column++)
            printf("| %*s ", widths[column], table[line][column]);
        puts("|");
    }
    putchar('\n');
    if (sheet->suite->traits & ROW_WORK) print_summary(sheet);
    print_pairs(sheet);
    fflush(stdout);
}

/* ---- JSON ------------------------------------------------------------------------------------ */

static void append_pair(json_t *list, const bench_sheet *sheet, size_t index, size_t peer,
                        double scale) {
    const bench_result *ours = &sheet->results[index][0], *theirs = &sheet->results[index][peer];
    const bench_row *row = &rows[index];
    bool plain = sheet->sides[1].plain && ours[1].outcome == MEASURED;
    /* clang-format off */
    json_t *pair = json_pack("{ss ss ss ss si ss? ss sf so? ss ss? so* so*}",
        "name", row->name,
        "suite", sheet->suite->name,
        "device", sheet->device->id,
        "device_name", sheet->device->name,
        "compute_units", (int)sheet->device->compute_units,
        "peer", peer ? sheet->sides[peer].name : NULL,
        "unit", row->unit,
        "falx_cost", ours->cost,
        "peer_cost", peer ? json_real(theirs->cost) : NULL,
        "falx_setting", ours->setting_name,
        "peer_setting", peer ? theirs->setting_name : NULL,
        "plain_cost", plain ? json_real(ours[1].cost) : NULL,
        "scale", row->traits & ROW_WORK ? json_real(scale) : NULL);
    /* clang-format on */
    if (json_array_append_new(list, pair) != 0) report_fatal("cannot make the JSON");
}

void report_json(const bench_sheet *sheets, size_t count, double scale) {
    json_t *list = json_array();
    for (const bench_sheet *sheet = sheets; sheet < sheets + count; sheet++)
        for (size_t index = 0; index < ROW_COUNT; index++) {
            if (sheet->results[index][0].outcome != MEASURED) continue;
            size_t before = json_array_size(list);
            for (size_t peer = first_peer(sheet); peer < sheet->side_count; peer++)
                if (sheet->results[index][peer].outcome == MEASURED)
                    append_pair(list, sheet, index, peer, scale);
            if (json_array_size(list) == before) append_pair(list, sheet, index, 0, scale);
        }
    json_dumpf(list, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(5));
    putchar('\n');
    json_decref(list);
}
