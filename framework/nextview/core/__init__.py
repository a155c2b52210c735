"""The values that pass between stages, the belief over them, and the contracts that plugins meet."""
