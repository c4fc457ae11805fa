"""Other ways to learn: first-order methods, perceptrons, online steps and likelihoods."""
