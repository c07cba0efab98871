"""Renders hands that reach for, hold and release objects, with exact labels and masks."""
