/* Signals live on the host, whatever the device. A wait on a GPU's stream could not be called off
 * when the other process dies, and a driver's event does not tell of that either.
 *
 * Raising and following are barriers that run on the host, so the queue's own rules order them and
 * pass failures on. */
#include <stdlib.h>

#include "base/shared_file.h"
#include "core/ipc/desk.h"
#include "core/ipc/ledger.h"
#include "core/task.h"

struct falx_signal {
    object header;
    ledger ledger;
    asset asset; /* has no descriptor if the signal was opened */
};

/* What a queued command needs. */
typedef struct errand {
    falx_signal *signal;
    uint64_t number;
    bool owed; /* a raise that has begun and not ended */
} errand;

static bool check_device(falx_device *device, falx_error **err) {
    return object_check(device, OBJECT_DEVICE, err) &&
           ((device->info.features & FALX_FEATURE_IPC_SIGNALS) ||
            fail(err, FALX_UNSUPPORTED, "%s cannot share signals", device->id));
}

static falx_signal *signal_new(const falx_device *device, int file, falx_error **err) {
    falx_signal *signal = malloc(sizeof *signal);
    if (!signal) return fail_memory(err), NULL;
    *signal = (falx_signal){.asset = {ASSET_SIGNAL, device->info.backend, {.key.descriptor = -1}}};
    object_init(&signal->header, OBJECT_SIGNAL);
    return ledger_join(&signal->ledger, file, err) ? signal : (free(signal), NULL);
}

falx_signal *falx_signal_create(falx_device *device, falx_error **err) {
    int file = check_device(device, err) ? ledger_file_create(err) : -1;
    falx_signal *signal = file < 0 ? NULL : signal_new(device, file, err);
    if (signal) signal->asset.terms.key.descriptor = file;
    else descriptor_close(file);
    return signal;
}

bool falx_signal_export(falx_signal *signal, falx_ipc_handle *handle, falx_error **err) {
    if (!object_check(signal, OBJECT_SIGNAL, err)) return false;
    if (signal->asset.terms.key.descriptor < 0)
        return fail(err, FALX_INVALID, "a signal that was opened cannot be exported");
    return desk_offer(&signal->asset, 0, handle, err) || fail_while(err, "export of a signal");
}

falx_signal *falx_signal_open(falx_device *device, const void *handle, size_t handle_bytes,
                              falx_error **err) {
    if (!check_device(device, err)) return NULL;
    terms t;
    falx_signal *signal = NULL;
    int connection =
        handle_redeem(handle, handle_bytes, ASSET_SIGNAL, device->info.backend, &t, err);
    if (connection >= 0) {
        signal = signal_new(device, t.key.descriptor, err);
        descriptor_close(t.key.descriptor);
        descriptor_close(connection);
    }
    if (!signal) error_prefix(err, "opening a signal on %s", device->id);
    return signal;
}

falx_signal *falx_signal_retain(falx_signal *signal) {
    return object_retain(signal, OBJECT_SIGNAL);
}

void falx_signal_release(falx_signal *signal) {
    if (!object_release(signal, OBJECT_SIGNAL)) return;
    desk_withdraw_all(&signal->asset);
    descriptor_close(signal->asset.terms.key.descriptor);
    ledger_leave(&signal->ledger);
    free(signal);
}

/* ---- On the host ----------------------------------------------------------------------------- */

static uint64_t resolve(const falx_signal *signal, uint64_t number) {
    return number == FALX_LATEST ? ledger_latest(&signal->ledger) : number;
}

bool falx_signal_wait(falx_signal *signal, uint64_t number, falx_error **err) {
    return object_check(signal, OBJECT_SIGNAL, err) &&
           ledger_await(&signal->ledger, resolve(signal, number), err);
}

falx_event_state falx_signal_get_state(falx_signal *signal, uint64_t number, falx_error **err) {
    if (!object_check(signal, OBJECT_SIGNAL, err)) return 0;
    progress now = ledger_poll(&signal->ledger, resolve(signal, number), NULL);
    if (now == PROGRESS_PENDING) return FALX_EVENT_SUBMITTED;
    return now == PROGRESS_DONE ? FALX_EVENT_COMPLETE : FALX_EVENT_FAILED;
}

/* ---- On a queue ------------------------------------------------------------------------------ */

static void drop_errand(void *thing) {
    errand *e = thing;
    if (e->owed) ledger_end(&e->signal->ledger, e->number, false);
    falx_signal_release(e->signal);
    free(e);
}

static void end_raise(void *user) {
    errand *e = user;
    e->owed = false;
    ledger_end(&e->signal->ledger, e->number, true);
}

static void run_raise(void *user, falx_error **err) {
    (void)err;
    end_raise(user);
}

static void run_follow(void *user, falx_error **err) {
    const errand *e = user;
    ledger_await(&e->signal->ledger, e->number, err);
}

static bool begin_barrier(submission *s, falx_queue *queue, const falx_signal *signal,
                          const falx_sync *sync, falx_error **err) {
    if (!submission_begin(s, queue, FALX_NODE_BARRIER, sync, err) ||
        !object_check(signal, OBJECT_SIGNAL, err))
        return false;
    return !(queue->recording || queue->capturing || s->follows_recording) ||
           fail(err, FALX_UNSUPPORTED,
                "a signal cannot be part of a graph; raise or follow it around each replay");
}

static errand *attach_errand(submission *s, falx_signal *signal, falx_error **err) {
    errand *e = malloc(sizeof *e);
    if (!e) return fail_memory(err), NULL;
    *e = (errand){falx_signal_retain(signal)};
    s->keeps = (keepsake){e, drop_errand};
    return e;
}

static bool submit(submission *s, falx_error **err) {
    if (submission_end(s, true, err)) return true;
    if (s->keeps.drop) s->keeps.drop(s->keeps.thing);
    return false;
}

uint64_t falx_signal_raise(falx_queue *queue, falx_signal *signal, const falx_sync *sync,
                           falx_error **err) {
    submission s;
    errand *e = begin_barrier(&s, queue, signal, sync, err) ? attach_errand(&s, signal, err) : NULL;
    if (!e) return 0;
    uint64_t number = e->number = ledger_begin(&signal->ledger, err);
    if (!number) return drop_errand(e), 0;
    e->owed = true;

    /* A stream that has failed would drop a call without a word. A host task learns of that. */
    if (queue->executor) s.command = (command){COMMAND_CALL, .call = {end_raise, e}};
    else s.command = (command){COMMAND_HOST_TASK, .host = {run_raise, e}};
    return submit(&s, err) ? number : 0;
}

bool falx_signal_follow(falx_queue *queue, falx_signal *signal, uint64_t number,
                        const falx_sync *sync, falx_error **err) {
    submission s;
    if (!begin_barrier(&s, queue, signal, sync, err)) return false;
    number = resolve(signal, number);
    if (ledger_poll(&signal->ledger, number, NULL) != PROGRESS_DONE) {
        errand *e = attach_errand(&s, signal, err);
        if (!e) return false;
        e->number = number;
        s.command = (command){COMMAND_HOST_TASK, .host = {run_follow, e}};
    }
    return submit(&s, err);
}
