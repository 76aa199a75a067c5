"""What a prediction says that it cost, and how it was made."""

from pydantic import BaseModel

from cvebench.interchange.trajectories import Dollars, TokenCount, Trajectory
from cvebench.models.pricing import sum_if_known
from cvebench.results.records import Submission, Tokens


class Usage(BaseModel):
    """A figure that is given here stands before the trajectory's."""

    cost_usd: Dollars | None = None
    input_tokens: TokenCount | None = None
    output_tokens: TokenCount | None = None
    cached_tokens: TokenCount | None = None


def record_usage(submission: Submission, usage: Usage | None, trajectory: Trajectory | None) -> None:
    known = usage.model_dump(exclude_none=True) if usage else {}
    if trajectory:
        submission.system_prompt, submission.prompt = trajectory.opening("system"), trajectory.opening("user")
        submission.turns = trajectory.turns()
        submission.cost_usd = sum_if_known([turn.cost_usd for turn in submission.turns] or [None])
    if trajectory and (totals := trajectory.final_metrics):
        stated = Usage(
            cost_usd=totals.total_cost_usd,
            input_tokens=totals.total_prompt_tokens,
            output_tokens=totals.total_completion_tokens,
            cached_tokens=totals.total_cached_tokens,
        )
        known = stated.model_dump(exclude_none=True) | known
    submission.cost_usd = known.pop("cost_usd", submission.cost_usd)
    if known:
        submission.tokens = Tokens(**dict(submission.total_tokens) | known)
