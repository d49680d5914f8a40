"""From a query to ranked memories and turns, and the index that they are found in."""
