"""Bare Debian systems, and the checks that `./x platforms` runs in them."""
