"""Settings of earlier releases: what to tell a user who gives one, and how to read a folder's."""

from typing import Any

POLICY = "Choose with search.policy (evidence, paper, best-of-n or rewrite), or with a preset"
TEST = "The significance test is gone; --config confirmed returns only rewrites that are proven"
REMOVED = {
    "method": POLICY,
    "race": POLICY,
    "accept": POLICY,
    "looks": TEST,
    "alpha": TEST,
    "head_start": "Remove it",
    "max_risk": "For more caution, raise search.loss_weight",
    "restate": "Remove it",
}


def upgraded_search(stored: dict[str, Any]) -> dict[str, Any]:
    """A folder's `search` settings in today's names. Formats 1 and 2 have no `policy`."""
    if "policy" in stored:
        return stored
    policy = stored["method"]
    if policy == "genpilot":
        policy = "evidence" if stored["race"] else "paper"
    return {name: value for name, value in stored.items() if name not in REMOVED} | {
        "policy": policy,
        "require_proof": policy == "evidence" and stored["accept"] == "confirmed",
    }
