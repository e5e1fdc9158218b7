package dataset

import (
	"bytes"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
)

// containers are the other files that datasets come in, by their first bytes.
var containers = map[string]string{
	"PK\x03\x04":       "a spreadsheet or a zip archive; save the sheet as CSV",
	"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
	"\x1f\x8b":         "compressed; unpack it with gunzip",
	"PAR1":             "Parquet; export it as JSON Lines or CSV",
}

// A byte-order mark also starts a line where files were joined.
var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n\ufeff", "\n", "\r\n", "\n", "\r", "\n", "\n\ufeff", "\n")

// decode returns a file's text as UTF-8 with plain newlines.
func decode(data []byte) (string, *Problem) {
	for magic, what := range containers {
		if bytes.HasPrefix(data, []byte(magic)) {
			return "", problemAt(0, "the file is %s", what)
		}
	}
	source := lineEnds.Replace(strings.TrimRight(strings.TrimLeft(text.Decode(data), "\ufeff"), "\x00\x1a"))
	if line, err := text.Check(source); err != nil {
		return "", problemAt(line, `%v, which a spreadsheet may call "CSV UTF-8"`, err)
	}
	return source, nil
}
