"""The search for the most net benefit: a linear relaxation, the two-layer machine, and proofs by SCIP."""
