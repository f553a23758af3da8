<#
.SYNOPSIS
Installs SnapContext for one user, on Windows. Run it again to update.
.PARAMETER From
Where the archives and SHA256SUMS are. Default: SNAPCONTEXT_RELEASE_URL.
.PARAMETER Source
The folder or git URL to build when no archive fits. Default: SNAPCONTEXT_SOURCE, or this checkout.
.PARAMETER Prefix
Holds bin. Default: SNAPCONTEXT_PREFIX, or Programs\SnapContext in the local application data.
.PARAMETER NoPath
Leaves the user's PATH alone.
#>
[CmdletBinding()]
param(
    [string]$From = $env:SNAPCONTEXT_RELEASE_URL,
    [string]$Source = $env:SNAPCONTEXT_SOURCE,
    [string]$Prefix = $env:SNAPCONTEXT_PREFIX,
    [switch]$NoPath
)

# One block, so that a download that is cut off does nothing, and `iex` leaves no setting behind.
& {
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'

    # A release fills these in.
    $DefaultRelease = ''
    $DefaultSource = ''

    $OnWindows = $env:OS -eq 'Windows_NT'
    # Windows on Arm runs the x64 build too.
    $Name = 'snapcontext-x86_64-pc-windows-msvc'

    function Get-Released([string]$File) {
        $to = Join-Path $Work $File
        if (([uri]$From).IsFile) {
            [IO.File]::Copy((Join-Path ([uri]$From).LocalPath $File), $to)
        } else {
            $response = Invoke-WebRequest -UseBasicParsing -TimeoutSec 600 -Uri "$From/$File"
            [IO.File]::WriteAllBytes($to, $response.RawContentStream.ToArray())
        }
        $to
    }

    function Test-Starts([string]$Binary) {
        try { $null = & $Binary --version; $LASTEXITCODE -eq 0 } catch { $false }
    }

    # Returns nothing where there is no archive to be had, and throws where one is damaged.
    function Get-Download {
        if (-not $From) { return Write-Host 'No release address is set.' }
        try {
            $sums = [IO.File]::ReadAllLines((Get-Released 'SHA256SUMS'))
        } catch {
            return Write-Host "No release was found at ${From}: $($_.Exception.Message)"
        }
        $line = $sums | Where-Object { ($_ -split '[\s*]+')[1] -eq "$Name.zip" } | Select-Object -First 1
        if (-not $line) { return Write-Host "The release has no $Name.zip." }
        Write-Host "Downloading $From/$Name.zip"
        try {
            $archive = Get-Released "$Name.zip"
        } catch {
            throw "The download failed, and nothing was changed. Try again. $($_.Exception.Message)"
        }
        if ((Get-FileHash -Algorithm SHA256 -LiteralPath $archive).Hash -ne ($line -split '\s')[0]) {
            throw "The checksum of $Name.zip is wrong, and nothing was changed. Try again."
        }
        Add-Type -AssemblyName System.IO.Compression.FileSystem
        [IO.Compression.ZipFile]::ExtractToDirectory($archive, $Work)
        $binary = Join-Path $Work "$Name/bin/snapcontext.exe"
        if (Test-Starts $binary) { $binary } else { Write-Host 'The released binary does not run here.' }
    }

    function Get-Build {
        if (-not $Source) { throw 'There is no source to build instead. Give -From URL or -Source FOLDER.' }
        if (-not (Get-Command cargo -ErrorAction SilentlyContinue)) {
            throw 'Building from source needs cargo. Install Rust 1.95 or later, and the C++ build tools.'
        }
        Write-Host "Building from $Source; this takes some minutes."
        $kind = if (Test-Path -LiteralPath $Source -PathType Container) { '--path' } else { '--git' }
        $root = Join-Path $Work 'built'
        cargo install --locked --root $root $kind $Source snapcontext | Out-Host
        $binary = Join-Path $root 'bin/snapcontext.exe'
        if ($LASTEXITCODE -ne 0 -or -not (Test-Starts $binary)) {
            throw 'The build failed, and nothing was changed. It needs Rust 1.95 or later.'
        }
        $binary
    }

    # A running program cannot be overwritten, but it can be moved aside.
    function Set-Program([string]$Binary, [string]$Path) {
        $staged, $aside = "$Path.new", "$Path.$([guid]::NewGuid()).old"
        [IO.File]::Copy($Binary, $staged, $true)
        try {
            if ([IO.File]::Exists($Path)) { [IO.File]::Move($Path, $aside) }
            [IO.File]::Move($staged, $Path)
        } finally {
            if (-not [IO.File]::Exists($Path) -and [IO.File]::Exists($aside)) { [IO.File]::Move($aside, $Path) }
            [IO.File]::Delete($staged)
        }
    }

    # Through the registry, which keeps entries such as %USERPROFILE% as they are written.
    function Add-ToUserPath([string]$Folder) {
        $key = [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment')
        $entries = @($key.GetValue('Path', '', 'DoNotExpandEnvironmentNames') -split ';' | Where-Object { $_ })
        if ($entries -notcontains $Folder) {
            $key.SetValue('Path', (@($Folder) + $entries -join ';'), 'ExpandString')
            # Any change made this way tells running programs to read the environment again.
            [Environment]::SetEnvironmentVariable('SNAPCONTEXT_INSTALLING', '1', 'User')
            [Environment]::SetEnvironmentVariable('SNAPCONTEXT_INSTALLING', [NullString]::Value, 'User')
            Write-Host "Added $Folder to your PATH."
        }
        if (($env:Path -split ';') -notcontains $Folder) { $env:Path += ";$Folder" }
    }

    if (-not $From) { $From = $DefaultRelease }
    $From = $From.TrimEnd('/')
    # The checksums come the same way as the archive, so the way itself must be safe.
    $address = $From -as [uri]
    if ($From -and -not ($address.Scheme -in 'https', 'file' -or ($address.Scheme -eq 'http' -and $address.IsLoopback))) {
        throw "$From is not a safe place to install from. Give an https:// or file:// address."
    }
    if (-not $Source) { $Source = $DefaultSource }
    if (-not $Source -and $PSScriptRoot -and (Test-Path -LiteralPath (Join-Path $PSScriptRoot 'Cargo.toml'))) {
        $Source = $PSScriptRoot
    }
    if (-not $Prefix) {
        if (-not $OnWindows) { throw 'This installer is for Windows. Use install.sh.' }
        $Prefix = Join-Path $env:LOCALAPPDATA 'Programs/SnapContext'
    }
    $Prefix = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Prefix)
    $Bin = [IO.Directory]::CreateDirectory((Join-Path $Prefix 'bin')).FullName
    $installed = Join-Path $Bin 'snapcontext.exe'
    $present = Get-Item -LiteralPath $installed -Force -ErrorAction SilentlyContinue
    $crates = Get-Content -LiteralPath (Join-Path $Prefix '.crates.toml') -Force -ErrorAction SilentlyContinue
    if ($present -and ($present.LinkType -eq 'SymbolicLink' -or $crates -like '"snapcontext *')) {
        throw "$installed belongs to pipx, uv or cargo. Update or uninstall it with that tool, or choose another -Prefix."
    }
    $Work = [IO.Directory]::CreateDirectory((Join-Path ([IO.Path]::GetTempPath()) ([guid]::NewGuid()))).FullName
    try {
        $binary = Get-Download
        if (-not $binary) { $binary = Get-Build }
        foreach ($command in 'snapcontext', 'snipara', 'snipara-mcp') {
            Set-Program $binary (Join-Path $Bin "$command.exe")
        }
    } finally {
        Remove-Item -LiteralPath $Work -Recurse -Force -ErrorAction SilentlyContinue
    }
    # One that is still running goes with the next update.
    foreach ($old in [IO.Directory]::GetFiles($Bin, 'sn*.exe.*.old')) {
        Remove-Item -LiteralPath $old -Force -ErrorAction SilentlyContinue
    }

    Write-Host "Installed $(& $installed --version) as $installed"
    if ($OnWindows -and -not $NoPath) { Add-ToUserPath $Bin }
    $first = Get-Command snapcontext, snapcontext.exe -CommandType Application -ErrorAction SilentlyContinue |
        Select-Object -First 1
    if (-not $first) {
        Write-Warning "$Bin is not on PATH."
    } elseif ($first.Source -ne $installed) {
        Write-Warning "Another snapcontext comes first on PATH: $($first.Source). Remove it."
    }
    Write-Host 'Next: snapcontext demo'
}
