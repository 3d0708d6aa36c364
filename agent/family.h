/* The descendants of this process. Once it is a subreaper, none can slip away by calling setsid or
 * by forking twice. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

void farm_family_adopt_orphans(void);

/* Whether any child exists, be it dead and unreaped. Far cheaper than the functions below. */
bool farm_family_exists(void);

/* Whether a descendant is running, or waits for a processor or a disk. */
bool farm_family_is_busy(void);

/* Signals every descendant, and returns how many took the signal. */
size_t farm_family_signal(int signal);

/* Kills and reaps every descendant, except the `spared` children and all below them. Gives up on
 * those that will not die within a few seconds. */
void farm_family_kill(const pid_t *spared, size_t n_spared);
