"""Tests in real notebook hosts, in Chromium."""
