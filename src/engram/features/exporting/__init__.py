"""The lossless export, and memories as Markdown for agents without Engram."""
