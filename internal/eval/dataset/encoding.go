package dataset

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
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
func decode(data []byte) (source string, notes []string, problem *Problem) {
	for magic, what := range containers {
		if bytes.HasPrefix(data, []byte(magic)) {
			return "", nil, problemAt(0, "the file is %s", what)
		}
	}
	from := wideEncoding(data)
	if from == nil && !utf8.Valid(data) {
		if at := notWestern(data); at >= 0 {
			return "", nil, problemAt(lineAt(string(data), at), "the text is neither UTF-8 nor Windows-1252; save the file as UTF-8")
		}
		from, notes = charmap.Windows1252, []string{"the file is not UTF-8, so it was read as Windows-1252"}
	}
	if from != nil {
		var err error
		if data, err = from.NewDecoder().Bytes(data); err != nil {
			return "", nil, problemAt(0, "the file is not readable as text; save it as UTF-8")
		}
	}
	source = lineEnds.Replace(strings.TrimRight(strings.TrimLeft(string(data), "\ufeff"), "\x00\x1a"))
	if at := strings.IndexByte(source, 0); at >= 0 {
		return "", nil, problemAt(lineAt(source, at), "there is a NUL byte, so this is not text; save the file as UTF-8")
	}
	return source, notes, nil
}

// wideEncoding knows UTF-16 and UTF-32 by a byte-order mark, or by the zeros in a first ASCII character.
func wideEncoding(data []byte) encoding.Encoding {
	switch {
	case len(data) < 4:
		return nil
	case data[2] == 0 && data[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case data[0] == 0 && data[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case data[1] == 0 || data[0] == 0xff && data[1] == 0xfe:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case data[0] == 0 || data[0] == 0xfe && data[1] == 0xff:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// notWestern locates a sign that invalid UTF-8 is not Windows-1252 either, or
// returns -1. Any bytes would decode, so the signs are some valid UTF-8, or a
// whole word outside ASCII, as in a Cyrillic or Japanese code page.
func notWestern(data []byte) int {
	const word = 4
	firstInvalid, run, mixed := -1, 0, false
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		switch {
		case r < utf8.RuneSelf:
			run = 0
		case size > 1:
			// An accented letter before a quote or a hard space can pass for UTF-8, but not for these.
			mixed = mixed || data[at] == 0xc3 || data[at] == 0xe2 || data[at] == 0xef
			run += size
		default:
			if run++; firstInvalid < 0 {
				firstInvalid = at
			}
		}
		if firstInvalid >= 0 && (mixed || run >= word) {
			return firstInvalid
		}
		at += size
	}
	return -1
}

func lineAt(source string, offset int) int { return 1 + strings.Count(source[:offset], "\n") }
