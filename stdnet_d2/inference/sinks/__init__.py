"""Where results go: the output folder, result files, rendered video and live recordings."""
