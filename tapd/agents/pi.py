"""Pi, which reads no base-URL variable but lets an extension move a provider."""

from tapd.agents.model import Adapter, Invocation, Plan


class Pi(Adapter):
    def upstreams(self, call: Invocation) -> dict[str, str]:
        def configured(provider: str) -> list[str]:
            key = f"providers.{provider}.baseUrl"
            return [url for document in call.documents for url in document.texts(key)]

        return {
            base.name: [*configured(base.name), base.default][0] for base in call.agent.base_urls
        }

    def redirect(self, call: Invocation, plan: Plan) -> None:
        import json

        moves = "".join(
            f"pi.registerProvider({json.dumps(name)}, {json.dumps({'baseUrl': url})});"
            for name, url in plan.base_urls.items()
        )
        extension = plan.private_file("tapd.js", f"export default function (pi) {{ {moves} }}")
        end = call.start + len(call.arguments)  # a subcommand has to stay first
        plan.command[end:end] = ["--extension", extension]
