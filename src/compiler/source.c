/* Source for a driver that takes no SPIR-V. falx's own front end has accepted it by now. Macros go
 * into the text, since drivers differ in how they split and quote options. */
#include "compiler/build.h"
#include "compiler/options.h"

static const char prologue[] =
    "#define __FALX__ 1\n"
    "#ifdef cl_khr_fp16\n"
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    "#endif\n";

static void write_directive(const char *option, FILE *out) {
    const char *name = option + 2;
    int length = (int)strcspn(name, "=\n");
    const char *value = name[length] == '=' ? name + length + 1 : "1";
    if (starts_with(option, "-U")) fprintf(out, "#undef %.*s\n", length, name);
    if (starts_with(option, "-D"))
        fprintf(out, "#define %.*s %.*s\n", length, name, (int)strcspn(value, "\n"), value);
    if (strcmp(option, "-ffp-contract=off") == 0) fputs("#pragma OPENCL FP_CONTRACT OFF\n", out);
}

static bool write_unit(const unit *u, blob source, FILE *out, falx_error **err) {
    build_options options;
    if (u->format != FORMAT_SOURCE)
        return fail(err, FALX_UNSUPPORTED,
                    "%s is SPIR-V, and the device's driver takes only OpenCL C", u->name);
    if (!options_parse(u->options, &options, err)) return false;
    for (size_t i = 0; i < arrlenu(options.language); i++) {
        const char *option = options.language[i];
        if (starts_with(option, "-cl-std="))
            fprintf(out, "-cl-std=CL%s ", option + strlen("-cl-std=CL"));
        else if (starts_with(option, "-cl-")) fprintf(out, "%s ", option);
    }
    fprintf(out, "%c%s", 0, prologue);
    for (size_t i = 0; i < arrlenu(options.language); i++)
        write_directive(options.language[i], out);
    fputs("#line 1\n", out);
    /* As clang does, a zero byte counts as a space. */
    for (size_t i = 0; i < source.bytes; i++) fputc(source.data[i] ? source.data[i] : ' ', out);
    fprintf(out, "\n%c", 0);
    return true;
}

bool source_write(const request *asked, const answer *reply, FILE *out, falx_error **err) {
    for (const part *p = asked->parts; p < asked->parts + asked->part_count; p++) {
        for (size_t i = 0; i < p->unit_count; i++) {
            blob whole = p == asked->parts ? reply->units[i].whole_source : (blob){0};
            if (!write_unit(&p->units[i], whole.data ? whole : p->units[i].code, out, err))
                return false;
        }
    }
    return true;
}
