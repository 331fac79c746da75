"""OpenClaw, which takes base URLs from its settings alone, and so is given a copy of them."""

from tapd.agents.model import Adapter, BaseUrl, Invocation, Plan
from tapd.agents.settings import Document
from tapd.errors import TapdError


class OpenClaw(Adapter):
    def upstreams(self, call: Invocation) -> dict[str, str]:
        """Only the chosen model's provider, since an entry for another would switch that on."""
        models = [model for _, model in call.options("--model")]
        models += _texts(call, "agents.defaults.model", "agents.defaults.model.primary")
        provider = models[0].partition("/")[0] if models else call.agent.base_urls[0].name
        urls = [*map(call.expand, _texts(call, f"models.providers.{provider}.baseUrl"))]
        urls += [base.default for base in call.agent.base_urls if base.name == provider]
        return {provider: urls[0]} if urls else {}

    def targeted(self, call: Invocation) -> list[BaseUrl]:
        return [BaseUrl(*pair) for pair in self.upstreams(call).items()]

    def redirect(self, call: Invocation, plan: Plan) -> None:
        import json

        text = json.dumps(found.content if (found := _settings(call)) else {})
        try:
            if '"$include"' in text:  # which a copy could not find
                raise ValueError
            settings = json.loads(text)
            providers = settings.setdefault("models", {}).setdefault("providers", {})
            for name, url in plan.base_urls.items():
                providers[name] = {"models": []} | providers.get(name, {}) | {"baseUrl": url}
        except (ValueError, AttributeError, TypeError):
            raise TapdError("cannot copy openclaw's settings: use forward mode") from None
        copy = plan.private_file("openclaw.json", json.dumps(settings))
        plan.variables["OPENCLAW_CONFIG_PATH"] = copy


def _settings(call: Invocation) -> Document | None:
    return next((document for document in call.documents if document.file.urls), None)


def _texts(call: Invocation, *keys: str) -> list[str]:
    return found.texts(*keys) if (found := _settings(call)) else []
