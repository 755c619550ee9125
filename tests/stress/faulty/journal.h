/* What the test of injected faults and the faulty library tell each other, in a shared file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define JOURNAL_VARIABLE "FALX_TEST_JOURNAL" /* its path */

enum { JOURNAL_SITES = 1 << 16, JOURNAL_FRAMES = 48, JOURNAL_TEXT = 512 };

typedef enum verdict {
    VERDICT_ABSORBED, /* falx found another way, or did without */
    VERDICT_REFUSED,  /* the call gave an error */
    VERDICT_REPORTED, /* a command failed, or a call that cannot be made again */
    VERDICT_COUNT,
} verdict;

typedef enum subject { SUBJECT_LIBRARY, SUBJECT_DOOR, SUBJECT_COMPILER } subject;

typedef struct journal {
    /* The test's orders. */
    subject subject;
    uint32_t depth; /* two sites are the same if so many of their innermost frames are */
    bool repeat;    /* make a refused call again, and end the run at any other error */
    bool lasting;   /* once memory or threads have run out, they stay so */

    /* The sites that have had their fault, as an open-addressed set of hashes. */
    _Atomic uint64_t sites[JOURNAL_SITES];

    struct run {
        char call[64]; /* of the C library; empty if no site was left */
        int cause;
        char thread[16];
        uint32_t frame_count;
        uintptr_t frames[JOURNAL_FRAMES]; /* as offsets in the library */
        _Atomic verdict verdict;
        char complaint[JOURNAL_TEXT];
    } run;
} journal;
