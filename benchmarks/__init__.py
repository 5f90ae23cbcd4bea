"""Each row runs fourstate beside its peers, in turns, and checks that the work was done."""
