"""How a new statement relates to a stored one. Text in, verdict out: nothing here touches the store."""
