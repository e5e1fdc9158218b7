package secret

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// Logger returns a logger that redacts messages and fields, with whatever
// secrets are known when each entry is written. Fields that log already
// carries are out of its reach, so wrap first.
func (r *Redactor) Logger(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(inner zapcore.Core) zapcore.Core {
		return &core{Core: inner, redactor: r}
	}))
}

type core struct {
	zapcore.Core
	redactor *Redactor
	// context is held back from the inner core, which would encode it at once,
	// perhaps before a secret in it is known.
	context []zapcore.Field
}

func (c *core) With(fields []zapcore.Field) zapcore.Core {
	return &core{Core: c.Core, redactor: c.redactor, context: slices.Concat(c.context, fields)}
}

func (c *core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c *core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	entry.Message = c.redactor.String(entry.Message)
	// Going through Check keeps the inner core's sampling and per-output levels.
	checked := c.Core.Check(entry, nil)
	if checked == nil {
		return nil
	}
	clean := make([]zapcore.Field, 0, len(c.context)+len(fields))
	for _, field := range slices.Concat(c.context, fields) {
		clean = append(clean, c.redactor.field(field)...)
	}
	checked.Write(clean...)
	return nil
}

// field returns f itself when it holds no secret.
func (r *Redactor) field(f zapcore.Field) []zapcore.Field {
	f.Key = r.String(f.Key)
	if f.Interface == nil {
		f.String = r.String(f.String)
		return []zapcore.Field{f}
	}
	// One field may write several keys: an error adds its verbose form.
	written := zapcore.NewMapObjectEncoder()
	f.AddTo(written)
	var clean []zapcore.Field
	dirty := false
	for _, key := range slices.Sorted(maps.Keys(written.Fields)) {
		field, changed := r.value(key, written.Fields[key])
		clean, dirty = append(clean, field), dirty || changed
	}
	if !dirty {
		return []zapcore.Field{f}
	}
	return clean
}

func (r *Redactor) value(key string, value any) (clean zapcore.Field, changed bool) {
	var text string
	switch value := value.(type) {
	case string:
		text = value
	case []byte:
		text = string(value)
	default:
		if raw, err := jsonx.Marshal(value); err == nil {
			redacted := r.JSON(raw)
			return zap.Reflect(key, redacted), !bytes.Equal(raw, redacted)
		}
		text = fmt.Sprintf("%+v", value)
	}
	redacted := r.String(text)
	return zap.String(key, redacted), redacted != text
}
