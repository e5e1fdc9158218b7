package agentfile

import (
	"fmt"

	"github.com/plait-run/plait/internal/model/provider"
)

// defaultAgent has no tool that reads local data, so it has none to leak.
const defaultAgent = `description: Answers questions with a calculator, a model, the web and you.
builtin: [calculator, llm, fetch, ask_user]
`

const starter = `# Check it:  plait check %[1]s
# Run it:    plait run -a %[1]s "your question"

description: Answers questions.
instructions: |
  Be brief, and say where each figure came from.

# With no model here, Plait uses --model, PLAIT_MODEL or the provider whose key is set.
# model: %[2]s

# Also built in: read_file, list_files, write_file, edit_file, delete_file, shell.
builtin: [calculator, llm, fetch, ask_user]

# Paste the block that you use in other MCP clients, then run: plait confirm %[1]s
# mcpServers:
#   files:
#     command: npx
#     args: [-y, "@modelcontextprotocol/server-filesystem", .]
#   docs:
#     url: https://docs.example.com/mcp
#     headers: {Authorization: "Bearer ${DOCS_KEY}"}

# Before a tool that is not a read is called: ask, auto or deny.
# approval: ask

# Settings by tool name or glob.
# tools:
#   "search_*": {effect: read, timeout: 30s}

# Limits of a run.
# controls: {max_tasks: 1000, max_replans: 15, concurrency: 32, max_tokens: 2000000}
`

// Starter is a commented agent file to begin from. name must pass [ValidName].
func Starter(name string) []byte { return fmt.Appendf(nil, starter, name, provider.ExampleModel()) }
