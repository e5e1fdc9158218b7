package embedded

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Every commit is synced before it is acknowledged. The exclusive lock spares
// each transaction its own locking calls; the timeout covers the moment in
// which a killed host still has it.
const pragmas = `
	PRAGMA busy_timeout = 5000;
	PRAGMA locking_mode = exclusive;
	PRAGMA journal_mode = wal;
	PRAGMA synchronous = full;
	PRAGMA cache_size = -16384;
	PRAGMA temp_store = memory;
	PRAGMA journal_size_limit = 16777216`

const (
	maxStatements    = 256
	maxStatementSize = 4 << 10 // longer ones are batches, which seldom repeat
)

// connector opens a SQLite database.
type connector struct {
	uri string
	// refused is told when the disk refuses a write. Temporal would retry for ever, in silence.
	refused func(error)
}

func (c connector) check(err error) error {
	if code := sqliteCode(err); code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR {
		c.refused(err)
	}
	return err
}

func (connector) Driver() driver.Driver { return new(sqlite.Driver) }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	raw, err := c.Driver().Open(c.uri)
	if err != nil {
		return nil, err
	}
	conn := &connection{sqliteConn: raw.(sqliteConn), check: c.check, idle: map[string]statement{}}
	if _, err := conn.ExecContext(ctx, pragmas, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.SessionResetter
	driver.Validator
	Serialize() ([]byte, error)
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// connection keeps prepared statements, as parsing one costs more than running
// it. It lets a statement finish when its context ends: watching for that takes
// a goroutine, and an interrupted connection has to be opened again.
// database/sql makes one call on it at a time.
type connection struct {
	sqliteConn
	check func(error) error
	idle  map[string]statement
}

func (c *connection) BeginTx(_ context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.sqliteConn.BeginTx(context.Background(), options)
	return transaction{tx, c.check}, err
}

type transaction struct {
	driver.Tx
	check func(error) error
}

func (t transaction) Commit() error { return t.check(t.Tx.Commit()) }

func (c *connection) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	prepared, err := c.take(query)
	if err != nil {
		return nil, err
	}
	defer c.keep(query, prepared)
	result, err := prepared.ExecContext(context.Background(), args)
	return result, c.check(err)
}

func (c *connection) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	prepared, err := c.take(query)
	if err != nil {
		return nil, err
	}
	result, err := prepared.QueryContext(context.Background(), args)
	if err != nil {
		prepared.Close()
		return nil, err
	}
	return &rows{result, func() { c.keep(query, prepared) }}, nil
}

func (c *connection) take(query string) (statement, error) {
	if prepared, ok := c.idle[query]; ok {
		delete(c.idle, query)
		return prepared, nil
	}
	// SQLite plans a statement anew for each value of a bare LIMIT parameter,
	// and the driver prepares nothing ahead if anything follows a semicolon.
	query = strings.TrimSpace(query)
	if head, ok := strings.CutSuffix(query, "LIMIT ?"); ok {
		query = head + "LIMIT +?"
	}
	prepared, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	return prepared.(statement), nil
}

func (c *connection) keep(query string, prepared statement) {
	if _, twin := c.idle[query]; twin || len(query) > maxStatementSize {
		prepared.Close()
		return
	}
	if len(c.idle) == maxStatements {
		c.forget()
	}
	c.idle[query] = prepared
}

func (c *connection) forget() {
	for _, prepared := range c.idle {
		prepared.Close()
	}
	clear(c.idle)
}

func (c *connection) Close() error {
	c.forget()
	return c.sqliteConn.Close()
}

// rows gives its statement back when it is closed.
type rows struct {
	driver.Rows
	done func()
}

func (r *rows) Close() error {
	defer r.done()
	return r.Rows.Close()
}
