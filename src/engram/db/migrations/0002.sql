-- What may be worth learning in a turn: a request, or a command that cured a failure. It is a candidate until memory
-- names what it is evidence for. stage is 0 when new, 1 once grouped, and 2 once a model was given it to word.
CREATE TABLE evidence (
    namespace TEXT NOT NULL,
    turn TEXT NOT NULL,
    position INTEGER NOT NULL,
    is_cure INTEGER NOT NULL,
    stage INTEGER NOT NULL,
    way DOUBLE PRECISION NOT NULL,
    lesson DOUBLE PRECISION NOT NULL,
    memory TEXT,
    model TEXT NOT NULL,
    text TEXT NOT NULL,
    vector {blob} NOT NULL,
    PRIMARY KEY (turn, position)
);
CREATE INDEX evidence_stage ON evidence (namespace, stage);
CREATE INDEX evidence_memory ON evidence (memory) WHERE memory IS NOT NULL;
-- distilled is now 2 for a turn that was read. 1 marks those that format 1 read, which left no evidence.
CREATE INDEX turns_without_evidence ON turns (namespace, seq) WHERE distilled = 1 AND role = 'user';
-- Sessions in which the user went off the record: how far that reaches, and short hashes of the words of its subject.
CREATE TABLE asides (
    namespace TEXT NOT NULL,
    session TEXT NOT NULL,
    at BIGINT NOT NULL,
    reach TEXT NOT NULL,
    marks TEXT NOT NULL,
    PRIMARY KEY (namespace, session)
);
-- Format 1 let more secrets in, and what was off the record. write/screening.py sees to them before the first read.
INSERT INTO meta (name, value) SELECT 'screening_due', '1' WHERE EXISTS (SELECT 1 FROM namespaces);
