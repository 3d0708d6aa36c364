/* The socket between an agent and a supervisor: one message a datagram. Each end learns of the
 * other's death from it. */
#pragma once
#include "proto/messages.h"

enum {
    FARM_CHANNEL_FD = 3, /* in the supervisor, like the next */
    FARM_LEASE_FD = 4,
    FARM_MAX_PROVISIONS_BYTES = 192 * 1024,
};

/* The lease of a slot's shard. It is in memory that the agent shares with the supervisor and its
 * runner, so that each sees the latest however long another is busy and leaves orders unread. */
typedef struct {
    _Atomic int64_t end_ms, length_ms;
} FarmLease;

typedef enum {
    FARM_CHANNEL_OK,
    FARM_CHANNEL_WAIT,
    FARM_CHANNEL_CLOSED,
} FarmChannelStatus;

bool farm_channel_open(int fds[2], GError **error);

/* Makes the memory if `*fd` is -1. */
FarmLease *farm_channel_map_lease(int *fd, GError **error);
void farm_channel_unmap_lease(FarmLease *lease);

/* Blocks unless `flags` has MSG_DONTWAIT. */
FarmChannelStatus farm_channel_send(int fd, GBytes *packed, int flags);
/* Never blocks. */
FarmChannelStatus farm_channel_receive(int fd, const ProtobufCMessageDescriptor *type,
                                       void **message);
