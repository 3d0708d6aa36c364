# The tools that cmd cannot provide, for Windows PowerShell 5.1 and later. tar.exe is no help with
# files: it knows only the names that fit the system's code page.
# The host's request is a file of lines, with tabs between their fields.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$folder = $PSScriptRoot
$utf8 = New-Object Text.UTF8Encoding $false

function Read-Request {
    [IO.File]::ReadAllText("$folder\request", $utf8).Split([char]10) -ne ''
}

function Get-ItemAt($path) {
    if ([IO.Directory]::Exists("$path/")) { return [IO.DirectoryInfo]"$path/" }
    if ([IO.File]::Exists($path)) { return [IO.FileInfo]$path }
}

# Links to folders, junctions among them, can form loops.
function Test-RealFolder($item) {
    $item -is [IO.DirectoryInfo] -and -not ($item.Attributes -band [IO.FileAttributes]::ReparsePoint)
}

# A folder that cannot be read, or has vanished, holds nothing.
function Get-Children($path, $pattern) {
    try { ([IO.DirectoryInfo]"$path/").GetFileSystemInfos($pattern) } catch { }
}

# ---- Files ----

# Each line is NUMBER PATH; a folder has no number.
function Invoke-rename {
    foreach ($line in Read-Request) {
        $number, $path = $line.Split([char]9)
        $path = "$folder/$path"
        if (-not $number) {
            [void][IO.Directory]::CreateDirectory($path)
            continue
        }
        [void][IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($path))
        [IO.File]::Move("$folder\renamed\$number", $path)
    }
}

function Expand-Starts($starts) {
    $paths, $parts = $starts.Split([char]'/')
    foreach ($part in $parts) {
        $paths = @(foreach ($path in $paths) {
            if (-not $part.Contains('*')) { "$path/$part"; continue }
            foreach ($child in Get-Children $path $part) { "$path/$($child.Name)" }
        })
    }
    $paths
}

function Write-Found($answer, $path, $item, $pattern) {
    if ($pattern.IsMatch($path)) {
        # What a folder says of a file lags behind while that is open.
        $item.Refresh()
        if ($item -is [IO.DirectoryInfo]) {
            $answer.Write("folder`t`t$path`n")
        } elseif ($item.Exists) {
            $times = "$($item.LastWriteTimeUtc.Ticks) $($item.CreationTimeUtc.Ticks)"
            $answer.Write("file`t$($item.Length) $times`t$path`n")
        }
    }
    if (Test-RealFolder $item) {
        foreach ($child in Get-Children $path '*') {
            Write-Found $answer "$path/$($child.Name)" $child $pattern
        }
    }
}

# Each line is STARTS PATTERN, as in system.h.
function Invoke-list {
    $answer = New-Object IO.StreamWriter "$folder\listing", $false, $utf8
    foreach ($line in Read-Request) {
        $starts, $wildcards = $line.Split([char]9)
        $pattern = [regex]('^' + [regex]::Escape($wildcards).Replace('\*', '.*'))
        foreach ($path in Expand-Starts $starts) {
            $item = Get-ItemAt $path
            if ($item) { Write-Found $answer $path $item $pattern }
        }
    }
    $answer.Write("end`n")
    $answer.Close()
}

# Names are escaped as in a URL, so that no character set comes into it.
function Add-Packed($zip, $root, $name, $item) {
    $escaped = [Uri]::EscapeDataString($name)
    if ($item -is [IO.DirectoryInfo]) {
        if ($name -ne '.' -and -not (Test-RealFolder $item)) { return }
        [void]$zip.CreateEntry("$escaped/")
        if (-not $item.Exists) { return }
        foreach ($child in $item.GetFileSystemInfos()) {
            Add-Packed $zip $root "$name/$($child.Name)" $child
        }
        return
    }
    try {
        # A server may still be writing its log.
        $source = [IO.File]::Open("$root/$name", 'Open', 'Read', 'ReadWrite, Delete')
    } catch {
        if (-not $script:trouble) { $script:trouble = $_.Exception.GetBaseException().Message }
        return
    }
    $target = $zip.CreateEntry($escaped, [IO.Compression.CompressionLevel]::Fastest).Open()
    $source.CopyTo($target)
    $target.Close()
    $source.Close()
}

# The first line is the folder, and the others are names in it.
function Invoke-pack {
    Add-Type -AssemblyName System.IO.Compression
    $root, $names = Read-Request
    $root = $root.TrimEnd([char]'/')
    $file = [IO.File]::Create("$folder\transfer")
    $zip = New-Object IO.Compression.ZipArchive $file, ([IO.Compression.ZipArchiveMode]::Create)
    try {
        foreach ($name in $names) {
            $item = if ($name -eq '.') { [IO.DirectoryInfo]"$root/" } else { Get-ItemAt "$root/$name" }
            Add-Packed $zip $root $name $item
        }
    } finally {
        $zip.Dispose()
    }
    if ($script:trouble) { throw $script:trouble }
}

function Invoke-remove {
    foreach ($path in Read-Request) { [IO.File]::Delete($path) }
}

function Invoke-flush {
    foreach ($drive in [IO.DriveInfo]::GetDrives()) {
        if ($drive.DriveType -eq 'Fixed' -and $drive.IsReady) {
            Write-VolumeCache -DriveLetter $drive.Name[0]
        }
    }
}

# ---- Processes ----

# Windows PowerShell knows a process's parent only through WMI, which takes seconds to wake.
$parentSource = @'
using System;
using System.Runtime.InteropServices;
public static class FarmParent {
    [DllImport("ntdll.dll")]
    static extern int NtQueryInformationProcess(IntPtr process, int kind, [Out] IntPtr[] basics,
                                                int size, IntPtr written);
    public static int Of(IntPtr process) {
        IntPtr[] basics = new IntPtr[6];
        if (NtQueryInformationProcess(process, 0, basics, 6 * IntPtr.Size, IntPtr.Zero) != 0)
            throw new InvalidOperationException();
        return (int)basics[5];
    }
}
'@

function Get-Processes($began) {
    $all = @{}
    foreach ($process in [Diagnostics.Process]::GetProcesses()) {
        $facts = @{ Process = $process; Born = [DateTime]::MinValue; Parent = 0 }
        # One that is closed to us is the system's, and counts as old.
        try {
            $born = $process.get_StartTime().ToUniversalTime()
            if ($born -ge $began) {
                $facts.Parent = [FarmParent]::Of($process.get_Handle())
                $facts.Born = $born
            }
        } catch { }
        $all[$process.Id] = $facts
    }
    $all
}

# Whether its ancestors lead to the wrapper, or to an orphan that is younger than the command.
# `taskkill /t` would miss the orphans, which is what a command leaves behind.
function Test-Belonging($all, $id, $wrapper, $began) {
    for ($depth = 0; $depth -lt $all.Count -and $id -ne $PID; $depth++) {
        $facts = $all[$id]
        if ($facts.Born -lt $began) { return $false }
        $parent = $all[$facts.Parent]
        # A younger "parent" has only been given the same id.
        if ($id -eq $wrapper -or -not $parent -or $parent.Born -gt $facts.Born) { return $true }
        $id = $facts.Parent
    }
    $false
}

function Invoke-kill($base, [int]$wrapper) {
    Add-Type -TypeDefinition $parentSource
    $began = [IO.File]::GetLastWriteTimeUtc("$base.bat")
    $self = [Diagnostics.Process]::GetCurrentProcess()
    $deadline = [DateTime]::UtcNow.AddSeconds(30)
    while ($true) {
        $all = Get-Processes $began
        # This tool is a young orphan too, up to the cmd that runs tools.bat.
        $own = @()
        for ($id = $PID; $all[$id] -and $own -notcontains $id; $id = $all[$id].Parent) {
            $own += $id
            if ($all[$id].Process.ProcessName -eq 'cmd') { break }
        }
        # Once the wrapper has ended, any process may be given its id.
        $isWriting = $all[$wrapper] -and $all[$wrapper].Process.ProcessName -eq 'cmd' -and
            $own -notcontains $wrapper -and $all[$wrapper].Born -ge $began
        $spared = if ($isWriting) { $own + $wrapper } else { $own }
        # A console ends with the last of its processes, and would take the wrapper along.
        $doomed = @($all.Values | Where-Object {
            $spared -notcontains $_.Process.Id -and $_.Process.ProcessName -ne 'conhost' -and
                $_.Process.SessionId -eq $self.SessionId -and
                (Test-Belonging $all $_.Process.Id $wrapper $began)
        })
        if (-not $doomed -and -not $isWriting) { break }
        if ([DateTime]::UtcNow -gt $deadline) { throw 'a process of the command cannot be killed' }
        # Parents first, or a shell would go on to its next line.
        foreach ($facts in $doomed | Sort-Object { $_.Born }) {
            try { $facts.Process.Kill() } catch { }
        }
        Start-Sleep -Milliseconds 50
    }
    [IO.File]::AppendAllText("$base.status", "done`r`n")
}

try {
    $tool, $arguments = $args
    $arguments = @($arguments)
    & "Invoke-$tool" @arguments
} catch {
    $message = $utf8.GetBytes($_.Exception.GetBaseException().Message)
    [Console]::OpenStandardError().Write($message, 0, $message.Length)
    exit 1
}
exit 0
