"""Small problems in exact fractions: the solver, its checker and the derivation."""
