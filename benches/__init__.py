"""What scripts/bench runs. docs/performance.md says what each figure means."""
