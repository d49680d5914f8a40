"""The MCP server, whatever the transport: it lists the tools, runs them, and puts their questions to the user."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from anyio import to_thread
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from engram import __version__
from engram.api import Engram
from engram.core.errors import EngramError
from engram.core.kinds import Origin
from engram.mcp import wording
from engram.mcp.catalog import INSTRUCTIONS, TOOLS, Tool
from engram.mcp.tools import Reply, Tools

Request = ServerRequestContext[Any, Any]
MemoryFor = Callable[[Request], Awaitable[Engram]]
Result = types.CallToolResult | types.InputRequiredResult

_REFLECT = types.Prompt(name="reflect", description="Turn what you keep asking for into rules")
_FIRST_WITH_INPUT_REQUIRED = "2026-07-28"


def build_server(
    memory_for: MemoryFor,
    after_write: Callable[[Engram], object] | None = None,
    as_shown: Callable[[EngramError], EngramError] = lambda fault: fault,
    *,
    expects_project: bool = True,
) -> Server[Any]:
    """`memory_for` gives a request's memory, and keeps the duty of closing it.

    That memory's trust is the ceiling: the tools write as an agent, and use more only on the user's word.
    `as_shown` words an error for the client.
    """

    async def list_tools(_request: Request, _params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listed() for tool in TOOLS.values()])

    async def call_tool(request: Request, params: types.CallToolRequestParams) -> Result:
        if not (tool := TOOLS.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name!r}. Use one of: {', '.join(TOOLS)}.")
        try:
            memory = await memory_for(request)
            tools = await to_thread.run_sync(Tools, memory, expects_project)
            result = await _call(request, memory, tools, tool, params)
            if after_write and not tool.annotations.read_only_hint:
                await to_thread.run_sync(after_write, memory)
            return result
        except EngramError as error:
            return _text(wording.error(as_shown(error)), is_error=True)

    async def list_prompts(_request: Request, _params: types.PaginatedRequestParams | None) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_REFLECT])

    async def get_prompt(request: Request, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name != _REFLECT.name:
            raise MCPError(types.INVALID_PARAMS, f"There is no prompt {params.name!r}. Use {_REFLECT.name}.")
        try:
            text = await to_thread.run_sync((await memory_for(request)).reflect)
        except EngramError as error:
            raise MCPError(types.INTERNAL_ERROR, wording.error(as_shown(error))) from None
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=types.TextContent(text=text))])

    return Server(
        "engram",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )


async def _call(
    request: Request, memory: Engram, tools: Tools, tool: Tool, params: types.CallToolRequestParams
) -> Result:
    if params.input_responses:  # the call is being repeated with the user's answer; its work was done the first time
        item, response = next(iter(params.input_responses.items()))
        return await _settle(tools, item, response)
    arguments = tool.checked(params.arguments or {})
    reply: Reply = await to_thread.run_sync(lambda: getattr(tools, tool.name)(**arguments))
    if not reply.waiting:
        return _text(reply.text)
    if memory.caller.trust is not Origin.USER or not _shows_forms(request):
        return _unanswered(reply)
    question, schema = wording.question(reply.waiting), wording.form_for(reply.waiting)
    if request.protocol_version >= _FIRST_WITH_INPUT_REQUIRED:
        form = types.ElicitRequest(params=types.ElicitRequestFormParams(message=question, requested_schema=schema))
        return types.InputRequiredResult(input_requests={reply.waiting.id: form})
    try:
        response = await request.session.elicit_form(question, schema, request.request_id)
    except MCPError:
        return _unanswered(reply)
    return await _settle(tools, reply.waiting.id, response)


def _shows_forms(request: Request) -> bool:
    capabilities = request.session.client_capabilities
    offered = capabilities.elicitation if capabilities else None
    reachable = request.protocol_version >= _FIRST_WITH_INPUT_REQUIRED or request.session.can_send_request
    return reachable and offered is not None and (offered.form is not None or offered.url is None)


async def _settle(tools: Tools, item: str, response: object) -> types.CallToolResult:
    """Clients that run unattended decline forms by themselves, so only a filled-in one is the user's answer."""
    filled = response.content if isinstance(response, types.ElicitResult) and response.action == "accept" else None
    if answer := wording.answer_in(filled or {}):
        return _text(await to_thread.run_sync(tools.settle, item, *answer))
    return _unanswered(replace(await to_thread.run_sync(tools.review, item), text="The user did not answer."))


def _unanswered(reply: Reply) -> types.CallToolResult:
    assert reply.waiting
    return _text(f"{reply.text}\n{wording.still_waiting(reply.waiting)}".strip())


def _text(text: str, *, is_error: bool = False) -> types.CallToolResult:
    """Text alone: given a structured part too, some clients show the model only that, and others only the text."""
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
