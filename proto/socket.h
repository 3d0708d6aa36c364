/* What the two ends of the wire share. Private to proto/. */
#pragma once
#include "base/error.h"

#include <zmq.h>

enum {
    FARM_ROUTE_BYTES = 16,
};

/* Never lingers, and takes no frame beyond FARM_MAX_MESSAGE_BYTES. */
void *farm_socket_new(int type, GError **error);
void farm_socket_close(void **socket);
void farm_socket_set(void *socket, int option, int value);

/* The ZeroMQ endpoint for an address. For a folder it opens `*folder_fd`, which must outlive the
 * socket: going through it keeps a long path within the 107 bytes of a Unix socket's name. */
char *farm_socket_endpoint(const char *address, int *folder_fd, GError **error);

/* A source that is ready while either socket can be read. */
GSource *farm_socket_source_new(void *first, void *second);
