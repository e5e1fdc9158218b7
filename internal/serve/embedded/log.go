package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"go.temporal.io/server/common/log"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const maxLogSize = 4 << 20

// serverLog takes the server's warnings and errors. When the file is full it
// replaces the one before, so there are never more than two.
type serverLog struct {
	path   string
	level  zap.AtomicLevel
	broken func(error)
	fatal  atomic.Pointer[error]

	mu   sync.Mutex
	file *os.File
	size int64
}

func openLog(dir string, broken func(error)) (*serverLog, error) {
	l := &serverLog{path: filepath.Join(dir, "server.log"), level: zap.NewAtomicLevelAt(zap.ErrorLevel), broken: broken}
	if err := l.open(); err != nil {
		return nil, fmt.Errorf("open the server's log: %w", err)
	}
	return l, nil
}

func (l *serverLog) open() (err error) {
	if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return err
	}
	info, err := l.file.Stat()
	if err == nil {
		l.size = info.Size()
	}
	return err
}

func (l *serverLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil && l.size+int64(len(line)) > maxLogSize {
		if err := errors.Join(l.file.Close(), os.Rename(l.path, l.path+".1"), l.open()); err != nil {
			return 0, err
		}
	}
	n, err := l.file.Write(line)
	l.size += int64(n)
	return n, err
}

func (l *serverLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return nil
	}
	file := l.file
	l.file = nil
	return file.Close()
}

func (l *serverLog) temporal() log.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.ISO8601TimeEncoder
	core := zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.AddSync(l), l.level)
	return log.NewZapLogger(zap.New(core, zap.WithFatalHook(l), zap.ErrorOutput(zapcore.AddSync(l))))
}

// OnWrite follows a fatal entry. It ends the goroutine that logged it, where
// Temporal would end the process without a word to the user.
func (l *serverLog) OnWrite(entry *zapcore.CheckedEntry, _ []zapcore.Field) {
	err := fmt.Errorf("the Temporal server broke down: %s (see %s)", entry.Message, l.path)
	l.fatal.CompareAndSwap(nil, &err)
	l.broken(err)
	runtime.Goexit()
}

// guard runs f where a fatal entry becomes its error.
func (l *serverLog) guard(f func() error) (err error) {
	var running sync.WaitGroup
	running.Go(func() { err = f() })
	running.Wait()
	if fatal := l.fatal.Load(); fatal != nil {
		return *fatal
	}
	return err
}
