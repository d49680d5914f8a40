"""The session files of Claude Code, Codex and Gemini CLI, read as a stream."""

from engram.features.importing.transcripts.reading import transcript_format

__all__ = ["transcript_format"]
