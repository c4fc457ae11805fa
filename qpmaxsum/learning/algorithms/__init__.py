"""Other ways to solve the QP of Problem 4, one to a file, all under the same certificate."""
