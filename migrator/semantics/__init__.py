"""What conversion code computes: formats, a typed form, its evaluator, step tables and verdicts."""
