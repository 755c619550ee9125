/* The bytes of a handle, and what passes over the exporter's socket.
 *
 * A handle holds nothing of the thing itself: it names the exporter's socket and carries a token.
 * The opener connects, sends the token and gets the terms, with a descriptor if there is one. So
 * every back end learns at once that a handle is stale, and admits the same processes. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "backends/share.h"

/* Random, so that it cannot be guessed and never comes twice. */
typedef struct token {
    unsigned char bytes[16];
} token;

bool token_make(token *t, falx_error **err);

typedef enum asset_kind { ASSET_MEMORY = 1, ASSET_SIGNAL } asset_kind;

typedef struct ticket {
    asset_kind kind;
    falx_backend backend;
    token desk; /* names the socket */
    token offer;
} ticket;

void handle_write(const ticket *t, falx_ipc_handle *handle);
bool handle_read(const void *handle, size_t bytes, ticket *t, falx_error **err);

typedef enum verdict { VERDICT_NONE, VERDICT_GRANTED, VERDICT_UNKNOWN, VERDICT_STRANGER } verdict;

/* The exporter's answer. Changing it takes a new version of the handle. */
typedef struct terms {
    uint32_t verdict;
    share_key key;
    token identity;  /* of the allocation, however often it is exported */
    uint64_t span;   /* the size of the driver's allocation, */
    uint64_t skip;   /* where the application's starts in that, */
    uint64_t bytes;  /* its size, */
    uint64_t offset; /* and where the exported address lies in it */
} terms;

/* Room for one descriptor beside a message. */
typedef union enclosure {
    char bytes[CMSG_SPACE(sizeof(int))];
    size_t alignment;
} enclosure;

/* An abstract address, which leaves no file behind. Returns its length. */
socklen_t desk_address(const token *desk, struct sockaddr_un *address);

/* A socket of the kind that both ends use, or -1. */
int socket_create(int flags, falx_error **err);

/* Granted to this user, a stranger otherwise, and none if the kernel does not say. */
verdict peer_verdict(int connection);

/* Checks the handle, and asks its exporter. Returns the connection, or -1. That and the key's
 * descriptor are the caller's to close. */
int handle_redeem(const void *handle, size_t bytes, asset_kind kind, falx_backend of,
                  terms *granted, falx_error **err);
