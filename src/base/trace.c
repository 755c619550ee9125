/* Events in the JSON of the Trace Event Format. They gather in one buffer of a fixed size, behind
 * one lock, and only whole events go to the file. A track is a thread of that format. */
#include "base/trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/setting.h"
#include "base/trace_file.h"
#include "base/util.h"

/* Text is cut off after so many bytes. An event has up to three long texts. */
#define MAX_TEXT_BYTES (16 * KIB)
#define MAX_EVENT_BYTES (3 * MAX_TEXT_BYTES * MAX_ESCAPE_BYTES + KIB)
#define FLUSH_BYTES (64 * KIB)

/* Linux has no thread id this high. */
enum { FIRST_OWN_TRACK = 1 << 22 };

typedef enum trace_state { UNDECIDED, ON, OFF } trace_state;

atomic_bool trace_possible = true;
static _Atomic(trace_state) state;
static falx_error *refusal;

static lock guard; /* of all below */
static trace_file file;
static char *buffer;
static size_t filled;
static int process;
static uint32_t own_tracks;
static bool exiting;

static _Thread_local uint32_t thread_track;
static _Thread_local unsigned open_spans;

/* ---- JSON: these need the lock --------------------------------------------------------------- */

static void put(const char *text) { filled = (size_t)(stpcpy(buffer + filled, text) - buffer); }

PRINTF_LIKE(1) static void put_format(const char *format, ...) {
    va_list values;
    va_start(values, format);
    filled += (size_t)vsprintf(buffer + filled, format, values);
    va_end(values);
}

static void put_text(const char *before, const char *text) {
    put(before);
    put("\"");
    for (const char *rest = text; *rest && (size_t)(rest - text) < MAX_TEXT_BYTES;)
        filled = (size_t)(escape_next(buffer + filled, &rest, ESCAPE_JSON) - buffer);
    put("\"");
}

/* Microseconds, without the locale's decimal point. */
#define TIME "%" PRIu64 ".%03u"
#define TIME_OF(ns) (ns) / MICROSECOND, (unsigned)((ns) % MICROSECOND)

static void put_opening(char phase, trace_point at) {
    put_format(",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%u,\"ts\":" TIME, phase, process, at.track,
               TIME_OF(at.ns));
}

static void put_name(const char *of, uint32_t track, const char *name) {
    put_opening('M', (trace_point){track});
    put_text(",\"name\":", of);
    put_text(",\"args\":{\"name\":", name);
    put("}}");
}

/* ---- Starting and ending --------------------------------------------------------------------- */

static void turn_off(void) {
    state = OFF;
    trace_possible = false;
}

static void empty_buffer(void) {
    if (filled && !trace_file_add(&file, buffer, filled)) turn_off();
    filled = 0;
}

/* The parent writes what is in the buffer. A child that may still use falx starts afresh. */
static void leave_to_parent(void) {
    if (state == ON) trace_file_close(&file);
    guard = (lock){LOCK_FREE};
    filled = 0;
    thread_track = 0;
    state = UNDECIDED;
    trace_possible = true;
}

static void decide(void) {
    const char *name = setting_text("FALX_TRACE");
    if (name && !buffer) {
        buffer = malloc(FLUSH_BYTES + MAX_EVENT_BYTES);
        if (!buffer || pthread_atfork(NULL, NULL, leave_to_parent)) (void)fail_memory(&refusal);
    }
    if (!name || refusal || !trace_file_open(&file, name, &refusal)) {
        turn_off();
        return;
    }
    process = getpid();
    put_name("process_name", (uint32_t)process, program_invocation_short_name);
    state = ON;
}

bool trace_start(void) {
    if (state != UNDECIDED) return state == ON;
    int saved = errno;
    lock_acquire(&guard);
    if (state == UNDECIDED) decide();
    lock_release(&guard);
    errno = saved;
    return state == ON;
}

bool trace_check(falx_error **err) { return trace_start() || !refusal || fail_like(err, refusal); }

bool trace_lock_at_exit(lock *l) {
    for (uint64_t since = clock_now(); !lock_try(l); thread_sleep(10 * MICROSECOND))
        if (clock_now() - since > SECOND) return false;
    return true;
}

/* The last destructor of falx. Other threads may go on, so each event now goes to the file. */
__attribute__((destructor(101))) static void flush_at_exit(void) {
    if (state != ON || !trace_lock_at_exit(&guard)) return;
    exiting = true;
    if (state == ON) empty_buffer();
    lock_release(&guard);
}

/* ---- Events ---------------------------------------------------------------------------------- */

/* Takes the lock if there is a trace. */
static bool event_begin(void) {
    if (state != ON) return false;
    lock_acquire(&guard);
    if (state == ON) return true;
    lock_release(&guard);
    return false;
}

static void event_end(bool flush) {
    if (flush || exiting || filled >= FLUSH_BYTES) {
        int saved = errno;
        empty_buffer();
        errno = saved;
    }
    lock_release(&guard);
}

void trace_flush(void) {
    if (event_begin()) event_end(true);
}

uint32_t trace_track_new(const char *name) {
    if (!event_begin()) return FIRST_OWN_TRACK;
    uint32_t track = FIRST_OWN_TRACK + own_tracks++;
    put_name("thread_name", track, name);
    event_end(false);
    return track;
}

void trace_write_slice(const trace_slice *slice) {
    if (!event_begin()) return;
    put_opening('X', slice->start);
    put_format(",\"dur\":" TIME, TIME_OF(slice->end - slice->start.ns));
    put_text(",\"cat\":", slice->category);
    put_text(",\"name\":", slice->name);
    put(",\"args\":{");
    size_t empty = filled;
    if (slice->detail) put_text("\"detail\":", slice->detail);
    if (slice->error) put_text(filled > empty ? ",\"error\":" : "\"error\":", slice->error);
    for (size_t i = 0; i < COUNT_OF(slice->numbers) && slice->numbers[i].key; i++)
        put_format("%s\"%s\":%" PRIu64, filled > empty ? "," : "", slice->numbers[i].key,
                   slice->numbers[i].value);
    put("}}");
    event_end(false);
}

void trace_write_arrow(uint64_t number, arrow_end end, trace_point at) {
    if (!event_begin()) return;
    put_opening(end == ARROW_HEAD ? 'f' : 's', at);
    put_format(",\"cat\":\"falx\",\"name\":\"then\",\"bp\":\"e\",\"id\":\"0x%" PRIx64 "\"}",
               number * FIRST_OWN_TRACK + (uint64_t)process);
    event_end(false);
}

/* ---- Threads --------------------------------------------------------------------------------- */

trace_span trace_span_begin(trace_span span) {
    if (!thread_track && event_begin()) {
        char name[16] = "";
        prctl(PR_GET_NAME, name);
        thread_track = (uint32_t)gettid();
        put_name("thread_name", thread_track, name);
        event_end(false);
    }
    open_spans++;
    span.start = clock_now();
    return span;
}

void trace_span_write(trace_span span) {
    open_spans--;
    trace_write_slice(
        &(trace_slice){"thread", span.name, {thread_track, span.start}, clock_now(), span.detail});
}

trace_point trace_here(void) { return (trace_point){open_spans ? thread_track : 0, clock_now()}; }
