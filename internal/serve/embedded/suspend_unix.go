//go:build unix

package embedded

import (
	"os"
	"os/signal"
	"syscall"
)

// obeyCtrlZ makes the process hand the server over before it stops.
func (l *Link) obeyCtrlZ() {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	go func() {
		defer signal.Stop(signals)
		for {
			select {
			case <-l.alive.Done():
				return
			case received := <-signals:
				if received == syscall.SIGTSTP {
					l.suspend(func() { sleepUntilContinued(signals) })
				}
			}
		}
	}()
}

func sleepUntilContinued(signals <-chan os.Signal) {
	probing.Lock()
	defer probing.Unlock()
	for len(signals) > 0 {
		if <-signals == syscall.SIGCONT { // it came during the handover
			return
		}
	}
	// Go cannot give SIGTSTP its default action back.
	for continued := syscall.Kill(os.Getpid(), syscall.SIGSTOP) != nil; !continued; {
		continued = <-signals == syscall.SIGCONT
	}
}
