package eval

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// Progress shows how far an evaluation is: as a bar on a terminal, and
// elsewhere as a line for each tenth of the rows, or after a quiet minute.
type Progress struct {
	out   io.Writer
	total int
	// width is nil unless out is a terminal.
	width func() int
	began time.Time

	mu       sync.Mutex
	verdicts map[Verdict]int
	done     int
	drawn    int
	idle     *time.Timer
	stopped  bool
}

// NewProgress begins to show progress through total rows.
func NewProgress(out io.Writer, total int) *Progress {
	var width func() int
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		width = func() int {
			if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
				return columns
			}
			return 80
		}
	}
	return newProgress(out, total, width)
}

func newProgress(out io.Writer, total int, width func() int) *Progress {
	p := &Progress{out: out, total: total, width: width, began: time.Now(), verdicts: map[Verdict]int{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = time.AfterFunc(time.Minute, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.show()
	})
	if width != nil {
		p.show()
	}
	return p
}

// Add counts a row that has ended.
func (p *Progress) Add(o Outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	p.verdicts[o.Verdict]++
	if step := max(10, (p.total+9)/10); p.width != nil || p.done%step == 0 || p.done == p.total {
		p.show()
	}
}

// Stop takes the bar away and returns how many rows have ended. It may be called again.
func (p *Progress) Stop() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle.Stop(); p.drawn > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.drawn, "")
	}
	p.stopped, p.drawn = true, 0
	return p.done
}

const barCells = 24

func (p *Progress) show() {
	if p.stopped {
		return
	}
	line := fmt.Sprintf("%d/%d  %d correct, %d wrong, %d failed  %s", p.done, p.total,
		p.verdicts[Correct], p.verdicts[Wrong], p.verdicts[Failed], time.Since(p.began).Round(time.Second))
	if p.width == nil {
		fmt.Fprintln(p.out, line)
		p.idle.Reset(time.Minute)
		return
	}
	room := p.width() - 1 // a line that wraps cannot be drawn over
	if cells := min(barCells, room-len(line)-len("[] ")); cells > 0 {
		full := cells * p.done / p.total
		line = "[" + strings.Repeat("#", full) + strings.Repeat("-", cells-full) + "] " + line
	}
	p.drawn = min(max(p.drawn, len(line)), room)
	fmt.Fprintf(p.out, "\r%-*.*s", p.drawn, p.drawn, line)
	p.idle.Reset(time.Second)
}
