"""Attempts that are processes: spawning, watching and ending them."""
