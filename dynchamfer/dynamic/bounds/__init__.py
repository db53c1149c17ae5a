"""U(a), a bound on each nearest distance that always holds. Its sum needs no pass over the set."""
