"""`engram doctor`: a list of small checks, each of which reports findings and changes nothing."""
