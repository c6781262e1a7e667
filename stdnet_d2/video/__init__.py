"""Frames in, from files, folders and live sources; video out; the camera's motion."""
