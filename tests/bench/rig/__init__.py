"""Runs brokers and load generators on loopback, and reads what they cost. Linux only."""
