#include "cli/output.h"

bool farm_output_open(FarmOutput *output, const char *path, GError **error)
{
    if (farm_is_standard_stream(path)) {
        *output = (FarmOutput){stdout, g_strdup("to standard output")};
        return true;
    }
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0777);
    output->name = g_strdup(path);
    output->stream = fopen(path, "we");
    return output->stream || farm_fail_errno(error, "cannot write %s", path);
}

bool farm_output_write(const void *data, size_t size, void *user, GError **error)
{
    FarmOutput *output = user;
    return size == 0 || fwrite(data, size, 1, output->stream) == 1 ||
           farm_fail_errno(error, "cannot write %s", output->name);
}

bool farm_output_finish(FarmOutput *output, GError **error)
{
    return (fflush(output->stream) == 0 && !ferror(output->stream)) ||
           farm_fail_errno(error, "cannot write %s", output->name);
}

void farm_output_clear(FarmOutput *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    g_free(output->name);
}
