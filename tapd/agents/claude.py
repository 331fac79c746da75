"""Claude Code and its kin, whose settings' `env` outranks the environment they are started in."""

from pathlib import Path

from tapd.agents.hosts import endpoint
from tapd.agents.model import Adapter, Invocation, Plan
from tapd.agents.settings import Document, SettingsFile

# The host that CodeBuddy's user signed in to; the name is a hash of its key in that cache.
CODEBUDDY_LOGIN = SettingsFile(
    "{CODEBUDDY_CONFIG_DIR:~/.codebuddy}/local_storage/entry_933d5543e80177622c17a73869c0fad7.info",
    urls=("",),
)

_GIVEN = SettingsFile("--settings", environment="env")
_STATE = SettingsFile("{CLAUDE_CONFIG_DIR:~}/.claude.json")
_SIGNED_HOSTS = ("bedrock-runtime", "bedrock-mantle")


class SettingsEnv(Adapter):
    """Only `--settings` outranks the settings files, and only the last `--settings` counts."""

    def documents(self, call: Invocation) -> list[Document]:
        return [*_given(call), *super().documents(call)]

    def variables(self, call: Invocation) -> dict[str, str]:
        return dict(call.environment) | self._from_settings(call)

    def exported(self, call: Invocation) -> dict[str, str]:
        return call.variables

    def applies(self, call: Invocation, document: Document) -> bool:
        return True

    def finish(self, call: Invocation, plan: Plan) -> None:
        outranked = self._from_settings(call).keys() & plan.variables.keys()
        given = _given(call)
        settings = given[0].content if given else {}
        if not outranked or not isinstance(settings, dict):
            return  # settings that cannot be read are left for the agent to complain of
        import json

        theirs = given[0].variables() if given else {}
        merged = settings | {"env": theirs | {name: plan.variables[name] for name in outranked}}
        # A file, because the user's settings may hold keys and anyone can read a command line.
        path = plan.private_file("settings.json", json.dumps(merged))
        places = [place for place, _ in call.options("--settings")]
        plan.command[places[-1] if places else slice(call.start, call.start)] = ["--settings", path]

    def _from_settings(self, call: Invocation) -> dict[str, str]:
        variables: dict[str, str] = {}
        for document in reversed(call.documents):
            if (found := document.variables()) and self.applies(call, document):
                variables |= found
        return variables


class Claude(SettingsEnv):
    def applies(self, call: Invocation, document: Document) -> bool:
        """Whether Claude Code will load this file at once, without asking the user.

        Heeding a project that the user has not trusted would let it choose where their key goes.
        """
        if document.file is _GIVEN or document.file.bypasses:
            return document.file is _GIVEN
        in_project = document.file.in_project
        source = "local" if "local" in document.file.path else "project" if in_project else "user"
        if any(source not in chosen for _, chosen in call.options("--setting-sources")):
            return False
        return not in_project or (Path(document.origin).parents[1] == call.folder and _trusts(call))

    def upstreams(self, call: Invocation) -> dict[str, str]:
        # A Bedrock signature covers the host, so those calls cannot be given another.
        return {
            name: url
            for name, url in super().upstreams(call).items()
            if not any(signed in url for signed in _SIGNED_HOSTS)
        }

    def redirect(self, call: Invocation, plan: Plan) -> None:
        super().redirect(call, plan)
        if endpoint(plan.targets.get("", "")) == "api.anthropic.com:443":
            # With another base URL, Claude Code gives up tool search and its longest context.
            for name, value in (
                ("ENABLE_TOOL_SEARCH", "true"),
                ("_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL", "1"),
            ):
                if name not in call.variables:
                    plan.variables[name] = value


class CodeBuddy(SettingsEnv):
    def upstreams(self, call: Invocation) -> dict[str, str]:
        [base] = call.agent.base_urls
        logins = [found for found in call.documents if found.file is CODEBUDDY_LOGIN]
        hosts = [f"{url.rstrip('/')}/v2" for login in logins for url in login.texts("")]
        return {base.name: call.variables.get(base.name) or [*hosts, base.default][0]}


def _given(call: Invocation) -> list[Document]:
    return [
        _GIVEN.parse("--settings", value)
        if value.lstrip().startswith("{")
        else _GIVEN.load(call.path(value))
        for _, value in list(call.options("--settings"))[-1:]
    ]


def _trusts(call: Invocation) -> bool:
    if {"-p", "--print", "--input-format"} & set(call.arguments):
        return True  # it asks no questions without its terminal interface
    folders = [str(folder) for folder in (call.folder, *call.folder.parents)]
    return any(
        isinstance(project := projects.get(folder), dict) and project.get("hasTrustDialogAccepted")
        for state in _STATE.read(call.environment, call.folder)
        for projects in state.find("projects")
        if isinstance(projects, dict)
        for folder in folders
    )
