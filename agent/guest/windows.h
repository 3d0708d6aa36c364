/* What the files for Windows guests share. */
#pragma once
#include "agent/guest/system.h"

#define FARM_BATCH_END "@endlocal\n@if not \"%errorlevel%\"==\"0\" exit %errorlevel%\n"

/* ---- windows_launch.c: turns a command into files and variables. It does no I/O. ---- */

typedef struct {
    GStrv argv; /* starts the wrapper */
    GStrv env;  /* all values travel here, as data */
    char *wrapper;
    char *script;
    const char *script_ending;
} FarmWindowsLaunch;

/* `folder` is farm's, as Windows writes it. Fails for a shell that is not known, and for a value
 * that would not arrive as it is. */
FarmWindowsLaunch *farm_windows_launch_new(const FarmGuestLaunch *launch, const char *folder,
                                           GError **error);
void farm_windows_launch_free(FarmWindowsLaunch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmWindowsLaunch, farm_windows_launch_free)

/* ---- windows_batch.c ---- */

/* With LF alone, cmd can miss a label. */
char *farm_windows_crlf(const char *text);
/* The text as a batch file, which leaves "yes" in `end_path` if it ends where it means to. */
char *farm_windows_batch(const char *text, const char *end_path);
/* What the C runtime reads back as `value` when that stands between double quotes. */
char *farm_windows_escape(const char *value);

/* ---- windows_exec.c ---- */

/* The path of `name` in farm's folder, as Windows writes it. */
char *farm_windows_path(const FarmGuest *guest, const char *name);
/* Makes a folder and those above it. A failure to do so shows only when it is used. */
bool farm_windows_make_folder(FarmGuest *guest, const char *name, GError **error);
/* Runs a tool of windows-tools.bat; `words` are its name and its arguments. */
bool farm_windows_run_tool(FarmGuest *guest, const char *const *words, GError **error);
GBytes *farm_windows_read_growing(FarmGuest *guest, const char *path, int64_t offset,
                                  GError **error);

/* ---- windows_files.c: as in FarmGuestSystem ---- */

bool farm_windows_unpack(FarmGuest *guest, GError **error);
bool farm_windows_list(FarmGuest *guest, const FarmGuestSearch *searches, size_t n_searches,
                       bool follow, GPtrArray *files, GError **error);
bool farm_windows_pack(FarmGuest *guest, const char *folder, char *const *names, size_t n_names,
                       bool follow, GError **error);
bool farm_windows_remove(FarmGuest *guest, char *const *paths, size_t n_paths, GError **error);
