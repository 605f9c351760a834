"""Gets runs to a file, the store or an OTLP endpoint, with nothing lost and nothing doubled."""
