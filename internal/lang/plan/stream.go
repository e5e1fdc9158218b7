package plan

import (
	"strings"

	"github.com/plait-run/plait"
)

// Stream reads a planner's reply as it arrives. The same text gives the same
// plan however it is cut, in time linear in its length.
type Stream struct {
	env          Env
	inputAmounts map[int]bool

	partial []byte          // the line that is still arriving
	lines   strings.Builder // the whole lines so far, as valid UTF-8 with \n endings
	at, eol int             // how far they are read, and where that line ends

	head     head
	step     *lexer // set while a step is open
	thinking bool
	draft    *draft

	delivered int // steps of this draft that Write has returned
	restart   bool
	held      bool // no more are returned
}

// Progress is what one chunk added.
type Progress struct {
	// Restart means that the steps so far were reasoning, and are void.
	Restart bool
	Steps   []Step
}

// NewStream starts reading a reply.
func NewStream(env Env) *Stream {
	s := &Stream{env: env, inputAmounts: dollarNumbers(env.Input)}
	s.draft = newDraft(env, s.inputAmounts)
	return s
}

// Write takes the next chunk and returns the steps whose lines it ends. No step
// follows a defect or the join, but only Close makes either final.
func (s *Stream) Write(chunk string) Progress {
	for {
		line, rest, whole := strings.Cut(chunk, "\n")
		s.partial = append(s.partial, line...)
		if !whole {
			break
		}
		s.endLine()
		chunk = rest
	}
	if s.held {
		return Progress{}
	}
	progress := Progress{Restart: s.restart, Steps: append([]Step(nil), s.draft.steps[s.delivered:]...)}
	s.restart, s.delivered = false, len(s.draft.steps)
	return progress
}

// Close says that the reply ended cleanly. The plan holds every step: first
// those that Write returned, unless [Stream.Restarted] then says otherwise.
func (s *Stream) Close() (Plan, *Defect) {
	if len(s.partial) > 0 {
		s.endLine()
	}
	for s.step != nil {
		s.endStep()
		s.read()
	}
	plan, found := s.draft.close(s.thinking)
	if len(found) == 0 {
		return plan, nil
	}
	if steps := stepsFromJSON(s.lines.String(), s.draft.floor+1); steps != "" && !s.env.Fixed {
		if plan, defect := Parse(steps, s.env); defect == nil {
			return plan, nil
		}
	}
	code := plait.CodePlanInvalid
	if found[0].reason == tooManyTasks {
		code = plait.CodeTaskLimitExceeded
	}
	return Plan{}, newDefect(code, s.lines.String(), found...)
}

// Restarted is [Progress.Restart] for Close, which reads a last line that has no end.
func (s *Stream) Restarted() bool { return s.restart }

func (s *Stream) endLine() {
	s.lines.WriteString(strings.ToValidUTF8(strings.TrimSuffix(string(s.partial), "\r"), "\uFFFD"))
	s.lines.WriteByte('\n')
	s.partial = s.partial[:0]
	s.read()
}

// read goes on to the end of the whole lines. It shows the rest of the package
// one line at a time, so that nothing can depend on what has arrived beyond it.
func (s *Stream) read() {
	for src := s.lines.String(); s.at < len(src); {
		if s.at >= s.eol {
			s.eol = s.at + strings.IndexByte(src[s.at:], '\n') + 1
		}
		if s.step != nil {
			s.continueStep(src[:s.eol])
		} else {
			s.readText(src[:s.eol])
		}
	}
}

// readText reads up to the next tag or the end of the line, unless a step starts.
func (s *Stream) readText(src string) {
	start, end, tag := nextTag(src, s.at)
	text := src[s.at:start]
	if !s.thinking {
		h := readHead(text, s.at)
		s.watchForAction(h, src, start)
		if s.env.isStep(h) {
			s.head, s.at = h, h.parenthesis()
			s.step = &lexer{at: s.at, firstEdition: s.env.FirstEdition}
			s.feed(src)
			return
		}
		s.draft.prose(h, text, s.at)
	} else if addressed.MatchString(text) && !s.draft.native && !s.env.Fixed && !s.env.FirstEdition {
		s.draft.refuseNative(pos(s.at))
	}
	s.at = end
	switch {
	case tag == thinkOpen:
		s.thinking = true
	case tag == thinkClose && s.thinking:
		s.thinking = false
	case tag == thinkClose && !s.draft.insideAction(src[:start]):
		s.startOver()
	case tag == endOfPlan && !s.thinking && skipDecoration(text) == "":
		s.draft.ended = true
	}
}

func (s *Stream) continueStep(src string) {
	// A bracket left open must not swallow the steps below it.
	if s.step.quote == "" {
		if h := readHead(src[s.at:], s.at); h.numbered && h.opens() && (s.env.knows(h.name) || h.name != "if" && h.name != "not") {
			s.endStep()
			return
		}
	}
	s.feed(src)
}

func (s *Stream) feed(src string) {
	done := s.step.feed(src)
	if s.at = s.step.at; done {
		s.endStep()
	}
}

func (s *Stream) endStep() {
	tokens := s.step.finish()
	s.step = nil
	if s.draft.add(s.head, tokens) {
		return
	}
	// A draft with a quote left open may have swallowed the end of the
	// reasoning. Going back to the last such tag reads no text a third time.
	written := s.lines.String()[s.head.restAt:s.at]
	for i := strings.LastIndexByte(written, '\n'); i >= 0; i = strings.LastIndexByte(written[:i], '\n') {
		if kind, _ := tagAt(written[i+1:]); kind == thinkClose {
			s.at, s.eol = int(s.head.restAt)+i+1, 0
			return
		}
	}
}

func (s *Stream) startOver() {
	s.restart = s.restart || s.delivered > 0
	s.draft, s.delivered = newDraft(s.env, s.inputAmounts), 0
}
