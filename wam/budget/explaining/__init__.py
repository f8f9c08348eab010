"""Why a plan is as it is: each site's reason, how firm each pick is, and the plans to set beside it."""

from wam.budget.explaining.whole import Effort, explain

__all__ = ["Effort", "explain"]
