package provider

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/plait-run/plait/internal/model/wire"
)

// maxEventBytes fits the longest reply in one event with every byte escaped.
const maxEventBytes = 8 << 20

type event struct {
	name string
	data []byte
}

// isError also takes a list, which is how Google wraps an error.
func (e *event) isError() bool {
	return e.name == "error" || bytes.HasPrefix(e.data, []byte("[{"))
}

func (e *event) isKeepAlive() bool {
	switch string(e.data) {
	case "ping", "keep-alive", "keepalive":
		return true
	}
	return e.name == "ping" || e.data[0] == ':'
}

// eventReader reads server-sent events, and forgives the ways in which servers
// stray from the format.
type eventReader struct {
	lines   *bufio.Scanner
	afterCR bool
	// framed is whether any line so far belonged to the format.
	framed bool
	// stray is the first line that did not.
	stray string
}

func newEventReader(body io.Reader) *eventReader {
	r := &eventReader{lines: bufio.NewScanner(body)}
	r.lines.Buffer(nil, maxEventBytes)
	r.lines.Split(r.splitLine)
	return r
}

// next returns the next event that has data, io.EOF at a clean end, or
// bufio.ErrTooLong.
func (r *eventReader) next() (event, error) {
	var e event
	for r.lines.Scan() {
		line := r.lines.Bytes()
		if len(line) == 0 {
			if len(e.data) > 0 {
				return e, nil
			}
			e.name = ""
			continue
		}
		if complete := r.add(&e, line); complete {
			return e, nil
		}
		if len(e.data) > maxEventBytes {
			return event{}, bufio.ErrTooLong
		}
	}
	if err := r.lines.Err(); err != nil {
		return event{}, err
	}
	if len(e.data) > 0 {
		return e, nil
	}
	return event{}, io.EOF
}

// foreign reports whether the body was something other than a stream, as
// opposed to a stream that was cut within its first word.
func (r *eventReader) foreign() bool {
	return !r.framed && !strings.HasPrefix("data", r.stray) && !strings.HasPrefix("event", r.stray)
}

// add takes one line and reports whether it completes the event. A whole
// document on one line does, since the blank line after it may never come.
func (r *eventReader) add(e *event, line []byte) bool {
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "", "id", "retry":
	case "event":
		e.name = string(bytes.TrimSpace(value))
	case "error": // llama.cpp's own field
		e.name = "error"
		fallthrough
	case "data":
		r.framed = true
		return e.extend(bytes.TrimSpace(value))
	default:
		if line[0] == '{' && json.Valid(line) { // a gateway that gave up on the framing
			return e.extend(line)
		}
		if r.stray == "" {
			r.stray = string(line)
		}
		return false
	}
	r.framed = true
	return false
}

func (e *event) extend(value []byte) (complete bool) {
	if len(e.data) > 0 {
		e.data = append(append(e.data, '\n'), value...)
		return false
	}
	e.data = bytes.Clone(value)
	return string(value) == wire.Done || json.Valid(value)
}

// splitLine ends a line at LF, CRLF or CR, and never waits to see what follows a CR.
func (r *eventReader) splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := 0
	if r.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	rest := data[start:]
	line, _, found := bytes.Cut(rest, []byte("\n"))
	line, _, endsInCR := bytes.Cut(line, []byte("\r"))
	switch {
	case found || endsInCR:
		r.afterCR = endsInCR
		return start + len(line) + 1, line, nil
	case atEOF && len(rest) > 0:
		return len(data), rest, nil
	}
	return 0, nil, nil
}
