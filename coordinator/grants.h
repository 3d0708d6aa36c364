/* What a host may fetch: the blobs and outputs that its open shards need. It all follows from the
 * scheduler and the database, so nothing is saved. */
#pragma once
#include "artifacts/blobs.h"
#include "coordinator/store.h"

typedef struct FarmGrants FarmGrants;

FarmGrants *farm_grants_new(void);
void farm_grants_free(FarmGrants *grants);

/* One host's part, at one moment. */
typedef struct FarmGrant FarmGrant;

FarmGrant *farm_grants_of_host(FarmGrants *grants, const FarmScheduler *scheduler, FarmStore *store,
                               const char *host_id);
void farm_grant_free(FarmGrant *grant);
/* Fails unless the host needs the blob. It reads trees, so it is called off the loop, and always on
 * the same thread. */
bool farm_grant_check(const FarmGrant *grant, const FarmBlobs *blobs, const char *digest,
                      GError **error);

bool farm_host_has_work(const FarmScheduler *scheduler, const char *host_id);
bool farm_host_needs_outputs(const FarmScheduler *scheduler, const char *host_id, uint64_t run,
                             uint32_t cell);
