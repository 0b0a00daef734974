"""Live reads of Kubernetes and AWS. The client libraries are imported only when a read starts."""

from idkit.sources.live.accounts import fitting_profiles
from idkit.sources.live.kubeconfig import contexts
from idkit.sources.live.source import LiveSource

__all__ = ["LiveSource", "contexts", "fitting_profiles"]
