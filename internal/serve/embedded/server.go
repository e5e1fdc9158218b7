package embedded

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"go.uber.org/zap"
)

const (
	namespace = "default"
	loopback  = "127.0.0.1"
)

// server is everything that a host runs.
type server struct {
	address, uiURL string
	store          *store
	// undo holds what stops each part, in the order in which they started.
	undo []func() error
}

// startServer returns once the server answers without delay. If it breaks down
// later, it calls broken.
func startServer(dir string, options Options, broken func(error)) (*server, error) {
	s := new(server)
	if err := s.start(dir, options, broken); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *server) start(dir string, options Options, broken func(error)) error {
	listener, err := listen(options.Port, "--port")
	if err != nil {
		return err
	}
	s.address = listener.Addr().String()
	s.undo = append(s.undo, func() error {
		listener.Close() // an error means that the frontend has closed it
		return nil
	})

	log, err := openLog(dir, broken)
	if err != nil {
		return err
	}
	s.undo = append(s.undo, log.close)

	if s.store, err = openStore(dir, broken); err != nil {
		return err
	}
	s.undo = append(s.undo, s.store.close)

	cluster := newCluster(listener, s.store, log)
	s.undo = append(s.undo, cluster.stop)
	if err := cluster.start(); err != nil {
		return fmt.Errorf("start the Temporal server (its log is %s): %w", log.path, err)
	}
	log.level.SetLevel(zap.WarnLevel) // not before: every start warns that Nexus is off
	if !options.UI {
		return nil
	}

	ui, err := startUI(options.UIPort, s.address, log)
	if err != nil {
		return err
	}
	s.uiURL = "http://" + ui.Addr
	s.undo = append(s.undo, ui.Close)
	return nil
}

func (s *server) stop() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// listen opens a port here rather than in Temporal, which would exit the
// process if it were busy.
func listen(port int, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on port %d (%w): stop the program that uses it, or choose another port with %s",
			port, cause(err), flag)
	}
	return listener, nil
}

// cause is the innermost error of a chain.
func cause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
