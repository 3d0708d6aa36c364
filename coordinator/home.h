/* A coordinator's folder: its database, and the locks that settle who serves it.
 *
 *   coordinator.lock  a flock, held by the one process that has the folder open
 *   farm.lock         held by `farm coordinator`; a transient coordinator leaves when it sees that
 *   clients.lock      shared by the clients of a transient coordinator, which leaves when it can
 *                     take the lock for itself. A client that comes meanwhile waits, and then
 *                     starts another.
 *
 * The last two are locks on open files (fcntl), which can be looked at without being taken. Each
 * function that takes a lock returns its descriptor, or -1; closing that lets go. */
#pragma once
#include "coordinator/store.h"

/* Whether it must have a database. */
bool farm_home_was_used(const char *home);
/* Makes a database only if the folder never had one. `checks` looks through a small one first. */
FarmStore *farm_home_open_store(const char *home, bool checks, GError **error);

/* FARM_ERROR_BUSY if there is another coordinator. A farm first waits for a transient one to go. */
int farm_home_elect(const char *home, bool transient, GError **error);

/* FARM_ERROR_BUSY if `farm coordinator` already runs on the folder. */
int farm_home_claim_for_farm(const char *home, GError **error);
bool farm_home_has_farm(const char *home);

int farm_home_enter_as_client(const char *home, GError **error);
bool farm_home_has_clients(const char *home);
/* Blocks until the last client has gone, and keeps new ones out. */
int farm_home_await_no_clients(const char *home, GError **error);

/* The process that is listening on the folder's socket, or 0. */
pid_t farm_home_listener(const char *home);
