"""Datasets: formats, frames, training samples and generated clips."""
