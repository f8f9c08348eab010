"""The default predictor: a linear model, plus recurrent networks that learn what it cannot."""
