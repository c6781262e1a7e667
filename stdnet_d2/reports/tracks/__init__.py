"""Answers from tracks: what passed, when, where and how many."""
