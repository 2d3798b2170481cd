"""The kernel solver: one decomposition loop, and the stages that finish what it cannot."""
