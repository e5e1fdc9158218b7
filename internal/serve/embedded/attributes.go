package embedded

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"

	persistencespb "go.temporal.io/server/api/persistence/v1"

	"github.com/plait-run/plait/internal/engine/protocol"
)

// keywordColumns is how many Keyword attributes Temporal's schema has room for.
const keywordColumns = 10

// addAttributes gives the namespace those of Plait's search attributes that it lacks.
// It edits the record before the server starts, which would take seconds to notice a change.
func addAttributes(pool *sql.DB) error {
	var data []byte
	var detail persistencespb.NamespaceDetail
	if err := pool.QueryRow("SELECT data FROM namespaces WHERE name = ?", namespace).Scan(&data); err != nil {
		return err
	}
	if err := detail.Unmarshal(data); err != nil {
		return err
	}
	aliases := map[string]string{}
	maps.Copy(aliases, detail.Config.CustomSearchAttributeAliases)
	missing := slices.DeleteFunc(slices.Clone(protocol.Attributes), func(name string) bool { return slices.Contains(slices.Collect(maps.Values(aliases)), name) })
	if len(missing) == 0 {
		return nil
	}
	for i := 1; i <= keywordColumns && len(missing) > 0; i++ {
		if column := fmt.Sprintf("Keyword%02d", i); aliases[column] == "" {
			aliases[column], missing = missing[0], missing[1:]
		}
	}
	detail.Config.CustomSearchAttributeAliases = aliases
	data, err := detail.Marshal()
	if err == nil {
		_, err = pool.Exec("UPDATE namespaces SET data = ? WHERE name = ?", data, namespace)
	}
	return err
}
