/* A backup's folder.
 *
 *   farm-backup  the layout's version, and whose backup it is
 *   blobs/       all content, as in a home; the database, the keys and live logs are blobs here too
 *   manifest     "DIGEST SIZE NAME" for each blob, and then "end COUNT"
 *
 * Blobs are only added until a new manifest has replaced the old in one step. So a folder with a
 * manifest holds a whole backup, wherever a later one was cut off. */
#pragma once
#include "artifacts/blobs.h"

#define FARM_BACKUP_BLOB "blob" /* the name of one that is a blob in the home too */
#define FARM_BACKUP_DATABASE "farm.db"
#define FARM_BACKUP_KEYS "coordinator.key", "admin.key"

typedef struct {
    char *path;
    FarmBlobs *blobs;
    int lock;
} FarmBackupFolder;

/* Makes the folder if need be. It must be empty, or hold a backup of the same farm. */
FarmBackupFolder *farm_backup_folder_claim(const char *path, const char *farm_id, GError **error);
/* Only reads. */
FarmBackupFolder *farm_backup_folder_open(const char *path, GError **error);
void farm_backup_folder_free(FarmBackupFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmBackupFolder, farm_backup_folder_free)

/* `name` is FARM_BACKUP_BLOB, the database, a key or "live/TASK", and so safe as a path. */
typedef bool (*FarmManifestSink)(const char *name, const Farm__Blob *blob, void *user,
                                 GError **error);
/* May fail after the sink has had some entries. */
bool farm_manifest_read(const FarmBackupFolder *folder, FarmManifestSink sink, void *user,
                        GError **error);

void farm_manifest_add(GString *manifest, const char *name, const Farm__Blob *blob);
bool farm_manifest_commit(const FarmBackupFolder *folder, GString *manifest, GError **error);

/* Copies a blob that `to` lacks, and checks it on the way. Sets `*is_source_at_fault`. `stop` may
 * be NULL. */
bool farm_backup_copy_blob(const FarmBlobs *from, FarmBlobs *to, const Farm__Blob *blob, int *stop,
                           bool *is_source_at_fault, GError **error);
/* Fails once `*stop` is set. */
bool farm_backup_may_go_on(int *stop, GError **error);
