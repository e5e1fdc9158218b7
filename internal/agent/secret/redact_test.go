package secret

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plait-run/plait/internal/base/jsonx"
)

const awkward = `p"a/ss <wörd>`

func redactor(values ...string) *Redactor {
	r := new(Redactor)
	r.Add(values...)
	return r
}

func TestString(t *testing.T) {
	r := redactor("abcdef", "defghi", "abcdefXYZ", awkward, "short", "", "ollama")
	for in, want := range map[string]string{
		"a short ollama text":        "a short ollama text",
		"abcdef, abcdef":             "[redacted], [redacted]",
		"<abcdefghi>":                "<[redacted]>",
		"<abcdefXYZ>":                "<[redacted]>",
		url.QueryEscape(awkward):     Placeholder,
		url.PathEscape(awkward):      Placeholder,
		`p\"a/ss <wörd>`:             Placeholder,
		`p\"a\/ss <wörd>`:            Placeholder,
		`p\"a/ss <w\u00f6rd>`:        Placeholder,
		`p\"a/ss \u003cwörd\u003e !`: "[redacted] !",
	} {
		assert.Equal(t, want, r.String(in), in)
	}
	assert.Equal(t, "abcdef", new(Redactor).String("abcdef"))
}

func TestJSON(t *testing.T) {
	r := redactor("abcdef", "12345678", awkward, `a","bc`)
	for in, want := range map[string]string{
		`{ "z": 9007199254740993, "a": "\u00e9<\n" }`:     `{ "z": 9007199254740993, "a": "\u00e9<\n" }`,
		`{"n": 1.10, "abcdef": ["x abcdef", "\\", true]}`: `{"n": 1.10, "[redacted]": ["x [redacted]", "\\", true]}`,
		`"\u0061bc\u0064ef"`:                              `"[redacted]"`,
		`[12345678, 123456789, "12345678"]`:               `["[redacted]", 123456789, "[redacted]"]`,
		`["a","bc"]`:                                      `["a","bc"]`,
		`"{\"k\":\"p\\\"a/ss <wörd>\"}"`:                  `"{\"k\":\"[redacted]\"}"`,
		`not JSON "abcdef`:                                `not JSON "[redacted]`,
		`"cut \`:                                          `"cut \`,
		``:                                                ``,
	} {
		assert.Equal(t, want, string(r.JSON(json.RawMessage(in))), in)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(awkward, `x\`, `"y`)
	f.Fuzz(func(t *testing.T, value, before, after string) {
		value = strings.ToValidUTF8(value, "")
		r := redactor(value)
		r.JSON(json.RawMessage(before + value + after))
		text := strings.ToValidUTF8(before, "") + value + strings.ToValidUTF8(after, "")
		var got []string
		require.NoError(t, json.Unmarshal(r.JSON(jsonx.Must([]string{text})), &got))
		require.Equal(t, []string{r.String(text)}, got)
	})
}

func TestRedactorIsConcurrent(t *testing.T) {
	var r Redactor
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			value := fmt.Sprintf("secret-%02d", i)
			r.Add(value, "shared-secret")
			assert.Equal(t, Placeholder, r.String(value))
		})
	}
	group.Wait()
}

func jsonCore(out *bytes.Buffer, level zapcore.Level) zapcore.Core {
	return zapcore.NewCore(zapcore.NewJSONEncoder(zapcore.EncoderConfig{MessageKey: "msg"}), zapcore.AddSync(out), level)
}

func TestLogger(t *testing.T) {
	var r Redactor
	var all, errorsOnly bytes.Buffer
	const key = "abcdef"
	log := r.Logger(zap.New(zapcore.NewTee(jsonCore(&all, zap.InfoLevel), jsonCore(&errorsOnly, zap.ErrorLevel)))).With(zap.String("early", key))
	r.Add(key)
	log.Debug("too quiet")
	log.Info("got "+key, zap.Int("n", 7), zap.Error(errors.New("bad "+key)), zap.Strings("list", []string{"a", key}),
		zap.ByteString("bytes", []byte(key)), zap.Binary("binary", []byte(key)), zap.Stringer("url", &url.URL{Path: key}),
		zap.Any("any", struct{ K string }{key}), zap.Any("clean", struct{ N int }{1}), zap.Dict("dict", zap.String("k", key)))
	assert.JSONEq(t, strings.ReplaceAll(`{"msg":"got #","early":"#","n":7,"error":"bad #","list":["a","#"],"bytes":"#","binary":"#",
		"url":"#","any":{"K":"#"},"clean":{"N":1},"dict":{"k":"#"}}`, "#", Placeholder), all.String())
	assert.Empty(t, errorsOnly.String())
}

func BenchmarkLargeResult(b *testing.B) {
	r := redactor("sk-"+generated, "ghp_"+generated, awkward)
	row := `{"id":9007199254740993,"text":"some plain words and a line break\n","tag":"plain"},`
	raw := json.RawMessage("[" + strings.Repeat(row, 32<<20/len(row)) + `"sk-` + generated + `"]`)
	text := string(raw)
	b.Run("String", func(b *testing.B) {
		for b.Loop() {
			r.String(text)
		}
	})
	b.Run("JSON", func(b *testing.B) {
		for b.Loop() {
			r.JSON(raw)
		}
	})
}

func TestStartHoldsBackWhatMayBeASecret(t *testing.T) {
	r := redactor("abcdef", "defghi", "abcdefXYZ", awkward)
	whole := "abc, abcdefghi and abcdefXYZ, abcdefX or " + url.QueryEscape(awkward) + " [redacted]abcdef."
	for end := range len(whole) {
		require.True(t, strings.HasPrefix(r.String(whole), r.Start(whole[:end])), "%q gives %q", whole[:end], r.Start(whole[:end]))
	}
	assert.Equal(t, r.String(whole), r.Start(whole))
	assert.Equal(t, "key ", r.Start("key abcde"))
}
