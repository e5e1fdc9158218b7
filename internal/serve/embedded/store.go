package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const (
	// storeVersion is kept in each file's header. Temporal neither versions nor
	// upgrades its SQLite schema, so this must rise when that changes.
	storeVersion = 1
	retention    = 365 * 24 * time.Hour
)

// store is the server's data. Listings have a file of their own, so that
// writing them never holds up a workflow.
type store struct{ main, visibility *database }

// openStore opens the databases in dir. If its disk fails later, it calls broken.
func openStore(dir string, broken func(error)) (*store, error) {
	mainFile, visibilityFile := filepath.Join(dir, "temporal.db"), filepath.Join(dir, "visibility.db")
	if _, err := os.Stat(mainFile); errors.Is(err, fs.ErrNotExist) {
		if err := createStore(visibilityFile, mainFile); err != nil {
			return nil, fmt.Errorf("create the server's database: %w", err)
		}
	}
	main, err := openChecked(mainFile, broken)
	if err != nil {
		return nil, err
	}
	if err := addAttributes(main.pool); err != nil {
		return nil, errors.Join(fmt.Errorf("add search attributes to %s: %w", mainFile, err), main.close())
	}
	visibility, err := openChecked(visibilityFile, broken)
	if err != nil {
		return nil, errors.Join(err, main.close())
	}
	return &store{main, visibility}, nil
}

func (s *store) close() error { return errors.Join(s.main.close(), s.visibility.close()) }

func openChecked(file string, broken func(error)) (*database, error) {
	db, err := openDatabase(fileURI(file), func(err error) {
		broken(fmt.Errorf("%s cannot be written (%w): free some space on its disk, or mend it; open runs are kept, and `plait watch ID` carries one on", file, err))
	})
	if err != nil {
		return nil, err
	}
	var version int
	err = db.pool.QueryRow("PRAGMA user_version").Scan(&version)
	switch {
	case version == storeVersion:
		return db, nil
	case version > storeVersion:
		err = fmt.Errorf("%s has format version %d, and this Plait reads only version %d: upgrade Plait", file, version, storeVersion)
	case err == nil || damaged(err):
		err = fmt.Errorf("%s is missing or damaged: restore it from a backup, or move %s away to start again without its runs",
			file, filepath.Dir(file))
	default:
		err = fmt.Errorf("open %s: %w", file, err)
	}
	return nil, errors.Join(err, db.close())
}

// createStore writes each file whole, so the store is complete once the last exists.
func createStore(files ...string) error {
	image, err := emptyImage()
	if err != nil {
		return err
	}
	for _, file := range files {
		// A log left from a deleted database would be played into the new one.
		if err := os.RemoveAll(file + "-wal"); err != nil {
			return err
		}
		if err := atomicfile.Write(file, image, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// emptyImage is a database with Temporal's schema and the namespace.
func emptyImage() (image []byte, err error) {
	db, err := openDatabase(inMemory, func(error) {})
	if err != nil {
		return nil, err
	}
	defer db.close()
	space, err := sqlite.NewNamespaceConfig(clusterName, namespace, false, nil)
	if err != nil {
		return nil, err
	}
	space.Detail.Config.Retention = durationpb.New(retention)
	if err := sqlite.SetupSchema(db.config); err != nil {
		return nil, err
	}
	if err := sqlite.CreateNamespaces(db.config, space); err != nil {
		return nil, err
	}
	if err := dropRareIndexes(db.pool); err != nil {
		return nil, err
	}
	if _, err := db.pool.Exec(fmt.Sprintf("PRAGMA user_version = %d; VACUUM", storeVersion)); err != nil {
		return nil, err
	}
	conn, err := db.pool.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	err = conn.Raw(func(raw any) error {
		image, err = raw.(*connection).Serialize()
		return err
	})
	return image, err
}

// dropRareIndexes removes most of the 58 indexes on listings, which are for
// millions of runs and cost each run several milliseconds and kilobytes. A
// query that would use one scans the table instead.
func dropRareIndexes(pool *sql.DB) error {
	var drops string
	err := pool.QueryRow(`
		SELECT group_concat('DROP INDEX ' || name, ';') FROM sqlite_schema
		WHERE type = 'index' AND tbl_name = 'executions_visibility' AND name GLOB 'by_*'
			AND name NOT IN ('by_workflow_id', 'by_workflow_type', 'by_status', 'by_parent_workflow_id')`).Scan(&drops)
	if err == nil {
		_, err = pool.Exec(drops)
	}
	return err
}
