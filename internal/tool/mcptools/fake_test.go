package mcptools

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// received is a message as the fake server sees it.
type received struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Name      string          `json:"name"`
		Cursor    *string         `json:"cursor"`
		Arguments json.RawMessage `json:"arguments"`
		Meta      json.RawMessage `json:"_meta"`
		State     string          `json:"requestState"`
	} `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// reply puts the id last, as the TypeScript SDK does.
func (r *received) reply(member string) string {
	return `{` + member + `,"jsonrpc":"2.0","id":` + string(r.ID) + `}`
}

func (r *received) structured(value any) string {
	return r.reply(`"result":{"content":[],"structuredContent":` + string(jsonx.Must(value)) + `}`)
}

// args has the arguments of all the fake's tools.
type args struct {
	Text  string `json:"text,omitempty"`
	Count int    `json:"count,omitempty"`
	Twice bool   `json:"twice,omitempty"`
}

// stats is the result of the tool of that name.
type stats struct {
	PID int
	// Seen counts methods and tools.
	Seen map[string]int
}

// fake is an MCP server that misbehaves on request, over any transport.
type fake struct {
	mu       sync.Mutex
	seen     map[string]int
	frozen   atomic.Bool
	released chan struct{}
	release  func()
	answers  chan *received
}

func newFake() *fake {
	f := &fake{seen: map[string]int{}, released: make(chan struct{}), answers: make(chan *received, 1)}
	f.release = sync.OnceFunc(func() { close(f.released) })
	return f
}

func (f *fake) note(r *received) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen[r.Method]++
	f.seen[r.Params.Name]++
}

func (f *fake) count(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen[name]
}

func (f *fake) handle(r *received, emit func(string)) {
	switch {
	case r.Method == "":
		f.answers <- r
	case r.ID == nil:
	case r.Method == methodInitialize:
		f.frozen.Store(false)
		emit(r.reply(`"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"instructions":"Echo first.","serverInfo":{"name":"fake","version":"1"}}`))
	case f.frozen.Load():
		<-f.released
	case r.Method == methodListTools:
		emit(r.reply(`"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}`))
	case r.Method == methodCallTool:
		emit(f.call(r, emit))
	default:
		emit(r.reply(`"error":{"code":-32601,"message":"method not found"}`))
	}
}

func (f *fake) call(r *received, emit func(string)) string {
	var a args
	_ = json.Unmarshal(r.Params.Arguments, &a)
	switch r.Params.Name {
	case "echo":
		return r.structured(r.Params.Arguments)
	case "meta":
		return r.structured(r.Params.Meta)
	case "raw":
		return r.reply(a.Text)
	case "stages": // It takes Count more calls, each with the state that the last one gave.
		if len(r.Params.State) < a.Count {
			return r.reply(`"result":{"resultType":"input_required","requestState":"` + r.Params.State + `."}`)
		}
		return r.structured([]any{r.Params.State, r.Params.Meta})
	case "repeat":
		text := `"` + strings.Repeat(a.Text, a.Count) + `"`
		if a.Twice {
			return r.reply(`"result":{"content":[{"type":"text","text":` + text + `}],"structuredContent":` + text + `}`)
		}
		return r.reply(`"result":{"content":[{"type":"text","text":` + text + `}]}`)
	case "freeze": // Nothing more is answered, as by a server that takes one call at a time.
		f.frozen.Store(true)
		<-f.released
	case "block":
		<-f.released
	case "release":
		f.release()
	case "ask":
		emit(`{"jsonrpc":"2.0","method":"notifications/progress","params":{}}`)
		emit(`{"jsonrpc":"2.0","id":` + string(r.ID) + `,"method":"` + a.Text + `"}`)
		answer := <-f.answers
		return r.structured([]json.RawMessage{answer.Result, answer.Error})
	case "stats":
		f.mu.Lock()
		defer f.mu.Unlock()
		return r.structured(stats{os.Getpid(), f.seen})
	case "print":
		fmt.Print(a.Text)
	case "place":
		dir, _ := os.Getwd()
		return r.structured([]string{dir, os.Getenv(a.Text)})
	case "die":
		fmt.Fprintln(os.Stderr, "panic: out of cheese")
		os.Exit(7)
	default:
		return r.reply(`"error":{"code":-32602,"message":"unknown tool"}`)
	}
	return r.structured("done")
}

// serveStdio is the test binary's main when it is run as a server.
func serveStdio(role string) {
	switch role {
	case "crash":
		fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 5000)+"error: TOKEN is not set")
		os.Exit(2)
	case "silent":
		time.Sleep(time.Minute)
	case "launcher":
		holder := exec.Command(os.Args[0])
		holder.Env, holder.Stdout, holder.Stderr = []string{roleVariable + "=silent"}, os.Stdout, os.Stderr
		if err := holder.Start(); err != nil {
			panic(err)
		}
	case "noisy":
		fmt.Print("ready v1\n\n" + `{"level":"info","id":1,"error":"none"}` + "\r\n[1]\n")
		fmt.Fprintln(os.Stderr, "\x1b[31mwarming up")
	}
	f, lines := newFake(), bufio.NewReader(os.Stdin)
	for {
		line, err := lines.ReadBytes('\n')
		var r received
		if err != nil || json.Unmarshal(line, &r) != nil {
			return
		}
		f.note(&r)
		switch {
		case r.Method == methodDiscover && role == "exits on discover":
			os.Exit(1)
		case r.Method == methodDiscover && role == "ignores discover":
		case r.Params.Name == "stop reading":
			fmt.Println(r.structured("done"))
			time.Sleep(time.Minute)
		default:
			go f.handle(&r, func(message string) { fmt.Println(message) })
		}
	}
}
