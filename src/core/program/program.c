/* A program's states, and the operations that move it between them. */
#include "core/program/program.h"

#include <stdlib.h>

#include "core/lease.h"
#include "core/program/child.h"

/* ---- What each state allows ------------------------------------------------------------------ */

typedef enum operation { SET_CONSTANT, COMPILE, BUILD, LINK, USE, SAVE, OPERATION_COUNT } operation;
typedef enum verdict { REFUSE, ACT, IGNORE /* succeed, and do nothing */ } verdict;

/* clang-format off */
static const verdict verdicts[][OPERATION_COUNT] = {
    /*                           constant compile build   link    use     save */
    [FALX_PROGRAM_IL]         = {ACT,     ACT,    ACT,    REFUSE, REFUSE, IGNORE},
    [FALX_PROGRAM_NATIVE]     = {REFUSE,  REFUSE, ACT,    ACT,    REFUSE, ACT},
    [FALX_PROGRAM_OBJECT]     = {REFUSE,  REFUSE, REFUSE, ACT,    REFUSE, IGNORE},
    [FALX_PROGRAM_EXECUTABLE] = {REFUSE,  REFUSE, IGNORE, REFUSE, ACT,    ACT},
    [FALX_PROGRAM_FAILED]     = {REFUSE,  REFUSE, REFUSE, REFUSE, REFUSE, REFUSE},
};
/* clang-format on */

static verdict judge(const falx_program *program, operation wanted, falx_error **err) {
    static const char *const operations[] = {
        "set a constant of", "compile", "build", "link", "use the code of", "save",
    };
    static const char *const states[] = {
        [FALX_PROGRAM_IL] = "is not compiled yet",
        [FALX_PROGRAM_NATIVE] = "is a binary and is not built yet",
        [FALX_PROGRAM_OBJECT] = "is an object and is not linked yet",
        [FALX_PROGRAM_EXECUTABLE] = "is executable already",
        [FALX_PROGRAM_FAILED] = "has failed to build",
    };
    falx_program_state state = program->state;
    if (verdicts[state][wanted] == REFUSE)
        error_format(err, FALX_INVALID, "cannot %s a program that %s", operations[wanted],
                     states[state]);
    return verdicts[state][wanted];
}

typedef bool action(falx_program *program, const void *argument, falx_error **err);

static bool perform(falx_program *program, operation wanted, action *act, const void *argument,
                    falx_error **err) {
    if (!object_check(program, OBJECT_PROGRAM, err)) return false;
    lock_acquire(&program->changing);
    verdict v = judge(program, wanted, err);
    bool ok = v == ACT ? act(program, argument, err) : v == IGNORE;
    lock_release(&program->changing);
    return ok;
}

bool program_check_executable(falx_program *program, falx_error **err) {
    return object_check(program, OBJECT_PROGRAM, err) && judge(program, USE, err) == ACT;
}

/* ---- Life ------------------------------------------------------------------------------------ */

/* Takes over the arena, also on failure. */
static falx_program *program_new(place *where, arena *memory, const input *given,
                                 falx_error **err) {
    image *i = image_new(where, memory, err);
    falx_program *program = i ? calloc(1, sizeof *program) : NULL;
    if (!program) {
        if (i) image_release(i);
        (void)fail_memory(err);
        return NULL;
    }
    object_init(&program->header, OBJECT_PROGRAM);
    lease_extend(NULL, where->context);
    i->units = given->content.units;
    i->unit_count = given->content.unit_count;
    program->image = i;
    program->given = *given;
    program->binary = given->binary;
    atomic_init(&program->log, "");
    atomic_init(&program->state, given->binary.data ? FALX_PROGRAM_NATIVE : FALX_PROGRAM_IL);
    return program;
}

falx_program *falx_program_create(falx_device *device, const falx_program_desc *desc,
                                  falx_error **err) {
    if (!object_check(device, OBJECT_DEVICE, err)) return NULL;
    arena memory = {0};
    input given;
    place *where =
        input_read(desc, &memory, &given, err) ? place_open(given.context, device, err) : NULL;
    if (where) return program_new(where, &memory, &given, err);
    arena_free(&memory);
    return NULL;
}

falx_program *falx_program_retain(falx_program *program) {
    if (!object_retain(program, OBJECT_PROGRAM)) return NULL;
    lease_extend(&program->header, program_place(program)->context);
    return program;
}

void program_drop(void *handle) {
    falx_program *program = handle;
    if (!object_release(program, OBJECT_PROGRAM)) return;
    image_release(program->image);
    for (size_t i = 1; i < program->reached.count; i++) image_release(program->reached.at[i]);
    free((void *)program->reached.at);
    free(program);
}

void falx_program_release(falx_program *program) {
    if (!object_is(program, OBJECT_PROGRAM) || process_forked) return;
    lease l = lease_end(&program->header, program_place(program)->context);
    if (l.last) lease_outlast(&program->header);
    program_drop(program);
    /* Launches that are with the driver hold no reference, only the unloading back. */
    if (l.last) reclaim_settle();
    if (l.context) falx_context_release(l.context);
}

const place *program_place(const falx_program *program) { return program->image->place; }

falx_program_state falx_program_get_state(falx_program *program, falx_error **err) {
    return object_check(program, OBJECT_PROGRAM, err) ? program->state : 0;
}

const char *falx_program_log(falx_program *program) {
    return object_is(program, OBJECT_PROGRAM) ? program->log : "";
}

/* ---- Compiling and building ------------------------------------------------------------------ */

typedef struct constant_value {
    uint32_t id;
    const void *value;
    size_t bytes;
} constant_value;

static bool set_constant(falx_program *program, const void *argument, falx_error **err) {
    const constant_value *c = argument;
    return unit_set_constant(program->image->units, &program->image->memory, c->id, c->value,
                             c->bytes, err);
}

bool falx_program_set_constant(falx_program *program, uint32_t id, const void *value, size_t bytes,
                               falx_error **err) {
    return perform(program, SET_CONSTANT, set_constant, &(constant_value){id, value, bytes}, err);
}

size_t falx_program_constant_size(falx_program *program, uint32_t id, falx_error **err) {
    if (!object_check(program, OBJECT_PROGRAM, err)) return 0;
    size_t size = 0;
    lock_acquire(&program->changing);
    for (uint32_t i = 0; !size && i < program->image->unit_count; i++)
        size = unit_constant_size(&program->image->units[i], id);
    lock_release(&program->changing);
    return size;
}

static bool has_vendor_code(const image *i) {
    for (uint32_t n = 0; n < i->unit_count; n++)
        if (is_vendor_code(&i->units[n])) return true;
    return false;
}

static bool run_compiler(const falx_program *program, unit *units, uint32_t flags, form *f,
                         falx_error **err) {
    answer reply = {0};
    const image *i = program->image;
    /* The front end is the same for all devices, so they share its cache entries. */
    target goal = flags & REQUEST_OBJECT ? (target){TARGET_SPIRV, 0} : i->place->device->target;
    if (!child_build(units, i->unit_count, goal, flags, &f->memory, &reply, err)) return false;
    f->made = reply.made;
    f->log = reply.log;
    return true;
}

static bool make_executable(falx_program *program, unit *units, form *f, falx_error **err) {
    const image *i = program->image;
    if (has_vendor_code(i)) return form_load_vendor(f, i, units, err);
    uint32_t flags = request_flags_of(program->given.flags);
    bool ready = container_product(&program->given.content, i->place->device->target, &f->memory,
                                   &f->made) &&
                 (!f->made.import_count || (flags & REQUEST_OPEN_SYMBOLS)) &&
                 (!f->made.deferred_count || (flags & REQUEST_KERNELS_APART));
    return (ready || run_compiler(program, units, flags, f, err)) &&
           form_load(f, &program->image, err);
}

/* Works on a copy of the units, which replaces them only on success. */
static unit *make(falx_program *program, falx_program_state goal, const char *options, form *f,
                  falx_error **err) {
    const image *i = program->image;
    unit *units = arena_copy(&f->memory, i->units, i->unit_count * sizeof *units, err);
    if (!units) return NULL;
    /* The units of a binary keep the options that they were saved with. */
    if (options && *options && program->state == FALX_PROGRAM_IL) {
        units->options = arena_format(&f->memory, err, "%s %s", units->options, options);
        if (!units->options) return NULL;
    }
    bool ok = goal == FALX_PROGRAM_OBJECT
                  ? has_vendor_code(i) || run_compiler(program, units, REQUEST_OBJECT, f, err)
                  : make_executable(program, units, f, err) && kernels_create(program, f, err);
    return ok ? units : NULL;
}

/* A fault in the code is final. After any other failure the program is as it was. */
static bool advance(falx_program *program, falx_program_state goal, const char *options,
                    falx_error **err) {
    image *i = program->image;
    falx_error *error = NULL;
    form *f = form_new(&error);
    unit *units = f ? make(program, goal, options, f, &error) : NULL;
    if (units) {
        i->units = units;
        i->original = f;
        i->newest = f;
        /* What was given may hold another device's native code, or none. */
        program->binary = (blob){0};
        program->log = f->log;
        program->state = goal;
        return true;
    }
    form_discard(f, i->place);
    if (falx_error_code(error) == FALX_BUILD || falx_error_code(error) == FALX_UNSUPPORTED) {
        const char *log = arena_format(&i->memory, NULL, "%s", falx_error_message(error));
        program->log = log ? log : "";
        program->state = FALX_PROGRAM_FAILED;
    }
    return error_move(err, error);
}

static bool compile(falx_program *program, const void *options, falx_error **err) {
    return advance(program, FALX_PROGRAM_OBJECT, options, err);
}

static bool build(falx_program *program, const void *options, falx_error **err) {
    return advance(program, FALX_PROGRAM_EXECUTABLE, options, err);
}

bool falx_program_compile(falx_program *program, const char *options, falx_error **err) {
    return perform(program, COMPILE, compile, options, err);
}

bool falx_program_build(falx_program *program, const char *options, falx_error **err) {
    return perform(program, BUILD, build, options, err);
}

falx_program *falx_build(falx_device *device, const falx_program_desc *desc, falx_error **err) {
    falx_program *program = falx_program_create(device, desc, err);
    if (!program || falx_program_build(program, NULL, err)) return program;
    falx_program_release(program);
    return NULL;
}

/* ---- Linking --------------------------------------------------------------------------------- */

typedef struct gathering {
    falx_program_state state; /* of the inputs so far */
    arena *memory;
    saved_binary *content;
} gathering;

static bool gather(falx_program *program, const void *argument, falx_error **err) {
    gathering *g = (gathering *)argument;
    if (g->state && g->state != program->state)
        return fail(err, FALX_INVALID, "objects and binaries cannot be linked together");
    g->state = program->state;
    for (uint32_t i = 0; i < program->image->unit_count; i++) {
        unit *copy = &g->content->units[g->content->unit_count++];
        blob encoded;
        if (!wire_encode(layout_unit, &program->image->units[i], g->memory, &encoded, err) ||
            !wire_decode(layout_unit, copy, g->memory, encoded, err))
            return false;
    }
    return true;
}

static bool gather_inputs(const falx_link_desc *desc, arena *memory, saved_binary *content,
                          falx_error **err) {
    size_t total = 0;
    for (size_t i = 0; i < desc->input_count; i++) total += desc->inputs[i]->image->unit_count;
    content->units = arena_alloc(memory, total, sizeof *content->units, err);
    if (!content->units) return false;
    gathering g = {0, memory, content};
    for (size_t i = 0; i < desc->input_count; i++)
        if (!perform(desc->inputs[i], LINK, gather, &g, err))
            return fail_while(err, "input %zu", i);
    return g.state == FALX_PROGRAM_OBJECT || desc->input_count > 1 ||
           fail(err, FALX_INVALID, "a single binary is built, not linked");
}

bool programs_check(falx_program *const *programs, size_t count, falx_error **err) {
    if (!list_check((const void *)programs, count, "programs", err)) return false;
    for (size_t i = 0; i < count; i++) {
        if (!object_check(programs[i], OBJECT_PROGRAM, err)) return fail_while(err, "input %zu", i);
        const place *first = programs[0]->image->place, *other = programs[i]->image->place;
        if (other != first)
            return fail(err, FALX_INVALID, "input %zu is for another %s than input 0", i,
                        other->context != first->context ? "context" : "device");
    }
    return count || fail(err, FALX_INVALID, "there are no programs to link");
}

falx_program *falx_program_link(const falx_link_desc *desc, falx_error **err) {
    falx_link_desc storage;
    desc = call_allowed(err) ? desc_read(desc, &storage, sizeof storage, err) : NULL;
    if (!desc || !build_flags_check(desc->flags, err) ||
        !programs_check(desc->inputs, desc->input_count, err))
        return NULL;
    arena memory = {0};
    input given = {.flags = desc->flags};
    if (!gather_inputs(desc, &memory, &given.content, err)) {
        arena_free(&memory);
        return NULL;
    }
    falx_program *program = program_new(desc->inputs[0]->image->place, &memory, &given, err);
    if (!program) return NULL;
    falx_error *error = NULL;
    if (!build(program, NULL, &error) && falx_error_code(error) != FALX_BUILD) {
        falx_program_release(program);
        program = NULL;
    }
    error_move(err, error);
    return program;
}

/* ---- Native modules -------------------------------------------------------------------------- */

falx_program *program_wrap(place *where, native_module *module, falx_error **err) {
    form *f = form_new(err);
    falx_program *program = f ? program_new(where, &(arena){0}, &(input){0}, err) : NULL;
    if (!program) {
        where->backend->modules->unload(module);
        form_discard(f, where);
        return NULL;
    }
    f->module = module;
    program->image->original = f;
    program->image->newest = f;
    program->state = FALX_PROGRAM_EXECUTABLE;
    if (form_reflect(f, where, err) && kernels_create(program, f, err)) return program;
    falx_program_release(program);
    return NULL;
}

native_module *program_module(falx_program *program, falx_error **err) {
    if (!program_check_executable(program, err)) return NULL;
    if (program->image->original->made.deferred_count)
        return fail(err, FALX_UNSUPPORTED, "the program's kernels are built apart"), NULL;
    native_module *module = program->image->newest->module;
    if (!module) error_format(err, FALX_INVALID, "the program has no kernels and no variables");
    return module;
}

/* ---- Saving ---------------------------------------------------------------------------------- */

static bool save(falx_program *program, const void *argument, falx_error **err) {
    image *i = program->image;
    if (!i->unit_count) return fail(err, FALX_UNSUPPORTED, "a wrapped module cannot be saved");
    if (i->unit_count == 1 && is_vendor_binary(i->units)) program->binary = i->units->code;
    if (!program->binary.data && !container_write(i->units, i->unit_count, i->place->device->target,
                                                  has_vendor_code(i) ? NULL : &i->original->made,
                                                  &i->memory, &program->binary, err))
        return false;
    *(blob *)argument = program->binary;
    return true;
}

const void *falx_program_binary(falx_program *program, size_t *bytes, falx_error **err) {
    blob binary = {0};
    if (perform(program, SAVE, save, &binary, err) && bytes) *bytes = binary.bytes;
    return binary.data;
}
