import pytest


@pytest.fixture(
    params=[
        "anthropic:claude-haiku-4-5-20251001",
        "openai:gpt-5.5",
        "poolside:laguna-s-2.1",
        "openrouter:anthropic/claude-haiku-4.5",
    ],
    ids=lambda model: model.partition(":")[0],
)
def model(request):
    """One for each way of talking: Messages, Responses, and Chat Completions streamed and whole."""
    return request.param
