#include "agent/channel.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    /* Within what Linux lets anyone ask for by default. */
    MAX_DATAGRAM_BYTES = 200 * 1024,
};

G_STATIC_ASSERT(FARM_MAX_RECIPE_BYTES + FARM_MAX_SUBMISSION_BYTES + FARM_MAX_UNIT_BYTES <
                MAX_DATAGRAM_BYTES);
G_STATIC_ASSERT((int)FARM_MAX_PROVISIONS_BYTES < (int)MAX_DATAGRAM_BYTES);

bool farm_channel_open(int fds[2], GError **error)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
        return farm_fail_errno(error, "cannot open a socket");
    setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &(int){MAX_DATAGRAM_BYTES}, sizeof(int));
    return true;
}

FarmLease *farm_channel_map_lease(int *fd, GError **error)
{
    if (*fd < 0)
        *fd = memfd_create("lease", MFD_CLOEXEC);
    void *lease = *fd < 0 || ftruncate(*fd, sizeof(FarmLease)) < 0
                      ? MAP_FAILED
                      : mmap(NULL, sizeof(FarmLease), PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (lease != MAP_FAILED)
        return lease;
    farm_fail_errno(error, "cannot share memory with a supervisor");
    return NULL;
}

void farm_channel_unmap_lease(FarmLease *lease)
{
    munmap(lease, sizeof *lease);
}

FarmChannelStatus farm_channel_send(int fd, GBytes *packed, int flags)
{
    gsize size = 0;
    const void *data = g_bytes_get_data(packed, &size);
    if (TEMP_FAILURE_RETRY(send(fd, data, size, flags | MSG_NOSIGNAL)) >= 0)
        return FARM_CHANNEL_OK;
    return errno == EAGAIN ? FARM_CHANNEL_WAIT : FARM_CHANNEL_CLOSED;
}

FarmChannelStatus farm_channel_receive(int fd, const ProtobufCMessageDescriptor *type,
                                       void **message)
{
    static uint8_t buffer[MAX_DATAGRAM_BYTES];
    ssize_t size = TEMP_FAILURE_RETRY(recv(fd, buffer, sizeof buffer, MSG_DONTWAIT));
    if (size < 0 && errno == EAGAIN)
        return FARM_CHANNEL_WAIT;
    *message = size > 0 ? farm_message_unpack(type, buffer, size) : NULL;
    return *message ? FARM_CHANNEL_OK : FARM_CHANNEL_CLOSED;
}
