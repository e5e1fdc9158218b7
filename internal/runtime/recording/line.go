package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
)

// ProtocolVersion names the one-line protocol of `plait frozen`.
const ProtocolVersion = "plait.frozen.v1"

const maxLineBytes = 8 << 20

// Line is the protocol's request. RequestID is the hash of the other fields.
type Line struct {
	ProtocolVersion string          `json:"protocol_version"`
	RecordingSHA256 string          `json:"recording_sha256"`
	Request         json.RawMessage `json:"request"`
	RequestID       string          `json:"request_id,omitempty"`
}

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// ReadLine reads input to its end and checks the one line in it. A refusal is a
// *plait.Error, and comes with the line's request id if it has a well-formed one.
func ReadLine(input io.Reader) (Line, error) {
	data, err := io.ReadAll(io.LimitReader(input, int64(maxLineBytes+len("\r\n")+1)))
	if err != nil {
		return Line{}, spec.Errorf(plait.CodeSchemaInvalid, "the line cannot be read: %v", err)
	}
	data = bytes.TrimSuffix(bytes.TrimSuffix(data, []byte("\n")), []byte("\r"))
	if len(data) > maxLineBytes {
		return Line{}, spec.Errorf(plait.CodeRequestTooLarge, "the input is over the limit of 8 MiB")
	}
	line, err := parseLine(data)
	if err != nil {
		return Line{}, spec.Errorf(plait.CodeSchemaInvalid,
			"send one line of JSON with protocol_version, recording_sha256, request and request_id: %s", text.Clip(err.Error(), 300))
	}
	if line.ProtocolVersion != ProtocolVersion {
		return line, spec.Errorf(plait.CodeIdentityMismatch, "protocol_version must be %q", ProtocolVersion)
	}
	hashed, err := jsonx.Canonical(Line{ProtocolVersion: line.ProtocolVersion, RecordingSHA256: line.RecordingSHA256, Request: line.Request})
	if id := jsonx.SHA256(hashed); err == nil && id != line.RequestID {
		err = spec.Errorf(plait.CodeRequestIDMismatch, "request_id must be %s: the SHA-256 of the other fields as JSON with sorted keys, no spaces and no optional escapes", id)
	}
	return line, err
}

func parseLine(data []byte) (line Line, err error) {
	switch {
	case bytes.ContainsRune(data, '\n'):
		return line, errors.New("there is more than one line")
	case !utf8.Valid(data):
		return line, errors.New("the line is not UTF-8")
	case jsonx.Depth(data) > plait.MaxDepth:
		return line, fmt.Errorf("the line nests deeper than %d levels", plait.MaxDepth)
	}
	if err := jsonx.Strict(data, &line); err != nil {
		return line, err
	}
	switch {
	case line.ProtocolVersion == "":
		return line, errors.New("protocol_version is missing")
	case !sha256Pattern.MatchString(line.RecordingSHA256) || !sha256Pattern.MatchString(line.RequestID):
		return line, errors.New("recording_sha256 and request_id must each be 64 lower-case hex digits")
	case !bytes.HasPrefix(line.Request, []byte("{")):
		return line, errors.New("request must be an object")
	default:
		return line, uniqueKeys(json.NewDecoder(bytes.NewReader(data)))
	}
}

// uniqueKeys refuses a value that has a key twice, as parsers disagree on which counts.
func uniqueKeys(decoder *json.Decoder) error {
	opening, err := decoder.Token()
	if _, container := opening.(json.Delim); !container {
		return err
	}
	for seen := map[json.Token]bool{}; decoder.More(); {
		if opening == json.Delim('{') {
			key, err := decoder.Token()
			if err != nil {
				return err
			} else if seen[key] {
				return fmt.Errorf("the key %q appears twice", key)
			}
			seen[key] = true
		}
		if err := uniqueKeys(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// RequestFor is the line's request, provided that frozen is the recording which the line names.
func (l Line) RequestFor(frozen []byte) (plait.Request, error) {
	if actual := jsonx.SHA256(frozen); actual != l.RecordingSHA256 {
		return plait.Request{}, spec.Errorf(plait.CodeDependencyMismatch, "the line names another recording; this one's SHA-256 is %s", actual)
	}
	return spec.ParseRequest(l.Request)
}

// ReplyLine is a result as canonical JSON, without what a clock measured.
func ReplyLine(result plait.Result) ([]byte, error) {
	tree, err := jsonx.Decode(jsonx.Must(result))
	if err != nil {
		return nil, err
	}
	dropTimings(tree.(map[string]any)["calls"])
	return jsonx.Canonical(tree)
}

func dropTimings(node any) {
	switch node := node.(type) {
	case []any:
		for _, element := range node {
			dropTimings(element)
		}
	case map[string]any:
		maps.DeleteFunc(node, func(key string, _ any) bool { return key == "started_at" || strings.HasSuffix(key, "_ns") })
		dropTimings(node["attempts"])
	}
}
