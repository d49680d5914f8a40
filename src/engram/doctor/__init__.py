"""`engram doctor`: a list of small checks, which change nothing, and the fixes that `--fix` runs first."""
