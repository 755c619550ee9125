/* Runs of bytes in memory, and their way to and from files. */
#pragma once

#include "base/error.h"

/* Whoever fills one says who frees `data`. Those below add a zero byte that `bytes` leaves out. */
typedef struct blob {
    char *data;
    size_t bytes;
} blob;

bool blob_copy(blob *copy, const void *data, size_t bytes, falx_error **err);
void blob_free(blob *b);

/* These set errno, which is EFBIG if there is more than `limit`. */
bool blob_read(blob *b, int fd, size_t limit);
bool blob_read_path(blob *b, const char *path, size_t limit);
/* Removes a file that it could write only in part. */
bool blob_write_path(const blob *b, const char *path);
bool write_all(int fd, const void *data, size_t bytes);
/* Making a file larger than this would raise a signal that ends the process. */
uint64_t file_size_limit(void);

/* A file in memory with this content, positioned at its start. -1 on failure. */
int memory_file(const char *name, const void *data, size_t bytes, falx_error **err);
