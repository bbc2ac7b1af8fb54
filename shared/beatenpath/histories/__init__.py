"""Conversion of photos and GPS fixes to visits and trips."""
