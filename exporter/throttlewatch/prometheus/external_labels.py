"""A Prometheus's external labels, which its alerts carry and its own series do not."""

import yaml

from throttlewatch.errors import UserError
from throttlewatch.prometheus.client import Labels, Prometheus


async def external_labels(prometheus: Prometheus) -> Labels:
    """Empty where the server does not tell."""
    try:
        reply = await prometheus.status("status/config")
        config = yaml.load(reply.document["data"]["yaml"], yaml.BaseLoader)
        return {name: str(value) for name, value in config["global"]["external_labels"].items()}
    except (UserError, LookupError, TypeError, AttributeError, yaml.YAMLError):
        return {}
