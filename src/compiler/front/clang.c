/* OpenCL C as falx takes it. The front end is the same for every target, so source means the same
 * on every device. clang runs as `-cc1`, which no environment variable or config file can alter. */
#include <ctype.h>

#include "compiler/builtins/declarations.h"
#include "compiler/front/front.h"
#include "compiler/tool.h"

/* Images and pipes stay, so that check_types can refuse them by name; the prologue hides them. */
static const char extensions[] =
    "-cl-ext=-all,+cl_khr_byte_addressable_store,+cl_khr_fp16,+cl_khr_fp64,+__opencl_c_fp64,"
    "+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,"
    "+cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics,"
    "+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics,+__opencl_c_int64,"
    "+__opencl_c_atomic_order_acq_rel,+__opencl_c_atomic_order_seq_cst,"
    "+__opencl_c_atomic_scope_device,+__opencl_c_atomic_scope_all_devices,+cl_ext_float_atomics,"
    "+__opencl_c_ext_fp32_global_atomic_add,+__opencl_c_ext_fp32_local_atomic_add,"
    "+__opencl_c_ext_fp32_global_atomic_min_max,+__opencl_c_ext_fp32_local_atomic_min_max,"
    "+__opencl_c_ext_fp64_global_atomic_add,+__opencl_c_ext_fp64_local_atomic_add,"
    "+__opencl_c_ext_fp64_global_atomic_min_max,+__opencl_c_ext_fp64_local_atomic_min_max,"
    "+__opencl_c_generic_address_space,+__opencl_c_program_scope_global_variables,"
    "+__opencl_c_work_group_collective_functions,+__opencl_c_subgroups,+cl_khr_subgroups,"
    "+cl_khr_subgroup_extended_types,+cl_khr_subgroup_non_uniform_vote,+cl_khr_subgroup_ballot,"
    "+cl_khr_subgroup_non_uniform_arithmetic,+cl_khr_subgroup_shuffle,"
    "+cl_khr_subgroup_shuffle_relative,+cl_khr_subgroup_clustered_reduce,+cl_khr_subgroup_rotate,"
    "+cl_khr_extended_bit_ops,+cl_khr_integer_dot_product,"
    "+__opencl_c_integer_dot_product_input_4x8bit,+__opencl_c_integer_dot_product_input_4x8bit_"
    "packed,"
    "+cl_intel_subgroups,"
    "+cl_intel_required_subgroup_size,+cl_clang_storage_class_specifiers,"
    "+__opencl_c_images,+__opencl_c_read_write_images,+__opencl_c_3d_image_writes,"
    "+cl_khr_3d_image_writes,+__opencl_c_pipes";

static const char prologue[] =
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    "#undef __IMAGE_SUPPORT__\n"
    "#undef __opencl_c_images\n"
    "#undef __opencl_c_read_write_images\n"
    "#undef __opencl_c_3d_image_writes\n"
    "#undef __opencl_c_pipes\n" BUILTINS_DECLARATIONS;

#define NAMING_LINE "#line 1 \""

/* -O2 without its passes gives IR that is meant to be optimised, with alias information.
 * -fgnu89-inline gives a plain `inline` function a body, as OpenCL's users expect. */
static const char *const fixed_arguments[] = {
    "clang-22",
    "-cc1",
    "-triple=spir64",
    "-cl-std=CL3.0",
    extensions,
    "-finclude-default-header",
    "-fdeclare-opencl-builtins",
    "-nostdsysteminc",
    "-D__OPENCL_VERSION__=300",
    "-D__FALX__=1",
    "-Dcl_khr_work_group_uniform_arithmetic=1",
    "-fgnuc-version=4.2.1",
    "-fgnu89-inline",
    "-O2",
    "-disable-llvm-passes",
    "-disable-llvm-verifier",
    "-disable-free",
    "-ferror-limit",
    "20",
    "-o",
    "-",
    "-xcl",
};

/* The source after the prologue and a line that gives it its name. */
static blob with_prologue(const char *name, blob source) {
    blob text = {0};
    FILE *out = open_memstream(&text.data, &text.bytes);
    fprintf(out, "%s" NAMING_LINE, prologue);
    for (const char *c = name; *c; c++) fprintf(out, "\\%03o", (unsigned char)*c);
    fputs("\"\n", out);
    fwrite(source.data, 1, source.bytes, out);
    fclose(out);
    return text;
}

/* clang's search for what a name may have meant takes time as the square of its length. */
static bool has_endless_name(blob source) {
    enum { LONGEST_CHECKED = 1024 };
    size_t length = 0;
    for (size_t i = 0; i < source.bytes && length <= LONGEST_CHECKED; i++) {
        unsigned char c = (unsigned char)source.data[i];
        length = isalnum(c) || c == '_' || c == '$' || !isascii(c) ? length + 1 : 0;
    }
    return length > LONGEST_CHECKED;
}

bool clang_run(const char *name, blob source, const build_options *options,
               const char *const *extra, blob *output, blob *messages, falx_error **err) {
    const char **argv = NULL;
    for (size_t i = 0; i < COUNT_OF(fixed_arguments); i++) arrput(argv, fixed_arguments[i]);
    for (size_t i = 0; i < arrlenu(options->language); i++) arrput(argv, options->language[i]);
    if (has_endless_name(source)) arrput(argv, "-fno-spell-checking");
    for (; *extra; extra++) arrput(argv, *extra);
    arrput(argv, NULL);

    blob text = with_prologue(name, source);
    bool ok = tool_capture(argv, text, output, messages, err);
    blob_free(&text);
    arrfree(argv);
    return ok;
}

/* clang marks each return to the main file with a line number that counts the prologue. */
static void write_line(FILE *out, const char *line, size_t bytes, unsigned long prologue_lines) {
    static const char main_file[] = " \"" OVERLAY_SOURCE "\"";
    char *rest = NULL;
    unsigned long number = starts_with(line, "# ") ? strtoul(line + 2, &rest, 10) : 0;
    if (!number || !starts_with(rest, main_file)) fwrite(line, 1, bytes, out);
    else
        fprintf(out, "# %lu%s\n", number - prologue_lines,
                starts_with(rest + strlen(main_file), " 2") ? " \"\" 2" : "");
}

bool clang_remove_prologue(blob rewritten, blob *source, falx_error **err) {
    const char *start = strstr(rewritten.data, "\n" NAMING_LINE);
    start = start ? strchr(start + 1, '\n') : NULL;
    if (!start) return fail(err, FALX_BUILD, "clang's output has an unknown form");
    unsigned long prologue_lines = 1;
    for (const char *c = prologue; *c; c++) prologue_lines += *c == '\n';

    FILE *out = open_memstream(&source->data, &source->bytes);
    const char *end = rewritten.data + rewritten.bytes;
    for (const char *line = start + 1, *next; line < end; line = next) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next + 1 : end;
        write_line(out, line, (size_t)(next - line), prologue_lines);
    }
    fclose(out);
    return true;
}
