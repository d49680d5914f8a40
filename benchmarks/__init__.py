"""Quality and speed, measured through Engram's public interface. docs/benchmarks.md has the method."""
