"""The experiments of Johnson, El Hanchi and Maddison (2022), with the package's public API."""
