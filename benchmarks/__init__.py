"""Quality and speed, measured through Engram's public interface. docs/measurements.md has the method."""
