"""Grid cases that ship with wam."""
