#include "artifacts/git.h"

#include "base/files.h"
#include "base/process.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* What we are not allowed to see may be there. */
static bool may_hold(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0 || errno == EACCES;
}

bool farm_git_is_top(const char *folder)
{
    /* A stray folder called .git is no repository, but a damaged one is, so that git says what is
     * wrong with it. */
    g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);
    return g_file_test(dot_git, G_FILE_TEST_IS_REGULAR) || may_hold(dot_git, "HEAD") ||
           may_hold(dot_git, "objects");
}

char *farm_git_find_top(const char *folder)
{
    if (farm_git_is_top(folder))
        return g_strdup(folder);

    /* Like git, stop at the edge of the file system. */
    g_autofree char *parent = g_path_get_dirname(folder);
    struct stat here, above;
    if (g_str_equal(parent, folder) || stat(folder, &here) < 0 || stat(parent, &above) < 0 ||
        here.st_dev != above.st_dev)
        return NULL;
    return farm_git_find_top(parent);
}

bool farm_git_is_installed(void)
{
    g_autofree char *program = g_find_program_in_path("git");
    return program != NULL;
}

static char **environment_for(const char *top)
{
    static const char *const misleading[] = {
        "GIT_DIR",
        "GIT_COMMON_DIR",
        "GIT_WORK_TREE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_PREFIX",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_LITERAL_PATHSPECS",
        "GIT_GLOB_PATHSPECS",
        "GIT_NOGLOB_PATHSPECS",
        "GIT_ICASE_PATHSPECS",
    };
    char **env = g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(misleading); i++)
        env = g_environ_unsetenv(env, misleading[i]);

    /* Otherwise git passes over a damaged repository, and answers for one further up. */
    g_autofree char *ceiling = g_path_get_dirname(top);
    return g_environ_setenv(env, "GIT_CEILING_DIRECTORIES", ceiling, TRUE);
}

static bool append(const void *data, size_t size, void *text, GError **error G_GNUC_UNUSED)
{
    g_string_append_len(text, data, size);
    return true;
}

static bool read_back(int fd, GString *text, GError **error)
{
    lseek(fd, 0, SEEK_SET);
    return farm_file_read(&(FarmFile){fd, "git's output"}, append, text, error);
}

/* Returns git's exit code, or -1 on error. A code above `highest_answer` is an error. */
static int run_git(const char *top, const char *folder, char *const *argv, int highest_answer,
                   GString *output, GError **error)
{
    g_auto(FarmFd) output_fd = memfd_create("git-output", MFD_CLOEXEC);
    g_auto(FarmFd) words_fd = memfd_create("git-errors", MFD_CLOEXEC);
    if (output_fd < 0 || words_fd < 0) {
        farm_fail_errno(error, "cannot start git");
        return -1;
    }
    g_auto(GStrv) env = environment_for(top);
    FarmSpawn spawn = {.argv = argv,
                       .env = env,
                       .folder = folder,
                       .fds = {FARM_NULL_FD, output_fd, words_fd},
                       .n_fds = 3};
    pid_t pid = farm_spawn(&spawn, error);
    if (pid < 0)
        return -1;
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0) {
        farm_fail_errno(error, "cannot wait for git");
        return -1;
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) <= highest_answer)
        return read_back(output_fd, output, error) ? WEXITSTATUS(status) : -1;

    g_autoptr(GString) words = g_string_new(NULL);
    if (read_back(words_fd, words, error))
        farm_fail(error, FARM_ERROR_IO, "git %s failed in %s: %s", argv[1], folder,
                  words->len > 0 ? g_strstrip(words->str) : "it gave no reason");
    return -1;
}

GPtrArray *farm_git_list(const char *top, const char *folder, GError **error)
{
    char *argv[] = {"git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", NULL};
    g_autoptr(GString) output = g_string_new(NULL);
    if (run_git(top, folder, argv, 0, output, error) < 0)
        return NULL;

    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = output->str; at < output->str + output->len; at += strlen(at) + 1)
        g_ptr_array_add(paths, g_strndup(at, strlen(at) - g_str_has_suffix(at, "/")));
    return paths;
}

bool farm_git_ignores(const char *top, const char *folder, bool *ignored, GError **error)
{
    char *argv[] = {"git", "check-ignore", "--quiet", ".", NULL};
    g_autoptr(GString) output = g_string_new(NULL);
    int code = run_git(top, folder, argv, 1, output, error);
    *ignored = code == 0;
    return code >= 0;
}
