package grammar

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/plait-run/plait/internal/lang/plan"
)

// A grammar cannot count, so a step that may refer only to earlier ones needs
// rules of its own. The first steps get them, while the grammar is small.
const (
	exactSteps = 12
	exactBytes = 24 << 10
)

// planLexical adds a plan's own tokens. Its strings have an escape for the dollar sign.
const planLexical = `text ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt$] | "u" [0-9a-fA-F]{4}))* "\""
word ::= [a-zA-Z_] [a-zA-Z0-9_]{0,63}
id ::= [1-9] [0-9]{0,8}
path ::= ("." word | "[" (integer | string) "]"){0,8}
compare ::= " == " | " != " | " < " | " <= " | " > " | " >= " | " in " | " not in "
`

// Plan matches a plan for env whose first step is numbered first.
func Plan(env plan.Env, first int) string {
	r := newRules()
	r.text.WriteString(planLexical)
	var earlier []string
	for _, id := range env.Earlier {
		earlier = append(earlier, literal(strconv.Itoa(id)))
	}
	id := first
	for ; id == first || id < first+exactSteps && r.text.Len() < exactBytes; id++ {
		var before string
		if len(earlier) > 0 {
			before = r.rule(earlier...)
		}
		r.define(fmt.Sprint("from-", id), fmt.Sprintf(`"%d. " %s`, id, line(r, env, before, fmt.Sprint("from-", id+1))))
		earlier = append(earlier, literal(strconv.Itoa(id)))
	}
	rest := fmt.Sprint("from-", id)
	r.define(rest, `id ". " `+line(r, env, "id", rest))
	return r.root(fmt.Sprint("thought? from-", first))
}

// line matches the plan's end, or a step and then next. before is the rule of
// the steps that it may refer to, if there are any.
func line(r *rules, env plan.Env, before, next string) string {
	roots := []string{`"$input" path`}
	if before != "" {
		roots = append(roots, `"$" `+before+" path")
	}
	plain, looped := values{r, r.rule(roots...)}, values{r, r.rule(append(roots, `"$item" path`, `"$index"`)...)}
	ends := `"join(" text? ")"`
	if env.AllowFinish {
		ends += ` | "finish(" ` + plain.anything() + ` ")"`
	}
	if len(env.Tools) == 0 {
		return "(" + ends + ")"
	}
	step := plain.call(env)
	if before != "" {
		list := r.rule(plain.ref, `"[" `+several(plain.anything())+` "]"`)
		step = fmt.Sprintf(`(%s (" if " %s)? | %s " for $item in " %s (" if " %s)?) (" after $" %s (", $" %[6]s){0,8})?`,
			step, plain.condition(), looped.call(env), list, looped.condition(), before)
	}
	return fmt.Sprintf(`(%s | %s "\n" %s)`, ends, step, next)
}

var bareName = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_]*$`)

// call matches a call of any tool. Its arguments are named, since the name
// tells a small model which value comes next.
func (v values) call(env plan.Env) string {
	key := func(name string) string {
		if !bareName.MatchString(name) {
			name = v.spell(name)
		}
		return name + "="
	}
	var calls []string
	for _, name := range slices.Sorted(maps.Keys(env.Tools)) {
		tool := env.Tools[name]
		form := tool.Schema.Arguments()
		rank := func(name string) uint { return uint(slices.Index(tool.Params, name)) } // unlisted ones last
		slices.SortStableFunc(form.Required, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
		calls = append(calls, literal(name+"(")+" "+v.fields(form, key, `word "="`, 1)+` ")"`)
	}
	return v.rule(calls...)
}

func (v values) condition() string {
	return v.recursive(func(self string) string {
		test := fmt.Sprintf(`"not "? (%s (compare %s)? | (text | number) compare %[1]s | "(" %[3]s ")")`, v.ref, v.anything(), self)
		return fmt.Sprintf(`%s ((" and " | " or ") %s)?`, test, self)
	})
}
