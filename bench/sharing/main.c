/* Takes one sample of a row between two processes. See rows.h for the arguments. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rows.h"
#include "sharing.h"
#include "timing.h"

enum { HANDOFFS = 21, TRIP_BATCHES = 51, TRIPS = 200, PIPE_BYTES = 1 << 20 };

static int incoming, outgoing;

void pipe_send(const void *data, size_t bytes) {
    if (write(outgoing, data, bytes) != (ssize_t)bytes) err(EXIT_FAILURE, "write");
}

void pipe_receive(void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t got = read(incoming, (char *)data + done, bytes - done);
        if (got <= 0) errx(EXIT_FAILURE, "the other process has gone");
        done += (size_t)got;
    }
}

static double lead_handoffs(void) {
    uint64_t *block = memset(block_create(), 1, BLOCK_BYTES);
    double samples[HANDOFFS];
    for (uint64_t round = 0; round < HANDOFFS; round++) {
        block[0] = block[BLOCK_WORDS - 1] = round;
        uint64_t sum = 0;
        double start = now_us();
        block_give(block);
        pipe_receive(&sum, sizeof sum);
        block_reclaim();
        samples[round] = now_us() - start;
        if (sum != 2 * round) errx(EXIT_FAILURE, "wrong result");
    }
    return median(samples, HANDOFFS);
}

static void help_handoffs(void) {
    for (int round = 0; round < HANDOFFS; round++) {
        const uint64_t *block = block_take();
        uint64_t sum = block[0] + block[BLOCK_WORDS - 1];
        block_return(block);
        pipe_send(&sum, sizeof sum);
    }
}

static double lead_trips(void) {
    signals_connect();
    double samples[TRIP_BATCHES];
    for (uint64_t batch = 0; batch < TRIP_BATCHES; batch++) {
        double start = now_us();
        for (uint64_t number = batch * TRIPS + 1; number <= (batch + 1) * TRIPS; number++) {
            signal_send(number);
            signal_await(number);
        }
        samples[batch] = (now_us() - start) / TRIPS;
    }
    return median(samples, TRIP_BATCHES);
}

static void help_trips(void) {
    signals_connect();
    for (uint64_t number = 1; number <= TRIP_BATCHES * TRIPS; number++) {
        signal_await(number);
        signal_send(number);
    }
}

int main(int argc, char **argv) {
    if (argc != WORKER_WORDS) errx(EXIT_FAILURE, "this program is for 'falx bench' to run");
    bool handoff = strcmp(argv[2], "handoff") == 0;
    int down[2], up[2];
    if (pipe(down) != 0 || pipe(up) != 0) err(EXIT_FAILURE, "pipe");
    if (handoff) fcntl(down[1], F_SETPIPE_SZ, PIPE_BYTES); /* the most that any user may ask for */

    pid_t helper = fork();
    if (helper < 0) err(EXIT_FAILURE, "fork");
    incoming = helper ? up[0] : down[0];
    outgoing = helper ? down[1] : up[1];
    close(helper ? up[1] : down[1]);
    close(helper ? down[0] : up[0]);
    side_open();
    if (!helper) {
        (handoff ? help_handoffs : help_trips)();
        _exit(EXIT_SUCCESS);
    }

    double cost = handoff ? lead_handoffs() : lead_trips();
    int status = 0;
    if (waitpid(helper, &status, 0) < 0 || status != 0) errx(EXIT_FAILURE, "the helper failed");
    _exit(dprintf(ANSWER_FD, "%.9g 0 blocking\n", cost) < 0);
}
