package failure

import (
	"cmp"
	"context"
	"io"
	"os"
	"reflect"
	"slices"
	"syscall"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

const maxNodes = 16

// Provenance outlines err's chain, nearest errors first, without any of its text.
func Provenance(err error) []plait.ErrorNode {
	var nodes []plait.ErrorNode
	for _, link := range chain(err, maxNodes) {
		nodes = append(nodes, plait.ErrorNode{
			Parent:     link.parent,
			Link:       link.via,
			Family:     family(link.err),
			TypeSHA256: jsonx.SHA256(reflect.TypeOf(link.err).String()),
		})
	}
	return nodes
}

type link struct {
	err    error
	parent int
	via    string
}

// chain lists up to limit distinct errors, breadth first.
func chain(root error, limit int) []link {
	if root == nil {
		return nil
	}
	links := []link{{root, -1, "root"}}
	for i := 0; i < len(links); i++ {
		causes, via := unwrap(links[i].err)
		for _, cause := range causes {
			if len(links) == limit {
				return links
			}
			if cause != nil && !slices.ContainsFunc(links, func(l link) bool { return same(l.err, cause) }) {
				links = append(links, link{cause, i, via})
			}
		}
	}
	return links
}

func unwrap(err error) (causes []error, via string) {
	if value := reflect.ValueOf(err); value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, ""
	}
	switch wrapper := err.(type) { //nolint:errorlint // one link at a time
	case interface{ Unwrap() error }:
		return []error{wrapper.Unwrap()}, "unwrap"
	case interface{ Unwrap() []error }:
		return wrapper.Unwrap(), "join"
	}
	return nil, ""
}

// same is ==, less the panic on errors that hold a slice or a map.
func same(a, b error) bool {
	return reflect.ValueOf(a).Comparable() && a == b //nolint:errorlint // identity is what is meant
}

var packageFamilies = map[string]string{
	"net": "network", "net/http": "network", "net/url": "network",
	"crypto/tls": "tls", "crypto/x509": "tls",
	"io/fs": "io", "os": "io", "internal/poll": "io",
	"encoding/json": "json",
}

func family(err error) string {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return same(target, err) })
	}
	kind := reflect.TypeOf(err)
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	switch {
	case is(context.Canceled, context.DeadlineExceeded):
		return "context"
	case is(io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe):
		return "io"
	case kind == reflect.TypeFor[syscall.Errno](), kind == reflect.TypeFor[os.SyscallError]():
		return "syscall"
	}
	return cmp.Or(packageFamilies[kind.PkgPath()], "other")
}
