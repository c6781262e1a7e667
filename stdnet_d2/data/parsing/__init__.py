"""What the readers of labels and of results share: text, rows, XML, JSON, shapes and paths."""
