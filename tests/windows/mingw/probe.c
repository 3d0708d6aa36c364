/* What the tests run in the guest. As shutdown.exe, it asks the test's machine for a reset.
 *
 *   args WORD...   prints each in brackets, as UTF-8     env NAME...   the same for variables
 *   exit CODE      crash                                 bytes COUNT   prints 0, 1, ... 250, 0, ...
 *   await FILE     ends once that exists                 orphan FILE   leaves a `hold FILE` behind
 *   hold FILE      keeps that open, and never ends       is-held FILE  fails unless it is */
#include <windows.h>

#include <fcntl.h>
#include <io.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

enum {
    LONGEST_TEXT = 32768,
    POLL_MS = 20
};

static void show(const WCHAR *wide)
{
    static char text[3 * LONGEST_TEXT];
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, sizeof text, NULL, NULL);
    printf("[%s]", text);
}

static void show_variable(const WCHAR *name)
{
    static WCHAR value[LONGEST_TEXT];
    *value = 0;
    SetLastError(0);
    bool is_set = GetEnvironmentVariableW(name, value, LONGEST_TEXT) || GetLastError() == 0;
    show(is_set ? value : L"unset");
}

static HANDLE open_to_write(const WCHAR *path, DWORD disposition)
{
    return CreateFileW(path, GENERIC_WRITE, FILE_SHARE_READ, NULL, disposition, 0, NULL);
}

static int await(const WCHAR *path)
{
    while (GetFileAttributesW(path) == INVALID_FILE_ATTRIBUTES)
        Sleep(POLL_MS);
    return 0;
}

static int hold(const WCHAR *path)
{
    DWORD count = 0;
    WriteFile(open_to_write(path, CREATE_ALWAYS), "held", 4, &count, NULL);
    Sleep(INFINITE);
    return 1;
}

static int leave_orphan(const WCHAR *path)
{
    WCHAR line[MAX_PATH + 32] = L"C:\\rig\\probe.exe hold ";
    STARTUPINFOW how = {.cb = sizeof how};
    PROCESS_INFORMATION child;
    return !CreateProcessW(NULL, wcscat(line, path), NULL, NULL, TRUE, 0, NULL, NULL, &how,
                           &child) ||
           await(path);
}

int wmain(int argc, WCHAR **argv)
{
    const WCHAR *action = argv[1], *word = argv[2];
    _setmode(1, _O_BINARY);
    if (!wcscmp(action, L"/r"))
        return open_to_write(L"C:\\reset", CREATE_ALWAYS) == INVALID_HANDLE_VALUE;
    if (!wcscmp(action, L"exit"))
        ExitProcess((UINT)wcstoll(word, NULL, 0));
    if (!wcscmp(action, L"crash"))
        *(volatile int *)(INT_PTR)argc = 0;
    if (!wcscmp(action, L"await"))
        return await(word);
    if (!wcscmp(action, L"hold"))
        return hold(word);
    if (!wcscmp(action, L"orphan"))
        return leave_orphan(word);
    if (!wcscmp(action, L"is-held"))
        return open_to_write(word, OPEN_EXISTING) != INVALID_HANDLE_VALUE ||
               GetLastError() != ERROR_SHARING_VIOLATION;
    if (!wcscmp(action, L"bytes")) {
        for (int i = 0, count = _wtoi(word); i < count; i++)
            putchar(i % 251);
        return 0;
    }
    for (int i = 2; i < argc; i++)
        (!wcscmp(action, L"env") ? show_variable : show)(argv[i]);
    return 0;
}
