package mcptools

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// eventReader reads server-sent events.
type eventReader struct {
	reader *bufio.Reader
	// name and data belong to the event that next found.
	name string
	data frame
	// lastID and retry say how to resume the stream.
	lastID string
	retry  time.Duration
}

func newEventReader(stream io.Reader, limit int) *eventReader {
	return &eventReader{reader: bufio.NewReader(stream), data: frame{limit: limit}}
}

// next moves to the next event that has data.
func (r *eventReader) next() error {
	r.name = ""
	r.data.reset()
	id := r.lastID
	for {
		blank, err := r.readField(&id)
		// Some servers close the stream without the last blank line.
		if err != nil && (!errors.Is(err, io.EOF) || !r.hasData()) {
			return err
		}
		if blank {
			r.lastID = id
		}
		if (blank || err != nil) && r.hasData() {
			return nil
		}
		if blank {
			r.name = ""
			r.data.reset()
		}
	}
}

func (r *eventReader) hasData() bool {
	return r.data.overflow != nil || len(bytes.TrimSpace(r.data.data)) > 0
}

// message is the current event's JSON-RPC message, or nil.
func (r *eventReader) message() *incoming {
	if r.name != "" && r.name != "message" && r.name != "error" {
		return nil
	}
	return parseMessage(&r.data)
}

func (r *eventReader) readField(id *string) (blank bool, err error) {
	line, err := r.reader.ReadSlice('\n')
	long := errors.Is(err, bufio.ErrBufferFull)
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "\n", "\r\n":
		return true, nil
	case "data":
		r.data.write(value)
		if long {
			return false, r.data.readLine(r.reader)
		}
	case "event":
		r.name = string(bytes.TrimSpace(value))
	case "id":
		*id = string(bytes.TrimSpace(value))
	case "retry":
		if ms, err := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 31); err == nil {
			r.retry = time.Duration(ms) * time.Millisecond
		}
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.reader.ReadSlice('\n')
	}
	return false, err
}
