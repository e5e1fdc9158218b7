package backend

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plait-run/plait/internal/view/screen"
)

// logBytes is the size past which a command sets the log aside as worker.log.1.
const logBytes = 16 << 20

// LogPath is the file that the embedded server's workers log to.
func (b *Backend) LogPath() string { return filepath.Join(StateDir(b.config.Dir), "worker.log") }

func logFormat() zapcore.EncoderConfig {
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	return config
}

// openLog opens the log that every worker of the embedded server appends to.
func (b *Backend) openLog() (*zap.Logger, error) {
	if info, err := os.Stat(b.LogPath()); err == nil && info.Size() > logBytes {
		_ = os.Rename(b.LogPath(), b.LogPath()+".1") // another command may have just done so
	}
	file, err := os.OpenFile(b.LogPath(), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the log: %w", err)
	}
	b.later(func() { file.Close() })
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(logFormat()), file, zap.InfoLevel)), nil
}

// Console is a log on w: for people on a terminal, and JSON anywhere else.
func Console(w io.Writer) zapcore.Core {
	format := logFormat()
	encoder := zapcore.NewJSONEncoder(format)
	if screen.IsTerminal(w) {
		format.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05")
		encoder = zapcore.NewConsoleEncoder(format)
	}
	return zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), zap.InfoLevel)
}

// temporalLog passes on the Temporal SDK's warnings and errors.
type temporalLog struct{ log *zap.SugaredLogger }

func (temporalLog) Debug(string, ...any) {}
func (temporalLog) Info(string, ...any)  {}

func (t temporalLog) Warn(message string, fields ...any) { t.log.Warnw(message, fields...) }

func (t temporalLog) Error(message string, fields ...any) {
	if message != "Activity error." { // Plait logs those itself, with their step
		t.log.Errorw(message, fields...)
	}
}
