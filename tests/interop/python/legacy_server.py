"""A server on `mcp` 1.6.0, which stops serving at any request that it does not know."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("legacy", log_level="ERROR")


def shout(text: str) -> str:
    """Repeat the text in capitals."""
    return text.upper()


if __name__ == "__main__":
    server.add_tool(shout)
    server.run()
