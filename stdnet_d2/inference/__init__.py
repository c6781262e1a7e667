"""The one pipeline: source, inputs, detector, linker, sink."""
