"""What each site would gain from money, in present values, under stated assumptions."""
