#include "artifacts/coverage/kcov_layout.h"

#include "artifacts/coverage/sniff.h"

#include <string.h>

enum {
    /* Of a 64-bit hash without its leading zeros. Compiled programs have a shorter checksum. */
    FEWEST_HEX_DIGITS = 6,
    MOST_HEX_DIGITS = 16,
    MOST_DATE_DIGITS = 14,
};

static const char *const parts[] = {
    "cobertura.xml", "cov.xml",     "coverage.json", "codecov.json",
    "sonarqube.xml", "coverage.db", "summary.db",    NULL,
};

bool farm_kcov_is_part(const char *name)
{
    return g_strv_contains(parts, name);
}

char *farm_kcov_alias(const char *run)
{
    const char *dot = strrchr(run, '.');
    size_t n_digits = dot ? strspn(dot + 1, "0123456789abcdef") : 0;
    return n_digits >= FEWEST_HEX_DIGITS && n_digits <= MOST_HEX_DIGITS && !dot[1 + n_digits]
               ? g_strndup(run, dot - run)
               : NULL;
}

char *farm_kcov_link_target(const char *path)
{
    g_autofree char *target = g_file_read_link(path, NULL);
    if (!target)
        return NULL;
    g_autofree char *run = g_path_get_basename(target);
    g_autofree char *alias = farm_kcov_alias(run);
    g_autofree char *name = g_path_get_basename(path);
    return g_strcmp0(alias, name) == 0 ? g_strconcat(path, run + strlen(name), NULL) : NULL;
}

bool farm_kcov_has_part(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool farm_kcov_is_metadata(const char *name)
{
    return strlen(name) == 8 && strspn(name, "0123456789abcdef") == 8;
}

/* It is empty until kcov ends. */
static bool has_metadata(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "metadata", NULL);
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    const char *name = entries ? g_dir_read_name(entries) : NULL;
    return entries && (!name || farm_kcov_is_metadata(name));
}

static FarmForm form_of(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FarmSniff sniff;
    return farm_sniff(path, &sniff, NULL) ? sniff.form : FARM_FORM_OTHER;
}

FarmKcovFolder farm_kcov_folder_kind(const char *folder)
{
    if (g_str_has_suffix(folder, "/kcov-merged"))
        return FARM_KCOV_MERGED;
    if (g_str_has_suffix(folder, "/merged-kcov-output"))
        return FARM_KCOV_STATE;

    g_autofree char *alias = farm_kcov_alias(folder);
    bool has_hash = alias && strlen(folder) - strlen(alias) > MOST_DATE_DIGITS + 1;
    bool has_xml = form_of(folder, "cobertura.xml") == FARM_FORM_KCOV_XML ||
                   form_of(folder, "cov.xml") == FARM_FORM_KCOV_XML;
    bool has_json = farm_kcov_has_part(folder, "coverage.json");
    /* With --cobertura-only, kcov leaves just cov.xml and coverage.db. */
    bool has_state = farm_kcov_has_part(folder, "summary.db") ||
                     (has_json && farm_kcov_has_part(folder, "coverage.db"));
    /* Two signs, so that a run with a part missing or damaged is still known for one. */
    int n_signs = has_hash + has_xml + has_state + has_metadata(folder) +
                  farm_kcov_has_part(folder, "codecov.json");
    if (n_signs >= 2)
        return alias ? FARM_KCOV_RUN : FARM_KCOV_REPORTS;
    return has_xml && has_json ? FARM_KCOV_REPORTS : FARM_KCOV_NONE;
}
