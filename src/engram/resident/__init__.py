"""The process that keeps one store and its model open for hooks and MCP servers."""
