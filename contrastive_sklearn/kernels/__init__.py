"""Feature maps φ, in whose span the estimators look for eigenfunctions. All are private."""
