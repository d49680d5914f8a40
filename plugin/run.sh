#!/bin/sh
# Starts the installed `engram` for the plugin. Usage: run.sh hook|mcp

missing='The Engram plugin cannot find the engram command, so nothing is remembered. In a clone of Engram run `uv tool install .` or `pipx install .`, then restart Claude Code.'

# A client started from a desktop may not have the installers' folder on its PATH.
engram=$(PATH="$PATH:${UV_TOOL_BIN_DIR:-${PIPX_BIN_DIR:-$HOME/.local/bin}}" command -v engram)

# Where `engram setup` has registered the same, the plugin stands aside, or all would happen twice.
case $(cat "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json" 2>/dev/null) in
*'engram hook claude"'* | *"engram' hook claude\""* | *"engram.exe' hook claude\""*) is_set_up=yes ;;
*) is_set_up= ;;
esac

if [ "$1" = mcp ]; then
    [ -n "$engram" ] && exec "$engram" mcp ${is_set_up:+--no-tools}
    echo "$missing" >&2
    exit 1
fi

# The event is always read, or the client would write to a closed pipe.
if [ -n "$is_set_up" ]; then
    cat >/dev/null
elif [ -n "$engram" ]; then
    exec "$engram" hook claude
else
    case $(cat) in
    *'"hook_event_name":"SessionStart"'*) printf '{"systemMessage": "%s"}\n' "$missing" ;;
    esac
fi
