package home

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/plait-run/plait/internal/store/object"
)

// Driver opens the buckets of one URL scheme.
type Driver struct {
	// Open gets a URL that holds no credentials and has a host. Its path is "" or a prefix that ends in a slash.
	Open func(ctx context.Context, u *url.URL) (Service, error)
	Credentials
}

// Service is an open bucket.
type Service interface {
	object.Service
	io.Closer
}

// Credentials names the variables through which a driver gets access. No command that a run starts is given any.
type Credentials struct {
	// Secrets are redacted too, and the files that Files name are closed to the file tools.
	Secrets, Files, Others []string
}

var drivers = map[string]Driver{}

// Register adds a driver. It is for a package's init.
func Register(scheme string, driver Driver) { drivers[scheme] = driver }

const forms = "write it as s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or file:///DIRECTORY"

// Name is a store's URL without its parameters. Its error is a [Refusal].
func Name(address string) (string, error) {
	u, err := parse(address)
	if err != nil {
		return "", Refusal{err}
	}
	return nameOf(u), nil
}

func nameOf(u *url.URL) string {
	return strings.TrimSuffix(u.Scheme+"://"+u.Host+"/"+strings.Trim(u.Path, "/"), "/")
}

// parse never repeats what it refuses, which may hold a password.
func parse(address string) (*url.URL, error) {
	address = strings.TrimSpace(address)
	u, err := url.Parse(address)
	plain, _ := url.PathUnescape(address)
	switch {
	case !strings.Contains(address, "://"):
		return nil, errors.New("the store is not a URL; " + forms)
	case strings.Contains(address+plain, "@") && (err != nil || u.Scheme != "file" || u.User != nil):
		return nil, errors.New("the store's URL has an @, as if it held credentials; put those in the environment, as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case err != nil || u.Fragment != "" || u.Opaque != "":
		return nil, errors.New("the store's URL cannot be read; " + forms)
	case u.Scheme == "file":
		if u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || !filepath.IsAbs(localPath(u)) {
			return nil, errors.New("a file:// store takes an absolute path and nothing else, as in file:///srv/plait, with three slashes")
		}
		return u, nil
	case drivers[u.Scheme].Open == nil && (u.Scheme == "s3" || u.Scheme == "gs"):
		return nil, fmt.Errorf(`this program has no driver for %s://; add import _ "github.com/plait-run/plait/worker/buckets"`, u.Scheme)
	case drivers[u.Scheme].Open == nil:
		return nil, fmt.Errorf("there is no store of the kind %s://; %s", u.Scheme, forms)
	case u.Host == "" || strings.Contains(u.Host, ":"):
		return nil, errors.New("the store's URL must begin with its bucket; a server's address goes in ?endpoint=, as in s3://BUCKET?endpoint=http://127.0.0.1:8333")
	}
	if _, err := url.ParseQuery(u.RawQuery); err != nil {
		return nil, errors.New("the parameters of the store's URL cannot be read; join them with &")
	}
	if u.Path, u.RawPath = strings.Trim(u.Path, "/"), ""; u.Path != "" {
		u.Path += "/"
	}
	return u, nil
}

// localPath is that of a file URL, in which a slash comes before a Windows drive.
func localPath(u *url.URL) string {
	if rest := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(rest) != "" {
		return filepath.Clean(rest)
	}
	return filepath.Clean(u.Path)
}
