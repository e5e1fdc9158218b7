package mcptools

import (
	"bufio"
	"errors"
	"slices"
)

const (
	maxOutlineBytes = 4 << 10
	// maxReusedBytes keeps one large message from pinning its buffer.
	maxReusedBytes = 256 << 10
)

// frame collects one message. Past its limit it keeps only an outline, which is
// enough to tell whose reply it was.
type frame struct {
	limit    int
	data     []byte
	overflow *outline
}

func (f *frame) write(part []byte) {
	if f.overflow == nil && len(f.data)+len(part) > f.limit {
		f.overflow = &outline{}
		f.overflow.write(f.data)
		f.data = nil
	}
	if f.overflow != nil {
		f.overflow.write(part)
		return
	}
	if len(f.data)+len(part) > cap(f.data) {
		// Doubling: append alone would copy a large message five times over.
		f.data = slices.Grow(f.data, min(len(f.data)+len(part), f.limit-len(f.data)))
	}
	f.data = append(f.data, part...)
}

// readLine adds the rest of the current line, with its ending.
func (f *frame) readLine(reader *bufio.Reader) error {
	for {
		part, err := reader.ReadSlice('\n')
		f.write(part)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (f *frame) reset() {
	f.data, f.overflow = f.data[:0], nil
	if cap(f.data) > maxReusedBytes {
		f.data = nil
	}
}

// outline is a JSON object with its nested objects and arrays emptied. A
// reply's id may come before or after its result, so all of it is scanned.
type outline struct {
	data            []byte
	depth           int
	quoted, escaped bool
}

func (o *outline) write(part []byte) {
	for _, c := range part {
		before := o.depth
		switch {
		case o.escaped:
			o.escaped = false
		case o.quoted:
			o.escaped, o.quoted = c == '\\', c != '"'
		case c == '"':
			o.quoted = true
		case c == '{' || c == '[':
			o.depth++
		case c == '}' || c == ']':
			o.depth--
		}
		if min(before, o.depth) <= 1 && len(o.data) < maxOutlineBytes {
			o.data = append(o.data, c)
		}
	}
}
