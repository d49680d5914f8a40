-- Terms arrive analysed and separated by spaces, so FTS5 must keep their punctuation. The rowid is the passage.
CREATE VIRTUAL TABLE memories_terms USING fts5(
    terms, detail = none, columnsize = 0, tokenize = "ascii tokenchars '-./:@''=_+#*&|<>~^%$'"
);
CREATE VIRTUAL TABLE turns_terms USING fts5(
    terms, detail = none, columnsize = 0, tokenize = "ascii tokenchars '-./:@''=_+#*&|<>~^%$'"
);
