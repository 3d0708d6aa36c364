@echo off
rem Usage: farm-reboot [COMMAND [ARGUMENT...]]
rem Reboots the guest, or runs a command that does. farm then starts the job's command again, with
rem FARM_REBOOTS one higher. This returns only if COMMAND fails.
setlocal EnableExtensions DisableDelayedExpansion
set ERRORLEVEL=
set /p FARM_BASE=<"%~dp0..\current"
if not "%~1"=="" goto announce
>>%FARM_BASE%.status echo reboot

:wait
call :pause
goto wait

:announce
>>%FARM_BASE%.status echo rebooting
:await_host
call :pause
if not exist %FARM_BASE%.go goto await_host
call %*
set FARM_CODE=%errorlevel%
rem Installers end with 1641 once they have begun a reboot, and 1073807364 is for a program that the
rem shutdown ended.
for %%c in (0 1641 1073807364) do if "%FARM_CODE%"=="%%c" goto wait
>>%FARM_BASE%.status echo staying
exit /b %FARM_CODE%

:pause
rem timeout.exe refuses to run without a keyboard.
"%SystemRoot%\System32\ping.exe" -n 2 127.0.0.1 >nul
exit /b
