package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/testsuite"
)

func (a *app) replayCommand() *cobra.Command {
	var options testsuite.ReplayOptions
	command := &cobra.Command{
		Use: "replay FILE", Short: "Run a recording again, with no key, network or side effect",
		Long: `Run the real workflow from a recording that plait freeze made, one task at a time.
The replay fails as soon as a prompt or a tool call is not the recorded one.

With --model and --expect writes, it passes if the model makes the recorded writes
and no others, whatever it reads or says.`,
		Example: `  plait replay refund.json
  plait replay refund.json -a support                  # is today's agent file still the same agent?
  plait replay refund.json --model ollama/qwen3        # a live model on the recorded tools
  plait replay refund.json -a support --model ollama/qwen3 --expect writes`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			frozen, err := recording.ReadFile(args[0])
			if err != nil {
				return err
			}
			if options.Dir, options.Trust = a.dir, a.trust; options.Model != "" {
				options.Log = zap.New(backend.Console(spokenLog{a}), zap.IncreaseLevel(zap.WarnLevel))
			}
			result, err := testsuite.Replay(command.Context(), frozen, options)
			if err != nil {
				return err
			}
			for _, warning := range result.Warnings {
				a.sayf("warning: %s", text.Safe(warning))
			}
			if options.Expect != "" && result.Status == plait.StatusOK {
				a.sayf("The replay made the recorded writes and no others. Nothing was sent.")
			}
			err = a.conclude(result)
			if options.Model != "" && result.FailureCode == plait.CodeToolReplayMiss {
				a.sayf("With --expect writes, a model may read what it likes and is judged by its writes.")
			}
			return err
		},
	}
	command.Flags().StringVarP(&options.Agent, "agent", "a", "", "test today's file of this agent in place of the recorded agent")
	command.Flags().StringVar(&options.Model, "model", "", "provider/model to call in place of the recorded replies")
	command.Flags().StringVar((*string)(&options.Expect), "expect", "", "`writes`: pass only if --model makes the recorded writes and no others")
	command.Flags().StringArrayVar(&options.Ignore, "ignore", nil, "a `TOOL.ARGUMENT` that --expect does not compare; may be repeated")
	_ = command.RegisterFlagCompletionFunc("expect", cobra.FixedCompletions([]string{"writes"}, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("agent", a.completeAgents) // the flag exists
	return command
}

// spokenLog words each line of a JSON log as a warning, since a replay has no log file.
type spokenLog struct{ *app }

func (l spokenLog) Write(line []byte) (int, error) {
	var entry struct{ Step, Msg, Envelope, Summary, Error string }
	err := json.Unmarshal(line, &entry)
	l.sayf("warning: %s", text.Line(outline.Join(": ", entry.Step, entry.Msg, cmp.Or(entry.Envelope, entry.Summary, entry.Error)), 1000))
	return len(line), err
}

func (a *app) frozenCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use: "frozen --recording FILE", Short: "Replay for an experiment harness: one JSON line in, one out",
		Long: `Read one JSON line from standard input, replay the recording under its request,
and write the result without timings as one line of canonical JSON. The same input
gives the same bytes. The exit code is 0 if the status is ok, and otherwise 2.

The line is an object of at most 8 MiB with these fields:
  protocol_version   "` + recording.ProtocolVersion + `"
  recording_sha256   the SHA-256 of the recording's file
  request            the request to run, usually the recording's own
  request_id         the SHA-256 of the other three as canonical JSON`,
		Example: "  plait frozen --recording refund.json < request.jsonl", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if path == "" {
				return usagef("name the recording with --recording FILE")
			}
			id, result, err := replayLine(command.Context(), a.stdin, path)
			if err != nil {
				result = protocol.Rejected(id, spec.Coded(err, plait.CodeInternalError))
			}
			result.RequestID = id
			line, err := recording.ReplyLine(result)
			if err == nil {
				_, err = fmt.Fprintf(a.stdout, "%s\n", line)
			}
			if err != nil || result.Status != plait.StatusOK {
				return &exitError{exitUsage, err}
			}
			return nil
		},
	}
	command.Flags().StringVar(&path, "recording", "", "file that plait freeze wrote")
	return command
}

// replayLine serves the frozen protocol's one request. id is the line's, if it has one.
func replayLine(ctx context.Context, input io.Reader, path string) (id string, result plait.Result, err error) {
	line, err := recording.ReadLine(input)
	if err != nil {
		return line.RequestID, result, err
	}
	frozen, err := recording.ReadFile(path)
	if err != nil {
		return line.RequestID, result, err
	}
	request, err := line.RequestFor(frozen)
	if err == nil {
		result, err = testsuite.Replay(ctx, frozen, testsuite.ReplayOptions{Request: &request})
	}
	return line.RequestID, result, err
}
