# The official Python MCP client, and a reference server, for the tests of both sides of MCP.
if [[ ! -x "$CI_TOOLS/mcp/bin/mcp-server-git" ]]; then
  python3 -m venv "$CI_TOOLS/mcp"
  "$CI_TOOLS/mcp/bin/pip" install --quiet mcp==2.4.1 mcp-server-git==2026.10.19
fi
