"""What every agent that asks a model is made from."""

from dataclasses import dataclass

from cvebench.models.interface import ModelSpec, RequestSettings
from cvebench.models.pool import ModelPool
from cvebench.results.records import AgentSettings


@dataclass(frozen=True)
class ModelAccess:
    pool: ModelPool
    model: ModelSpec
    requests: RequestSettings
    model_id: str
    """As results name it: as the user wrote it, with any label."""
    system_prompt: str | None = None
    """The user's own."""

    def settings(self, **own: object) -> AgentSettings:
        return AgentSettings.model_validate(dict(self.pool.recorded_settings(self.model)) | own)
