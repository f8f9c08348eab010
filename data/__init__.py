"""Input tables that ship with wam."""
