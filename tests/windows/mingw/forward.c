/* Stands where Windows has a program, and passes its command line to the one at TARGET. */
#include <windows.h>

#include <wchar.h>

int main(void)
{
    STARTUPINFOW how = {.cb = sizeof how,
                        .dwFlags = STARTF_USESTDHANDLES,
                        .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                        .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                        .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION child;
    DWORD code = 1;
    if (CreateProcessW(L"" TARGET, GetCommandLineW(), NULL, NULL, TRUE, 0, NULL, NULL, &how,
                       &child)) {
        WaitForSingleObject(child.hProcess, INFINITE);
        GetExitCodeProcess(child.hProcess, &code);
    }
    return (int)code;
}
