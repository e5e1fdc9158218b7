package embedded

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	persistence "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	plugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/resolver"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const inMemory = ":memory:"

var databasesOpened atomic.Int64

// database is one SQLite file, and the configuration that leads Temporal to it.
type database struct {
	pool   *sql.DB
	config *config.SQL
}

// openDatabase puts a pool of our own behind Temporal's SQLite plugin. The
// plugin's own parses every statement anew and is never closed, so a former
// host would keep the file open. It has no option for this, but shares one pool
// for each configuration: make it open a placeholder, and replace that.
func openDatabase(uri string, refused func(error)) (*database, error) {
	placeholder := &config.SQL{
		PluginName:   plugin.PluginName,
		DatabaseName: inMemory,
		// SQLite ignores a pragma that it does not know.
		ConnectAttributes: map[string]string{"placeholder": strconv.FormatInt(databasesOpened.Add(1), 10)},
	}
	handle, err := persistence.NewSQLDB(sqlplugin.DbKindUnknown, placeholder,
		resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	if err != nil {
		return nil, err
	}
	field := reflect.ValueOf(handle).Elem().FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*sqlx.DB]() {
		return nil, errors.New("this version of Temporal's SQLite plugin is not supported: build with the one in go.mod")
	}
	shared := (*sqlx.DB)(field.UnsafePointer())
	if err := shared.Close(); err != nil {
		return nil, err
	}
	shared.DB = sql.OpenDB(connector{uri, refused})
	shared.SetMaxOpenConns(1)
	return &database{pool: shared.DB, config: placeholder}, nil
}

// close waits for the statement or transaction in progress, which sql.DB does not.
func (d *database) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if d.pool.Stats().OpenConnections > 0 {
		if conn, err := d.pool.Conn(ctx); err == nil {
			defer conn.Close()
		}
	}
	return d.pool.Close()
}

// fileURI names an existing database, whatever characters its path has.
func fileURI(file string) string {
	path := "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&_time_format=sqlite"}).String()
}

// sqliteCode is an error's primary result code, or 0 if it is not SQLite's.
func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func damaged(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB || code == sqlite3.SQLITE_CANTOPEN
}
