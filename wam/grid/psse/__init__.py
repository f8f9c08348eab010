"""PSS/E's raw and dyr files, read into records."""
