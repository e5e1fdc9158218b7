package builtin

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/sys/workspace"
)

const (
	maxPreviewBytes = 16 << 10
	maxDiffedBytes  = 2 << 20
)

// Preview is a unified diff of what write_file, edit_file or delete_file would
// do, safe to print. It is empty for other tools, and for a call that would
// fail or change nothing.
func Preview(env Env, name string, arguments json.RawMessage) string {
	t, _ := find(name)
	if t.change == nil || t.checkPresent(arguments) != nil {
		return ""
	}
	var preview string
	_ = t.withChange(env, arguments, func(c change, root *workspace.Root, name string) error {
		before, err := root.Read(name, undo.MaxFileBytes)
		if err != nil {
			return err
		}
		after, err := c.apply(name, before)
		if err == nil {
			preview = bounded(diff(name, before, after))
		}
		return err
	})
	return preview
}

func diff(name string, before, after workspace.File) string {
	from, to := label("a/", name, before), label("b/", name, after)
	summary := func(why string) string {
		return fmt.Sprintf("--- %s\n+++ %s\n(%s: %d bytes before, %d after)\n", from, to, why, len(before.Content), len(after.Content))
	}
	switch {
	case max(len(before.Content), len(after.Content)) > maxDiffedBytes:
		return summary("too large to compare")
	case checkText(name, string(before.Content)) != nil:
		return summary("binary file")
	case before.Exists != after.Exists && len(before.Content)+len(after.Content) == 0:
		return summary("empty file")
	}
	// udiff.Unified would end the process on an error.
	old := string(before.Content)
	unified, err := udiff.ToUnified(from, to, old, udiff.Lines(old, string(after.Content)), udiff.DefaultContextLines)
	if err != nil {
		return summary("cannot be compared")
	}
	return unified
}

func label(side, name string, file workspace.File) string {
	if !file.Exists {
		return "/dev/null"
	}
	return side + text.Line(name, 1000)
}

func bounded(diff string) string {
	diff = text.Safe(diff)
	if len(diff) <= maxPreviewBytes {
		return diff
	}
	shown := text.Head(diff, maxPreviewBytes-100)
	return fmt.Sprintf("%s\n… %d more bytes are not shown\n", strings.TrimSuffix(shown, "\n"), len(diff)-len(shown))
}
