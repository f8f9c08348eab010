"""Study files that ship with wam."""
