/* Streams, each with a thread, events, and capture. */
#include <stdatomic.h>
#include <time.h>

#include "internal.h"

typedef struct capture {
    CUgraph graph;
    CUstream origin; /* null once it has ended */
    bool invalidated;
    struct capture *older;
} capture;

struct CUstream_st {
    object header;
    pthread_t thread;
    pthread_cond_t stirred;
    task *first, *last;
    uint64_t submitted, finished;
    capture *capture;
    size_t level;  /* of the last node captured, or waited for */
    bool unjoined; /* has captured work that no other stream follows */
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
    capture *capture; /* if it was last recorded in one, at `level` of recorded.stream */
    size_t level;
};

static pthread_cond_t progressed = PTHREAD_COND_INITIALIZER;
static bool is_held;
static capture *captures;
static struct CUstream_st catcher = {{STREAM, true}};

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

task *task_copy(const task *original) {
    task *copy = memcpy(zeroed(original->bytes), original, original->bytes);
    copy->next = NULL;
    return copy;
}

CUstream catching_stream(void) {
    catcher.header.context = current_context();
    catcher.first = NULL;
    return &catcher;
}

task *stream_caught(void) { return catcher.first; }

bool stream_records(CUstream stream) { return stream == &catcher || stream->capture; }

void stream_push(const char *function, CUstream stream, task *work) {
    object_check(function, stream, STREAM);
    if (stream->header.context != current_context()) misuse(function, "another context's stream");
    if (stream->capture) {
        stream->level = graph_append(stream->capture->graph, work, stream->level);
        stream->unjoined = true;
        return;
    }
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    stream->submitted++;
    pthread_cond_signal(&stream->stirred);
}

void context_drain(CUcontext context) {
    for (object *it = newest[STREAM]; it; it = it->older)
        if (it->context == context) wait_for(end_of((CUstream)it));
}

static CUresult invalidate(capture *broken, CUresult result) {
    broken->invalidated = true;
    return result;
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
    if (stream->capture) return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    wait_for(end_of(stream));
    return stream->header.context->fault;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    ENTER();
    CHECK(stream, STREAM);
    *context = stream->header.context;
    return CUDA_SUCCESS;
}

typedef struct call_task {
    task header;
    CUDA_HOST_NODE_PARAMS call;
} call_task;

static void run_call(task *work) {
    CUDA_HOST_NODE_PARAMS call = ((call_task *)work)->call;
    pthread_mutex_unlock(&mutex);
    call.fn(call.userData);
    pthread_mutex_lock(&mutex);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn run, void *user) {
    ENTER();
    call_task work = {{run_call, sizeof work}, {run, user}};
    stream_push(__func__, stream, task_copy(&work.header));
    return CUDA_SUCCESS;
}

/* ---- Capture --------------------------------------------------------------------------------- */

CUresult cuStreamBeginCapture_v2(CUstream stream, unsigned mode) {
    ENTER();
    CHECK(stream, STREAM);
    REQUIRE(mode == CU_STREAM_CAPTURE_MODE_RELAXED, "the capture would be tied to this thread");
    if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = zeroed(sizeof *stream->capture);
    *stream->capture = (capture){.origin = stream, .older = captures};
    captures = stream->capture;
    stream->level = 0;
    return cuGraphCreate(&stream->capture->graph, 0);
}

CUresult cuThreadExchangeStreamCaptureMode(unsigned *mode) {
    static _Thread_local unsigned own;
    unsigned before = own;
    own = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, unsigned *status) {
    ENTER();
    CHECK(stream, STREAM);
    *status = stream->capture ? 1 + stream->capture->invalidated : 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER();
    CHECK(stream, STREAM);
    capture *ending = stream->capture;
    if (!ending) return CUDA_ERROR_ILLEGAL_STATE;
    if (ending->origin != stream) return invalidate(ending, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult result = ending->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    for (object *it = newest[STREAM]; it; it = it->older) {
        CUstream member = (CUstream)it;
        if (member->capture != ending) continue;
        if (member != stream && member->unjoined && !result)
            result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
        member->capture = NULL;
        member->unjoined = false;
    }
    ending->origin = NULL;
    *graph = result ? NULL : ending->graph;
    if (result) cuGraphDestroy(ending->graph);
    return result;
}

static CUresult follow_captured(CUstream stream, CUevent event) {
    if (!event->capture) return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (!event->capture->origin) return CUDA_ERROR_INVALID_VALUE;
    if (stream->capture && stream->capture != event->capture)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    if (!stream->capture || stream->level < event->level) stream->level = event->level;
    stream->capture = event->capture;
    CUstream leader = event->recorded.stream;
    if (leader != stream && leader->level == event->level) {
        stream->unjoined |= leader->unjoined && leader != stream->capture->origin;
        leader->unjoined = false;
    }
    return CUDA_SUCCESS;
}

/* ---- Events ---------------------------------------------------------------------------------- */

typedef struct event_task {
    task header;
    CUevent event;
    point at;
} event_task;

static void push_event_task(const char *function, CUstream stream, event_task work) {
    work.header.bytes = sizeof work;
    stream_push(function, stream, task_copy(&work.header));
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

static atomic_size_t records;

size_t stand_in_record_count(void) { return records; }

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER();
    CHECK(event, EVENT);
    CHECK(stream, STREAM);
    if (event->header.context != stream->header.context) return CUDA_ERROR_INVALID_HANDLE;
    records++;
    event->recorded = (point){stream, stream->submitted + 1};
    event->level = stream->level;
    if ((event->capture = stream->capture)) return CUDA_SUCCESS;
    push_event_task(__func__, stream, (event_task){{stamp}, event, event->recorded});
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    ENTER();
    CHECK(event, EVENT);
    REQUIRE(flags == 0, "unknown flags");
    CHECK(stream, STREAM);
    if (stream->capture || event->capture) return follow_captured(stream, event);
    push_event_task(__func__, stream, (event_task){{follow}, event, event->recorded});
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    ENTER();
    CHECK(event, EVENT);
    if (event->capture) return CUDA_ERROR_CAPTURED_EVENT;
    return is_reached(event->recorded) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER();
    CHECK(event, EVENT);
    if (event->capture) return CUDA_ERROR_CAPTURED_EVENT;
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
