package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/wire"
)

// reply is one response as it is read.
type reply struct {
	emit    func(plait.Delta)
	request plait.ModelRequest
	header  http.Header
	// onComplete is called when nothing but usage should be left to come.
	onComplete func()

	id, requestID, model string
	tokens               *plait.Tokens
	recognized           bool   // some document was of the expected API
	answered             bool   // some document was about the model's output
	aside                []byte // the last that was not, if it says anything and no output followed
	started              bool   // something was emitted
	thinking             bool   // a thinking block is open
	spoke                bool   // some text was more than blanks
	textBytes            int    // without reasoning
	calls                []*nativeCall
	callBytes            int
	stopReason           string // why the model stopped, in the server's word
	stopEnvelope         string
	ended                bool       // the API's end marker came
	complaint            *complaint // the server's error, if it sent one
}

// read takes a 2xx body. It goes by the first byte, since servers mislabel both
// streams and plain completions.
func (r *reply) read(body io.Reader, decode wire.Decode) *plait.ModelError {
	buffered := bufio.NewReader(body)
	first, err := firstByte(buffered)
	switch {
	case err != nil:
		return cut(err)
	case first == '<':
		page, _ := buffered.Peek(buffered.Buffered())
		return wrongAPI(string(page))
	case first == '{' || first == '[':
		return r.readWhole(buffered, decode)
	}
	return r.readStream(newEventReader(buffered), decode)
}

// firstByte skips the blank lines that some servers send to keep a connection open.
func firstByte(body *bufio.Reader) (byte, error) {
	const blankOrBOM = " \t\r\n\xef\xbb\xbf"
	for {
		c, err := body.ReadByte()
		if err != nil {
			return 0, err
		}
		if strings.IndexByte(blankOrBOM, c) < 0 {
			return c, body.UnreadByte()
		}
	}
}

func (r *reply) readWhole(body io.Reader, decode wire.Decode) *plait.ModelError {
	limited := &io.LimitedReader{R: body, N: maxEventBytes}
	var document json.RawMessage
	err := json.NewDecoder(limited).Decode(&document)
	switch {
	case err != nil && limited.N == 0:
		return oversized()
	case err != nil:
		return cut(err)
	case document[0] == '[' && bytes.Contains(document, []byte(`"error"`)):
		return r.refuse(0, document)
	case document[0] == '[':
		return wrongAPI(string(document))
	}
	if failed := r.apply(decode, document); failed != nil {
		return failed
	}
	if !r.recognized {
		return wrongAPI(string(document))
	}
	return r.verdict()
}

func (r *reply) readStream(events *eventReader, decode wire.Decode) *plait.ModelError {
	for !r.ended {
		e, err := events.next()
		switch {
		case errors.Is(err, bufio.ErrTooLong):
			return oversized()
		case err != nil && r.stopReason != "":
			return r.verdict() // only the usage can be missing
		case errors.Is(err, io.EOF) && events.foreign():
			return wrongAPI(events.stray)
		case err != nil:
			return cut(err)
		}
		if failed := r.take(e, decode); failed != nil {
			return failed
		}
	}
	return r.verdict()
}

func (r *reply) take(e event, decode wire.Decode) *plait.ModelError {
	switch {
	case e.isError():
		return r.refuse(0, e.data)
	case e.isKeepAlive():
		return nil
	case r.stopReason != "" && !json.Valid(e.data): // the end marker, or usage that was cut off
		r.ended = true
		return nil
	}
	if failed := r.apply(decode, e.data); failed != nil {
		return failed
	}
	return r.overrun()
}

func (r *reply) apply(decode wire.Decode, document []byte) *plait.ModelError {
	e, err := decode(document)
	switch {
	case errors.Is(err, wire.ErrOtherAPI):
		return wrongAPI(string(document))
	case errors.Is(err, wire.ErrCut):
		return cut(io.EOF)
	case err != nil:
		return garbled(document)
	}
	r.id, r.model = cmp.Or(r.id, e.ID), cmp.Or(r.model, e.Model)
	if e.Tokens != (plait.Tokens{}) { // counts are running totals, and zeros are a placeholder
		r.tokens = new(e.Tokens)
	}
	if e.Error != nil {
		return r.refuse(0, e.Error)
	}
	r.recognized, r.ended = r.recognized || e.Ours, e.End
	if e.Answers {
		r.answered, r.aside = true, nil
	} else if !e.End && saysMore(document) {
		r.aside = document
	}
	if e.Thinking != nil && *e.Thinking != r.thinking {
		r.thinking, r.started = *e.Thinking, true
		r.emit(plait.Delta{Reasoning: true, Thinking: r.thinking})
	}
	for _, delta := range e.Deltas {
		r.say(delta)
	}
	for _, piece := range e.Calls {
		if r.takeCall(piece); r.callBytes > maxEventBytes || len(r.calls) > plait.MaxTasks {
			r.calls = nil
			return oversized()
		}
	}
	r.stop(e.Stop, document)
	return nil
}

func (r *reply) say(delta plait.Delta) {
	if delta.Text == "" {
		return
	}
	if !delta.Reasoning {
		r.textBytes += len(delta.Text)
		r.spoke, r.thinking = r.spoke || strings.TrimSpace(delta.Text) != "", false
	}
	r.started, delta.Thinking = true, r.thinking
	r.emit(delta)
	if r.stopReason != "" {
		r.onComplete() // it is still talking, so wait afresh
	}
}

// conclude settles what could not be known before the end: whether something
// said aside was a gateway's error, and what becomes of native calls.
func (r *reply) conclude(failed *plait.ModelError) *plait.ModelError {
	if r.aside != nil && r.stopReason == "" && r.complaint == nil {
		if worded := readComplaint(0, r.aside).wording != ""; worded || failed == nil && !r.answered {
			failed = r.refuse(0, r.aside)
		}
	}
	if failed != nil && failed.Reason != plait.ReasonOutputInvalid {
		return failed
	}
	if r.complaint != nil && r.complaint.generation != "" {
		r.writeLine(r.complaint.generation)
	}
	if len(r.calls) > 0 && !r.writeCalls() && failed == nil {
		return invalid(plait.OutputUnexpectedStop, r.stopEnvelope, strayCallHelp)
	}
	return failed
}

// stop records why the model stopped. A later reason cannot mend a bad one.
func (r *reply) stop(reason string, document []byte) {
	if reason == "" || r.verdict() != nil {
		return
	}
	r.stopReason, r.stopEnvelope = reason, string(document)
	r.onComplete()
}

// refuse reads an error that came with an HTTP status, or inside a 200 when status is 0.
func (r *reply) refuse(status int, words []byte) *plait.ModelError {
	r.complaint = readComplaint(status, words)
	return r.complaint.classify(r.header)
}

// overrun stops a server that accepted max_tokens and ignores it. The bound is
// far above any tokenizer's average, so a reply that keeps to the cap passes.
func (r *reply) overrun() *plait.ModelError {
	const bytesPerToken, slack = 32, 4096
	if r.request.MaxTokens > 0 && (r.textBytes-slack)/bytesPerToken > r.request.MaxTokens {
		return r.tokenCap()
	}
	return nil
}

func cut(err error) *plait.ModelError {
	envelope := err.Error()
	if errors.Is(err, io.EOF) {
		envelope = ""
	}
	return failf(plait.ReasonTransient, plait.KindStreamCut, envelope, "the reply was cut off before the model finished")
}

// garbled is never skipped, because the lost event may have held text.
func garbled(document []byte) *plait.ModelError {
	return failf(plait.ReasonTransient, plait.KindStreamCut, string(document), "part of the reply was cut off or could not be read")
}

func wrongAPI(words string) *plait.ModelError {
	return failf(plait.ReasonPermanent, plait.KindProtocol, words,
		"the server's answer is not a completion; check the provider's api, and that its base URL ends in /v1")
}

func oversized() *plait.ModelError {
	return invalid(plait.OutputTooLarge, "", "one piece of the reply is larger than 8 MiB; ask for less, or set max_tokens")
}

func invalid(mode plait.OutputFailureMode, envelope, message string) *plait.ModelError {
	return &plait.ModelError{Reason: plait.ReasonOutputInvalid, Kind: plait.KindOutputInvalid, OutputMode: mode, Envelope: envelope, Message: message}
}
