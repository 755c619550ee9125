/* falx compile: OpenCL C and SPIR-V to a saved binary, SPIR-V or PTX, with no device. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

static const char help[] =
    "Usage: falx compile [OPTION...] FILE... -o OUTPUT\n"
    "\n"
    "Compiles and links OpenCL C, SPIR-V and saved binaries. It needs no GPU.\n"
    "A FILE named - is standard input.\n"
    "\n"
    "  -o, --output FILE    where to write; - is standard output\n"
    "  -t, --target TARGET  cpu (the default) writes a saved binary, which any device opens;\n"
    "                       spirv (the default for a .spv file) writes SPIR-V;\n"
    "                       sm_90 and the like write PTX\n"
    "  -c                   allow undefined symbols, to be linked later\n"
    "  -D NAME[=VALUE]      define a macro; -U NAME removes one\n"
    "  -I FOLDER            look for headers there\n"
    "  -w, -Werror          hide warnings, or make them errors\n"
    "  -cl-OPTION           OpenCL's build options, such as -cl-std=CL1.2";

typedef struct arguments {
    falx_translate_desc desc;
    const char *output;
    FILE *options;
    falx_program_desc *inputs;
} arguments;

/* Quoted, so that the library's splitting gives the value back as it is. */
static void add_option(FILE *options, int letter, const char *value) {
    fprintf(options, " -%c\"", letter);
    for (; *value; value++) fprintf(options, strchr("\"\\", *value) ? "\\%c" : "%c", *value);
    fputc('"', options);
}

static void add_input(arguments *args, const char *path) {
    if (strcmp(path, "-") == 0) path = "/dev/stdin";
    args->inputs[args->desc.input_count++] = *FALX_DESC(falx_program_desc, .path = path);
}

static int parse(int argc, char **argv, arguments *args) {
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"target", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    /* -cl-std=CL1.2 reads as -c with an argument. */
    for (int option; (option = cli_option(argc, argv, "o:t:c::D:U:I:W:f:wgh", options)) != -1;) {
        if (option == '?') return EXIT_USAGE;
        if (option == 'h') return puts(help), EXIT_SUCCESS;
        if (option == 'o') args->output = optarg;
        else if (option == 't') args->desc.target = optarg;
        else if (option == 'c' && !optarg) args->desc.flags |= FALX_BUILD_OPEN_SYMBOLS;
        else if (strchr("wg", option)) add_option(args->options, option, "");
        else if (*optarg) add_option(args->options, option, optarg);
        else return cli_usage(argv[0], "-%c has an empty value", option);
    }
    while (optind < argc) add_input(args, argv[optind++]);
    return args->desc.input_count ? CLI_GO_ON : cli_usage(argv[0], "no input files");
}

static bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static int write_output(const char *path, const falx_translation *result) {
    if (strcmp(path, "-") == 0) {
        fwrite(result->code, 1, result->code_bytes, stdout);
        return EXIT_SUCCESS;
    }
    FILE *out = fopen(path, "wb");
    if (!out) return cli_fail("cannot write %s: %s", path, strerror(errno));
    bool whole = fwrite(result->code, 1, result->code_bytes, out) == result->code_bytes;
    if (fclose(out) == 0 && whole) return EXIT_SUCCESS;
    int status = cli_fail("cannot write %s: %s", path, strerror(errno));
    /* A build system would take a part of the file for the whole. */
    struct stat part;
    if (stat(path, &part) == 0 && S_ISREG(part.st_mode)) unlink(path);
    return status;
}

/* Compiles no code at all. Null unless the library calls that invalid. */
static falx_error *objection_to(const char *target, const char *options) {
    const falx_program_desc *nothing =
        FALX_DESC(falx_program_desc, .opencl_c = "", .options = options);
    falx_error *err = NULL;
    falx_translation_free(falx_translate(
        FALX_DESC(falx_translate_desc, .inputs = &nothing, .input_count = 1, .target = target),
        &err));
    if (falx_error_code(err) == FALX_INVALID) return err;
    falx_error_free(err);
    return NULL;
}

/* The library calls a wrong target or build option invalid, as it does a file that is not code or
 * a bad setting in the environment. Only the first two fail without the files, and not by default.
 */
static int report(const char *command, const char *target, const char *options, falx_error *err) {
    falx_error *as_asked =
        falx_error_code(err) == FALX_INVALID ? objection_to(target, options) : NULL;
    falx_error *by_default = as_asked ? objection_to("spirv", NULL) : NULL;
    int status = as_asked && !by_default ? cli_usage(command, "%s", falx_error_message(as_asked))
                                         : cli_fail("%s", falx_error_message(err));
    falx_error_free(by_default);
    falx_error_free(as_asked);
    falx_error_free(err);
    return status;
}

static bool ends_with(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, suffix) == 0;
}

static int compile(const char *command, arguments *args, const char *options,
                   const falx_program_desc **list) {
    if (!args->output) return cli_usage(command, "no output file; give -o");
    if (!args->desc.target && ends_with(args->output, ".spv")) args->desc.target = "spirv";
    if (!args->desc.target && ends_with(args->output, ".ptx"))
        return cli_usage(command, "PTX is for one kind of GPU; give one like --target sm_90");
    for (size_t i = 0; i < args->desc.input_count; i++) {
        if (same_file(args->inputs[i].path, args->output))
            return cli_usage(command, "the output would overwrite the input %s",
                             args->inputs[i].path);
        args->inputs[i].options = options;
        list[i] = &args->inputs[i];
    }
    args->desc.inputs = list;
    falx_error *err = NULL;
    cli_progress_begin("compiling");
    falx_translation *result = falx_translate(&args->desc, &err);
    cli_progress_end();
    if (!result) return report(command, args->desc.target, options, err);
    if (*result->log) fprintf(stderr, "%s\n", result->log);
    int status = write_output(args->output, result);
    falx_translation_free(result);
    return status;
}

int command_compile(int argc, char **argv) {
    char *options = NULL;
    size_t length = 0;
    arguments args = {.desc.struct_size = sizeof args.desc,
                      .options = open_memstream(&options, &length),
                      .inputs = calloc((size_t)argc, sizeof *args.inputs)};
    const falx_program_desc **list = (const falx_program_desc **)calloc((size_t)argc, sizeof *list);
    int status =
        args.options && args.inputs && list ? parse(argc, argv, &args) : cli_fail("out of memory");
    if (args.options && fclose(args.options) != 0) status = cli_fail("out of memory");
    if (status == CLI_GO_ON) status = compile(argv[0], &args, options, list);
    free((void *)list);
    free(args.inputs);
    free(options);
    return status;
}
