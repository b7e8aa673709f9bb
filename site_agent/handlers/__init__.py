"""One handler for each kind of request in messages.proto. It both answers, and declares the columns for the audit."""

from site_agent.handlers import linear, opening, prediction, ranking
from site_agent.handlers.handler import Handler

HANDLERS: dict[str, Handler] = {
    each.kind: each
    for module in (opening, ranking, linear, prediction)
    for each in vars(module).values()
    if isinstance(each, Handler)
}
