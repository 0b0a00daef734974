"""ARNs, policies, conditions and evaluation with a trace. Knows nothing of Kubernetes."""
