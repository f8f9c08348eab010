"""The two kinds of plan: the most net benefit, and the paper's trade of return against variance."""
