@echo off
rem Runs one command and writes its status: see system.h. farm fills in what stands in braces.
setlocal EnableExtensions DisableDelayedExpansion
if "%1"=="script" goto script

{TIDY}
>{FOLDER}\current echo {BASE}
call :attend <nul >>{BASE}.out {ERRORS}
>>{BASE}.status echo exit %errorlevel%

rem Output that did not fit is lost without a word, so see whether the disk has room.
copy /y {BASE}.bat {BASE}.room >nul
if errorlevel 1 >>{BASE}.status echo cut

rem The output cannot be opened while a process of the command still has it. The host then has such
rem processes killed, and the tool that does so writes the last line.
set FARM_FREE=
>>{BASE}.out set FARM_FREE=out
if "{APART}"=="no" set FARM_FREE=%FARM_FREE%err
if "{APART}"=="yes" >>{BASE}.err set FARM_FREE=%FARM_FREE%err
if not "%FARM_FREE%"=="outerr" exit 0

rem This removes only an empty folder.
if "{OUT_LASTS}"=="no" rd {OUT}
if exist {OUT} >>{BASE}.status echo done
if not exist {OUT} >>{BASE}.status echo done empty
exit 0

:attend
rem cmd reads batch files, and most programs print, in the console's code page.
"%SystemRoot%\System32\chcp.com" 65001 >nul
if errorlevel 1 if "{NEEDS_UTF8}"=="yes" goto no_utf8
if not exist {OUT} md {OUT}
if not exist {OUT} exit /b 1
setlocal EnableDelayedExpansion
cd /d "!FARM_WORKSPACE!"
if errorlevel 1 goto no_workspace
setlocal DisableDelayedExpansion
set FARM_SHELL=
call :find_{SHELL}
if not defined FARM_SHELL goto no_shell
if not exist "%FARM_SHELL%" goto no_shell
>>{BASE}.status echo started
"%FARM_SHELL%" {SHELL_ARGUMENTS}
exit /b %errorlevel%

:no_utf8
echo cmd cannot be made to read UTF-8
exit /b 1

:no_workspace
echo the workspace is gone
exit /b 1

:no_shell
echo the guest has no {SHELL_TITLE}
exit /b 1

:find_cmd
set "FARM_SHELL=%SystemRoot%\System32\cmd.exe"
exit /b

:find_powershell
set "FARM_SHELL=%SystemRoot%\System32\WindowsPowerShell\v1.0\powershell.exe"
exit /b

:find_pwsh
for %%p in (pwsh.exe) do set "FARM_SHELL=%%~$PATH:p"
if not defined FARM_SHELL set "FARM_SHELL=%ProgramFiles%\PowerShell\7\pwsh.exe"
exit /b

:find_bash
rem The bash.exe on the PATH may be WSL's.
set "FARM_SHELL=%ProgramFiles%\Git\bin\bash.exe"
if exist "%FARM_SHELL%" exit /b
for %%p in (git.exe) do set "FARM_SHELL=%%~$PATH:p"
if defined FARM_SHELL for %%p in ("%FARM_SHELL%") do set "FARM_SHELL=%%~dpp..\bin\bash.exe"
exit /b

:script
rem A script for cmd has a process of its own, which `exit` or a syntax error ends. Its variables
rem end with it, so that one named ERRORLEVEL cannot hide the exit code.
setlocal
call {BASE}.run.bat {ARGUMENTS}
@echo off
endlocal
if not "%errorlevel%"=="0" exit %errorlevel%
set FARM_END=
if exist {BASE}.end set /p FARM_END=<{BASE}.end
if "%FARM_END%"=="yes" exit 0
>&2 echo farm: the script ended before its last line. Put `call` before a .bat or .cmd file, or end with `exit /b 0`.
exit 1
