/* The socket between an agent and a supervisor: one message a datagram. Each end learns of the
 * other's death from it. */
#pragma once
#include "proto/messages.h"

enum {
    FARM_CHANNEL_FD = 3, /* in the supervisor */
};

typedef enum {
    FARM_CHANNEL_OK,
    FARM_CHANNEL_WAIT,
    FARM_CHANNEL_CLOSED,
} FarmChannelStatus;

bool farm_channel_open(int fds[2], GError **error);

/* Blocks unless `flags` has MSG_DONTWAIT. */
FarmChannelStatus farm_channel_send(int fd, GBytes *packed, int flags);
/* Never blocks. */
FarmChannelStatus farm_channel_receive(int fd, const ProtobufCMessageDescriptor *type,
                                       void **message);
