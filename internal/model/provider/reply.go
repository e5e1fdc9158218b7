package provider

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/plait-run/plait"
)

// reply is one response as it is read. A dialect's decoder fills it in.
type reply struct {
	emit      func(plait.Delta)
	maxTokens int
	header    http.Header
	// onComplete is called when nothing but usage should be left to come.
	onComplete func()

	id, requestID string
	tokens        *plait.Tokens
	recognized    bool   // some document was of the expected API
	started       bool   // something was emitted
	textBytes     int    // without reasoning
	stopReason    string // why the model stopped, in the server's word
	stopEnvelope  string
	ended         bool       // the API's end marker came
	complaint     *complaint // the server's error, if it sent one
}

type decodeFunc = func(document []byte) *plait.ModelError

// read takes a 2xx body. It goes by the first byte, since servers mislabel both
// streams and plain completions.
func (r *reply) read(body io.Reader, decode decodeFunc) *plait.ModelError {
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

func (r *reply) readWhole(body io.Reader, decode decodeFunc) *plait.ModelError {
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
	if failed := decode(document); failed != nil {
		return failed
	}
	if !r.recognized {
		return wrongAPI(string(document))
	}
	return r.verdict()
}

func (r *reply) readStream(events *eventReader, decode decodeFunc) *plait.ModelError {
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

func (r *reply) take(e event, decode decodeFunc) *plait.ModelError {
	switch {
	case e.isError():
		return r.refuse(0, e.data)
	case e.isKeepAlive():
		return nil
	case r.stopReason != "" && !json.Valid(e.data): // the end marker, or usage that was cut off
		r.ended = true
		return nil
	}
	if failed := decode(e.data); failed != nil {
		return failed
	}
	return r.overrun()
}

func (r *reply) say(text string, reasoning bool) {
	if text == "" {
		return
	}
	r.started = true
	if !reasoning {
		r.textBytes += len(text)
	}
	r.emit(plait.Delta{Text: text, Reasoning: reasoning})
	if r.stopReason != "" {
		r.onComplete() // it is still talking, so wait afresh
	}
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
	if r.maxTokens > 0 && (r.textBytes-slack)/bytesPerToken > r.maxTokens {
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
