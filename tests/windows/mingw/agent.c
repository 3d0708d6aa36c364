/* A stand-in for qemu-ga.exe. It makes the Win32 calls that the real one does, with the same share
 * mode, starts programs through the real GLib, and keeps their results by the same rules.
 *
 * A request is a line of words, each '=' and then base64: see machine.c. A reply is a line of JSON,
 * or '!' and a message. */
#include <windows.h>

#include <fcntl.h>
#include <io.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* conda-forge's GLib comes without all its headers. */
typedef struct {
    unsigned domain;
    int code;
    char *message;
} GError;
enum {
    DO_NOT_REAP = 2,
    SEARCH_PATH = 4,
    NO_STDOUT = 8,
    NO_STDERR = 16,
    PATH_FROM_ENVP = 128
};
int g_spawn_async_with_pipes(const char *, char **, char **, int, void *, void *, HANDLE *, int *,
                             int *, int *, GError **);
unsigned char *g_base64_decode_inplace(char *, size_t *);
char *g_base64_encode(const void *, size_t);
void g_free(void *);

enum {
    MAX_WORDS = 2048,
    MAX_FILES = 4096,
    MAX_LINE = 256 * 1024,
    MAX_OUTPUT = 1024 * 1024
};

typedef struct {
    int fd;
    HANDLE reader;
    char *data;
    int size;
} Output;

typedef struct Process {
    struct Process *next;
    DWORD pid;
    HANDLE handle; /* NULL for a result that an earlier process of this id has left */
    bool captures;
    Output outputs[2];
} Process;

static HANDLE files[MAX_FILES];
static Process *processes;
static bool reuses_ids;
/* GLib's descriptors belong to its own C runtime. */
static int (*ucrt_read)(int, void *, unsigned), (*ucrt_close)(int);

static void print_base64(const char *key, const void *data, size_t size)
{
    char *text = g_base64_encode(data, size);
    printf(",\"%s\":\"%s\"", key, text);
    g_free(text);
}

/* ---- Files ---- */

static void open_file(const char *path, const char *mode)
{
    WCHAR wide[MAX_PATH];
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, MAX_PATH);
    bool writes = *mode == 'w';
    DWORD access = strchr(mode, '+') ? GENERIC_READ | GENERIC_WRITE
                   : writes          ? GENERIC_WRITE
                                     : GENERIC_READ;
    HANDLE file = CreateFileW(wide, access, FILE_SHARE_READ, NULL,
                              writes ? CREATE_ALWAYS : OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        printf("!failed to open file '%s': error %lu", path, GetLastError());
        return;
    }
    int id = 1;
    while (files[id])
        id++;
    files[id] = file;
    printf("%d", id);
}

static void use_file(const char *command, HANDLE *file, const char *value, size_t size)
{
    static char piece[MAX_OUTPUT];
    DWORD count = 0;
    if (!strcmp(command, "guest-file-close") && CloseHandle(*file)) {
        *file = NULL;
        printf("{}");
    } else if (!strcmp(command, "guest-file-write") &&
               WriteFile(*file, value, size, &count, NULL)) {
        printf("{\"count\":%lu}", count);
    } else if (!strcmp(command, "guest-file-read") &&
               ReadFile(*file, piece, min(atoi(value), MAX_OUTPUT), &count, NULL)) {
        printf("{\"count\":%lu", count);
        print_base64("buf-b64", piece, count);
        printf("}");
    } else {
        printf("!%s failed: error %lu", command, GetLastError());
    }
}

/* ---- Processes ---- */

static DWORD WINAPI collect(void *user)
{
    Output *output = user;
    output->data = malloc(MAX_OUTPUT);
    for (int count; (count = ucrt_read(output->fd, output->data + output->size,
                                       MAX_OUTPUT - output->size)) > 0;)
        output->size += count;
    ucrt_close(output->fd);
    return 0;
}

static Process *add_process(DWORD pid)
{
    Process **end = &processes;
    while (*end)
        end = &(*end)->next;
    *end = calloc(1, sizeof **end);
    (*end)->pid = pid;
    return *end;
}

/* CAPTURE N_ARGUMENTS PATH ARGUMENT... VARIABLE... */
static void exec(char **words)
{
    bool captures = atoi(words[0]);
    int n_argv = atoi(words[1]) + 1, fds[2];
    char *argv[MAX_WORDS] = {0}, **env = words + 2 + n_argv;
    memcpy(argv, words + 2, n_argv * sizeof *argv);
    HANDLE handle = NULL;
    GError *error = NULL;
    int flags = DO_NOT_REAP | SEARCH_PATH | PATH_FROM_ENVP | (captures ? 0 : NO_STDOUT | NO_STDERR);
    if (!g_spawn_async_with_pipes(NULL, argv, *env ? env : NULL, flags, NULL, NULL, &handle, NULL,
                                  captures ? &fds[0] : NULL, captures ? &fds[1] : NULL, &error)) {
        printf("!%s", error->message);
        return;
    }
    if (reuses_ids && captures)
        add_process(GetProcessId(handle));
    Process *process = add_process(GetProcessId(handle));
    process->handle = handle;
    process->captures = captures;
    for (int i = 0; captures && i < 2; i++) {
        process->outputs[i].fd = fds[i];
        process->outputs[i].reader = CreateThread(NULL, 0, collect, &process->outputs[i], 0, NULL);
    }
    printf("{\"pid\":%lu}", process->pid);
}

static bool has_ended(const Process *process)
{
    HANDLE all[] = {process->handle, process->outputs[0].reader, process->outputs[1].reader};
    return !process->handle ||
           WaitForMultipleObjects(process->captures ? 3 : 1, all, TRUE, 0) != WAIT_TIMEOUT;
}

static void report(DWORD pid)
{
    Process **place = &processes;
    while (*place && (*place)->pid != pid)
        place = &(*place)->next;
    Process *process = *place;
    if (!process || !has_ended(process)) {
        fputs(process ? "{\"exited\":false}" : "!Invalid parameter 'pid'", stdout);
        return;
    }
    DWORD code = 0;
    if (process->handle) {
        GetExitCodeProcess(process->handle, &code);
        CloseHandle(process->handle);
    }
    printf("{\"exited\":true,\"%s\":%ld", code < 0xC0000000 ? "exitcode" : "signal", (long)code);
    for (int i = 0; process->captures && i < 2; i++) {
        print_base64(i ? "err-data" : "out-data", process->outputs[i].data,
                     process->outputs[i].size);
        CloseHandle(process->outputs[i].reader);
        free(process->outputs[i].data);
    }
    printf("}");
    *place = process->next;
    free(process);
}

/* ---- Requests ---- */

static void answer(char **words, size_t last_size)
{
    if (!strcmp(words[0], "guest-ping")) {
        printf("{}");
    } else if (!strcmp(words[0], "stand-in-reuse-ids")) {
        reuses_ids = atoi(words[1]);
        printf("{}");
    } else if (!strcmp(words[0], "guest-file-open")) {
        open_file(words[1], words[2]);
    } else if (!strncmp(words[0], "guest-file-", strlen("guest-file-"))) {
        use_file(words[0], &files[atoi(words[1]) % MAX_FILES], words[2], last_size);
    } else if (!strcmp(words[0], "guest-exec")) {
        exec(words + 1);
    } else if (!strcmp(words[0], "guest-exec-status")) {
        report(strtoul(words[1], NULL, 10));
    } else {
        printf("!The command %s has not been found", words[0]);
    }
}

/* Windows gives a service's children a console, but Wine only passes on one that exists. */
static int start_again_with_console(void)
{
    STARTUPINFOA how = {.cb = sizeof how,
                        .dwFlags = STARTF_USESTDHANDLES,
                        .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                        .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                        .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION child;
    char line[] = "C:\\rig\\agent.exe serve";
    return !CreateProcessA(NULL, line, NULL, NULL, TRUE, CREATE_NO_WINDOW, NULL,
                           "C:\\windows\\system32", &how, &child) ||
           WaitForSingleObject(child.hProcess, INFINITE) != WAIT_OBJECT_0;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc == 1)
        return start_again_with_console();
    /* Or else Wine starts its desktop from some command, whose output that then holds open. */
    GetDesktopWindow();
    HMODULE ucrt = LoadLibraryA("ucrtbase.dll");
    ucrt_read = (void *)GetProcAddress(ucrt, "_read");
    ucrt_close = (void *)GetProcAddress(ucrt, "_close");
    _setmode(0, _O_BINARY);
    _setmode(1, _O_BINARY);
    setvbuf(stdin, NULL, _IOFBF, MAX_LINE);
    setvbuf(stdout, NULL, _IOFBF, MAX_LINE);

    static char line[MAX_LINE];
    while (fgets(line, sizeof line, stdin)) {
        char *words[MAX_WORDS] = {0};
        size_t n_words = 0, size = 0;
        for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n")) {
            size = 0;
            if (*++word)
                g_base64_decode_inplace(word, &size);
            word[size] = '\0';
            words[n_words++] = word;
        }
        if (n_words > 0)
            answer(words, size);
        printf("\n");
        fflush(stdout);
    }
    return 0;
}
