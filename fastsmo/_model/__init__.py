"""Trained models, and prediction from them."""
