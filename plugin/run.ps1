# What `run.sh hook` does, for Windows without Git Bash.
# In hooks.json, each shell takes the other's half of the line for a comment. This file is read rather than run,
# because the execution policy may forbid scripts.

$missing = 'The Engram plugin cannot find the engram command, so nothing is remembered. In a clone of Engram run `uv tool install .` or `pipx install .`, then restart Claude Code.'

$installers = @($env:UV_TOOL_BIN_DIR, $env:PIPX_BIN_DIR, "$HOME/.local/bin") -ne $null
$env:PATH += [IO.Path]::PathSeparator + $installers[0]
$engram = Get-Command engram -CommandType Application -ErrorAction Ignore | Select-Object -First 1

$folder = @($env:CLAUDE_CONFIG_DIR, "$HOME/.claude") -ne $null
$settings = Get-Content -Raw -LiteralPath "$($folder[0])/settings.json" -ErrorAction Ignore

if ("$settings" -match "engram(\.exe)?'? hook claude`"") {
    $null = [Console]::In.ReadToEnd()
} elseif ($engram) {
    & $engram.Source hook claude
} elseif ([Console]::In.ReadToEnd().Contains('"hook_event_name":"SessionStart"')) {
    "{`"systemMessage`": `"$missing`"}"
}
exit 0
