"""Reviews a definition when it is saved or checked. A fault prevents the save; a warning does not."""

from hookline.features.review.faults import accept_job, check_template_path
from hookline.features.review.warnings import agent_warnings, template_warnings, warnings_for

__all__ = ["accept_job", "agent_warnings", "check_template_path", "template_warnings", "warnings_for"]
