/* printf in kernels, and the host's reading of its buffer. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/print.h"
#include "language/support/number.h"
#include "support/harness.h"

static char output[2 * PRINT_BUFFER_BYTES];

/* Launches a kernel that takes one pointer, and gathers the standard output meanwhile. */
static void capture(falx_kernel *kernel, size_t items, int *data) {
    int file = memfd_create("output", 0), saved = dup(STDOUT_FILENO);
    if (file < 0 || saved < 0) abort();
    fflush(stdout);
    dup2(file, STDOUT_FILENO);
    falx_launch(
        fixture.queue,
        FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {items}, FALX_ARGS(falx_ptr(data))),
        NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    dup2(saved, STDOUT_FILENO);
    ssize_t bytes = pread(file, output, sizeof output - 1, 0);
    close(saved);
    close(file);
    assert_ok();
    output[bytes > 0 ? bytes : 0] = '\0';
}

TEST_BOTH_ROUTES(scalars_vectors_and_strings_are_formatted) {
    falx_kernel *kernel = test_kernel(
        "void say(constant char *format, constant char *word) { printf(format, 7, word); }\n"
        "kernel void k(global int *n) {\n"
        "  n[1] = printf(\"plain 100%%\\n\");\n"
        "  printf(\"%d|%5i|%-5u|%#x|%03o|%+ld|%lu|%hhd|%hu|%c\\n\", -n[0], 2, 3, 255, 8, 1L << 40,"
        "         ULONG_MAX, 200, -1, 'z');\n"
        "  printf(\"%f|%.2e|%g|%a|%8.3F|%f\\n\", 1.5f, 12345.0, (half)0.25, 1.0, -INFINITY, NAN);\n"
        "  printf(\"%v4hld|%#v2hhx|%v3hd|%.1v2hlf|%v2lg|%v2lu\\n\", (int4)(1, -2, 3, n[0]),"
        "         (uchar2)(250, 1), (short3)(-1, 2, 3), (float2)(1, 2), (double2)(0.5, 1e100),"
        "         (ulong2)(1, 1UL << 63));\n"
        "  printf(\"%s|%-4s|%4.2s|%s|%d%%%s\\n\", \"longer than a word\", \"a\", \"xyz\", \"\", 1,"
        "         \"%d\");\n"
        "  say(n[0] ? \"%d %s\\n\" : \"%s\", n[0] ? \"chosen\" : \"other\");\n"
        "  printf(\"%p\\n\", n);\n"
        "}",
        "k");
    int *data = test_alloc(FALX_MEMORY_HOST, 2, sizeof *data);
    data[0] = data[1] = 9;
    capture(kernel, 1, data);
    assert_string_equal(output, text("plain 100%%\n"
                                     "-9|    2|3    |0xff|010|+1099511627776|"
                                     "18446744073709551615|-56|65535|z\n"
                                     "1.500000|1.23e+04|0.25|0x1p+0|    -INF|nan\n"
                                     "1,-2,3,9|0xfa,0x1|-1,2,3|1.0,2.0|0.5,1e+100|"
                                     "1,9223372036854775808\n"
                                     "longer than a word|a   |  xy||1%%%%d\n"
                                     "7 chosen\n%p\n",
                                     (void *)data));
    assert_int_equal(data[1], 0);
}

static const char every_item[] =
    "kernel void k(global int *result) {\n"
    "  int i = get_global_id(0);\n"
    "  result[i] = i % 3 ? printf(\"item %d of %s\\n\", i, i % 2 ? \"odd\" : \"the even\") : 1;\n"
    "}";

/* Checks that just the calls that gave 0 have a whole line each, and returns what follows. */
static const char *check_lines(int *results, size_t items) {
    char *line = output;
    while (strncmp(line, "item ", 5) == 0) {
        size_t i = strtoul(line + 5, &line, 10);
        const char *rest = i % 2 ? " of odd\n" : " of the even\n";
        assert_true(i < items && results[i] == 0 && strncmp(line, rest, strlen(rest)) == 0);
        results[i] = 1;
        line += strlen(rest);
    }
    for (size_t i = 0; i < items; i++) assert_int_not_equal(results[i], 0);
    return line;
}

TEST_BOTH_ROUTES(each_item_prints_a_whole_line) {
    enum { ITEMS = 3001 };
    int *results = test_alloc(FALX_MEMORY_HOST, ITEMS, sizeof *results);
    capture(test_kernel(every_item, "k"), ITEMS, results);
    assert_string_equal(check_lines(results, ITEMS), "");
    for (size_t i = 0; i < ITEMS; i++) assert_int_equal(results[i], 1);
}

TEST(calls_that_find_no_room_fail_and_are_counted) {
    enum { ITEMS = 120000 };
    int *results = test_alloc(FALX_MEMORY_HOST, ITEMS, sizeof *results);
    capture(test_kernel(every_item, "k"), ITEMS, results);
    const char *last = check_lines(results, ITEMS);
    size_t lost = 0;
    for (size_t i = 0; i < ITEMS; i++) lost += results[i] == -1;
    assert_in_range(lost, 1, ITEMS / 2);
    assert_string_equal(
        last, text("falx: %zu calls to printf were lost: a launch may print 4 MiB\n", lost));
}

/* SYCL's printf is C's. */
TEST(the_lengths_of_c99_are_known) {
    capture(test_kernel("kernel void k(global int *n) {"
                        "  printf(\"%jd %tx %zu %lld\", -1L << 40, 1L << 40, 1L << 40, 7L);"
                        "}",
                        "k"),
            1, test_alloc(FALX_MEMORY_HOST, 1, sizeof(int)));
    assert_string_equal(output, "-1099511627776 10000000000 1099511627776 7");
}

TEST(a_conversion_without_a_fitting_argument_is_shown_as_written) {
    capture(test_kernel("kernel void k(global int *n) {\n"
                        "  printf(\"%f %s %d %99999d %d %n %d %\", 1, 2, 3.0, 4, 5);\n"
                        "}",
                        "k"),
            1, NULL);
    assert_string_equal(output, "%f %s %d %99999d 5 %n %d %");
}

TEST_ONCE(a_damaged_buffer_is_read_within_its_bounds) {
    static const struct {
        print_header header;
        print_record record;
        print_item format_item;
        char format[16];
        print_item number_item;
        uint64_t numbers[2];
        print_item text_item;
        char text[8];
    } sound = {{72},
               {72},
               {PRINT_TEXT, 1, 13},
               "%+5.2v2hld %s",
               {PRINT_INTEGER, 4, 2},
               {1, 2},
               {PRINT_TEXT, 1, 4},
               "text"};
    unsigned char *buffer = calloc(1, PRINT_BUFFER_BYTES);
    assert_non_null(buffer);
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        memcpy(buffer, &sound, sizeof sound);
        for (int i = 0; round && i <= round % 3; i++)
            buffer[test_random(&seed) % sizeof sound] = (unsigned char)test_random(&seed);
        FILE *out = fmemopen(output, 1 << 16, "w");
        assert_non_null(out);
        print_buffer_flush(buffer, out);
        assert_in_range(ftell(out), 0, 1 << 14);
        fclose(out);
        if (!round) assert_string_equal(output, "  +01,  +02 text");
    }
    free(buffer);
}
