/* Streams, each with a thread, and events. */
#include <time.h>

#include "internal.h"

struct CUstream_st {
    object header;
    pthread_t thread;
    pthread_cond_t stirred;
    task *first, *last;
    uint64_t submitted, finished;
};

/* A point in a stream, which has been reached once that many tasks have finished. */
typedef struct point {
    CUstream stream;
    uint64_t count;
} point;

struct CUevent_st {
    object header;
    bool timed;
    point recorded;
    double ns;
};

static pthread_cond_t progressed = PTHREAD_COND_INITIALIZER;
static bool is_held;

static bool is_reached(point at) { return !at.stream || at.stream->finished >= at.count; }
static point end_of(CUstream stream) { return (point){stream, stream->submitted}; }

static void wait_for(point at) {
    while (!is_reached(at)) pthread_cond_wait(&progressed, &mutex);
}

void stand_in_hold(bool held) {
    pthread_mutex_lock(&mutex);
    is_held = held;
    pthread_cond_broadcast(&progressed);
    pthread_mutex_unlock(&mutex);
}

static void *serve(void *argument) {
    CUstream stream = argument;
    pthread_mutex_lock(&mutex);
    while (stream->first || stream->header.alive) {
        task *work = stream->first;
        if (!work || is_held) {
            pthread_cond_wait(work ? &progressed : &stream->stirred, &mutex);
            continue;
        }
        stream->first = work->next;
        work->run(work);
        free(work);
        stream->finished++;
        pthread_cond_broadcast(&progressed);
    }
    pthread_mutex_unlock(&mutex);
    return NULL;
}

void stream_push(const char *function, CUstream stream, task *work) {
    object_check(function, stream, STREAM);
    if (stream->header.context != current_context()) misuse(function, "another context's stream");
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    stream->submitted++;
    pthread_cond_signal(&stream->stirred);
}

void context_drain(CUcontext context) {
    for (object *it = newest[STREAM]; it; it = it->older)
        if (it->context == context) wait_for(end_of((CUstream)it));
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER();
    REQUIRE(flags == CU_STREAM_NON_BLOCKING, "the stream would wait for the default stream");
    *stream = object_new(STREAM, sizeof **stream);
    pthread_cond_init(&(*stream)->stirred, NULL);
    REQUIRE(!pthread_create(&(*stream)->thread, NULL, serve, *stream), "no thread");
    pthread_detach((*stream)->thread);
    return CUDA_SUCCESS;
}

/* What was submitted still runs. */
CUresult cuStreamDestroy_v2(CUstream stream) {
    ENTER();
    CHECK(stream, STREAM);
    object_destroy(&stream->header);
    pthread_cond_signal(&stream->stirred);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER();
    CHECK(stream, STREAM);
    wait_for(end_of(stream));
    return stream->header.context->fault;
}

/* ---- Events ---------------------------------------------------------------------------------- */

typedef struct event_task {
    task header;
    CUevent event;
    point at;
} event_task;

static void push_event_task(const char *function, CUstream stream, event_task work) {
    event_task *copy = zeroed(sizeof *copy);
    *copy = work;
    stream_push(function, stream, &copy->header);
}

/* The device's clock runs 30 parts in a million fast, as a crystal may. */
static void stamp(task *work) {
    const event_task *record = (event_task *)work;
    point latest = record->event->recorded;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (latest.stream == record->at.stream && latest.count == record->at.count)
        record->event->ns = (1e9 * (double)now.tv_sec + (double)now.tv_nsec) * 1.00003;
}

static void follow(task *work) { wait_for(((event_task *)work)->at); }

size_t stand_in_event_count(void) {
    size_t count = 0;
    pthread_mutex_lock(&mutex);
    for (object *it = newest[EVENT]; it; it = it->older) count++;
    pthread_mutex_unlock(&mutex);
    return count;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER();
    *event = object_new(EVENT, sizeof **event);
    (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    ENTER();
    CHECK(event, EVENT);
    object_destroy(&event->header);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER();
    CHECK(event, EVENT);
    CHECK(stream, STREAM);
    if (event->header.context != stream->header.context) return CUDA_ERROR_INVALID_HANDLE;
    event->recorded = (point){stream, stream->submitted + 1};
    push_event_task(__func__, stream, (event_task){{stamp}, event, event->recorded});
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    ENTER();
    CHECK(event, EVENT);
    REQUIRE(flags == 0, "unknown flags");
    push_event_task(__func__, stream, (event_task){{follow}, event, event->recorded});
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    ENTER();
    CHECK(event, EVENT);
    return is_reached(event->recorded) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER();
    CHECK(event, EVENT);
    wait_for(event->recorded);
    return event->header.context->fault;
}

CUresult cuEventElapsedTime(float *ms, CUevent from, CUevent to) {
    ENTER();
    CHECK(from, EVENT);
    CHECK(to, EVENT);
    if (!from->timed || !to->timed || !from->recorded.stream || !to->recorded.stream ||
        from->header.context != to->header.context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!is_reached(from->recorded) || !is_reached(to->recorded)) return CUDA_ERROR_NOT_READY;
    *ms = (float)((to->ns - from->ns) / 1e6);
    return CUDA_SUCCESS;
}
