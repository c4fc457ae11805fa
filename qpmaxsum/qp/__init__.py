"""The one QP [26], which knows no graphs: rows, regularisers, the driver, and its masters."""
