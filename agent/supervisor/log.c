#include "agent/supervisor/slot.h"

#include "agent/spool.h"
#include "agent/supervisor/clip.h"
#include "base/clock.h"

#include <fcntl.h>

enum {
    FLUSH_AFTER_MS = 100,
    FLUSH_AFTER_BYTES = 2 * FARM_CHUNK_BYTES, /* so that sending keeps up with packing */
    NAMED_BYTES = 4 * 1024 * 1024,
    DEFAULT_LIMIT_BYTES = 256 * 1024 * 1024,
};

struct FarmTaskLog {
    FarmSlot *slot;
    uint64_t task;
    FarmClip *clip; /* from the first byte, like the next */
    FarmPacker *packer;
    GByteArray *held; /* the packed bytes, until there is a file */
    char *path;
    int fd;
    int64_t flush_at_ms;
    size_t unreported_bytes; /* packed */
    GError *failure;
};

FarmTaskLog *farm_task_log_new(FarmSlot *slot, uint64_t task)
{
    FarmTaskLog *log = g_new0(FarmTaskLog, 1);
    *log = (FarmTaskLog){.slot = slot, .task = task, .fd = -1, .flush_at_ms = INT64_MAX};
    return log;
}

void farm_task_log_free(FarmTaskLog *log)
{
    if (!log)
        return;
    farm_close(&log->fd);
    farm_clip_free(log->clip);
    farm_packer_free(log->packer);
    g_clear_pointer(&log->held, g_byte_array_unref);
    g_clear_error(&log->failure);
    g_free(log->path);
    g_free(log);
}

static bool move_to_file(FarmTaskLog *log, GError **error)
{
    if (log->path)
        return true;
    g_autofree char *folder = farm_spool_task_folder(log->slot->home, log->task);
    if (!farm_make_folder(folder, error))
        return false;
    log->path = farm_spool_log_path(log->slot->home, log->task);
    log->fd = open(log->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (log->fd < 0)
        return farm_fail_errno(error, "cannot write %s", log->path);
    return farm_file_write(log->held->data, log->held->len, &(FarmFile){log->fd, log->path}, error);
}

static bool take_packed(const void *data, size_t size, void *user, GError **error)
{
    FarmTaskLog *log = user;
    log->unreported_bytes += size;
    if (log->unreported_bytes >= FLUSH_AFTER_BYTES)
        log->flush_at_ms = 0;
    if (log->path)
        return farm_file_write(data, size, &(FarmFile){log->fd, log->path}, error);
    g_byte_array_append(log->held, data, size);
    return log->held->len <= FARM_IN_PLACE_PACKED_BYTES || move_to_file(log, error);
}

static void take_kept(const char *data, size_t size, void *user)
{
    FarmTaskLog *log = user;
    if (log->flush_at_ms == INT64_MAX)
        log->flush_at_ms = farm_now_ms() + FLUSH_AFTER_MS;
    if (!log->failure)
        farm_packer_write(data, size, log->packer, &log->failure);
}

void farm_task_log_write(FarmTaskLog *log, const void *data, size_t size)
{
    if (!log->packer) {
        uint64_t limit_bytes = log->slot->opening->recipe->log_limit_bytes;
        log->clip = farm_clip_new(limit_bytes ? limit_bytes : DEFAULT_LIMIT_BYTES, take_kept, log);
        log->packer = farm_packer_new(take_packed, log);
        farm_packer_name_only_up_to(log->packer, NAMED_BYTES);
        log->held = g_byte_array_new();
    }
    farm_clip_feed(log->clip, data, size);
}

int64_t farm_task_log_flush_if_due(FarmTaskLog *log)
{
    if (farm_now_ms() < log->flush_at_ms)
        return log->flush_at_ms;
    if (!log->failure && move_to_file(log, &log->failure) &&
        farm_packer_flush(log->packer, &log->failure))
        farm_slot_report_log_growth(log->task);
    log->unreported_bytes = 0;
    return log->flush_at_ms = INT64_MAX;
}

bool farm_task_log_finish(FarmTaskLog *log, Farm__Blob **blob, GError **error)
{
    if (!log->packer)
        return true;
    farm_clip_finish(log->clip);
    g_autoptr(Farm__Blob) finished =
        log->failure ? NULL : farm_packer_finish(log->packer, &log->failure);
    if (finished && finished->size > FARM_IN_PLACE_PLAIN_BYTES)
        move_to_file(log, &log->failure);
    if (!finished || log->failure) {
        g_propagate_prefixed_error(error, g_steal_pointer(&log->failure), "cannot keep the log: ");
        return false;
    }

    if (!log->path)
        finished->packed.data = g_byte_array_steal(log->held, &finished->packed.len);
    *blob = g_steal_pointer(&finished);
    return true;
}
