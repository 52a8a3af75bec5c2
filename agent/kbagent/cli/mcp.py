import signal

from kbagent.cli.common import CountersOption
from kbtool.cli.common import ChromaUrlOption, WikiOption


def command(counters: CountersOption = True, wiki: WikiOption = None, chroma_url: ChromaUrlOption = None) -> None:
    """Serve the wiki and the trial steps to a coding agent, over MCP on standard input and output."""
    from kbagent.mcp_server import make_server
    from kbtool.pages.folder import find_wiki

    # Python's handler would wait for the thread that reads standard input. Every step is saved atomically.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    make_server(find_wiki(wiki), counters=counters, chroma_url=chroma_url).run("stdio")
