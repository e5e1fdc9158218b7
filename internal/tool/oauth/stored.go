package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const formatVersion = 1

var errNoDirectory = errors.New("there is no configuration directory to keep a login in; set PLAIT_CONFIG")

// login is a person's grant, as it is stored.
type login struct {
	Version int `json:"version"`
	access
	RefreshToken string `json:"refresh_token,omitempty"`
	// Refusal is why the last refresh was refused.
	Refusal string `json:"refusal,omitempty"`

	// A refresh goes where the login did, whatever the server says later.
	TokenURL  string           `json:"token_url"`
	AuthStyle oauth2.AuthStyle `json:"auth_style"`
	Resource  string           `json:"resource"`
	ClientID  string           `json:"client_id"`
	// ClientSecret is only that of a client which Plait registered.
	ClientSecret string `json:"client_secret,omitempty"`
}

func (l login) ended() error {
	if l.Refusal == "" {
		return fmt.Errorf("%w, as the last has expired", ErrLogin)
	}
	return fmt.Errorf("%w, as the last has expired or was revoked (%s)", ErrLogin, l.Refusal)
}

func (a *Account) path() string { return filepath.Join(a.ring.dir, a.key+".json") }

func (a *Account) load() (login, error) {
	if a.ring.dir == "" {
		return login{}, errNoDirectory
	}
	data, err := os.ReadFile(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return login{}, ErrLogin
	} else if err != nil {
		return login{}, fmt.Errorf("its login cannot be read: %w", err)
	}
	var stored login
	switch err := json.Unmarshal(data, &stored); { // reads the version even if other fields have changed type
	case stored.Version > formatVersion:
		return login{}, fmt.Errorf("its login has format %d, and this Plait reads up to %d; upgrade Plait, or delete %s", stored.Version, formatVersion, a.path())
	case err != nil || stored.Version < 1:
		return login{}, fmt.Errorf("%w, as the stored one is damaged", ErrLogin)
	}
	a.remember(stored.Token, stored.RefreshToken, stored.ClientSecret)
	return stored, nil
}

// save needs the lock.
func (a *Account) save(l login) error {
	a.remember(l.Token, l.RefreshToken, l.ClientSecret)
	l.Version = formatVersion
	if err := atomicfile.Write(a.path(), append(jsonx.Must(l), '\n'), 0o600); err != nil {
		return fmt.Errorf("its login cannot be saved: %w", err)
	}
	return nil
}

func (a *Account) lock(ctx context.Context) (unlock func(), err error) {
	if a.ring.dir == "" {
		return nil, errNoDirectory
	}
	file := flock.New(filepath.Join(a.ring.dir, a.key+".lock"))
	if err = atomicfile.MkdirAll(a.ring.dir); err == nil {
		_, err = file.TryLockContext(ctx, 10*time.Millisecond)
	}
	switch {
	case err == nil:
		return func() { _ = file.Close() }, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w: another process is renewing its login", ErrDown)
	}
	return nil, fmt.Errorf("its login cannot be saved: %w", err)
}

// Check says why a person's login is known to be of no use, or returns nil. It asks no server.
func (a *Account) Check() error {
	stored, err := a.load()
	if err == nil && stored.usable() == "" && (stored.RefreshToken == "" || stored.Refusal != "") {
		return stored.ended()
	}
	return err
}

// Logout deletes the login, and reports whether there was one.
func (a *Account) Logout(ctx context.Context) (bool, error) {
	unlock, err := a.lock(ctx) // or a refresh under way would bring it back
	if err != nil {
		return false, err
	}
	defer unlock()
	if err = os.Remove(a.path()); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
