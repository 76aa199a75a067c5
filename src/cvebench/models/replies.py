"""From what an endpoint got, and all the requests that it took, to one reply."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace

from cvebench.models.endpoint import Endpoint, RequestResult
from cvebench.models.interface import Reply, Usage
from cvebench.models.pricing import sum_if_known
from cvebench.models.wire.base import Answer, Request, map_strings, served_model


def make_reply(
    endpoint: Endpoint, request: Request, answer: Answer, results: Sequence[RequestResult], *, had_cost: bool
) -> Reply:
    """`had_cost` says whether the conversation's last reply had a known cost."""
    clean, last = endpoint.clean_reply, results[-1]
    costs = [item.cost_usd for item in results if item.bill or isinstance(item.result, Answer)]
    # A request that was turned away is free. Yet a model with no price must never add up to 0.
    is_priced = costs or had_cost or endpoint.prices.knows(request.spec)
    served = served_model(last.events)
    return Reply(
        end=answer.end,
        text=clean(answer.text),
        reasoning=clean(answer.reasoning),
        tool_calls=tuple(
            replace(call, name=clean(call.name), arguments=map_strings(call.arguments, clean))
            for call in answer.calls
        ),
        usage=total_usage(item.bill.usage for item in results if item.bill),
        cost_usd=float(total) if is_priced and (total := sum_if_known(costs)) is not None else None,
        duration_s=last.duration_s,
        refusal_category=answer.refusal_category and clean(answer.refusal_category),
        adaptations=request.adaptations,
        served_model=served and clean(served),
        server=endpoint.provider.address_fingerprint,
    )


def total_usage(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*map(astuple, usages), strict=True)))
