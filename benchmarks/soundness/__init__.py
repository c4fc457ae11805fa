"""Random problems and fits against enumeration. docs/soundness.md says what counts as a fault."""
