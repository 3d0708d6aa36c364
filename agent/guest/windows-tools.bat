@echo off
rem farm's tools in a Windows guest. What cmd cannot do is in tools.ps1, which is slower to start.
rem Usage: tools.bat MARK TOOL [ARGUMENT...]
setlocal EnableExtensions DisableDelayedExpansion
echo %1
cd /d %~dp0
if "%2"=="environment" goto environment
rem The PATH may hold another tar, such as Git's.
set "system=%SystemRoot%\System32"
set "powershell=%system%\WindowsPowerShell\v1.0\powershell.exe"
if "%2"=="check" goto check
if "%2"=="unpack" goto unpack
"%powershell%" -NoLogo -NoProfile -NonInteractive -ExecutionPolicy Bypass -File %~dp0tools.ps1 %2 %3 %4 <nul
exit %errorlevel%

:environment
rem /u is for UTF-16.
"%SystemRoot%\System32\cmd.exe" /d /u /c set >environment
exit %errorlevel%

:check
set lacking=
if not exist "%system%\tar.exe" set lacking=tar.exe
if not exist "%system%\curl.exe" set lacking=curl.exe
if not exist "%powershell%" set lacking=powershell.exe
if not defined lacking exit 0
>&2 echo it lacks %lacking%, which comes with Windows 10 1803, Server 2019 and later
exit 1

:unpack
if exist moved-in del moved-in
"%system%\tar.exe" -x -f transfer
if not "%errorlevel%"=="0" exit 1
del transfer
if exist moved-in exit 0
>&2 echo the archive did not arrive whole
exit 1
