"""What is read from text: words, dates, entities, secrets, vectors and verdicts. Nothing here touches the store."""
