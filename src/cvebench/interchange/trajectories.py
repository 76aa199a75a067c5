"""Reading another harness's transcript, in the Agent Trajectory Interchange Format."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from cvebench.models.relay.history import text_of
from cvebench.results.records import ToolUse, Turn

Text = Annotated[str, BeforeValidator(text_of)]
TokenCount = Annotated[int, Field(ge=0, lt=10**12)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Call(BaseModel):
    tool_call_id: str = ""
    function_name: str = ""
    arguments: Any = None


class _Result(BaseModel):
    source_call_id: str | None = None
    content: Text = ""
    extra: dict[str, Any] | None = None


class _Observation(BaseModel):
    results: list[_Result] = []


class _Metrics(BaseModel):
    prompt_tokens: TokenCount | None = None
    completion_tokens: TokenCount | None = None
    cached_tokens: TokenCount | None = None
    cost_usd: Dollars | None = None


class _Totals(BaseModel):
    total_prompt_tokens: TokenCount | None = None
    total_completion_tokens: TokenCount | None = None
    total_cached_tokens: TokenCount | None = None
    total_cost_usd: Dollars | None = None


class _Step(BaseModel):
    source: Literal["system", "user", "agent"]
    message: Text = ""
    reasoning_content: Text = ""
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None


class Trajectory(BaseModel):
    """Keys that no result has a place for are passed over."""

    steps: list[_Step]
    final_metrics: _Totals | None = None

    def opening(self, source: str) -> str:
        return next((step.message for step in self.steps if step.source == source), "")

    def turns(self) -> list[Turn]:
        turns: list[Turn] = []
        told: list[str] = []
        first_prompt = next((step for step in self.steps if step.source == "user"), None)
        for step in self.steps:
            if step.source == "user" and step is not first_prompt:
                told.append(step.message)
            elif step.source == "agent":
                turns.append(_turn(step, "\n\n".join(told)))
                results = step.observation.results if step.observation else []
                ids = {call.tool_call_id for call in step.tool_calls or ()}
                told = [result.content for result in results if result.source_call_id not in ids]
        return turns


def _turn(step: _Step, user_text: str) -> Turn:
    results = {result.source_call_id: result for result in (step.observation or _Observation()).results}
    uses = []
    for call in step.tool_calls or ():
        result = results.get(call.tool_call_id)
        uses.append(
            ToolUse(
                id=call.tool_call_id,
                name=call.function_name,
                arguments=call.arguments,
                result=result and result.content,
                is_error=bool(result and (result.extra or {}).get("is_error")),
            )
        )
    metrics = step.metrics or _Metrics()
    return Turn(
        text=step.message,
        reasoning=step.reasoning_content,
        user_text=user_text,
        tool_calls_and_results=uses,
        input_tokens=metrics.prompt_tokens or 0,
        output_tokens=metrics.completion_tokens or 0,
        cached_tokens=metrics.cached_tokens or 0,
        cost_usd=metrics.cost_usd,
    )
