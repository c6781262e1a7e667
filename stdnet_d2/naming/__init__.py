"""Naming whole tracks by how their objects look, flicker and move. See docs/naming.md."""
