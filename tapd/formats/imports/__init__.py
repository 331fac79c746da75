"""Readers of traces and transcripts, one file for each format, and the way into the store."""
