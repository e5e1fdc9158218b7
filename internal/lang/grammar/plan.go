package grammar

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/plan"
)

const (
	// maxSteps ends a plan, since a small model can list steps until it is cut
	// off. A loop is one step, and fullNote tells the joiner that more may be needed.
	maxSteps = 10
	fullNote = "This plan is as long as one may be."
	// A grammar cannot count, so a step that may refer only to earlier ones needs
	// rules of its own. Steps get them until the grammar has exactBytes.
	exactBytes = 48 << 10
)

// planLexical adds a plan's own tokens. Its strings have an escape for the dollar sign.
const planLexical = `text ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt$] | "u" [0-9a-fA-F]{4}))* "\""
word ::= [a-zA-Z_] [a-zA-Z0-9_]{0,63}
id ::= [1-9] [0-9]{0,8}
path ::= ("." word | "[" (integer | string) "]"){0,8}
every ::= ("[*]" path){1,3}
compare ::= " == " | " != " | " < " | " <= " | " > " | " >= " | " in " | " not in "
`

// Plan matches a plan for env whose first step is numbered first. It may stop
// after any step: a small model that had to write join() would sooner go on.
func Plan(env plan.Env, first int) string {
	r := newRules()
	return r.root("thought? " + steps(r, env, first))
}

// steps writes a plan's rules, and names the first.
func steps(r *rules, env plan.Env, first int) string {
	r.text.WriteString(planLexical)
	var earlier []string
	for _, id := range env.Earlier {
		earlier = append(earlier, literal(strconv.Itoa(id)))
	}
	last, call, before := first+maxSteps, "", ""
	for id := first; id <= last; id++ {
		if len(earlier) > 0 && before != "id" {
			if before = r.rule(earlier...); r.text.Len() > exactBytes {
				before = "id"
			}
			call = ""
		}
		line := `"join(" text? ")"`
		if env.AllowFinish {
			line += ` | "finish(" ` + referring(r, before).anything() + ` ")"`
		}
		if id == last {
			line = literal(fmt.Sprintf("join(%q)", fullNote))
		} else if len(env.Tools) > 0 {
			if call == "" {
				call = step(r, env, before)
			}
			if line += fmt.Sprintf(` | %s ("\n" from-%d)`, call, id+1); id+1 < last {
				line += "?"
			}
			if id == first && env.Answers { // with nothing to call, the reply is an answer
				line = fmt.Sprintf(`%s ("\n" from-%d)?`, call, id+1)
			}
		}
		r.define(fmt.Sprint("from-", id), fmt.Sprintf(`"%d. " (%s)`, id, line))
		earlier = append(earlier, literal(strconv.Itoa(id)))
	}
	return fmt.Sprint("from-", first)
}

// Check refuses a plan with writes that only the grammar brought to an end, as
// its model may have been stuck and not done.
func Check(env plan.Env, parsed plan.Plan) *plan.Defect {
	if parsed.End.Note != fullNote || !slices.ContainsFunc(parsed.Steps, func(s plan.Step) bool { return !env.Tools[s.Tool].Read }) {
		return nil
	}
	return &plan.Defect{
		Code:    plait.CodePlanInvalid,
		Message: fmt.Sprintf("a plan that changes things may have at most %d steps; write only those that the request needs, or use a loop", maxSteps-1),
		Issues:  []plait.ValidationIssue{{Category: "limit", Location: "reply", ReasonCode: "too_many_steps"}},
	}
}

// referring gives the values that may refer to the steps before, if there are any, and to a
// loop's variables. $input is left to strings, since a small model reaches for it whenever it is unsure.
func referring(r *rules, before string, variables ...string) values {
	v := values{rules: r, inPlan: true}
	if before == "" {
		return v
	}
	parts := []string{`"$" ` + before + " path"}
	for _, name := range variables {
		parts = append(parts, literal(name)+" path")
	}
	part := r.rule(parts...)
	refs := []string{part, fmt.Sprintf(`"first(" %s (", " %[1]s){1,3} ")"`, part)}
	if len(variables) > 0 {
		refs = append(refs, `"$index"`)
	}
	v.ref = r.rule(refs...)
	v.list = r.rule(part+" every", fmt.Sprintf(`"unique(" %s every? ")"`, part), fmt.Sprintf(`"lines(" %s ")"`, part))
	v.count = r.rule(fmt.Sprintf(`"len(" (%s | %s) ")"`, part, v.list))
	return v
}

// step matches a call with its clauses. before is the rule of the steps that it may refer
// to, if there are any. A grammar cannot remember a name, so a loop's variables have fixed ones.
func step(r *rules, env plan.Env, before string) string {
	plain := referring(r, before)
	if before == "" {
		return plain.call(env)
	}
	form := func(v values, loops string) string {
		return fmt.Sprintf(`%s %s (" if " %s)?`, v.call(env), loops, v.condition(before))
	}
	loop := fmt.Sprintf(`" for $item in " (%s | %s | "[" %s "]")`, plain.ref, plain.list, several(plain.anything()))
	return r.rule(fmt.Sprintf(`(%s | %s | %s) (" after $" %s (", $" %[4]s){0,8})?`,
		form(plain, ""), form(referring(r, before, "$item"), loop),
		form(referring(r, before, "$item", "$part"), loop+` " for $part in $item" path every?`), before))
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
		call := literal(name+"(") + " " + v.fields(form, key, `word "="`, 1) + ` ")"`
		if !tool.Read && len(env.Earlier) > 0 {
			call += ` " again"?`
		}
		calls = append(calls, call)
	}
	return v.rule(calls...)
}

func (v values) condition(before string) string {
	return v.recursive(func(self string) string {
		test := fmt.Sprintf(`"not "? (%s (compare %s)? | (text | number) compare %[1]s | "failed($" %[3]s ")" | "(" %[4]s ")")`,
			v.rule(v.ref, v.list, v.count), v.anything(), before, self)
		return fmt.Sprintf(`%s ((" and " | " or ") %s)?`, test, self)
	})
}
