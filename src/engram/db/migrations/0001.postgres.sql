CREATE EXTENSION IF NOT EXISTS vector;

CREATE TABLE engram_format (version INTEGER NOT NULL);
INSERT INTO engram_format VALUES (0);

-- Terms arrive analysed, so they go in an array: a tsvector's parser would cut them up again.
-- Every search reads the whole of the index's pending list, so that is kept short (in kB).
CREATE TABLE memories_terms (passage {key}, namespace TEXT NOT NULL, terms text[] COLLATE "C" NOT NULL);
CREATE INDEX memories_terms_gin ON memories_terms USING gin (terms) WITH (gin_pending_list_limit = 128);
CREATE TABLE turns_terms (passage {key}, namespace TEXT NOT NULL, terms text[] COLLATE "C" NOT NULL);
CREATE INDEX turns_terms_gin ON turns_terms USING gin (terms) WITH (gin_pending_list_limit = 128);

CREATE FUNCTION sketch_bits(sketch bytea) RETURNS varbit LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ('x' || encode(sketch, 'hex'))::varbit;

-- An HNSW index holds vectors of one size, so each usual size of model has its own.
CREATE INDEX memories_hnsw_384 ON memories_passages
    USING hnsw ((sketch_bits(sketch)::bit(384)) bit_hamming_ops) WHERE length(sketch) = 48;
CREATE INDEX memories_hnsw_768 ON memories_passages
    USING hnsw ((sketch_bits(sketch)::bit(768)) bit_hamming_ops) WHERE length(sketch) = 96;
CREATE INDEX memories_hnsw_1024 ON memories_passages
    USING hnsw ((sketch_bits(sketch)::bit(1024)) bit_hamming_ops) WHERE length(sketch) = 128;
CREATE INDEX turns_hnsw_384 ON turns_passages
    USING hnsw ((sketch_bits(sketch)::bit(384)) bit_hamming_ops) WHERE length(sketch) = 48;
CREATE INDEX turns_hnsw_768 ON turns_passages
    USING hnsw ((sketch_bits(sketch)::bit(768)) bit_hamming_ops) WHERE length(sketch) = 96;
CREATE INDEX turns_hnsw_1024 ON turns_passages
    USING hnsw ((sketch_bits(sketch)::bit(1024)) bit_hamming_ops) WHERE length(sketch) = 128;
