package main

import (
	"fmt"
	"os"
	"path/filepath"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plait-run/plait/internal/view/screen"
)

// logBytes is the size past which a command sets the log aside as worker.log.1.
const logBytes = 16 << 20

func (a *app) logPath() string { return filepath.Join(a.stateDir(), "worker.log") }

func logFormat() zapcore.EncoderConfig {
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	return config
}

// openLog opens the log that every worker of the embedded server appends to.
func (a *app) openLog() (*zap.Logger, error) {
	if info, err := os.Stat(a.logPath()); err == nil && info.Size() > logBytes {
		_ = os.Rename(a.logPath(), a.logPath()+".1") // another command may have just done so
	}
	file, err := os.OpenFile(a.logPath(), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the log: %w", err)
	}
	a.later(func() { file.Close() })
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(logFormat()), file, zap.InfoLevel)), nil
}

// alsoToStderr logs for people on a terminal, and as JSON anywhere else.
func (a *app) alsoToStderr(log *zap.Logger) *zap.Logger {
	format := logFormat()
	encoder := zapcore.NewJSONEncoder(format)
	if screen.IsTerminal(a.stderr) {
		format.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05")
		encoder = zapcore.NewConsoleEncoder(format)
	}
	return zap.New(zapcore.NewTee(log.Core(), zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(a.stderr)), zap.InfoLevel)))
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
