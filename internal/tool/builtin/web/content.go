package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// convert turns a body into the tool's result: JSON as itself, all else as a string.
func convert(body []byte, contentType string, base *url.URL) (json.RawMessage, error) {
	page, media, err := readable(body, contentType, base)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	if isJSON(media) && json.Compact(&compact, []byte(page)) == nil {
		return compact.Bytes(), nil
	}
	return jsonx.Marshal(page)
}

// readable returns a body as UTF-8 text, and its media type.
func readable(body []byte, contentType string, base *url.URL) (page, media string, err error) {
	if len(body) == 0 {
		return "", "", nil
	}
	sniffed := mediaType(http.DetectContentType(body))
	if media = mediaType(contentType); media == "" {
		media = sniffed
	}
	// Servers mislabel both ways, so the content has a say.
	if !isText(media) && !isText(sniffed) {
		return "", media, errBinary(media)
	}
	if page, err = decode(body, contentType); err != nil {
		return "", media, err
	}
	if strings.ContainsRune(page, 0) || sniffed == "application/pdf" {
		return "", media, errBinary(sniffed)
	}
	if media == "text/html" || media == "application/xhtml+xml" {
		page, err = htmlText(page, base)
	}
	return page, media, err
}

func errBinary(media string) error {
	return fmt.Errorf("the content is binary (%s), and fetch reads only HTML, text and JSON; look for a text version", text.Line(media, 80))
}

func mediaType(contentType string) string {
	media, _, _ := mime.ParseMediaType(contentType)
	return media
}

func isJSON(media string) bool {
	return strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
}

func isText(media string) bool {
	return strings.HasPrefix(media, "text/") || isJSON(media) || strings.HasSuffix(media, "/xml") || strings.HasSuffix(media, "+xml")
}

// decode follows a byte order mark, the header, then a <meta> tag. Without the
// first two, valid UTF-8 is taken as that: the detector sees only the start.
func decode(body []byte, contentType string) (string, error) {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	if certain || !utf8.Valid(body) || name == "iso-2022-jp" {
		var err error
		if body, err = encoding.NewDecoder().Bytes(body); err != nil {
			return "", fmt.Errorf("the content is not valid %s: %w", name, err)
		}
	}
	return strings.ToValidUTF8(strings.TrimPrefix(string(body), "\ufeff"), "\ufffd"), nil
}
