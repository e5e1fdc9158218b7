package protocol

import "strings"

// Under cron, every firing has the same workflow id and the same first run id.
// What tells them apart is a firing: the original run id of its first history,
// which a reset keeps. Outside cron the firing is "", and changes nothing.

// WithFiring makes a workflow id or a first run id particular to one firing.
func WithFiring(id, firing string) string {
	if firing == "" {
		return id
	}
	return id + "\x00" + firing
}

// CutFiring undoes [WithFiring].
func CutFiring(joined string) (id, firing string) {
	id, firing, _ = strings.Cut(joined, "\x00")
	return id, firing
}
