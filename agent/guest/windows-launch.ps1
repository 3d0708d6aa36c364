# Runs a job's script, which PowerShell would otherwise let end well after most kinds of failure.
# The arguments are in variables, since a command line would be read by cmd and then by PowerShell.
$farmScript = $args[0]
$farmArguments = @(for ($farmIndex = 1; $farmIndex -le [int]$args[1]; $farmIndex++) {
    [string][Environment]::GetEnvironmentVariable("FARM_ARG_$farmIndex")
})
$global:ErrorActionPreference = 'Stop'
$global:ProgressPreference = 'SilentlyContinue'
$global:OutputEncoding = New-Object Text.UTF8Encoding $false
$global:LASTEXITCODE = 0

try {
    # The loop catches a stray `break`. Without Out-Default, `exit` would drop a table.
    do { & $farmScript @farmArguments | Out-Default } while ($false)
} catch {
    [Console]::Error.WriteLine("$_`r`n$($_.InvocationInfo.PositionMessage)")
    exit 1
}
exit $global:LASTEXITCODE
