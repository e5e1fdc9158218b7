// Package calc evaluates the calculator tool's expressions.
//
// The language is expr's. Its syntax tree is rewritten so that arithmetic is
// checked and decimal, and so that all work draws on one budget.
package calc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// timeLimit stands behind the budget, for work that it prices too low.
const timeLimit = 20 * time.Second

// constants include the literals of JSON and Python, which arrive in
// substituted results and from models.
var constants = map[string]any{"pi": math.Pi, "e": math.E, "null": nil, "None": nil, "True": true, "False": false}

// disabled functions read the clock or the host, or overflow unchecked.
var disabled = []string{"now", "date", "duration", "timezone", "bitshl", "bitushr"}

// Eval returns the value of an expression as JSON.
func Eval(ctx context.Context, source string) (json.RawMessage, error) {
	if err := checkSource(source); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errBudget)
	defer cancel()
	m := &meter{ctx: ctx, left: budget}
	if err := checkTree(source); err != nil {
		return nil, explain(err)
	}
	program, err := expr.Compile(source, options(m)...)
	if err != nil {
		return nil, explain(err)
	}
	value, err := expr.Run(program, constants)
	if err != nil {
		return nil, explain(err)
	}
	if value, err = export(value); err != nil {
		return nil, err
	}
	return jsonx.Marshal(value)
}

func options(m *meter) []expr.Option {
	table := functions(m)
	all := []expr.Option{expr.Env(constants), expr.Optimize(false), expr.MaxNodes(maxNodes), expr.Patch(newRewriter(table))}
	for _, name := range disabled {
		all = append(all, expr.DisableBuiltin(name))
	}
	for name, fn := range table {
		all = append(all, expr.Function(name, fn))
	}
	return all
}

var stringLiteral = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`")

func checkSource(source string) error {
	if len(source) > plait.MaxTextBytes {
		return errTooLong
	}
	switch code := stringLiteral.ReplaceAllString(source, `""`); {
	case strings.TrimSpace(code) == "":
		return errors.New("the expression is empty; give one such as (2 + 3) * 4")
	case strings.Contains(code, "//"): // to expr this starts a comment, so 7 // 2 would be 7
		return errors.New("there is no // operator; write floor(a / b)")
	case strings.Contains(code, "::"): // it would reach expr's unchecked functions
		return errors.New("there is no :: operator; use reverse(list), or call a function by its plain name")
	}
	return nil
}

var goWords = strings.NewReplacer(
	"interface conversion: interface {} is", "got", "[]interface {}", "list", "map[string]interface {}", "object",
	"interface {}", "value", "float64", "float", "<nil>", "null")

// explain shortens expr's errors, which quote the whole source.
func explain(err error) error {
	located, ok := errors.AsType[*file.Error](err)
	switch {
	case errors.Is(err, errTooLong):
		return err
	case !ok:
		return errors.New(text.Line(err.Error(), 300))
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return located.Unwrap()
	case errors.Is(err, errBudget) || strings.Contains(located.Message, "memory budget"):
		return errBudget
	}
	hint := ""
	if strings.HasPrefix(located.Message, "un") { // unknown name, unexpected token, unrecognized character
		hint = "; write plain numbers, with no units, currency signs or thousands separators, and put text in quotes"
	}
	return fmt.Errorf("%s at character %d%s", text.Line(goWords.Replace(located.Message), 300), located.From+1, hint)
}
