"""The web page: `engram ui`, and /ui of `engram serve`."""
