package confirm

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/kinds"
	"github.com/plait-run/plait/internal/tool/oauth"
)

// Describe tells a person what confirming the file would allow, and what has
// changed since previous, which may be nil. It reads no variable, starts
// nothing, hides credentials written in the file, and is safe for a terminal.
func Describe(file *agentfile.File, previous *Record) string {
	agent, sources := file.Agent, kinds.Sources(file.Agent)
	d := &description{uses: map[string][]string{}}
	fmt.Fprintf(&d.out, "Agent %s (%s)\n", quote(agent.Name), quote(cmp.Or(file.Path, file.Origin)))
	// The diff can be long, so it goes first and the summary stays by the prompt.
	if previous != nil {
		d.out.WriteString(describeChange(file, previous))
	}
	d.section("Starts these commands", d.commands(sources))
	d.section("Runs these hooks in the workspace", d.hooks(agent))
	d.section("Uses these local files, and must be confirmed again if one changes", scripts(file))
	d.section("Connects to", slices.Concat(d.servers(sources), d.providers(agent)))
	d.section("Reads these variables", d.variables())
	d.listed(sources)
	d.section("Approval", append([]string{approvalModes[cmp.Or(agent.Approval, plait.ApprovalAsk)]}, overrides(agent)...))
	if strings.Contains(d.out.String(), secret.Placeholder) {
		fmt.Fprintf(&d.out, "\n%s hides text that looks like a credential. Open the file to check it.\n", secret.Placeholder)
	}
	return text.Safe(d.out.String())
}

var approvalModes = map[plait.Approval]string{
	plait.ApprovalAsk:    "ask: a person approves each call that is not a read",
	plait.ApprovalAuto:   "auto: tools that write run without asking",
	plait.ApprovalDeny:   "deny: calls that are not reads are refused",
	plait.ApprovalAlways: "always: a person approves each call that is not a read, and no request can waive that",
}

type description struct {
	out  strings.Builder
	uses map[string][]string // where each variable's value goes
}

func (d *description) section(title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(&d.out, "\n%s:\n  %s\n", title, strings.Join(lines, "\n  "))
	}
}

func (d *description) reads(destination string, values ...string) {
	for _, value := range values {
		for _, name := range secret.Variables(value) {
			if !slices.Contains(d.uses[name], destination) {
				d.uses[name] = append(d.uses[name], destination)
			}
		}
	}
}

func (d *description) commands(sources []tool.Source) (lines []string) {
	for _, server := range sources {
		if server.Command == "" {
			continue
		}
		argv, destination := append([]string{server.Command}, server.Args...), "passed to server "+quote(server.Name)
		lines = append(lines, quote(server.Name)+": "+commandLine(argv))
		d.reads(destination, append(argv, server.Cwd)...)
		if server.Cwd != "" {
			lines = append(lines, "  in "+quote(server.Cwd))
		}
		for variable, value := range sorted(server.Env) {
			lines = append(lines, "  with "+quote(variable)+"="+quote(secret.Mask(variable, value)))
			d.reads(destination, value)
		}
	}
	return lines
}

func (d *description) hooks(agent plait.Agent) (lines []string) {
	for _, hook := range agentfile.Hooks(agent.Hooks) {
		lines = append(lines, hook.Event+": "+commandLine(hook.Argv))
	}
	return lines
}

func (d *description) servers(sources []tool.Source) (lines []string) {
	for _, server := range sources {
		address := quote(secret.Mask("", server.URL))
		if server.Elsewhere {
			address = "the addresses given in " + strings.Join(quoteAll(server.Files), ", ")
		} else if server.URL == "" {
			continue
		}
		lines = append(lines, "server "+quote(server.Name)+": "+address)
		d.reads("sent to "+address, server.URL)
		lines = append(lines, d.headers(address, server.Headers)...)
		if server.OAuth != nil {
			lines = append(lines, d.oauth(address, *server.OAuth)...)
		}
	}
	return lines
}

func (d *description) oauth(address string, settings plait.OAuth) []string {
	lines := []string{"  with OAuth, as the client itself"}
	if oauth.GrantOf(settings) == plait.GrantAuthorizationCode {
		lines[0] = "  with OAuth, as you, through any login that you have with these settings"
	}
	scopes := cmp.Or(strings.Join(quoteAll(settings.Scopes), ", "), "those that the server names")
	lines = append(lines, "    scopes: "+scopes)
	for _, setting := range [][2]string{{"client_id", settings.ClientID}, {"issuer", settings.Issuer}, {"redirect_uri", settings.RedirectURI}} {
		if setting[1] != "" {
			lines = append(lines, "    "+setting[0]+": "+quote(setting[1]))
		}
	}
	destination := "sent to the authorization server that " + address + " names"
	if settings.Issuer != "" {
		destination = "sent to " + quote(settings.Issuer)
	}
	if d.reads(destination, settings.ClientID); settings.ClientSecretEnv != "" {
		d.reads(destination, "${"+settings.ClientSecretEnv+"}")
	}
	return lines
}

func (d *description) headers(address string, headers map[string]string) (lines []string) {
	for header, value := range sorted(headers) {
		lines = append(lines, "  with "+quote(header)+": "+quote(secret.Mask(header, value)))
		d.reads("sent to "+address, value)
	}
	return lines
}

func (d *description) providers(agent plait.Agent) (lines []string) {
	for name, provider := range sorted(agent.Providers) {
		if !redirects(name, provider) {
			continue
		}
		address := "the usual address of " + quote(name)
		if provider.BaseURL != "" {
			address = quote(secret.Mask("", provider.BaseURL))
		}
		lines = append(lines, "provider "+quote(name)+": "+address+", which sees prompts and tool results")
		d.reads("sent to "+address, provider.BaseURL)
		lines = append(lines, d.headers(address, provider.Headers.All())...)
		keys := []string{provider.APIKeyEnv}
		if provider.APIKeyEnv == "" {
			keys = usualKeys(name) // which go even to a new address
		}
		for _, key := range keys {
			d.reads("sent to "+address, "${"+key+"}")
		}
	}
	return lines
}

func (d *description) variables() (lines []string) {
	for name, destinations := range sorted(d.uses) {
		lines = append(lines, name+": "+strings.Join(destinations, ", "))
	}
	return lines
}

func scripts(file *agentfile.File) (lines []string) {
	for _, script := range file.Scripts {
		lines = append(lines, fmt.Sprintf("%s (sha256 %.12s)", quote(script.Path), script.SHA256))
	}
	return lines
}

// listed gives each heading its sources: one to a line if they have details, else all on one.
func (d *description) listed(sources []tool.Source) {
	lines := map[string][]string{}
	for _, source := range sources {
		switch under := lines[source.Heading]; {
		case source.Heading == "":
		case source.Detail != nil:
			lines[source.Heading] = append(under, quote(source.Name)+" "+source.Detail(quote))
		case len(under) == 0:
			lines[source.Heading] = []string{quote(source.Name)}
		default:
			under[0] += ", " + quote(source.Name)
		}
	}
	for heading, under := range sorted(lines) {
		d.section(heading, under)
	}
}

func overrides(agent plait.Agent) (lines []string) {
	if review := agent.Controls.Review; review != nil && *review {
		lines = append(lines, "review: a person sees each call that is not a read before it is sent, whatever else is set here")
	}
	for pattern, settings := range sorted(agent.Tools) {
		var parts []string
		if settings.Effect == plait.EffectRead {
			parts = append(parts, "treated as a read, which by default runs without asking")
		} else if settings.Effect != "" {
			parts = append(parts, "effect "+string(settings.Effect))
		}
		if settings.Approval != "" {
			parts = append(parts, "approval "+string(settings.Approval))
		}
		if settings.AskIf != "" {
			parts = append(parts, "runs without asking unless "+quote(settings.AskIf))
		}
		for param, name := range sorted(settings.Bind) {
			parts = append(parts, "is sent context."+name+" as "+quote(param))
		}
		if settings.Undo != "" {
			parts = append(parts, "is undone, without asking, by "+quote(settings.Undo))
		}
		if settings.Network != nil && !*settings.Network {
			parts = append(parts, "treated as using no network")
		}
		if len(settings.AllowHosts) > 0 {
			parts = append(parts, "may reach the private hosts "+strings.Join(quoteAll(settings.AllowHosts), ", "))
		}
		if len(parts) > 0 {
			lines = append(lines, quote(pattern)+": "+strings.Join(parts, "; "))
		}
	}
	return lines
}

// commandLine never hides the program, whatever its name looks like.
func commandLine(argv []string) string {
	return strings.Join(quoteAll(append([]string{argv[0]}, secret.MaskArgs(argv[1:])...)), " ")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:./*?&${}\[\]~-]+$`)

// quote shows where a value starts and ends, and spells out every character
// that is invisible or could pass for another.
func quote(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return strconv.QuoteToASCII(s)
}

func quoteAll(values []string) []string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = quote(value)
	}
	return quoted
}

func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
